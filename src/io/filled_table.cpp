// Logs, tables, weights and ids from a format that has filled a table.

#include <unordered_map>

#include "core/host_memory.hpp"
#include "io/readers.hpp"
#include "io/values.hpp"
#include "runtime/parallel.hpp"

namespace tare::detail {
namespace {

template <class T>
void keep_share(const Team& team, std::vector<T>& rows) {
  if (team.alone()) return;
  rows = {rows.begin() + std::ssize(rows) * team.index() / team.count(),
          rows.begin() + std::ssize(rows) * (team.index() + 1) / team.count()};
}

// Small whole numbers, as most ids are, find their codes in an array.
void make_text(Column& column) {
  const std::vector<double> numbers = std::exchange(column.numbers, {});
  column.type = ColumnType::text;
  if (!column.codes.empty()) return;
  std::vector<std::int32_t> small(std::clamp<std::size_t>(numbers.size(), 1 << 12, 1 << 24),
                                  kUnknown);
  std::unordered_map<double, std::int32_t> others;
  std::vector<std::string> names;
  make_room(1, column.codes, numbers.size());
  for (const double number : numbers) {
    const bool fits = number >= 0 && number < static_cast<double>(small.size());
    const std::int32_t whole = fits ? static_cast<std::int32_t>(number) : 0;
    std::int32_t missing = kUnknown;
    std::int32_t& code = whole == number      ? small[whole]
                         : std::isnan(number) ? missing
                                              : others.try_emplace(number, kUnknown).first->second;
    if (code == kUnknown && !std::isnan(number)) {
      code = static_cast<std::int32_t>(names.size());
      names.push_back(whole == number ? std::to_string(whole) : fmt::format("{}", number));
    }
    column.codes.push_back(code);
  }
  column.levels.reserve(static_cast<std::int32_t>(names.size()));
  column.levels.add_all(std::vector<std::string_view>(names.begin(), names.end()));
}

// The numbers of a column that are all there and at least `low`, or none if all are missing.
template <class Take>
void take_numbers(const FileText& text, const Column& column, double low, const Take& take) {
  require(column.type == ColumnType::number, "{}: the column {} must hold numbers", text.name(),
          column.name);
  if (low < 0 && std::ranges::all_of(column.numbers, [](double x) { return std::isnan(x); }))
    return;
  for (const double& number : column.numbers) {
    if (!fits_float(number) || number < low) {
      refuse("{}, row {}, column {}: the number is {}", text.name(),
             &number - column.numbers.data() + 1, column.name,
             std::isnan(number) ? "missing"
             : number < low     ? "negative"
                                : "too large");
    }
    take(number);
  }
}

std::vector<float> floats_of(const FileText& text, const Column& column, double low) {
  std::vector<float> floats;
  make_room(1, floats, column.numbers.size());
  take_numbers(text, column, low,
               [&](double number) { floats.push_back(static_cast<float>(number)); });
  keep_share(text.team(), floats);
  return floats;
}

Ids take_ids(const FileText& text, Column& column, std::vector<std::int32_t>& codes) {
  make_text(column);
  codes = std::move(column.codes);
  const auto missing = std::ranges::find(codes, kUnknown);
  require(missing == codes.end(), "{}, row {}, column {}: the id is missing", text.name(),
          missing - codes.begin() + 1, column.name);
  return std::move(column.levels);
}

}  // namespace

Layout layout_of(const Table& table, Kind kind) {
  constexpr Index kSampleCells = 4000;
  Layout layout{.kind = kind, .has_header = table.columns[0].name != "1"};
  layout.sample.resize(std::min(table.rows(), 3 + kSampleCells / std::ssize(table.columns)));
  for (const Column& column : table.columns) {
    layout.names.push_back(column.name);
    for (Index row = 0; row < std::ssize(layout.sample); ++row) {
      layout.sample[row].push_back(column.text(row));
    }
  }
  return layout;
}

RatingLog log_of(const FileText& text, Table table, Kind kind) {
  constexpr double kAny = -std::numeric_limits<double>::infinity();
  const LogColumns columns = find_log_columns(text, layout_of(table, kind));
  RatingLog log;
  kernels::parallel_tasks(text.threads(), std::ssize(kRoles), [&](Index role, int /*worker*/) {
    if (!columns[role] || (role == value_role && text.options().ignore_values)) return;
    Column column = std::move(table.columns[*columns[role]]);
    if (role == user_role) log.user_ids = take_ids(text, column, log.users);
    if (role == item_role) log.item_ids = take_ids(text, column, log.items);
    if (role == value_role) log.values = floats_of(text, column, kind == Kind::log ? kAny : 0);
    if (role != time_role) return;
    make_room(1, log.times, column.numbers.size());
    take_numbers(text, column, kAny, [&](double time) {
      const Moment moment =
          moment_of(text.options().times_in == TimesIn::days ? seconds_of_day_number(time) : time);
      log.times.push_back(moment.seconds);
      if (moment.nanoseconds == 0) return;
      log.nanoseconds.resize(column.numbers.size());
      log.nanoseconds[log.times.size() - 1] = moment.nanoseconds;
    });
  });
  for (auto* rows : {&log.users, &log.items, &log.nanoseconds}) keep_share(text.team(), *rows);
  keep_share(text.team(), log.times);
  return log;
}

Table table_of(const FileText& text, Table table) {
  for (const std::string& name : text.options().text_columns) {
    if (const Column* column = table.find(name))
      make_text(table.columns[column - table.columns.data()]);
  }
  for (Column& column : table.columns) {
    if (column.type == ColumnType::number)
      column = {column.name, column.type, std::move(column.numbers)};
    keep_share(text.team(), column.numbers);
    keep_share(text.team(), column.codes);
  }
  return table;
}

std::vector<float> weights_of(const FileText& text, const Table& table) {
  const Layout layout = layout_of(table, Kind::weights);
  return floats_of(
      text, table.columns[find_list_column(text, layout, find_column(layout.names, "weight"))], 0);
}

Ids ids_of(const FileText& text, Table table) {
  const Layout layout = layout_of(table, Kind::ids);
  std::vector<std::int32_t> codes;
  return take_ids(text, table.columns[find_list_column(text, layout, names_ids(layout.names))],
                  codes);
}

}  // namespace tare::detail
