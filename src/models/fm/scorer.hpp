#pragma once

// The error that early stopping and tuning go by.

#include "models/fm/fm_data.hpp"

namespace tare::detail {

/// Rows of the model's features, with labels from `task_labels`. Weights may be empty.
struct FmRows {
  SparseSpan rows;
  Span<const float> labels;
  Span<const float> weights;
};

class FmScorer {
 public:
  /// Borrows its arguments.
  FmScorer(Queue& queue, const FmData& model, const FmRows& held_out)
      : queue_(queue),
        model_(model),
        held_out_(held_out),
        sums_(kernels::zeros<double>(queue, held_out.labels.size())) {}

  /// Adds those of a chain's `samples` that are new since the last call.
  void extend(Span<const float> samples) {
    add_over_samples(queue_, model_, samples.subspan(summed_, samples.size() - summed_),
                     held_out_.rows, model_.task == FmTask::classification, sums_);
    summed_ = samples.size();
  }

  /// Forgets the samples so far.
  void clear() {
    zero(queue_, sums_);
    summed_ = 0;
  }

  /// The RMSE, or a classifier's log loss, of the samples' mean prediction.
  double error() const {
    const Buffer<float> predictions =
        finish_predictions(queue_, model_, sums_, summed_ / model_.shape().size());
    const FmMetrics errors =
        prediction_errors(queue_, model_.task, predictions, held_out_.labels, held_out_.weights);
    return errors.log_loss.value_or(errors.rmse);
  }

 private:
  Queue& queue_;
  const FmData& model_;
  FmRows held_out_;
  Buffer<double> sums_;
  Index summed_ = 0;  // In floats.
};

}  // namespace tare::detail
