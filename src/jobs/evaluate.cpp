// Every metric is a weighted mean over units, which are a log's users or else the rows. So one
// formula gives each standard error, and the same one that of a paired difference.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "tare/imc.hpp"
#include "tare/metrics.hpp"
#include "tare/model.hpp"

#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "data/log_checks.hpp"
#include "fm/design.hpp"
#include "models/fm/fm_data.hpp"
#include "parallel/team.hpp"

namespace tare {
namespace {

using namespace detail;

constexpr double kNoFigure = std::numeric_limits<double>::quiet_NaN();

/// One metric's term for each unit. A unit of weight 0 is left out.
struct UnitTerms {
  std::string name;
  double value;
  std::vector<float> terms;
  std::vector<float> weights;
  std::optional<double> baseline;

  /// The metric, from the mean of its terms.
  double finish(double mean) const { return name == "rmse" ? std::sqrt(mean) : mean; }
  /// Its derivative there.
  double slope(double mean) const { return name == "rmse" && mean > 0 ? 0.5 / std::sqrt(mean) : 1; }
};

/// The linearised variance of f(mean) is n / (n - 1) times the sum of (f' w (term - mean) / W)^2.
/// Without `other`, the result is that of `own` alone.
MetricDifference difference_between(const UnitTerms& own, const UnitTerms* other) {
  const auto for_each_pair = [&](const auto& use) {
    for (std::size_t unit = 0; unit < own.terms.size(); ++unit) {
      const double weight = own.weights[unit];
      if (weight == 0 || (other != nullptr && other->weights[unit] == 0)) continue;
      use(weight, own.terms[unit], other != nullptr ? other->terms[unit] : 0.0F);
    }
  };
  std::int64_t pairs = 0;
  double total = 0;
  double first = 0;
  double second = 0;
  for_each_pair([&](double weight, double a, double b) {
    pairs += 1;
    total += weight;
    first += weight * a;
    second += weight * b;
  });
  require(pairs > 0, "the two models have no test user in common");
  first /= total;
  second /= total;
  double squares = 0;
  for_each_pair([&](double weight, double a, double b) {
    const double gap = own.slope(first) * (a - first) - own.slope(second) * (b - second);
    squares += std::pow(weight / total * gap, 2);
  });
  const auto n = static_cast<double>(pairs);
  return {own.name,
          own.finish(first),
          own.finish(second),
          own.finish(first) - own.finish(second),
          pairs > 1 ? std::sqrt(squares * n / (n - 1)) : kNoFigure,
          pairs};
}

/// A model's predictions of labelled rows, on the host.
struct PredictedRows {
  std::vector<float> scores;
  std::vector<float> labels;
  std::vector<float> weights;       ///< Empty for ones.
  std::vector<std::int32_t> units;  ///< Empty if each row is its own.
  Index unit_count;

  double weight(Index row) const { return weights.empty() ? 1 : weights[row]; }

  /// Gives each unit the mean of `term(row)` over its rows.
  template <class Term>
  UnitTerms by_unit(std::string name, double value, const Term& term) const {
    std::vector<double> sums(unit_count);
    std::vector<double> totals(unit_count);
    for (Index row = 0; row < std::ssize(scores); ++row) {
      const Index unit = units.empty() ? row : units[row];
      sums[unit] += weight(row) * term(row);
      totals[unit] += weight(row);
    }
    for (Index unit = 0; unit < unit_count; ++unit) sums[unit] /= totals[unit];
    return {std::move(name), value, {sums.begin(), sums.end()}, {totals.begin(), totals.end()}};
  }
};

/// DeLong's terms: the share of the other class that a row is in order with, less the AUC, over its
/// own class's share of the weight.
UnitTerms auc_terms(const PredictedRows& rows, double area) {
  std::vector<Index> order = count_up<Index>(std::ssize(rows.scores));
  std::ranges::sort(order, {}, [&](Index row) { return rows.scores[row]; });
  const auto class_of = [&](Index row) { return rows.labels[row] > 0 ? 1 : 0; };
  std::array<double, 2> all{};
  for (const Index row : order) all[class_of(row)] += rows.weight(row);
  std::vector<double> terms(order.size());
  std::array<double, 2> below{};
  for (auto tie = order.begin(); tie != order.end();) {
    const auto end = std::find_if(tie, order.end(),
                                  [&](Index row) { return rows.scores[row] != rows.scores[*tie]; });
    const std::array before = below;
    for (auto row = tie; row != end; ++row) below[class_of(*row)] += rows.weight(*row);
    for (; tie != end; ++tie) {
      const int own = class_of(*tie);
      const double under = (before[1 - own] + below[1 - own]) / 2 / all[1 - own];
      terms[*tie] = area + ((own == 1 ? under : 1 - under) - area) * (all[0] + all[1]) / all[own];
    }
  }
  return rows.by_unit("auc", area, [&](Index row) { return terms[row]; });
}

/// An evaluation, with the terms of its metrics.
class Measured {
 public:
  Measured(Context& context, const Model& model, const ModelInput& test,
           const EvaluateOptions& options, bool ranks)
      : context_(context), model_(model), test_(test), options_(options) {
    result.rows = test.size();
    require(result.rows > 0, "{} has no rows", test.name);
    const bool unrated = test.log && test.log->values.empty();
    if (!only_ranks(model) && !(ranks && unrated)) measure_errors();
    if (ranks) measure_lists();
    for (const UnitTerms& metric : terms) {
      result.metrics.push_back({metric.name, metric.value,
                                difference_between(metric, nullptr).standard_error,
                                metric.baseline});
    }
    if (test.log || test.examples) tabulate_users();
  }

  static bool only_ranks(const Model& model) {
    const auto* factors = std::get_if<FactorModel>(&model.held());
    return factors != nullptr && !factors->predicts_ratings();
  }

  Evaluation result;
  std::vector<UnitTerms> terms;

 private:
  Index unit_count() const { return test_.log ? test_.log->user_count : test_.size(); }

  Predictions predict() {
    Predictions predicted = model_.predict(context_, test_);
    // A few new users or items are usual in a test log. Nothing but new ones is a sign of a
    // mistake.
    const Index unknown = std::max(predicted.unknown_users, predicted.unknown_items);
    (unknown > 0 && unknown < result.rows ? result.notes : result.warnings) = predicted.warnings;
    return predicted;
  }

  void measure_errors() {
    Queue& queue = queue_of(context_);
    const Predictions predicted = predict();
    const View<float> given = test_.log ? test_.log->values : test_.labels;
    require(!given.empty(), "{} has no {}", test_.name,
            test_.log ? "rating column; name the columns with `log_columns`" : "labels");
    const auto* machine = std::get_if<FmModel>(&model_.held());
    const FmTask task = machine != nullptr ? machine->task() : FmTask::regression;
    const Resident<float> scores(queue, predicted.values);
    const Resident<float> labels = task_labels(queue, task, given, result.rows);
    const Resident<float> weights = checked_weights(queue, options_.weights, result.rows);
    const PredictedRows rows{
        download(queue, scores), download(queue, labels), download(queue, weights),
        test_.log ? test_.log->users.to_vector() : std::vector<std::int32_t>(), unit_count()};
    if (std::holds_alternative<LinearModel>(model_.held())) {
      terms.push_back(auc_terms(rows, auc(context_, predicted.values, given, options_.weights)));
      result.unknown_features = predicted.unknown_features;
      return;
    }
    const FmMetrics means = all_metrics(queue, task, scores, labels, weights);
    if (means.auc) terms.push_back(auc_terms(rows, *means.auc));
    if (means.log_loss && means.accuracy) {
      const kernels::fm::ClassTerms of_row{{rows.scores.data(), result.rows},
                                           {rows.labels.data(), result.rows}};
      terms.push_back(
          rows.by_unit("log_loss", *means.log_loss, [&](Index i) { return of_row(i)[0]; }));
      terms.push_back(
          rows.by_unit("accuracy", *means.accuracy, [&](Index i) { return of_row(i)[1]; }));
    }
    const auto error = [&](Index i) { return std::abs(double{rows.scores[i]} - rows.labels[i]); };
    terms.push_back(rows.by_unit("rmse", means.rmse, [&](Index i) { return error(i) * error(i); }));
    terms.push_back(rows.by_unit("mae", means.mae, error));
  }

  void measure_lists() {
    const FactorModel factors = model_.factors(context_);
    RankingOptions ranking{.min_value = options_.min_value,
                           .weights = options_.weights,
                           .filter = options_.filter,
                           .include_seen = options_.include_seen};
    ranking.count = options_.count.value_or(ranking.count);
    const RankingMetrics metrics = rank(factors, ranking);
    result.count = ranking.count;
    result.users = metrics.users;
    result.coverage = metrics.coverage;
    result.warnings.insert(result.warnings.end(), metrics.warnings.begin(), metrics.warnings.end());
    if (metrics.users < unit_count()) {
      result.notes.push_back(fmt::format(
          "{} of the {} {}", unit_count() - metrics.users, unit_count(),
          test_.log
              ? "test users are left out: the model has not seen them, or they have no relevant row"
              : "rows are left out: they have no label"));
    }

    const auto units = test_.log ? joining_table(space_of(factors.user_ids()), users_of(*test_.log))
                                 : std::nullopt;
    for (const auto& [name, score] :
         {std::pair("precision", &ListScores::precision), std::pair("recall", &ListScores::recall),
          std::pair("ndcg", &ListScores::ndcg), std::pair("map", &ListScores::map)}) {
      UnitTerms metric{name, metrics.*score, std::vector<float>(unit_count(), NAN),
                       std::vector<float>(unit_count()), metrics.baseline.*score};
      for (const UserScores& one : metrics.by_user) {
        const std::int32_t unit = units ? (*units)[one.user] : one.user;
        metric.terms[unit] = static_cast<float>(one.*score);
        metric.weights[unit] = one.weight;
      }
      terms.push_back(std::move(metric));
    }
  }

  RankingMetrics rank(const FactorModel& factors, const RankingOptions& ranking) const {
    if (model_.kind() != "multilabel") {
      if (!test_.log) refuse("the model takes a log, but {} holds features", test_.name);
      return evaluate_ranking(context_, factors, *test_.log, ranking);
    }
    require(test_.examples != nullptr, "{} has no lists of labels", test_.name);
    require(!ranking.min_value, "labels have no values; drop `min_value`");
    require(factors.user_ids().empty(),
            "multi-label rows hold their own features; drop `user_features`");
    return evaluate_multilabel(context_, factors, *test_.examples, ranking);
  }

  void tabulate_users() {
    const auto count = static_cast<std::int32_t>(unit_count());
    result.by_user.columns.push_back(
        {.name = "user",
         .type = ColumnType::text,
         .codes = count_up<std::int32_t>(count),
         .levels = test_.log ? ids_of(users_of(*test_.log)) : Ids::numbered(count)});
    for (const UnitTerms& metric : terms) {
      if (metric.name == "auc") continue;
      Column& column = result.by_user.columns.emplace_back(Column{.name = metric.name});
      // The terms are floats, so further digits would be noise.
      for (const float term : metric.terms) {
        constexpr double kDigits = 1e7;
        column.numbers.push_back(std::round(metric.finish(term) * kDigits) / kDigits);
      }
    }
  }

  Context& context_;
  const Model& model_;
  const ModelInput& test_;
  const EvaluateOptions& options_;
};

bool checked_ranks(Context& context, const Model& model, const EvaluateOptions& options) {
  team_of(context).require_alone("evaluating a model of any kind");
  check_fields(options);
  const Filter& filter = options.filter;
  return Measured::only_ranks(model) || options.count || options.min_value ||
         options.include_seen || filter.allow || !filter.deny.empty() ||
         filter.deny_pairs.size() > 0;
}

}  // namespace

const Metric& Evaluation::at(std::string_view name) const {
  const auto found = std::ranges::find(metrics, name, &Metric::name);
  require(found != metrics.end(), "the evaluation has no metric '{}'", name);
  return *found;
}

Evaluation Model::evaluate(Context& context, const ModelInput& test,
                           const EvaluateOptions& options) const {
  return Measured(context, *this, test, options, checked_ranks(context, *this, options)).result;
}

Evaluation Model::compare(Context& context, const Model& other, const ModelInput& test,
                          const EvaluateOptions& options) const {
  const Ids names = column_names();
  const Ids other_names = other.column_names();
  require(names.empty() || other_names.empty() ||
              (names.size() == other_names.size() &&
               std::ranges::count(names.indices_in(other_names), kUnknown) == 0),
          "the two models were trained on different columns");
  ModelInput named = test;
  if (named.column_names.empty()) named.column_names = names;
  const bool ranks = checked_ranks(context, *this, options) || Measured::only_ranks(other);
  Measured own(context, *this, test, options, ranks);
  const Measured others(context, other, named, options, ranks);
  Evaluation& result = own.result;
  for (const UnitTerms& metric : own.terms) {
    const auto same = std::ranges::find(others.terms, metric.name, &UnitTerms::name);
    if (same != others.terms.end())
      result.differences.push_back(difference_between(metric, &*same));
  }
  require(!result.differences.empty(), "the two models have no metric in common");
  for (const std::string& warning : others.result.warnings) {
    if (std::ranges::count(result.warnings, warning) > 0) continue;
    result.warnings.push_back("the other model: " + warning);
  }
  if (const Index pairs = result.differences.back().pairs; ranks && pairs < result.users) {
    result.notes.push_back(
        fmt::format("lists are compared for the {} users whom both models know", pairs));
  }
  return std::move(result);
}

}  // namespace tare
