// The Netflix Prize's layout: a line `movie:`, then that movie's lines of `user,rating,date` (the
// training set), `user,date` (the qualifying set) or `user` (the probe).

#include "core/host_memory.hpp"
#include "io/readers.hpp"
#include "io/row_reader.hpp"
#include "io/values.hpp"

namespace tare::detail {
namespace {

std::optional<std::uint32_t> movie_of(std::string_view line) {
  line = trimmed(line);
  return line.ends_with(':') ? parse_integer<std::uint32_t>(line.substr(0, line.size() - 1))
                             : std::nullopt;
}

}  // namespace

bool is_netflix(const FileText& text) { return movie_of(text.line(text.begin())).has_value(); }

Table fill_from_netflix(const FileText& text) {
  const char* first_row = text.begin();
  while (movie_of(text.line(first_row))) first_row = text.next_line(first_row);
  const Index commas = std::ranges::count(text.line(first_row), ',');
  Table table{{{.name = "item"}, {.name = "user"}}};
  if (commas > 1) table.columns.push_back({.name = "rating"});
  if (commas > 0) table.columns.push_back({.name = "time"});
  const Index lines = std::ranges::count(text.view(), '\n') + 1;
  text.require_memory(static_cast<double>(lines * table.columns.size() * sizeof(double)));
  for (Column& column : table.columns) make_room(text.threads(), column.numbers, lines);

  RowReader reader(text, ",");
  std::vector<std::string_view> cells;
  std::optional<std::uint32_t> movie;
  for (const char *at = text.begin(), *next = nullptr; at != text.end(); at = next, cells.clear()) {
    next = reader.read(at, cells);
    if (cells.size() == 1 && (cells[0].empty() || movie_of(cells[0]))) {
      if (!cells[0].empty()) movie = movie_of(cells[0]);
      continue;
    }
    if (cells.size() + 1 != table.columns.size()) {
      text.refuse_at(at, "the row has {} cells, but the first has {}", cells.size(), commas + 1);
    }
    table.columns[0].numbers.push_back(movie.value_or(0));
    for (std::size_t cell = 0; cell < cells.size(); ++cell) {
      Column& column = table.columns[cell + 1];
      column.numbers.push_back(parse_plain_value(cells[cell]));
      if (!std::isnan(column.numbers.back()) || is_missing(cells[cell])) continue;
      refuse("{}, column '{}': {} is not a number or an ISO date", text.place(at), column.name,
             shown(cells[cell]));
    }
  }
  return table;
}

}  // namespace tare::detail
