#pragma once

// The usual weightings for `validate` to try. They borrow the context and the data, which must
// outlive them, and throw `InvalidInput` for an option out of range.

#include <cstdint>
#include <limits>
#include <vector>

#include "tare/export.hpp"
#include "tare/matching.hpp"
#include "tare/ratios.hpp"
#include "tare/validate.hpp"

namespace TARE_API tare {

/// What `matching_candidates` tries.
struct MatchingSearch {
  /// The lambdas to try; infinity is hard matching.
  std::vector<double> strengths{1, 10, 100, 1000};
  /// The other options of every candidate. If `lambda` is set, it is the only candidate.
  MatchOptions match;
};

/// Soft matching of each coordinate alone at each strength, and then of the helpful ones together.
/// Of more than 32 coordinates, it tries the 32 in which the samples differ most.
Candidates matching_candidates(Context& context, const Coordinates& coordinates,
                               const MatchingSearch& search = {});

/// Decay by age, at half-lives of 1, 1/4 and 1/16 of the time that the rows span, or at the one
/// that `options` gives. There are none if all times are equal.
std::vector<Candidate> recency_candidates(Context& context, View<std::int64_t> times,
                                          const RecencyOptions& options = {});

/// One rule, for a learner that takes it.
Candidate decay_candidate(const LogWeighting& weighting);

/// `others`, and for a factorization of a log with these times: six decays by place on the users'
/// side, three by age on the items', and then the helpful ones together.
Candidates decay_candidates(Context& context, View<std::int64_t> times, Candidates others = {});

/// Soft matching of the ratings' histogram to that of `recent`, at each strength. They set
/// `Candidate::weigh_toward`, so that no row is scored under weights that saw its rating.
std::vector<Candidate> value_candidates(Context& context, const RatingsView& log,
                                        const RatingsView& recent,
                                        const MatchingSearch& search = {},
                                        const CoordinateOptions& binning = {});

/// What `ratio_candidates` tries.
struct RatioSearch {
  /// The powers that flatten each ratio, in (0, 1].
  std::vector<double> powers{0.25, 0.5, 1};
  /// The method. A `sigma` or `beta` that is set here stays fixed.
  RatioOptions ratio;
  /// Bounds on every candidate's weights.
  double max_weight = std::numeric_limits<double>::infinity();
  double min_weight = 0;
};

/// One ratio method at each power; at 1/2, 1 and 2 times its automatic bandwidth, if it has one;
/// and for RuLSIF at beta 0.5 and 0.9. The ratios are fitted now, once each.
Candidates ratio_candidates(Context& context, const Table& source, const Table& target,
                            const RatioSearch& search = {});

}  // namespace tare
