#include "core/host_memory.hpp"

#include <algorithm>
#include <fstream>
#include <memory>

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/machine_memory.hpp"

namespace tare::detail {

double usable_memory() {
  const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
  double bytes = kernels::machine_memory();
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0) {
    double mapped_pages = 0;
    std::ifstream("/proc/self/statm") >> mapped_pages;
    bytes = std::clamp(static_cast<double>(limit.rlim_cur) - mapped_pages * page, 0.0, bytes);
  }
  return bytes;
}

void prefer_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, start, bytes) == nullptr) return;
  madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace tare::detail
