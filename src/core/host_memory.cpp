#include "core/host_memory.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <memory>
#include <string>

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

namespace tare::detail {

double control_group_limit(const std::filesystem::path& root) {
  double least = std::numeric_limits<double>::infinity();
  std::ifstream groups(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (!controllers.empty() && controllers != "memory") continue;
    const char* name = controllers.empty() ? "memory.max" : "memory.limit_in_bytes";
    // In a container the top folder is its own group, and those below may not exist.
    std::filesystem::path folder = root / "sys/fs/cgroup" / controllers;
    for (const std::filesystem::path& step : std::filesystem::path(group)) {
      folder /= step.relative_path();
      if (double limit = 0; std::ifstream(folder / name) >> limit) least = std::min(least, limit);
    }
  }
  return least;
}

double usable_memory() {
  const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * page;
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0) {
    double mapped_pages = 0;
    std::ifstream("/proc/self/statm") >> mapped_pages;
    bytes = std::clamp(static_cast<double>(limit.rlim_cur) - mapped_pages * page, 0.0, bytes);
  }
  return std::min(bytes, control_group_limit());
}

void prefer_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, start, bytes) == nullptr) return;
  madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace tare::detail
