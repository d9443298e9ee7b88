#include "core/host_memory.hpp"

#include <algorithm>
#include <fstream>
#include <memory>

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/machine_memory.hpp"
#include "runtime/parallel.hpp"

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

// Huge pages, where the system has them, make first touches several times cheaper. The ends that
// do not fill one are left to whoever writes them.
void map_pages(int threads, void* start, std::size_t bytes) {
  constexpr kernels::Index kPage = 4 << 10;
  constexpr kernels::Index kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, start, bytes) == nullptr) return;
  const kernels::Index whole = static_cast<kernels::Index>(bytes) / kHugePage * kHugePage;
  madvise(start, whole, MADV_HUGEPAGE);
  kernels::parallel_ranges(threads, whole, kHugePage, [&](auto begin, auto end) {
    for (auto at = begin; at < end; at += kPage) static_cast<volatile char*>(start)[at] = 0;
  });
}

}  // namespace tare::detail
