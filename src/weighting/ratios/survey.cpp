#include "weighting/ratios/survey.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "data/features/subsample.hpp"
#include "optim/symmetric.hpp"
#include "runtime/reductions.hpp"

namespace tare::detail {
namespace {

// The first rows of both samples, on the host.
struct Subsample {
  std::vector<float> values;
  Index columns = 0;
  Index source_rows = 0;
  Index rows = 0;

  float at(Index i, Index k) const { return values[i * columns + k]; }
};

// The most target rows that any one feature puts outside the source's range.
Index rows_out_of_range(const Subsample& sample) {
  Index most = 0;
  for (Index k = 0; k < sample.columns; ++k) {
    kernels::Extent range;
    for (Index i = 0; i < sample.source_rows; ++i) {
      range = range + kernels::Extent{sample.at(i, k), sample.at(i, k)};
    }
    Index outside = 0;
    for (Index j = sample.source_rows; j < sample.rows; ++j) {
      outside += sample.at(j, k) < range.low || sample.at(j, k) > range.high ? 1 : 0;
    }
    most = std::max(most, outside);
  }
  return most;
}

// The direction that best parts the samples' even rows: the least-squares fit of their labels.
std::vector<double> parting_direction(const Subsample& sample) {
  const Index size = sample.columns + 1;
  MatrixXd moments = MatrixXd::Zero(size, size);
  VectorXd pull = VectorXd::Zero(size);
  VectorXd row = VectorXd::Ones(size);
  for (Index i = 0; i < sample.rows; i += 2) {
    for (Index k = 0; k < sample.columns; ++k) row[k] = sample.at(i, k) - sample.at(0, k);
    pull += (i < sample.source_rows ? -1.0 : 1.0) * row;
    moments.noalias() += row * row.transpose();
  }
  for (Index k = 0; k < sample.columns; ++k) moments(k, k) *= 1.01;
  return to_vector(solve(moments, pull));
}

// The share of the target's odd rows that lie past 99% of the source's in that direction. Samples
// can be far apart this way and still overlap in every single feature.
double share_parted(const Subsample& sample) {
  constexpr Index kFewestRows = 40;
  constexpr Index kMostColumns = 256;
  if (std::min(sample.source_rows, sample.rows - sample.source_rows) < kFewestRows ||
      sample.columns > kMostColumns) {
    return 0;
  }
  const std::vector<double> direction = parting_direction(sample);
  std::vector<double> source;
  std::vector<double> target;
  for (Index i = 1; i < sample.rows; i += 2) {
    (i < sample.source_rows ? source : target)
        .push_back(std::inner_product(direction.begin(), direction.end() - 1,
                                      &sample.values[i * sample.columns], 0.0));
  }
  const double edge = quantile_of(source, 0.99);
  const auto past = std::ranges::count_if(target, [&](double height) { return height > edge; });
  return static_cast<double>(past) / static_cast<double>(target.size());
}

// `nearest` is each row's squared distance from the closest other source row. A target row is
// isolated at twice the distance that 95% of source rows keep within.
double share_uncovered(const Subsample& sample, const std::vector<double>& nearest) {
  const auto targets = nearest.begin() + sample.source_rows;
  const double reach = 4 * quantile_of({nearest.begin(), targets}, 0.95);
  const Index isolated = std::count_if(targets, nearest.end(), [&](double d) { return d > reach; });
  const Index target_rows = sample.rows - sample.source_rows;
  const auto apart = static_cast<double>(std::max(isolated, rows_out_of_range(sample)));
  const double share = std::max(apart / static_cast<double>(target_rows), share_parted(sample));
  const double chance = 2 / std::sqrt(std::min(sample.source_rows, target_rows));
  return share < std::min(0.25 + chance, 1.0) ? 0 : share;
}

}  // namespace

Survey survey(Queue& queue, const Samples& samples) {
  constexpr Index kRowsEach = 256;
  Subsample sample{.columns = samples.columns()};
  for (const Sample* part : {&samples.source, &samples.target}) {
    const Index rows = std::min(part->all_rows(), kRowsEach);
    const std::vector<float> values = part->cycle.collect(queue, part->points, rows, rows);
    sample.values.insert(sample.values.end(), values.begin(), values.end());
    sample.source_rows = std::exchange(sample.rows, sample.rows + rows);
  }

  std::vector<double> squares =
      pairwise_squares({sample.values.data(), sample.rows, sample.columns, sample.columns});
  std::vector<double> nearest(sample.rows, std::numeric_limits<double>::max());
  auto square = squares.begin();
  for (Index i = 0; i < sample.rows; ++i) {
    for (Index j = 0; j < i; ++j, ++square) {
      if (j < sample.source_rows) nearest[i] = std::min(nearest[i], *square);
      if (i < sample.source_rows) nearest[j] = std::min(nearest[j], *square);
    }
  }
  return {median_distance(std::move(squares)), share_uncovered(sample, nearest)};
}

}  // namespace tare::detail
