#include "parallel/device_arrays.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "parallel/route.hpp"

namespace tare::detail {
namespace {

using kernels::Join;
using kernels::JoinArrays;

// Calls `body(pieces)` with the next stretch of each process's part, until all parts are done.
template <class T, class Body>
void in_stretches(Span<T> values, const std::vector<Index>& bounds, Index stretch,
                  const Body& body) {
  std::vector<std::span<T>> pieces(bounds.size() - 1);
  for (Index done = 0;; done += stretch) {
    for (std::size_t p = 0; p < pieces.size(); ++p) {
      const Index first = std::min(bounds[p] + done, bounds[p + 1]);
      pieces[p] = {values.data() + first, values.data() + std::min(first + stretch, bounds[p + 1])};
    }
    if (std::ranges::all_of(pieces, &std::span<T>::empty)) return;
    body(pieces);
  }
}

template <class T>
void join_between_gpus(const Team& team, Queue& queue, const Route& route, Span<T> values,
                       const std::vector<Index>& bounds, Join join) {
  const Index stretch = std::max<Index>(route.scratch_bytes() / team.count() / Index{sizeof(T)}, 1);
  const Index own_size = bounds[team.index() + 1] - bounds[team.index()];
  const Buffer<T> arrivals(queue, std::min(stretch, own_size) * team.count());
  in_stretches(values, bounds, stretch, [&](const std::vector<std::span<T>>& pieces) {
    const Span<T> own(pieces[team.index()].data(), std::ssize(pieces[team.index()]));
    std::vector<Communicator::Outgoing> to(team.count());
    std::vector<Communicator::Incoming> from(team.count());
    for (int p = 0; p < team.count(); ++p) {
      to[p] = std::as_bytes(pieces[p]);
      from[p] = std::as_writable_bytes(std::span<T>(arrivals.data() + p * own.size(), own.size()));
    }
    queue.copy(from[team.index()].data(), own.data(), own.bytes());
    route.exchange(to, from);
    for_each(queue, own.size(),
             JoinArrays<T>{arrivals.subspan(0, own.size() * team.count()), own, join});
  });
}

// `values` is in host memory.
template <class T>
void join_on_host(const Team& team, int threads, Span<T> values, const std::vector<Index>& bounds,
                  Join join) {
  const Index stretch = kernels::ceil_div(Index{1} << 21, team.count());
  in_stretches(values, bounds, stretch, [&](const std::vector<std::span<T>>& pieces) {
    const std::span<T> own = pieces[team.index()];
    const std::vector<T> arrivals = team.exchange<T>({pieces.begin(), pieces.end()});
    const JoinArrays<T> joined{
        {arrivals.data(), std::ssize(arrivals)}, {own.data(), std::ssize(own)}, join};
    kernels::parallel_ranges(threads, std::ssize(own), kernels::kElementsPerTask,
                             [&](Index begin, Index end) {
                               for (Index i = begin; i < end; ++i) joined(i);
                             });
  });
}

template <class T>
void join_parts(const Team& team, Queue& queue, Span<T> values, const std::vector<Index>& bounds,
                Join join) {
  const Route route(team, queue, bounds);
  if (route.between_gpus()) return join_between_gpus(team, queue, route, values, bounds, join);
  if (!queue.on_gpu()) return join_on_host(team, queue.threads(), values, bounds, join);
  std::vector<T> staged = download(queue, values);
  join_on_host<T>(team, queue.threads(), {staged.data(), values.size()}, bounds, join);
  const Index first = bounds[team.index()];
  queue.upload(values.data() + first, staged.data() + first,
               (bounds[team.index() + 1] - first) * sizeof(T));
}

}  // namespace

template <class T>
void join_everywhere(const Team& team, Queue& queue, Span<T> values, Join join) {
  if (team.alone()) return;
  std::vector<Index> bounds(team.count() + 1);
  for (int p = 0; p <= team.count(); ++p) bounds[p] = values.size() * p / team.count();
  join_parts(team, queue, values, bounds, join);
  team.complete(queue, values, bounds);
}

template void join_everywhere(const Team&, Queue&, Span<float>, Join);
template void join_everywhere(const Team&, Queue&, Span<double>, Join);
template void join_everywhere(const Team&, Queue&, Span<std::int32_t>, Join);
template void join_everywhere(const Team&, Queue&, Span<Index>, Join);

}  // namespace tare::detail
