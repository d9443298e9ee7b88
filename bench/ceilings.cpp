// The device's two ceilings: copy bandwidth for the kernels that stream memory, and the rate of
// exponentials for the Gaussian ones.

#include "ceilings.hpp"

#include <algorithm>
#include <cmath>

#include "gaussian/ceiling.hpp"
#include "harness.hpp"
#include "vector/vector.hpp"

namespace tare::bench {
namespace {

// Each of these checks its answer, and then calls `time(work, amount)`.

template <class Time>
auto with_copy(const Time& time) {
  const Index count = on_gpu() ? 1 << 29 : 1 << 26;
  const kernels::Buffer<kernels::Position> from(queue(), count);
  const kernels::Buffer<kernels::Position> to(queue(), count);
  for_each(queue(), count, kernels::Sequence{from});
  const auto work = [&] { copy(queue(), from, to); };
  work();
  verify(download_one(queue(), to, count - 1) == count - 1, "the last element was not copied");
  return time(work, 2.0 * static_cast<double>(from.bytes()));
}

template <class Time>
auto with_exponentials(const Time& time) {
  constexpr int kSteps = 1024;
  const auto values = kernels::zeros<float>(queue(), on_gpu() ? 1 << 24 : 1 << 17);
  const auto work = [&] { run(queue(), kernels::RepeatExp2{values, kSteps}); };
  work();
  const float x = download_one(queue(), values, values.size() - 1);
  verify(std::abs(std::exp2(-x) - x) < 1e-5, "the values did not reach the fixed point");
  return time(work, static_cast<double>(values.size()) * kSteps);
}

double best_rate(const std::function<void()>& work, double amount) {
  constexpr int kTries = 10;
  double least = HUGE_VAL;
  for (int i = 0; i < kTries; ++i) least = std::min(least, seconds_of(work));
  return amount / least;
}

const Case copy_case("ceiling/copy", [](benchmark::State& state) {
  with_copy([&](const auto& work, double bytes) { measure(state, work, {.bytes = bytes}); });
});

const Case exp2_case("ceiling/exp2", [](benchmark::State& state) {
  with_exponentials([&](const auto& work, double count) { measure(state, work, {.exp2 = count}); });
});

}  // namespace

double copy_bandwidth() {
  static const double rate = with_copy(best_rate);
  return rate;
}

double exp2_rate() {
  static const double rate = with_exponentials(best_rate);
  return rate;
}

}  // namespace tare::bench
