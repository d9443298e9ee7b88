#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tare/estimate.hpp"

#include "data/device_matrix.hpp"
#include "weighting/survey/resampling.hpp"
#include "weighting/survey/sample.hpp"

namespace tare::detail {

/// The replicates of a weighted sample, each calibrated again. A replicate that no weights can
/// calibrate, as when it loses every row of a level, is moved half way to the full sample and its
/// squared deviation counts four times, as in Fay's method.
class ReplicateSolver {
 public:
  /// Solves them all. The sample must outlive this object.
  ReplicateSolver(Context& context, const SampleDesign& design, const WeighedSample& sample,
                  const EstimateOptions& options);

  /// For each replicate, how far its weights move the sum of each column of `summed`.
  std::vector<std::vector<double>> changes(const SparseMatrix& summed) const;
  /// The population's size in a replicate.
  double population(int replicate) const;
  /// All but the weights.
  Replicates scales() const;
  /// `totals[r][arm]` is what the weights of an arm add up to in replicate r.
  MatrixView weights(const std::vector<std::vector<double>>& totals) const;

  int count() const { return resampling_.count(); }
  int shrunk() const;
  int unsolved() const { return unsolved_; }

 private:
  kernels::ReplicateWeights current() const;
  std::vector<std::vector<double>> sum(const kernels::ReplicateWeights& weights,
                                       const kernels::SparseSpan& summed, int columns,
                                       const std::vector<std::int32_t>& groups) const;
  void resample_design();
  void move_targets(bool at_random, kernels::Random random);
  std::vector<double> target_shift(int replicate) const;
  std::vector<double> gradient(int replicate, std::span<const double> duals,
                               std::span<const double> changes) const;
  void set_duals(int replicate, std::span<const double> duals);
  void calibrate(double tolerance);

  Context& context_;
  Queue& queue_;
  const WeighedSample& sample_;
  Resampling resampling_;
  std::vector<std::int32_t> all_groups_;
  std::vector<float> shrinks_;
  std::vector<float> duals_;
  // For each replicate, before it is shrunk: the change in the base weights of each arm, in those
  // of the population and in its features; and the change in a sampled target's Z t.
  std::vector<std::vector<double>> design_changes_;
  std::vector<std::vector<double>> target_changes_;
  int passes_ = 0;
  int unsolved_ = 0;

  DeviceSparse features_;
  Resident<kernels::CalibratedRow> rows_;
  Resident<kernels::ResampledRow> resampled_;
  Resident<std::int32_t> strata_;
  Resident<float> gains_;
  Buffer<float> device_shrinks_;
  Buffer<float> device_duals_;
};

}  // namespace tare::detail
