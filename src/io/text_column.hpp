#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "tare/ids.hpp"

#include "io/sheet.hpp"

namespace tare::detail {

/// Numbers the cells of one column in order of first appearance, from many threads that never wait.
///
/// A scan gives each cell a key. A small whole number, as most ids are, is its own key; other text
/// gets one from its worker's dictionary. A cell that is new to the file is also new to its worker,
/// so merging each block's new keys, in block order, finds the file's order. One worker at a time
/// does that for the blocks that are finished, while the others go on.
class TextColumn {
 public:
  /// A missing cell is `kUnknown` in a table, and is refused in any other kind of file.
  TextColumn(const Sheet& sheet, int column);

  /// Gives the block's cells their keys.
  void read(const Block& block);
  /// After a scan: sets `codes` to the rows' numbers, and returns the distinct cells of the whole
  /// file. Collective.
  Ids finish(std::vector<std::int32_t>& codes) &&;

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
    std::vector<std::int32_t> new_keys;
    std::vector<std::string> new_words;
  };

  void read_words(const Block& block, std::span<std::int32_t> keys);
  void merge(Visit& visit);
  void merge_finished_visits();
  void turn_keys_into_codes(Index block);

  const Sheet& sheet_;
  int column_;
  Slots<std::int32_t> keys_;
  std::vector<Worker> workers_;
  std::vector<Visit> visits_;

  alignas(64) std::mutex merging_;  // Guards the rest.
  std::size_t merged_visits_ = 0;
  Ids ids_;
  std::vector<std::int32_t> number_codes_;
  std::vector<std::vector<std::int32_t>> word_codes_;  // For each worker's dictionary.
};

}  // namespace tare::detail
