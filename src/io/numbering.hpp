#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tare/ids.hpp"

#include "io/row_blocks.hpp"

namespace tare::detail {

/// A column's distinct cells, and each row's place among them.
struct Numbered {
  Ids names;
  std::vector<std::int32_t> codes;
};

inline RatingLog log_of_pairs(Numbered users, Numbered items) {
  return {.users = std::move(users.codes),
          .items = std::move(items.codes),
          .user_ids = std::move(users.names),
          .item_ids = std::move(items.names)};
}

inline void set_levels(Column& column, Numbered&& levels) {
  column.type = ColumnType::text;
  column.levels = std::move(levels.names);
  column.codes = std::move(levels.codes);
}

/// Numbers the cells of one column in order of first appearance, from many threads that never wait.
///
/// A scan gives each cell a key. A small whole number, as most ids are, is its own key; any other
/// cell is a word, and gets one from its worker's dictionary. A cell that is new to the file is
/// also new to its worker, so merging each block's new keys, in block order, finds the file's
/// order. One worker at a time does that for the blocks that are finished, while the others go on.
class Numbering {
 public:
  /// The id of a key or of a row. An empty one is missing.
  using Spell = std::function<std::string(Index)>;

  /// The cells of a block that are neither small numbers nor missing. Any bytes will do that are
  /// equal only for equal ids.
  struct Words {
    std::vector<std::string_view> bytes;
    std::vector<Index> rows;
  };

  /// A small number is its own id, unless `spell_key` says otherwise.
  explicit Numbering(const RowBlocks& source, Spell spell_key = nullptr);

  /// Small numbers are below this, which keeps the arrays that they index in proportion to the
  /// rows.
  Index limit() const;
  /// For the caller to fill with small numbers or `kUnknown`.
  std::span<std::int32_t> keys_of(const BlockVisit& block) { return keys_.of(block.number); }
  /// Takes a block whose keys are filled, and sets those of its words, which are null only if all
  /// keys are numbers.
  void add(const BlockVisit& block, const Words* words, const Spell& spell_row);

  /// After all blocks: the ids of the whole file, and this process's codes. Collective.
  Numbered finish() &&;

 private:
  struct alignas(64) Worker {
    Ids words;
    std::vector<std::uint64_t> has_seen;  // A bit for each small number.
  };

  // What a block showed its worker for the first time, in order.
  struct Visit {
    std::atomic<bool> finished = false;
    int worker = 0;
    bool has_words = false;  // New or not. A missing cell counts as one.
    std::span<std::int32_t> keys;
    std::vector<std::int32_t> new_keys;
    std::vector<std::string> new_words;
  };

  void merge(Visit& visit);
  void merge_finished_visits();
  void turn_keys_into_codes(const Visit& visit) const;

  const RowBlocks& source_;
  Slots<std::int32_t> keys_;
  Spell spell_key_;
  std::vector<Worker> workers_;
  std::vector<Visit> visits_;

  alignas(64) std::mutex merging_;  // Guards the rest.
  std::size_t merged_visits_ = 0;
  Ids ids_;
  std::vector<std::int32_t> number_codes_;
  std::vector<std::vector<std::int32_t>> word_codes_;  // For each worker's dictionary.
};

}  // namespace tare::detail
