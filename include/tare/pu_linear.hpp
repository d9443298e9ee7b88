#pragma once

// Linear classifiers that learn from positive and unlabelled rows.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/fit.hpp"
#include "tare/ids.hpp"
#include "tare/model_file.hpp"
#include "tare/predictions.hpp"
#include "tare/sparse.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

struct LibsvmRows;

namespace detail {
struct LinearData;
}  // namespace detail

/// A trained classifier: score = coefficients . row + intercept.
///
/// It is immutable, and copies share their storage. It needs no GPU, wherever it was trained, and
/// many threads may use one at once, each with its own context.
class LinearModel {
 public:
  /// Throws `InvalidInput` if the file is missing, damaged or of another kind of model.
  static LinearModel load(const ModelSource& source);
  /// Replaces the file atomically. Throws `InvalidInput` for a bad path, `IoError` if a write
  /// fails.
  void save(const std::filesystem::path& path) const;
  /// What `save` would write, which `load` takes back.
  std::vector<std::byte> bytes() const;

  /// Scores each row in O(entries); higher is more likely positive. Throws `InvalidInput` if the
  /// matrix is malformed or not finite.
  Predictions predict(Context& context, const SparseView& rows) const;
  /// As above. Also throws if the rows are not as wide as the training rows were.
  Predictions predict(Context& context, const MatrixView& rows) const;

  /// The width of the training rows.
  std::int32_t column_count() const;
  /// Those of its options; perhaps empty.
  const Ids& column_names() const;
  /// The columns that training saw, ascending. On the host; the view keeps them alive.
  View<std::int32_t> columns() const;
  /// One for each of `columns()`.
  View<double> coefficients() const;
  double intercept() const;

  /// For the library's own use.
  explicit LinearModel(detail::LinearData data);
  const detail::LinearData& data() const { return *data_; }

 private:
  std::shared_ptr<const detail::LinearData> data_;
};

/// The loss l(z) of a row whose score, signed by its label, is z.
enum class PuLoss {
  logistic,       ///< ln(1 + exp(-z))
  squared_hinge,  ///< max(0, 1 - z)^2
};

inline Names<PuLoss> names_of(PuLoss /*tag*/) {
  return {{"logistic", PuLoss::logistic}, {"squared-hinge", PuLoss::squared_hinge}};
}

/// How a classifier treats the unlabelled rows.
enum class PuMethod {
  automatic,  ///< `bagging` if `bags` or `bag_size` is set, and otherwise `biased`.
  biased,     ///< One fit to all rows, in which the unlabelled ones are cheaper to get wrong.
  bagging,    ///< The mean of fits, each to the positives and a sample of the unlabelled rows.
};

inline Names<PuMethod> names_of(PuMethod /*tag*/) {
  return {
      {"auto", PuMethod::automatic}, {"biased", PuMethod::biased}, {"bagging", PuMethod::bagging}};
}

/// Options of `fit_pu_linear`.
struct PuLinearOptions {
  PuMethod method = PuMethod::automatic;
  PuLoss loss = PuLoss::logistic;
  /// One for each row; all 1 if empty. Under the biased loss, weight 3 acts as three copies of the
  /// row. A bag draws among the rows of positive weight, which keep their weights.
  View<float> weights;
  std::optional<float> alpha;
  std::optional<float> l2;
  std::optional<int> bags;  ///< With 1 it is plain down-sampling.
  /// They are drawn without replacement; all are taken if there are fewer.
  std::optional<std::int64_t> bag_size;
  int iterations = 100;
  double tolerance = 1e-10;
  std::uint64_t seed = 0;
  /// Goes by the AUC of held-out positive against unlabelled rows. Costs up to 12 trials for each
  /// setting, of one to five fits. Bagging keeps its `alpha`.
  bool tune = false;
  /// As in `LibsvmRows`. The model keeps them, and `Model::read` then reads tables by name.
  Ids column_names;
};

inline Fields fields(PuLinearOptions& options) {
  return {
      Field("method", &options.method,
            "One fit to all rows, or the mean of fits to samples; auto is bagging if bags are "
            "described"),
      Field("loss", &options.loss, "The loss of each row"),
      Field("alpha", &options.alpha, "Cost of an unlabelled row")
          .between(0, 1)
          .positive()
          .tuned()
          .by_default("what makes the classes weigh the same, or 1 for bagging"),
      Field("l2", &options.l2, "Penalty on the squared coefficients")
          .positive()
          .tuned()
          .by_default("1"),
      Field("bags", &options.bags, "How many fits bagging takes").at_least(1).by_default("20"),
      Field("bag_size", &options.bag_size, "Unlabelled rows in each")
          .at_least(1)
          .by_default("as many as there are positives"),
      Field("iterations", &options.iterations, "The most Newton steps for each fit").at_least(1),
      Field("tolerance", &options.tolerance,
            "Stop at a step that promises less than this share of the objective")
          .at_least(0)
          .below(1),
      Field("seed", &options.seed, "Seed of all random choices"),
      Field("tune", &options.tune,
            "Pick the settings that are not given on held-out rows, then train on all rows")};
}

/// Trains on rows whose label is 1 (positive), or else 0 or -1 (unlabelled), by minimising
///
///   sum_positives weight l(score) + alpha sum_unlabelled weight l(-score) + l2 |coefficients|^2
///
/// with Newton-CG, whose steps each cost O(entries). Features are used as they are. Memory follows
/// the columns that occur, not the highest one. For bagging, the report has the Newton steps of all
/// bags and their mean objective. The same seed, device and build give the same bytes.
///
/// Throws `InvalidInput`, also if either class is empty, `OutOfMemory`, `Diverged` or `Cancelled`.
Fitted<LinearModel, PuLinearOptions> fit_pu_linear(Context& context, const SparseView& rows,
                                                   View<float> labels,
                                                   const PuLinearOptions& options = {});
/// As above, for dense rows.
Fitted<LinearModel, PuLinearOptions> fit_pu_linear(Context& context, const MatrixView& rows,
                                                   View<float> labels,
                                                   const PuLinearOptions& options = {});

/// `fit_pu_linear`, picked by the type of its options.
template <class Rows>
auto fit(Context& context, const Rows& rows, View<float> labels, const PuLinearOptions& options) {
  return fit_pu_linear(context, rows, labels, options);
}

/// `fit_pu_linear` on the rows of a file, which must have labels. The model keeps the names of a
/// table's columns.
Fitted<LinearModel, PuLinearOptions> fit(Context& context, const LibsvmRows& rows,
                                         PuLinearOptions options);

}  // namespace tare
