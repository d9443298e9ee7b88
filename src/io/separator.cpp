#include <map>
#include <tuple>

#include "io/log_columns.hpp"
#include "io/row_reader.hpp"
#include "io/values.hpp"

namespace tare::detail {
namespace {

constexpr Index kSampleBytes = 128 << 10;

// The first rows as one separator cuts them.
struct Reading {
  Reading(const FileText& text, const char* top, std::string_view mark, std::string_view word)
      : separator(mark), name(word), rows(read_sample(text, top, mark)), size(usual_size(rows)) {
    for (const SampleRow& row : rows) {
      if (row.size() != size) continue;
      // A header may hold anything, so the first row speaks only if it is alone.
      if (++regular == 2) words.clear();
      for (const std::string& cell : row.cells) {
        const bool value = !cell.ends_with(',') && is_value(cell);
        if (!value) words += cell;
        has_values |= value;
        splits_quotes |= cell.starts_with('"') != cell.ends_with('"');
      }
      if (regular == 1) has_header = !has_values;
    }
    has_header = has_header && has_values;
  }

  bool is_blanks() const { return separator == kBlanks; }
  Index misfits() const { return std::ssize(rows) - regular; }
  // Whether it leaves the other's separator inside text. A comma in a number is explained.
  bool leaves(const Reading& other) const { return words.find(other.separator) != words.npos; }

  bool beats(const Reading& other) const {
    const bool both_white = trimmed(separator).empty() && trimmed(other.separator).empty();
    if (!both_white && leaves(other) != other.leaves(*this)) {
      return !leaves(other) && (misfits() <= other.misfits() || other.is_blanks());
    }
    // Spaces occur in any text, and tabs in none.
    const auto rank = [](const Reading& one, const Reading& rival) {
      return std::tuple(!one.is_blanks() || one.has_values || !rival.has_values, -one.misfits(),
                        !one.splits_quotes, one.separator == "\t", one.has_values,
                        !one.is_blanks());
    };
    return rank(*this, other) > rank(other, *this);
  }

  std::string_view separator;
  std::string_view name;
  std::vector<SampleRow> rows;
  Index size;
  Index regular = 0;  // The rows of that size.
  std::string words;  // Their cells that are not numbers or dates, joined.
  bool has_values = false;
  bool has_header = false;
  bool splits_quotes = false;
};

// Decimals are written to a fixed number of places, or else with no zero at the end.
bool may_be_fractions(SampleRows rows) {
  const auto places = [](const SampleRow& row) { return row.cells.back().size(); };
  const auto is_padded = [](const SampleRow& row) { return row.cells.back().ends_with('0'); };
  return std::ranges::none_of(rows, is_padded) ||
         std::ranges::adjacent_find(rows, std::not_equal_to(), places) == rows.end();
}

// Whether each line is one cell, such as "1,5" or "New York", and not several. Unset if both fit.
std::optional<bool> is_one_column(const FileText& text, const Reading& cut, Kind kind) {
  const SampleRow& first = cut.rows[0];
  if (kind == Kind::ids) {
    // An id may hold any separator, so only a header, an index or R's quotes show columns.
    if (cut.is_blanks()) return *first.start != '"' || *cut.rows.back().start != '"';
    Index number = 0;
    const auto counts = [&](const SampleRow& row) {
      return row.cells[0] == std::to_string(number++);
    };
    const bool indexed = cut.rows.size() > 1 && std::ranges::all_of(cut.rows, counts);
    return first.size() == 1 || !(indexed || first.cells[0].empty() || names_ids(first.cells));
  }
  const std::vector<SampleRow> lines = read_sample(text, first.start, kNoSeparator);
  const auto count = [&](const auto& test) {
    return std::ranges::count_if(lines, [&](const SampleRow& line) {
      return is_missing(line.cells[0]) || test(line.cells[0]);
    });
  };
  const Index values = count(is_value);
  const bool quoted = *cut.rows.back().start == '"';
  const bool prose = cut.is_blanks() && !cut.has_values && !quoted;
  if (first.size() == 1) {
    if (prose || 10 * values > 9 * (std::ssize(lines) - 1)) return true;
    const bool titled = cut.has_header || quoted || *first.start == '#';
    return titled ? std::optional(false) : std::nullopt;
  }
  if (prose) return std::nullopt;
  if (values < std::ssize(lines) || text.options().header == true) return false;
  if (count(spells_date) == values) return true;
  if (cut.separator != ",") return std::nullopt;
  const DecimalMark mark = text.options().decimal;
  if (mark != DecimalMark::automatic) return mark == DecimalMark::comma;
  return may_be_fractions(cut.rows) ? std::nullopt : std::optional(false);
}

}  // namespace

SampleRow::SampleRow(const FileText& text, const char* at, std::string_view separator) : start(at) {
  require_row_fits(text, text.line(at));
  RowReader reader(text, separator);
  std::vector<std::string_view> views;
  next = reader.read(at, views);
  if (std::ssize(views) > kMostColumns) {
    text.refuse_at(at, "there are {} columns, and the limit is {}", views.size(), kMostColumns);
  }
  cells.assign(views.begin(), views.end());
  for (filled = size(); filled > 0 && cells[filled - 1].empty();) --filled;
}

std::vector<SampleRow> read_sample(const FileText& text, const char* top,
                                   std::string_view separator) {
  constexpr Index kSampleRows = 1000;
  constexpr Index kRowsAtAnyWidth = 30;
  std::vector<SampleRow> rows;
  for (const char* at = top; at != text.end() && std::ssize(rows) < kSampleRows;) {
    const Index allowed = std::ssize(rows) > kRowsAtAnyWidth ? kSampleBytes : 32 * kSampleBytes;
    if (rows.size() >= 2 && at - top > allowed) break;
    SampleRow row(text, at, separator);
    at = row.next;
    if (row.filled > 0) rows.push_back(std::move(row));
  }
  return rows;
}

Index usual_size(SampleRows rows) {
  std::map<Index, Index> counts;
  for (const SampleRow& row : rows) ++counts[row.size()];
  Index usual = 1;
  for (const SampleRow& row : rows) {
    if (counts[row.size()] + (usual == 1 ? 1 : 0) > counts[usual]) usual = row.size();
  }
  return usual;
}

void detect_separator(const FileText& text, const char* top, Layout& layout) {
  const std::string_view head = std::string_view(top, text.end()).substr(0, kSampleBytes);
  std::vector<Reading> readings;
  for (const auto& [name, separator] : kSeparators) {
    if (separator == kNoSeparator ||
        head.find_first_of(separator == kBlanks ? " \t" : separator) == head.npos)
      continue;
    if (readings.emplace_back(text, top, separator, name).size == 1) readings.pop_back();
  }
  layout.separator = kNoSeparator;
  if (readings.empty()) return;

  const Reading* best = readings.data();
  for (const Reading& reading : readings) best = reading.beats(*best) ? &reading : best;
  const std::optional<bool> one_column =
      holds_pairs(layout.kind) ? false : is_one_column(text, *best, layout.kind);
  if (one_column == true) return;
  layout.separator = best->separator;
  std::string_view rival = one_column ? "" : "none";
  for (const Reading& reading : readings) {
    if (&reading != best && !best->beats(reading)) rival = reading.name;
  }
  if (rival.empty()) return;
  layout.doubt = fmt::format("{}: {} can be cut in two ways; give `separator={}` or `separator={}`",
                             text.place(best->rows.back().start),
                             shown(trimmed(text.line(best->rows.back().start))), best->name, rival);
}

}  // namespace tare::detail
