// Logs, tables, weights and ids from separated cells.

#include <span>

#include "core/host_arrays.hpp"
#include "io/numbering.hpp"
#include "io/readers.hpp"
#include "io/value_columns.hpp"

namespace tare::detail {
namespace {

// A column of ids or levels. A missing cell is `kUnknown` in a table, and is refused elsewhere.
class TextColumn {
 public:
  TextColumn(const Sheet& sheet, int column) : sheet_(sheet), column_(column), numbering_(sheet) {}

  void read(const Block& block) {
    const std::span keys = numbering_.keys_of(block);
    const bool small = read_small_integers(block, column_, numbering_.limit(), keys.data());
    const Numbering::Words words = small ? Numbering::Words() : words_of(block, keys);
    numbering_.add(block, small ? nullptr : &words,
                   [&](Index row) { return std::string(block.cell(row, column_)); });
  }

  // These two follow a scan, and are collective.
  Numbered levels() && { return std::move(numbering_).finish(); }

  Numbered ids() && {
    Numbered found = std::move(numbering_).finish();
    const FileText& text = sheet_.text();
    const std::vector<std::string>& names = sheet_.layout().names;
    if (std::ranges::count(find_columns(names, text.options().text_columns), column_) == 0) {
      found.names = with_whole_numbers(std::move(found.names), text.name(), names[column_]);
    }
    return found;
  }

 private:
  Numbering::Words words_of(const Block& block, std::span<const std::int32_t> keys) const {
    Numbering::Words words;
    const bool literal = sheet_.text().options().literal_na;
    words.bytes.reserve(keys.size());
    words.rows.reserve(keys.size());
    for (Index row = 0; row < std::ssize(keys); ++row) {
      const std::string_view cell = block.cell(row, column_);
      if (keys[row] != kUnknown) continue;
      if (literal ? cell.empty() : is_missing(cell)) {
        if (sheet_.layout().kind == Kind::table) continue;
        refuse(
            "{}: the id is missing{}", sheet_.place(sheet_.position(block, row), column_),
            cell.empty() ? "" : fmt::format("; give `literal_na=true` if {} is one", shown(cell)));
      }
      words.bytes.push_back(cell);
      words.rows.push_back(row);
    }
    return words;
  }

  const Sheet& sheet_;
  int column_;
  Numbering numbering_;
};

}  // namespace

// pandas writes 7.0 in a column that had a gap, R 1e+05, and NumPy 7.000000000000000000e+00.
std::optional<Index> whole_number_of(std::string_view id) {
  const bool padded = id.size() > 1 && id[0] == '0' && is_digit(id[1]);
  if (padded || (!id.ends_with(".0") && id.find("e+") == id.npos)) return std::nullopt;
  const double number = parse_number(id);
  if (number != std::trunc(number) || std::abs(number) >= 0x1p53) return std::nullopt;
  return static_cast<Index>(number);
}

Ids with_whole_numbers(Ids ids, std::string_view file, std::string_view column) {
  std::int32_t first = 0;
  while (first < ids.size() && !whole_number_of(ids.name(first))) ++first;
  if (first == ids.size()) return ids;
  Ids plain;
  for (std::int32_t at = 0; at < ids.size(); ++at) {
    const std::optional<Index> whole = whole_number_of(ids.name(at));
    const std::int32_t same = plain.add(whole ? std::to_string(*whole) : ids.name(at));
    require(
        same == at,
        "{}: {} and {} may be one id; write them alike, or give `text_columns={}` if they are two",
        file, shown(ids.name(same)), shown(ids.name(at)), column);
  }
  return plain;
}

RatingLog parse_log(const FileText& text, Kind kind) {
  require(!looks_like_libsvm(text), "{} is a libsvm file, and {} is needed", text.name(),
          kind == Kind::log ? "a log of users and items" : "a list of edges");
  const bool may_be_empty = kind == Kind::log && text.options().may_be_empty;
  if (may_be_empty && text.view().find_first_not_of(" \t\r\n") == std::string_view::npos) return {};
  Sheet sheet(text, detect_layout(text, kind));
  if (may_be_empty && sheet.layout().body >= sheet.layout().end) return {};
  const LogColumns columns = find_read_columns(text, sheet.layout());
  text.require_memory(row_bytes(columns) * static_cast<double>(sheet.slots()));
  ValueColumns value_columns(sheet);
  std::optional<FloatColumn> values;
  std::optional<TimeColumn> times;
  if (const std::optional<int> value = columns[value_role]) {
    value_columns.add(values.emplace(sheet, *value, kind == Kind::log ? Use::number : Use::weight));
  }
  const auto cell = [&](const BlockVisit& block, Index row, int column) {
    return sheet.cells_of(block).cell(row, column);
  };
  if (columns[time_role]) value_columns.add(times.emplace(sheet, *columns[time_role], cell));

  std::optional<TextColumn> users;
  std::optional<TextColumn> items;
  do {
    users.emplace(sheet, *columns[user_role]);
    items.emplace(sheet, *columns[item_role]);
    sheet.scan([&](const Block& block) {
      users->read(block);
      items->read(block);
      value_columns.read(block);
    });
  } while (value_columns.resolve_doubts());

  Numbered user = std::move(*users).ids();
  RatingLog log = log_of_pairs(std::move(user), std::move(*items).ids());
  if (values) log.values = std::move(*values).finish();
  if (times) std::move(*times).finish(log, /*may_be_days=*/true);
  const std::vector<std::string>& names = sheet.layout().names;
  sheet.require_one_header(log.user_ids.find(names[*columns[user_role]]) != kUnknown &&
                           log.item_ids.find(names[*columns[item_role]]) != kUnknown);
  return log;
}

Table parse_table(const FileText& text) {
  Sheet sheet(text, detect_layout(text, Kind::table));
  const Layout& layout = sheet.layout();
  const int width = layout.width();
  text.require_memory(static_cast<double>(sheet.slots()) * width * sizeof(double));

  const std::vector<bool> kept_as_text =
      find_text_columns(text, layout, count_up<int>(width), layout.index_columns);
  ValueColumns value_columns(sheet);
  std::vector<ValueColumn*> values(width);
  for (int at = 0; at < width; ++at) {
    if (!kept_as_text[at]) values[at] = &value_columns.add(at, Use::number_or_text);
  }

  std::vector<std::optional<TextColumn>> texts(width);
  std::vector<std::optional<Slots<double>>> numbers(width);
  do {
    for (int at = 0; at < width; ++at) {
      numbers[at].reset();
      if (values[at] != nullptr && values[at]->spelling) {
        numbers[at].emplace(sheet);
      } else {
        texts[at].emplace(sheet, at);
      }
    }
    sheet.scan([&](const Block& block) {
      for (int at = 0; at < width; ++at) {
        if (texts[at]) texts[at]->read(block);
        if (numbers[at]) values[at]->read(block, numbers[at]->of(block.number).data());
      }
    });
  } while (value_columns.resolve_doubts());

  Table table{std::vector<Column>(width)};
  for (int at = 0; at < width; ++at) {
    Column& column =
        table.columns[at] = {.name = layout.names[at], .is_index = at < layout.index_columns};
    if (texts[at]) {
      set_levels(column, std::move(*texts[at]).levels());
    } else {
      column.numbers = std::move(*numbers[at]).rows();
    }
  }
  sheet.require_one_header(std::ranges::all_of(table.columns, [](const Column& column) {
    return column.is_index || column.levels.find(column.name) != kUnknown;
  }));
  return table;
}

std::array<std::vector<float>, 3> parse_weights(const FileText& text) {
  Sheet sheet(text, detect_layout(text, Kind::weights));
  const auto columns = find_weight_columns(text, sheet.layout());
  text.require_memory(static_cast<double>(sheet.slots()) * sizeof(float));
  ValueColumns value_columns(sheet);
  std::array<std::optional<FloatColumn>, 3> weights;
  for (std::size_t at = 0; at < weights.size(); ++at) {
    if (columns[at]) value_columns.add(weights[at].emplace(sheet, *columns[at], Use::weight));
  }
  do {
    sheet.scan([&](const Block& block) { value_columns.read(block); });
  } while (value_columns.resolve_doubts());
  const auto finish = [&](int at) {
    return weights[at] ? std::move(*weights[at]).finish() : std::vector<float>();
  };
  return {finish(0), finish(1), finish(2)};
}

Ids parse_ids(const FileText& text) {
  if (trimmed(text.view()).empty()) return {};
  Sheet sheet(text, detect_layout(text, Kind::ids));
  TextColumn ids(sheet, find_id_column(text, sheet.layout()));
  sheet.scan_blocks(0, sheet.blocks(),
                    [&](const BlockVisit& block) { ids.read(sheet.cells_of(block)); });
  return std::move(ids).ids().names;
}

}  // namespace tare::detail
