#include "io/text_column.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <span>
#include <utility>

#include "io/digits.hpp"
#include "io/values.hpp"
#include "runtime/parallel.hpp"

namespace tare::detail {
namespace {

constexpr std::size_t kBits = 64;
// Keeps the arrays that small numbers index in proportion to the rows.
constexpr Index kNumbersPerRow = 4;

// Words have the keys below kUnknown. This maps a word's index to its key, and back.
std::int32_t flipped(std::int32_t index_or_key) { return kUnknown - 1 - index_or_key; }

// The first row from `row` on whose key is not a number with its bit set.
Index skip_seen(std::span<const std::int32_t> keys, Index row,
                std::span<const std::uint64_t> has_seen) {
  for (; row < std::ssize(keys); ++row) {
    const auto key = static_cast<std::uint32_t>(keys[row]);
    if (key / kBits >= has_seen.size() || (has_seen[key / kBits] >> key % kBits & 1) == 0) break;
  }
  return row;
}

}  // namespace

TextColumn::TextColumn(const Sheet& sheet, int column, Missing missing)
    : sheet_(sheet),
      column_(column),
      missing_(missing),
      workers_(sheet.blocks() > 1 ? sheet.text().threads() : 1),
      visits_(sheet.blocks()),
      word_codes_(workers_.size()) {}

std::int32_t TextColumn::key_of_word(const Block& block, Index row) {
  const std::string_view cell = block.cell(row, column_);
  if (missing_ == Missing::is_unknown && is_missing(cell)) return kUnknown;
  if (cell.empty()) refuse("{}: the id is missing", sheet_.place(block.starts[row], column_));
  Ids& words = workers_[block.worker].words;
  const std::int32_t known = words.size();
  const std::int32_t index = words.add(cell);
  if (index == known) {
    visits_[block.number].new_keys.push_back(flipped(index));
    visits_[block.number].new_words.emplace_back(cell);
  }
  return flipped(index);
}

void TextColumn::read(const Block& block, std::vector<std::int32_t>& codes) {
  std::vector<std::uint64_t>& has_seen = workers_[block.worker].has_seen;
  Visit& visit = visits_[block.number];
  const std::span keys = std::span(codes).subspan(block.first_slot, block.rows());
  read_small_integers(block, column_, kNumbersPerRow * sheet_.slots(), keys.data());
  for (Index row = 0; (row = skip_seen(keys, row, has_seen)) < std::ssize(keys); ++row) {
    if (keys[row] == kUnknown) {
      keys[row] = key_of_word(block, row);
      visit.has_words = true;
      continue;
    }
    const std::size_t word = static_cast<std::size_t>(keys[row]) / kBits;
    if (word >= has_seen.size()) has_seen.resize(std::bit_ceil(word + 1));
    has_seen[word] |= 1ULL << static_cast<std::size_t>(keys[row]) % kBits;
    visit.new_keys.push_back(keys[row]);
  }
  visit.worker = block.worker;
  visit.finished = true;
  if (const std::unique_lock lock(merging_, std::try_to_lock); lock) merge_finished_visits();
}

void TextColumn::name_numbers() {
  std::array<char, 16> digits;
  for (const std::int32_t number : std::exchange(unnamed_numbers_, {})) {
    ids_.add({digits.data(), std::to_chars(digits.data(), digits.data() + 16, number).ptr});
  }
}

void TextColumn::merge_finished_visits() {
  while (merged_visits_ < visits_.size() && visits_[merged_visits_].finished) {
    Visit& visit = visits_[merged_visits_++];
    const std::vector<std::string> words = std::move(visit.new_words);
    auto word = words.begin();
    for (const std::int32_t key : std::exchange(visit.new_keys, {})) {
      if (key < 0) {
        name_numbers();
        word_codes_[visit.worker].push_back(ids_.add(*word++));
        continue;
      }
      if (key >= std::ssize(number_codes_)) number_codes_.resize(std::bit_ceil(key + 1U), kUnknown);
      if (number_codes_[key] != kUnknown) continue;
      number_codes_[key] = ids_.size() + static_cast<std::int32_t>(unnamed_numbers_.size());
      unnamed_numbers_.push_back(key);
    }
  }
}

void TextColumn::turn_keys_into_codes(Index block, std::vector<std::int32_t>& codes) const {
  const std::span keys = std::span(codes).subspan(sheet_.first_slot(block), sheet_.rows_in(block));
  const std::int32_t* numbers = number_codes_.data();
  if (!visits_[block].has_words) {
    for (std::int32_t& key : keys) key = numbers[key];
    return;
  }
  const std::vector<std::int32_t>& words = word_codes_[visits_[block].worker];
  for (std::int32_t& key : keys) {
    if (key != kUnknown) key = key >= 0 ? numbers[key] : words[flipped(key)];
  }
}

Ids TextColumn::finish(std::vector<std::int32_t>& codes) && {
  merge_finished_visits();
  kernels::parallel_tasks(sheet_.text().threads(), 1 + sheet_.blocks(), [&](Index task, int) {
    task == 0 ? name_numbers() : turn_keys_into_codes(task - 1, codes);
  });
  sheet_.close_gaps(codes);
  return std::move(ids_);
}

}  // namespace tare::detail
