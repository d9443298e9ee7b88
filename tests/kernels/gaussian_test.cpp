#include "tare/gaussian.hpp"

#include "core/device.hpp"
#include "gaussian/symmetric.hpp"
#include "reference/gaussian.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using reference::Cloud;
using reference::normal_cloud;

class Gaussian : public DeviceTest {
 protected:
  void expect_accurate(const Cloud& x, const Cloud& y, double sigma, int vector_count = 1) {
    Cloud vectors = normal_cloud(y.rows(), vector_count, 9);
    for (float& value : vectors.values) value = std::abs(value);
    const std::vector<double> gram = reference::gram(x, y, sigma);
    EXPECT_TRUE(all_near(gaussian_product(context(), x, y, vectors, sigma),
                         reference::times(gram, vectors), 1e-11, 1e-5));
    EXPECT_TRUE(all_near(gaussian_gram(context(), x, y, sigma), gram, 1e-11, 1e-5));
  }

  void expect_accurate_with_itself(const Cloud& x, double sigma, float unit = 1) {
    Cloud vector = normal_cloud(x.rows(), 1, 9);
    for (float& value : vector.values) value = unit * std::abs(value);
    EXPECT_TRUE(all_near(gaussian_product(context(), x, x, vector, sigma),
                         reference::times(reference::gram(x, x, sigma), vector), 0, 1e-5));
  }
};
TARE_ON_EVERY_KERNEL_SET(Gaussian);

TEST_P(Gaussian, TakesAnyDimension) {
  for (const int d : {1, 3, 16, 17, 33, 64, 100, 128, 129, 300}) {
    SCOPED_TRACE(d);
    expect_accurate(normal_cloud(19, d, 1), normal_cloud(37, d, 2), std::sqrt(d));
  }
}

TEST_P(Gaussian, TakesAnyNumberOfPointsAndVectors) {
  expect_accurate(normal_cloud(1, 2, 1), normal_cloud(1, 2, 2), 1);
  expect_accurate(normal_cloud(300, 2, 1), normal_cloud(9, 2, 2), 1);
  expect_accurate(normal_cloud(5, 2, 1), normal_cloud(1100, 2, 2), 1);
  for (const int d : {5, 20, 40, 70, 140}) {
    expect_accurate(normal_cloud(9, d, 1), normal_cloud(21, d, 2), std::sqrt(d), 9);
  }
  const Cloud none{{}, 2};
  const Cloud one = normal_cloud(1, 2, 1);
  EXPECT_TRUE(all_near(gaussian_product(context(), one, none, Cloud{}, 1), {0}, 0));
  EXPECT_TRUE(gaussian_product(context(), none, one, Cloud{{1}}, 1).empty());
  EXPECT_TRUE(gaussian_gram(context(), none, one, 1).empty());
}

TEST_P(Gaussian, KeepsItsDigitsAtSmallBandwidthsAndWithOutliers) {
  for (const int d : {1, 8}) {
    Cloud x = normal_cloud(70, d, 1, 5000);
    x.at(0, 0) = 1e9;
    x.at(11, 0) = -3e37;
    Cloud y = x;
    const Cloud noise = normal_cloud(70, d, 2);
    for (const double sigma : {.003, .3, .8, 3.0}) {
      SCOPED_TRACE(sigma);
      for (std::size_t i = 0; i < y.values.size(); ++i) {
        y.values[i] = static_cast<float>(x.values[i] + sigma * noise.values[i] / 2);
      }
      expect_accurate(x, y, sigma);
    }
  }
}

TEST_P(Gaussian, LongSumsKeepTheirDigits) {
  // Equal terms are the worst case for rounding.
  const int columns = emulated() ? (GetParam().portable_kernels ? 5000 : 20'000) : 3'000'000;
  const Cloud y{std::vector<float>(columns, 1)};
  EXPECT_TRUE(all_near(gaussian_product(context(), Cloud{{0}}, y, y, 1), {columns * std::exp(-.5)},
                       0, 1e-5));
}

TEST_P(Gaussian, MultipliesPointsWithThemselvesAtAnySize) {
  for (const int d : {1, 17, 33, 100, 129}) {
    SCOPED_TRACE(d);
    expect_accurate_with_itself(normal_cloud(emulated() && d > 33 ? 11 : 133, d, 1), std::sqrt(d));
  }
  for (const int rows : {1, 32, TARE_EMULATED || emulated() ? 290 : 2500}) {
    expect_accurate_with_itself(normal_cloud(rows, 3, 1), 2);
  }
}

TEST_P(Gaussian, MultipliesNearAndFarPointsWithThemselvesInAnyUnit) {
  Cloud x = normal_cloud(70, 2, 1, 5000);
  x.at(3, 0) = 1e9;
  for (const double sigma : {.001, .3, 3.0}) expect_accurate_with_itself(x, sigma);
  for (const float unit : {0.0F, 1e-30F, 1e30F}) expect_accurate_with_itself(x, .3, unit);
}

// Points at opposite edges of the near region have the least entry that fixed point must hold.
TEST_P(Gaussian, KeepsTheDigitsOfTheLeastEntryBetweenNearPoints) {
  Cloud x{std::vector<float>(40)};
  x.values.front() = -3.3F;
  x.values.back() = 3.3F;
  Cloud vector{std::vector<float>(40)};
  vector.values.front() = 1;
  EXPECT_TRUE(all_near(gaussian_product(context(), x, x, vector, 1),
                       reference::times(reference::gram(x, x, 1), vector), 0, 1e-5));
}

// One part's terms of K v, for points that are all near.
std::vector<std::int64_t> triangle_part(kernels::Queue& queue, const Cloud& x, int part,
                                        int parts) {
  const auto points = upload(queue, x.values);
  const kernels::SymmetricGaussian kernel(queue, as_matrix(points, 2), 3, part, parts, true);
  return download(queue,
                  kernel.terms(upload(queue, std::vector<double>(x.rows(), 1)), 40).triangle);
}

TEST_P(Gaussian, PartsOfASymmetricProductAddUpToTheWholeOnAnyDevices) {
  if (!kernels::SymmetricGaussian::can_halve(queue())) GTEST_SKIP() << "needs tensor cores";
  const Cloud x = normal_cloud(TARE_EMULATED || emulated() ? 560 : 3000, 2, 1);
  const std::vector<std::int64_t> whole = triangle_part(queue(), x, 0, 1);
  const std::vector<std::int64_t> second = triangle_part(queue(), x, 1, 2);
  const auto with_first_part_on = [&](kernels::Queue& other) {
    std::vector<std::int64_t> sums = triangle_part(other, x, 0, 2);
    std::ranges::transform(sums, second, sums.begin(), std::plus());
    return sums;
  };
  EXPECT_EQ(with_first_part_on(queue()), whole);
  Context cpu({.device = Device::cpu});
  const std::vector<std::int64_t> mixed = with_first_part_on(detail::queue_of(cpu));
  EXPECT_TRUE(all_near(std::vector<double>(mixed.begin(), mixed.end()),
                       std::vector<double>(whole.begin(), whole.end()), 0, 1e-5));
}

// Most rows lie just inside the radius that counts as near at this accuracy.
TEST_P(Gaussian, KeepsItsRoughAccuracyAtTheBandwidthsOfDensities) {
  for (const int d : {2, 16, 128}) {
    const double sigma = std::sqrt(d / 100.0);
    const Cloud x = normal_cloud(TARE_EMULATED || emulated() ? 24 : 300, d, 1);
    Cloud y = normal_cloud(x.rows(), d, 2);
    for (std::size_t i = 0; i < y.values.size(); ++i) y.values[i] = x.values[i] + y.values[i] / 8;
    const auto left = upload(queue(), x.values);
    const auto right = upload(queue(), y.values);
    const kernels::Buffer<double> sums(queue(), x.rows());
    kernels::GaussianKernel(queue(), as_matrix(left, d), as_matrix(right, d), sigma,
                            kernels::kRoughAccuracy)
        .multiply(upload(queue(), std::vector<double>(y.rows(), 1)), sums);
    const Cloud ones{std::vector<float>(y.rows(), 1)};
    EXPECT_TRUE(all_near(download(queue(), sums),
                         reference::times(reference::gram(x, y, sigma), ones), 0, 1e-4))
        << d;
  }
}

TEST_P(Gaussian, GivesTheSameBytesAtAnyThreadCount) {
  const Cloud x = normal_cloud(90, 4, 1);
  const Cloud y = normal_cloud(90, 4, 3);
  const Cloud vectors = normal_cloud(90, 1, 2);
  ContextOptions other = options();
  other.threads = context().threads() + 1;
  Context second(other);
  for (const Cloud* right : {&x, &y}) {
    EXPECT_EQ(gaussian_product(context(), x, *right, vectors, .6).to_vector(),
              gaussian_product(second, x, *right, vectors, .6).to_vector());
  }
}

TEST_P(Gaussian, RefusesBadInput) {
  const Cloud x = normal_cloud(3, 2, 1);
  EXPECT_ERROR(InvalidInput, "sigma is 0", gaussian_gram(context(), x, x, 0));
  EXPECT_ERROR(InvalidInput, "2 columns and y has 1", gaussian_gram(context(), x, Cloud{{1}}, 1));
  EXPECT_ERROR(InvalidInput, "y is not finite in row 1, column 2",
               gaussian_gram(context(), x, Cloud{{1, NAN}, 2}, 1));
  EXPECT_ERROR(InvalidInput, "6 values for 4 rows",
               gaussian_gram(context(), {x.values, 4, 2}, x, 1));
  EXPECT_ERROR(InvalidInput, "vectors has 1 rows",
               gaussian_product(context(), x, x, Cloud{{1}}, 1));
}

}  // namespace
}  // namespace tare::test
