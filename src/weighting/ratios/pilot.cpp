#include "weighting/ratios/pilot.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <span>

namespace tare::detail {
namespace {

struct RowOrder {
  bool operator()(std::span<const float> a, std::span<const float> b) const {
    return std::ranges::lexicographical_compare(a, b);
  }
};

// Of one distinct row, in each sample.
struct Copies {
  std::array<Index, 2> count{};
  std::array<Index, 2> kept_at{-1, -1};

  // Discrete columns give equal rows that are separate draws. Such a row is frequent, and both
  // samples have it or it is a large part of one.
  bool is_a_level(Index side, Index rows) const {
    const bool shared = count[0] > 0 && count[1] > 0;
    return count[0] + count[1] >= 5 && (shared || 20 * count[side] >= rows);
  }
};

}  // namespace

double Pilot::Part::effective_size() const {
  const auto sum = static_cast<double>(rows());
  return sum * sum / std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
}

Pilot::Pilot(Queue& queue, const Samples& samples, const RatioOptions& options)
    : columns(samples.columns()), seed(options.seed) {
  const Index most_rows = std::max(10'000, options.centers.value_or(0));
  const std::array whole{&samples.source, &samples.target};
  std::array<std::vector<float>, 2> points;
  std::array<std::vector<double>, 2> shares;
  std::map<std::span<const float>, Copies, RowOrder> distinct;
  const auto row_of = [&](Index side, Index i) {
    return std::span<const float>(points[side]).subspan(i * columns, columns);
  };
  for (const Index side : {0, 1}) {
    const Sample& sample = *whole[side];
    const Index rows = std::min(sample.all_rows(), most_rows);
    points[side] = sample.cycle.collect(queue, sample.points, rows, rows);
    shares[side] = sample.cycle.collect<double>(queue, as_matrix(sample.shares, 1), rows, rows);
    for (Index i = 0; i < rows; ++i) ++distinct[row_of(side, i)].count[side];
  }

  for (const Index side : {0, 1}) {
    Part& part = side == 0 ? source : target;
    const Index rows = std::ssize(shares[side]);
    std::vector<double> kept;
    for (Index i = 0; i < rows; ++i) {
      const std::span<const float> row = row_of(side, i);
      Copies& copies = distinct[row];
      if (copies.kept_at[side] < 0 || copies.is_a_level(side, rows)) {
        copies.kept_at[side] = std::ssize(kept);
        kept.push_back(0);
        part.points.insert(part.points.end(), row.begin(), row.end());
      }
      kept[copies.kept_at[side]] += shares[side][i];
    }
    const double mean = std::reduce(kept.begin(), kept.end()) / static_cast<double>(kept.size());
    for (const double share : kept) {
      part.weights.push_back(mean > 0 ? static_cast<float>(share / mean) : 1);
    }
    part.fraction = static_cast<double>(rows) / static_cast<double>(whole[side]->all_rows());
  }
}

Samples Pilot::pooled(Queue& queue) const {
  const auto points = [&](const Part& part) {
    return MatrixView{part.points, part.rows(), static_cast<std::int32_t>(columns)};
  };
  const auto weights = [](const Part& part) {
    return std::ranges::max(part.weights) == 1 ? View<float>() : View<float>(part.weights);
  };
  return pool_samples(
      queue, Team(), points(source), points(target),
      {.base_weights = weights(source), .target_weights = weights(target), .seed = seed},
      /*standardize=*/false, /*with_ones=*/false);
}

}  // namespace tare::detail
