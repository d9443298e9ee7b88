#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/fields.hpp"
#include "tare/model_file.hpp"
#include "tare/predictions.hpp"
#include "tare/ratings.hpp"
#include "tare/side_features.hpp"
#include "tare/sparse.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

namespace detail {
struct FmData;
}  // namespace detail

/// Whether a machine predicts a number or a probability.
enum class FmTask {
  automatic,       ///< Classification if the labels are 0 and 1, or -1 and 1.
  regression,      ///< The squared loss.
  classification,  ///< The logistic loss. A label of 1 is positive, and 0 or -1 is negative.
};

inline Names<FmTask> names_of(FmTask /*tag*/) {
  return {{"auto", FmTask::automatic},
          {"regression", FmTask::regression},
          {"classification", FmTask::classification}};
}

/// A machine scores a row x as w0 + w.x + a pair term. Feature a has the factor v_a.
enum class FmForm {
  standard,    ///< The sum over a < b of (v_a.v_b) x_a x_b.
  diagonal,    ///< |sum x_a v_a|^2: each pair twice, and the squares.
  fields,      ///< As `standard`, without the pairs inside a field.
  polynomial,  ///< No factors: one weight for each pair that training saw, times x_a x_b.
};

inline Names<FmForm> names_of(FmForm /*tag*/) {
  return {{"standard", FmForm::standard},
          {"diagonal", FmForm::diagonal},
          {"fields", FmForm::fields},
          {"polynomial", FmForm::polynomial}};
}

/// One set of a machine's parameters, on the host. Feature a is `FmModel::feature_names()[a]`.
struct FmParameters {
  double bias = 0;
  std::vector<float> linear;   ///< One for each feature.
  std::vector<float> factors;  ///< features x rank.
};

/// A trained factorization machine. One from Gibbs sampling holds many samples of the parameters,
/// and averages their predictions.
///
/// It is immutable, and copies share their storage. It needs no GPU, wherever it was trained, and
/// many threads may use one at once, each with its own context.
class FmModel {
 public:
  /// Throws `InvalidInput` if the file is missing, damaged or of another kind of model.
  static FmModel load(const ModelSource& source);
  /// Replaces the file atomically. Throws `InvalidInput` for a bad path, `IoError` if a write
  /// fails.
  void save(const std::filesystem::path& path) const;
  /// What `save` would write, which `load` takes back.
  std::vector<std::byte> bytes() const;

  /// A copy whose parameters are on the context's device, so that calls there do not upload them.
  FmModel on_device(Context& context) const;

  /// Predicts a value, or the probability of the positive class, in O(entries x rank x samples).
  /// Columns that training never saw are ignored. Throws `InvalidInput` if the model was trained on
  /// a log, or a row is malformed or overflows.
  Predictions predict(Context& context, const SparseView& rows) const;
  /// Likewise for a model that was trained on a log; values and times are not used. A user or item
  /// with no training row counts as an average one with its features, if the model has those.
  Predictions predict(Context& context, const RatingsView& rows) const;

  /// A copy that also has these users' features, in place of any that it had for them. Encode a
  /// table with `user_features().encoder`. Throws `InvalidInput` if the widths differ.
  FmModel with_user_features(const SideFeatures& features) const;
  /// As `with_user_features`, for items.
  FmModel with_item_features(const SideFeatures& features) const;

  /// The same scores as a factor model of rank `rank() x samples()`, to recommend with. It has the
  /// users and items of the log and of the feature tables. A classifier's scores are its mean log
  /// odds. Throws `InvalidInput` for a polynomial, or a model that was not trained on a log.
  FactorModel as_factor_model(Context& context) const;

  FmTask task() const;
  FmForm form() const;
  int rank() const;
  /// Those that training saw, with the pairs of a polynomial.
  std::int32_t feature_count() const;
  /// How many sets of parameters it averages: 1 unless it comes from Gibbs sampling.
  int samples() const;
  bool trained_on_log() const;
  /// Those of its options, or else of its warm start; perhaps empty.
  const Ids& column_names() const;
  /// Empty if the model has none.
  const SideFeatures& user_features() const;
  const SideFeatures& item_features() const;

  /// A name for each feature: its column's number, or "user=7" or "item.year" for a log. The pairs
  /// of a polynomial come last, as in "3*17".
  std::vector<std::string> feature_names() const;
  /// Throws `InvalidInput` unless `sample` is in [0, samples()).
  FmParameters parameters(int sample = 0) const;

  /// For the library's own use.
  explicit FmModel(detail::FmData data);
  const detail::FmData& data() const { return *data_; }

 private:
  std::shared_ptr<const detail::FmData> data_;
};

/// Means under the test rows' weights. A classifier's errors are those of its probabilities
/// against labels of 0 and 1.
struct FmMetrics {
  double rmse = 0;
  double mae = 0;
  std::optional<double> log_loss;  ///< For a classifier, as are the next two.
  std::optional<double> accuracy;  ///< With a probability above 1/2 taken as positive.
  std::optional<double> auc;       ///< Unset unless both classes are present.
  std::vector<std::string> warnings;
};

/// Measures a model on labelled rows. `weights` has one for each row; all 1 if empty. Throws
/// `InvalidInput` if there are no rows, if the labels do not suit the task, and as `predict` does.
FmMetrics evaluate_fm(Context& context, const FmModel& model, const SparseView& rows,
                      View<float> labels, View<float> weights = {});
FmMetrics evaluate_fm(Context& context, const FmModel& model, const RatingsView& test,
                      View<float> weights = {});

}  // namespace tare
