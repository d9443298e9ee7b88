#include "io/text_column.hpp"

#include <bit>
#include <span>
#include <utility>

#include "data/shares.hpp"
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

TextColumn::TextColumn(const Sheet& sheet, int column)
    : sheet_(sheet),
      column_(column),
      keys_(sheet),
      workers_(sheet.blocks() > 1 ? sheet.text().threads() : 1),
      visits_(sheet.blocks()),
      word_codes_(workers_.size()) {}

void TextColumn::read_words(const Block& block, std::span<std::int32_t> keys) {
  std::vector<std::string_view> words;
  std::vector<Index> rows;
  const bool literal = sheet_.text().options().literal_na;
  words.reserve(keys.size());
  rows.reserve(keys.size());
  for (Index row = 0; row < std::ssize(keys); ++row) {
    const std::string_view cell = block.cell(row, column_);
    if (keys[row] != kUnknown) continue;
    if (literal ? cell.empty() : is_missing(cell)) {
      if (sheet_.layout().kind == Kind::table) continue;
      refuse("{}: the id is missing{}", sheet_.place(block.starts[row], column_),
             cell.empty() ? "" : fmt::format("; give `literal_na=true` if {} is one", shown(cell)));
    }
    words.push_back(cell);
    rows.push_back(row);
  }
  const std::vector<std::int32_t> indices = workers_[block.worker].words.add_all(words);
  for (std::size_t at = 0; at < rows.size(); ++at) keys[rows[at]] = flipped(indices[at]);
}

void TextColumn::read(const Block& block) {
  Worker& worker = workers_[block.worker];
  Visit& visit = visits_[block.number];
  const std::span keys = keys_.of(block.number);
  std::int32_t next_word = flipped(worker.words.size());
  visit.has_words =
      !read_small_integers(block, column_, kNumbersPerRow * sheet_.slots(), keys.data());
  if (visit.has_words) read_words(block, keys);

  for (Index row = 0; (row = skip_seen(keys, row, worker.has_seen)) < std::ssize(keys); ++row) {
    const std::int32_t key = keys[row];
    if (key >= 0) {
      const std::size_t word = key / kBits;
      if (word >= worker.has_seen.size()) worker.has_seen.resize(std::bit_ceil(word + 1));
      worker.has_seen[word] |= 1ULL << key % kBits;
    } else if (key == next_word) {
      --next_word;
      visit.new_words.emplace_back(block.cell(row, column_));
    } else {
      continue;
    }
    visit.new_keys.push_back(key);
  }
  visit.worker = block.worker;
  visit.finished = true;
  if (const std::unique_lock lock(merging_, std::try_to_lock); lock) merge_finished_visits();
}

void TextColumn::merge(Visit& visit) {
  std::vector<std::int32_t> keys = std::exchange(visit.new_keys, {});
  std::erase_if(keys, [&](std::int32_t key) {
    return key >= 0 && key < std::ssize(number_codes_) && number_codes_[key] != kUnknown;
  });
  std::vector<std::string> words = std::exchange(visit.new_words, {});
  auto word = words.begin();
  std::vector<std::string> names;
  names.reserve(keys.size());
  for (const std::int32_t key : keys)
    names.push_back(key < 0 ? std::move(*word++) : std::to_string(key));
  const std::vector<std::int32_t> codes =
      ids_.add_all(std::vector<std::string_view>(names.begin(), names.end()));
  for (std::size_t at = 0; at < keys.size(); ++at) {
    const std::int32_t key = keys[at];
    if (key < 0) {
      word_codes_[visit.worker].push_back(codes[at]);
      continue;
    }
    if (key >= std::ssize(number_codes_)) number_codes_.resize(std::bit_ceil(key + 1U), kUnknown);
    number_codes_[key] = codes[at];
  }
}

void TextColumn::merge_finished_visits() {
  while (merged_visits_ < visits_.size() && visits_[merged_visits_].finished) {
    merge(visits_[merged_visits_++]);
  }
}

void TextColumn::turn_keys_into_codes(Index block) {
  const std::span keys = keys_.of(block);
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
  kernels::parallel_tasks(sheet_.text().threads(), sheet_.blocks(),
                          [&](Index block, int /*worker*/) { turn_keys_into_codes(block); });
  codes = std::move(keys_).rows();
  unify(sheet_.text().team(), sheet_.text().threads(), ids_, codes);
  return std::move(ids_);
}

}  // namespace tare::detail
