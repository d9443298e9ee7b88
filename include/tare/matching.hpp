#pragma once

// Matching finds the weights nearest to 1 under which the source's histograms, or its means, are
// those of the target. The solvers work on one number for each bin, and read the rows in passes of
// O(rows x coordinates); memory grows with rows + bins.
//
// Under several processes, rows and their weights are each process's share, and so are the results'
// `weights` and `multipliers`; the rest is equal on every process. On a small device, rows that
// do not fit are read from the host in chunks. Both change the weights by rounding only.
//
// Every function throws `InvalidInput` for an option out of range, and `Infeasible`, naming the
// cause, if no weights meet the constraints.

#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tare/context.hpp"
#include "tare/coordinates.hpp"
#include "tare/export.hpp"
#include "tare/features.hpp"
#include "tare/fields.hpp"
#include "tare/model_file.hpp"
#include "tare/ratings.hpp"
#include "tare/table.hpp"
#include "tare/view.hpp"
#include "tare/weights.hpp"

namespace TARE_API tare {

namespace detail {
struct MatchingModelState;
}  // namespace detail

/// The strength of soft matching, unless another is given.
inline constexpr double kDefaultLambda = 100;

/// How far a multiplier w is from 1.
enum class Distance {
  quadratic,  ///< (w - 1)^2 / 2, which gives the largest effective size. Some weights may be 0.
  entropy,    ///< w ln w - w + 1, as in raking and entropy balancing.
};

inline Names<Distance> names_of(Distance /*tag*/) {
  return {{"quadratic", Distance::quadratic}, {"entropy", Distance::entropy}};
}

/// How a matching's dual problem is solved. All give the same weights, to the tolerance.
enum class MatchSolver {
  /// For histograms L-BFGS, then Newton if that is slow and the bins are few. For means, Newton.
  automatic,
  lbfgs,
  /// The fewest passes, at the cost of a Cholesky factorization a step. At most 4,096 bins in all.
  newton,
  /// The classic iteration, one coordinate a pass; with entropy, iterative proportional fitting.
  gauss_seidel,
  /// The solver of slack, KS and probabilistic matching, and of those alone.
  fista,
};

inline Names<MatchSolver> names_of(MatchSolver /*tag*/) {
  using enum MatchSolver;
  return {{"auto", automatic},
          {"lbfgs", lbfgs},
          {"newton", newton},
          {"gauss-seidel", gauss_seidel},
          {"fista", fista}};
}

/// Options of every matching method.
struct MatchOptions {
  /// Empty is 100 for `soft_match`, and infinity for `match_means`.
  std::vector<double> lambda;
  std::vector<double> limit;
  /// Unset is 0.05 for KS and probabilistic matching; slack then allows the expected misfit.
  std::optional<double> significance;
  /// A weight for each source row, which the result multiplies; empty for ones. 0 leaves a row out.
  View<float> base_weights;
  /// With either bound, the solver keeps the total unless `raw`, so that it still holds at mean 1.
  double max_weight = std::numeric_limits<double>::infinity();
  double min_weight = 0;
  /// Bounds on each weight over its base weight. The weights are taken at the total `population`,
  /// or else at `ratio_total`, or else at that of the base weights. Without base weights, these
  /// bound a weight over the mean.
  double min_ratio = 0;
  double max_ratio = std::numeric_limits<double>::infinity();
  std::optional<double> ratio_total;
  std::optional<double> population;
  bool keep_total = false;
  bool drop_unreachable = false;
  /// A level is rare if it holds under 1% of the target, and fewer than 25 source rows.
  bool pool_rare = true;
  /// The weights are then those solved for, times the base weights as given.
  bool raw = false;
  /// Slack, KS and probabilistic matching take `quadratic` only.
  Distance distance = Distance::quadratic;
  MatchSolver solver = MatchSolver::automatic;
  double tolerance = 1e-6;
  int max_passes = 2000;
  std::uint64_t seed = 0;
};

namespace detail {
/// The settings that `MatchOptions` and `WeighOptions` share.
template <class Options>
Fields matching_fields(Options& options) {
  return {Field("limit", &options.limit,
                "The misfit that slack, ks and probabilistic allow: one value, or one for each "
                "coordinate")
              .at_least(0)
              .or_infinite()
              .by_default("from the sample sizes"),
          Field("significance", &options.significance,
                "The chance that sampling alone exceeds the default limit")
              .positive()
              .below(1)
              .by_default("0.05 for ks and probabilistic"),
          Field("min_ratio", &options.min_ratio, "A floor under each weight over its base weight")
              .between(0, 1e30),
          Field("max_ratio", &options.max_ratio, "A cap on each weight over its base weight")
              .positive()
              .or_infinite(),
          Field("keep_total", &options.keep_total,
                "Keep the total weight in soft and slack matching, as the other methods do"),
          Field("drop_unreachable", &options.drop_unreachable,
                "Leave out target bins that hold no source row"),
          Field("pool_rare", &options.pool_rare,
                "Match a column's rare levels as one, if no weights match each exactly"),
          Field("solver", &options.solver, "The solver for the weights")};
}
}  // namespace detail

inline Fields fields(MatchOptions& options) {
  return Fields{
             Field("lambda", &options.lambda,
                   "How strongly to match: one value, or one for each coordinate; 0 leaves one out "
                   "and inf is exact")
                 .at_least(0)
                 .or_infinite(),
             Field("distance", &options.distance, "How to keep weights near 1"),
             Field("tolerance", &options.tolerance,
                   "The largest error left in a bin, relative to its share of the source; for "
                   "means, in standard deviations")
                 .positive(),
             Field("max_passes", &options.max_passes, "The most passes over the rows").at_least(1),
             Field("seed", &options.seed, "Seeds the simulation behind slack's significance")} +
         detail::matching_fields(options) + detail::bound_fields(options) +
         detail::population_fields(options);
}

/// A solved matching as a function of a row. It holds no rows, and works on any device.
///
/// New rows are weighed on the scale of the source's weights, so their mean need not be 1. A level
/// that the source lacked counts as its coordinate's average, with a warning. Base weights are
/// needed if and only if the source had them. Rows of another kind than those matched, or that
/// lack a column, throw `InvalidInput`.
class MatchingModel {
 public:
  MatchingModel() = default;
  explicit MatchingModel(std::shared_ptr<const detail::MatchingModelState> state);

  /// Throws `InvalidInput` unless the file is an undamaged model of the kind "matching".
  static MatchingModel load(const ModelSource& source);
  /// The file appears whole or not at all. Of several processes, only one should call it.
  void save(const std::filesystem::path& path) const;

  /// Whether it was matched on rating coordinates.
  bool weighs_logs() const;
  /// The columns that it reads as levels, which are best read from a file as text.
  std::vector<std::string> categorical_columns() const;

  Weighting apply(Context& context, const Table& rows, View<float> base_weights = {}) const;
  /// `log` is the log that was matched, and gives the statistics of users and items.
  Weighting apply(Context& context, const RatingsView& log, const RatingsView& rows,
                  View<float> base_weights = {}) const;
  /// For coordinates from `make_coordinate`: the new rows' bins in each.
  Weighting apply(Context& context, const std::vector<View<std::int32_t>>& bins,
                  View<float> base_weights = {}) const;

  const detail::MatchingModelState& state() const;

 private:
  std::shared_ptr<const detail::MatchingModelState> state_;
};

/// How far one coordinate, or one feature's mean, is from the target's.
struct Mismatch {
  std::string name;
  /// For a histogram, the total variation distance: the share of the weight that would have to
  /// move. For a mean, the absolute difference in the units of the encoded feature.
  double before = 0;
  double after = 0;
  /// The share of the target in bins that hold no source row.
  double unreachable = 0;
  /// Each bin's share of the source, before and after weighting; empty for a mean.
  std::vector<double> source_shares;
  std::vector<double> weighted_shares;
};

/// A matching's weights, and how near they bring the source to the target.
struct Matching : Weighting {
  /// What matching multiplied each base weight by: `weights` is this times the base weights, those
  /// at mean 1 unless `raw` or `population`. Without base weights it is `weights`.
  Array<float> multipliers;
  /// The solver that finished.
  MatchSolver solver = MatchSolver::automatic;
  /// One for each coordinate or feature, in order.
  std::vector<Mismatch> balance;
  /// The levels that `pool_rare` pooled, as "country=Laos".
  std::vector<std::string> pooled;
  MatchingModel model;
};

/// Minimises the mean distance plus, for each coordinate, lambda / 2 times the squared difference
/// of the weighted and the target's shares. A bin is matched well where lambda x its share >> 1.
Matching soft_match(Context& context, const Coordinates& coordinates,
                    const MatchOptions& options = {});

/// Matches every histogram exactly.
Matching hard_match(Context& context, const Coordinates& coordinates,
                    const MatchOptions& options = {});

/// `hard_match` under the entropy distance.
Matching rake(Context& context, const Coordinates& coordinates, const MatchOptions& options = {});

/// Matches until half the squared difference of the shares is within the limit.
Matching slack_match(Context& context, const Coordinates& coordinates,
                     const MatchOptions& options = {});

/// Matches until the Kolmogorov-Smirnov distance of the bins is within the limit. For unordered
/// bins the limit applies to each bin's share.
Matching ks_match(Context& context, const Coordinates& coordinates,
                  const MatchOptions& options = {});

/// Matches until the two-sample G statistic is within the limit, with 1 added to each of the
/// target's counts.
Matching probabilistic_match(Context& context, const Coordinates& coordinates,
                             const MatchOptions& options = {});

/// Matches the mean of each feature: calibration, or with `Distance::entropy` entropy balancing.
/// A lambda applies to a column, however many features it has. A table of one row states the means
/// directly. Holds the features in double; a Newton step costs O(rows x features^2).
Matching match_means(Context& context, const Table& source, const Table& target,
                     const MatchOptions& options = {}, const FeatureOptions& features = {},
                     View<float> target_weights = {});

/// Options of the decay by age.
struct RecencyOptions {
  std::optional<double> half_life;
  /// A weight for each row, which the decay multiplies; empty for ones.
  View<float> base_weights;
  bool raw = false;
};

inline Fields fields(RecencyOptions& options) {
  return {
      Field("half_life", &options.half_life, "The age in days at which a row counts half")
          .positive()
          .or_infinite()
          .by_default("a quarter of the log's span"),
      Field("raw", &options.raw, "Leave the latest row at its base weight, and the mean below 1")};
}

/// Weights that decay with age.
struct Recency : Weighting {
  double half_life = 0;  ///< In days, as given or chosen.
};

/// Decays weights by age, the plain baseline for a log. `times` are Unix times in seconds.
Recency recency_weights(Context& context, View<std::int64_t> times,
                        const RecencyOptions& options = {});

}  // namespace tare
