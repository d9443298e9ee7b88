// Logs, tables, weights and ids from separated cells.

#include <span>

#include "data/shares.hpp"
#include "io/numbering.hpp"
#include "io/readers.hpp"
#include "io/value_columns.hpp"

namespace tare::detail {
namespace {

// These two convert the cells if none is unusual, and return whether none is.

TARE_FOR_EACH_VECTOR_WIDTH bool cast_all(std::span<const double> cells, double low, float* out) {
  std::int64_t unusual = 0;
  for (const double cell : cells) unusual |= ((cell >= low) & (cell < kLargestFloat)) ? 0 : -1;
  if (unusual != 0) return false;
  for (const double cell : cells) *out++ = static_cast<float>(cell);
  return true;
}

// A whole number below 2^52 is the low bits of its sum with that, and any other is rounded by it.
TARE_FOR_EACH_VECTOR_WIDTH bool cast_all(std::span<const double> cells, double low,
                                         std::int64_t* out) {
  std::int64_t unusual = 0;
  for (const double cell : cells) {
    const double sum = cell + 0x1p52;
    unusual |= ((cell >= low) & (cell < kLatestSecond) & (sum - 0x1p52 == cell)) ? 0 : -1;
    *out++ = std::bit_cast<std::int64_t>(sum) ^ std::bit_cast<std::int64_t>(0x1p52);
  }
  return unusual == 0;
}

// A column of values, weights or times, which may be absent. Its cells are all there or, in a log,
// all missing.
template <class T>
class NumberColumn {
 public:
  NumberColumn(const Sheet& sheet, ValueColumns& columns, std::optional<int> column, Use use)
      : sheet_(sheet), column_(column ? &columns.add(*column, use) : nullptr) {
    if (column) values_.emplace(sheet);
    if (use != Use::time) return;
    clock_ = find_clock_column(sheet.layout(), column);
    nanoseconds_.resize(sheet.blocks());
  }

  void read(const Block& block) {
    if (!values_) return;
    const std::span<T> out = values_->of(block.number);
    std::vector<double> cells(out.size());
    if (!column_->read(block, cells.data()) || cells.empty()) return;
    if (column_->use == Use::time) complete_times(block, cells);
    const double low = column_->use == Use::number ? -kLargestFloat : 0;
    if (!std::ranges::all_of(cells, [](double cell) { return std::isnan(cell); }))
      any_present_ = true;
    if (cast_all(cells, low, out.data())) return;
    for (Index row = 0; row < block.rows(); ++row) {
      if (std::isnan(cells[row])) {
        keep_earlier(first_missing_, block.starts[row]);
      } else {
        out[row] = convert(block, row, cells[row], low);
      }
    }
  }

  std::vector<T> finish() {
    if (!values_) return {};
    const bool needed = column_->use == Use::weight;
    if (!sheet_.text().team().any(any_present_) && !needed) return {};
    if (const char* missing = sheet_.text().earliest(first_missing_)) {
      refuse_missing(sheet_.place(missing, column_->column), column_->use);
    }
    return std::move(*values_).rows();
  }

  // Empty if all the file's times are whole seconds.
  std::vector<std::int32_t> nanoseconds() {
    const auto is_empty = [](const std::vector<std::int32_t>& part) { return part.empty(); };
    if (!sheet_.text().team().any(!std::ranges::all_of(nanoseconds_, is_empty))) return {};
    std::vector<std::int32_t> all;
    all.reserve(sheet_.rows());
    for (Index block = 0; block < sheet_.blocks(); ++block) {
      nanoseconds_[block].resize(sheet_.rows_in(block));
      all.insert(all.end(), nanoseconds_[block].begin(), nanoseconds_[block].end());
    }
    return all;
  }

 private:
  std::string_view name() const { return name_of(column_->use); }

  // Turns a spreadsheet's days into seconds, and adds times of day from a column of their own.
  void complete_times(const Block& block, std::span<double> times) {
    nanoseconds_[block.number].clear();
    if (sheet_.text().options().times_in == TimesIn::days && !is_date(*column_->spelling)) {
      for (double& time : times) time = seconds_of_day_number(time);
    }
    for (Index row = 0; clock_ && row < block.rows(); ++row) {
      const std::string_view cell = block.cell(row, *clock_);
      const double seconds = parse_clock(cell);
      if (std::isnan(seconds)) {
        refuse("{}: {} is not a time of day", sheet_.place(block.starts[row], *clock_),
               shown(cell));
      }
      times[row] += seconds;
    }
  }

  T convert(const Block& block, Index row, double value, double low) {
    if constexpr (std::is_integral_v<T>) {
      const Moment moment = moment_of(value, block.cell(row, column_->column));
      if (moment.nanoseconds != 0) {
        nanoseconds_[block.number].resize(block.rows());
        nanoseconds_[block.number][row] = moment.nanoseconds;
      }
      return moment.seconds;
    } else {
      if (fits_float(value) && (low < 0 || value >= 0)) return static_cast<float>(value);
      refuse("{}: the {} is {}", sheet_.place(block.starts[row], column_->column), name(),
             fits_float(value) ? "negative" : "too large");
    }
  }

  const Sheet& sheet_;
  ValueColumn* column_;
  std::optional<int> clock_;
  std::optional<Slots<T>> values_;
  std::vector<std::vector<std::int32_t>> nanoseconds_;  // Of each block; empty if all are 0.
  std::atomic<bool> any_present_ = false;
  std::atomic<const char*> first_missing_ = nullptr;
};

// A column of ids or levels. A missing cell is `kUnknown` in a table, and is refused elsewhere.
class TextColumn {
 public:
  TextColumn(const Sheet& sheet, int column)
      : sheet_(sheet), column_(column), keys_(sheet), numbering_(sheet.text(), sheet.blocks()) {}

  void read(const Block& block) {
    const std::span keys = keys_.of(block.number);
    const bool small =
        read_small_integers(block, column_, Numbering::limit_for(sheet_.slots()), keys.data());
    const Numbering::Words words = small ? Numbering::Words() : words_of(block, keys);
    numbering_.add(block.number, block.worker, keys, small ? nullptr : &words,
                   [&](Index row) { return std::string(block.cell(row, column_)); });
  }

  // After a scan: sets `codes` to the rows' numbers, and returns the distinct cells of the whole
  // file. Collective.
  Ids finish(std::vector<std::int32_t>& codes) && {
    Ids ids = std::move(numbering_).finish();
    codes = std::move(keys_).rows();
    unify(sheet_.text().team(), sheet_.text().threads(), ids, codes);
    return ids;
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
            "{}: the id is missing{}", sheet_.place(block.starts[row], column_),
            cell.empty() ? "" : fmt::format("; give `literal_na=true` if {} is one", shown(cell)));
      }
      words.bytes.push_back(cell);
      words.rows.push_back(row);
    }
    return words;
  }

  const Sheet& sheet_;
  int column_;
  Slots<std::int32_t> keys_;
  Numbering numbering_;
};

// Those of a column, unless `text_columns` keeps it as it is written.
Ids finish_ids(const Sheet& sheet, int column, TextColumn& cells,
               std::vector<std::int32_t>& codes) {
  Ids ids = std::move(cells).finish(codes);
  const auto as_text = find_columns(sheet.layout().names, sheet.text().options().text_columns);
  if (std::ranges::count(as_text, column) > 0) return ids;
  return with_whole_numbers(std::move(ids), sheet.text().name(), sheet.layout().names[column]);
}

}  // namespace

// A spreadsheet counts days, and these are its years 1990 to 2050.
void require_no_day_numbers(const FileText& text, const std::vector<std::int64_t>& times) {
  const auto is_day_number = [](std::int64_t time) { return time > 32'874 && time < 54'789; };
  require(text.options().times_in != TimesIn::automatic || !text.team().any(!times.empty()) ||
              text.team().any(!std::ranges::all_of(times, is_day_number)),
          "{}: the times may be a spreadsheet's day numbers; give `times_in=days` or "
          "`times_in=seconds`",
          text.name());
}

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
  LogColumns columns = find_log_columns(text, sheet.layout());
  if (text.options().ignore_values) columns[value_role].reset();
  const double row_bytes = 8 + (columns[value_role] ? 4 : 0) + (columns[time_role] ? 8 : 0);
  text.require_memory(row_bytes * static_cast<double>(sheet.slots()));
  ValueColumns value_columns(sheet);
  NumberColumn<float> values(sheet, value_columns, columns[value_role],
                             kind == Kind::log ? Use::number : Use::weight);
  NumberColumn<std::int64_t> times(sheet, value_columns, columns[time_role], Use::time);

  std::optional<TextColumn> users;
  std::optional<TextColumn> items;
  do {
    users.emplace(sheet, *columns[user_role]);
    items.emplace(sheet, *columns[item_role]);
    sheet.scan([&](const Block& block) {
      users->read(block);
      items->read(block);
      values.read(block);
      times.read(block);
    });
  } while (value_columns.resolve_doubts());

  RatingLog log{
      .values = values.finish(), .times = times.finish(), .nanoseconds = times.nanoseconds()};
  log.user_ids = finish_ids(sheet, *columns[user_role], *users, log.users);
  log.item_ids = finish_ids(sheet, *columns[item_role], *items, log.items);
  const std::vector<std::string>& names = sheet.layout().names;
  sheet.require_one_header(log.user_ids.find(names[*columns[user_role]]) != kUnknown &&
                           log.item_ids.find(names[*columns[item_role]]) != kUnknown);
  require_no_day_numbers(text, log.times);
  return log;
}

Table parse_table(const FileText& text) {
  Sheet sheet(text, detect_layout(text, Kind::table));
  const Layout& layout = sheet.layout();
  const int width = layout.width();
  text.require_memory(static_cast<double>(sheet.slots()) * width * sizeof(double));

  std::vector<bool> kept_as_text(width);
  for (const int column : find_columns(layout.names, text.options().text_columns)) {
    kept_as_text[column] = true;
  }
  // After an index, the ids that a caller expects in column 1 are in the next, and must stay whole.
  if (kept_as_text[0] && holds_codes(layout, layout.index_columns))
    kept_as_text[layout.index_columns] = true;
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
      column.type = ColumnType::text;
      column.levels = std::move(*texts[at]).finish(column.codes);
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
  const std::vector<std::string>& names = sheet.layout().names;
  const int main = find_list_column(text, sheet.layout(), find_column(names, "weight"));
  text.require_memory(static_cast<double>(sheet.slots()) * sizeof(float));
  ValueColumns value_columns(sheet);
  NumberColumn<float> weights(sheet, value_columns, main, Use::weight);
  NumberColumn<float> users(sheet, value_columns, find_column(names, "user_weight"), Use::weight);
  NumberColumn<float> items(sheet, value_columns, find_column(names, "item_weight"), Use::weight);
  do {
    sheet.scan([&](const Block& block) {
      for (NumberColumn<float>* column : {&weights, &users, &items}) column->read(block);
    });
  } while (value_columns.resolve_doubts());
  return {weights.finish(), users.finish(), items.finish()};
}

Ids parse_ids(const FileText& text) {
  if (trimmed(text.view()).empty()) return {};
  Sheet sheet(text, detect_layout(text, Kind::ids));
  const int column = find_list_column(text, sheet.layout(), names_ids(sheet.layout().names));
  TextColumn ids(sheet, column);
  sheet.scan(0, sheet.blocks(), [&](const Block& block) { ids.read(block); });
  std::vector<std::int32_t> codes;
  return finish_ids(sheet, column, ids, codes);
}

}  // namespace tare::detail
