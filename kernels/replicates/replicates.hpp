#pragma once

// Many replicates of a calibration in one pass over the rows. The replicates are the lanes: a warp,
// or a CPU thread's vectors, takes one row at a time for a group of 32. No weight is stored between
// passes, and each lane adds to sums of its own, so there are no atomics.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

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

/// The lanes that one GPU thread has. A CPU thread has all of a group, in `kPacks` vectors.
struct OneLane {
  using Pack = float;
  using Integers = std::int32_t;
  static constexpr int kWidth = 1;
  static constexpr int kPacks = 1;

  TARE_HOST_DEVICE static Pack widen(const std::uint8_t* counts) { return *counts; }
  TARE_HOST_DEVICE static Integers lane_numbers() { return 0; }
};

template <class Pack, class T>
TARE_HOST_DEVICE Pack load_lanes(const T* from) {
  if constexpr (std::is_same_v<Pack, T>) {
    return *from;
  } else {
    Pack pack;
    memcpy(&pack, from, sizeof pack);
    return pack;
  }
}

template <class Pack>
TARE_HOST_DEVICE void store_lanes(float* to, Pack pack) {
  if constexpr (std::is_same_v<Pack, float>) {
    *to = pack;
  } else {
    memcpy(to, &pack, sizeof pack);
  }
}

template <class Pack>
TARE_HOST_DEVICE Pack clip_lanes(Pack value, float low, float high) {
  const Pack lows = low - Pack{};
  const Pack highs = high - Pack{};
  const Pack capped = value < highs ? value : highs;
  return capped > lows ? capped : lows;
}

/// A row of the full sample. If its score moves by s, its weight before clipping is `free` exp(s),
/// or `free` + `slope` s under the linear link.
struct CalibratedRow {
  float free = 0;
  float slope = 0;
  float low = 0;
  float high = 0;

  TARE_HOST_DEVICE float weight() const { return clip_lanes(free, low, high); }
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
template <class Lanes = OneLane>
TARE_HOST_DEVICE typename Lanes::Pack exp_in_lanes(typename Lanes::Pack x) {
  using Pack = typename Lanes::Pack;
  constexpr float kRounder = 0x1.8p23F + 127;  // Leaves round(y) + 127 in the low bits of y + this.
  x = clip_lanes(x, -80, 80);
  const Pack rounded = x * 1.442695041F + kRounder;
  const Pack twos = rounded - kRounder;
  const Pack r = x - twos * 0.693359375F + twos * 2.12194440e-4F;
  const Pack tail = 0.16666519F + r * (0.04166685F + r * (0.00836892F + r * 0.00138992F));
  const auto power = load_lanes<typename Lanes::Integers>(&rounded) << 23;
  return load_lanes<Pack>(&power) * (1 + r * (1 + r * (0.5F + r * tail)));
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

  /// The row's weights in the lanes from the replicate `first` on.
  template <class Lanes, class Pack>
  TARE_HOST_DEVICE void weigh(Index i, Index first, Pack (&weights)[Lanes::kPacks]) const {
    calibrate<Lanes>(i, first, weights);
    const ResampledRow row = resampled[i];
    const Index drawn = lane_cell(units, row.unit, first);
    for (int k = 0; k < Lanes::kPacks; ++k) {
      const Index at = first + k * Lanes::kWidth;
      Pack change;
      if (draws.empty()) {
        const auto own = load_lanes<typename Lanes::Integers>(&strata[at]) == row.stratum;
        const auto dropped = Lanes::lane_numbers() == static_cast<std::int32_t>(row.unit - at);
        change = dropped ? Pack{} - 1 : own ? load_lanes<Pack>(&gains[at]) : Pack{};
      } else {
        change = row.per_draw * Lanes::widen(&draws[drawn + k * Lanes::kWidth]) - row.loss;
      }
      weights[k] *= 1 + load_lanes<Pack>(&shrinks[at]) * change;
    }
  }

  template <class Lanes, class Pack>
  TARE_HOST_DEVICE void calibrate(Index i, Index first, Pack (&weights)[Lanes::kPacks]) const {
    const CalibratedRow row = rows[i];
    if (duals.empty()) {
      for (Pack& weight : weights) weight = row.weight() - Pack{};
      return;
    }
    for (Pack& score : weights) score = Pack{};
    const float* own = &duals[lane_cell(feature_count, 0, first)];
    for (Index entry = features.offsets[i]; entry < features.offsets[i + 1]; ++entry) {
      const float value = features.values[entry];
      const float* dual = own + Index{features.columns[entry]} * kReplicateLanes;
      for (int k = 0; k < Lanes::kPacks; ++k) {
        weights[k] += value * load_lanes<Pack>(dual + k * Lanes::kWidth);
      }
    }
    for (Pack& score : weights) {
      const Pack free =
          exponential ? row.free * exp_in_lanes<Lanes>(score) : row.free + row.slope * score;
      score = clip_lanes(free, row.low, row.high);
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

  Index tasks() const { return tiles.tasks(); }

  template <class Lanes>
  TARE_HOST_DEVICE void in_lanes(Index task, int lane) const {
    using Pack = typename Lanes::Pack;
    float* sums = &partials[task * columns * kReplicateLanes + lane];
    for (Index column = 0; column < columns; ++column) {
      for (int l = 0; l < Lanes::kPacks * Lanes::kWidth; ++l)
        sums[column * kReplicateLanes + l] = 0;
    }
    const Index first = tiles.first_replicate(task) + lane;
    for (Index i = tiles.begin(task), end = tiles.end(task); i < end; ++i) {
      Pack changes[Lanes::kPacks];
      weights.weigh<Lanes>(i, first, changes);
      const float full = weights.rows[i].weight();
      for (Pack& change : changes) change -= full;
      for (Index entry = summed.offsets[i], last = summed.offsets[i + 1]; entry < last; ++entry) {
        const float value = summed.values[entry];
        float* sum = sums + Index{summed.columns[entry]} * kReplicateLanes;
        for (const Pack& change : changes) {
          store_lanes(sum, load_lanes<Pack>(sum) + value * change);
          sum += Lanes::kWidth;
        }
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
  MatrixSpan<const float> scales;  ///< Padded to whole groups.
  MatrixSpan<float> out;

  Index tasks() const { return tiles.tasks(); }

  template <class Lanes>
  TARE_HOST_DEVICE void in_lanes(Index task, int lane) const {
    using Pack = typename Lanes::Pack;
    const Index first = tiles.first_replicate(task) + lane;
    for (Index i = tiles.begin(task), end = tiles.end(task); i < end; ++i) {
      Pack own[Lanes::kPacks];
      weights.weigh<Lanes>(i, first, own);
      for (int k = 0; k < Lanes::kPacks; ++k) {
        const Index at = first + k * Lanes::kWidth;
        const Pack scaled = own[k] * load_lanes<Pack>(&scales(arms[i], at));
        if (at + Lanes::kWidth <= out.columns) {
          store_lanes(&out(i, at), scaled);
        } else if (at < out.columns) {
          memcpy(&out(i, at), &scaled, (out.columns - at) * sizeof(float));
        }
      }
    }
  }
};

/// Runs each of a body's tasks on a warp, or on a CPU thread.
template <class Body>
struct InReplicateLanes {
  Body body;

  TARE_HOST_DEVICE void operator()(Index i) const {
    body.template in_lanes<OneLane>(i / kReplicateLanes, static_cast<int>(i % kReplicateLanes));
  }
  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const {
    GpuForEach<InReplicateLanes>::launch_on(queue, body.tasks() * kReplicateLanes, *this);
  }
};

/// The most clusters that `DrawClusters` draws from at once, so that a count fits a byte.
inline constexpr int kMostDrawnClusters = 256;

/// For each block of n clusters and each replicate, draws n - 1 with replacement. A lone cluster is
/// drawn half the time.
struct DrawClusters {
  Span<const std::int32_t> clusters;
  Span<const std::int32_t> blocks;  ///< Where each starts in `clusters`, and then their end.
  Index groups = 0;
  Random random;
  Span<std::uint8_t> draws;

  Index tasks() const { return (blocks.size() - 1) * groups; }

  template <class Lanes>
  TARE_HOST_DEVICE void in_lanes(Index task, int lane) const {
    constexpr int kLanes = Lanes::kPacks * Lanes::kWidth;
    const Index block = task % (blocks.size() - 1);
    const Index first = task / (blocks.size() - 1) * kReplicateLanes + lane;
    const auto size = static_cast<std::uint64_t>(blocks[block + 1] - blocks[block]);
    std::uint8_t counts[kMostDrawnClusters][kLanes] = {};
    for (int l = 0; l < kLanes; ++l) {
      const Random own = random.stream(block).stream(first + l);
      const std::uint64_t picks = size > 1 ? size - 1 : own.bits(0) >> 63U;
      // A pick takes the top of a 56-bit fraction times the size, and leaves the rest for the next.
      for (std::uint64_t pick = 0; pick < picks; pick += 4) {
        std::uint64_t fraction = own.bits(pick);
        for (std::uint64_t next = pick; next < pick + 4 && next < picks; ++next) {
          fraction = (fraction << 8U >> 8U) * size;
          ++counts[fraction >> 56U][l];
        }
      }
    }
    for (Index k = 0; k < static_cast<Index>(size); ++k) {
      std::uint8_t* out = &draws[lane_cell(clusters.size(), clusters[blocks[block] + k], first)];
      for (int l = 0; l < kLanes; ++l) out[l] = counts[k][l];
    }
  }
};

}  // namespace tare::kernels
