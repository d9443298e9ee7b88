#include "weighting/matching/model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "binning/binning.hpp"
#include "core/checks.hpp"
#include "core/model_file.hpp"
#include "features/encoder_file.hpp"
#include "histogram/scores.hpp"
#include "weighting/binning/logs.hpp"
#include "weighting/matching/features.hpp"
#include "weighting/summary.hpp"

namespace tare {
namespace detail {
namespace {

constexpr std::string_view kKind = "matching";

void put_rule(ModelWriter& file, const std::string& name, const BinRule& rule) {
  file.put(name + "column", rule.column);
  file.put_value<std::int32_t>(name + "has_missing", rule.has_missing ? 1 : 0);
  if (rule.categorical) {
    file.put_ids(name + "levels", rule.levels);
  } else {
    file.put(name + "edges", rule.edges);
  }
}

BinRule get_rule(const ModelReader& file, const std::string& name) {
  std::string column = file.get_text(name + "column");
  const bool has_missing = file.get_value<std::int32_t>(name + "has_missing") != 0;
  if (file.has(name + "edges")) {
    return numeric_rule(std::move(column), file.get<double>(name + "edges"), has_missing);
  }
  BinRule rule = categorical_rule(std::move(column), file.get_ids(name + "levels"), has_missing);
  file.verify(rule.count() > 0, name + "levels");
  return rule;
}

void require_kind(const MatchingModelState& model, RowKind kind) {
  constexpr std::string_view kNames[] = {"a table", "a rating log", "the caller's own bins"};
  require(model.kind == kind, "this matching was fitted on {}, and cannot weigh {}",
          kNames[static_cast<int>(model.kind)], kNames[static_cast<int>(kind)]);
}

template <class Scores>
void weigh_scores(Queue& queue, const MatchingModelState& model, Index rows, const Scores& scores,
                  View<float> base_weights, Weighting& result) {
  require(model.has_base != base_weights.empty(), "this matching was fitted {} base weights, so {}",
          model.has_base ? "with" : "without",
          model.has_base ? "new rows need them too" : "new rows take none");
  const Resident<float> base = checked_weights(queue, base_weights, rows, "base weight");
  kernels::WeightRule rule = model.rule;
  rule.base = base;
  Buffer<float> weights(queue, rows);
  for_each(queue, rows, kernels::WriteWeights<Scores>{scores, rule, model.factor, weights, {}});
  set_weights(queue, std::move(weights), /*raw=*/true, result);
}

Weighting weigh_bins(Queue& queue, const MatchingModelState& model, Index rows,
                     View<float> base_weights,
                     const std::function<Buffer<Bin>(const BinRule&)>& bins_under) {
  Weighting result;
  std::vector<Buffer<Bin>> bins;
  std::vector<kernels::BinColumn> columns;
  int first = 0;
  for (const std::vector<BinRule>& rules : model.coordinates) {
    bins.push_back(crossed_bins(queue, rules, rows, bins_under));
    columns.push_back({bins.back().data(), first, crossed_count(rules) + 1});
    first += columns.back().count;
    if (const Index unknown = reduce(queue, rows, kernels::CountUnbinned{bins.back()});
        unknown > 0) {
      result.warnings.push_back(fmt::format(
          "{} of {} rows have a level of '{}' that the matching has not seen, and count "
          "as average in it",
          unknown, rows, crossed_name(rules)));
    }
  }
  weigh_scores(queue, model, rows,
               kernels::BinScores{upload(queue, columns), upload(queue, model.duals)}, base_weights,
               result);
  return result;
}

}  // namespace

void MatchingModelState::add_coordinate(const CoordinateState& coordinate,
                                        std::span<const double> bin_duals,
                                        std::span<const double> source_shares) {
  mixed = mixed ||
          (!coordinates.empty() && (coordinate.kind != kind || coordinate.time_unit != time_unit));
  kind = coordinate.kind;
  time_unit = coordinate.time_unit;
  coordinates.push_back(coordinate.rules);

  // A constant can move between the duals of two coordinates, so it is their average, and not 0,
  // that leaves a row's weight to the other coordinates.
  double sum = 0;
  double share = 0;
  for (std::size_t bin = 0; bin < bin_duals.size(); ++bin) {
    if (bin_duals[bin] <= kernels::kExcluded) continue;
    sum += source_shares[bin] * bin_duals[bin];
    share += source_shares[bin];
  }
  const double average = share > 0 ? sum / share : 0;
  for (std::size_t bin = 0; bin < bin_duals.size(); ++bin) {
    duals.push_back(source_shares[bin] > 0 ? bin_duals[bin] : average);
  }
  duals.push_back(average);
}

MatchingModel publish(MatchingModelState state) {
  state.rule.base = {};
  return MatchingModel(std::make_shared<const MatchingModelState>(std::move(state)));
}

}  // namespace detail

MatchingModel::MatchingModel(std::shared_ptr<const detail::MatchingModelState> state)
    : state_(std::move(state)) {}

const detail::MatchingModelState& MatchingModel::state() const {
  detail::require(state_ != nullptr, "the matching model is empty");
  detail::require(!state_->mixed,
                  "a matching of coordinates from different kinds of rows cannot weigh new rows");
  return *state_;
}

bool MatchingModel::weighs_logs() const { return state().kind == detail::RowKind::log; }

std::vector<std::string> MatchingModel::categorical_columns() const {
  std::vector<std::string> names;
  for (const auto& rules : state().coordinates) {
    for (const detail::BinRule& rule : rules) {
      if (rule.categorical) names.push_back(rule.column);
    }
  }
  for (const EncodedColumn& column : state().encoder.columns) {
    if (column.categorical) names.push_back(column.name);
  }
  return names;
}

void MatchingModel::save(const std::filesystem::path& path) const {
  using namespace detail;
  const MatchingModelState& model = state();
  ModelWriter file(path, kKind);
  file.put_value("rows", static_cast<std::int32_t>(model.kind));
  file.put_value("time_unit", model.time_unit);
  file.put_value("link", static_cast<std::int32_t>(model.rule.link));
  file.put_value("floor", model.rule.floor);
  file.put_value("cap", model.rule.cap);
  file.put_value("factor", model.factor);
  if (model.has_base) file.put_value("base_scale", model.rule.base_scale);
  std::vector<std::int32_t> parts;
  for (const std::vector<BinRule>& rules : model.coordinates) {
    for (std::size_t part = 0; part < rules.size(); ++part) {
      put_rule(file, fmt::format("rule.{}.{}.", parts.size(), part), rules[part]);
    }
    parts.push_back(static_cast<std::int32_t>(rules.size()));
  }
  file.put("parts", parts);
  if (parts.empty()) put_encoder(file, "encoder", model.encoder);
  file.put("duals", model.duals);
  file.commit();
}

MatchingModel MatchingModel::load(const ModelSource& source) {
  using namespace detail;
  const ModelReader file(source);
  file.require_kind(kKind);
  const auto choice = [&](std::string_view name, auto last) {
    const auto value = file.get_value<std::int32_t>(name);
    file.verify(value >= 0 && value <= static_cast<std::int32_t>(last), name);
    return static_cast<decltype(last)>(value);
  };
  const auto amount = [&](std::string_view name) {
    const auto value = file.get_value<double>(name);
    file.verify(value >= 0 && std::isfinite(value), name);
    return value;
  };
  MatchingModelState model{.rule = {.link = choice("link", kernels::Link::exponential),
                                    .floor = amount("floor"),
                                    .cap = amount("cap")},
                           .has_base = file.has("base_scale"),
                           .factor = amount("factor"),
                           .kind = choice("rows", RowKind::bins),
                           .time_unit = file.get_value<std::int64_t>("time_unit"),
                           .encoder = get_encoder(file, "encoder")};
  if (model.has_base) model.rule.base_scale = amount("base_scale");
  file.verify(model.kind != RowKind::log || model.time_unit > 0, "time_unit");

  Index dual_count = 1 + model.encoder.width();
  for (const std::int32_t parts : file.get<std::int32_t>("parts")) {
    file.verify(parts > 0 && model.encoder.columns.empty(), "parts");
    std::vector<BinRule> rules;
    rules.reserve(std::min(parts, 2));  // The count is not trusted until its rules are found.
    for (int part = 0; part < parts; ++part) {
      rules.push_back(get_rule(file, fmt::format("rule.{}.{}.", model.coordinates.size(), part)));
    }
    dual_count += crossed_count(rules) + 1;
    model.coordinates.push_back(std::move(rules));
  }
  file.verify(model.kind == RowKind::table || !model.coordinates.empty(), "parts");
  model.duals = file.get<double>("duals", dual_count);
  file.verify(std::ranges::all_of(model.duals, [](double u) { return std::isfinite(u); }), "duals");
  return publish(std::move(model));
}

Weighting MatchingModel::apply(Context& context, const Table& rows,
                               View<float> base_weights) const {
  using namespace detail;
  const MatchingModelState& model = state();
  require_kind(model, RowKind::table);
  check_table(rows, "table");
  Queue& queue = queue_of(context);
  if (!model.coordinates.empty()) {
    return weigh_bins(queue, model, rows.rows(), base_weights, [&](const BinRule& rule) {
      return bin_column(queue, rule, rows.at(rule.column));
    });
  }
  Weighting result;
  const DeviceFeatures features(queue, model.encoder, rows, result.warnings);
  weigh_scores(queue, model, rows.rows(), kernels::StoredScores{features.scores(model.duals)},
               base_weights, result);
  return result;
}

Weighting MatchingModel::apply(Context& context, const RatingsView& log, const RatingsView& rows,
                               View<float> base_weights) const {
  using namespace detail;
  require_kind(state(), RowKind::log);
  Queue& queue = queue_of(context);
  LogValues values(queue, log, rows, state().time_unit);
  return weigh_bins(queue, state(), rows.size(), base_weights, [&](const BinRule& rule) {
    return bin_numbers<std::int32_t>(queue, rule, values.of(rule.column).others);
  });
}

Weighting MatchingModel::apply(Context& context, const std::vector<View<std::int32_t>>& bins,
                               View<float> base_weights) const {
  using namespace detail;
  require_kind(state(), RowKind::bins);
  require(bins.size() == state().coordinates.size(), "there are bins for {} of {} coordinates",
          bins.size(), state().coordinates.size());
  const Index rows = bins.front().size();
  require(rows > 0, "there are no rows to weigh");
  Queue& queue = queue_of(context);
  std::size_t next = 0;
  return weigh_bins(queue, state(), rows, base_weights, [&](const BinRule& rule) {
    const View<std::int32_t> column = bins.at(next++);
    require(column.size() == rows, "'{}' has {} rows, and the first coordinate has {}", rule.column,
            column.size(), rows);
    return checked_bins(queue, rule, column);
  });
}

}  // namespace tare
