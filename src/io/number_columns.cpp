#include "io/number_columns.hpp"

#include <bit>

#include "io/log_columns.hpp"

namespace tare::detail {
namespace {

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

// Returns whether every number is whole seconds since 1970. A whole number below 2^52 is the low
// bits of its sum with that, and any other is rounded by it.
TARE_FOR_EACH_VECTOR_WIDTH bool narrow_seconds(std::span<const double> times, std::int64_t* out) {
  std::int64_t unusual = 0;
  for (const double time : times) {
    const double sum = time + 0x1p52;
    unusual |= ((time >= 0) & (time < kLatestSecond) & (sum - 0x1p52 == time)) ? 0 : -1;
    *out++ = std::bit_cast<std::int64_t>(sum) ^ std::bit_cast<std::int64_t>(0x1p52);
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

}  // namespace

template <class Take>
void NumberColumn::take_each(const BlockVisit& block, const Take& take) {
  Gaps gaps;
  for (Index row = 0, rows = source_.rows_in(block.number); row < rows; ++row) {
    if (!take(row) && gaps.count++ == 0) gaps.first = source_.position(block, row);
  }
  gaps_[block.number] = gaps;
}

bool NumberColumn::is_present() const {
  Gaps all;
  for (const Gaps& gaps : gaps_) all = {all.count + gaps.count, std::min(all.first, gaps.first)};
  if (!source_.text().team().any(all.count < source_.rows()) && use_ != Use::weight) return false;
  const Index first = source_.earliest(all.first);
  if (first == kNowhere) return true;
  refuse("{}: the {} is missing; mend or remove the row{}", source_.place(first, column_),
         name_of(use_), use_ == Use::weight ? "" : ", or leave the column out with `log_columns`");
}

void FloatColumn::put(const BlockVisit& block, double* numbers, bool /*are_dates*/) {
  const bool is_signed = use_ == Use::number;
  if (narrow_floats(numbers, is_signed ? -kLargestFloat : 0, values_.of(block.number))) return;
  take_each(block, [&](Index row) {
    const double number = numbers[row];
    if (std::isnan(number)) return false;
    if (fits_float(number) && (is_signed || number >= 0)) return true;
    refuse("{}: the {} is {}", place(block, row, column_), name_of(use_),
           std::isinf(number)   ? "infinite"
           : fits_float(number) ? "negative"
                                : "too large");
  });
}

std::vector<float> FloatColumn::finish() && {
  return is_present() ? std::move(values_).rows() : std::vector<float>();
}

TimeColumn::TimeColumn(const RowBlocks& source, int column, CellText cell)
    : NumberColumn(source, column, Use::time),
      cell_(std::move(cell)),
      clock_(find_clock_column(source.layout(), column)),
      seconds_(source),
      nanoseconds_(source.blocks()) {}

inline void TimeColumn::set(const BlockVisit& block, std::span<std::int64_t> seconds, Index row,
                            Moment moment) {
  seconds[row] = moment.seconds;
  if (moment.nanoseconds == 0) return;
  nanoseconds_[block.number].resize(seconds.size());
  nanoseconds_[block.number][row] = moment.nanoseconds;
}

void TimeColumn::put(const BlockVisit& block, double* numbers, bool are_dates) {
  const std::span seconds = seconds_.of(block.number);
  const std::span times(numbers, seconds.size());
  nanoseconds_[block.number].clear();
  if (source_.text().options().times_in == TimesIn::days && !are_dates) {
    for (double& time : times) time = seconds_of_day_number(time);
  }
  for (Index row = 0; clock_ && row < std::ssize(times); ++row) {
    if (std::isnan(times[row])) continue;
    const std::string_view of_day = cell_(block, row, *clock_);
    times[row] += parse_clock(of_day);
    if (std::isnan(times[row]))
      refuse("{}: {} is not a time of day", place(block, row, *clock_), shown(of_day));
  }
  if (narrow_seconds(times, seconds.data())) return;
  take_each(block, [&](Index row) {
    const double time = times[row];
    if (std::isnan(time)) return false;
    if (std::isinf(time)) refuse("{}: the time is infinite", place(block, row, column_));
    set(block, seconds, row,
        time < kLatestMicrosecond ? moment_of(time) : moment_of(time, cell_(block, row, column_)));
    return true;
  });
}

void TimeColumn::put_counts(const BlockVisit& block, const Cells& counts, Index offset) {
  const std::span seconds = seconds_.of(block.number);
  counts.read_integers(offset, seconds);
  const bool in_seconds = counts.per_second == 1 && counts.meaning != Meaning::days;
  if (in_seconds && counts.valid == nullptr && are_plain_seconds(seconds)) return;
  take_each(block, [&](Index row) {
    if (counts.is_null(offset + row)) return false;
    const std::int64_t count = seconds[row];
    set(block, seconds, row,
        counts.meaning == Meaning::number ? moment_of_count(count) : counts.moment_of(count));
    return true;
  });
}

void TimeColumn::finish(RatingLog& log, bool may_be_days) && {
  if (!is_present()) return;
  const FileText& text = source_.text();
  log.times = std::move(seconds_).rows();
  // A spreadsheet counts days, and these are its years 1990 to 2050.
  const auto is_day_number = [](std::int64_t time) { return time > 32'874 && time < 54'789; };
  require(!may_be_days || text.options().times_in != TimesIn::automatic ||
              text.team().any(!std::ranges::all_of(log.times, is_day_number)),
          "{}: the times may be a spreadsheet's day numbers; give `times_in=days` or "
          "`times_in=seconds`",
          text.name());
  const auto is_empty = [](const std::vector<std::int32_t>& part) { return part.empty(); };
  if (!text.team().any(!std::ranges::all_of(nanoseconds_, is_empty))) return;
  make_room(text.threads(), log.nanoseconds, log.times.size());
  for (Index block = 0; std::vector<std::int32_t>& part : nanoseconds_) {
    part.resize(source_.rows_in(block++));
    log.nanoseconds.insert(log.nanoseconds.end(), part.begin(), part.end());
  }
}

}  // namespace tare::detail
