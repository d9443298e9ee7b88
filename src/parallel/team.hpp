#pragma once

// The processes of a job, as an algorithm sees them. With one process every call here is trivial,
// so an algorithm is written once.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tare/communicator.hpp"
#include "tare/ids.hpp"

#include "core/device.hpp"

namespace tare::detail {

/// Where one process's rows lie among those of all.
struct Share {
  Index first = 0;
  Index size = 0;
  Index total = 0;
};

/// All methods from `together` on are collective: every process calls them in the same order, and
/// inside `together`. Values are trivially copyable, and arrays are on the host unless a queue is
/// given. Sums run in the order of the processes, so all get the same bits.
class Team {
 public:
  /// Null stands for this process alone.
  explicit Team(Communicator* communicator = nullptr) : communicator_(communicator) {}

  int index() const { return communicator_ == nullptr ? 0 : communicator_->index(); }
  int count() const { return communicator_ == nullptr ? 1 : communicator_->count(); }
  bool alone() const { return count() == 1; }
  /// Whether this is process 0, which writes the files.
  bool leads() const { return index() == 0; }
  /// Throws `InvalidInput` under several processes. `what` is a subject, such as "SVD++".
  void require_alone(std::string_view what) const;

  /// Returns `body()`. If it throws on one process, the others throw the same at their next
  /// collective call, or at the end of their `body`. Calls may nest. Code inside may catch an error
  /// only if it is caught on every process, or before any collective call follows it.
  template <class Body>
  auto together(const Body& body) const {
    if constexpr (std::is_void_v<std::invoke_result_t<const Body&>>) {
      run_together(body);
    } else {
      std::optional<std::invoke_result_t<const Body&>> result;
      run_together([&] { result.emplace(body()); });
      return std::move(*result);
    }
  }

  /// Each process's value.
  template <class T>
  std::vector<T> gather_each(const T& mine) const {
    return gather(std::span(&mine, 1));
  }

  /// Each process's array, end to end. They may differ in length.
  template <class Range>
  auto gather(const Range& mine) const {
    using T = std::ranges::range_value_t<Range>;
    return exchange(std::vector<std::span<const T>>(count(), mine));
  }

  /// Sends `pieces[p]` to each process p, and returns what arrived, end to end in the order of the
  /// senders. `lengths`, if given, gets each piece's length.
  template <class T>
  std::vector<T> exchange(const std::vector<std::span<const T>>& pieces,
                          std::vector<Index>* lengths = nullptr) const {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<Communicator::Outgoing> to;
    to.reserve(pieces.size());
    for (const std::span<const T> piece : pieces) to.push_back(std::as_bytes(piece));
    std::vector<T> received;
    const std::vector<Index> bytes = exchange_bytes(to, [&](std::size_t total) {
      received.resize(total / sizeof(T));
      return std::as_writable_bytes(std::span(received));
    });
    if (lengths != nullptr) {
      *lengths = bytes;
      for (Index& length : *lengths) length /= static_cast<Index>(sizeof(T));
    }
    return received;
  }

  /// As `gather`, but only process 0 gets the arrays.
  template <class T>
  std::vector<T> gather_on_leader(std::span<const T> mine) const {
    std::vector<std::span<const T>> pieces(count());
    pieces.front() = mine;
    return exchange(pieces);
  }

  /// Process `owner`'s array. The others' arguments are not read.
  template <class T>
  std::vector<T> broadcast(std::span<const T> values, int owner = 0) const {
    return gather(index() == owner ? values : std::span<const T>());
  }

  /// The values joined by `+`: numbers, or the results of `reduce`, such as `Sums` and `Extent`.
  template <class T>
  T sum(const T& mine) const {
    T total = mine;
    combine(std::span(&total, 1), std::plus());
    return total;
  }

  bool any(bool mine) const { return sum(mine ? 1 : 0) > 0; }

  /// Replaces each element by `join` of that element over the processes.
  template <class T, class Join>
  void combine(std::span<T> values, const Join& join) const {
    if (alone()) return;
    // A long array is cut in slices, each joined by one process, so that the bytes that a process
    // moves do not grow with their number.
    const bool sliced = values.size_bytes() > kLongestUnsliced;
    std::vector<std::span<const T>> pieces(count(), values);
    for (int p = 0; sliced && p < count(); ++p) {
      const std::size_t first = values.size() * p / count();
      pieces[p] = values.subspan(first, values.size() * (p + 1) / count() - first);
    }
    const std::size_t length = pieces[index()].size();
    std::vector<T> joined = exchange(pieces);
    require_equal_lengths(joined.size() == length * count());
    for (int p = 1; p < count(); ++p) {
      for (std::size_t i = 0; i < length; ++i) joined[i] = join(joined[i], joined[p * length + i]);
    }
    joined.resize(length);
    if (sliced) joined = gather(joined);
    std::ranges::copy(joined, values.begin());
  }

  template <class T>
  void sum_each(std::vector<T>& values) const {
    combine(std::span(values), std::plus());
  }

  /// Process p has computed `values[bounds[p], bounds[p + 1])`. Fills in the others' parts.
  template <class T>
  void complete(Queue& queue, Span<T> values, std::vector<Index> bounds) const {
    for (Index& bound : bounds) bound *= static_cast<Index>(sizeof(T));
    complete_bytes(queue, reinterpret_cast<std::byte*>(values.data()), bounds);
  }

  /// Where this process's `rows` rows lie.
  Share share(Index rows) const;
  /// Adds every process's names to `all`, in the order of the processes.
  void add_names(std::span<const std::string_view> names, Ids& all) const;
  /// Every process's sentences, each once, in order of first appearance.
  std::vector<std::string> merge(const std::vector<std::string>& sentences) const;

 private:
  static constexpr std::size_t kLongestUnsliced = 1 << 16;

  void run_together(const std::function<void()>& body) const;
  std::vector<Index> exchange_bytes(
      std::vector<Communicator::Outgoing> to,
      const std::function<Communicator::Incoming(std::size_t)>& make_room) const;
  void complete_bytes(Queue& queue, std::byte* values, const std::vector<Index>& bounds) const;
  static void require_equal_lengths(bool equal);

  Communicator* communicator_;
};

inline Team team_of(Context& context) { return Team(context.communicator().get()); }

/// Puts one weight a row on the device, and checks that they are finite, not negative and not all
/// zero. No weights at all pass, and stand for ones. Either every share with rows has weights or
/// none has, and they may be all 0 in some shares.
Resident<float> checked_weights(Queue& queue, const Team& team, View<float> weights, Index rows,
                                std::string_view what = "weight");

/// The same, for rows that are this process's alone.
inline Resident<float> checked_weights(Queue& queue, View<float> weights, Index rows,
                                       std::string_view what = "weight") {
  return checked_weights(queue, Team(), weights, rows, what);
}

}  // namespace tare::detail
