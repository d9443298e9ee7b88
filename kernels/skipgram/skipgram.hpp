#pragma once

// Skip-gram with negative sampling (Mikolov et al. 2013), by lock-free SGD.
//
// The targets of a window are its centre (sign +1) and the negatives (sign -1), which all its words
// share (Ji et al. 2016). For each word around the centre, with v its input row and u a target's
// output row, one step lowers the sum over the targets of ln(1 + exp(-sign v.u)):
//
//   g = rate sign / (1 + exp(sign v.u));    v += sum of g u;    u += g v.
//
// A worker, which is a warp or a thread, copies the targets, moves the copies through the window,
// and then adds their change to the table. So a target crosses the memory bus once a window.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "runtime/atomic.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/random.hpp"
#include "text/text.hpp"

namespace tare::kernels {

/// The targets that a worker holds at once. A window with more takes several passes.
inline constexpr int kTargetsPerPass = 6;
/// The centres that a worker takes at a time.
inline constexpr Index kStretchLength = 64;
/// -sign v.u is cut off here, so that the product of a pass's 1 + exp(.) fits a float.
inline constexpr float kWorstMargin = 14;

/// One column of Walker's alias table: its own word below the threshold, the other word above.
struct alignas(8) AliasSlot {
  std::uint32_t threshold;
  std::int32_t other;
};

TARE_HOST_DEVICE inline std::int32_t draw_word(Span<const AliasSlot> table, std::uint64_t bits) {
  const auto word = static_cast<std::int32_t>((bits >> 32) * table.size() >> 32);
  const AliasSlot slot = table[word];
  return static_cast<std::uint32_t>(bits) < slot.threshold ? word : slot.other;
}

/// Weighted sums over the pairs trained, in fixed point: a large total loses no small term.
struct LossTotals {
  static constexpr float kScale = 4096;
  std::int64_t loss = 0;
  std::int64_t pairs = 0;

  TARE_HOST_DEVICE void add(float more_loss, float more_pairs) {
    atomic_add(loss, std::llrint(more_loss * kScale));
    atomic_add(pairs, std::llrint(more_pairs * kScale));
  }
};

/// Some targets of one window, against the words from `low` to `high` but for the centre.
struct Pass {
  Index centre;
  Index low;
  Index high;
  int targets;      ///< At most `kTargetsPerPass`.
  bool has_centre;  ///< Whether target 0 is the centre. All others are negatives.
  float weight;
  float rate;  ///< With the weight in it.
  Random random;

  TARE_HOST_DEVICE float sign(int target) const { return has_centre && target == 0 ? 1 : -1; }
  TARE_HOST_DEVICE float pairs() const {
    return has_centre ? weight * static_cast<float>(high - low) : 0;
  }
};

/// The words from `low` to `high`, which take `passes` passes.
struct Window {
  Index centre;
  Index low;
  Index high;
  Index passes;
  float weight;  ///< Of one visit, which is a pass for each `kTargetsPerPass` targets.
  std::uint64_t seed;
};

/// The centres from `first` to before `end`, `step` apart.
struct Stretch {
  Index first;
  Index end;
  int step;
  float rate;
};

/// Trains on every window of a text once. Stretches go in a scattered order, so that the workers in
/// flight are in unrelated places. With `concurrency` 1, the result is reproducible.
struct TrainWindows {
  Text text;
  /// By sentence; all 1 if empty. A weight above 1 is spent in several visits, not in long steps.
  Span<const float> weights;
  /// A window reaches a random 1 to `window` words each way, within its sentence.
  int window = 5;
  /// Takes only odd places as centres, for a text of (input word, output word) sentences.
  bool ordered_pairs = false;
  int negatives = 5;
  Span<const AliasSlot> noise;
  /// Rows are padded with zeros to one stride, a multiple of 16. The two may be one table.
  MatrixSpan<float> inputs;
  MatrixSpan<float> outputs;
  /// The rate falls in a line from the first stretch to the last.
  float first_rate = 0;
  float last_rate = 0;
  Random random{0};
  /// The most windows in flight at once.
  Index concurrency = 1;
  Span<LossTotals> totals;  ///< One, which is added to.

  TARE_HOST_DEVICE Index stretches() const {
    return ceil_div(text.words.size() - text.first, kStretchLength);
  }

  TARE_HOST_DEVICE std::int32_t target_word(const Pass& pass, int target) const {
    if (pass.sign(target) > 0) return text.words[pass.centre];
    return draw_word(noise, pass.random.bits(target));
  }

  TARE_HOST_DEVICE Stretch stretch_at(Index turn) const {
    constexpr Index kPrime = 2'654'435'761;  // Above any count of stretches, so coprime to it.
    const Index stretch = (turn * kPrime + static_cast<Index>(random.bits(0) >> 32)) % stretches();
    const Index begin = text.first + stretch * kStretchLength;
    const float progress = static_cast<float>(turn) / static_cast<float>(stretches());
    const int step = ordered_pairs ? 2 : 1;
    return {begin + step - 1, std::min(begin + kStretchLength, text.words.size()), step,
            first_rate + (last_rate - first_rate) * progress};
  }

  TARE_HOST_DEVICE Window window_at(Index centre) const {
    const std::uint64_t draw = random.bits(centre + 1);
    const Index reach = 1 + static_cast<Index>((draw >> 32) * window >> 32);
    const std::uint32_t sentence = text.sentences[centre];
    Index low = centre > reach ? centre - reach : 0;
    Index high = centre + reach < text.words.size() ? centre + reach : text.words.size() - 1;
    while (text.sentences[low] != sentence) ++low;
    while (text.sentences[high] != sentence) --high;
    const float weight = weights.empty() ? 1 : weights[sentence];
    if (low == high || weight == 0) return {};
    const float visits = std::ceil(weight);
    return {centre,          low, high, static_cast<Index>(visits) * passes_per_visit(),
            weight / visits, draw};
  }

  TARE_HOST_DEVICE Pass pass_of(const Window& words, Index number, float rate) const {
    const auto in_visit = static_cast<int>(number == 0 ? 0 : number % passes_per_visit());
    const int left = negatives + 1 - in_visit * kTargetsPerPass;
    return {words.centre,        words.low,
            words.high,          left < kTargetsPerPass ? left : kTargetsPerPass,
            in_visit == 0,       words.weight,
            rate * words.weight, Random(words.seed + number)};
  }

  /// Calls `train(pass)` for each pass of the stretch that comes at `turn`.
  template <class Train>
  void for_each_pass(Index turn, Train&& train) const {
    const Stretch stretch = stretch_at(turn);
    for (Index centre = stretch.first; centre < stretch.end; centre += stretch.step) {
      const Window words = window_at(centre);
      for (Index number = 0; number < words.passes; ++number) {
        train(pass_of(words, number, stretch.rate));
      }
    }
  }

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;

 private:
  TARE_HOST_DEVICE int passes_per_visit() const { return negatives / kTargetsPerPass + 1; }
};

}  // namespace tare::kernels
