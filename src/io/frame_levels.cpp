// A typed column's distinct cells, and the numbers that they spell.

#include <deque>
#include <tuple>

#include "io/frame_columns.hpp"
#include "io/value_columns.hpp"

namespace tare::detail {
namespace {

// The categories of all batches, one after another, so that each has a small number of its own.
// Batches that share theirs, as the slices of an array do, share the numbers.
class Categories {
 public:
  explicit Categories(const TypedColumn& column) {
    for (const Cells& batch : column.batches) {
      const Cells& own = batch.parts[0];
      const Cells* last = lists_.empty() ? nullptr : lists_.back();
      if (last == nullptr || !own.parts.empty() || place_of(own) != place_of(*last)) {
        starts_.push_back(last == nullptr ? 0 : starts_.back() + last->size);
        lists_.push_back(&own);
      }
      batch_starts_.push_back(starts_.back());
      require(starts_.back() + own.size <= std::numeric_limits<std::int32_t>::max(),
              "the batches of the column {} have more than 2147483647 categories",
              shown(column.name));
    }
  }

  Index start_of(Index batch) const { return batch_starts_[batch]; }

  std::string text(Index key) const {
    const Index list = std::ranges::upper_bound(starts_, key) - starts_.begin() - 1;
    return lists_[list]->text(key - starts_[list]);
  }

 private:
  static std::tuple<const void*, const void*, const void*, Index, Index> place_of(
      const Cells& list) {
    const bool has_text = list.storage == Storage::text32 || list.storage == Storage::text64;
    return {list.data, list.valid, has_text ? list.text_buffers[0] : nullptr, list.offset,
            list.size};
  }

  std::vector<const Cells*> lists_;
  std::vector<Index> starts_;
  std::vector<Index> batch_starts_;
};

// Sets each key to `start` plus its integer if that is in [0, limit), and to kUnknown if not.
// Returns whether all are.
TARE_FOR_EACH_VECTOR_WIDTH bool narrow_keys(const std::int64_t* integers, std::uint64_t limit,
                                            std::uint64_t start, std::span<std::int32_t> keys) {
  std::int32_t all = 0;
#pragma omp simd reduction(| : all)
  for (std::size_t row = 0; row < keys.size(); ++row) {
    const auto value = static_cast<std::uint64_t>(integers[row]);
    keys[row] = value < limit ? static_cast<std::int32_t>(start + value) : kUnknown;
    all |= keys[row];
  }
  return all >= 0;
}

// Sets the keys of the cells that are small numbers, and returns whether all are.
bool read_keys(const Cells& cells, Index offset, Index limit, Index start,
               std::span<std::int32_t> keys) {
  std::array<std::int64_t, FrameColumns::kBlockRows> integers;
  if (cells.is_integer() || cells.storage == Storage::bits) {
    cells.read_integers(offset, std::span(integers).first(keys.size()));
  } else if (cells.is_float()) {
    FrameColumns::BlockNumbers numbers;
    cells.read_numbers(offset, std::span(numbers).first(keys.size()));
    for (std::size_t row = 0; row < keys.size(); ++row) {
      const double number = numbers[row];
      const auto whole = number >= 0 && number < 0x1p31 ? static_cast<std::int32_t>(number) : -1;
      integers[row] = whole == number ? whole : -1;
    }
  } else {
    std::ranges::fill(keys, kUnknown);
    return false;
  }
  const bool all = narrow_keys(integers.data(), limit, start, keys);
  for (Index row = 0; cells.valid != nullptr && row < std::ssize(keys); ++row) {
    if (cells.is_null(offset + row)) keys[row] = kUnknown;
  }
  return all && cells.valid == nullptr;
}

Numbering::Words words_of(const Cells& cells, Index offset, std::span<const std::int32_t> keys) {
  Numbering::Words words;
  if (cells.meaning == Meaning::category) return words;
  words.bytes.reserve(keys.size());
  words.rows.reserve(keys.size());
  const bool is_number = !cells.is_text();
  for (Index row = 0; row < std::ssize(keys); ++row) {
    if (keys[row] != kUnknown || cells.is_null(offset + row)) continue;
    std::string_view bytes = cells.bytes(offset + row);
    // A word of up to 7 bytes is found faster, and most 64-bit ids have no eighth.
    if (is_number && bytes.size() == 8 && bytes[7] == 0) bytes.remove_suffix(1);
    words.bytes.push_back(bytes);
    words.rows.push_back(row);
  }
  return words;
}

// The first level that `spelling` does not fit, or kUnknown with the `values` of all.
std::int32_t first_misfit(const Ids& levels, Spelling spelling, std::vector<double>& values) {
  values.clear();
  for (std::int32_t level = 0; level < levels.size(); ++level) {
    const std::string_view cell = trimmed(levels.name(level));
    values.push_back(parse_value(cell, spelling));
    if (std::isnan(values.back()) && !is_missing(cell)) return level;
  }
  return kUnknown;
}

}  // namespace

Index FrameColumns::first_row_with(const Numbered& levels, std::int32_t code) const {
  const Index row = std::ranges::find(levels.codes, code) - levels.codes.begin();
  return earliest(row == slots_ ? kNowhere : first_row_ + row);
}

Numbered FrameColumns::levels(int column) {
  const Cells& type = frame_.columns[column].type;
  std::optional<Categories> categories;
  Numbering::Spell spell_key;
  if (type.meaning == Meaning::category) {
    categories.emplace(frame_.columns[column]);
    spell_key = [&](Index key) { return categories->text(key); };
  } else if (type.storage == Storage::bits) {
    spell_key = [](Index key) { return key == 0 ? "false" : "true"; };
  }
  Numbering numbering(*this, std::move(spell_key));
  // A time is never its own id.
  const Index limit = type.meaning == Meaning::number ? numbering.limit() : 0;
  scan_blocks(0, blocks(), [&](const BlockVisit& block) {
    const Cells& own = cells(column, block);
    const std::span keys = numbering.keys_of(block);
    const auto spell_row = [&](Index row) { return own.text(offset(block) + row); };
    if (read_keys(own, offset(block), categories ? own.parts[0].size : limit,
                  categories ? categories->start_of(starts_[block.number].batch) : 0, keys)) {
      return numbering.add(block, nullptr, spell_row);
    }
    Numbering::Words words;
    std::deque<std::string> spelled;  // An interval has no bytes of its own.
    for (Index row = 0; own.storage == Storage::interval && row < std::ssize(keys); ++row) {
      words.bytes.emplace_back(spelled.emplace_back(spell_row(row)));
      words.rows.push_back(row);
    }
    if (spelled.empty()) words = words_of(own, offset(block), keys);
    numbering.add(block, &words, spell_row);
  });
  return std::move(numbering).finish();
}

Numbered FrameColumns::ids(int column) {
  Numbered found = levels(column);
  const Index missing = first_row_with(found, kUnknown);
  if (missing != kNowhere) refuse("{}: the id is missing", place(missing, column));
  return found;
}

bool FrameColumns::parse(int column, Levels& levels, Use use) const {
  const ReadOptions& options = text_.options();
  const std::vector<Spelling> allowed = allowed_spellings(use, options.decimal, options);
  std::int32_t furthest = 0;
  for (const Spelling spelling : allowed) {
    if (const std::int32_t misfit = first_misfit(levels.names, spelling, levels.values);
        misfit != kUnknown) {
      furthest = std::max(furthest, misfit);
      continue;
    }
    levels.spelling = spelling;
    const Spelling rival = is_date(spelling) ? Spelling::month_first : Spelling::comma;
    const bool has_rival = (spelling == Spelling::point || spelling == Spelling::day_first) &&
                           std::ranges::count(allowed, rival) > 0;
    std::vector<double> others;
    if (!has_rival || first_misfit(levels.names, rival, others) != kUnknown) return true;
    for (std::int32_t level = 0; level < levels.names.size(); ++level) {
      if (std::abs(others[level] - levels.values[level]) > 0)
        refuse_twofold(place(first_row_with(levels, level), column), levels.names.name(level),
                       spelling);
    }
    return true;
  }
  if (use == Use::number_or_text) return false;
  refuse("{}: {} is not a {}", place(first_row_with(levels, furthest), column),
         shown(levels.names.name(furthest)), use == Use::time ? "time" : "number");
}

}  // namespace tare::detail
