#pragma once

/// Marks the public API. A shared library exports nothing else.
#define TARE_API __attribute__((visibility("default")))
