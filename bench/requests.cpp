// Whole requests through the public calls, one at a time on one core, and their slowest hundredth.

#include <algorithm>
#include <cmath>
#include <ctime>
#include <numeric>
#include <string>
#include <vector>

#include "tare/recommend.hpp"

#include "harness.hpp"
#include "models/factorization/factor_data.hpp"
#include "synthetic.hpp"

namespace tare::bench {
namespace {

constexpr int kRequestRank = 64;
constexpr std::int32_t kRequestUsers = 1000;

double milliseconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return 1e3 * static_cast<double>(now.tv_sec) + 1e-6 * static_cast<double>(now.tv_nsec);
}

detail::FactorSide centred_side(std::int32_t count, std::uint64_t seed) {
  std::vector<float> factors = uniform_values(Index{count} * kRequestRank, seed);
  const double mean = std::reduce(factors.begin(), factors.end(), 0.0) / count / kRequestRank;
  for (float& value : factors) value -= static_cast<float>(mean);
  return {std::make_shared<const Ids>(Ids::numbered(count)), Array(std::move(factors))};
}

/// Each user has seen every 500th item.
FactorModel request_model(std::int32_t items) {
  std::vector<Index> offsets = {0};
  std::vector<std::int32_t> seen;
  for (std::int32_t user = 0; user < kRequestUsers; ++user) {
    for (std::int32_t item = user % 500; item < items; item += 500) seen.push_back(item);
    offsets.push_back(std::ssize(seen));
  }
  return FactorModel({.kind = "pu",
                      .rank = kRequestRank,
                      .objective = {.biased = false},
                      .users = centred_side(kRequestUsers, 1),
                      .items = centred_side(items, 2),
                      .seen_offsets = Array(std::move(offsets)),
                      .seen_items = Array(std::move(seen))});
}

void requests(benchmark::State& state, bool filtered) {
  const auto items = static_cast<std::int32_t>(sized(100'000, 100'000));
  const FactorModel model = request_model(items);
  RecommendOptions options;
  if (filtered) {
    Filter in_stock{.allow = std::vector<std::string>()};
    for (std::int32_t item = 0; item < items; item += 2)
      in_stock.allow->push_back(std::to_string(item));
    options.prepared = PreparedFilter(model, in_stock);
  }
  Context core({.device = Device::cpu, .threads = 1});

  // A batch takes another kernel, which reads every factor in float.
  constexpr std::int32_t kChecked = 16;
  std::vector<std::int32_t> checked(kChecked);
  std::iota(checked.begin(), checked.end(), 0);
  const Rankings batch = recommend_many(core, model, checked, options);
  for (const std::int32_t user : checked) {
    const auto near = [](const Scored& a, const Scored& b) {
      return std::abs(a.score - b.score) < 1e-4;
    };
    verify(std::ranges::equal(recommend(core, model, std::to_string(user), options).items,
                              batch.row(user, model.item_ids()), near),
           "a request differs from its row of a batch");
  }

  // The processor's time leaves out the waits of a machine that has other work.
  std::vector<double> times;
  std::vector<double> cpu_times;
  const auto request = [&] {
    const std::string user = std::to_string(times.size() % kRequestUsers);
    const double start = milliseconds_on(CLOCK_MONOTONIC);
    const double cpu_start = milliseconds_on(CLOCK_THREAD_CPUTIME_ID);
    benchmark::DoNotOptimize(recommend(core, model, user, options));
    cpu_times.push_back(milliseconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu_start);
    times.push_back(milliseconds_on(CLOCK_MONOTONIC) - start);
  };
  measure(state, request);
  while (std::ssize(times) < kRequestUsers) request();
  std::ranges::sort(times);
  std::ranges::sort(cpu_times);
  state.counters["p50_ms"] = times[times.size() / 2];
  state.counters["p99_ms"] = times[times.size() * 99 / 100];
  state.counters["p99_cpu_ms"] = cpu_times[times.size() * 99 / 100];
}

const Case plain_request("request/one-core",
                         [](benchmark::State& state) { requests(state, false); });
const Case filtered_request("request/filtered",
                            [](benchmark::State& state) { requests(state, true); });

}  // namespace
}  // namespace tare::bench
