#include "data/features/subsample.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dense/dense.hpp"
#include "parallel/distributor.hpp"
#include "points/points.hpp"
#include "points/rows.hpp"
#include "vector/vector.hpp"

namespace tare::detail {

// Sorting along a random direction forgets the order that the rows came in. Each then draws a
// random key by its place in that sort.
Shuffle shuffle_points(Queue& queue, const Team& team, MatrixSpan<const float> centred,
                       const std::vector<double>& deviation, std::uint64_t seed,
                       std::uint64_t stream) {
  const kernels::Random random(seed);
  std::vector<double> direction(centred.columns);
  for (Index k = 0, draw = 0; k < centred.columns; ++k) {
    if (deviation[k] > 0) direction[k] = (random.uniform(draw++) + 1) / deviation[k];
  }
  const Buffer<double> heights(queue, centred.rows);
  run(queue, kernels::MatrixVector{centred, upload(queue, direction), heights});

  Shuffle shuffle{.order = {queue, centred.rows}};
  const Buffer<std::uint64_t> keys(queue, centred.rows);
  const auto sort_by_keys = [&] {
    run(queue, kernels::SortByKey<std::uint64_t>{keys, shuffle.order});
    if (!team.alone()) shuffle.places = places_among_all(team, download(queue, keys));
  };
  for_each(queue, centred.rows, kernels::Sequence{shuffle.order});
  for_each(queue, centred.rows, kernels::KeysInOrder{heights, keys});
  sort_by_keys();
  for_each(queue, centred.rows,
           kernels::KeysAtRandom{random.stream(stream), upload(queue, shuffle.places), keys});
  sort_by_keys();
  return shuffle;
}

std::vector<double> pairwise_squares(MatrixSpan<const float> points) {
  std::vector<double> squares;
  squares.reserve(points.rows * (points.rows - 1) / 2);
  for (Index i = 0; i < points.rows; ++i) {
    for (Index j = 0; j < i; ++j) squares.push_back(squared_distance(points, i, points, j));
  }
  return squares;
}

double median_distance(std::vector<double> squares) {
  std::erase(squares, 0.0);
  return squares.empty() ? 0 : std::sqrt(quantile_of(std::move(squares), 0.5));
}

double sampled_median_distance(Queue& queue, MatrixSpan<const float> points, std::uint64_t seed) {
  constexpr Index kMostRows = 512;
  const Buffer<float> storage(queue, points.rows * points.columns);
  const CentredPoints centred = centre_points(queue, Team(), {points}, storage);
  const Shuffle shuffle = shuffle_points(queue, Team(), centred.rows, centred.deviation, seed, 0);
  const Buffer<float> picked(queue, std::min(points.rows, kMostRows) * points.columns);
  for_each(queue, picked.size(), kernels::PickRows<float>{points, shuffle.order, picked});
  const std::vector<float> sample = download(queue, picked);
  return median_distance(
      pairwise_squares(as_matrix(Span<const float>(sample.data(), picked.size()), points.columns)));
}

double quantile_of(std::vector<double> values, double level) {
  const double place = level * static_cast<double>(values.size() - 1);
  const auto lower = values.begin() + static_cast<std::ptrdiff_t>(place);
  std::ranges::nth_element(values, lower);
  const double part = place - std::floor(place);
  return part == 0 ? *lower : *lower + part * (*std::min_element(lower + 1, values.end()) - *lower);
}

}  // namespace tare::detail
