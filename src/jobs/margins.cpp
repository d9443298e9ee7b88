#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "tare/arrow.hpp"

#include "core/checks.hpp"
#include "jobs/weigh_steps.hpp"
#include "weighting/binning/coordinate.hpp"

namespace tare {

std::vector<Margin> read_margins(const std::filesystem::path& path, ReadOptions options) {
  options.communicator = nullptr;
  return read_margins(DataFile(path, std::move(options)));
}

std::vector<Margin> read_margins(const DataFile& file) {
  using detail::require;
  ReadOptions options = file.options();
  options.text_columns.insert(options.text_columns.end(), {"column", "level"});
  options.communicator = nullptr;
  const Table table = file.with(std::move(options)).table();
  require(table.columns.size() >= 3, "{} must have rows of column,level,share", file.name());
  const auto find = [&](const char* name, int position) -> const Column& {
    return table.find(name) != nullptr ? *table.find(name) : table.columns[position];
  };
  const Column& names = find("column", 0);
  const Column& levels = find("level", 1);
  const Column& shares = find("share", 2);
  require(shares.type == ColumnType::number, "{}: the shares must be numbers", file.name());
  std::vector<Margin> margins;
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    margins.push_back({names.text(row), levels.text(row), shares.numbers[row]});
    require(!margins.back().column.empty() && !std::isnan(margins.back().share),
            "{}: row {} lacks its column or its share", file.name(), row + 1);
  }
  return margins;
}

namespace detail {
namespace {

std::vector<Margin> chosen_margins(const WeighRequest& request) {
  if (request.options.columns.empty()) return *request.margins;
  const ColumnIndex source(request.source.table());
  const auto exact = [&](const std::string& name) {
    const Column* column = source.find(name);
    return std::string_view(column != nullptr ? column->name : name);
  };
  std::multimap<std::string_view, const Margin*> by_column;
  for (const Margin& margin : *request.margins) by_column.emplace(exact(margin.column), &margin);
  std::vector<Margin> chosen;
  for (const std::string& name : request.options.columns) {
    const auto [first, last] = by_column.equal_range(exact(name));
    require(first != last, "'{}' has no margins", name);
    for (auto entry = first; entry != last; ++entry) chosen.push_back(*entry->second);
  }
  return chosen;
}

// A text column may have a level called "mean".
bool is_moment(const WeighRequest& request, const ColumnIndex& source, const Margin& margin) {
  const Column* column = source.find(margin.column);
  return column != nullptr && column->type == ColumnType::number &&
         (margin.level == "mean" || margin.level == "total" ||
          (margin.level.empty() && request.options.means));
}

std::vector<Margin> shares_among(const WeighRequest& request, std::vector<Margin> margins) {
  const ColumnIndex source(request.source.table());
  std::erase_if(margins, [&](const Margin& margin) { return is_moment(request, source, margin); });
  return margins;
}

// The feature is measured from the known mean, so its target is 0. A missing cell counts as that
// mean, and so drops out of the equation; in a total it counts as 0.
EncodedColumn known_mean(const WeighRequest& request, const Column& column, const Margin& margin) {
  const std::string& name = column.name;
  const bool total = margin.level == "total";
  require(std::isfinite(margin.share), "the {} of '{}' must be finite", total ? "total" : "mean",
          name);
  require(!total || request.population,
          "the total of '{}' needs a `population`, or counts in the margins", name);
  const double mean = total ? margin.share / request.population.value_or(1) : margin.share;
  const Table alone{{column}};
  const FeatureEncoder own = fit_encoder(request.context, {alone}, {.columns = {name}});
  return {.name = name,
          .mean = mean,
          .deviation =
              own.columns.empty() ? std::max(std::abs(mean), 1.0) : own.columns.front().deviation,
          .fill = total ? 0 : mean};
}

}  // namespace

MatchTargets margin_targets(const WeighRequest& request) {
  const std::vector<Margin> margins = chosen_margins(request);
  require(!margins.empty(), "there are no margins");
  MatchTargets targets;
  if (const std::vector<Margin> shares = shares_among(request, margins); !shares.empty()) {
    targets.coordinates =
        margin_coordinates(request.context, request.source.table(), shares,
                           request.options.target_size, request.options.base_weights);
  }
  std::vector<EncodedColumn>& columns = targets.encoder.columns;
  const ColumnIndex source(request.source.table());
  std::set<const Column*> known;
  for (const Margin& margin : margins) {
    if (!is_moment(request, source, margin)) continue;
    const Column& column = source.at(margin.column);
    columns.push_back(known_mean(request, column, margin));
    require(known.insert(&column).second, "'{}' has more than one mean or total", column.name);
  }
  targets.means.resize(columns.size());
  return targets;
}

// Numbers that add up to fewer than the sample's rows are proportions, such as 2 to 1.
std::optional<double> known_population(const WeighRequest& request) {
  const WeighOptions& options = request.options;
  if (options.population || !request.margins || options.target_size > 0) return options.population;
  const Table& source = request.source.table();
  const auto rows = static_cast<double>(team_of(request.context).sum(source.rows()));
  const auto counted = counted_population(source, shares_among(request, chosen_margins(request)));
  return counted >= rows ? counted : std::nullopt;
}

}  // namespace detail
}  // namespace tare
