// Logs, tables, weights and ids from typed columns.

#include "io/frame_columns.hpp"
#include "io/readers.hpp"

namespace tare::detail {
namespace {

Layout layout_with_rows(const FileText& text, const TypedFile& file, Kind kind) {
  require(file.head.rows() > 0 || (kind == Kind::log && text.options().may_be_empty),
          "{} has no rows", text.name());
  return layout_of(file.head, kind);
}

std::vector<int> those_present(std::initializer_list<std::optional<int>> columns) {
  std::vector<int> present;
  for (const std::optional<int> column : columns) {
    if (column) present.push_back(*column);
  }
  return present;
}

// Someone chose to keep categories as such, and whole numbers as text: they are codes. Dates and
// fractions are text only because nothing has parsed them yet.
bool may_be_numbers(const TypedColumn& column, const Ids& levels) {
  if (column.is_untyped || (levels.empty() && column.type.is_text())) return true;
  if (!column.type.is_text()) return false;
  for (std::int32_t level = 0; level < levels.size(); ++level) {
    const std::string_view name = levels.name(level);
    if (!is_missing(name) && name.find_first_not_of("0123456789") != name.npos) return true;
  }
  return false;
}

void fill_from_levels(FrameColumns& source, int at, bool is_text, bool as_numbers, Column& column) {
  Levels levels{source.levels(at)};
  const bool parsed = !is_text && (as_numbers || may_be_numbers(source[at], levels.names)) &&
                      source.parse(at, levels, Use::number_or_text);
  if (!parsed) return set_levels(column, std::move(levels));
  column.numbers.resize(levels.codes.size());
  for (Index row = 0; row < column.size(); ++row) column.numbers[row] = levels.value_at(row);
}

// The columns in the table's order, with the index first.
std::vector<int> table_order(const DataFrame& head) {
  std::vector<int> order;
  for (const bool is_index : {true, false}) {
    for (int at = 0; at < std::ssize(head.columns); ++at) {
      if (head.columns[at].is_index == is_index) order.push_back(at);
    }
  }
  return order;
}

}  // namespace

RatingLog log_of(const FileText& text, const TypedFile& file, Kind kind) {
  const Layout layout = layout_with_rows(text, file, kind);
  const LogColumns columns = find_read_columns(text, layout);
  const auto [user, item, value, time] = columns;
  FrameColumns source(text, file, layout,
                      those_present({user, item, value, time, find_clock_column(layout, time)}));
  text.require_memory(row_bytes(columns) * static_cast<double>(source.rows()));
  Numbered users = source.ids(*user);
  RatingLog log = log_of_pairs(std::move(users), source.ids(*item));
  if (value) log.values = source.floats(*value, kind == Kind::log ? Use::number : Use::weight);
  if (time) source.read_times(*time, log);
  return log;
}

Table table_of(const FileText& text, const TypedFile& file, bool as_numbers) {
  const Layout layout = layout_with_rows(text, file, Kind::table);
  FrameColumns source(text, file, layout, {});
  text.require_memory(static_cast<double>(source.rows()) * layout.width() * sizeof(double));

  const std::vector<int> order = table_order(file.head);
  const auto is_index = [&](int at) { return at < layout.index_columns || source[at].is_index; };
  const int first = *std::ranges::find_if_not(order, is_index);
  const std::vector<bool> kept_as_text = find_text_columns(text, layout, order, first);

  Table table;
  std::vector<int> numeric;
  std::vector<std::size_t> places;
  for (const int at : order) {
    const Cells& type = source[at].type;
    if (kept_as_text[at] || (as_numbers && !is_index(at))) source.require_readable(at);
    if (type.storage == Storage::unreadable) {
      text.warn(fmt::format("{}: the column {} holds lists, structs or the like, and is left out",
                            text.name(), shown(layout.names[at])));
      continue;
    }
    Column& column =
        table.columns.emplace_back(Column{.name = layout.names[at], .is_index = is_index(at)});
    const bool has_words = type.storage == Storage::bits || type.meaning == Meaning::clock;
    if (type.has_numbers() && !kept_as_text[at] && (as_numbers || !has_words)) {
      numeric.push_back(at);
      places.push_back(table.columns.size() - 1);
    } else {
      fill_from_levels(source, at, kept_as_text[at], as_numbers, column);
    }
  }
  if (table.columns.empty()) source.require_readable(first);
  std::vector<std::vector<double>> numbers = source.numbers(numeric);
  for (std::size_t at = 0; at < places.size(); ++at)
    table.columns[places[at]].numbers = std::move(numbers[at]);
  return table;
}

std::array<std::vector<float>, 3> weights_of(const FileText& text, const TypedFile& file) {
  const Layout layout = layout_with_rows(text, file, Kind::weights);
  const auto [main, users, items] = find_weight_columns(text, layout);
  FrameColumns source(text, file, layout, those_present({main, users, items}));
  text.require_memory(static_cast<double>(source.rows()) * sizeof(float));
  const auto read = [&](std::optional<int> column) {
    return column ? source.floats(*column, Use::weight) : std::vector<float>();
  };
  return {read(main), read(users), read(items)};
}

Ids ids_of(const FileText& text, const TypedFile& file) {
  const Layout layout = layout_of(file.head, Kind::ids);
  const int column = find_id_column(text, layout);
  return FrameColumns(text, file, layout, {column}).ids(column).names;
}

}  // namespace tare::detail
