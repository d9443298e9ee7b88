#pragma once

#include <vector>

#include "tare/validate.hpp"

#include "verdict/differences.hpp"

namespace tare::detail {

/// Decides which rows are scored and how much each counts, and runs the learner on them. It borrows
/// its arguments.
class Experiment {
 public:
  /// Trains the baseline.
  Experiment(Context& context, const Coordinates& shift, const Learner& learner,
             const ValidateOptions& options);

  /// Trains under `weights`, one for each source row, and a rule for the learner to apply.
  Differences compare(const std::vector<float>& weights, const LogWeighting& weighting) const;
  /// The source's own weights.
  const std::vector<float>& base() const { return base_; }
  /// A weight for each target row: its own in this half, and 0 elsewhere. The target must be
  /// scored.
  std::vector<float> target_half(Half half) const;

  const ScoredRows& rows() const { return rows_; }
  bool scores_target() const { return scores_target_; }
  /// The baseline's mean loss, under the ratios.
  double baseline_loss() const;

 private:
  /// The loss of each target row, or of each source row with NaN for those never held out.
  std::vector<double> losses(const std::vector<float>& weights, const LogWeighting& weighting,
                             int repeat) const;
  void describe_rows(Context& context, const Coordinates& shift, const ValidateOptions& options);

  const Learner& learner_;
  bool scores_target_;
  std::vector<float> base_;
  std::vector<RowMask> folds_;                 // One empty mask if the target is scored.
  std::vector<std::size_t> scored_;            // The rows that have a loss.
  std::vector<std::vector<double>> baseline_;  // For each seed, as `losses` gives them.
  ScoredRows rows_;
};

}  // namespace tare::detail
