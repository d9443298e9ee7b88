// Weka's ARFF: `@attribute name type` lines, `@data`, and rows that list every cell or, in braces,
// the `index value` pairs that are not zero.

#include <vector>

#include "io/readers.hpp"
#include "io/values.hpp"

namespace tare::detail {
namespace {

bool take_keyword(std::string_view& line, std::string_view keyword) {
  if (lowered(line.substr(0, keyword.size())) != keyword) return false;
  line = trimmed(line.substr(keyword.size()));
  return true;
}

// Takes a quoted value, or the text before one of `stops`, and then the stop, off the front.
std::string take_value(std::string_view& line, std::string_view stops) {
  line = trimmed(line);
  std::string value;
  std::size_t at = 0;
  if (line.starts_with('\'') || line.starts_with('"')) {
    for (at = 1; at < line.size() && line[at] != line[0]; ++at) {
      if (line[at] == '\\' && at + 1 < line.size()) ++at;
      value += line[at];
    }
  }
  const std::size_t stop = std::min(line.find_first_of(stops, at), line.size());
  if (at == 0) value = trimmed(line.substr(0, stop));
  line.remove_prefix(std::min(stop + 1, line.size()));
  return value;
}

// The line at `at`, or nothing for a comment.
std::string_view content_of(const FileText& text, const char* at) {
  const std::string_view line = trimmed(text.line(at));
  return line.starts_with('%') ? "" : line;
}

std::vector<std::string> cells_of(const FileText& text, const char* at,
                                  const std::vector<std::string>& zeros) {
  std::string_view line = content_of(text, at);
  std::vector<std::string> cells;
  if (!line.starts_with('{')) {
    while (!line.empty()) cells.push_back(take_value(line, ","));
    return cells;
  }
  if (!line.ends_with('}')) text.refuse_at(at, "a brace opens here and is never closed");
  cells = zeros;
  for (line = trimmed(line.substr(1, line.size() - 2)); !line.empty();) {
    const std::string_view word = take_word(line);
    const auto index = parse_integer<std::size_t>(word);
    if (!index || *index >= cells.size()) {
      text.refuse_at(at, "{} is not the index of one of the {} attributes", shown(word),
                     cells.size());
    }
    cells[*index] = take_value(line, ",");
  }
  return cells;
}

}  // namespace

bool is_arff(const FileText& text) {
  const char* at = text.begin();
  while (at != text.end() && content_of(text, at).empty()) at = text.next_line(at);
  std::string_view line = content_of(text, at);
  return lowered(take_word(line)) == "@relation";
}

Table fill_from_arff(const FileText& text) {
  Table table;
  std::vector<std::string> zeros;  // What a sparse row leaves out: 0, or the first level.
  const char* at = text.begin();
  for (std::string_view line; !take_keyword(line, "@data"); at = text.next_line(at)) {
    require(at != text.end(), "{} has no @data line", text.name());
    line = content_of(text, at);
    if (!take_keyword(line, "@attribute")) continue;
    Column& column = table.columns.emplace_back(Column{.name = take_value(line, " \t")});
    line = trimmed(line);
    const bool numeric = take_keyword(line, "numeric") || take_keyword(line, "real") ||
                         take_keyword(line, "integer");
    if (!numeric) column.type = ColumnType::text;
    zeros.push_back(take_keyword(line, "{") ? take_value(line, ",}") : "0");
  }
  require(!zeros.empty(), "{} has no @attribute line", text.name());
  text.require_memory(
      static_cast<double>(std::count(at, text.end(), '{') * zeros.size() * sizeof(double)));

  for (; at != text.end(); at = text.next_line(at)) {
    const std::vector<std::string> cells = cells_of(text, at, zeros);
    if (!cells.empty() && cells.size() != zeros.size()) {
      text.refuse_at(at, "the row has {} cell{}, but there are {} attributes", cells.size(),
                     cells.size() == 1 ? "" : "s", zeros.size());
    }
    for (std::size_t cell = 0; cell < cells.size(); ++cell) {
      Column& column = table.columns[cell];
      if (column.type == ColumnType::text) {
        column.codes.push_back(is_missing(cells[cell]) ? kUnknown : column.levels.add(cells[cell]));
      } else if (std::isnan(column.numbers.emplace_back(parse_number(cells[cell]))) &&
                 !is_missing(cells[cell])) {
        text.refuse_at(at, "{} is not a number", shown(cells[cell]));
      }
    }
  }
  return table;
}

}  // namespace tare::detail
