// The Gaussian kernel times a vector, and whole estimates of a density ratio.

#include "tare/gaussian.hpp"

#include <cmath>
#include <vector>

#include "tare/ratios.hpp"

#include "harness.hpp"
#include "synthetic.hpp"

namespace tare::bench {
namespace {

// The points meet themselves if `symmetric`, and otherwise a copy, for which every pair is
// computed.
void gaussian_times_vector(benchmark::State& state, int columns, bool symmetric = false) {
  const Index rows = sized(131'072, 16'384);
  const double sigma = std::sqrt(columns / 2.0);  // Half of the median distance.
  const std::vector<float> points = normal_values(rows * columns, 1, 0);
  const std::vector<float> values = normal_values(rows, 2, 3);
  const auto device_points = upload(queue(), points);
  const auto copied_points = upload(queue(), points);
  const auto device_values = upload(queue(), values);
  const MatrixView x{detail::view_of(queue(), device_points), rows, columns};
  const MatrixView y =
      symmetric ? x : MatrixView{detail::view_of(queue(), copied_points), rows, columns};
  const MatrixView vector{detail::view_of(queue(), device_values), rows, 1};

  const std::vector<float> result = gaussian_product(context(), x, y, vector, sigma).to_vector();
  for (Index i = 0; i < rows; i += rows / 16 + 1) {
    double sum = 0;
    for (Index j = 0; j < rows; ++j) {
      double square = 0;
      for (int k = 0; k < columns; ++k) {
        const double difference = double{points[i * columns + k]} - points[j * columns + k];
        square += difference * difference;
      }
      sum += values[j] * std::exp(-square / (2 * sigma * sigma));
    }
    verify(std::abs(result[i] / sum - 1) < 1e-5, "a sum is off by more than 1e-5");
  }
  const double pairs = static_cast<double>(rows) * static_cast<double>(rows);
  measure(state, [&] { gaussian_product(context(), x, y, vector, sigma); },
          {.exp2 = symmetric ? pairs / 2 : pairs});
  report_rate(state, "pairs", pairs);
}

// The target's mean lies one standard deviation from the source's.
void density_ratio(benchmark::State& state, RatioMethod method) {
  constexpr int kColumns = 16;
  constexpr double kShift = 0.25;
  const Index rows = sized(1'000'000, 20'000);
  const std::vector<float> points = normal_values(rows * kColumns, 1, 0);
  const auto source = upload(queue(), points);
  const auto target = upload(queue(), normal_values(rows * kColumns, 2, kShift));
  queue().wait();
  Context own({.device = context().device(), .threads = context().threads()});  // For its peak.
  const auto solve = [&] {
    return estimate_ratio(own, {detail::view_of(queue(), source), rows, kColumns},
                          {detail::view_of(queue(), target), rows, kColumns}, {.method = method});
  };

  const RatioWeighting result = solve();
  const std::vector<float> weights = result.weights.to_vector();
  double sum = 0;
  for (Index i = 0; i < rows * kColumns; ++i) sum += double{weights[i / kColumns]} * points[i];
  verify(result.status == Status::converged, "the solver did not converge");
  verify(std::abs(sum / static_cast<double>(rows * kColumns) - kShift) < kShift / 5,
         "the weighted mean is not the target's");
  const double reads = static_cast<double>(rows) * result.passes;
  measure(state, solve,
          method == RatioMethod::kmm ? Demand{.exp2 = reads * static_cast<double>(rows) / 2}
                                     : Demand{.bytes = 2 * reads * kColumns * sizeof(float)});
  state.counters["passes"] = result.passes;
  state.counters["peak_bytes"] = static_cast<double>(own.peak_memory());
}

// Two densities at Scott's bandwidth, at every source row.
void density_estimates(benchmark::State& state) {
  constexpr int kColumns = 16;
  const Index rows = sized(262'144, 16'384);
  const std::vector<float> points = normal_values(rows * kColumns, 1, 0);
  const auto source = upload(queue(), points);
  const auto target = upload(queue(), points);
  const auto solve = [&] {
    return estimate_ratio(context(), {detail::view_of(queue(), source), rows, kColumns},
                          {detail::view_of(queue(), target), rows, kColumns},
                          {.method = RatioMethod::kde});
  };
  verify(std::abs(solve().max_weight - 1) < 1e-4, "equal samples have unequal weights");
  const double pairs = 2 * static_cast<double>(rows) * static_cast<double>(rows);
  measure(state, solve, {.exp2 = pairs});
  report_rate(state, "pairs", pairs);
}

const Case gaussian_16("gaussian/d16", [](auto& state) { gaussian_times_vector(state, 16); });
const Case gaussian_32("gaussian/d32", [](auto& state) { gaussian_times_vector(state, 32); });
const Case gaussian_128("gaussian/d128", [](auto& state) { gaussian_times_vector(state, 128); });
const Case symmetric_cases[] = {
    {"gaussian/symmetric/d16", [](auto& state) { gaussian_times_vector(state, 16, true); }},
    {"gaussian/symmetric/d32", [](auto& state) { gaussian_times_vector(state, 32, true); }},
    {"gaussian/symmetric/d128", [](auto& state) { gaussian_times_vector(state, 128, true); }},
};
const Case kde_case("ratios/kde", density_estimates);
const Case kmm_case("ratios/kmm", [](auto& state) { density_ratio(state, RatioMethod::kmm); });
const Case logistic_case("ratios/logistic",
                         [](auto& state) { density_ratio(state, RatioMethod::logistic); });

}  // namespace
}  // namespace tare::bench
