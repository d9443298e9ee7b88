#include "weighting/ratios/samples.hpp"

#include <algorithm>
#include <utility>

#include "core/checks.hpp"
#include "data/features/subsample.hpp"
#include "dense/dense.hpp"
#include "parallel/team.hpp"
#include "ratios/samples.hpp"

namespace tare::detail {
namespace {

// A sample that still has its own rows, which are `points`.
Sample sample_of(Queue& queue, const Team& team, MatrixSpan<const float> points, Shuffle shuffle,
                 View<float> weights, std::string_view what) {
  Sample sample{.cycle = CyclicRows(team, points.rows, shuffle.places),
                .points = points,
                .shares = {queue, points.rows},
                .order = std::move(shuffle.order),
                .given_weights = checked_weights(queue, team, weights, points.rows, what),
                .weighted = team.any(!weights.empty())};
  sample.total =
      sample.weighted
          ? team.sum(reduce(queue, points.rows, kernels::Total<float>{sample.given_weights}))
          : static_cast<double>(sample.all_rows());
  for_each(queue, points.rows,
           kernels::GatherShares{sample.given_weights, sample.order, sample.total, sample.shares});
  return sample;
}

// Replaces the samples' own rows by those that this process holds.
void distribute_samples(Queue& queue, Samples& samples) {
  const Index width = samples.columns();
  std::vector<float> pooled;
  for (Sample* sample : {&samples.source, &samples.target}) {
    const Span<const float> own(sample->points.data, sample->points.rows * width);
    const std::vector<float> held = sample->cycle.distribute(download(queue, own), width);
    pooled.insert(pooled.end(), held.begin(), held.end());
    sample->shares = upload(queue, sample->cycle.distribute(download(queue, sample->shares), 1));
  }
  samples.pooled = {};  // Makes room.
  samples.pooled = upload(queue, pooled);
  const MatrixSpan<const float> rows = as_matrix(samples.pooled, width);
  samples.source.points = rows.row_range(0, samples.source.shares.size());
  samples.target.points = rows.row_range(samples.source.held_rows(), samples.target.shares.size());
}

}  // namespace

Samples pool_samples(Queue& queue, const Team& team, const MatrixView& source,
                     const MatrixView& target, const RatioOptions& options, bool standardize,
                     bool with_ones) {
  const Points x(queue, source, "the source");
  const Points z(queue, target, "the target");
  require(x.columns == z.columns, "the source has {} columns and the target has {}", x.columns,
          z.columns);
  const Index rows = x.rows + z.rows;
  require(rows <= kernels::kMostSortedRows, "there are {} rows, and one device takes at most {}",
          rows, kernels::kMostSortedRows);
  const Index width = x.columns + (with_ones ? 1 : 0);
  Samples samples{.pooled = {queue, rows * width}};

  const CentredPoints centred = centre_points(queue, team, {x, z}, samples.pooled);
  Scaling& scaling = samples.scaling;
  for (Index k = 0; k < x.columns; ++k) {
    const double deviation = centred.deviation[k];
    scaling.mean.push_back(standardize ? centred.mean[k] : 0);
    scaling.scale.push_back(!standardize ? 1 : deviation > 0 ? 1 / deviation : 0);
    samples.varying_columns += deviation > 0 ? 1 : 0;
    samples.largest_deviation = std::max(samples.largest_deviation, deviation * scaling.scale[k]);
  }
  Shuffle source_shuffle = shuffle_points(queue, team, centred.rows.row_range(0, x.rows),
                                          centred.deviation, options.seed, 0);
  Shuffle target_shuffle = shuffle_points(queue, team, centred.rows.row_range(x.rows, z.rows),
                                          centred.deviation, options.seed, 1);

  const MatrixSpan<float> pooled = as_matrix(samples.pooled, width);
  scaling.apply(queue, x, source_shuffle.order, pooled.row_range(0, x.rows));
  scaling.apply(queue, z, target_shuffle.order, pooled.row_range(x.rows, z.rows));
  samples.source = sample_of(queue, team, pooled.row_range(0, x.rows), std::move(source_shuffle),
                             options.base_weights, "base weight");
  samples.target = sample_of(queue, team, pooled.row_range(x.rows, z.rows),
                             std::move(target_shuffle), options.target_weights, "target weight");
  if (!team.alone()) distribute_samples(queue, samples);
  return samples;
}

void stretch_features(Queue& queue, const std::vector<double>& factors, Samples& samples) {
  const MatrixSpan<float> points = as_matrix(samples.pooled, samples.columns());
  Scaling{std::vector<double>(factors.size()), factors}.apply(queue, points, {}, points);
  for (std::size_t k = 0; k < factors.size(); ++k) samples.scaling.scale[k] *= factors[k];
}

}  // namespace tare::detail
