// The library's own copy of fmt's code. Used header-only, fmt would be compiled again in each file.
// FMT_API marks what a compiled fmt holds, so all that is kept here, though nothing here calls it.

#define FMT_HEADER_ONLY 1
#define FMT_API __attribute__((used))

#include <fmt/format.h>
