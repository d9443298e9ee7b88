#include <algorithm>
#include <cmath>
#include <iterator>

#include "core/checks.hpp"
#include "jobs/weigh_steps.hpp"

namespace tare {

std::vector<Margin> read_margins(const std::filesystem::path& path, ReadOptions options) {
  using detail::require;
  options.text_columns.insert(options.text_columns.end(), {"column", "level"});
  options.communicator = nullptr;
  const Table table = read_table(path, options);
  require(table.columns.size() >= 3, "{} must have rows of column,level,share", path.string());
  const auto find = [&](const char* name, int position) -> const Column& {
    return table.find(name) != nullptr ? *table.find(name) : table.columns[position];
  };
  const Column& names = find("column", 0);
  const Column& levels = find("level", 1);
  const Column& shares = find("share", 2);
  require(shares.type == ColumnType::number, "{}: the shares must be numbers", path.string());
  std::vector<Margin> margins;
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    margins.push_back({names.text(row), levels.text(row), shares.numbers[row]});
    require(!margins.back().column.empty() && !std::isnan(margins.back().share),
            "{}: row {} lacks its column or its share", path.string(), row + 1);
  }
  return margins;
}

namespace detail {

std::vector<Margin> chosen_margins(const WeighRequest& request) {
  if (request.options.columns.empty()) return *request.margins;
  const Table& source = request.source.table();
  std::vector<Margin> chosen;
  for (const std::string& name : request.options.columns) {
    const std::size_t before = chosen.size();
    std::ranges::copy_if(*request.margins, std::back_inserter(chosen), [&](const Margin& margin) {
      const Column* column = source.find(name);
      return margin.column == name || (column != nullptr && column == source.find(margin.column));
    });
    require(chosen.size() > before, "'{}' has no margins", name);
  }
  return chosen;
}

Table means_table(const WeighRequest& request) {
  Table means;
  for (const Margin& margin : chosen_margins(request)) {
    const std::string& name = request.column(margin.column).name;
    require((margin.level.empty() || margin.level == "mean") && means.find(name) == nullptr,
            "with `means`, the margins have one row for each column, as in {},mean,0.5", name);
    means.columns.push_back({.name = name, .numbers = {margin.share}});
  }
  return means;
}

}  // namespace detail
}  // namespace tare
