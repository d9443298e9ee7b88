#include "data/entries.hpp"

#include "dense/dense.hpp"
#include "fingerprint/fingerprint.hpp"

namespace tare::detail {
namespace {

template <class T>
std::uint64_t shared_fingerprint(Queue& queue, const Team& team, Span<const T> values,
                                 std::uint64_t previous) {
  const Share share = team.share(values.size());
  const kernels::Random random(previous);
  const kernels::HashElement<T> hash{values, random, share.first};
  return random.bits(share.total) + team.sum(reduce(queue, share.size, hash));
}

}  // namespace

EntryBuffers select_entries(Queue& queue, const Entries& entries,
                            Span<const kernels::Position> positions) {
  return {gathered(queue, entries.users, positions),
          gathered(queue, entries.items, positions),
          gathered(queue, entries.values, positions),
          gathered(queue, entries.weights, positions),
          entries.user_count,
          entries.item_count};
}

double total_weight(Queue& queue, const Entries& entries, const Team& team) {
  return team.sum(entries.weights.empty()
                      ? static_cast<double>(entries.size())
                      : reduce(queue, entries.size(), kernels::Total<float>{entries.weights}));
}

kernels::Extent weight_range_of(Queue& queue, const Entries& entries, const Team& team) {
  if (!team.any(!entries.weights.empty())) return {1, 1};
  return team.sum(reduce(queue, entries.size(), kernels::FindExtent<float>{entries.weights}));
}

std::uint64_t fingerprint_of(Queue& queue, const Entries& entries, std::uint64_t print,
                             const Team& team) {
  print = shared_fingerprint(queue, team, entries.users, print);
  print = shared_fingerprint(queue, team, entries.items, print);
  print = shared_fingerprint(queue, team, entries.values, print);
  return shared_fingerprint(queue, team, entries.weights, print);
}

std::uint64_t fingerprint_of(Queue& queue, Span<const float> values, std::uint64_t print,
                             const Team& team) {
  return shared_fingerprint(queue, team, values, print);
}

RatingsView log_of(const Queue& queue, const Entries& entries) {
  return {.users = view_of(queue, entries.users),
          .items = view_of(queue, entries.items),
          .values = view_of(queue, entries.values),
          .user_count = entries.user_count,
          .item_count = entries.item_count};
}

}  // namespace tare::detail
