// Fused scoring and top-k: every user at once, with and without seen items, and a single user.

#include "topk/topk.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "harness.hpp"
#include "synthetic.hpp"

namespace tare::bench {
namespace {

constexpr Index kRank = 64;

struct Shape {
  Index users;
  Index items;
  Index count;
  Index seen = 0;  ///< Items that each user may not have.
};

void top_k(benchmark::State& state, const Shape& shape) {
  const std::vector<float> users = uniform_values(shape.users * kRank, 1);
  const std::vector<float> items = uniform_values(shape.items * kRank, 2);
  std::vector<Index> offsets = {0};
  std::vector<std::int32_t> seen;
  for (Index user = 0; user < shape.users; ++user) {
    for (Index e = 0; e < shape.seen; ++e) {
      const Index gap = shape.items / shape.seen;
      seen.push_back(static_cast<std::int32_t>(e * gap + user % std::max<Index>(gap, 1)));
    }
    offsets.push_back(std::ssize(seen));
  }
  const auto device_users = upload(queue(), users);
  const auto device_items = upload(queue(), items);
  const auto device_offsets = upload(queue(), offsets);
  const auto device_seen = upload(queue(), seen);
  const Index count = std::min(shape.count, shape.items - shape.seen);
  const kernels::Buffer<std::int32_t> indices(queue(), shape.users * count);
  const kernels::Buffer<float> scores(queue(), indices.size());
  const kernels::TopK operation{{.queries = as_matrix(device_users, kRank),
                                 .items = as_matrix(device_items, kRank),
                                 .excluded = {device_offsets, device_seen}},
                                count,
                                indices,
                                scores};
  run(queue(), operation);

  const std::vector<std::int32_t> found = download(queue(), indices);
  for (Index user = shape.users - 1; user >= 0; user -= kernels::ceil_div(shape.users, 16)) {
    std::vector<double> exact(shape.items);
    for (Index i = 0; i < shape.items * kRank; ++i) {
      exact[i / kRank] += double{users[user * kRank + i % kRank]} * items[i];
    }
    for (Index e = offsets[user]; e < offsets[user + 1]; ++e) exact[seen[e]] = kernels::kNoScore;
    std::vector<double> best(count);
    std::ranges::partial_sort_copy(exact, best, std::greater());
    for (Index place = 0; place < count; ++place) {
      const std::int32_t item = found[user * count + place];
      verify(item >= 0 && std::abs(exact[item] - best[place]) < 1e-5, "an item is out of place");
    }
  }
  measure(state, [&] { run(queue(), operation); },
          {.bytes = static_cast<double>(device_users.bytes() + device_items.bytes())});
  report_rate(state, "pairs", static_cast<double>(shape.users * shape.items));
}

const Case all_users("topk/all-users", [](benchmark::State& state) {
  top_k(state, {sized(20'000, 2'000), sized(100'000, 100'000), 10});
});
const Case unseen("topk/all-users-unseen", [](benchmark::State& state) {
  const Index items = sized(100'000, 100'000);
  top_k(state, {sized(20'000, 2'000), items, 10, items / 500});
});
const Case one_user("topk/one-user", [](benchmark::State& state) {
  top_k(state, {1, sized(1'000'000, 100'000), 10});
});
const Case long_list("topk/one-user-top-10000", [](benchmark::State& state) {
  top_k(state, {1, sized(1'000'000, 1'000'000), 10'000});
});

}  // namespace
}  // namespace tare::bench
