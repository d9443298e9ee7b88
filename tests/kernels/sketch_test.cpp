#include "topk/sketch.hpp"

#include <cmath>
#include <random>

#include "core/device.hpp"
#include "support/testing.hpp"
#include "topk/topk.hpp"

namespace tare::test {
namespace {

using kernels::Index;
using kernels::ItemSketch;

/// Normal numbers, in rows whose sizes differ by up to `spread` times.
std::vector<float> uneven_rows(Index rows, Index rank, float scale, float spread, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::vector<float> values;
  for (Index row = 0; row < rows; ++row) {
    const float size = scale * std::pow(spread, static_cast<float>(row % 7) / 6);
    for (Index d = 0; d < rank; ++d) values.push_back(row % 50 == 3 ? 0 : size * normal(random));
  }
  return values;
}

TEST(ItemSketch, KeepsEachNumberToHalfAStep) {
  constexpr Index kRank = 7;
  const std::vector<float> items = uneven_rows(70, kRank, 1e-40F, 1e38F, 1);
  const ItemSketch sketch({items.data(), 70, kRank, kRank}, 1);
  ASSERT_EQ(sketch.steps.size(), 64U);
  for (Index i = 0; i < 64 * kRank; ++i) {
    const Index item = i / kRank;
    const Index d = i % kRank;
    const std::uint32_t word = sketch.codes[(item / 16 * sketch.words + d / 4) * 16 + item % 16];
    const double code = static_cast<std::int32_t>(word << (24 - 8 * (d % 4))) * 0x1p-24;
    EXPECT_NEAR(code, double{items[i]} / sketch.steps[item], 0.500001);
  }
}

TEST(ItemSketch, ChangesNoAnswer) {
  struct Catalogue {
    Index items;
    Index rank;
    Index count;
    float scale;
    int threads;
  };
  for (const bool portable : {false, true}) {
    for (const Catalogue& shape : {Catalogue{1003, 1, 10, 1, 1},
                                   {1003, 13, 1003, 1, 1},
                                   {9, 4, 3, 1, 1},
                                   {2001, 64, 10, 1e-15F, 1},
                                   {2001, 8, 10, 1e30F, 1},
                                   {4103, 130, 50, 1, 2}}) {
      const auto queue =
          kernels::open_cpu_queue({.threads = shape.threads, .portable_kernels = portable});
      std::vector<float> values = uneven_rows(shape.items, shape.rank, 1, 1.5F, 2);
      // Near copies of one item, which the sketch cannot tell apart.
      for (Index i = shape.rank; i < std::ssize(values) / 2; ++i) {
        values[i] = values[i % shape.rank] + 1e-3F * values[i];
      }
      const auto items = upload(*queue, values);
      const auto biases = upload(*queue, uneven_rows(shape.items, 1, 1e-3F * shape.scale, 1, 3));
      std::vector<std::uint8_t> mask(shape.items, 1);
      for (Index item = 0; item < shape.items; item += 3) mask[item] = 0;
      const auto allowed = upload(*queue, mask);
      const ItemSketch sketch(as_matrix(items, shape.rank), shape.threads);
      for (unsigned seed = 2; seed < 6; ++seed) {
        const auto query = upload(*queue, uneven_rows(1, shape.rank, shape.scale, 1, seed));
        kernels::Search search{as_matrix(query, shape.rank), as_matrix(items, shape.rank)};
        if (seed % 2 == 0) search.biases = biases;
        if (seed > 3) search.allowed = allowed;
        const auto answer = [&] {
          const kernels::Buffer<std::int32_t> indices(*queue, shape.count);
          const kernels::Buffer<float> scores(*queue, shape.count);
          run(*queue, kernels::TopK{search, shape.count, indices, scores});
          return std::pair(download(*queue, indices), download(*queue, scores));
        };
        const auto plain = answer();
        search.sketch = &sketch;
        EXPECT_EQ(answer(), plain) << "rank " << shape.rank << ", seed " << seed;
      }
    }
  }
}

}  // namespace
}  // namespace tare::test
