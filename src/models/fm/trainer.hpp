#pragma once

// A machine while it trains, on the device.

#include <cstdint>
#include <memory>
#include <vector>

#include "fm/posterior.hpp"
#include "models/fm/fm_data.hpp"
#include "training/trainer.hpp"

namespace tare::detail {

/// Under Gibbs sampling, the first sweep after the burn-in is kept, and then one in this many.
int sample_spacing(const FmOptions& options);

class FmTrainer : public Trainer {
 public:
  /// Borrows its arguments. `model` has everything but parameters, `labels` are on its scale, and
  /// `options` have every default filled in.
  struct Problem {
    Queue& queue;
    const FmData& model;
    SparseSpan rows;
    kernels::LabelledRows labels;
    const FmOptions& options;
  };

  void sweep(int number) final {
    advance(number);
    sweeps_ = number + 1;
  }
  std::vector<Span<float>> parameters() const override { return {parameters_}; }
  std::string divergence_cause() const override;

  /// How many there have been, as of the last one.
  int sweeps() const { return sweeps_; }
  /// The parameters as they stand.
  Span<float> current() const { return parameters_; }
  /// The samples that the model has after `sweeps` sweeps: those kept, or else the current one.
  virtual Span<const float> samples(int /*sweeps*/) const { return parameters_; }
  /// On the labels' own scale.
  double objective_value() const final;

 protected:
  explicit FmTrainer(const Problem& problem);

  /// Queues sweep `number`.
  virtual void advance(int number) = 0;

  /// Draws V for the features that have a row. `column_offsets` are those of the transpose.
  void draw_factors(const std::vector<Index>& column_offsets);
  /// Scores the rows anew, which also drops the rounding that their errors have gathered. Then
  /// updates the noise precision and w0.
  void start_sweep(kernels::Random random);
  /// The penalty on a feature's weight, and on each factor, at the scale of training.
  double linear_penalty(Index feature) const;
  double factor_penalty() const { return *options_.l2 / model_.labels.scale; }
  bool sampling() const { return options_.solver == Solver::mcmc; }

  Queue& queue_;
  const FmData& model_;
  const FmOptions& options_;
  kernels::SparseSpan rows_;
  kernels::LabelledRows labels_;
  Buffer<std::int32_t> field_bounds_;
  fm::MachineShape shape_;
  kernels::Random random_;
  Buffer<float> parameters_;
  Buffer<float> scores_;
  Buffer<fm::RowState> states_;
  Buffer<double> noise_precision_;

 private:
  int sweeps_ = 0;
};

/// ALS, or Gibbs sampling under `Solver::mcmc`.
std::unique_ptr<FmTrainer> coordinate_trainer(const FmTrainer::Problem& problem);
std::unique_ptr<FmTrainer> adagrad_trainer(const FmTrainer::Problem& problem);

}  // namespace tare::detail
