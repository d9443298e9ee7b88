// Matrix-vector products, conjugate gradients, and the linear-model solver on top of them.

#include "optim/linear.hpp"

#include <cmath>

#include "dense/dense.hpp"
#include "optim/cg.hpp"
#include "runtime/random.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace kernels;
using detail::DesignMatrix;

template <class T>
std::vector<T> normals(Index count, std::uint64_t seed) {
  std::vector<T> values(count);
  for (Index i = 0; i < count; ++i) values[i] = static_cast<T>(Random(seed).normal(i));
  return values;
}

// One matrix in both forms.
struct Features {
  Features(Queue& queue, const std::vector<float>& cells, std::int32_t width) {
    std::vector<Index> starts{0};
    std::vector<std::int32_t> indices;
    std::vector<float> entries;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (cells[i] != 0) {
        indices.push_back(static_cast<std::int32_t>(i % width));
        entries.push_back(cells[i]);
      }
      if ((i + 1) % width == 0) starts.push_back(std::ssize(entries));
    }
    dense = upload(queue, cells);
    offsets = upload(queue, starts);
    columns = upload(queue, indices);
    values = upload(queue, entries);
    forms.emplace_back(queue, as_matrix(dense, width));
    forms.emplace_back(queue, SparseSpan{offsets, columns, values}, width);
  }

  Buffer<float> dense;
  Buffer<Index> offsets;
  Buffer<std::int32_t> columns;
  Buffer<float> values;
  std::vector<DesignMatrix> forms;
};

class Linear : public DeviceTest {};
TARE_ON_EVERY_DEVICE(Linear);

TEST_P(Linear, ProductsMatchPlainLoops) {
  for (const auto& [rows, width] : {std::pair{1, 1}, {2500, 3}, {70, 90}, {3, 1700}}) {
    std::vector<float> cells = normals<float>(rows * width, 1);
    for (std::size_t i = 1; i < cells.size(); i += 4) cells[i] = 0;
    const auto parameters = normals<double>(width + 1, 2);
    const auto per_row = normals<double>(rows, 3);
    std::vector<double> scores(rows, parameters.back());
    std::vector<double> sums(width + 1);
    std::vector<double> squares(width + 1);
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j <= width; ++j) {
        const double cell = j < width ? cells[i * width + j] : 1;
        if (j < width) scores[i] += cell * parameters[j];
        sums[j] += cell * per_row[i];
        squares[j] += cell * cell * per_row[i];
      }
    }
    const Features features(queue(), cells, width);
    const Buffer<double> out(queue(), width + 1);
    for (const DesignMatrix& design : features.forms) {
      EXPECT_TRUE(all_near(download(queue(), design.scores(parameters)), scores, 1e-10));
      design.multiply_transposed(upload(queue(), per_row), out);
      EXPECT_TRUE(all_near(download(queue(), out), sums, 1e-10));
      design.multiply_transposed(upload(queue(), per_row), out, true);
      EXPECT_TRUE(all_near(download(queue(), out), squares, 1e-10));
    }
  }
}

TEST_P(Linear, ConjugateGradientsSolveInAsManyStepsAsUnknowns) {
  const auto matrix = upload(queue(), std::vector<float>{4, 1, 0, 1, 3, 1, 0, 1, 200});
  const auto multiply = [&](Span<const double> in, Span<double> out) {
    run(queue(), MatrixVector{as_matrix(matrix, 3), in, out});
  };
  const auto right = upload(queue(), std::vector<double>{2, -2, 598});
  const auto diagonal = upload(queue(), std::vector<double>{4, 3, 200});
  const Buffer<double> x(queue(), 3);
  const auto result = detail::conjugate_gradients<double>(queue(), multiply, right, x,
                                                          {.tolerance = 1e-12}, diagonal);
  EXPECT_TRUE(result.converged);
  EXPECT_EQ(result.steps, 3);
  EXPECT_TRUE(all_near(download(queue(), x), {1, -2, 3}, 1e-10));
  EXPECT_EQ(
      detail::conjugate_gradients<double>(queue(), multiply, right, x, {.warm_start = true}).steps,
      0);
  EXPECT_FALSE(detail::conjugate_gradients<double>(queue(), multiply, right, x,
                                                   {.max_steps = 1, .tolerance = 1e-9})
                   .converged);
}

TEST_P(Linear, ClassifiersMatchTheWorkedExample) {
  const Features features(queue(), {2, 1, 1.5, 0, -1, -2}, 1);
  const auto labels = upload(queue(), std::vector<float>{1, 1, -1, -1, -1, -1});
  const auto weights = upload(queue(), std::vector<float>{1, 1, .5, .5, .5, .5});
  for (const DesignMatrix& design : features.forms) {
    const auto fit = [&](Loss loss) {
      const auto result = fit_linear(context(), design, {loss, labels, weights}, {.l2 = .1});
      EXPECT_TRUE(result.converged);
      return result.parameters;
    };
    EXPECT_TRUE(all_near(fit(Loss::logistic), {1.294154, -.932127}, 1e-6));
    EXPECT_TRUE(all_near(fit(Loss::squared_hinge), {.650407, -.479675}, 1e-6));
  }
}

TEST_P(Linear, RidgeHasItsClosedForm) {
  // With x centred, w = x.y / (x.x + l2) and b is the mean of y.
  const Features features(queue(), {-1, 0, 1}, 1);
  const auto labels = upload(queue(), std::vector<float>{998, 1000, 1002});
  for (const double l2 : {0.0, 2.0}) {
    const auto fit = fit_linear(context(), features.forms[0], {Loss::squared, labels}, {.l2 = l2});
    EXPECT_TRUE(fit.converged);
    EXPECT_TRUE(all_near(fit.parameters, {4 / (2 + l2), 1000}, 1e-7));
  }
}

}  // namespace
}  // namespace tare::test
