#include <algorithm>
#include <numeric>

#include "runtime/machine_memory.hpp"
#include "runtime/products.hpp"
#include "runtime/random.hpp"
#include "sparse/entries.hpp"
#include "sparse/sparse.hpp"
#include "support/testing.hpp"
#include "vector/vector.hpp"

namespace tare::kernels {
namespace {

using Runtime = test::DeviceTest;
TARE_ON_EVERY_KERNEL_SET(Runtime);

template <class T>
std::vector<T> normal_values(Index count, std::uint64_t seed) {
  std::vector<T> values(count);
  for (Index i = 0; i < count; ++i) values[i] = static_cast<T>(Random(seed).normal(i));
  return values;
}

TEST_P(Runtime, ReducesAtEverySize) {
  for (const Index count : {0, 1, 255, 1025, 40000}) {
    const auto values = normal_values<float>(count, 1);
    const auto sums = reduce(queue(), count, WeightedMoments{upload(queue(), values), {}});
    EXPECT_EQ(sums[0], count);
    EXPECT_NEAR(sums[1], std::accumulate(values.begin(), values.end(), 0.0), 1e-9);
  }
}

TEST_P(Runtime, CopiesArraysLongerThanTheStagingBuffers) {
  std::vector<std::int32_t> values(emulated() ? 1'200'001 : 9'000'001);
  std::iota(values.begin(), values.end(), 0);
  EXPECT_TRUE(download(queue(), clone(queue(), upload(queue(), values))) == values);
}

// Linux would grant every quarter, since none is touched.
TEST(CpuQueue, RefusesMoreMemoryThanTheMachineHas) {
  if (TARE_EMULATED) GTEST_SKIP() << "a sanitizer keeps records of all that is granted";
  const auto queue = open_cpu_queue({});
  const auto quarter = static_cast<Index>(machine_memory() / 4);
  std::vector<Buffer<char>> held;
  const auto take_five = [&] {
    while (held.size() < 5) held.emplace_back(*queue, quarter);
  };
  EXPECT_ERROR(OutOfMemory, "the job needs at least", take_five());
  held.clear();
  EXPECT_EQ(download(*queue, zeros<int>(*queue, 2)), (std::vector{0, 0}));
}

TEST_P(Runtime, GroupsStably) {
  for (const std::int32_t group_count : {1, 7, 5000}) {
    std::vector<std::int32_t> keys(70000);
    for (Index i = 0; i < std::ssize(keys); ++i) keys[i] = Random(2).below(i, group_count);
    std::vector<Position> order(keys.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return keys[a] < keys[b]; });
    std::vector<Index> offsets(group_count + 1);
    for (const std::int32_t key : keys) ++offsets[key + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

    const Groups groups = group_by(queue(), upload(queue(), keys), group_count);
    EXPECT_TRUE(download(queue(), groups.order) == order);
    EXPECT_TRUE(download(queue(), groups.offsets) == offsets);
  }
}

TEST_P(Runtime, SortsLongKeysStablyHoweverTheyCrowd) {
  const auto crowded = [](std::uint64_t bits) { return bits >> (bits % 64); };
  const auto tied = [](std::uint64_t bits) { return Random(3).bits(bits % 300) << 8; };
  const auto one_apart = [](std::uint64_t bits) { return bits % 1000 == 0 ? bits : bits >> 44; };
  const auto check = [&](Index rows, const auto& key_of) {
    std::vector<std::uint64_t> keys(rows);
    for (Index i = 0; i < rows; ++i) keys[i] = key_of(Random(2).bits(i));
    std::vector<Position> rising(rows);
    std::iota(rising.begin(), rising.end(), 0);
    const auto paired = upload(queue(), keys);
    const auto alone = upload(queue(), keys);
    const auto places = upload(queue(), rising);
    run(queue(), SortByKey<std::uint64_t>{paired, places});
    run(queue(), SortByKey<std::uint64_t>{alone, {}});
    const std::vector<std::uint64_t> sorted = download(queue(), paired);
    const std::vector<Position> order = download(queue(), places);
    EXPECT_TRUE(download(queue(), alone) == sorted);
    Index wrong = 0;
    for (Index i = 0; i < rows; ++i) {
      const bool rises = i == 0 || sorted[i - 1] < sorted[i] ||
                         (sorted[i - 1] == sorted[i] && order[i - 1] < order[i]);
      wrong += rises && sorted[i] == keys[order[i]] ? 0 : 1;
    }
    EXPECT_EQ(wrong, 0) << rows;
  };
  for (const Index rows : {40, 5000}) {
    check(rows, crowded);
    check(rows, tied);
  }
  if (!queue().on_gpu()) check(150'000, one_apart);  // All threads share the one large bucket.
}

TEST_P(Runtime, SortsDoublesByOrderedKeyAndScans) {
  const auto keys = upload(queue(), std::vector{ordered_key(2.5), ordered_key(-1e300),
                                                ordered_key(0.0), ordered_key(-0.5)});
  const auto order = upload(queue(), std::vector<Position>{0, 1, 2, 3});
  run(queue(), SortByKey<std::uint64_t>{keys, order});
  EXPECT_EQ(download(queue(), order), (std::vector<Position>{1, 3, 2, 0}));

  const auto counts = upload(queue(), std::vector<Index>{3, 0, Index{1} << 40, 1});
  run(queue(), ExclusiveScan{counts});
  EXPECT_EQ(download(queue(), counts), (std::vector<Index>{0, 3, 3, (Index{1} << 40) + 3}));
}

template <class T>
void expect_product(Queue& queue, Index rows, Index columns, Index depth, bool flip_left,
                    bool flip_right, double tolerance) {
  const auto a = normal_values<T>(rows * depth, 3);
  const auto b = normal_values<T>(depth * columns, 4);
  const auto c = normal_values<T>(rows * columns, 5);
  std::vector<double> expected(c.begin(), c.end());
  for (Index i = 0; i < rows * columns; ++i) {
    expected[i] *= 0.5;
    for (Index k = 0; k < depth; ++k) {
      expected[i] += 2.0 * a[flip_left ? k * rows + i / columns : i / columns * depth + k] *
                     b[flip_right ? i % columns * depth + k : k * columns + i % columns];
    }
  }
  const auto left = upload(queue, a);
  const auto right = upload(queue, b);
  const auto out = upload(queue, c);
  run(queue, MatrixProduct<T>{as_matrix(left, flip_left ? rows : depth),
                              as_matrix(right, flip_right ? depth : columns),
                              as_matrix(out, columns), flip_left, flip_right, 2, 0.5});
  EXPECT_TRUE(test::all_near(download(queue, out), expected, tolerance));
}

TEST_P(Runtime, MultipliesDenseMatrices) {
  for (const bool flip_left : {false, true}) {
    for (const bool flip_right : {false, true}) {
      expect_product<float>(queue(), 101, 259, 3, flip_left, flip_right, 1e-5);
      expect_product<float>(queue(), 1, 1, 1, flip_left, flip_right, 1e-6);
      expect_product<double>(queue(), 7, 9, 2500, flip_left, flip_right, 1e-10);
    }
  }
}

TEST_P(Runtime, MultipliesSparseByDense) {
  const auto offsets = upload(queue(), std::vector<Index>{0, 2, 2, 3});
  const auto columns = upload(queue(), std::vector<std::int32_t>{0, 1, 1});
  const auto values = upload(queue(), std::vector<float>{1, 2, -3});
  const auto right = upload(queue(), std::vector<float>{1, 10, 100, 1000});
  const Buffer<float> out(queue(), 6);
  run(queue(), SparseProduct{{offsets, columns, values}, as_matrix(right, 2), as_matrix(out, 2)});
  EXPECT_EQ(download(queue(), out), (std::vector<float>{201, 2010, 0, 0, -300, -3000}));
}

// Rows on both sides of every length at which a GPU cuts them, and columns that come twice. `shift`
// takes the dense matrices off their alignment.
void expect_sparse_product(Queue& queue, Index width, Index stride, Index shift) {
  constexpr Index kDepth = 9;
  std::vector<Index> offsets{0};
  for (const Index length : {0, 128, 0, 0, 129, 127, 256, 1, 700, 3, 255, 0}) {
    offsets.push_back(offsets.back() + length);
  }
  const Index rows = std::ssize(offsets) - 1;
  std::vector<std::int32_t> columns(offsets.back());
  for (Index e = 0; e < offsets.back(); ++e) columns[e] = Random(6).below(e, kDepth);
  const auto values = normal_values<float>(offsets.back(), 7);
  const auto dense = normal_values<float>(shift + kDepth * stride, 8);
  const auto before = normal_values<float>(shift + rows * stride, 9);
  std::vector<double> expected(before.begin(), before.end());
  for (Index i = 0; i < rows * width; ++i) {
    double& sum = expected[shift + i / width * stride + i % width] = 0;
    for (Index e = offsets[i / width]; e < offsets[i / width + 1]; ++e) {
      sum += double{values[e]} * dense[shift + columns[e] * stride + i % width];
    }
  }
  const SparseBuffers left{upload(queue, offsets), upload(queue, columns), upload(queue, values)};
  const auto right = upload(queue, dense);
  const auto product = [&] {
    const auto out = upload(queue, before);
    run(queue, SparseProduct{left.span(),
                             {right.data() + shift, kDepth, width, stride},
                             {out.data() + shift, rows, width, stride}});
    return download(queue, out);
  };
  const std::vector<float> first = product();
  EXPECT_TRUE(test::all_near(first, expected, 2e-4)) << "width " << width << ", shift " << shift;
  EXPECT_TRUE(product() == first);
}

TEST_P(Runtime, MultipliesSparseRowsOfAnyLengthAtAnyAlignmentToTheSameBits) {
  expect_sparse_product(queue(), 1, 1, 0);
  expect_sparse_product(queue(), 12, 16, 0);
  expect_sparse_product(queue(), 12, 16, 1);
  expect_sparse_product(queue(), 8, 11, 0);
  expect_sparse_product(queue(), 259, 259, 0);
}

TEST(RandomNumbers, HaveTheRightMomentsAndIndependentStreams) {
  constexpr int kDraws = 100000;
  const Random random(7);
  double uniform = 0;
  double square = 0;
  double cross = 0;
  for (int i = 0; i < kDraws; ++i) {
    uniform += random.uniform(i) / kDraws;
    square += random.normal(i) * random.normal(i) / kDraws;
    cross += random.stream(0).normal(i) * random.stream(1).normal(i) / kDraws;
  }
  EXPECT_NEAR(uniform, 0.5, 0.005);
  EXPECT_NEAR(square, 1, 0.02);
  EXPECT_NEAR(cross, 0, 0.02);
}

}  // namespace
}  // namespace tare::kernels
