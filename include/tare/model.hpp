#pragma once

// One way to use a trained model of any kind.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/fields.hpp"
#include "tare/fm_model.hpp"
#include "tare/io.hpp"
#include "tare/pu_linear.hpp"
#include "tare/recommend.hpp"
#include "tare/side_features.hpp"
#include "tare/table.hpp"
#include "tare/word_vectors.hpp"

namespace TARE_API tare {

/// Rows to predict or to evaluate on, of the sort that the model was trained on. It borrows a named
/// argument, and takes over a temporary.
struct ModelInput {
  ModelInput(const RatingsView& rows) : log(rows) {}
  ModelInput(const RatingLog& rows) : log(rows) {}
  ModelInput(RatingLog&& rows) : log(std::move(rows).operator RatingsView()) {}
  ModelInput(const SparseView& rows, const View<float>& row_labels = {})
      : features(rows), labels(row_labels) {}
  ModelInput(const MatrixView& rows, const View<float>& row_labels = {})
      : features(rows), labels(row_labels) {}
  ModelInput(const LibsvmRows& rows)
      : features(rows.features), labels(rows.labels), column_names(rows.column_names) {}
  ModelInput(LibsvmRows&& rows)
      : features(std::move(rows.features)),
        labels(std::move(rows.labels)),
        column_names(std::move(rows.column_names)) {}
  ModelInput(const MultilabelRows& rows)
      : features(rows.features), examples(std::shared_ptr<void>(), &rows) {}
  ModelInput(MultilabelRows&& rows);

  std::int64_t size() const;

  std::optional<RatingsView> log;
  FeaturesView features;
  View<float> labels;
  Ids column_names;  ///< If the model has names too, the features go by name and not by place.
  std::shared_ptr<const MultilabelRows> examples;
  std::string name = "the data";  ///< What messages call it.
};

/// Options of `Model::evaluate`. A model of ratings is ranked too if any but `weights` is set.
struct EvaluateOptions {
  std::optional<std::int32_t> count;
  std::optional<float> min_value;
  /// One for each test row, or empty.
  View<float> weights;
  /// What may be recommended. A test row that it rules out is not relevant.
  Filter filter;
  bool include_seen = false;
};

inline Fields fields(EvaluateOptions& options) {
  return {Field("count", &options.count, "Rank this many items for each user")
              .at_least(1)
              .by_default("20, and for a model of ratings none"),
          Field("min_value", &options.min_value, "In ranking, the least value of a relevant row")
              .by_default("any above 0"),
          Field("include_seen", &options.include_seen, "Rank the items that a user has had too")};
}

/// One figure of a model's quality. Its standard error takes the test log's users, or else its
/// rows, to be a random sample; it is NaN if there is only one.
struct Metric {
  /// "rmse", "mae", "auc", "log_loss", "accuracy", or the name of one of `ListScores`.
  std::string name;
  double value = 0;
  double standard_error = 0;
  std::optional<double> baseline;  ///< In ranking: the value for the popular items.
};

/// One metric of two models, on the users or rows that both have a figure for.
struct MetricDifference {
  std::string name;
  double value = 0;
  double other = 0;
  double difference = 0;      ///< `value` less `other`.
  double standard_error = 0;  ///< Of the difference, from the pairs.
  std::int64_t pairs = 0;
};

/// What `Model::evaluate` finds.
struct Evaluation {
  std::int64_t rows = 0;
  std::vector<Metric> metrics;
  /// In ranking, as in `RankingOptions` and `RankingMetrics`; otherwise 0.
  std::int32_t count = 0;
  std::int64_t users = 0;
  double coverage = 0;
  std::optional<std::int64_t> unknown_features;  ///< For a linear model, as in `Predictions`.
  std::vector<MetricDifference> differences;     ///< From `Model::compare`.
  /// A row for each user of a log, or each multi-label example, and a column for each metric but
  /// the AUC. A cell is missing where the user was left out. It has no columns for other rows.
  Table by_user;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;

  /// Throws `InvalidInput` if there is no metric of this name.
  const Metric& at(std::string_view name) const;
};

struct ModelWithFeatures;

/// A trained model of any kind that predicts. It is immutable, copies share their storage, and many
/// threads may use one at once, each with its own context. A call that does not suit the kind
/// throws `InvalidInput`.
class Model {
 public:
  using Held = std::variant<FactorModel, FmModel, LinearModel>;

  Model(const FactorModel& model);
  Model(const FmModel& model);
  Model(const LinearModel& model);

  /// As `model_kind` gives for its file.
  std::string_view kind() const;
  /// The model itself, for what only its own class offers.
  const Held& held() const;
  /// As a factorization, for all of tare/recommend.hpp. A machine is converted once.
  FactorModel factors(Context& context) const;
  /// A copy whose arrays are on the context's device, so that calls there upload little.
  Model on_device(Context& context) const;

  void save(const std::filesystem::path& path) const;
  /// The same, called by every process of a job, as for `FactorModel::save`.
  void save(Context& context, const std::filesystem::path& path) const;
  /// What `save` would write, which `load_model` takes back.
  std::vector<std::byte> bytes() const;
  /// Writes its numbers as .npy and its ids as text, and returns the files' names. They appear
  /// together or not at all, as does the folder if it is missing.
  std::vector<std::string> export_to(const std::filesystem::path& folder) const;

  /// A text of the application's own, such as the type of its ids; empty if there is none. Its file
  /// keeps it, and so does a model of a log that comes from it by `update` or a warm start.
  const std::string& note() const;
  /// A copy with this note.
  Model with_note(std::string note) const;

  /// The names of its features, if it was trained on a table that had them.
  Ids column_names() const;
  /// Reads a file as the sort of rows that the model takes, and a table's columns by name.
  ModelInput read(const DataFile& file) const;
  /// Reads a file of users' or items' features as the model's own were. A multi-label model's users
  /// are examples, numbered from 0.
  SideFeatures read_features(ModelSide side, const std::filesystem::path& path,
                             const std::string& id_column = "1",
                             const ReadOptions& options = {}) const;
  /// For `read_side_features`, in a fit that starts from this model: how it encoded a table of this
  /// side. Null if it had none, or if `options` ask for another encoding.
  const FeatureEncoder* encoder_for(ModelSide side, const SideFeatureOptions& options = {}) const;
  /// Whether it was trained on features of this side.
  bool takes_features(ModelSide side) const;
  /// A copy that also has these users or items, or their new features.
  ModelWithFeatures with_features(Context& context, ModelSide side,
                                  const SideFeatures& features) const;

  /// One value for each row. That of a multi-label example is its best label.
  Predictions predict(Context& context, const ModelInput& rows) const;
  /// Measures it on labelled rows, in one process.
  Evaluation evaluate(Context& context, const ModelInput& test,
                      const EvaluateOptions& options = {}) const;
  /// As `evaluate`, with the difference from `other` in each metric that both have. If both
  /// have column names, they must be the same, in any order. Rows without names are in this one's.
  Evaluation compare(Context& context, const Model& other, const ModelInput& test,
                     const EvaluateOptions& options = {}) const;

  /// As in tare/recommend.hpp.
  Ranking recommend(Context& context, std::string_view user,
                    const RecommendOptions& options = {}) const;
  Ranking recommend(Context& context, const UserHistory& history,
                    const RecommendOptions& options = {}) const;
  Ranking similar(Context& context, std::string_view id, const SimilarOptions& options = {},
                  ModelSide side = ModelSide::items) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// What `Model::with_features` returns.
struct ModelWithFeatures {
  Model model;
  std::vector<std::string> warnings;
};

/// Opens a file, or its bytes. Throws `InvalidInput` if it is missing or damaged, or holds
/// something that makes no predictions, such as a saved weighting.
Model load_model(const ModelSource& source);
/// The same, called by every process of a job. They share a factorization as `FactorModel::load`
/// does.
Model load_model(Context& context, const ModelSource& source);

/// Whether it starts as a model of any kind does, as opposed to word vectors, say.
bool is_model_file(const ModelSource& source);

/// A model, or else word vectors, whichever the file holds. It is read once, so it may be a pipe.
std::variant<Model, WordVectors> load_model_or_words(const std::filesystem::path& path,
                                                     const ReadOptions& options = {});

}  // namespace tare
