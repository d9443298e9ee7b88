#include "io/numbering.hpp"

#include <bit>
#include <utility>

#include "data/shares.hpp"
#include "runtime/parallel.hpp"

namespace tare::detail {
namespace {

constexpr std::size_t kBits = 64;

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

Numbering::Numbering(const RowBlocks& source, Spell spell_key)
    : source_(source),
      keys_(source),
      spell_key_(std::move(spell_key)),
      workers_(source.blocks() > 1 ? source.text().threads() : 1),
      visits_(source.blocks()),
      word_codes_(workers_.size()) {}

Index Numbering::limit() const {
  constexpr Index kNumbersPerRow = 4;
  return std::min<Index>(kNumbersPerRow * source_.slots(), 1 << 30);
}

void Numbering::add(const BlockVisit& block, const Words* words, const Spell& spell_row) {
  Worker& own = workers_[block.worker];
  Visit& visit = visits_[block.number];
  const std::span keys = keys_of(block);
  std::int32_t next_word = flipped(own.words.size());
  if (words != nullptr) {
    const std::vector<std::int32_t> indices = own.words.add_all(words->bytes);
    for (std::size_t at = 0; at < indices.size(); ++at)
      keys[words->rows[at]] = flipped(indices[at]);
  }
  for (Index row = 0; (row = skip_seen(keys, row, own.has_seen)) < std::ssize(keys); ++row) {
    const std::int32_t key = keys[row];
    if (key >= 0) {
      const std::size_t word = key / kBits;
      if (word >= own.has_seen.size()) own.has_seen.resize(std::bit_ceil(word + 1));
      own.has_seen[word] |= 1ULL << key % kBits;
    } else if (key == next_word) {
      --next_word;
      visit.new_words.push_back(spell_row(row));
    } else {
      continue;
    }
    visit.new_keys.push_back(key);
  }
  visit.keys = keys;
  visit.has_words = words != nullptr;
  visit.worker = block.worker;
  visit.finished = true;
  if (const std::unique_lock lock(merging_, std::try_to_lock); lock) merge_finished_visits();
}

void Numbering::merge(Visit& visit) {
  std::vector<std::int32_t> keys = std::exchange(visit.new_keys, {});
  std::erase_if(keys, [&](std::int32_t key) {
    return key >= 0 && key < std::ssize(number_codes_) && number_codes_[key] != kUnknown;
  });
  std::vector<std::string> words = std::exchange(visit.new_words, {});
  auto word = words.begin();
  std::vector<std::string> names;
  names.reserve(keys.size());
  for (const std::int32_t key : keys) {
    names.push_back(key < 0      ? std::move(*word++)
                    : spell_key_ ? spell_key_(key)
                                 : std::to_string(key));
  }
  std::vector<std::string_view> present(names.begin(), names.end());
  std::erase(present, std::string_view());
  const std::vector<std::int32_t> codes = ids_.add_all(present);
  for (std::size_t at = 0, next = 0; at < keys.size(); ++at) {
    const std::int32_t key = keys[at];
    const std::int32_t code = names[at].empty() ? kUnknown : codes[next++];
    if (key < 0) {
      word_codes_[visit.worker].push_back(code);
      continue;
    }
    if (key >= std::ssize(number_codes_)) number_codes_.resize(std::bit_ceil(key + 1U), kUnknown);
    number_codes_[key] = code;
  }
}

void Numbering::merge_finished_visits() {
  while (merged_visits_ < visits_.size() && visits_[merged_visits_].finished) {
    merge(visits_[merged_visits_++]);
  }
}

void Numbering::turn_keys_into_codes(const Visit& visit) const {
  const std::int32_t* numbers = number_codes_.data();
  if (!visit.has_words) {
    for (std::int32_t& key : visit.keys) key = numbers[key];
    return;
  }
  const std::vector<std::int32_t>& words = word_codes_[visit.worker];
  for (std::int32_t& key : visit.keys) {
    if (key != kUnknown) key = key >= 0 ? numbers[key] : words[flipped(key)];
  }
}

Numbered Numbering::finish() && {
  const FileText& text = source_.text();
  merge_finished_visits();
  kernels::parallel_tasks(text.threads(), std::ssize(visits_), [&](Index block, int /*worker*/) {
    turn_keys_into_codes(visits_[block]);
  });
  Numbered all{std::move(ids_), std::move(keys_).rows()};
  unify(text.team(), text.threads(), all.names, all.codes);
  return all;
}

}  // namespace tare::detail
