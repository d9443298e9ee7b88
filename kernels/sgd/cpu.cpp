// Hogwild (Niu et al. 2011): threads update shared rows with plain stores. With so few visits in
// flight, two rarely meet on a row, and then one small update is lost.

#include <algorithm>

#include "runtime/dots.hpp"
#include "sgd/sgd.hpp"

namespace tare::kernels {
namespace {

constexpr Index kVisitsAhead = 32;    // For the rows.
constexpr Index kSamplesAhead = 128;  // For the samples themselves.

// A line that another thread wrote last must be taken from it, or the store would wait for a second
// exchange. The builtin does that only if the whole file is compiled for recent processors.
template <int Lanes>
[[gnu::always_inline]] inline void prefetch_to_write(const float& value) {
#ifdef __x86_64__
  if constexpr (Lanes > 4) {
    asm volatile("prefetchw %0" : : "m"(value));
    return;
  }
#endif
  __builtin_prefetch(&value, 1);
}

// `Stride` is that of the factors, or 0 for any.
template <int Lanes, int Stride>
struct Visitor {
  SgdSweep job;

  Index stride() const { return Stride > 0 ? Stride : job.users.factors.stride; }

  // Left as a function, GCC finds that it has no effect and drops the calls.
  [[gnu::always_inline]] void prefetch(const SgdSide& side, std::int32_t row) const {
    for (Index k = 0; k < stride(); k += kWidestLanes) {
      prefetch_to_write<Lanes>(side.factors.data[row * stride() + k]);
    }
    __builtin_prefetch(&side.decays[row]);
    if (job.biased()) prefetch_to_write<Lanes>(side.biases[row]);
  }

  void update(const Visit& visit) const {
    const auto [user, item, curvature, pull] = visit.sample;
    float* p = job.users.factors.data + user * stride();
    float* q = job.items.factors.data + item * stride();
    Floats<Lanes> products = load<Lanes>(p) * load<Lanes>(q);
    for (Index k = Lanes; k < stride(); k += Lanes)
      products += load<Lanes>(p + k) * load<Lanes>(q + k);
    const float user_bias = job.biased() ? job.users.biases[user] : 0;
    const float item_bias = job.biased() ? job.items.biases[item] : 0;
    const float slope =
        curvature * (sum_of_lanes<Lanes>(products) + (user_bias + item_bias)) - pull;

    // The penalty's step is implicit, as in `Move`: the user's factor and bias, then the item's.
    const Floats<4> decays =
        __builtin_shufflevector(load<2>(&job.users.decays[user].factor),
                                load<2>(&job.items.decays[item].factor), 0, 1, 2, 3);
    const Floats<4> steps =
        visit.weight * Floats<4>{job.step, job.bias_step, job.step, job.bias_step} * decays;
    const Floats<4> shrinks = steps / (1 + steps);
    const float along = -job.step * slope;
    for (Index k = 0; k < stride(); k += Lanes) {
      const Floats<Lanes> x = load<Lanes>(p + k);
      const Floats<Lanes> y = load<Lanes>(q + k);
      store(p + k, (x - shrinks[0] * x) + along * y);
      store(q + k, (y - shrinks[2] * y) + along * x);
    }
    if (!job.biased()) return;
    job.users.biases[user] = (user_bias - shrinks[1] * user_bias) - job.bias_step * slope;
    job.items.biases[item] = (item_bias - shrinks[3] * item_bias) - job.bias_step * slope;
  }

  void visit_range(Index begin, Index end) const {
    // Each visit of a run waits for the one before it, so the range's two halves take turns.
    const Index count = end - begin;
    const Index half = job.run_length > 1 && job.most_in_flight > 1 ? count / 2 : 0;
    const auto at = [&](Index turn) {
      return begin +
             (turn < 2 * half ? (turn >> 1) + (turn & 1) * half : std::min(turn, count - 1));
    };
    for (Index turn = 0; turn < count; ++turn) {
      const Sample& ahead = job.samples[at(turn + kVisitsAhead)];
      prefetch(job.users, ahead.user);
      prefetch(job.items, ahead.item);
      const Index i = at(turn);
      __builtin_prefetch(&job.samples[std::min(i + kSamplesAhead, end - 1)]);
      update(job.visit(job.samples[i]));
      for (int cell = 0; cell < job.cells_per_sample; ++cell) {
        const Sample next = job.random_visit(i + 1, cell).sample;
        prefetch(job.users, next.user);
        prefetch(job.items, next.item);
        update(job.random_visit(i, cell));
      }
    }
  }
};

}  // namespace

void SgdSweep::on_cpu(Queue& queue) const {
  const auto threads = static_cast<int>(std::min<Index>(queue.threads(), most_in_flight));
  parallel_ranges(threads, samples.size(), kElementsPerTask, [&](Index begin, Index end) {
    with_simd_and_stride(queue, users.factors.stride, [&](auto lanes, auto stride) {
      Visitor<lanes, stride>{*this}.visit_range(begin, end);
    });
  });
}

}  // namespace tare::kernels
