#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "tare/features.hpp"

#include "core/checks.hpp"
#include "core/moments.hpp"
#include "data/column_choice.hpp"
#include "data/column_index.hpp"
#include "data/columns.hpp"
#include "data/features/side_features.hpp"
#include "parallel/team.hpp"

namespace tare {
namespace {

using detail::as_levels;
using detail::ColumnIndex;
using detail::require;
using detail::Tables;
using detail::Team;

bool has_numbers(const Column& column) {
  return std::ranges::any_of(column.numbers, [](double value) { return !std::isnan(value); });
}

const Column& checked_column(const ColumnIndex& index, const std::string& name,
                             std::int64_t first_row) {
  const Table& table = index.table();
  const Column& column = index.at(name);
  require(column.size() == table.rows(), "column '{}' has {} cells, and the first column has {}",
          column.name, column.size(), table.rows());
  for (std::int64_t row = 0; row < std::ssize(column.numbers); ++row) {
    require(!std::isinf(column.numbers[row]), "column '{}' is infinite in row {}", name,
            first_row + row + 1);
  }
  for (const std::int32_t code : column.codes) {
    require(code >= kUnknown && code < column.levels.size(), "column '{}' has no level {}", name,
            code);
  }
  return column;
}

std::vector<std::string> chosen_columns(const Team& team, const Tables& tables,
                                        const FeatureOptions& options) {
  if (options.columns.empty())
    return detail::shared_columns(team, tables, options.leave_out).columns;
  const ColumnIndex index(tables.front());
  std::vector<std::string> names;
  std::set<const Column*> chosen;
  for (const std::string& wanted : options.columns) {
    const Column& column = index.at(wanted);
    require(chosen.insert(&column).second, "column '{}' is chosen twice", column.name);
    names.push_back(column.name);
  }
  return names;
}

// The values in a cell, without the spaces around them. With no separator, the cell itself.
std::vector<std::string_view> values_in(std::string_view cell, std::string_view separator) {
  if (separator.empty()) return {cell};
  std::vector<std::string_view> values;
  for (std::size_t begin = 0; begin < cell.size();) {
    const std::size_t end = std::min(cell.find(separator, begin), cell.size());
    std::string_view value = cell.substr(begin, end - begin);
    while (value.starts_with(' ')) value.remove_prefix(1);
    while (value.ends_with(' ')) value.remove_suffix(1);
    if (!value.empty()) values.push_back(value);
    begin = end + separator.size();
  }
  return values;
}

std::set<std::string> values_in(const std::set<std::string>& cells, std::string_view separator) {
  std::set<std::string> values;
  for (const std::string& cell : cells) {
    for (const std::string_view value : values_in(cell, separator)) values.emplace(value);
  }
  return values;
}

// Commas and semicolons also occur in names, whose parts do not recur as those of lists do.
std::string separator_of(const std::set<std::string>& cells, std::string_view given) {
  if (!given.empty()) return std::string(given == "none" ? "" : given);
  const auto has_bar = [](const std::string& cell) { return cell.find('|') != std::string::npos; };
  if (std::ranges::any_of(cells, has_bar)) return "|";
  for (const char* separator : {";", ","}) {
    if (values_in(cells, separator).size() < cells.size()) return separator;
  }
  return {};
}

// These two return whether the column varies.

bool learn_levels(const Team& team, const std::vector<const Column*>& parts,
                  std::string_view separator, EncodedColumn& encoded) {
  std::set<std::string> levels;
  for (const Column* part : parts) {
    const Column text = as_levels(*part);
    std::vector<bool> used(text.levels.size());
    for (const std::int32_t code : text.codes) {
      if (code == kUnknown) {
        encoded.marks_missing = true;
      } else if (!used[code]) {
        used[code] = true;
        levels.emplace(text.levels.name(code));
      }
    }
  }
  encoded.marks_missing = team.any(encoded.marks_missing);
  encoded.separator = separator_of(levels, separator);
  encoded.levels = detail::sorted_levels(team, values_in(levels, encoded.separator));
  return encoded.width() > 1;
}

bool learn_scale(const Team& team, const std::vector<const Column*>& parts, bool standardize,
                 EncodedColumn& encoded) {
  detail::RunningMoments moments;
  for (const Column* part : parts) {
    for (const double value : part->numbers) {
      if (std::isnan(value)) {
        encoded.marks_missing = true;
      } else {
        moments.add(value);
      }
    }
  }
  encoded.marks_missing = team.any(encoded.marks_missing);
  moments = team.sum(moments);
  const double variance = moments.variance();
  require(std::isfinite(variance), "column '{}' has values too large to square", encoded.name);
  encoded.fill = moments.mean();
  if (standardize) encoded.mean = moments.mean();
  if (standardize && variance > 0) encoded.deviation = std::sqrt(variance);
  return variance > 0 || (encoded.marks_missing && !moments.empty());
}

// These two fill one column's features, whose first is at `out`, and count the cells not met
// before.

std::int64_t encode_levels(const EncodedColumn& encoded, const Column& column, float* out,
                           std::int64_t stride) {
  const Column text = as_levels(column);
  // The features of each distinct cell, and last those of a missing one.
  std::vector<std::vector<std::int32_t>> features(text.levels.size());
  for (std::int32_t code = 0; code < text.levels.size(); ++code) {
    for (const std::string_view value : values_in(text.levels.name(code), encoded.separator)) {
      features[code].push_back(encoded.levels.find(value));
    }
  }
  features.push_back({encoded.marks_missing ? encoded.levels.size() : kUnknown});
  std::int64_t unmet = 0;
  for (std::int64_t row = 0; row < text.size(); ++row) {
    const auto& cell = text.codes[row] == kUnknown ? features.back() : features[text.codes[row]];
    for (const std::int32_t feature : cell) {
      if (feature != kUnknown) out[row * stride + feature] = 1;
    }
    unmet += std::ranges::count(cell, kUnknown) > 0 ? 1 : 0;
  }
  return unmet;
}

std::int64_t encode_numbers(const EncodedColumn& encoded, const Column& column, float* out,
                            std::int64_t stride, std::int64_t first_row) {
  require(column.type == ColumnType::number, "column '{}' has text where numbers are expected",
          column.name);
  std::int64_t unmet = 0;
  for (std::int64_t row = 0; row < column.size(); ++row) {
    const bool missing = std::isnan(column.numbers[row]);
    const double value =
        ((missing ? encoded.fill : column.numbers[row]) - encoded.mean) / encoded.deviation;
    require(std::abs(value) <= std::numeric_limits<float>::max(),
            "column '{}' is too large for a float in row {}", column.name, first_row + row + 1);
    out[row * stride] = static_cast<float>(value);
    if (missing && encoded.marks_missing) out[row * stride + 1] = 1;
    if (missing && !encoded.marks_missing) ++unmet;
  }
  return unmet;
}

FeatureEncoder learn_encoding(const Team& team, const Tables& tables, const FeatureOptions& options,
                              std::string_view separator = "none") {
  check_fields(options);
  require(!tables.empty(), "there is no table to learn an encoding from");
  const std::vector<ColumnIndex> indices(tables.begin(), tables.end());
  std::set<std::string> categorical;
  for (const std::string& name : options.categorical) {
    categorical.insert(indices.front().at(name).name);
  }
  std::vector<std::int64_t> first_rows;
  first_rows.reserve(tables.size());
  for (const Table& table : tables) first_rows.push_back(team.share(table.rows()).first);
  FeatureEncoder encoder;
  for (const std::string& name : chosen_columns(team, tables, options)) {
    std::vector<const Column*> parts;
    parts.reserve(tables.size());
    for (std::size_t at = 0; at < tables.size(); ++at) {
      parts.push_back(&checked_column(indices[at], name, first_rows[at]));
    }
    const bool text =
        std::ranges::any_of(parts, [](auto* p) { return p->type == ColumnType::text; });
    const bool numbers =
        team.any(std::ranges::any_of(parts, [](auto* p) { return has_numbers(*p); }));
    require(!text || !numbers || categorical.contains(name),
            "column '{}' has text in one table and numbers in another; fix it, or make it "
            "`categorical`",
            name);
    EncodedColumn encoded{.name = name, .categorical = text || categorical.contains(name)};
    const bool varies = encoded.categorical
                            ? learn_levels(team, parts, separator, encoded)
                            : learn_scale(team, parts, options.standardize, encoded);
    require(encoded.levels.size() <= options.max_levels,
            "column '{}' has {} levels; leave it out if it is an id, or raise `max_levels` from {}",
            name, encoded.levels.size(), options.max_levels);
    if (varies || !options.standardize) encoder.columns.push_back(std::move(encoded));
  }
  return encoder;
}

FeatureMatrix encode_share(const Team& team, const FeatureEncoder& encoder, const Table& table) {
  FeatureMatrix matrix{.rows = table.rows(), .columns = encoder.width()};
  matrix.values.resize(matrix.rows * matrix.columns);
  const std::int64_t first_row = team.share(matrix.rows).first;
  const ColumnIndex index(table);
  std::int32_t first = 0;
  for (const EncodedColumn& encoded : encoder.columns) {
    const Column& column = checked_column(index, encoded.name, first_row);
    std::int64_t unmet = 0;
    if (matrix.rows > 0) {
      float* out = matrix.values.data() + first;
      unmet = encoded.categorical ? encode_levels(encoded, column, out, matrix.columns)
                                  : encode_numbers(encoded, column, out, matrix.columns, first_row);
    }
    unmet = team.sum(unmet);
    if (unmet > 0) {
      matrix.warnings.push_back(fmt::format(
          "column '{}' has {} {}", encoded.name, unmet,
          encoded.categorical ? "cells with a level that was not met in fitting; they count as none"
                              : "missing cells, and had none in fitting; they count as its mean"));
    }
    first += encoded.width();
  }
  return matrix;
}

}  // namespace

std::int32_t FeatureEncoder::width() const {
  std::int32_t total = 0;
  for (const EncodedColumn& column : columns) total += column.width();
  return total;
}

std::vector<std::string> FeatureEncoder::names() const {
  std::vector<std::string> all;
  for (const EncodedColumn& column : columns) {
    if (!column.categorical) all.push_back(column.name);
    for (std::int32_t level = 0; level < column.levels.size(); ++level) {
      all.push_back(fmt::format("{}={}", column.name, column.levels.name(level)));
    }
    if (column.marks_missing) all.push_back(column.name + " is missing");
  }
  return all;
}

FeatureEncoder fit_encoder(const Tables& tables, const FeatureOptions& options) {
  return learn_encoding(Team(), tables, options);
}

FeatureEncoder detail::fit_list_encoder(const Table& table, const FeatureOptions& options,
                                        std::string_view separator) {
  return learn_encoding(Team(), {table}, options, separator);
}

FeatureEncoder fit_encoder(Context& context, const Tables& tables, const FeatureOptions& options) {
  const Team team = detail::team_of(context);
  return team.together([&] { return learn_encoding(team, tables, options); });
}

FeatureMatrix encode(const FeatureEncoder& encoder, const Table& table) {
  return encode_share(Team(), encoder, table);
}

FeatureMatrix encode(Context& context, const FeatureEncoder& encoder, const Table& table) {
  const Team team = detail::team_of(context);
  return team.together([&] { return encode_share(team, encoder, table); });
}

}  // namespace tare
