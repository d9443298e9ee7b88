#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <set>

#include "tare/learner.hpp"

#include "core/checks.hpp"
#include "data/column_index.hpp"
#include "optim/linear.hpp"

namespace tare {
namespace {

using namespace detail;

constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

struct Labels {
  std::vector<float> source;
  std::vector<float> target;  // Empty if the target has no such column.
};

std::vector<std::string> cells_of(const Column* column) {
  std::vector<std::string> cells;
  for (std::int64_t row = 0; column != nullptr && row < column->size(); ++row) {
    cells.push_back(column->text(row));
  }
  return cells;
}

// -1 and 1. The loss does not depend on which value is which.
Labels class_labels(const Column& source, const Column* target) {
  const std::vector<std::string> source_cells = cells_of(&source);
  std::set<std::string> classes(source_cells.begin(), source_cells.end());
  classes.erase("");
  require(classes.size() == 2, "logistic regression needs a label with two values, and '{}' has {}",
          source.name, classes.size());
  const auto signs = [&](const std::vector<std::string>& cells) {
    std::vector<float> labels;
    for (const std::string& cell : cells) {
      require(cell.empty() || classes.contains(cell),
              "the target's label '{}' is neither '{}' nor '{}'", cell, *classes.begin(),
              *classes.rbegin());
      labels.push_back(cell.empty() ? kMissing : cell == *classes.begin() ? -1.0F : 1.0F);
    }
    return labels;
  };
  return {signs(source_cells), signs(cells_of(target))};
}

// Centred before they are rounded to float; the intercept absorbs the shift.
Labels number_labels(const Column& source, const Column* target) {
  const auto first = std::ranges::find_if(source.numbers, [](double x) { return !std::isnan(x); });
  const auto centred = [&](const Column* column) {
    std::vector<float> labels;
    if (column == nullptr) return labels;
    require(column->type == ColumnType::number || column->levels.empty(),
            "ridge regression needs numbers, and '{}' is text", column->name);
    for (const double number : column->numbers) {
      labels.push_back(static_cast<float>(number - (first == source.numbers.end() ? 0 : *first)));
      require(!std::isinf(labels.back()), "the label '{}' holds {}", column->name, number);
    }
    return labels;
  };
  return {centred(&source), centred(target)};
}

bool any_label(const std::vector<float>& labels) {
  return std::ranges::any_of(labels, [](float label) { return !std::isnan(label); });
}

FeatureEncoder encoder_without(const Column& label, const Table& source, const Table& target,
                               FeatureOptions options) {
  options.leave_out.push_back(label.name);
  const ColumnIndex index(source);
  for (const std::string& name : options.columns) {
    require(&index.at(name) != &label, "the label '{}' cannot also be a feature", label.name);
  }
  return fit_encoder({source, target}, options);
}

class LinearTrials {
 public:
  LinearTrials(Context& context, const FeatureMatrix& source, const FeatureMatrix& target,
               Labels labels, Loss loss, double l2)
      : context_(context),
        source_values_(upload(queue_of(context), source.values)),
        target_values_(upload(queue_of(context), target.values)),
        source_(queue_of(context),
                {source_values_.data(), source.rows, source.columns, source.columns}),
        target_(queue_of(context),
                {target_values_.data(), target.rows, target.columns, target.columns}),
        labels_(std::move(labels)),
        loss_(loss),
        l2_(l2) {}

  std::vector<double> losses(const LearnerTrial& trial) const {
    Queue& queue = queue_of(context_);
    std::vector<float> weights(trial.weights.begin(), trial.weights.end());
    std::vector<float> known = labels_.source;
    require(weights.size() == known.size(), "there are {} weights for {} rows", weights.size(),
            known.size());
    for (std::size_t row = 0; row < known.size(); ++row) {
      if (std::isnan(known[row])) weights[row] = known[row] = 0;
    }
    const LinearFit fit = fit_linear(
        context_, source_, {loss_, upload(queue, known), upload(queue, weights)}, {.l2 = l2_});

    const bool on_target = trial.held_out.empty();
    const std::vector<float>& labels = on_target ? labels_.target : labels_.source;
    const std::vector<double> scores =
        download(queue, (on_target ? target_ : source_).scores(fit.parameters));
    const LabelledRows scored{loss_, {labels.data(), std::ssize(labels)}, {}};
    std::vector<double> losses;
    for (Index row = 0; row < std::ssize(labels); ++row) {
      if (on_target || trial.held_out[row] != 0)
        losses.push_back(scored.at(row, scores[row]).value);
    }
    return losses;
  }

 private:
  Context& context_;
  Buffer<float> source_values_;
  Buffer<float> target_values_;
  DesignMatrix source_;
  DesignMatrix target_;
  Labels labels_;
  Loss loss_;
  double l2_;
};

Learner linear_learner(Context& context, const Table& source, const Table& target,
                       const TableLearnerOptions& options, Loss loss) {
  check_fields(options);
  const Column& label = source.at(options.label);
  const auto read_labels = loss == Loss::squared ? number_labels : class_labels;
  Labels labels = read_labels(label, target.find(label.name));
  require(any_label(labels.source), "the label '{}' is empty in the source", label.name);
  const bool scores_target = any_label(labels.target);
  const FeatureEncoder encoder = encoder_without(label, source, target, options.features);
  const auto trials = std::make_shared<const LinearTrials>(context, encode(encoder, source),
                                                           encode(encoder, target),
                                                           std::move(labels), loss, options.l2);
  return {.losses = [trials](const LearnerTrial& trial) { return trials->losses(trial); },
          .scores_target = scores_target,
          .squared = loss == Loss::squared,
          .label = label.name};
}

}  // namespace

Learner ridge_learner(Context& context, const Table& source, const Table& target,
                      const TableLearnerOptions& options) {
  return linear_learner(context, source, target, options, Loss::squared);
}

Learner logistic_learner(Context& context, const Table& source, const Table& target,
                         const TableLearnerOptions& options) {
  return linear_learner(context, source, target, options, Loss::logistic);
}

}  // namespace tare
