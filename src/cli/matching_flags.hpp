#pragma once

#include <string>
#include <vector>

#include "tare/matching.hpp"

#include "flags.hpp"
#include "job.hpp"
#include "report.hpp"

namespace tare::cli {

enum class MatchMethod { soft, hard, slack, ks, probabilistic, rake };

const Names<MatchMethod>& match_method_names();

/// The flags that choose coordinates and how to match them, for every command that weighs.
class MatchingFlags {
 public:
  /// A command that also trains passes the prefix "match-", which then starts the flags that its
  /// learner may have too: --match-solver, --match-tolerance and --match-max-passes.
  void declare(Flags& flags, const std::string& prefix = "");
  /// Follows `declare`, in a command that has the slack, KS and probabilistic methods.
  void declare_limits(Flags& flags);
  static std::vector<std::string> bin_flags();
  /// All that `declare` gives under the prefix "match-".
  static std::vector<std::string> soft_flags();

  /// The flags as options. Throws `InvalidInput` if --edges is malformed.
  CoordinateOptions coordinate_options() const;
  MatchOptions match_options(const Job& job) const;
  /// The options under which `match_means` is `method`.
  MatchOptions means_options(const Job& job, MatchMethod method) const;

  /// The coordinates that the flags name.
  Coordinates coordinates(Job& job, const RatingsView& log, const RatingsView& recent) const;
  /// Matches as the flags say, and passes the warnings on.
  Matching match(Job& job, const Coordinates& coordinates,
                 MatchMethod method = MatchMethod::soft) const;

  std::vector<std::string> coordinate_names;
  /// Holds what the flags set, and what the command adds, such as base weights.
  MatchOptions options;

 private:
  CoordinateOptions binning_;
  std::string edges_;
};

Matching match_by(MatchMethod method, Context& context, const Coordinates& coordinates,
                  const MatchOptions& options);

std::string solver_name(MatchSolver solver);

/// Each coordinate's distance from the target, before and after.
Report balance_report(const Matching& matching);

}  // namespace tare::cli
