#include "io/frame_columns.hpp"

#include <deque>

#include "io/log_columns.hpp"
#include "io/number_columns.hpp"

namespace tare::detail {

FrameColumns::FrameColumns(const FileText& text, const TypedFile& file, Layout layout,
                           const std::vector<int>& wanted)
    : RowBlocks(text, std::move(layout)), frame_(file.share(wanted)) {
  for (Index batch = 0; const Index size : frame_.batch_rows) {
    for (Index done = 0; done < size; done += kBlockRows) {
      starts_.push_back({batch, done});
      extents_.push_back({slots_ + done, std::min(kBlockRows, size - done)});
    }
    slots_ += size;
    ++batch;
  }
  first_row_ = text.team().share(slots_).first;
  for (const int column : wanted) require_readable(column);
}

void FrameColumns::require_readable(int column) const {
  require(frame_.columns[column].type.storage != Storage::unreadable,
          "{}: the column {} holds lists, structs or the like, and single values are needed",
          text_.name(), shown(layout_.names[column]));
}

// Text and categories are parsed once for each level. So are integers that are dates, as 20200131.
std::optional<Levels> FrameColumns::parsed(int column, Use use) {
  const auto is_compact = [&](const std::vector<std::string>& row) {
    return row[column].empty() || !std::isnan(parse_date(row[column], Spelling::compact_date));
  };
  const bool compact = use == Use::time && std::ranges::all_of(layout_.sample, is_compact);
  if (frame_.columns[column].type.has_numbers() && !compact) return std::nullopt;
  Levels found{levels(column)};
  parse(column, found, use);
  return found;
}

void FrameColumns::read_numbers(int column, const std::optional<Levels>& levels,
                                const BlockVisit& block, BlockNumbers& out) const {
  const auto [first, count] = extents_[block.number];
  if (!levels) return cells(column, block).read_numbers(offset(block), std::span(out).first(count));
  for (Index row = 0; row < count; ++row) out[row] = levels->value_at(first + row);
}

std::vector<std::vector<double>> FrameColumns::numbers(const std::vector<int>& columns) {
  std::deque<Slots<double>> growing;
  while (growing.size() < columns.size()) growing.emplace_back(*this);
  scan_blocks(0, blocks(), [&](const BlockVisit& block) {
    for (std::size_t at = 0; at < columns.size(); ++at) {
      const std::span out = growing[at].of(block.number);
      cells(columns[at], block).read_numbers(offset(block), out);
      const auto infinite = std::ranges::find_if(out, [](double x) { return std::isinf(x); });
      if (infinite == out.end()) continue;
      refuse("{}: infinity is not a number",
             place(position(block, infinite - out.begin()), columns[at]));
    }
  });
  std::vector<std::vector<double>> all;
  all.reserve(growing.size());
  for (Slots<double>& column : growing) all.push_back(std::move(column).rows());
  return all;
}

std::vector<float> FrameColumns::floats(int column, Use use) {
  const std::optional<Levels> spelled = parsed(column, use);
  FloatColumn values(*this, column, use);
  scan_blocks(0, blocks(), [&](const BlockVisit& block) {
    BlockNumbers own;
    read_numbers(column, spelled, block, own);
    values.put(block, own.data(), false);
  });
  return std::move(values).finish();
}

void FrameColumns::read_times(int column, RatingLog& log) {
  const std::optional<Levels> spelled = parsed(column, Use::time);
  const Cells& type = frame_.columns[column].type;
  const bool are_dates = spelled ? is_date(spelled->spelling) : type.meaning != Meaning::number;
  const std::optional<int> clock = find_clock_column(layout_, column);
  const std::optional<Levels> clocks = clock ? std::optional(Levels{levels(*clock)}) : std::nullopt;
  TimeColumn times(*this, column, [&](const BlockVisit& block, Index row, int wanted) {
    const std::optional<Levels>& texts = wanted == column ? spelled : clocks;
    const std::int32_t code = texts ? texts->codes[first_slot(block.number) + row] : kUnknown;
    return code == kUnknown ? "" : texts->names.name(code);
  });
  const bool counted = !spelled && !clocks && type.is_integer() &&
                       (are_dates || text_.options().times_in != TimesIn::days);
  scan_blocks(0, blocks(), [&](const BlockVisit& block) {
    if (counted) return times.put_counts(block, cells(column, block), offset(block));
    BlockNumbers own;
    read_numbers(column, spelled, block, own);
    times.put(block, own.data(), are_dates);
  });
  std::move(times).finish(log, !are_dates);
}

}  // namespace tare::detail
