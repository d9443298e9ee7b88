#include "weighting/matching/model.hpp"

#include <utility>

#include <fmt/format.h>

#include "binning/binning.hpp"
#include "core/checks.hpp"
#include "histogram/scores.hpp"
#include "weighting/binning/logs.hpp"
#include "weighting/matching/features.hpp"
#include "weighting/summary.hpp"

namespace tare {
namespace detail {
namespace {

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
