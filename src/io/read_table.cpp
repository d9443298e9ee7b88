#include <memory>
#include <optional>

#include <fmt/format.h>

#include "io/column_names.hpp"
#include "io/readers.hpp"
#include "io/text_column.hpp"
#include "io/value_columns.hpp"

namespace tare::detail {

namespace {

// The column `weight` must be there, and may be the only one under any name.
std::optional<std::vector<float>> parse_weight_column(const FileText& text, std::string_view name) {
  Sheet sheet(text, InDoubt::header);
  const std::vector<std::string>& names = sheet.layout().names;
  const int first = sheet.layout().has_row_names() ? 1 : 0;
  const std::optional<int> found =
      std::ssize(names) == first + 1 ? first : find_column(names, name);
  const bool is_side = name != "weight";
  if (is_side && (!found || std::ssize(names) == first + 1)) return std::nullopt;
  require(found.has_value(), "{} has no column 'weight'; its columns are {}", text.name(),
          fmt::join(names, ", "));

  text.require_memory(static_cast<double>(sheet.slots()) * sizeof(float));
  Slots<float> weights(sheet);
  ValueColumns value_columns(sheet);
  ValueColumn& column = value_columns.add(*found, Use::number);
  do {
    sheet.scan([&](const Block& block) {
      const std::vector<double> values = column.read(block);
      const std::span<float> out = weights.of(block.number);
      for (Index row = 0; row < std::ssize(values); ++row) {
        const double weight = values[row];
        if (!(weight >= 0 && fits_float(weight))) {
          refuse("{}: the weight is {}", sheet.place(block.starts[row], *found),
                 std::isnan(weight) ? "missing"
                 : weight < 0       ? "negative"
                                    : "too large");
        }
        out[row] = static_cast<float>(weight);
      }
    });
  } while (value_columns.resolve_doubts());
  if (!is_side) sheet.report_warnings();
  return std::move(weights).rows();
}

}  // namespace

Table parse_table(const FileText& text) {
  Sheet sheet(text, InDoubt::header);
  const int width = sheet.layout().width();
  text.require_memory(static_cast<double>(sheet.slots()) * width * sizeof(double));

  std::vector<bool> kept_as_text(width);
  for (const std::string& name : text.options().text_columns) {
    if (const auto column = find_column(sheet.layout().names, name)) kept_as_text[*column] = true;
  }
  ValueColumns value_columns(sheet);
  std::vector<ValueColumn*> values(width);
  for (int at = 0; at < width; ++at) {
    if (!kept_as_text[at]) values[at] = &value_columns.add(at, Use::number_or_text);
  }

  Table table{std::vector<Column>(width)};
  std::vector<std::unique_ptr<TextColumn>> texts(width);
  std::vector<std::unique_ptr<Slots<double>>> numbers(width);
  do {
    for (int at = 0; at < width; ++at) {
      texts[at].reset();
      numbers[at].reset();
      if (values[at] != nullptr && values[at]->spelling) {
        numbers[at] = std::make_unique<Slots<double>>(sheet);
      } else {
        texts[at] = std::make_unique<TextColumn>(sheet, at, TextColumn::Missing::is_unknown);
      }
    }
    sheet.scan([&](const Block& block) {
      for (int at = 0; at < width; ++at) {
        if (texts[at]) {
          texts[at]->read(block);
        } else {
          values[at]->read(block, numbers[at]->of(block.number).data());
        }
      }
    });
  } while (value_columns.resolve_doubts());

  for (int at = 0; at < width; ++at) {
    Column& column = table.columns[at] = {.name = sheet.layout().names[at]};
    if (texts[at]) {
      column.type = ColumnType::text;
      column.levels = std::move(*texts[at]).finish(column.codes);
    } else {
      column.numbers = std::move(*numbers[at]).rows();
    }
  }
  sheet.report_warnings();
  const auto holds_its_name = [](const Column& column) {
    return column.levels.find(column.name) != kUnknown;
  };
  if (std::ranges::all_of(table.columns, holds_its_name)) sheet.warn_of_repeated_header();
  return table;
}

std::vector<float> parse_weights(const FileText& text) {
  return parse_weight_column(text, "weight").value_or(std::vector<float>());
}

LogWeights parse_log_weights(const FileText& text) {
  std::vector<float> weights = parse_weights(text);
  const auto side = [&](std::string_view name) {
    std::optional<std::vector<float>> column = parse_weight_column(text, name);
    return column && text.team().any(*column != weights) ? Array(std::move(*column))
                                                         : Array<float>();
  };
  LogWeights all{.user_weights = side("user_weight"), .item_weights = side("item_weight")};
  all.weights = Array(std::move(weights));
  return all;
}

}  // namespace tare::detail
