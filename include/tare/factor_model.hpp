#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tare/adapt.hpp"
#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/ids.hpp"
#include "tare/model_file.hpp"
#include "tare/predictions.hpp"
#include "tare/ratings.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

namespace detail {
struct FactorData;
}  // namespace detail

/// A trained factorization: score = mean + user bias + item bias + user factor . item factor.
///
/// It is immutable, and copies share their storage. It needs no GPU, wherever it was trained, and
/// many threads may use one at once, each with its own context.
///
/// Where several processes have trained or loaded a model, each holds the items and its own users
/// alone. A call that needs another's user, and is not made by all of them, throws `InvalidInput`.
class FactorModel {
 public:
  /// Throws `InvalidInput` if the file is missing, damaged or of another kind of model.
  static FactorModel load(const ModelSource& source);
  /// The same, called by every process of a job. Each reads its own users of an "mf" or "pu" model.
  static FactorModel load(Context& context, const ModelSource& source);
  /// Replaces the file atomically. Throws `InvalidInput` for a bad path, `IoError` if a write
  /// fails.
  void save(const std::filesystem::path& path) const;
  /// The same, called by every process of a job; process 0 writes. A model that several processes
  /// share needs this form, which sends their users through process 0 a few megabytes at a time.
  void save(Context& context, const std::filesystem::path& path) const;
  /// What `save` would write, which `load` takes back.
  std::vector<std::byte> bytes() const;

  /// A copy whose arrays are on the context's device, so that calls there upload nothing.
  FactorModel on_device(Context& context) const;

  /// Scores each row in O(rank); values and times are not used. An unknown user or item has a zero
  /// bias and factor. A rating model's scores are clipped to the range that it was trained on.
  /// Its counts are those of the rows given. If the context's processes share the model, all make
  /// this call, each with its own rows.
  Predictions predict(Context& context, const RatingsView& rows) const;

  /// "mf", "svdpp", "pu", "imc" or "multilabel", after the trainer.
  std::string_view kind() const;
  /// Whether scores estimate ratings, as opposed to only ranking items.
  bool predicts_ratings() const;
  int rank() const;
  float mean() const;
  /// The rule that its rows were weighed by. Folding in and warm starts weigh new rows alike.
  const LogWeighting& weighting() const;
  const Ids& user_ids() const;
  const Ids& item_ids() const;

  /// Views that keep their arrays alive. Biases are empty in a model that has none.
  MatrixView user_factors() const;
  MatrixView item_factors() const;
  View<float> user_biases() const;
  View<float> item_biases() const;

  /// For the library's own use.
  explicit FactorModel(detail::FactorData data);
  const detail::FactorData& data() const { return *data_; }

 private:
  std::shared_ptr<const detail::FactorData> data_;
};

/// What `evaluate_ratings` returns. The errors are means under the test weights.
struct RatingErrors {
  double rmse = 0;
  double mae = 0;
  std::int64_t unknown_users = 0;  ///< As in `Predictions`; those rows are scored too.
  std::int64_t unknown_items = 0;
  std::vector<std::string> warnings;  ///< As in `Predictions`, of this process's rows.
};

/// The model's errors on a log, as means under `weights` (one a row; all 1 if empty).
/// Throws `InvalidInput` if the log is empty or has no ratings. Under several processes, `test` is
/// this one's share, and the errors are those of the whole log.
RatingErrors evaluate_ratings(Context& context, const FactorModel& model, const RatingsView& test,
                              View<float> weights = {});

}  // namespace tare
