#pragma once

// Matching constrains moments m = E[w f] of features f: the indicators of bins, or a table's
// columns. At the optimum w = clip(link(u . f)), so the solvers search the few duals u. This is
// what they share. Its sums are over all processes and equal on each, so every process runs the
// same solver.

#include <cmath>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "tare/matching.hpp"

#include "core/checks.hpp"
#include "weighting/matching/features.hpp"
#include "weighting/matching/means.hpp"

namespace tare::detail {

/// The moments of one coordinate or column.
struct MomentBlock {
  std::string name;
  int first = 0;
  int count = 0;
  /// Bins and levels are indicators, of which each row has one. A number column has its value, and
  /// then may have the indicator of missing cells.
  enum class Kind { ordered_bins, bins, levels, number } kind = Kind::number;

  bool binned() const { return kind == Kind::ordered_bins || kind == Kind::bins; }

  template <class Vector>
  auto of(Vector& all) const {
    return std::span(all).subspan(first, count);
  }
};

struct DualSolution {
  std::vector<double> duals;
  double residual = 0;
  MatchSolver solver = MatchSolver::automatic;
  /// For each dual: 1 / lambda, or infinity if it was held fixed. Only `match_penalized` sets it.
  std::vector<double> softness;
};

/// Vectors have an element for each moment of each block, and a last one for the total E[w].
class MatchingProblem {
 public:
  /// Checks the options that all methods share, and costs a pass. `source` is the table whose means
  /// are matched, or null if there are only coordinates.
  MatchingProblem(Context& context, MatchTargets wanted, const MatchOptions& match_options,
                  const Table* source = nullptr);
  MatchingProblem(const MatchingProblem&) = delete;
  MatchingProblem& operator=(const MatchingProblem&) = delete;

  /// Whether all features are the indicators of bins, which come first.
  bool binned() const { return !blocks.empty() && blocks.back().binned(); }
  /// Whether both samples lie in a single bin of the block. Matching it inexactly would only pull
  /// on the total, so that a constant column would change the weights.
  bool is_constant(std::size_t block) const;
  /// Whether matching the block inexactly would do harm and no good.
  bool is_futile(std::size_t block) const;
  /// Throws `Infeasible` if the block plainly cannot be matched exactly, even on its own.
  void require_reachable(std::size_t block) const;
  /// Names the largest bin of the block that the target has and the source lacks; empty if none.
  std::string unreachable_in_words(std::size_t block) const;

  /// One pass, whose result goes to `residual_of`. Passes are coarse until rounding comes near that
  /// residual; that pass is repeated, and all later ones are exact.
  void measure(std::span<const double> duals,
               const std::function<double(const kernels::PassSums&)>& residual_of);
  /// dm/du, as a whole matrix. Counts as a pass.
  std::vector<double> jacobian(std::span<const double> duals);
  /// The same as B'B, where B has a row for each source row of all shares.
  std::vector<double> jacobian_factor(std::span<const double> duals);
  int passes() const { return passes_; }
  bool exhausted() const { return passes_ >= options.max_passes; }

  /// Throws `Infeasible` if `duals` prove that there are no weights with duals . m >= duals .
  /// `nearest` and a total of at most `largest_total`, which is 1 if the total is kept. Names only
  /// the blocks that the proof needs.
  void refute(std::vector<double> duals, std::span<const double> nearest,
              double largest_total) const;
  /// Throws `Infeasible` if the cap or the floor rules out a total of 1.
  void require_total_possible() const;
  /// Whether the options ask for a total of 1, or need it.
  bool keeps_total() const {
    return options.keep_total || options.population || (bounded() && !options.raw);
  }

  Matching result(const DualSolution& solution);

  /// One value for each block: `given`'s own, its only one, or `fallback` if it has none.
  std::vector<double> per_block(const std::vector<double>& given, double fallback,
                                std::string_view option) const;

  const MatchOptions options;
  const MatchTargets targets;
  const WeightedRows rows;
  const kernels::WeightRule rule;  ///< With the link and the bounds.
  std::vector<MomentBlock> blocks;
  std::vector<double> target;
  /// What a moment's error is relative to: a bin's share of the source, which may be 0, or 1.
  std::vector<double> scale;
  std::vector<double> unweighted;  ///< The moments under the base weights.
  /// Levels whose duals stay 0. With the total kept, those of a block are matched as one level.
  std::set<int> pooled;

 private:
  bool bounded() const;
  void add_columns();
  void count_pass();
  /// A pass, unless the latest was at the same duals and is precise enough.
  const kernels::PassSums& moments_at(std::span<const double> duals, bool coarse);
  /// Sets the result's weights and multipliers. Returns the factor from the weights as solved for.
  double weigh(std::span<const double> duals, Matching& result) const;

  /// A multiplier on the scale of the bounds that it could break, as in "ratio of 2".
  std::string multiplier_in_words(double multiplier) const;
  /// Names a bin whose target share the bounds rule out, or a mean that is out of the source's
  /// range; empty if none.
  std::string obstacle_in_words(std::size_t block) const;
  void name_pooled(Matching& result) const;
  void add_balance(std::span<const double> duals, Matching& result);

  Context& context_;
  MatchedFeatures features_;
  int first_column_ = features_.bins().bin_count();
  std::vector<std::string> column_names_ = targets.encoder.names();
  std::vector<std::string> out_of_range_;  // In words, for each of those; empty if it is in range.
  std::unordered_set<std::string_view> binned_names_;
  int passes_ = 0;
  bool coarse_ = true;
  std::vector<double> latest_duals_;
  kernels::PassSums latest_;
  std::vector<double> all_features_;  // Once `jacobian_factor` has needed them.
};

/// The options' bounds in words, as in "a cap of 2".
std::string bounds_in_words(const MatchOptions& options);

/// Pools each exact block's rare levels that have fewer source rows than `fewest_rows`. Returns
/// whether that changed anything.
bool pool_rare_levels(MatchingProblem& problem, const std::vector<double>& lambda, int fewest_rows);

/// Hard and soft matching, at the options' lambda or else at `fallback`. It gives up, short of the
/// tolerance, when a soft bin's dual passes `largest_dual`.
Matching match_penalized(MatchingProblem& problem, double fallback, double largest_dual = HUGE_VAL);

}  // namespace tare::detail
