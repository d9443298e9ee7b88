#include "tare/gaussian.hpp"

#include <limits>

#include "core/checks.hpp"
#include "data/features/points.hpp"
#include "dense/dense.hpp"
#include "gaussian/symmetric.hpp"
#include "weighting/ratios/bandwidth.hpp"

namespace tare {
namespace {

using namespace detail;

struct Sides {
  Sides(Queue& queue, const MatrixView& x, const MatrixView& y, double sigma)
      : left(queue, x, "x"), right(queue, y, "y") {
    require(x.columns == y.columns, "x has {} columns and y has {}", x.columns, y.columns);
    require_bandwidth(sigma);
  }

  Points left;
  Points right;
};

}  // namespace

Array<float> gaussian_product(Context& context, const MatrixView& x, const MatrixView& y,
                              const MatrixView& vectors, double sigma) {
  Queue& queue = queue_of(context);
  const Sides sides(queue, x, y, sigma);
  const Points given(queue, vectors, "vectors");
  require(vectors.rows == y.rows, "vectors has {} rows and y has {}", vectors.rows, y.rows);
  const Buffer<double> wide(queue, vectors.values.size());
  for_each(queue, wide.size(), kernels::Rescale<float, double>{{given.data, wide.size()}, wide});
  const Buffer<double> sums = kernels::zeros<double>(queue, x.rows * vectors.columns);
  const bool same_points = x.values.data() == y.values.data() && x.rows == y.rows;
  if (y.rows > 0 && same_points && vectors.columns == 1) {
    kernels::SymmetricGaussian(queue, sides.left, sigma).multiply(wide, sums);
  } else if (y.rows > 0) {
    kernels::GaussianKernel(queue, sides.left, sides.right, sigma)
        .multiply(as_matrix(wide, vectors.columns), as_matrix(sums, vectors.columns));
  }
  Buffer<float> result(queue, sums.size());
  for_each(queue, sums.size(), kernels::Rescale<double, float>{sums, result});
  return publish(queue, std::move(result));
}

Array<float> gaussian_gram(Context& context, const MatrixView& x, const MatrixView& y,
                           double sigma) {
  Queue& queue = queue_of(context);
  const Sides sides(queue, x, y, sigma);
  constexpr Index kMostRows = std::numeric_limits<std::int32_t>::max();
  require(x.rows <= kMostRows && y.rows <= kMostRows, "a Gram matrix has under 2^31 rows a side");
  Buffer<float> gram(queue, x.rows * y.rows);
  if (!gram.empty()) {
    kernels::GaussianKernel(queue, sides.left, sides.right, sigma).store(as_matrix(gram, y.rows));
  }
  return publish(queue, std::move(gram));
}

}  // namespace tare
