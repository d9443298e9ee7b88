#include "data/features/side_features.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "tare/io.hpp"

#include "core/checks.hpp"
#include "core/model_sections.hpp"
#include "data/column_index.hpp"
#include "data/features/encoder_file.hpp"

namespace tare {
namespace {

using detail::require;

bool is_finite(float value) { return std::isfinite(value); }

// Empty for a missing cell.
std::string id_at(const Column& column, std::int64_t row) {
  const bool whole =
      column.type == ColumnType::number && column.numbers[row] == std::floor(column.numbers[row]);
  return whole ? fmt::format("{:.0f}", column.numbers[row]) : column.text(row);
}

// pandas and R number the rows in a first column, and the ids follow it unless they cannot.
const Column& id_column_of(const Table& table, const std::string& name) {
  const auto next = std::ranges::find(table.columns, false, &Column::is_index);
  if (next == table.columns.begin()) return table.at(name);
  const Column& index = table.columns.front();
  if (name != "1") return name == "index" && table.find(name) == nullptr ? index : table.at(name);
  bool numbered = table.columns.end() - next > 1;
  for (std::int64_t row = 0; numbered && row < index.size(); ++row) {
    numbered = id_at(index, row).find_first_not_of("0123456789") == std::string::npos &&
               (next->type == ColumnType::text || id_at(*next, row).find('.') == std::string::npos);
  }
  return numbered ? *next : index;
}

Ids distinct_ids(const Table& table, const Column& column) {
  require(table.rows() > 0, "the feature table has no rows");
  require(column.size() == table.rows(), "column '{}' has {} cells, and the first column has {}",
          column.name, column.size(), table.rows());
  const char* hint = table.columns.front().is_index
                         ? ". If the row numbers are the ids, the id column is 'index'"
                         : "";
  Ids ids;
  for (std::int64_t row = 0; row < column.size(); ++row) {
    const std::string id = id_at(column, row);
    require(!id.empty(), "the id column '{}' is empty in row {}", column.name, row + 1);
    const std::int32_t first = ids.add(id);
    require(first == row, "the id column '{}' has '{}' in rows {} and {}; each id needs one row{}",
            column.name, id, first + 1, row + 1, hint);
  }
  return ids;
}

// Standardising a rare flag would make its ones huge and its zeros dense.
void keep_flags(const Table& table, FeatureEncoder& encoder) {
  const auto is_flag = [](double cell) { return cell == 0 || cell == 1 || std::isnan(cell); };
  const detail::ColumnIndex index(table);
  for (EncodedColumn& column : encoder.columns) {
    if (column.categorical || !std::ranges::all_of(index.at(column.name).numbers, is_flag))
      continue;
    column.mean = 0;
    column.deviation = 1;
  }
}

}  // namespace

SideFeatures fit_side_features(const Table& table, const SideFeatureOptions& options) {
  const Column* id_column =
      options.id_column.empty() ? nullptr : &id_column_of(table, options.id_column);
  Ids ids = id_column != nullptr ? distinct_ids(table, *id_column)
                                 : Ids::numbered(static_cast<std::int32_t>(table.rows()));
  FeatureOptions chosen = options.features;
  std::set<const Column*> left_out{id_column};
  const detail::ColumnIndex index(table);
  for (const std::string& name : chosen.leave_out) left_out.insert(&index.at(name));
  for (const Column& column : table.columns) {
    if (options.features.columns.empty() && !left_out.contains(&column) && !column.is_index) {
      chosen.columns.push_back(column.name);
    }
  }
  require(!chosen.columns.empty(), "the feature table has only its id column{}",
          id_column != nullptr ? " '" + id_column->name + "'" : "");
  FeatureEncoder encoder = detail::fit_list_encoder(table, chosen, options.value_separator);
  require(encoder.width() > 0, "no column of the feature table varies");
  keep_flags(table, encoder);
  FeatureMatrix matrix = encode(encoder, table);
  return {std::move(ids), std::move(matrix), std::move(encoder)};
}

SideFeatures encode_side_features(const FeatureEncoder& encoder, const Table& table,
                                  const std::string& id_column) {
  require(!encoder.columns.empty(), "the model was not trained on such a feature table");
  return {distinct_ids(table, id_column_of(table, id_column)), encode(encoder, table), encoder};
}

SideFeatures sparse_side_features(MultilabelRows rows) {
  const SparseMatrix& labels = rows.labels;
  Ids ids;
  for (std::int64_t row = 0; row < labels.rows(); ++row) {
    require(labels.offsets[row + 1] == row + 1, "row {} must start with one id", row + 1);
    const std::int32_t first = ids.add(std::to_string(labels.columns[row]));
    require(first == row, "rows {} and {} have the id {}; each id needs one row", first + 1,
            row + 1, labels.columns[row]);
  }
  return {.ids = std::move(ids), .sparse = std::move(rows.features)};
}

namespace detail {

void check_side_features(const SideFeatures& features, std::string_view what) {
  const FeatureMatrix& matrix = features.matrix;
  require(!features.is_sparse(), "the {} features are sparse, and this model takes a table", what);
  require(matrix.rows == features.ids.size(), "the {} features have {} ids, but {} rows", what,
          features.ids.size(), matrix.rows);
  require(matrix.columns > 0 && std::ssize(matrix.values) == matrix.rows * matrix.columns,
          "the {} features have {} values for {} rows of width {}", what, matrix.values.size(),
          matrix.rows, matrix.columns);
  require(features.encoder.columns.empty() || features.encoder.width() == matrix.columns,
          "the {} features have width {}, but their encoder has width {}", what, matrix.columns,
          features.encoder.width());
  const auto bad = std::ranges::find_if_not(matrix.values, is_finite);
  if (bad == matrix.values.end()) return;
  const std::int64_t place = bad - matrix.values.begin();
  refuse("feature {} of {} '{}' is {}; it must be finite", place % matrix.columns + 1, what,
         features.ids.name(static_cast<std::int32_t>(place / matrix.columns)), *bad);
}

std::vector<std::int32_t> feature_rows(const Ids& ids, const SideFeatures& features,
                                       std::string_view what, std::vector<std::string>& warnings) {
  std::vector<std::int32_t> rows = ids.indices_in(features.ids);
  const std::int64_t absent = std::ranges::count(rows, kUnknown);
  if (absent == 0) return rows;
  const std::string_view example =
      ids.name(static_cast<std::int32_t>(std::ranges::find(rows, kUnknown) - rows.begin()));
  require(absent < ids.size(),
          "no {0} of the log, such as '{1}', is among the ids of the {0} features", what, example);
  warnings.push_back(fmt::format(
      "the {0} features have no row for {1} of the {2} {0}s, such as '{3}'; theirs count as 0",
      what, absent, ids.size(), example));
  return rows;
}

SideFeatures merge_side_features(const SideFeatures& kept, const SideFeatures& fresh,
                                 std::string_view what) {
  check_side_features(fresh, what);
  const std::int64_t width = kept.matrix.columns;
  require(fresh.matrix.columns == width,
          "the {} features have width {}, but the model was trained on width {}", what,
          fresh.matrix.columns, width);
  SideFeatures merged = kept;
  for (std::int32_t from = 0; from < fresh.ids.size(); ++from) {
    const std::int32_t to = merged.ids.add(fresh.ids.name(from));
    merged.matrix.values.resize(merged.ids.size() * width);
    std::copy_n(&fresh.matrix.values[from * width], width, &merged.matrix.values[to * width]);
  }
  merged.matrix.rows = merged.ids.size();
  return merged;
}

void put_side_features(ModelWriter& file, const std::string& name, const SideFeatures& features) {
  if (features.matrix.columns == 0) return;
  file.put_ids(name + ".ids", features.ids);
  file.put_value(name + ".width", features.matrix.columns);
  file.put(name + ".values", features.matrix.values);
  put_encoder(file, name + ".encoder", features.encoder);
}

SideFeatures get_side_features(const ModelReader& file, const std::string& name) {
  if (!file.has(name + ".width")) return {};
  SideFeatures features{.ids = file.get_ids(name + ".ids"),
                        .encoder = get_encoder(file, name + ".encoder")};
  FeatureMatrix& matrix = features.matrix;
  matrix.rows = features.ids.size();
  matrix.columns = file.get_value<std::int32_t>(name + ".width");
  const bool fits = features.encoder.columns.empty() || features.encoder.width() == matrix.columns;
  file.verify(matrix.columns > 0 && fits, name + ".width");
  matrix.values = get_finite<float>(file, name + ".values", matrix.rows * matrix.columns);
  return features;
}

}  // namespace detail
}  // namespace tare
