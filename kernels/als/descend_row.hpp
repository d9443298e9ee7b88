#pragma once

// One row's coordinate descent, for both devices.
//
// Coordinates go four at a time, so that a pass over the entries reads 16 bytes of each fixed
// factor and not 4. The pass sums their gradient and their 4 x 4 block of the Hessian, from which
// the four updates follow exactly as if each had had a pass of its own.

#include "als/row_solvers.hpp"

namespace tare::kernels {

inline constexpr int kBlock = 4;

struct alignas(16) Block {
  float at[kBlock];

  TARE_HOST_DEVICE static Block of(const float* factor, int first) {
#ifdef __CUDA_ARCH__
    return *reinterpret_cast<const Block*>(factor + first);
#else
    return {{factor[first], factor[first + 1], factor[first + 2], factor[first + 3]}};
#endif
  }
  TARE_HOST_DEVICE float dot(const Block& other) const {
    return at[0] * other.at[0] + at[1] * other.at[1] + (at[2] * other.at[2] + at[3] * other.at[3]);
  }
  TARE_HOST_DEVICE void add(float scale, const Block& other) {
    for (int i = 0; i < kBlock; ++i) at[i] += scale * other.at[i];
  }
};

/// Half the gradient and half the Hessian of the row's objective, in one block's coordinates.
struct BlockSums {
  Block gradient;
  Block hessian[kBlock];

  TARE_HOST_DEVICE friend BlockSums operator+(BlockSums a, const BlockSums& b) {
    a.gradient.add(1, b.gradient);
    for (int i = 0; i < kBlock; ++i) a.hessian[i].add(1, b.hessian[i]);
    return a;
  }
};

/// `Team` shares out the entries: it has `kThreads`, `thread()`, `synchronise()`, and a
/// `sum(value)` that every thread gets. `slopes` has a float for each entry of the matrix.
template <class Team>
class RowDescent {
 public:
  TARE_HOST_DEVICE RowDescent(const RowProblems& problems, Index row, Span<float> slopes)
      : problems_(problems),
        row_(row),
        begin_(problems.entries.offsets[row] + Team::thread()),
        end_(problems.entries.offsets[row + 1]),
        x_(problems.factors.row(row)),
        slopes_(slopes) {}

  TARE_HOST_DEVICE void run() const {
    const float bias = start();
    if (!problems_.biases.empty() && Team::thread() == 0) problems_.biases[row_] = bias;
    Block change{};
    for (int first = 0; first < rank(); first += kBlock) {
      Block x = Block::of(x_, first);
      change = descend(Team::sum(block_share(first, change, first == 0 ? bias : 0)), first, x);
      x.add(1, change);
      Team::synchronise();  // Every thread has read the old values.
      if (Team::thread() == 0) {
        for (int i = 0; i < kBlock; ++i) x_[first + i] = x.at[i];
      }
      Team::synchronise();
    }
  }

 private:
  TARE_HOST_DEVICE int rank() const { return static_cast<int>(problems_.factors.columns); }

  // Sets slope = (c - alpha) x.y - c t for each entry, and returns the best bias.
  TARE_HOST_DEVICE float start() const {
    RowTotals totals{};
    for (Index e = begin_; e < end_; e += Team::kThreads) {
      const std::int32_t column = problems_.entries.columns[e];
      float score = 0;
      for (int k = 0; k < rank(); k += kBlock) {
        score += Block::of(x_, k).dot(Block::of(problems_.fixed.row(column), k));
      }
      const float weight = problems_.entries.weight(e);
      const float shortfall = weight * (problems_.target(e, column) - score);
      slopes_[e] = -shortfall - problems_.alpha * score;
      totals = totals + RowTotals{weight, shortfall};
    }
    if (problems_.biases.empty()) return 0;
    totals = Team::sum(totals);
    const float mass = totals.weight + problems_.bias_penalty;
    return mass > 0 ? totals.target / mass : 0;
  }

  // This thread's share of the sums. On the way it brings the slopes up to date with the previous
  // block's change, or with the bias.
  TARE_HOST_DEVICE BlockSums block_share(int first, const Block& change, float bias) const {
    BlockSums sums{};
    const int previous = first == 0 ? 0 : first - kBlock;
    for (Index e = begin_; e < end_; e += Team::kThreads) {
      const float* fixed = problems_.fixed.row(problems_.entries.columns[e]);
      const float weight = problems_.entries.weight(e);
      const float curvature = weight - problems_.alpha;
      slopes_[e] += curvature * change.dot(Block::of(fixed, previous)) + weight * bias;
      const Block y = Block::of(fixed, first);
      sums.gradient.add(slopes_[e], y);
      for (int i = 0; i < kBlock; ++i) sums.hessian[i].add(curvature * y.at[i], y);
    }
    if (!problems_.background.empty()) {
      for (int j = Team::thread(); j < rank(); j += Team::kThreads) {
        sums.gradient.add(x_[j], background(j, first));
      }
    }
    return sums;
  }

  TARE_HOST_DEVICE Block background(int row, int first) const {
    return Block::of(&problems_.background[Index{row} * problems_.stride()], first);
  }

  // The block's changes. Padding has no gradient, and so stays 0.
  TARE_HOST_DEVICE Block descend(BlockSums sums, int first, const Block& x) const {
    const float penalty = problems_.penalties[row_];
    Block change{};
    for (int i = 0; i < kBlock; ++i) {
      if (!problems_.background.empty()) sums.hessian[i].add(1, background(first + i, first));
      const float curvature = sums.hessian[i].at[i] + penalty;
      if (curvature > 0) change.at[i] = -(sums.gradient.at[i] + penalty * x.at[i]) / curvature;
      sums.gradient.add(change.at[i], sums.hessian[i]);
    }
    return change;
  }

  const RowProblems& problems_;
  Index row_;
  Index begin_;
  Index end_;
  float* x_;
  Span<float> slopes_;
};

}  // namespace tare::kernels
