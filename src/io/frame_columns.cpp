#include "io/frame_columns.hpp"

#include <deque>

#include "io/log_columns.hpp"
#include "runtime/parallel.hpp"

namespace tare::detail {
namespace {

// A piece's first missing row and how many it has.
using Gaps = std::array<Index, 2>;

void note_gap(Gaps& gaps, Index row) {
  if (gaps[1]++ == 0) gaps[0] = row;
}

// Returns whether every number is from `low` to the largest float.
TARE_FOR_EACH_VECTOR_WIDTH bool narrow_floats(const double* numbers, double low,
                                              std::span<float> out) {
  std::int64_t unusual = 0;
#pragma omp simd reduction(| : unusual)
  for (std::size_t row = 0; row < out.size(); ++row) {
    unusual |= ((numbers[row] >= low) & (numbers[row] <= kLargestFloat)) ? 0 : -1;
    out[row] = static_cast<float>(numbers[row]);
  }
  return unusual == 0;
}

TARE_FOR_EACH_VECTOR_WIDTH bool are_plain_seconds(std::span<const std::int64_t> times) {
  std::int64_t unusual = 0;
  for (const std::int64_t time : times)
    unusual |=
        static_cast<std::uint64_t>(time) < static_cast<std::uint64_t>(kLatestSecond) ? 0 : -1;
  return unusual == 0;
}

// As `moment_of`, but exact.
Moment moment_of_count(std::int64_t count) {
  const double size = std::abs(static_cast<double>(count));
  if (size < kLatestSecond) return {count};
  return split_seconds(count, size < kLatestSecond * 1e3   ? 1'000
                              : size < kLatestSecond * 1e6 ? 1'000'000
                                                           : 1'000'000'000);
}

}  // namespace

FrameColumns::FrameColumns(const FileText& text, const TypedFile& file, const Layout& layout,
                           const std::vector<int>& wanted)
    : text_(text),
      layout_(layout),
      frame_(file.share(wanted)),
      pieces_(frame_.pieces()),
      rows_(frame_.rows()),
      first_row_(text.team().share(rows_).first) {
  for (const int column : wanted) require_readable(column);
}

void FrameColumns::require_readable(int column) const {
  require(frame_.columns[column].type.storage != Storage::unreadable,
          "{}: the column {} holds lists, structs or the like, and single values are needed",
          text_.name(), shown(layout_.names[column]));
}

void FrameColumns::scan(const std::function<void(Index, const Piece&, int)>& visit) const {
  kernels::parallel_tasks(text_.threads(), std::ssize(pieces_),
                          [&](Index at, int worker) { visit(at, pieces_[at], worker); });
}

std::string FrameColumns::place(Index row, int column) const {
  const std::string& name = layout_.names[column];
  return fmt::format("{}, row {}, column {}", text_.name(), row + 1,
                     layout_.has_header ? shown(name) : name);
}

// Text and categories are parsed once for each level. So are integers that are dates, as 20200131.
std::optional<Levels> FrameColumns::parsed(int column, Use use) const {
  const auto is_compact = [&](const std::vector<std::string>& row) {
    return row[column].empty() || !std::isnan(parse_date(row[column], Spelling::compact_date));
  };
  const bool compact = use == Use::time && std::ranges::all_of(layout_.sample, is_compact);
  if (frame_.columns[column].type.has_numbers() && !compact) return std::nullopt;
  Levels found = levels(column);
  parse(column, found, use);
  return found;
}

void FrameColumns::read_numbers(int column, const std::optional<Levels>& levels, const Piece& piece,
                                std::span<double> out) const {
  if (!levels) return cells(column, piece).read_numbers(piece.offset, out.first(piece.rows));
  for (Index row = 0; row < piece.rows; ++row) out[row] = levels->value_at(piece.first + row);
}

bool FrameColumns::is_present(int column, Use use, const std::vector<Gaps>& gaps) const {
  Index first = kNowhere;
  Index missing = 0;
  for (const auto& [row, count] : gaps) {
    if (count > 0) first = std::min(first, first_row_ + row);
    missing += count;
  }
  if (!text_.team().any(missing < rows_) && use != Use::weight) return false;
  first = std::ranges::min(text_.team().gather_each(first));
  if (first != kNowhere) refuse_missing(place(first, column), use);
  return true;
}

std::vector<std::vector<double>> FrameColumns::numbers(const std::vector<int>& columns) const {
  std::deque<GrowingColumn<double>> growing;
  while (growing.size() < columns.size()) growing.emplace_back(text_.threads(), rows_);
  scan([&](Index /*block*/, const Piece& piece, int /*worker*/) {
    for (std::size_t at = 0; at < columns.size(); ++at) {
      const std::span out = growing[at].at(piece.first, piece.rows);
      cells(columns[at], piece).read_numbers(piece.offset, out);
      const auto infinite = std::ranges::find_if(out, [](double x) { return std::isinf(x); });
      if (infinite == out.end()) continue;
      refuse("{}: infinity is not a number",
             place(first_row_ + piece.first + (infinite - out.begin()), columns[at]));
    }
  });
  std::vector<std::vector<double>> all;
  all.reserve(growing.size());
  for (GrowingColumn<double>& column : growing) all.push_back(std::move(column).take(rows_));
  return all;
}

std::vector<float> FrameColumns::floats(int column, Use use) const {
  const std::optional<Levels> levels = parsed(column, use);
  const double low = use == Use::number ? -kLargestFloat : 0;
  GrowingColumn<float> values(text_.threads(), rows_);
  std::vector<Gaps> gaps(pieces_.size());
  scan([&](Index block, const Piece& piece, int /*worker*/) {
    DataFrame::PieceNumbers numbers;
    read_numbers(column, levels, piece, numbers);
    if (narrow_floats(numbers.data(), low, values.at(piece.first, piece.rows))) return;
    for (Index row = 0; row < piece.rows; ++row) {
      const double number = numbers[row];
      if (std::isnan(number)) {
        note_gap(gaps[block], piece.first + row);
      } else if (!fits_float(number) || (low == 0 && number < 0)) {
        refuse("{}: the {} is {}", place(first_row_ + piece.first + row, column), name_of(use),
               std::isinf(number)   ? "infinite"
               : fits_float(number) ? "negative"
                                    : "too large");
      }
    }
  });
  return is_present(column, use, gaps) ? std::move(values).take(rows_) : std::vector<float>();
}

void FrameColumns::read_times(int column, RatingLog& log) const {
  const std::optional<Levels> levels = parsed(column, Use::time);
  const Cells& type = frame_.columns[column].type;
  const bool in_days = text_.options().times_in == TimesIn::days &&
                       (levels ? !is_date(levels->spelling) : type.meaning == Meaning::number);
  const bool counted = !levels && !in_days && type.is_integer();
  const std::optional<int> clock = find_clock_column(layout_, column);
  std::optional<Levels> clocks;
  if (clock) clocks = this->levels(*clock);

  GrowingColumn<std::int64_t> times(text_.threads(), rows_);
  std::vector<std::vector<std::int32_t>> nanoseconds(pieces_.size());  // Empty if all are 0.
  std::vector<Gaps> gaps(pieces_.size());
  scan([&](Index block, const Piece& piece, int /*worker*/) {
    const Cells& own = cells(column, piece);
    const std::span out = times.at(piece.first, piece.rows);
    DataFrame::PieceNumbers numbers;
    counted ? own.read_integers(piece.offset, out) : read_numbers(column, levels, piece, numbers);
    const bool in_seconds = own.per_second == 1 && own.meaning != Meaning::days;
    if (counted && in_seconds && own.valid == nullptr && !clock && are_plain_seconds(out)) return;
    for (Index row = 0; row < piece.rows; ++row) {
      const Index at = piece.first + row;
      if (counted ? own.is_null(piece.offset + row) : std::isnan(numbers[row])) {
        note_gap(gaps[block], at);
        continue;
      }
      Moment moment;
      if (counted) {
        moment =
            own.meaning == Meaning::number ? moment_of_count(out[row]) : own.moment_of(out[row]);
      } else {
        const double time = in_days ? seconds_of_day_number(numbers[row]) : numbers[row];
        if (std::isinf(time)) refuse("{}: the time is infinite", place(first_row_ + at, column));
        moment = moment_of(time, levels ? levels->names.name(levels->codes[at]) : "");
      }
      if (clocks) {
        const std::string_view cell =
            clocks->codes[at] == kUnknown ? "" : clocks->names.name(clocks->codes[at]);
        const double seconds = parse_clock(cell);
        if (std::isnan(seconds))
          refuse("{}: {} is not a time of day", place(first_row_ + at, *clock), shown(cell));
        moment = moment_of(static_cast<double>(moment.seconds) + seconds);
      }
      out[row] = moment.seconds;
      if (moment.nanoseconds == 0) continue;
      nanoseconds[block].resize(piece.rows);
      nanoseconds[block][row] = moment.nanoseconds;
    }
  });
  if (!is_present(column, Use::time, gaps)) return;
  log.times = std::move(times).take(rows_);
  const auto is_empty = [](const std::vector<std::int32_t>& part) { return part.empty(); };
  if (!text_.team().any(!std::ranges::all_of(nanoseconds, is_empty))) return;
  make_room(text_.threads(), log.nanoseconds, rows_);
  for (std::size_t block = 0; block < pieces_.size(); ++block) {
    nanoseconds[block].resize(pieces_[block].rows);
    log.nanoseconds.insert(log.nanoseconds.end(), nanoseconds[block].begin(),
                           nanoseconds[block].end());
  }
}

}  // namespace tare::detail
