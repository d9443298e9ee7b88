#pragma once

// Passes over rows that may be shared among processes, and may not fit the device. An array with an
// element for each row stays on the device while that leaves half of its memory free, and
// otherwise lies on the host and crosses the bus in chunks. One process whose arrays are all on its
// device has one chunk, and copies nothing.

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "histogram/rows.hpp"
#include "parallel/team.hpp"
#include "runtime/feed.hpp"
#include "vector/vector.hpp"

namespace tare::detail {

/// Whether an array of this size should stay on the device.
bool stays_on_device(const Queue& queue, std::size_t bytes);

/// An array that passes may write.
template <class T>
class RowBuffer : public Array<T> {
 public:
  RowBuffer() = default;

  /// Uninitialised, and followed by the zeros that the matching pass reads (`kRowsPerLoad`).
  RowBuffer(Queue& queue, Index size) {
    const Index padded = kernels::round_up(size, kernels::kRowsPerLoad);
    if (stays_on_device(queue, padded * sizeof(T))) {
      const auto buffer = keep_with(queue, Buffer<T>(queue, padded));
      zero(queue, buffer->subspan(size, padded - size));
      Array<T>::operator=({view_of(queue, buffer->subspan(0, size)), buffer});
    } else {
      const kernels::Pinned<T> pinned(queue, padded);
      std::ranges::fill(pinned.subspan(size), T{});
      Array<T>::operator=({{pinned.data(), size}, pinned.owner()});
    }
  }

  RowBuffer(Queue& queue, Buffer<T> filled) : Array<T>(publish(queue, std::move(filled))) {}
};

/// An array that a pass reads, with equally many elements for each row, or none at all.
struct PassArray {
  template <class T>
  PassArray(const Array<T>& array)
      : data(array.data()), bytes(array.size() * sizeof(T)), memory(array.memory()) {}

  const void* data;
  std::size_t bytes;
  Memory memory;
  bool read = true;
  bool written = false;
};

using PassArrays = std::vector<PassArray>;

/// For an array that a pass reads and writes.
template <class T>
PassArray updated(const RowBuffer<T>& buffer) {
  PassArray array(buffer);
  array.written = true;
  return array;
}

/// For an array that a pass fills.
template <class T>
PassArray filled(const RowBuffer<T>& buffer) {
  PassArray array = updated(buffer);
  array.read = false;
  return array;
}

/// Consecutive rows, whose parts of a pass's arrays are in the queue's memory.
class RowChunk {
 public:
  struct Part {
    const void* array;
    Span<std::byte> bytes;
  };

  RowChunk(Index first, Index size, std::vector<Part> parts)
      : first_(first), size_(size), parts_(std::move(parts)) {}

  /// Counted from the start of this process's share.
  Index first() const { return first_; }
  Index size() const { return size_; }

  template <class T>
  Span<const T> operator[](const Array<T>& array) const {
    return part_of(array);
  }
  template <class T>
  Span<T> operator[](const RowBuffer<T>& buffer) const {
    return part_of(buffer);
  }

 private:
  template <class T>
  Span<T> part_of(const Array<T>& array) const {
    if (array.empty()) return {};
    const Span<std::byte> bytes = find(array.data());
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / Index{sizeof(T)}};
  }

  Span<std::byte> find(const void* array) const;

  Index first_;
  Index size_;
  std::vector<Part> parts_;
};

/// The first row of all shares whose value breaks a rule.
template <class T>
struct Outlier {
  kernels::FirstIndex row;
  T value{};

  friend Outlier operator+(const Outlier& a, const Outlier& b) {
    return b.row.index < a.row.index ? b : a;
  }
};

/// This process's share of some rows.
class RowStream {
 public:
  /// Collective.
  RowStream(Queue& on, const Team& among, Index size)
      : queue(on), team(among), share_(team.share(size)) {}
  RowStream(Context& context, Index size) : RowStream(queue_of(context), team_of(context), size) {}

  Index size() const { return share_.size; }
  /// The rows of all shares.
  Index total() const { return share_.total; }

  /// A copy of a caller's array that passes can read.
  template <class T>
  Array<T> keep(View<T> view) const {
    RowBuffer<T> kept(queue, view.size());
    transfer(view.data(), view.memory(), kept);
    return kept;
  }

  /// For many passes: borrows an array that is in the queue's memory, and keeps any other.
  template <class T>
  Array<T> pin(View<T> view) const {
    return view.memory() == memory_of(queue) ? Array<T>(view, nullptr) : keep(view);
  }

  /// For a few passes, or an array that is pinned already: as `pin`, but a host array that does not
  /// fit the device is borrowed too.
  template <class T>
  Array<T> place(View<T> view) const {
    const bool streamed =
        view.memory() == Memory::host && !stays_on_device(queue, view.size() * sizeof(T));
    return streamed ? Array<T>(view, nullptr) : pin(view);
  }

  /// Calls `body` on each chunk of this share in order, and waits for the queue. `scratch` is the
  /// bytes that `body` allocates for each row.
  void in_chunks(const PassArrays& arrays, const std::function<void(const RowChunk&)>& body,
                 std::size_t scratch = 0) const;

  /// A new array, filled by the elementwise operation `make(chunk, out)`.
  template <class T, class Make>
  RowBuffer<T> map(PassArrays arrays, const Make& make) const {
    const RowBuffer<T> out(queue, size());
    arrays.push_back(filled(out));
    in_chunks(arrays, [&](const RowChunk& chunk) {
      for_each(queue, chunk.size(), make(chunk, chunk[out]));
    });
    return out;
  }

  /// The reduction `make(chunk)` over the rows of all shares. Collective.
  template <class Make>
  auto sum(const PassArrays& arrays, const Make& make) const {
    kernels::ResultOf<std::invoke_result_t<Make, RowChunk>> mine{};
    in_chunks(arrays, [&](const RowChunk& chunk) {
      mine = mine + reduce(queue, chunk.size(), make(chunk));
    });
    return team.sum(mine);
  }

  /// Finds a value that is NaN or outside [low, high]. Collective.
  template <class T>
  Outlier<T> find_outside(const Array<T>& values, T low, T high) const {
    Outlier<T> mine;
    in_chunks({values}, [&](const RowChunk& chunk) {
      const Span<const T> some = chunk[values];
      const auto bad = reduce(queue, some.size(), kernels::FindOutside<T>{some, low, high});
      if (!bad.found() || mine.row.found()) return;
      mine = {{share_.first + chunk.first() + bad.index}, download_one(queue, some, bad.index)};
    });
    return team.sum(mine);
  }

  Queue& queue;
  const Team team;

 private:
  void transfer(const void* from, Memory memory, const PassArray& to) const;

  Share share_;
};

}  // namespace tare::detail
