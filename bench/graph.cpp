// A nearest-neighbour graph, and one product of the operator that a graph adds to a factorization.

#include <algorithm>
#include <cmath>

#include "harness.hpp"
#include "models/factorization/coupled_rows.hpp"
#include "runtime/random.hpp"
#include "synthetic.hpp"

namespace tare::bench {
namespace {

using namespace detail;

// Inner products cannot tell the first `clustered` rows apart, so those are compared with all
// again.
void nearest_neighbours(benchmark::State& state, Index rows, Index clustered) {
  constexpr int kColumns = 32;
  std::vector<float> points = normal_values(rows * kColumns, 1);
  for (Index i = 0; i < std::min(clustered, rows) * kColumns; ++i) points[i] = 3 + points[i] / 100;
  const Buffer<float> resident = upload(queue(), points);
  const MatrixView view{view_of(queue(), resident), rows, kColumns};

  double least = HUGE_VAL;
  for (Index row = 1; row < rows; ++row) {
    double apart = 0;
    for (int d = 0; d < kColumns; ++d) apart += std::pow(points[d] - points[row * kColumns + d], 2);
    least = std::min(least, apart);
  }
  const auto [graph, gamma] = build_graph(context(), view);
  const auto& weights = graph.edges.values;
  const float best = *std::max_element(weights.begin(), weights.begin() + graph.edges.offsets[1]);
  verify(std::abs(best - std::exp(-gamma * least)) < 1e-5, "the first row's nearest is wrong");
  measure(state, [&] { build_graph(context(), view); });
  report_rate(state, "pairs", static_cast<double>(rows) * static_cast<double>(rows));
}

void coupled_product(benchmark::State& state) {
  constexpr int kRank = 63;  // With the bias, 64 floats.
  constexpr int kFriends = 20;
  const SyntheticLog log = synthetic_log(netflix_shape());
  const DeviceRatings rows(queue(), log);
  const RatingMatrix matrix(
      queue(), {rows.users, rows.items, rows.values, {}, log.user_count, log.item_count});
  std::vector<Edge> edges(Index{log.user_count} * kFriends);
  for (Index e = 0; e < std::ssize(edges); ++e) {
    edges[e] = {static_cast<std::int32_t>(e / kFriends),
                static_cast<std::int32_t>(kernels::Random(2).below(e, log.user_count)), 1};
  }
  const GraphMatrix graph(queue(), edges, log.user_count, GraphPenalty::individual);
  const Objective objective{.mean = 3.5F, .l2 = 1, .bias_l2 = 3};
  const Factorization model(queue(), matrix, objective, kRank, 0.1F, 0);
  const kernels::RowSegments segments(queue(), matrix.by_user.offsets);
  const CoupledRows system(queue(), objective, matrix.by_user, segments, model.items.span(),
                           model.users, graph, 1);
  const double before = model.objective_value();
  system.solve({.max_steps = 3});
  verify(model.objective_value() < 0.95 * before, "three steps did not lower the objective");

  const Buffer<float> out(queue(), system.unknowns());
  const auto gathers = static_cast<double>(rows.size() + graph.entries().size());
  measure(state, [&] { system.multiply(model.users.storage, out); },
          {.bytes = gathers * (kRank + 2) * sizeof(float)});
}

const Case neighbours_case("graph/neighbors", [](benchmark::State& state) {
  nearest_neighbours(state, sized(1'000'000, 30'000), 0);
});
const Case cluster_case("graph/tight_cluster", [](benchmark::State& state) {
  nearest_neighbours(state, sized(200'000, 10'000), 100);
});
const Case product_case("graph/product", coupled_product);

}  // namespace
}  // namespace tare::bench
