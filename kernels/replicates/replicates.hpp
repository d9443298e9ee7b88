#pragma once

// Many replicates of a calibration in one pass over the rows. The replicates are the lanes: a warp,
// or a CPU thread's vectors, takes one row at a time for a group of 32. No weight is stored between
// passes, and each lane adds to sums of its own, so there are no atomics.

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "runtime/dispatch.hpp"
#include "runtime/products.hpp"
#include "runtime/random.hpp"

namespace tare::kernels {

inline constexpr int kReplicateLanes = 32;

/// Where a table with `entries` for each replicate keeps one: by group, then entry, then lane.
TARE_HOST_DEVICE constexpr Index lane_cell(Index entries, Index entry, Index replicate) {
  return (replicate / kReplicateLanes * entries + entry) * kReplicateLanes +
         replicate % kReplicateLanes;
}

/// A row of the full sample. If its score moves by s, its weight before clipping is `free` exp(s),
/// or `free` + `slope` s under the linear link.
struct CalibratedRow {
  float free = 0;
  float slope = 0;
  float low = 0;
  float high = 0;

  TARE_HOST_DEVICE float clip(float value) const {
    const float capped = value < high ? value : high;
    return capped > low ? capped : low;
  }
  TARE_HOST_DEVICE float weight() const { return clip(free); }
};

struct ResampledRow {
  /// The row's cluster for the bootstrap; for the jackknife, the replicate that drops it.
  std::int32_t unit = -1;
  std::int32_t stratum = 0;
  /// The bootstrap counts the row 1 + `per_draw` x draws - `loss` times.
  float per_draw = 0;
  float loss = 0;
};

/// e^x to 2 ulp, in arithmetic that vectorises. It is exactly 1 at 0.
TARE_HOST_DEVICE inline float exp_in_lanes(float x) {
  constexpr float kRounder = 0x1.8p23F + 127;  // Leaves round(y) + 127 in the low bits of y + this.
  x = x < 80 ? x : 80;
  x = x > -80 ? x : -80;
  const float rounded = x * 1.442695041F + kRounder;
  const float twos = rounded - kRounder;
  const float r = x - twos * 0.693359375F + twos * 2.12194440e-4F;
  const float tail = 0.16666519F + r * (0.04166685F + r * (0.00836892F + r * 0.00138992F));
  std::uint32_t bits = 0;
  memcpy(&bits, &rounded, sizeof bits);
  bits <<= 23U;
  float power = 0;
  memcpy(&power, &bits, sizeof power);
  return power * (1 + r * (1 + r * (0.5F + r * tail)));
}

/// The weight of any row in any replicate.
struct ReplicateWeights {
  Span<const CalibratedRow> rows;
  bool exponential = false;
  SparseSpan features;
  Index feature_count = 0;
  /// Each replicate's duals less the full sample's, by `lane_cell`; empty for zeros.
  Span<const float> duals;

  Span<const ResampledRow> resampled;
  Index units = 0;
  /// How often the bootstrap drew each cluster, by `lane_cell`; empty for the jackknife.
  Span<const std::uint8_t> draws;
  /// A jackknife replicate's stratum, whose other rows count 1 + its gain times.
  Span<const std::int32_t> strata;
  Span<const float> gains;
  /// How much of its resampling each replicate keeps, from 1 for all to 0 for the full sample.
  Span<const float> shrinks;

  /// The row's weights in the `Lanes` replicates from `first` on, which are of one group.
  template <int Lanes>
  TARE_HOST_DEVICE void weigh(Index i, Index first, float (&weights)[Lanes]) const {
    calibrate(i, first, weights);
    const ResampledRow row = resampled[i];
    const float* shrink = &shrinks[first];
    if (!draws.empty()) {
      const std::uint8_t* drawn = &draws[lane_cell(units, row.unit, first)];
      for (int l = 0; l < Lanes; ++l) {
        weights[l] *= 1 + shrink[l] * (row.per_draw * static_cast<float>(drawn[l]) - row.loss);
      }
      return;
    }
    const auto dropped = static_cast<int>(row.unit - first);
    for (int l = 0; l < Lanes; ++l) {
      const float gain = gains[first + l];
      const float kept = strata[first + l] == row.stratum ? gain : 0;
      weights[l] *= 1 + shrink[l] * (l == dropped ? -1 : kept);
    }
  }

  template <int Lanes>
  TARE_HOST_DEVICE void calibrate(Index i, Index first, float (&weights)[Lanes]) const {
    const CalibratedRow row = rows[i];
    if (duals.empty()) {
      for (float& weight : weights) weight = row.weight();
      return;
    }
    float scores[Lanes] = {};
    const float* own = &duals[lane_cell(feature_count, 0, first)];
    for (Index entry = features.offsets[i]; entry < features.offsets[i + 1]; ++entry) {
      const float value = features.values[entry];
      const float* dual = own + Index{features.columns[entry]} * kReplicateLanes;
      for (int l = 0; l < Lanes; ++l) scores[l] += value * dual[l];
    }
    if (exponential) {
      for (int l = 0; l < Lanes; ++l) weights[l] = row.clip(row.free * exp_in_lanes(scores[l]));
    } else {
      for (int l = 0; l < Lanes; ++l) weights[l] = row.clip(row.free + row.slope * scores[l]);
    }
  }
};

/// The work of a pass: each tile of rows, for each of some groups of replicates.
struct ReplicateTiles {
  Index rows = 0;
  Index tile_rows = 1;
  Span<const std::int32_t> groups;

  /// Short tiles fill a GPU. On the CPU they are long enough to outweigh their sums.
  static ReplicateTiles cut(Queue& queue, Index rows, Span<const std::int32_t> groups, Index sums) {
    const auto room = static_cast<Index>(queue.workspace_bytes(std::size_t{256} << 20));
    const Index tile_bytes = groups.size() * sums * kReplicateLanes * Index{sizeof(float)};
    const Index most = std::max<Index>(room / std::max<Index>(tile_bytes, 1), 1);
    return {rows, std::max<Index>(queue.on_gpu() ? 256 : 2048, ceil_div(rows, most)), groups};
  }

  TARE_HOST_DEVICE Index count() const { return ceil_div(rows, tile_rows); }
  TARE_HOST_DEVICE Index tasks() const { return count() * groups.size(); }
  TARE_HOST_DEVICE Index first_replicate(Index task) const {
    return Index{groups[task % groups.size()]} * kReplicateLanes;
  }
  TARE_HOST_DEVICE Index begin(Index task) const { return task / groups.size() * tile_rows; }
  TARE_HOST_DEVICE Index end(Index task) const {
    return begin(task) + tile_rows < rows ? begin(task) + tile_rows : rows;
  }
};

/// Sums the columns of `summed` under each replicate's weights less the full sample's. These
/// differences cancel, so a tile's sums stay small enough for floats.
struct SumReplicateTile {
  ReplicateTiles tiles;
  ReplicateWeights weights;
  SparseSpan summed;
  Index columns = 0;
  Span<float> partials;  ///< By task, then column, then lane.

  template <int Lanes>
  TARE_HOST_DEVICE void in_lanes(Index task, int lane) const {
    float* sums = &partials[task * columns * kReplicateLanes + lane];
    for (Index column = 0; column < columns; ++column) {
      for (int l = 0; l < Lanes; ++l) sums[column * kReplicateLanes + l] = 0;
    }
    const Index first = tiles.first_replicate(task) + lane;
    for (Index i = tiles.begin(task), end = tiles.end(task); i < end; ++i) {
      float changes[Lanes];
      weights.weigh(i, first, changes);
      const float full = weights.rows[i].weight();
      for (float& change : changes) change -= full;
      for (Index entry = summed.offsets[i]; entry < summed.offsets[i + 1]; ++entry) {
        const float value = summed.values[entry];
        float* sum = sums + Index{summed.columns[entry]} * kReplicateLanes;
        for (int l = 0; l < Lanes; ++l) sum[l] += value * changes[l];
      }
    }
  }
};

/// Adds up the tiles' sums, in order.
struct AddReplicateTiles {
  Span<const float> partials;
  Span<double> sums;
  TARE_HOST_DEVICE void operator()(Index i) const {
    double sum = 0;
    for (Index at = i; at < partials.size(); at += sums.size()) sum += partials[at];
    sums[i] = sum;
  }
};

/// Writes the weights, with a column for each replicate, times the scale of the row's arm in it.
struct WriteReplicateTile {
  ReplicateTiles tiles;
  ReplicateWeights weights;
  Span<const std::uint8_t> arms;
  MatrixSpan<const float> scales;
  MatrixSpan<float> out;

  template <int Lanes>
  TARE_HOST_DEVICE void in_lanes(Index task, int lane) const {
    const Index first = tiles.first_replicate(task) + lane;
    const Index count = out.columns - first < Lanes ? out.columns - first : Lanes;
    for (Index i = tiles.begin(task), end = tiles.end(task); i < end; ++i) {
      float own[Lanes];
      weights.weigh(i, first, own);
      for (Index l = 0; l < count; ++l) out(i, first + l) = own[l] * scales(arms[i], first + l);
    }
  }
};

/// Runs one of the two tile bodies: a task on a warp, or on a CPU thread.
template <class Body>
struct InReplicateLanes {
  Body body;

  TARE_HOST_DEVICE void operator()(Index i) const {
    body.template in_lanes<1>(i / kReplicateLanes, static_cast<int>(i % kReplicateLanes));
  }
  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const {
    GpuForEach<InReplicateLanes>::launch_on(queue, body.tiles.tasks() * kReplicateLanes, *this);
  }
};

/// The most clusters that `DrawClusters` draws from at once, so that a count fits a byte.
inline constexpr int kMostDrawnClusters = 256;

/// For each block of n clusters and each replicate, draws n - 1 with replacement. A lone cluster is
/// drawn half the time. `draws` starts as zeros.
struct DrawClusters {
  Span<const std::int32_t> clusters;
  Span<const std::int32_t> blocks;  ///< Where each starts in `clusters`, and then their end.
  Index replicates = 0;
  Random random;
  Span<std::uint8_t> draws;

  TARE_HOST_DEVICE void operator()(Index i) const {
    const Index block = i / replicates;
    const Random own = random.stream(block).stream(i % replicates);
    const std::int32_t* members = &clusters[blocks[block]];
    const auto size = static_cast<std::uint64_t>(blocks[block + 1] - blocks[block]);
    std::uint8_t* counts = &draws[lane_cell(clusters.size(), 0, i % replicates)];
    const std::uint64_t picks = size > 1 ? size - 1 : own.bits(0) >> 63U;
    std::uint64_t bits = 0;
    for (std::uint64_t pick = 0; pick < picks; ++pick) {
      bits = pick % 2 == 0 ? own.bits(pick) : bits << 32U;
      ++counts[Index{members[(bits >> 32U) * size >> 32U]} * kReplicateLanes];
    }
  }
};

}  // namespace tare::kernels
