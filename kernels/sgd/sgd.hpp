#pragma once

// Lock-free stochastic gradient descent on the objective of als/als.hpp, over both sides at once.
//
// A sweep is a series of visits to cells. A visit has a weight w and moves its two rows against
//
//   (curvature x score - pull) x the other factor  +  w x decay x the row's own factor,
//
// with decay = lambda / the row's total weight, so that a sweep's visits add up to the gradient:
//
//   a rating         curvature = w            pull = w (rating - mean)
//   a positive       curvature = w - alpha    pull = w
//   a random cell    curvature = w            pull = 0,   with w = alpha x cells / draws

#include <cmath>
#include <cstdint>

#include "runtime/dispatch.hpp"
#include "runtime/random.hpp"
#include "runtime/sort.hpp"

namespace tare::kernels {

/// An entry, or one of the equal parts of a heavy one.
struct alignas(16) Sample {
  std::int32_t user;
  std::int32_t item;
  float curvature;
  float pull;
};

struct Visit {
  Sample sample;
  float weight;
};

struct alignas(8) Decay {
  float factor;
  float bias;
};

struct SgdSide {
  MatrixSpan<float> factors;  ///< With rows padded as in als/als.hpp.
  Span<float> biases;         ///< Empty for positive-only data.
  Span<const Decay> decays;
};

/// How a visit changes one table: row += along x the other row - shrink x row.
struct Move {
  float along;
  float shrink;

  /// The penalty's step is implicit, so that no decay can carry a row past 0.
  TARE_HOST_DEVICE static float shrink_of(float step, float decay) {
#ifdef __CUDA_ARCH__
    return __fdividef(step * decay, 1 + step * decay);
#else
    return step * decay / (1 + step * decay);
#endif
  }
  TARE_HOST_DEVICE float change(float own, float other) const {
    return along * other - shrink * own;
  }
};

/// Visits every sample, and `cells_per_sample` random cells after each. Rows are updated with no
/// locks: by atomic additions on a GPU, and by plain stores on the CPU.
struct SgdSweep {
  static constexpr int kLongestRun = 8;

  Span<const Sample> samples;
  SgdSide users;
  SgdSide items;
  float step = 0;
  float bias_step = 0;
  int cells_per_sample = 0;  ///< Only without biases, and with runs of 1.
  float cell_weight = 0;
  Random random{0};
  /// The most visits that may be under way at once, each blind to the others' changes.
  Index most_in_flight = 1;
  /// The samples come in runs of this many with one user. On a GPU, other visits see the user's
  /// change only at the end of the run.
  int run_length = 1;

  TARE_HOST_DEVICE bool biased() const { return !users.biases.empty(); }

  TARE_HOST_DEVICE Visit visit(const Sample& sample) const {
    return {sample, biased() ? sample.curvature : sample.pull};
  }

  TARE_HOST_DEVICE Visit random_visit(Index sample, int cell) const {
    const std::uint64_t bits = random.bits(sample * cells_per_sample + cell);
    const auto user = static_cast<std::int32_t>((bits >> 32) * users.factors.rows >> 32);
    const auto item = static_cast<std::int32_t>((bits & 0xffffffff) * items.factors.rows >> 32);
    return {{user, item, cell_weight, 0}, cell_weight};
  }

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// Over the entries and one more: into how many samples each is cut, so that none weighs more than
/// twice the mean and a step suits them all. An entry of weight 0 gives none.
struct CountParts {
  Span<const float> weights;
  double mean_weight;
  Span<Index> parts;
  TARE_HOST_DEVICE void operator()(Index i) const {
    parts[i] =
        i < weights.size() ? static_cast<Index>(std::ceil(weights[i] / (2 * mean_weight))) : 0;
  }
};

struct DrawKeys {
  Random random;
  Span<std::uint32_t> keys;
  TARE_HOST_DEVICE void operator()(Index i) const {
    keys[i] = static_cast<std::uint32_t>(random.bits(i) >> 32);
  }
};

/// The parts of each user's entries. Entry e has those from starts[e]; with no weights, `starts` is
/// empty and each entry is one part.
struct UserParts {
  Span<const Index> offsets;
  Span<const Index> starts;

  TARE_HOST_DEVICE Index first(Index user) const {
    return starts.empty() ? offsets[user] : starts[offsets[user]];
  }
  TARE_HOST_DEVICE Index count(Index user) const { return first(user + 1) - first(user); }
  TARE_HOST_DEVICE Index entry(Index user, Index part) const {
    if (starts.empty()) return offsets[user] + part;
    const Span<const Index> own = starts.subspan(offsets[user], offsets[user + 1] - offsets[user]);
    return offsets[user] + count_at_most(own, own[0] + part) - 1;
  }
};

/// Over the users and one more.
struct CountRuns {
  UserParts parts;
  int run_length;
  Span<Index> runs;
  TARE_HOST_DEVICE void operator()(Index user) const {
    runs[user] = user + 1 < runs.size() ? ceil_div(parts.count(user), run_length) : 0;
  }
};

/// Writes run r at places[r], with weights in units of their mean. A user's parts go round-robin to
/// its runs, which spreads out entries that were neighbours. Samples of weight 0 fill the gaps.
struct WriteSamples {
  UserParts parts;
  Span<const std::int32_t> items;
  Span<const float> values;
  Span<const float> weights;
  Span<const Index> first_runs;
  Span<const Position> places;
  int run_length;
  float mean;
  float alpha;
  double mean_weight;
  Span<Sample> samples;

  TARE_HOST_DEVICE void operator()(Index run) const {
    const Index user = count_at_most(first_runs, run) - 1;
    Sample sample{static_cast<std::int32_t>(user), 0, 0, 0};
    for (int v = 0; v < run_length; ++v) {
      const Index part = run - first_runs[user] + v * (first_runs[user + 1] - first_runs[user]);
      sample.curvature = sample.pull = 0;
      if (part < parts.count(user)) describe(parts.entry(user, part), sample);
      samples[Index{places[run]} * run_length + v] = sample;
    }
  }

  TARE_HOST_DEVICE void describe(Index e, Sample& sample) const {
    const Index count = parts.starts.empty() ? 1 : parts.starts[e + 1] - parts.starts[e];
    const double weight = weights.empty() ? 1 : weights[e];
    const double target = (values.empty() ? 1 : values[e]) - mean;
    const double share = 1 / (static_cast<double>(count) * mean_weight);
    sample.item = items[e];
    sample.curvature = static_cast<float>(share * (weight - alpha));
    sample.pull = static_cast<float>(share * weight * target);
  }
};

/// Spreads each row's penalties over its total weight, which `unobserved` is part of.
struct SpreadPenalties {
  Span<const float> totals;
  Span<const float> penalties;
  float bias_penalty;
  float unobserved;
  Span<Decay> decays;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const float total = std::fmax(totals[i] + unobserved, 1e-20F);
    decays[i] = {penalties[i] / total, bias_penalty / total};
  }
};

}  // namespace tare::kernels
