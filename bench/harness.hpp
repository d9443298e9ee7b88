#pragma once

// What every case of tare-bench shares. A case builds its input, checks its answer, and only then
// calls measure().

#include <functional>
#include <string>

#include <benchmark/benchmark.h>

#include "tare/context.hpp"

#include "core/device.hpp"

namespace tare::bench {

using kernels::Index;

Context& context();
inline kernels::Queue& queue() { return detail::queue_of(context()); }

inline bool on_gpu() { return context().device() == Device::cuda; }

/// A size: `for_gpu` on a GPU and `for_cpu` on the CPU, times --scale.
Index sized(Index for_gpu, Index for_cpu);

/// Throws unless `correct`. The case is then reported as an error, and the program exits with 1.
void verify(bool correct, const std::string& what);

/// What one run cannot do without.
struct Demand {
  double bytes = 0;  ///< Its input and output, and each row that it gathers, even from a cache.
  double exp2 = 0;   ///< Exponentials.
};

/// The wall-clock time of one run of `work`, with the wait for the device.
double seconds_of(const std::function<void()>& work);

/// Times `work`. Reports the rates of `demand`, and their shares of the device's ceilings.
void measure(benchmark::State& state, const std::function<void()>& work, const Demand& demand = {});

/// Reports `amount` for each run as a rate per second.
void report_rate(benchmark::State& state, const std::string& name, double amount);

/// Registers a case. Define one as a constant at namespace scope.
struct Case {
  Case(const std::string& name, std::function<void(benchmark::State&)> body);
};

}  // namespace tare::bench
