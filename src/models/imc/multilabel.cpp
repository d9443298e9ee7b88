// Multi-label classification as positive-only completion: examples are users, and labels are items.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "core/checks.hpp"
#include "data/device_matrix.hpp"
#include "models/factorization/positives.hpp"
#include "models/factorization/warm_start.hpp"
#include "models/imc/fit_inductive.hpp"
#include "parallel/team.hpp"

namespace tare {
namespace {

using namespace detail;

// A row for each label of each example. Only the labels that occur become items.
struct LabelLog {
  /// The examples are the users from `first_user` on. `example_weights` may be empty.
  LabelLog(Queue& queue, const MultilabelRows& examples, View<float> example_weights,
           std::int64_t first_user, std::string_view what) {
    const SparseMatrix& labels = examples.labels;
    require(labels.rows() == examples.features.rows(),
            "the {} examples have {} rows of features, but {} of labels", what,
            examples.features.rows(), labels.rows());
    const DeviceSparse checked(queue, labels);
    require(!labels.columns.empty(), "none of the {} examples has a label", what);
    weights_by_example = download(queue, checked_weights(queue, example_weights, labels.rows()));
    user_count = static_cast<std::int32_t>(first_user + labels.rows());
    for (std::int64_t row = 0; row < labels.rows(); ++row) {
      for (Index e = labels.offsets[row]; e < labels.offsets[row + 1]; ++e) {
        if (labels.values[e] == 0) continue;
        users.push_back(static_cast<std::int32_t>(first_user + row));
        items.push_back(item_ids.add(std::to_string(labels.columns[e])));
        if (!weights_by_example.empty()) weights.push_back(weights_by_example[row]);
      }
    }
  }

  RatingsView view() const {
    return {users, items, {}, {}, user_count, item_ids.size(), nullptr, &item_ids};
  }

  std::vector<std::int32_t> users;
  std::vector<std::int32_t> items;
  std::vector<float> weights;
  std::vector<float> weights_by_example;
  std::int32_t user_count = 0;
  Ids item_ids;
};

SparseMatrix stacked(SparseMatrix top, const SparseMatrix& bottom) {
  const auto entries = std::ssize(top.columns);
  for (std::int64_t row = 1; row <= bottom.rows(); ++row) {
    top.offsets.push_back(entries + bottom.offsets[row]);
  }
  top.columns.insert(top.columns.end(), bottom.columns.begin(), bottom.columns.end());
  top.values.insert(top.values.end(), bottom.values.begin(), bottom.values.end());
  top.column_count = std::max(top.column_count, bottom.column_count);
  return top;
}

FactorModel without_users(const FactorModel& model) {
  FactorData data = model.data();
  data.users = {.ids = std::make_shared<const Ids>(), .projection = data.users.projection};
  return FactorModel(std::move(data));
}

Fitted<FactorModel, ImcOptions> train_multilabel(Context& context, const MultilabelRows& examples,
                                                 const ImcOptions& options,
                                                 const MultilabelRows* validation) {
  detail::team_of(context).require_alone("multi-label training");
  require(!options.users.identity, "multi-label examples have no ids, and so no `users.identity`");
  require(options.confidence == Confidence::automatic || options.confidence == Confidence::binary,
          "labels have no counts, so their `confidence` is binary");
  require(!options.target && !options.matching, "`target` needs a log; give examples `weights`");
  require(!options.training.validation, "multi-label validation takes examples, not a log");
  Queue& queue = queue_of(context);
  const LabelLog log(queue, examples, options.weights, 0, "training");
  const kernels::ConfidenceRule rule{Confidence::binary};
  std::vector<std::string> none;
  const PositivePairs pairs = positive_pairs(queue, log.view(), {}, rule, none);

  // Scaling an example's features and targets by the root of its weight weighs its zeros too.
  std::vector<float> scales = log.weights_by_example;
  for (float& scale : scales) scale = std::sqrt(scale);
  const Buffer<float> targets(queue, scales.empty() ? 0 : pairs.users.size());
  for_each(
      queue, targets.size(),
      kernels::CopyRows{as_matrix(upload(queue, scales), 1), as_matrix(targets, 1), pairs.users});
  Entries entries = pairs.entries();
  entries.values = targets;

  ImcOptions used = options;
  if (const auto& start = options.training.warm_start; start && start->kind() == "multilabel") {
    inherit_settings(used, settings_of(start->data()));
  }
  used.keep_seen = false;
  // Validation examples are users who have features but are not in the log.
  SparseMatrix all_features;
  std::optional<LabelLog> held_out;
  if (validation != nullptr) {
    held_out.emplace(queue, *validation, options.training.validation_weights, log.user_count,
                     "validation");
    all_features = stacked(examples.features, validation->features);
    used.training.validation = held_out->view();
    used.training.validation_weights = held_out->weights;
  }
  auto fitted = fit_inductive(
      context,
      {.users = users_of(log.view()),
       .items = items_of(log.view()),
       .entries = entries,
       .features = {.users = validation != nullptr ? all_features : examples.features},
       .user_scales = std::move(scales),
       .outline = {.kind = "multilabel", .objective = {.biased = false, .confidence = rule}}},
      used);
  FactorData model =
      with_popularity(context, without_users(fitted.model), log.view(), log.weights).data();
  model.settings = settings_to_store(fields(fitted.report.options), fitted.report);
  if (const auto& start = options.training.warm_start) {
    model.note = start->data().note;
    keep_missing_ids(start->data(), /*by_index=*/true, options.training.drop_absent, model,
                     fitted.report.warnings);
  }
  fitted.model = FactorModel(std::move(model));
  return fitted;
}

}  // namespace

Fitted<FactorModel, ImcOptions> fit_multilabel(Context& context, const MultilabelRows& examples,
                                               const ImcOptions& options,
                                               const MultilabelRows* validation) {
  const auto need = [&] {
    const std::vector<std::int32_t>& labels = examples.labels.columns;
    const auto distinct = std::min<Index>(examples.labels.column_count, std::ssize(labels));
    ImcOptions used = options;
    if (!used.rank.given) used.rank = static_cast<int>(std::clamp<Index>(distinct, 32, 128));
    return inductive_need({.users = labels, .item_count = static_cast<std::int32_t>(distinct)},
                          {.users = examples.features}, used);
  };
  return stating_need(context, need,
                      [&] { return train_multilabel(context, examples, options, validation); });
}

RankingMetrics evaluate_multilabel(Context& context, const FactorModel& model,
                                   const MultilabelRows& examples, const RankingOptions& options) {
  detail::team_of(context).require_alone("multi-label evaluation");
  const LabelLog log(queue_of(context), examples, options.weights, 0, "test");
  const AppliedFeatures applied = apply_features(context, model, {.users = examples.features});
  RankingOptions by_label = options;
  by_label.weights = log.weights;
  RankingMetrics metrics = evaluate_ranking(context, applied.model, log.view(), by_label);
  metrics.warnings.insert(metrics.warnings.end(), applied.warnings.begin(), applied.warnings.end());
  return metrics;
}

}  // namespace tare
