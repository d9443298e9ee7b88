#include "weighting/row_stream.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "runtime/room.hpp"

namespace tare::detail {
namespace {

// Chunks start at multiples of this, so that every part is as aligned as its array.
constexpr Index kChunkRowStep = 64;
// Enough to hide a chunk's launches and waits behind its copy.
constexpr std::size_t kStreamedBytes = std::size_t{128} << 20;

// One array's way to the device, for all chunks of a pass.
class Lane {
 public:
  Lane(Queue& queue, const PassArray& array, Index rows)
      : queue_(queue),
        array_(array),
        row_bytes_(static_cast<Index>(array.bytes) / rows),
        slot_count_(array.memory == memory_of(queue) ? 0 : (array.read ? 2 : 1)) {}

  /// The device memory that it needs for each row of a chunk.
  std::size_t slot_bytes() const { return slot_count_ * row_bytes_; }

  void open(Index chunk_rows) {
    for (int slot = 0; slot < slot_count_; ++slot) {
      slots_[slot] = Buffer<std::byte>(queue_, padded(chunk_rows) * row_bytes_);
    }
  }

  void fetch(Index first, Index count, int slot) const {
    if (slot_count_ == 0 || !array_.read) return;
    const Span<std::byte> from = own_part(first, count);
    prefetch(queue_, std::span<const std::byte>(from.data(), from.size()), slots_[slot]);
  }

  RowChunk::Part part(Index first, Index count, int slot) const {
    if (slot_count_ == 0) return {array_.data, own_part(first, count)};
    const Span<std::byte> bytes = slots_[slot % slot_count_];
    zero(queue_, bytes.subspan(count * row_bytes_, (padded(count) - count) * row_bytes_));
    return {array_.data, bytes.subspan(0, count * row_bytes_)};
  }

  void store(Index first, Index count, int slot) const {
    if (slot_count_ == 0 || !array_.written) return;
    const Span<std::byte> to = own_part(first, count);
    queue_.download(to.data(), slots_[slot % slot_count_].data(), to.bytes());
  }

 private:
  static Index padded(Index rows) { return kernels::round_up(rows, kernels::kRowsPerLoad); }

  Span<std::byte> own_part(Index first, Index count) const {
    // Only a RowBuffer's part is ever written.
    auto* start = static_cast<std::byte*>(const_cast<void*>(array_.data));
    return {start + first * row_bytes_, count * row_bytes_};
  }

  Queue& queue_;
  PassArray array_;
  Index row_bytes_;
  int slot_count_;  // 0 for an array that is in the queue's memory.
  std::array<Buffer<std::byte>, 2> slots_;
};

Index rows_in_a_chunk(const Queue& queue, Index rows, std::size_t slot_bytes, std::size_t scratch) {
  if (slot_bytes + scratch == 0) return rows;
  const std::size_t room = queue.workspace_bytes(slot_bytes > 0 ? kStreamedBytes : SIZE_MAX);
  const auto fitting = static_cast<Index>(
      std::min<std::size_t>(room / (slot_bytes + scratch), kernels::kMostSortedRows));
  return std::min(rows, std::max(fitting - fitting % kChunkRowStep, kChunkRowStep));
}

}  // namespace

bool stays_on_device(const Queue& queue, std::size_t bytes) {
  return kernels::leaves_half_free(queue, bytes);
}

// `in_chunks` lists the parts by their arrays' addresses.
Span<std::byte> RowChunk::find(const void* array) const {
  const auto part = std::ranges::lower_bound(parts_, array, {}, &Part::array);
  if (part == parts_.end() || part->array != array)
    throw std::logic_error("a pass uses an array that it did not list");
  return part->bytes;
}

void RowStream::transfer(const void* from, Memory memory, const PassArray& to) const {
  void* target = const_cast<void*>(to.data);
  if (to.memory == Memory::host) {
    copy_to_host(target, from, to.bytes, memory);
  } else if (memory == Memory::host) {
    queue.upload(target, from, to.bytes);
  } else {
    queue.copy(target, from, to.bytes);
  }
}

void RowStream::in_chunks(const PassArrays& arrays,
                          const std::function<void(const RowChunk&)>& body,
                          std::size_t scratch) const {
  if (size() == 0) return;
  std::vector<Lane> lanes;
  lanes.reserve(arrays.size());
  std::size_t slot_bytes = 0;
  PassArrays ascending = arrays;
  std::ranges::stable_sort(ascending, {}, &PassArray::data);
  for (const PassArray& array : ascending) {
    if (array.bytes > 0) slot_bytes += lanes.emplace_back(queue, array, size()).slot_bytes();
  }
  const Index step = rows_in_a_chunk(queue, size(), slot_bytes, scratch);
  for (Lane& lane : lanes) lane.open(step);

  const auto rows_of = [&](Index chunk) { return std::min(step, size() - chunk * step); };
  const auto fetch = [&](Index chunk, int slot) {
    for (const Lane& lane : lanes) lane.fetch(chunk * step, rows_of(chunk), slot);
  };
  feed(queue, kernels::ceil_div(size(), step), fetch, [&](Index chunk, int slot) {
    std::vector<RowChunk::Part> parts;
    parts.reserve(lanes.size());
    for (const Lane& lane : lanes) parts.push_back(lane.part(chunk * step, rows_of(chunk), slot));
    body(RowChunk(chunk * step, rows_of(chunk), std::move(parts)));
    for (const Lane& lane : lanes) lane.store(chunk * step, rows_of(chunk), slot);
  });
}

}  // namespace tare::detail
