#pragma once

// Matching constrains moments m = E[w f] of features f: the indicators of bins, or a table's
// columns. At the optimum w = clip(link(u . f)), so the solvers search the few duals u. This is the
// part of them that reads the rows. Its sums are over all processes and equal on each, so every
// process runs the same solver.

#include <cmath>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tare/matching.hpp"

#include "core/checks.hpp"
#include "weighting/binning/shares.hpp"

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

struct PassMoments {
  std::vector<double> values;
  double dual = 0;   ///< The mean of the rows' terms of the dual objective.
  double error = 0;  ///< See `PassSums::error`.
};

struct DualSolution {
  std::vector<double> duals;
  double residual = 0;
  MatchSolver solver = MatchSolver::automatic;
  /// For each dual: 1 / lambda, or infinity if it was held fixed. Only `solve_penalized` sets it.
  std::vector<double> softness;
};

/// Vectors have an element for each moment of each block, and a last one for the total E[w].
class MatchingProblem {
 public:
  /// Checks the options that all methods share.
  MatchingProblem(Context& context, const RowStream& source, const MatchOptions& match_options);
  MatchingProblem(const MatchingProblem&) = delete;
  MatchingProblem& operator=(const MatchingProblem&) = delete;
  virtual ~MatchingProblem() = default;

  /// Whether all features are the indicators of bins, which come first.
  bool binned() const { return !blocks.empty() && blocks.back().binned(); }
  /// Throws `Infeasible` if the block plainly cannot be matched exactly, even on its own.
  virtual void require_reachable(std::size_t block) const = 0;

  /// One pass, whose result goes to `residual_of`. Passes are coarse until rounding comes near that
  /// residual; that pass is repeated, and all later ones are exact.
  void measure(std::span<const double> duals,
               const std::function<double(const PassMoments&)>& residual_of);
  /// dm/du, as a whole matrix. Counts as a pass.
  std::vector<double> jacobian(std::span<const double> duals);
  /// The same as B'B, where B has a row for each source row of all shares.
  std::vector<double> jacobian_factor(std::span<const double> duals);
  int passes() const { return passes_; }
  bool exhausted() const { return passes_ >= options.max_passes; }

  /// Throws `Infeasible` if `duals` prove that there are no weights with duals . m >= the sum of
  /// `least` and a total of at most `largest_total`, which is 1 if the total is kept. `least` has
  /// an element for each block and one for the total. Names only the blocks that the proof needs.
  void refute(std::vector<double> duals, std::vector<double> least, double largest_total) const;
  /// Throws `Infeasible` if the cap or the floor rules out a total of 1.
  void require_total_possible() const;
  /// A multiplier on the scale of the bounds that it could break, as in "ratio of 2".
  std::string multiplier_in_words(double multiplier) const;
  /// Whether the options ask for a total of 1, or need it.
  bool keeps_total() const {
    return options.keep_total || options.population || (bounded() && !options.raw);
  }

  /// Fills all of `result` but the balance and the model. Returns the factor from the weights as
  /// solved for to those returned.
  double finish(const DualSolution& solution, Matching& result) const;

  /// One value for each block: `given`'s own, its only one, or `fallback` if it has none.
  std::vector<double> per_block(const std::vector<double>& given, double fallback,
                                std::string_view option) const;

  const MatchOptions options;
  const WeightedRows rows;
  const kernels::WeightRule rule;  ///< With the link and the bounds.
  std::vector<MomentBlock> blocks;
  std::vector<double> target;
  /// What a moment's error is relative to: a bin's share of the source, which may be 0, or 1.
  std::vector<double> scale;
  std::vector<double> unweighted;  ///< The moments under the base weights.
  /// Levels whose duals stay 0. With the total kept, those of a block are matched as one level.
  std::set<int> pooled;

 protected:
  /// A pass, unless the latest was at the same duals and is precise enough.
  const PassMoments& moments_at(std::span<const double> duals, bool coarse);
  /// Stands in for a pass whose result is known.
  void remember(std::span<const double> duals, PassMoments moments);

 private:
  virtual PassMoments pass(std::span<const double> duals, bool coarse) const = 0;
  virtual std::vector<double> curvature(std::span<const double> duals) const = 0;
  /// These two are for each row of this share.
  virtual std::vector<double> row_features() const = 0;
  virtual std::vector<float> row_curvatures(std::span<const double> duals) const = 0;
  virtual kernels::ScoreTotals score_totals(std::span<const double> duals) const = 0;
  virtual void write_weights(std::span<const double> duals, double factor,
                             const RowBuffer<float>& weights,
                             const RowBuffer<float>& multipliers) const = 0;

  bool bounded() const;
  void count_pass();

  Context& context_;
  int passes_ = 0;
  bool coarse_ = true;
  std::vector<double> latest_duals_;
  PassMoments latest_;
  std::vector<double> all_features_;  // Once `jacobian_factor` has needed them.
};

/// The options' bounds in words, as in "a cap of 2".
std::string bounds_in_words(const MatchOptions& options);

/// Pools each exact block's rare levels that have fewer source rows than `fewest_rows`. Returns
/// whether that changed anything.
bool pool_rare_levels(MatchingProblem& problem, const std::vector<double>& lambda, int fewest_rows);

/// Solves hard and soft matching, with a lambda for each block. It gives up, short of the
/// tolerance, when a soft bin's dual passes `largest_dual`.
DualSolution solve_penalized(MatchingProblem& problem, const std::vector<double>& lambda,
                             double largest_dual = HUGE_VAL);

}  // namespace tare::detail
