#include "models/imc/feature_map.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/arrays.hpp"
#include "core/host_arrays.hpp"
#include "data/device_matrix.hpp"
#include "gaussian/gaussian.hpp"
#include "imc/imc.hpp"
#include "models/factorization/projection_file.hpp"
#include "optim/spectrum.hpp"
#include "parallel/team.hpp"

namespace tare {
namespace detail {
namespace {

using kernels::Random;

// Distinct rows at random, dense and on the host.
struct Sample {
  Sample(Queue& queue, const FeatureSpan& features, Index wanted, const Random& random)
      : rows(std::min(wanted, features.rows)), columns(features.columns) {
    auto order = count_up<std::int32_t>(features.rows);
    draw_to_front(order, rows, random);
    order.resize(rows);
    const FeatureBlock chosen = select_features(queue, features, std::move(order));
    values = download(queue, chosen.span().dense_rows(queue, 0, rows));
  }

  double squared_distance(Index a, Index b) const {
    double square = 0;
    for (Index k = 0; k < columns; ++k) {
      const double difference = double{values[a * columns + k]} - values[b * columns + k];
      square += difference * difference;
    }
    return square;
  }

  Index rows;
  Index columns;
  std::vector<float> values;
};

void draw_fourier(FeatureMap& map, int size, const Random& random) {
  map.width = size;
  map.directions.resize(Index{map.input_width} * size);
  const double spread = std::sqrt(2.0 * map.gamma);
  for (Index i = 0; i < std::ssize(map.directions); ++i) {
    map.directions[i] = static_cast<float>(spread * random.normal(i));
  }
  for (int j = 0; j < size; ++j) {
    map.phases.push_back(static_cast<float>(2 * std::numbers::pi * random.stream(0).uniform(j)));
  }
}

// With the landmarks' kernel matrix E diag(e) E', the whitening is E diag(e)^-1/2.
void whiten_landmarks(FeatureMap& map, Sample landmarks) {
  // Whitening magnifies the rounding of a float kernel value by e^-1/2.
  constexpr double kLeastRelativeEigenvalue = 1e-8;
  const Index count = landmarks.rows;
  std::vector<double> kernel(count * count);
  for (Index a = 0; a < count; ++a) {
    for (Index b = 0; b <= a; ++b) {
      kernel[a * count + b] = kernel[b * count + a] =
          std::exp(-map.gamma * landmarks.squared_distance(a, b));
    }
  }
  const auto [values, vectors] = spectrum_of(kernel, count);
  const double least = kLeastRelativeEigenvalue * values.back();
  map.width = static_cast<std::int32_t>(values.end() - std::ranges::lower_bound(values, least));
  for (Index a = 0; a < count; ++a) {
    for (Index j = count - map.width; j < count; ++j) {
      map.whitening.push_back(static_cast<float>(vectors[j * count + a] / std::sqrt(values[j])));
    }
  }
  map.landmarks = std::move(landmarks.values);
}

// In tiles, so that sparse features are never dense all at once.
void apply_nystroem(Queue& queue, const FeatureMap& map, const FeatureSpan& features,
                    MatrixSpan<float> out) {
  constexpr std::size_t kWorkspace = 128 << 20;
  const Buffer<float> landmarks = upload(queue, map.landmarks);
  const Buffer<float> whitening = upload(queue, map.whitening);
  const Index count = landmarks.size() / map.input_width;
  const Index tile = slice_size(queue, 4 * (count + 2 * features.columns), kWorkspace);
  for (Index first = 0; first < features.rows; first += tile) {
    const Index rows = std::min(tile, features.rows - first);
    const Resident<float> points = features.dense_rows(queue, first, rows);
    const Buffer<float> kernel(queue, rows * count);
    kernels::GaussianKernel(queue, as_matrix(points, features.columns),
                            as_matrix(landmarks, features.columns), std::sqrt(0.5 / map.gamma))
        .store(as_matrix(kernel, count));
    run(queue,
        kernels::MatrixProduct<float>{as_matrix(kernel, count), as_matrix(whitening, map.width),
                                      out.row_range(first, rows)});
  }
}

}  // namespace

float default_gamma(Queue& queue, const FeatureSpan& features, std::uint64_t seed) {
  constexpr Index kRows = 256;
  constexpr Index kPartners = 16;
  const Sample sample(queue, features, kRows, Random(seed));
  std::vector<double> squares;
  for (Index a = 0; a < sample.rows; ++a) {
    for (Index b = std::max<Index>(a - kPartners, 0); b < a; ++b) {
      if (const double square = sample.squared_distance(a, b); square > 0)
        squares.push_back(square);
    }
  }
  if (squares.empty()) return 1;
  const auto median = squares.begin() + std::ssize(squares) / 2;
  std::ranges::nth_element(squares, median);
  return static_cast<float>(std::clamp<double>(1 / *median, kLeastGamma, kGreatestGamma));
}

FeatureMap draw_map(Queue& queue, const FeatureSpan& features, const FeatureMapOptions& options,
                    std::uint64_t seed) {
  FeatureMap map{options.kind, *options.gamma, static_cast<std::int32_t>(features.columns)};
  if (map.kind == MapKind::fourier) {
    draw_fourier(map, options.size, Random(seed));
  } else {
    whiten_landmarks(map, Sample(queue, features, options.size, Random(seed)));
  }
  return map;
}

FeatureBlock apply_map(Queue& queue, const FeatureMap& map, const FeatureSpan& features) {
  FeatureBlock mapped{features.rows, map.width, {.values = {queue, features.rows * map.width}}};
  const Span<float> values = mapped.arrays.values;
  if (map.kind == MapKind::nystroem) {
    apply_nystroem(queue, map, features, as_matrix(values, map.width));
    return mapped;
  }
  features.multiply(queue, as_matrix(upload(queue, map.directions), map.width),
                    as_matrix(values, map.width));
  for_each(queue, values.size(),
           kernels::TakeCosines{values, upload(queue, map.phases),
                                std::sqrt(2.0F / static_cast<float>(map.width))});
  return mapped;
}

}  // namespace detail

using namespace detail;

FeatureMap fit_feature_map(Context& context, const MatrixView& rows,
                           const FeatureMapOptions& options, std::uint64_t seed) {
  detail::team_of(context).require_alone("fitting a feature map");
  check_fields(options);
  require(options.kind != MapKind::none, "the kind of map must be fourier or nystroem");
  require(rows.rows > 0, "there are no rows to fit a map on");
  Queue& queue = queue_of(context);
  const DeviceDense checked(queue, rows);
  const FeatureSpan features{rows.rows, rows.columns, checked.values};
  FeatureMapOptions used = options;
  if (!used.gamma) used.gamma = default_gamma(queue, features, seed);
  return draw_map(queue, features, used, seed);
}

Array<float> map_features(Context& context, const FeatureMap& map, const MatrixView& rows) {
  require(is_well_formed(map), "the feature map is empty or malformed");
  require(rows.columns == map.input_width,
          "the features have width {}, but the map was fitted on width {}", rows.columns,
          map.input_width);
  Queue& queue = queue_of(context);
  const DeviceDense checked(queue, rows);
  return publish(queue,
                 apply_map(queue, map, {rows.rows, rows.columns, checked.values}).arrays.values);
}

}  // namespace tare
