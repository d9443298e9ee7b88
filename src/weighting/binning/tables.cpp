#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "core/checks.hpp"
#include "data/columns.hpp"
#include "runtime/sort.hpp"
#include "weighting/binning/coordinate.hpp"

namespace tare {
namespace detail {
namespace {

// The two samples' rows.
struct TablePair {
  RowStream source;
  RowStream target;
};

BinnedColumn bin_levels(const TablePair& rows, const Column& source, const Column& target) {
  std::set<std::string> names;
  bool has_missing = false;
  for (const Column* column : {&source, &target}) {
    for (int level = 0; level < column->levels.size(); ++level) {
      names.emplace(column->levels.name(level));
    }
    has_missing = has_missing || std::ranges::count(column->codes, kUnknown) > 0;
  }
  has_missing = rows.source.team.any(has_missing);
  BinnedColumn binned{
      categorical_rule(source.name, sorted_levels(rows.source.team, names), has_missing)};
  binned.source = bin_column(rows.source, binned.rule, source);
  binned.target = bin_column(rows.target, binned.rule, target);
  return binned;
}

BinnedColumn bin_pair(const TablePair& rows, const Column& source, const Column& target,
                      bool categorical, const CoordinateOptions& options) {
  const bool text = source.type == ColumnType::text;
  require(categorical || source.type == target.type,
          "the column '{}' holds text in the {} and numbers in the {}; if its values are levels, "
          "list it as `categorical`",
          source.name, text ? "source" : "target", text ? "target" : "source");
  if (categorical || text) {
    require(!options.edges.contains(source.name), "'{}' is categorical, so it takes no `edges`",
            source.name);
    return bin_levels(rows, as_levels(source), as_levels(target));
  }
  return bin_numeric<double>(source.name, {rows.source, rows.source.place<double>(source.numbers)},
                             {rows.target, rows.target.place<double>(target.numbers)}, options);
}

}  // namespace

std::vector<std::string> columns_named(const ColumnIndex& table, const std::string& name) {
  if (const Column* column = table.find(name)) return {column->name};
  std::vector<std::string> parts = split_crossed(name);
  for (std::string& part : parts) part = table.at(part).name;
  return parts;
}

RowStream checked_rows(Context& context, const Table& table, std::string_view what) {
  RowStream rows(context, table.rows());
  require(rows.total() > 0, "the {} has no rows", what);
  require(table.rows() <= kernels::kMostSortedRows, "the {} has {} rows, and the most is {}", what,
          table.rows(), kernels::kMostSortedRows);
  for (const Column& column : table.columns) {
    require(column.size() == table.rows(), "the {}'s column '{}' has {} rows, and the first has {}",
            what, column.name, column.size(), table.rows());
  }
  return rows;
}

}  // namespace detail

Coordinates table_coordinates(Context& context, const Table& source, const Table& target,
                              const std::vector<std::string>& columns,
                              const CoordinateOptions& options) {
  using namespace detail;
  return team_of(context).together([&] {
    const TablePair rows{checked_rows(context, source, "source"),
                         checked_rows(context, target, "target")};
    const std::vector<std::string> names =
        columns.empty() ? choose_columns(context, source, target, options.leave_out).columns
                        : columns;
    const ColumnIndex ours(source);
    const ColumnIndex theirs(target);
    std::set<std::string> categorical;
    for (const std::string& name : options.categorical) categorical.insert(ours.at(name).name);
    CoordinateOptions resolved = options;
    resolved.edges.clear();
    for (const auto& [name, edges] : options.edges) resolved.edges[ours.at(name).name] = edges;

    const CoordinateState common{.kind = RowKind::table,
                                 .rows = source.rows(),
                                 .target = target_sample(rows.target, options.target_weights)};
    const auto parts_of = [&](const std::string& name) { return columns_named(ours, name); };
    return make_coordinates(context, names, resolved, parts_of, [&](const std::string& name) {
      const Column* other = theirs.namesake(name);
      require(other != nullptr, "the target has no column '{}'", name);
      return counted_coordinate(
          rows.target, common,
          bin_pair(rows, ours.at(name), *other, categorical.contains(name), resolved));
    });
  });
}

}  // namespace tare
