#pragma once

#include <string>
#include <vector>

#include "tare/fit.hpp"

#include "flags.hpp"
#include "job.hpp"
#include "report.hpp"

namespace tare::cli {

/// The flags of a `TargetMatching`, for a command that also trains. Those that its model may have
/// too start with --match-.
class MatchingFlags {
 public:
  void declare(Flags& flags);
  /// Unset unless a flag was given.
  std::optional<TargetMatching> read(const Job& job);

 private:
  TargetMatching matching_;
  std::string edges_;
  std::vector<std::string> names_;
};

/// The effective size, and each coordinate's distance from the target, before and after.
Report matching_report(const Matching& matching);

}  // namespace tare::cli
