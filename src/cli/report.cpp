#include "report.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "tare/error.hpp"

namespace tare::cli {
namespace {

std::string label_of(std::string key) {
  std::ranges::replace(key, '_', ' ');
  return printable(key);
}

// Counts characters, not the continuation bytes of UTF-8.
std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

std::string number_text(double value) {
  const bool wide = std::abs(value) >= 1e5 && std::abs(value) < 1e15;
  return wide ? fmt::format("{:.0f}", value) : fmt::format("{:.5g}", value);
}

std::string text_of(const Report& value) {
  if (value.is_string()) return printable(value.get<std::string>());
  if (value.is_number_float()) return number_text(value.get<double>());
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (value.is_null()) return "-";
  if (value.is_primitive()) return value.dump();
  std::vector<std::string> parts;
  for (const auto& item : value.items()) {
    parts.push_back((value.is_object() ? label_of(item.key()) + " " : "") + text_of(item.value()));
  }
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", "));
}

bool is_table(const Report& value) {
  return value.is_array() && !value.empty() && value.front().is_object();
}

// `widths` are those of the rows above these. If there are none, the table starts with its header.
std::string table_text(const Report& rows, std::vector<std::size_t>& widths) {
  const int skipped = widths.empty() ? 0 : 1;
  widths.resize(rows.front().size());
  std::vector<std::string> lines(rows.size() + 1);
  for (auto next = widths.begin(); const auto& column : rows.front().items()) {
    std::vector<std::string> cells{label_of(column.key())};
    bool numeric = false;
    for (const Report& row : rows) {
      const Report cell = row.value(column.key(), Report());
      numeric = numeric || cell.is_number();
      cells.push_back(text_of(cell));
    }
    std::size_t& width = *next++;
    width = std::max(width, width_of(std::ranges::max(cells, {}, width_of)));
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(width - width_of(cells[i]), ' ');
      lines[i] += "  " + (numeric ? padding + cells[i] : cells[i] + padding);
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return fmt::format("{}\n", fmt::join(lines.begin() + skipped, lines.end(), "\n"));
}

}  // namespace

std::string as_text(const Report& report) {
  std::size_t width = 0;
  for (const auto& item : report.items()) {
    if (!is_table(item.value())) width = std::max(width, item.key().size());
  }
  std::string text;
  bool after_table = false;
  for (const auto& item : report.items()) {
    const bool table = is_table(item.value());
    if (!text.empty() && (table || after_table)) text += '\n';
    std::vector<std::size_t> widths;
    text += table ? label_of(item.key()) + '\n' + table_text(item.value(), widths)
                  : fmt::format("{:{}}  {}\n", label_of(item.key()), width, text_of(item.value()));
    after_table = table;
  }
  return text;
}

std::string as_json(const Report& report) {
  return report.dump(2, ' ', false, Report::error_handler_t::replace) + '\n';
}

void ItemList::add(Report row) {
  constexpr std::size_t kBatchRows = 4096;
  if (rows_.size() == kBatchRows) {
    const std::string text = take_rows();
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) {
      throw IoError("cannot write to standard output");
    }
  }
  rows_.push_back(std::move(row));
}

std::string ItemList::take_rows() {
  const bool first = !std::exchange(started_, true);
  Report batch{{"items", std::exchange(rows_, Report::array())}};
  if (!json_) return (first ? "items\n" : "") + table_text(batch.front(), widths_);
  const std::string text = as_json(batch);
  const std::size_t begin = first ? 0 : text.find('[') + 1;
  return (first ? "" : ",") + text.substr(begin, text.rfind("\n  ]") - begin);
}

std::string ItemList::finish(const Report& rest) {
  if (started_) return take_rows() + (json_ ? "\n  ]," + as_json(rest).substr(1) : "");
  Report whole{{"items", std::move(rows_)}};
  whole.update(rest);
  return json_ ? as_json(whole) : as_text(whole);
}

Report report_of(const Fields& table) {
  Report report = Report::object();
  for (const Field& field : table) {
    std::string key = field.name;
    std::ranges::replace(key, '.', '_');
    std::visit(
        [&]<class Value>(const Value& value) {
          if constexpr (!std::is_same_v<Value, std::monostate>) report[key] = value;
        },
        field.get());
  }
  return report;
}

double shortest(float value) {
  const std::string text = fmt::format("{}", value);
  double widened = value;
  std::from_chars(text.data(), text.data() + text.size(), widened);
  return widened;
}

std::string printable(std::string_view text) {
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // The C1 controls, in UTF-8.
      safe += fmt::format("\\u{:04x}", next);
      ++i;
    } else if (byte < 0x20 || byte == 0x7f) {
      safe += fmt::format("\\x{:02x}", byte);
    } else {
      safe += text[i];
    }
  }
  return safe;
}

}  // namespace tare::cli
