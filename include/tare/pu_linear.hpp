#pragma once

// Linear classifiers that learn from positive and unlabelled rows.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/fit.hpp"
#include "tare/model_file.hpp"
#include "tare/predictions.hpp"
#include "tare/sparse.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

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

  /// Scores each row in O(entries); higher is more likely positive. Throws `InvalidInput` if the
  /// matrix is malformed or not finite.
  Predictions predict(Context& context, const SparseView& rows) const;
  /// As above. Also throws if the rows are not as wide as the training rows were.
  Predictions predict(Context& context, const MatrixView& rows) const;

  /// The width of the training rows.
  std::int32_t column_count() const;
  /// The columns that training saw, ascending. On the host, for as long as the model lasts.
  View<std::int32_t> columns() const;
  /// One for each of `columns()`.
  View<double> coefficients() const;
  double intercept() const;

  /// For the library's own use.
  explicit LinearModel(detail::LinearData data);

 private:
  std::shared_ptr<const detail::LinearData> data_;
};

/// The loss l(z) of a row whose score, signed by its label, is z.
enum class PuLoss {
  logistic,       ///< ln(1 + exp(-z))
  squared_hinge,  ///< max(0, 1 - z)^2
};

/// How a classifier treats the unlabelled rows.
enum class PuMethod {
  biased,   ///< One fit to all rows, in which the unlabelled ones are cheaper to get wrong.
  bagging,  ///< The mean of several fits, each to the positives and a sample of the unlabelled
            ///< rows.
};

/// Options of `fit_pu_linear`.
struct PuLinearOptions {
  PuMethod method = PuMethod::biased;
  PuLoss loss = PuLoss::logistic;
  /// One for each row; all 1 if empty. Under the biased loss, weight 3 acts as three copies of the
  /// row. A bag draws among the rows of positive weight, which keep their weights.
  View<float> weights;
  /// The cost of an unlabelled row, in (0, 1]. The biased loss defaults to the positives' total
  /// weight over the others', at most 1; bagging defaults to 1.
  std::optional<float> alpha;
  /// The penalty on the squared coefficients. Positive; the default is 1.
  std::optional<float> l2;
  /// For bagging: how many fits. With 1 it is plain down-sampling.
  int bags = 20;
  /// For bagging: the unlabelled rows in each, drawn without replacement, or all if there are
  /// fewer. The default is the number of positives.
  std::optional<std::int64_t> bag_size;
  /// The most Newton steps for each fit.
  int iterations = 100;
  /// A fit ends with the step that promises less than this share of its objective.
  double tolerance = 1e-10;
  std::uint64_t seed = 0;
  /// Picks `l2` and, for the biased loss, `alpha` if they are unset, by the AUC of held-out
  /// positive against unlabelled rows. Costs up to 12 trials for each, of one to five fits.
  bool tune = false;
};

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

}  // namespace tare
