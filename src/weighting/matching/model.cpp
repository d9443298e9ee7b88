#include "weighting/matching/model.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "binning/binning.hpp"
#include "core/checks.hpp"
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

// `encoded` is given if the model matched means.
Weighting weigh_bins(const RowStream& share, const MatchingModelState& model,
                     View<float> base_weights,
                     const std::function<Array<Bin>(const BinRule&)>& bins_under,
                     const std::optional<FeatureMatrix>& encoded = {}) {
  Weighting result;
  std::vector<Array<Bin>> all_bins;
  all_bins.reserve(model.coordinates.size());
  BinColumns columns;
  for (const std::vector<BinRule>& rules : model.coordinates) {
    const Array<Bin>& bins = all_bins.emplace_back(crossed_bins(share, rules, bins_under));
    columns.add(share, bins, crossed_count(rules) + 1);
    const Index unknown = share.sum(
        {bins}, [&](const RowChunk& chunk) { return kernels::CountUnbinned{chunk[bins]}; });
    if (unknown > 0) {
      result.warnings.push_back(fmt::format(
          "{} of {} rows have a level of '{}' that the matching has not seen, and count "
          "as average in it",
          unknown, share.total(), crossed_name(rules)));
    }
  }
  if (encoded) std::ranges::copy(encoded->warnings, std::back_inserter(result.warnings));
  require(model.has_base == share.team.any(!base_weights.empty()),
          "this matching was fitted {} base weights, so {}", model.has_base ? "with" : "without",
          model.has_base ? "new rows need them too" : "new rows take none");
  const WeightedRows rows(share, base_weights, "base weight");
  const MatchedFeatures features(rows, model.rule, std::move(columns), encoded);
  const RowBuffer<float> weights(rows.queue, rows.size());
  features.write_weights(model.duals, model.factor, /*new_rows=*/true, weights, {});
  set_weights(rows, weights, /*raw=*/true, result);
  if (model.adjustment) apply_adjustment(rows, rows.base, *model.adjustment, result);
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
  return team_of(context).together([&] {
    const MatchingModelState& model = state();
    require_kind(model, RowKind::table);
    const RowStream share = checked_rows(context, rows, "table");
    std::optional<FeatureMatrix> encoded;
    if (!model.encoder.columns.empty()) encoded = encode(context, model.encoder, rows);
    const ColumnIndex index(rows);
    const auto bins_under = [&](const BinRule& rule) {
      return bin_column(share, rule, index.at(rule.column));
    };
    return weigh_bins(share, model, base_weights, bins_under, encoded);
  });
}

Weighting MatchingModel::apply(Context& context, const RatingsView& log, const RatingsView& rows,
                               View<float> base_weights) const {
  using namespace detail;
  return team_of(context).together([&] {
    require_kind(state(), RowKind::log);
    LogValues values(context, log, rows, state().time_unit);
    return weigh_bins(values.others(), state(), base_weights, [&](const BinRule& rule) {
      if (rule.column == kValueCoordinate) {
        return bin_numbers(values.others(), rule, values.ratings(values.others()));
      }
      return bin_numbers(values.others(), rule, values.of(rule.column).others);
    });
  });
}

Weighting MatchingModel::apply(Context& context, const std::vector<View<std::int32_t>>& bins,
                               View<float> base_weights) const {
  using namespace detail;
  return team_of(context).together([&] {
    require_kind(state(), RowKind::bins);
    require(bins.size() == state().coordinates.size(), "there are bins for {} of {} coordinates",
            bins.size(), state().coordinates.size());
    const RowStream rows(context, bins.front().size());
    require(rows.total() > 0, "there are no rows to weigh");
    std::size_t next = 0;
    return weigh_bins(rows, state(), base_weights, [&](const BinRule& rule) {
      const View<std::int32_t>& column = bins.at(next++);
      require(column.size() == rows.size(), "'{}' has {} rows, and the first coordinate has {}",
              rule.column, column.size(), rows.size());
      return checked_bins(rows, rule, column);
    });
  });
}

}  // namespace tare
