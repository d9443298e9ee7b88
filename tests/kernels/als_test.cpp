#include "als/als.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/device.hpp"
#include "models/factorization/eigenbasis.hpp"
#include "reference/row_problem.hpp"
#include "runtime/random.hpp"
#include "support/testing.hpp"

namespace tare::kernels {
namespace {

using reference::Vector;

struct AlsShape {
  int rank;
  std::vector<Index> lengths;
  float alpha = 0;  // Positive for the positive-only objective.
  float least_weight = 0.25F;
  float weight_scale = 1;
  float factor_scale = 1;
  bool rotated = false;  // Solved in the eigenbasis of the background.
  int columns = 50;
};

// Random rows against a random fixed side, on the host.
struct AlsProblem {
  explicit AlsProblem(const AlsShape& wanted) : shape(wanted), stride(padded_rank(wanted.rank)) {
    const Random random(wanted.rank);
    std::uint64_t draw = 0;
    const auto fill = [&](Index rows, double mean, double spread) {
      std::vector<float> matrix(rows * stride);
      for (Index i = 0; i < rows * shape.rank; ++i) {
        matrix[i / shape.rank * stride + i % shape.rank] = mean + spread * random.normal(draw++);
      }
      return matrix;
    };
    fixed = fill(shape.columns, 0.02 * shape.factor_scale, 0.2 * shape.factor_scale);
    start = fill(std::ssize(shape.lengths), 0, 0.1 / shape.factor_scale);
    for (int j = 0; j < shape.columns && shape.alpha == 0; ++j)
      fixed_biases.push_back(random.normal(draw++));
    for (const Index length : shape.lengths) {
      for (Index e = 0; e < length; ++e) {
        columns.push_back(random.below(draw++, shape.columns));
        values.push_back(3 + random.normal(draw++));
        weights.push_back(shape.weight_scale * (shape.least_weight + 2 * random.uniform(draw++)));
      }
      std::sort(columns.end() - length, columns.end());
      offsets.push_back(std::ssize(columns));
      penalties.push_back((1 + 0.05 * length) * shape.weight_scale * shape.factor_scale *
                          shape.factor_scale);
    }
    background.resize(shape.alpha > 0 ? stride * stride : 0);
    for (Index i = 0; i < std::ssize(background); ++i) {
      const float* y = fixed.data();
      float sum = 0;
      for (int j = 0; j < shape.columns; ++j, y += stride) sum += y[i / stride] * y[i % stride];
      background[i] = shape.alpha * sum;
    }
  }

  Vector row_of(const std::vector<float>& matrix, Index row) const {
    return {&matrix[row * stride], &matrix[row * stride] + shape.rank};
  }

  // Entries of one column are merged, which leaves the equations as they are and keeps this fast.
  reference::RowProblem reference_row(Index row) const {
    reference::RowProblem problem{.weights = Vector(shape.columns, shape.alpha),
                                  .targets = Vector(shape.columns),
                                  .alpha = shape.alpha,
                                  .penalty = penalties[row],
                                  .bias_penalty = 2,
                                  .biased = shape.alpha == 0};
    for (Index e = offsets[row]; e < offsets[row + 1]; ++e) {
      const double bias = problem.biased ? fixed_biases[columns[e]] : 0;
      problem.weights[columns[e]] += double{weights[e]} - shape.alpha;
      problem.targets[columns[e]] += weights[e] * (values[e] - 2.5 - bias);
    }
    for (int j = 0; j < shape.columns; ++j) {
      problem.factors.push_back(row_of(fixed, j));
      if (problem.weights[j] != 0) problem.targets[j] /= problem.weights[j];
    }
    for (int i = 0; i < shape.rank && shape.alpha > 0; ++i)
      problem.background.push_back(row_of(background, i));
    return problem;
  }

  AlsShape shape;
  Index stride;
  std::vector<Index> offsets{0};
  std::vector<std::int32_t> columns;
  std::vector<float> values, weights, fixed, fixed_biases, background, penalties, start;
};

enum class Method { halves, floats, exact };

// Each row's factor followed by its bias.
std::vector<Vector> solve_on(Queue& queue, const AlsProblem& host, Method method) {
  const auto offsets = upload(queue, host.offsets);
  const auto columns = upload(queue, host.columns);
  const auto values = upload(queue, host.values);
  const auto weights = upload(queue, host.weights);
  const auto fixed = upload(queue, host.fixed);
  const auto fixed_biases = upload(queue, host.fixed_biases);
  const auto background = upload(queue, host.background);
  const auto penalties = upload(queue, host.penalties);
  const auto factors = upload(queue, host.start);
  const Index rows = penalties.size();
  const Buffer<float> biases(queue, host.shape.alpha == 0 ? rows : 0);
  RowProblems problems{{offsets, columns, values, weights},
                       {fixed.data(), host.shape.columns, host.shape.rank, host.stride},
                       fixed_biases,
                       2.5F,
                       host.shape.alpha,
                       background,
                       penalties,
                       2,
                       {factors.data(), rows, host.shape.rank, host.stride},
                       biases};
  const RowOrder order(queue, offsets);
  const auto [least, greatest] = std::ranges::minmax(host.weights);
  std::optional<detail::Eigenbasis> basis;
  if (host.shape.rotated) {
    basis.emplace(queue, problems.background, problems.fixed);
    problems.fixed = basis->fixed();
    problems.background = basis->diagonal();
    basis->enter(problems.factors);
  }
  if (method == Method::exact) {
    run(queue, SolveRows{problems, &order});
  } else {
    run(queue, RefineRows{problems, &order, 3, least, greatest, method == Method::halves});
  }
  if (basis) basis->leave(problems.factors);
  const std::vector<float> solved = download(queue, factors);
  const std::vector<float> solved_biases = download(queue, biases);
  std::vector<Vector> results;
  for (Index row = 0; row < rows; ++row) {
    results.push_back(host.row_of(solved, row));
    results.back().push_back(biases.empty() ? 0 : solved_biases[row]);
    for (Index k = host.shape.rank; k < host.stride; ++k)
      EXPECT_EQ(solved[row * host.stride + k], 0);
  }
  return results;
}

class AlsKernels : public test::DeviceTest {
 protected:
  void expect_reference(const AlsShape& shape, Method method) {
    const AlsProblem problem(shape);
    const std::vector<Vector> results = solve_on(queue(), problem, method);
    const bool rounded = method == Method::halves && queue().gpu().tensor_cores;
    for (Index row = 0; row < std::ssize(results); ++row) {
      const reference::RowProblem oracle = problem.reference_row(row);
      const Vector expected = method == Method::exact
                                  ? oracle.solve(shape.rank)
                                  : oracle.refine(problem.row_of(problem.start, row), 3);
      double size = 0.1 / shape.factor_scale;
      for (int k = 0; k < shape.rank; ++k) size = std::max(size, std::abs(expected[k]));
      const double tolerance = rounded ? 2e-3 : 1e-4;
      SCOPED_TRACE(::testing::Message() << "rank " << shape.rank << ", alpha " << shape.alpha
                                        << ", length " << shape.lengths[row]);
      EXPECT_TRUE(test::all_near(Vector(results[row].begin(), results[row].end() - 1),
                                 Vector(expected.begin(), expected.end() - 1), tolerance * size));
      EXPECT_NEAR(results[row].back(), expected.back(), tolerance);
    }
  }
};

TARE_ON_EVERY_KERNEL_SET(AlsKernels);

TEST_P(AlsKernels, StepsMatchTheReferenceAtEveryWidth) {
  for (const int rank : {1, 16, 33, 64, 100, 130, 260}) {
    for (const float alpha : {0.0F, 0.1F}) {
      expect_reference({rank, {3, 0, 1, 70, 301}, alpha}, Method::halves);
    }
  }
}

TEST_P(AlsKernels, StepsAreTheSameInTheEigenbasis) {
  for (const int rank : {1, 33, 100, 130, 260}) {
    expect_reference({.rank = rank, .lengths = {3, 0, 70}, .alpha = 0.1F, .rotated = true},
                     Method::halves);
  }
}

TEST_P(AlsKernels, RowsAtTheEdgesOfStagesMatch) {
  expect_reference({40, {8, 9, 24, 25, 32, 33, 48, 49, 64, 65, 96, 97, 129}}, Method::halves);
  expect_reference({20, {16, 17, 32, 33, 48, 49, 64, 65, 128, 129}}, Method::floats);
}

TEST_P(AlsKernels, RotatesEveryRowAlike) {
  constexpr Index kRows = 777;
  constexpr Index kStride = 48;
  const Random random(1);
  std::vector<float> rows(kRows * kStride);
  std::vector<float> basis(kStride * kStride);
  for (Index i = 0; i < std::ssize(rows); ++i) rows[i] = random.normal(i % (7 * kStride));
  for (Index i = 0; i < std::ssize(basis); ++i) basis[i] = random.normal(1000 + i);
  const Buffer<float> rotated = upload(queue(), rows);
  run(queue(), RotateRows{as_matrix(rotated, kStride), upload(queue(), basis)});
  const std::vector<float> found = download(queue(), rotated);
  Vector expected(7 * kStride);
  for (Index i = 0; i < std::ssize(expected); ++i) {
    for (Index k = 0; k < kStride; ++k) {
      expected[i] += double{rows[i / kStride * kStride + k]} * basis[k * kStride + i % kStride];
    }
  }
  EXPECT_TRUE(test::all_near(Vector(found.begin(), found.begin() + 7 * kStride), expected, 1e-4));
  EXPECT_TRUE(std::equal(found.begin() + 7 * kStride, found.end(), found.begin()));
}

TEST_P(AlsKernels, LongRowsMatchInFullPrecision) {
  expect_reference({20, {1100, 5, 2100}}, Method::floats);
  expect_reference({128, {1030}, 0.1F}, Method::floats);
}

TEST_P(AlsKernels, CutRowsMatch) {
  expect_reference({8, {8193, 200, 16500, 9000}}, Method::halves);
  expect_reference({48, {8200}, 0.1F}, Method::halves);
}

TEST_P(AlsKernels, TakeAnyWeightsAndFactors) {
  expect_reference({.rank = 16, .lengths = {400}, .alpha = 0.3F, .least_weight = 0},
                   Method::halves);
  expect_reference({.rank = 16, .lengths = {400}, .least_weight = 0, .weight_scale = 1e7F},
                   Method::halves);
  expect_reference({.rank = 16, .lengths = {400}, .factor_scale = 1e6F}, Method::halves);
  expect_reference({.rank = 16, .lengths = {400}, .factor_scale = 1e-7F}, Method::halves);
}

TEST_P(AlsKernels, ExactSolvesMatch) {
  for (const int rank : {1, 4, 15, 33, 160}) {
    for (const float alpha : {0.0F, 0.1F})
      expect_reference({rank, {3, 0, 70}, alpha}, Method::exact);
  }
}

TEST_P(AlsKernels, ResultsRepeatAtAnyThreadCountAndWorkspace) {
  const AlsProblem problem({8, {8300, 40, 8200, 2, 170}});
  ContextOptions tight = options();
  tight.threads = 1;
  tight.memory_limit = 235000;
  Context other(tight);
  EXPECT_EQ(solve_on(queue(), problem, Method::halves),
            solve_on(detail::queue_of(other), problem, Method::halves));
}

// One thread takes the long rows through three blocks of the fixed side together. Eight would each
// use it too little for that, and solve them one by one.
TEST_P(AlsKernels, LongRowsGiveTheSameBitsTogetherAsAlone) {
  if (GetParam().device != Device::cpu) GTEST_SKIP() << "only the CPU groups rows";
  for (const int rank : {32, 64, 100, 128}) {
    const int columns = 140'000 / rank;
    const AlsProblem problem({.rank = rank,
                              .lengths = {columns, 7, 2 * columns + 3, 0, columns + 500},
                              .alpha = rank == 64 ? 0.1F : 0,
                              .columns = columns});
    const auto solved = [&](int threads) {
      ContextOptions settings = options();
      settings.threads = threads;
      Context other(settings);
      return solve_on(detail::queue_of(other), problem, Method::floats);
    };
    EXPECT_EQ(solved(1), solved(8)) << rank;
  }
}

}  // namespace
}  // namespace tare::kernels
