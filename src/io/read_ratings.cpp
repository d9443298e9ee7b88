#include <mutex>
#include <span>

#include "io/log_columns.hpp"
#include "io/readers.hpp"
#include "io/text_column.hpp"
#include "io/value_columns.hpp"

namespace tare::detail {
namespace {

// Converts the cells if they are all from `low` up to `high`, and returns whether they are.
template <class T>
bool cast_within(double low, double high, std::span<const double> cells, T* out) {
  std::int64_t outside = 0;
  for (const double cell : cells) outside |= (cell >= low) & (cell < high) ? 0 : -1;
  if (outside != 0) return false;
  for (const double cell : cells) *out++ = static_cast<T>(cell);
  return true;
}

TARE_FOR_EACH_VECTOR_WIDTH bool cast_all(std::span<const double> values, float* out) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return cast_within(-kLargest, kLargest, values, out);
}

TARE_FOR_EACH_VECTOR_WIDTH bool cast_all(std::span<const double> times, std::int64_t* out) {
  return cast_within(0, kLatestSecond, times, out);
}

// A log's value or time column, whose cells are all present or all missing.
template <class T>
class OptionalColumn {
 public:
  OptionalColumn(const Sheet& sheet, ValueColumns& columns, std::optional<int> column)
      : sheet_(sheet), column_(column ? &columns.add(*column, kUse) : nullptr) {
    if (column) values_.emplace(sheet);
  }

  // Returns the block's values.
  std::span<T> read(const Block& block) {
    if (!values_) return {};
    const std::span<T> out = values_->of(block.number);
    const std::vector<double> cells = column_->read(block);
    const bool cast = cast_all(cells, out.data());
    bool present = cast && !cells.empty();
    const char* missing = nullptr;
    for (Index row = 0; !cast && row < std::ssize(cells); ++row) {
      const double value = cells[row];
      if (std::isnan(value)) {
        if (missing == nullptr) missing = block.starts[row];
        continue;
      }
      present = true;
      if constexpr (kUse == Use::time) {
        out[row] = unix_seconds(value);
      } else if (fits_float(value)) {
        out[row] = static_cast<float>(value);
      } else {
        refuse("{}: the value is too large", sheet_.place(block.starts[row], column_->column));
      }
    }
    const std::scoped_lock lock(lock_);
    any_present_ |= present;
    if (missing != nullptr && (first_missing_ == nullptr || missing < first_missing_)) {
      first_missing_ = missing;
    }
    return out;
  }

  std::vector<T> finish() && {
    if (!sheet_.text().team().any(any_present_) || !values_) return {};
    if (const char* missing = sheet_.text().earliest(first_missing_)) {
      refuse(
          "{}: the {} is missing; mend or remove the row, or leave the column out with "
          "--log-columns",
          sheet_.place(missing, column_->column), kUse == Use::time ? "time" : "value");
    }
    return std::move(*values_).rows();
  }

 private:
  static constexpr Use kUse = std::is_integral_v<T> ? Use::time : Use::number;

  const Sheet& sheet_;
  ValueColumn* column_;
  std::optional<Slots<T>> values_;
  std::mutex lock_;
  bool any_present_ = false;
  const char* first_missing_ = nullptr;
};

// Adds each row's time of day, from a column of its own, to its date.
void add_clock(const Sheet& sheet, const Block& block, int column, std::span<std::int64_t> times) {
  for (Index row = 0; row < block.rows(); ++row) {
    const std::string_view cell = block.cell(row, column);
    const double seconds = parse_clock(cell);
    if (std::isnan(seconds)) {
      refuse("{}: {} is not a time of day", sheet.place(block.starts[row], column), shown(cell));
    }
    times[row] += unix_seconds(seconds);
  }
}

// Cells that are valid as they are read, but were probably meant otherwise.
void warn_of_odd_cells(const FileText& text, const RatingLog& log) {
  for (const Ids* ids : {&log.user_ids, &log.item_ids}) {
    for (const char* id : {"NA", "NaN", "nan", "?", "NULL", "null"}) {
      if (ids->find(id) == kUnknown) continue;
      text.warn(fmt::format("{}: '{}' is taken as an id like any other, not as missing",
                            text.name(), id));
    }
    for (std::int32_t index = 0; index < ids->size(); ++index) {
      const std::string_view id = ids->name(index);
      if (id.find('.') == id.npos || parse_number(id) != std::trunc(parse_number(id))) continue;
      text.warn(fmt::format("{}: ids are text, so {} will not match '{}' in any file", text.name(),
                            shown(id), parse_number(id)));
      break;
    }
  }
  // A spreadsheet counts days, and these are its years 1990 to 2050.
  const auto is_day_number = [](std::int64_t time) { return time > 32'874 && time < 54'789; };
  if (text.team().any(!log.times.empty()) &&
      !text.team().any(!std::ranges::all_of(log.times, is_day_number))) {
    text.warn(text.name() +
              ": the times are taken as seconds; if they are a spreadsheet's day numbers, save "
              "them as dates");
  }
}

}  // namespace

RatingLog parse_ratings(const FileText& text) {
  Sheet sheet(text, InDoubt::data);
  const LogColumns columns = find_log_columns(sheet);
  const auto value_column = text.options().ignore_values ? std::nullopt : columns[value_role];
  const double row_bytes = 8 + (value_column ? 4 : 0) + (columns[time_role] ? 8 : 0);
  text.require_memory(row_bytes * static_cast<double>(sheet.slots()));
  ValueColumns value_columns(sheet);
  OptionalColumn<float> values(sheet, value_columns, value_column);
  OptionalColumn<std::int64_t> times(sheet, value_columns, columns[time_role]);
  const std::optional<int> clock = find_clock_column(sheet.layout(), columns[time_role]);

  std::optional<TextColumn> users;
  std::optional<TextColumn> items;
  do {
    users.emplace(sheet, *columns[user_role], TextColumn::Missing::is_refused);
    items.emplace(sheet, *columns[item_role], TextColumn::Missing::is_refused);
    sheet.scan([&](const Block& block) {
      users->read(block);
      items->read(block);
      values.read(block);
      const std::span<std::int64_t> dates = times.read(block);
      if (clock) add_clock(sheet, block, *clock, dates);
    });
  } while (value_columns.resolve_doubts());

  RatingLog log;
  log.values = std::move(values).finish();
  log.times = std::move(times).finish();
  log.user_ids = std::move(*users).finish(log.users);
  log.item_ids = std::move(*items).finish(log.items);
  sheet.report_warnings();
  warn_of_odd_cells(text, log);
  const std::vector<std::string>& names = sheet.layout().names;
  if (log.user_ids.find(names[*columns[user_role]]) != kUnknown &&
      log.item_ids.find(names[*columns[item_role]]) != kUnknown) {
    sheet.warn_of_repeated_header();
  }
  return log;
}

}  // namespace tare::detail
