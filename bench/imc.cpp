// One product of inductive completion's operator, as a conjugate gradient step takes it. The rate
// of bytes counts each entry and the factor row that it gathers, to set against copy bandwidth.

#include <cmath>
#include <utility>

#include "data/device_ratings.hpp"
#include "dense/dense.hpp"
#include "harness.hpp"
#include "models/factorization/factorization.hpp"
#include "models/imc/imc_trainer.hpp"
#include "synthetic.hpp"

namespace tare::bench {
namespace {

using namespace detail;

constexpr int kImcRank = 64;

Buffer<float> drawn(Index count, std::uint64_t seed) {
  return upload(queue(), uniform_values(count, seed));
}

FeatureBlock dense_features(Index rows) {
  constexpr Index kColumns = 64;
  return {rows, kColumns, {.values = drawn(rows * kColumns, 1)}};
}

// One feature from each of 16 fields.
FeatureBlock sparse_features(Index rows) {
  constexpr Index kSparseFields = 16;
  constexpr Index kLevels = 1000;
  std::vector<Index> offsets(rows + 1);
  std::vector<std::int32_t> columns(rows * kSparseFields);
  for (Index row = 0; row <= rows; ++row) offsets[row] = row * kSparseFields;
  for (Index e = 0; e < rows * kSparseFields; ++e) {
    columns[e] = static_cast<std::int32_t>(e % kSparseFields * kLevels +
                                           kernels::Random(2).below(e, kLevels));
  }
  return {rows,
          kSparseFields * kLevels,
          {upload(queue(), offsets), upload(queue(), columns), drawn(rows * kSparseFields, 1)}};
}

void imc_product(benchmark::State& state, FeatureBlock (*make_features)(Index), bool users,
                 float alpha) {
  const SyntheticLog host = synthetic_log(netflix_shape());
  const DeviceRatings log(queue(), host);
  const Entries entries{log.users, log.items, {}, {}, log.user_count, log.item_count};
  const SortedEntries sorted(queue(), RatingMatrix(queue(), entries));
  const CutRows& rows = users ? sorted.by_user : sorted.by_item;
  const Index others = users ? log.item_count : log.user_count;

  const Columns columns{kImcRank};
  const FeatureBlock features = make_features(rows.rows.totals.size());
  const LinearSide side(queue(), {features.span(), 0, {}, columns}, /*constant=*/true, {});
  Embedding fixed{drawn(others * kImcRank, 3), {}, columns};
  const kernels::FactorSpan fixed_span = fixed.span();
  const NormalEquations system(queue(), side, {rows.rows.rows(), &rows.segments, 0, alpha},
                               std::move(fixed));
  const Buffer<float> in = drawn(side.parameters.size(), 4);
  const Buffer<float> out(queue(), in.size());

  // With no penalty, the loss at P is P.Op(P) - 2 P.b + the number of entries.
  system.multiply(in, out);
  const Embedding own = side.design.embed(queue(), in);
  const double loss = squared_loss(queue(), entries, users ? own.span() : fixed_span,
                                   users ? fixed_span : own.span(), 0, alpha);
  const auto count = static_cast<double>(entries.size());
  const double quadratic = kernels::dot<float>(queue(), in, out) -
                           2 * kernels::dot<float>(queue(), in, system.right_side()) + count;
  verify(std::abs(quadratic - loss) < 1e-3 * loss, "the operator does not match the loss");

  measure(state, [&] { system.multiply(in, out); },
          {.bytes = count * (sizeof(std::int32_t) + kImcRank * sizeof(float))});
  report_rate(state, "entries", count);
}

const Case dense_users("imc/dense/users",
                       [](auto& state) { imc_product(state, dense_features, true, 0); });
const Case dense_items("imc/dense/items",
                       [](auto& state) { imc_product(state, dense_features, false, 0); });
const Case sparse_users("imc/sparse/users",
                        [](auto& state) { imc_product(state, sparse_features, true, 0); });
const Case dense_pu("imc/dense/users/pu",
                    [](auto& state) { imc_product(state, dense_features, true, 0.03F); });

}  // namespace
}  // namespace tare::bench
