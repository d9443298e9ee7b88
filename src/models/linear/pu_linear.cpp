// The biased loss (Liu et al. 2003) and bagging (Mordelet and Vert 2014). Either is the linear
// solver with the right labels and weights; those are worked out on the host, and the features stay
// put.

#include "tare/pu_linear.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "core/memory_need.hpp"
#include "data/device_matrix.hpp"
#include "data/hold_out.hpp"
#include "factors/factors.hpp"
#include "models/linear/linear_model.hpp"
#include "models/metrics.hpp"
#include "optim/linear.hpp"
#include "parallel/team.hpp"
#include "runtime/random.hpp"
#include "sparse/entries.hpp"
#include "training/fit_driver.hpp"

namespace tare {
namespace {

using namespace detail;
using Rows = std::vector<std::int32_t>;

/// Dense rows, or sparse ones whose columns are numbered without gaps.
struct Features {
  Features(Queue& queue, MatrixSpan<const float> rows) : dense(rows), design(queue, rows) {}
  Features(Queue& queue, const kernels::SparseSpan& rows, std::int32_t columns)
      : sparse(rows), design(queue, rows, columns) {}

  std::int32_t columns() const { return static_cast<std::int32_t>(design.parameter_count() - 1); }

  MatrixSpan<const float> dense;
  std::optional<kernels::SparseSpan> sparse;
  DesignMatrix design;
};

/// The rows of positive weight, by class.
struct Classes {
  Rows positives;
  Rows unlabelled;
  std::vector<float> weights;  ///< Of every row.

  double total(const Rows& rows) const {
    double sum = 0;
    for (const std::int32_t row : rows) sum += weights[row];
    return sum;
  }
};

Classes classify(Queue& queue, Index rows, View<float> labels, View<float> weights) {
  require(rows > 0, "there are no training rows");
  require(rows <= std::numeric_limits<std::int32_t>::max(), "there are over 2^31 training rows");
  require(labels.size() == rows, "there are {} labels for {} rows", labels.size(), rows);
  Classes classes{.weights = download(queue, checked_weights(queue, weights, rows))};
  classes.weights.resize(rows, 1);
  const std::vector<float> values = labels.to_vector();
  for (std::int32_t row = 0; row < rows; ++row) {
    const float label = values[row];
    require(label == 1 || label == 0 || label == -1,
            "the label of row {} is {}; it must be 1 for positive, or 0 or -1 for unlabelled",
            row + 1, label);
    if (classes.weights[row] > 0)
      (label == 1 ? classes.positives : classes.unlabelled).push_back(row);
  }
  const std::string_view weighted = weights.empty() ? "" : " of positive weight";
  require(!classes.positives.empty(), "no row{} is positive (label 1)", weighted);
  require(!classes.unlabelled.empty(), "no row{} is unlabelled (label 0 or -1)", weighted);
  return classes;
}

/// A label and a weight for every row. Rows in neither class weigh nothing.
struct Targets {
  Targets(Queue& queue, const Classes& classes, float alpha) {
    std::vector<float> host_signs(classes.weights.size(), -1);
    std::vector<float> host_costs(classes.weights.size(), 0);
    for (const std::int32_t row : classes.positives) {
      host_signs[row] = 1;
      host_costs[row] = classes.weights[row];
    }
    for (const std::int32_t row : classes.unlabelled)
      host_costs[row] = alpha * classes.weights[row];
    signs = upload(queue, host_signs);
    costs = upload(queue, host_costs);
  }

  Buffer<float> signs;
  Buffer<float> costs;
};

Index bag_size_for(const Classes& classes, const PuLinearOptions& options) {
  return std::min<Index>(options.bag_size.value_or(std::ssize(classes.positives)),
                         std::ssize(classes.unlabelled));
}

LinearFit fit_biased(Context& context, const Features& features, const Classes& classes,
                     const PuLinearOptions& options) {
  const Targets targets(queue_of(context), classes, options.alpha.value_or(1));
  const Loss loss = options.loss == PuLoss::logistic ? Loss::logistic : Loss::squared_hinge;
  return fit_linear(context, features.design, {loss, targets.signs, targets.costs},
                    {options.l2.value_or(1), options.tolerance, options.iterations});
}

/// Copies the bag's rows out, so that its fit costs only what they do.
LinearFit fit_bag(Context& context, const Features& features, const Classes& classes,
                  std::span<const std::int32_t> drawn, const PuLinearOptions& options) {
  Rows rows = classes.positives;
  rows.insert(rows.end(), drawn.begin(), drawn.end());
  Classes own{count_up<std::int32_t>(std::ssize(classes.positives)), Rows(drawn.size())};
  std::iota(own.unlabelled.begin(), own.unlabelled.end(), own.positives.size());
  for (const std::int32_t row : rows) own.weights.push_back(classes.weights[row]);

  Queue& queue = queue_of(context);
  const Buffer<std::int32_t> sources = upload(queue, rows);
  if (features.sparse) {
    const kernels::SparseBuffers bag = select_rows(queue, *features.sparse, sources);
    return fit_biased(context, {queue, bag.span(), features.columns()}, own, options);
  }
  const Buffer<float> values(queue, sources.size() * features.columns());
  const MatrixSpan<float> bag = as_matrix(values, features.columns());
  for_each(queue, values.size(), kernels::CopyRows{features.dense, bag, sources});
  return fit_biased(context, {queue, bag}, own, options);
}

/// The mean of linear scores is the score of the mean parameters.
LinearFit fit_bagged(Context& context, const Features& features, const Classes& classes,
                     const PuLinearOptions& options) {
  Rows pool = classes.unlabelled;
  const Index size = bag_size_for(classes, options);
  const int bags =
      size == std::ssize(pool) ? 1 : options.bags.value_or(1);  // Full bags are all the same.
  LinearFit mean{.parameters = std::vector<double>(features.design.parameter_count()),
                 .converged = true};
  for (int bag = 0; bag < bags; ++bag) {
    draw_to_front(pool, size, kernels::Random(options.seed).stream(bag));
    const LinearFit fit = fit_bag(context, features, classes, std::span(pool).first(size), options);
    for (std::size_t p = 0; p < fit.parameters.size(); ++p)
      mean.parameters[p] += fit.parameters[p] / bags;
    mean.objective += fit.objective / bags;
    mean.iterations += fit.iterations;
    mean.converged = mean.converged && fit.converged;
    report(context, {"bagging", bag + 1, bags});
  }
  return mean;
}

LinearFit train(Context& context, const Features& features, const Classes& classes,
                const PuLinearOptions& options) {
  return (options.method == PuMethod::biased ? fit_biased : fit_bagged)(context, features, classes,
                                                                        options);
}

struct Fold {
  Classes kept;
  Targets held_out;
};

/// Each fold holds out its own fifth of both classes. The scarcer the rows, the more folds there
/// are.
std::vector<Fold> folds_of(Queue& queue, const Classes& classes, std::uint64_t seed) {
  constexpr Index kMostParts = 5;
  constexpr Index kEnoughHeldOut = 1000;
  const Index scarce = std::min(std::ssize(classes.positives), std::ssize(classes.unlabelled));
  require(scarce >= 2, "tuning needs at least 2 positive and 2 unlabelled rows");
  const auto parts = static_cast<int>(std::min(scarce, kMostParts));
  std::vector<Fold> folds;
  for (int part = 0; part < parts && part * scarce < parts * kEnoughHeldOut; ++part) {
    Classes kept{.weights = classes.weights};
    Classes held_out = kept;
    for (const auto member : {&Classes::positives, &Classes::unlabelled}) {
      const Rows& rows = classes.*member;
      const RowMask mask =
          HoldOut::folds(count_up<std::int32_t>(std::ssize(rows)), parts, ~seed)[part];
      for (std::size_t i = 0; i < rows.size(); ++i)
        ((mask[i] != 0 ? held_out : kept).*member).push_back(rows[i]);
    }
    folds.push_back({std::move(kept), {queue, held_out, 1}});
  }
  return folds;
}

/// 1 - AUC. If labels fall on a random share of the positives, it orders models as the true AUC
/// does.
double held_out_error(Context& context, const Features& features, const std::vector<Fold>& folds,
                      PuLinearOptions options) {
  constexpr double kTrialTolerance = 1e-4;
  options.tolerance = std::max(options.tolerance, kTrialTolerance);
  Queue& queue = queue_of(context);
  double total = 0;
  for (const Fold& fold : folds) {
    const LinearFit fit = train(context, features, fold.kept, options);
    total += auc(queue, float_scores(queue, features.design, fit.parameters), fold.held_out.signs,
                 fold.held_out.costs);
  }
  return 1 - total / static_cast<double>(folds.size());
}

PuMethod method_of(const PuLinearOptions& options) {
  if (options.method != PuMethod::automatic) return options.method;
  return options.bags || options.bag_size ? PuMethod::bagging : PuMethod::biased;
}

Fitted<LinearModel, PuLinearOptions> fit_classifier(Context& context, const Features& features,
                                                    View<float> labels,
                                                    const PuLinearOptions& options,
                                                    LinearData data) {
  team_of(context).require_alone("training a PU classifier");
  Queue& queue = queue_of(context);
  FitReport<PuLinearOptions> summary{.options = options};
  Settings settings(summary);
  const Classes classes = classify(queue, features.design.rows(), labels, options.weights);
  PuLinearOptions& used = summary.options;
  used.weights = {};
  used.method = method_of(options);
  const bool bagging = used.method == PuMethod::bagging;
  if (bagging) {
    used.bags = used.bags.value_or(20);
    used.alpha = used.alpha.value_or(1);  // The bag's size strikes the balance.
  } else {
    settings.ignore({"bags", "bag_size"}, "under `method=biased`");
  }
  const double balance = classes.total(classes.positives) / classes.total(classes.unlabelled);
  const Knobs knobs{{.name = "l2", .value = &used.l2, .start = [] { return 1.0; }, .step = 4},
                    {.name = "alpha",
                     .value = &used.alpha,
                     .start = [&] { return std::min(balance, 1.0); },
                     .high = 1}};
  const auto hold_out = [&](bool /*tune*/) -> TrialRuns {
    const auto folds =
        std::make_shared<const std::vector<Fold>>(folds_of(queue, classes, used.seed));
    return [&, folds] {
      return Run{.error = [&] { return held_out_error(context, features, *folds, used); }};
    };
  };
  EarlyStop stop(context);
  settle_knobs(context, knobs, {used.tune}, hold_out, stop, summary);
  summary.settings = settings.names();
  if (bagging) used.bag_size = bag_size_for(classes, used);

  LinearFit result = train(context, features, classes, used);
  summary.iterations = result.iterations;
  summary.objective = result.objective;
  if (!result.converged) {
    summary.warnings.push_back(
        fmt::format("the fit did not converge in {} Newton steps; raise `iterations` or `l2`",
                    used.iterations));
  }
  data.parameters = std::move(result.parameters);
  data.column_names = used.column_names;
  return {LinearModel(std::move(data)), std::move(summary)};
}

// A bag is a copy of some rows. Newton's method keeps its vectors in double.
MemoryNeed classifier_need(Index rows, Index columns, Index feature_bytes,
                           const PuLinearOptions& options) {
  const Index copies = method_of(options) == PuMethod::bagging ? 2 : 1;
  return {"a linear model", static_cast<double>(copies * feature_bytes + 64 * rows + 96 * columns)};
}

}  // namespace

Fitted<LinearModel, PuLinearOptions> fit_pu_linear(Context& context, const SparseView& rows,
                                                   View<float> labels,
                                                   const PuLinearOptions& options) {
  const auto need = [&] {
    // An entry is held by row and by column, and sorted.
    const Index entries = rows.columns.size();
    return classifier_need(rows.rows(), std::min<Index>(rows.column_count, entries), 44 * entries,
                           options);
  };
  return stating_need(context, need, [&] {
    Queue& queue = queue_of(context);
    const DeviceSparse matrix(queue, rows);
    const Buffer<std::int32_t> known = distinct_columns(queue, matrix.columns);
    const Buffer<std::int32_t> places(queue, matrix.columns.size());
    reduce(queue, places.size(), kernels::LocateColumns{matrix.columns, known, places});
    const Features features(queue, {matrix.offsets, places, matrix.values},
                            static_cast<std::int32_t>(known.size()));
    return fit_classifier(context, features, labels, options,
                          {rows.column_count, download(queue, known)});
  });
}

Fitted<LinearModel, PuLinearOptions> fit_pu_linear(Context& context, const MatrixView& rows,
                                                   View<float> labels,
                                                   const PuLinearOptions& options) {
  const auto need = [&] {
    return classifier_need(rows.rows, rows.columns, 4 * rows.values.size(), options);
  };
  return stating_need(context, need, [&] {
    const DeviceDense matrix(queue_of(context), rows);
    LinearData data{rows.columns, count_up<std::int32_t>(rows.columns)};
    return fit_classifier(context, {queue_of(context), matrix.span}, labels, options,
                          std::move(data));
  });
}

}  // namespace tare
