#pragma once

// What an FmModel holds, and how it scores.

#include <cstdint>
#include <limits>
#include <memory>

#include "tare/fm_model.hpp"

#include "fm/fm.hpp"
#include "models/factorization/factor_data.hpp"
#include "models/fm/feature_space.hpp"
#include "models/popularity.hpp"

namespace tare::detail {

/// Training sees labels of about mean 0 and variance 1. A prediction is center + scale * score,
/// clipped to [low, high].
struct LabelScale {
  double center = 0;
  double scale = 1;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

struct FmData {
  FmTask task = FmTask::regression;
  FmForm form = FmForm::standard;
  int rank = 0;
  float l2 = 0;
  float linear_l2 = 0;
  LabelScale labels;
  std::shared_ptr<const FmSpace> space;
  /// The samples one after another, each laid out by `shape()`.
  Array<float> parameters;
  /// For a log: each trained user's items, ascending. Both are empty if not kept.
  Array<std::int64_t> seen_offsets;
  Array<std::int32_t> seen_items;
  Popularity popularity;
  Evidence evidence;
  StoredSettings settings;
  Ids column_names;
  std::string note;

  /// `field_bounds` are the space's, on the device. The layout alone needs none.
  fm::MachineShape shape(Span<const std::int32_t> field_bounds = {}) const {
    return {space->features(), rank,
            form == FmForm::fields     ? fm::PairForm::fields
            : form == FmForm::diagonal ? fm::PairForm::diagonal
                                       : fm::PairForm::standard,
            field_bounds};
  }
  Index samples() const { return parameters.size() / shape().size(); }
};

/// What a machine holds of its log, as the ids, seen items and evidence of a factor model. If it
/// stored no labels, its predictions stand in.
FactorData stored_log(Context& context, const FmModel& model);

/// The machine's settings. For a file that has none, those that its parts show.
StoredSettings settings_of(const FmData& model);

/// Adds to `sums` each row's score under each of `samples`, or its probability if `logistic`.
void add_over_samples(Queue& queue, const FmData& model, Span<const float> samples,
                      const SparseSpan& rows, bool logistic, Span<double> sums);
/// As `add_over_samples`, from 0.
Buffer<double> sum_over_samples(Queue& queue, const FmData& model, Span<const float> samples,
                                const SparseSpan& rows, bool logistic);

/// Turns the sums over `samples` samples into the model's predictions.
Buffer<float> finish_predictions(Queue& queue, const FmData& model, Span<const double> sums,
                                 Index samples);

/// Checks that there are rows, each with a label that suits the task. Classes become 0 and 1.
Resident<float> task_labels(Queue& queue, FmTask task, View<float> labels, Index rows);

/// All but the AUC.
FmMetrics prediction_errors(Queue& queue, FmTask task, Span<const float> predictions,
                            Span<const float> labels, Span<const float> weights);
/// With the AUC of a classifier, if both classes are present.
FmMetrics all_metrics(Queue& queue, FmTask task, Span<const float> predictions,
                      Span<const float> labels, Span<const float> weights);

}  // namespace tare::detail
