#pragma once

// The main job from end to end: choose weights for a rating log, and see what they gain.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/matching.hpp"
#include "tare/mf.hpp"
#include "tare/validate.hpp"

namespace TARE_API tare {

/// About 100,000 made-up star ratings over two years. As in real logs, a few users and items have
/// most of the rows, and users come and go. Drift is planted: in each user's taste and
/// generosity, and in each item's appeal.
RatingLog demo_log(std::uint64_t seed = 0);

/// Options of `demo`.
struct DemoOptions {
  int repeats = 3;
  /// Its seed is that of the whole job.
  MfOptions model;
  /// If set, the weights are those of `soft_match`, in place of decays that are chosen.
  std::optional<MatchOptions> match;
  /// As for `rating_coordinates`.
  std::vector<std::string> coordinates;
  CoordinateOptions binning;
};

inline Fields fields(DemoOptions& options) {
  return {Field("repeats", &options.repeats, "Seeds to train with; the errors are their means")
              .at_least(1)};
}

/// What `demo` found.
struct Demonstration {
  std::optional<Matching> matching;  ///< Under `DemoOptions::match`.
  Adaptation choice;                 ///< Otherwise.
  /// Unset if no weighting was chosen, or there were no ratings to score it on.
  std::optional<Verdict> verdict;
  double unweighted_error = 0;
  double weighted_error = 0;
  /// Whether those are errors on `recent`, as opposed to rows that were held out of the log.
  bool scored_recent = false;
  std::vector<std::string> warnings;
};

/// Weighs `log` toward `recent` without seeing its ratings, trains `fit_mf` with and without the
/// weights, and scores both on those ratings. Throws as `fit_mf` and `validate` do.
Demonstration demo(Context& context, const RatingsView& log, const RatingsView& recent,
                   const DemoOptions& options = {});

}  // namespace tare
