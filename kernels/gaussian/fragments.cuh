#pragma once

// u_i.u_j on tensor cores. Each u is split into two halves, u = high + low, and three products
// (high.high, high.low, low.high) give it to float's precision. The points are packed once in the
// order of the mma fragments, so a warp reads them in whole lines and needs no shared memory.

#include "gaussian/parts.cuh"

namespace tare::kernels {

inline constexpr int kGroupPoints = 8;    // The columns of one mma, and half of its rows.
inline constexpr int kStepFeatures = 16;  // The depth of one mma.
inline constexpr int kLanesPerPoint = 4;
inline constexpr int kProductWarps = kProductThreads / kWarpSize;

// One lane's share of a group of points at one step.
struct alignas(16) Fragment {
  HalfPair high[2];
  HalfPair low[2];
};

// Fills fragments by group, step and lane. Points and features past the end are 0.
struct PackPoints {
  ScaledPoints points;
  Span<const Position> listed;  // Empty for all points.
  Index steps;
  Span<Fragment> out;

  __device__ float feature(Index place, Index k) const {
    const Index count = listed.empty() ? points.given.rows : listed.size();
    if (place >= count || k >= points.given.columns) return 0;
    return points(listed.empty() ? place : listed[place], k);
  }

  __device__ void operator()(Index i) const {
    const Index lane = i % kWarpSize;
    const Index place = i / kWarpSize / steps * kGroupPoints + lane / kLanesPerPoint;
    const Index first = i / kWarpSize % steps * kStepFeatures + 2 * (lane % kLanesPerPoint);
    Fragment fragment{};
#pragma unroll
    for (int part = 0; part < 2; ++part) {
      const float a = feature(place, first + 8 * part);
      const float b = feature(place, first + 8 * part + 1);
      fragment.high[part] = pack_halves(a, b);
      const float2 kept = unpack_halves(fragment.high[part]);
      fragment.low[part] = pack_halves(a - kept.x, b - kept.y);
    }
    out[i] = fragment;
  }
};

inline Buffer<Fragment> packed(Queue& queue, const ScaledPoints& points,
                               Span<const Position> listed, Index padded_count, int steps) {
  Buffer<Fragment> fragments(queue, padded_count / kGroupPoints * steps * kWarpSize);
  launch_for_each(queue, fragments.size(), PackPoints{points, listed, steps, fragments});
  return fragments;
}

// A warp's work: `Tiles` tiles of 16 rows against `Groups` groups of columns at a time. It keeps
// its rows in registers if they are `Steps` steps long. With Steps = 0 they may be of any length,
// and are read again for each batch of columns.
template <int Steps, int Tiles, int Groups>
struct WarpTile {
  static constexpr int kSteps = Steps;
  static constexpr int kTiles = Tiles;
  static constexpr int kGroups = Groups;
  static constexpr int kRowGroups = 2 * Tiles;
  static constexpr int kBlockRows = kProductWarps * kRowGroups * kGroupPoints;
};

// dots += (upper; lower) columns', for one step.
__device__ inline void add_split_product(float (&dots)[4], const Fragment& upper,
                                         const Fragment& lower, const Fragment& columns) {
  const HalfPair high[4] = {upper.high[0], lower.high[0], upper.high[1], lower.high[1]};
  const HalfPair low[4] = {upper.low[0], lower.low[0], upper.low[1], lower.low[1]};
  mma_16x8x16(dots, high, columns.high);
  mma_16x8x16(dots, high, columns.low);
  mma_16x8x16(dots, low, columns.high);
}

// One lane's view of packed points, from some group on.
struct LaneFragments {
  const Fragment* first;
  int steps;

  __device__ LaneFragments(const Fragment* all, Index group, int step_count)
      : first(all + group * step_count * kWarpSize + lane_index()), steps(step_count) {}
  __device__ Fragment operator()(int group, int step) const {
    return first[(group * steps + step) * kWarpSize];
  }
};

// A warp's rows, from group `first_group` on.
template <class Tile>
class WarpRows {
 public:
  using Dots = float[Tile::kGroups][Tile::kTiles][4];

  __device__ WarpRows(const Fragment* all, Index first_group, int steps)
      : streamed_(all, first_group, kHeld ? Tile::kSteps : steps) {
#pragma unroll
    for (int r = 0; r < Tile::kRowGroups; ++r) {
#pragma unroll
      for (int step = 0; step < Tile::kSteps; ++step) held_[r][step] = streamed_(r, step);
    }
  }

  // Adds the products with the batch of columns that starts at group `first_group`.
  __device__ void add_dots(const Fragment* columns, Index first_group, Dots& dots) const {
    const LaneFragments column(columns, first_group, streamed_.steps);
#pragma unroll(kHeld ? Tile::kSteps : 2)
    for (int step = 0; step < column.steps; ++step) {
#pragma unroll
      for (int g = 0; g < Tile::kGroups; ++g) {
        const Fragment b = column(g, step);
#pragma unroll
        for (int t = 0; t < Tile::kTiles; ++t) {
          add_split_product(dots[g][t], row(2 * t, step), row(2 * t + 1, step), b);
        }
      }
    }
  }

 private:
  static constexpr bool kHeld = Tile::kSteps > 0;

  __device__ Fragment row(int group, int step) const {
    return kHeld ? held_[group][step] : streamed_(group, step);
  }

  LaneFragments streamed_;
  Fragment held_[Tile::kRowGroups][kHeld ? Tile::kSteps : 1];
};

// Calls `body(tile, steps)` with the shape for points of `dimension` features.
template <class Body>
void with_warp_tile(Index dimension, const Body& body) {
  const auto steps = static_cast<int>(ceil_div(dimension, kStepFeatures));
  if (steps == 1) return body(WarpTile<1, 4, 1>{}, 1);
  if (steps == 2) return body(WarpTile<2, 4, 1>{}, 2);
  if (steps <= 4) return body(WarpTile<4, 2, 1>{}, 4);
  if (steps <= 8) return body(WarpTile<8, 2, 1>{}, 8);
  body(WarpTile<0, 2, 4>{}, steps);
}

}  // namespace tare::kernels
