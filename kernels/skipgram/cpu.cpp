// A thread takes stretches of text until none is left. Threads write to the tables without locks
// (Niu et al. 2011): they are few, so an update is seldom lost, and SGD shrugs off those that are.

#include <algorithm>
#include <array>
#include <optional>

#include "runtime/dots.hpp"
#include "skipgram/skipgram.hpp"

namespace tare::kernels {
namespace {

/// One number for each target of a pass.
using PerTarget = Floats<8>;

/// exp(x) to a relative 4e-6, for |x| < 87.
[[gnu::always_inline]] inline PerTarget exponential(const PerTarget& x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const PerTarget shifted = x * 1.44269504F + kRounder;
  const PerTarget r = x - (shifted - kRounder) * 0.69314718F;
  const PerTarget square = r * r;
  const PerTarget series =
      1 + r + square * (1.0F / 2 + r * (1.0F / 6) + square * (1.0F / 24 + r * (1.0F / 120)));
  using Bits = Vector<std::uint32_t, 8>;
  return __builtin_bit_cast(
      PerTarget, __builtin_bit_cast(Bits, series) + (__builtin_bit_cast(Bits, shifted) << 23));
}

/// The sum of the logarithms of numbers from 1 to 1e38, taking few logarithms.
class LogSum {
 public:
  void add(float number) {
    product_ *= number;
    if (product_ < 1e250) return;
    sum_ = value();
    product_ = 1;
  }
  double value() const { return sum_ + std::log(product_); }

 private:
  double sum_ = 0;
  double product_ = 1;
};

/// Runs each pass one call late, so that it can fetch the next one's rows while it computes.
template <int Lanes>
class Worker {
 public:
  /// `copies` has room for twice the targets of a pass.
  Worker(const TrainWindows& op, float* copies)
      : op_(op),
        stride_(op.inputs.stride),
        targets_(copies),
        as_read_(copies + kTargetsPerPass * stride_) {}

  void operator()(const Pass& pass) {
    Drawn next{pass};
    for (int t = 0; t < pass.targets; ++t) next.rows[t] = op_.outputs.row(op_.target_word(pass, t));
    const Index entering = std::min(pass.centre + op_.window, op_.text.words.size() - 1);
    prefetch(op_.inputs.row(op_.text.words[entering]));
    if (waiting_) train_pass(*waiting_, next);
    waiting_ = next;
  }

  void finish() {
    if (waiting_) train_pass(*waiting_, *waiting_);
    op_.totals[0].add(static_cast<float>(loss_), pairs_);
  }

 private:
  struct Drawn {
    Pass pass;
    std::array<float*, kTargetsPerPass> rows{};
  };

  [[gnu::always_inline]] void prefetch(const float* row) const { prefetch_floats(row, stride_); }

  /// Where a copy keeps the columns of target `t` from `c` on. Targets alternate vector by vector.
  static Index at(int t, Index c) { return c * kTargetsPerPass + t * Lanes; }

  void train_pass(const Drawn& drawn, const Drawn& next) {
    const Pass& pass = drawn.pass;
    PerTarget signs{};  // 0 for an unused target, whose copy is stale but has no effect.
    for (int t = 0; t < pass.targets; ++t) {
      signs[t] = pass.sign(t);
      for (Index c = 0; c < stride_; c += Lanes) {
        const auto target = load<Lanes>(drawn.rows[t] + c);
        store(targets_ + at(t, c), target);
        store(as_read_ + at(t, c), target);
      }
    }
    LogSum loss;
    int fetched = 0;  // A few rows at a time, since many at once would fill the queue of misses.
    for (Index j = pass.low; j <= pass.high; ++j) {
      if (j == pass.centre) continue;
      for (int more = 2; more > 0 && fetched < next.pass.targets; --more)
        prefetch(next.rows[fetched++]);
      loss.add(train_word(op_.inputs.row(op_.text.words[j]), signs, pass.rate));
    }
    while (fetched < next.pass.targets) prefetch(next.rows[fetched++]);
    for (int t = 0; t < pass.targets; ++t) {
      for (Index c = 0; c < stride_; c += Lanes) {
        const auto change = load<Lanes>(targets_ + at(t, c)) - load<Lanes>(as_read_ + at(t, c));
        store(drawn.rows[t] + c, load<Lanes>(drawn.rows[t] + c) + change);
      }
    }
    loss_ += pass.weight * loss.value();
    pairs_ += pass.pairs();
  }

  /// One step for the input word at `row`. Returns exp(loss).
  float train_word(float* row, const PerTarget& signs, float rate) const {
    const Index stride = stride_;  // Locals, which the stores below cannot alias.
    float* const targets = targets_;
    Floats<Lanes> products[kTargetsPerPass] = {};
    for (Index c = 0; c < stride; c += Lanes) {
      const auto input = load<Lanes>(row + c);
      for (int t = 0; t < kTargetsPerPass; ++t)
        products[t] += input * load<Lanes>(targets + at(t, c));
    }
    PerTarget scores{};
    for (int t = 0; t < kTargetsPerPass; ++t) scores[t] = sum_of_lanes<Lanes>(products[t]);

    constexpr float kBestMargin = -30;  // Keeps the gains clear of slow subnormal numbers.
    PerTarget margins = -signs * scores;
    margins = margins < kWorstMargin ? margins : kWorstMargin;
    margins = margins > kBestMargin ? margins : kBestMargin;
    const PerTarget odds = signs * signs * exponential(margins);
    const PerTarget gains = rate * signs * odds / (1 + odds);

    for (Index c = 0; c < stride; c += Lanes) {
      const auto input = load<Lanes>(row + c);
      Floats<Lanes> change{};
      for (int t = 0; t < kTargetsPerPass; ++t) {
        const auto target = load<Lanes>(targets + at(t, c));
        change += gains[t] * target;
        store(targets + at(t, c), target + gains[t] * input);
      }
      store(row + c, input + change);
    }
    float inverse_likelihood = 1;
    for (int t = 0; t < kTargetsPerPass; ++t) inverse_likelihood *= 1 + odds[t];
    return inverse_likelihood;
  }

  const TrainWindows& op_;
  Index stride_;
  float* targets_;
  float* as_read_;
  std::optional<Drawn> waiting_;
  double loss_ = 0;
  float pairs_ = 0;
};

}  // namespace

void TrainWindows::on_cpu(Queue& queue) const {
  const int threads = static_cast<int>(std::min<Index>(queue.threads(), concurrency));
  constexpr Index kGap = 1024;  // A page, so that no thread prefetches another's copies.
  const Index per_thread = 2 * kTargetsPerPass * inputs.stride + kGap;
  const Buffer<float> copies = zeros<float>(queue, threads * per_thread);
  parallel_tasks(threads, stretches(), [&](Index turn, int thread) {
    with_simd(queue, [&](auto lanes) {
      Worker<lanes> worker(*this, copies.data() + thread * per_thread);
      for_each_pass(turn, worker);
      worker.finish();
    });
  });
}

}  // namespace tare::kernels
