#pragma once

#include <vector>

#include "weighting/matching/model.hpp"
#include "weighting/matching/problem.hpp"
#include "weighting/matching/scoring.hpp"

namespace tare::detail {

/// Matching on bins. `scale` is each bin's share of the source.
class HistogramProblem : public MatchingProblem {
 public:
  /// Both arguments must outlive the problem. Costs one pass.
  HistogramProblem(Context& context, const Coordinates& matched, const MatchOptions& match_options);

  void require_reachable(std::size_t block) const override;

  /// Whether both samples lie in a single bin of the block. Matching it inexactly would only pull
  /// on the total, so that a constant column would change the weights.
  bool is_constant(std::size_t block) const;
  /// Names the largest bin of the block that the target has and the source lacks; empty if none.
  std::string unreachable_in_words(std::size_t block) const;
  /// Hard and soft matching, at the options' lambda or else at `fallback`.
  Matching solve(double fallback, double largest_dual = HUGE_VAL);
  Matching result(const DualSolution& solution);

  const Coordinates& coordinates;

 protected:
  /// For a problem that adds blocks, and then the total. There need be no coordinates.
  HistogramProblem(Context& context, const RowStream& source, const Coordinates& matched,
                   const MatchOptions& match_options);

  /// Whether matching the block inexactly would do harm and no good.
  virtual bool is_futile(std::size_t block) const;
  virtual std::string label(std::size_t block, int moment) const;
  /// Adds the warnings that come before the solver's.
  virtual void add_warnings(Matching& result) const;
  /// Adds the balance, and the model's blocks.
  virtual void describe(const DualSolution& solution, Matching& result, MatchingModelState& model);
  /// The Jacobian of `size` moments. Only its entries for bins and the total are set.
  std::vector<double> bin_jacobian(const Curvatures& curvatures, std::size_t size) const;
  /// Only those of the bins and the total are set.
  std::vector<double> row_features() const override;

  BinColumns columns_;

 private:
  PassMoments pass(std::span<const double> duals, bool coarse) const override;
  std::vector<double> curvature(std::span<const double> duals) const override;
  std::vector<float> row_curvatures(std::span<const double> duals) const override;
  kernels::ScoreTotals score_totals(std::span<const double> duals) const override;
  void write_weights(std::span<const double> duals, double factor, const RowBuffer<float>& weights,
                     const RowBuffer<float>& multipliers) const override;

  /// For each two coordinates in turn, and each with itself, a table of the sums of `values` in the
  /// pairs of their bins, in units of 1 / `unit`. One with itself has only its diagonal.
  std::vector<Index> pair_sums(const Array<float>& values, float unit) const;
  /// Names a bin whose target share the cap or the floor rules out; empty if none.
  std::string bounded_bin_in_words(std::size_t block) const;
  void name_pooled(Matching& result) const;
};

}  // namespace tare::detail
