#pragma once

// Linux grants memory that it does not have, and kills the process that touches it. So a job has to
// ask how much there is.

#include <filesystem>

namespace tare::kernels {

/// The less of the machine's memory and `control_group_limit()`, in bytes.
double machine_memory();

/// The least memory limit, in bytes, of this process's control group and those above it, in version
/// 1 or 2; infinity if none can be read. /proc and /sys are looked for under `root`.
double control_group_limit(const std::filesystem::path& root = "/");

}  // namespace tare::kernels
