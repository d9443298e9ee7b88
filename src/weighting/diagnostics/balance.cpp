#include <algorithm>
#include <cmath>
#include <set>

#include "tare/diagnostics.hpp"

#include "core/checks.hpp"
#include "weighting/binning/coordinate.hpp"
#include "weighting/binning/shares.hpp"
#include "weighting/diagnostics/numbers.hpp"

namespace tare {
namespace {

using namespace detail;

ColumnBalance binned_balance(const Coordinate& coordinate, const WeightedRows& before,
                             const WeightedRows& after) {
  BinColumns column;
  column.add(before, coordinate.source_bins(), coordinate.bin_count());
  ColumnBalance balance{.name = coordinate.name(),
                        .ordered = coordinate.ordered(),
                        .histograms = {.source = bin_shares(before, column),
                                       .weighted = bin_shares(after, column),
                                       .target = coordinate.target_shares()}};
  Histograms& all = balance.histograms;
  std::vector<Atom> ranks;
  for (int bin = 0; bin < coordinate.bin_count(); ++bin) {
    all.labels.push_back(coordinate.label(bin));
    ranks.push_back(
        {static_cast<double>(bin), {all.source[bin], all.weighted[bin], all.target[bin]}});
    if (all.source[bin] == 0) balance.unreachable += all.target[bin];
  }
  if (balance.ordered) {
    note_distances(ranks, balance);
    note_mean_differences(ranks, balance);
    return balance;
  }
  for (const auto& [rank, level] : ranks) {
    balance.distance_before += std::abs(level.source - level.target) / 2;
    balance.distance_after += std::abs(level.weighted - level.target) / 2;
    const auto rest = [](double share) { return share > 1 - 1e-9 ? 0 : 1 - share; };
    const Atom indicator[] = {{0, {rest(level.source), rest(level.weighted), rest(level.target)}},
                              {1, level}};
    note_mean_differences(indicator, balance);
  }
  return balance;
}

void add_warnings(Diagnostics& diagnostics) {
  const WeightSummary& weights = diagnostics.weights;
  const auto rows = static_cast<double>(weights.rows);
  // Chance alone puts about 2 / rows of a target beyond the source's range.
  const double tolerated = std::min(0.05 + 8 / rows, 0.9);
  for (const ColumnBalance& column : diagnostics.balance) {
    if (column.unreachable <= tolerated) continue;
    diagnostics.warnings.push_back(
        fmt::format("poor overlap in '{}': {:.3g}% of the target lies where the source has no rows",
                    column.name, 100 * column.unreachable));
  }
  if (weights.effective_size < rows / 10) {
    diagnostics.warnings.push_back(
        fmt::format("the effective size is {:.0f} of {} rows, so estimates are that much noisier; "
                    "a `max_weight` would steady them, at the price of some bias",
                    weights.effective_size, weights.rows));
  }
}

}  // namespace

Diagnostics diagnose(Context& context, const Table& source, const Table& target,
                     View<float> weights, const DiagnosticOptions& options) {
  return team_of(context).together([&] {
    Queue& queue = queue_of(context);
    const RowStream rows = checked_rows(context, source, "source");
    const RowStream target_rows = checked_rows(context, target, "target");
    Diagnostics diagnostics{summarize_weights(context, weights)};
    const WeightedRows before(rows, options.base_weights, "base weight");
    const WeightedRows after(rows, weights, "weight");
    const WeightedRows checked_target(target_rows, options.target_weights, "target weight");
    const Three<std::vector<float>> on_host{options.base_weights.to_vector(), weights.to_vector(),
                                            options.target_weights.to_vector()};
    const ColumnIndex ours(source);
    const ColumnIndex theirs(target);
    std::set<const Column*> categorical;
    for (const std::string& name : options.categorical) categorical.insert(&ours.at(name));
    const auto is_number = [&](const std::string& name) {
      const Column* column = ours.find(name);
      return column != nullptr && column->type == ColumnType::number &&
             !categorical.contains(column) && theirs.at(column->name).type == ColumnType::number;
    };
    const std::vector<std::string> names =
        options.columns.empty() ? choose_columns(context, source, target, options.leave_out).columns
                                : options.columns;
    // Each call of `table_coordinates` checks all columns, so one call bins them all.
    std::vector<std::string> to_bin = names;
    std::erase_if(to_bin, is_number);
    Coordinates binned;
    if (!to_bin.empty()) {
      binned = table_coordinates(
          context, source, target, to_bin,
          {.categorical = options.categorical, .target_weights = options.target_weights});
    }
    auto next = binned.begin();
    for (const std::string& name : names) {
      diagnostics.balance.push_back(
          is_number(name) ? number_balance(queue, team_of(context), ours.at(name),
                                           theirs.at(ours.at(name).name),
                                           {on_host.source, on_host.weighted, on_host.target})
                          : binned_balance(*next++, before, after));
    }
    add_warnings(diagnostics);
    return diagnostics;
  });
}

Diagnostics diagnose(Context& context, const Coordinates& coordinates, View<float> weights,
                     View<float> base_weights) {
  return team_of(context).together([&] {
    Diagnostics diagnostics{summarize_weights(context, weights)};
    const RowStream rows(context, weights.size());
    const WeightedRows before(rows, base_weights, "base weight");
    const WeightedRows after(rows, weights, "weight");
    for (const Coordinate& coordinate : coordinates) {
      require(coordinate.source_bins().size() == weights.size(),
              "there are {} weights for the {} rows of '{}'", weights.size(),
              coordinate.source_bins().size(), coordinate.name());
      diagnostics.balance.push_back(binned_balance(coordinate, before, after));
    }
    add_warnings(diagnostics);
    return diagnostics;
  });
}

}  // namespace tare
