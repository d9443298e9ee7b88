#include "runtime/machine_memory.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

#include <unistd.h>

namespace tare::kernels {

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

double machine_memory() {
  const auto pages = static_cast<double>(sysconf(_SC_PHYS_PAGES));
  return std::min(pages * static_cast<double>(sysconf(_SC_PAGESIZE)), control_group_limit());
}

}  // namespace tare::kernels
