#include "reference/ratings.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include <fmt/core.h>

#include "runtime/random.hpp"

namespace tare::reference {

RatingLog log_of(const std::vector<Rating>& rows) {
  RatingLog log;
  for (const Rating& row : rows) {
    log.users.push_back(log.user_ids.add(row.user));
    log.items.push_back(log.item_ids.add(row.item));
    log.values.push_back(row.value);
  }
  return log;
}

RatingLog planted_log(int users, int items, double density, double noise, std::uint64_t seed) {
  const kernels::Random truth(0);
  const kernels::Random sample = kernels::Random(seed).stream(9);
  std::vector<Rating> rows;
  for (int cell = 0; cell < users * items; ++cell) {
    if (sample.stream(0).uniform(cell) >= density) continue;
    const int user = cell / items;
    const int item = cell % items;
    double value = 3 + noise * sample.stream(1).normal(cell);
    for (int k = 0; k < 2; ++k) {
      value += 0.7 * truth.stream(k).normal(user) * truth.stream(2 + k).normal(item);
    }
    rows.push_back({fmt::format("u{}", user), fmt::format("i{}", item), static_cast<float>(value)});
  }
  return log_of(rows);
}

RatingLog planted_clicks(int users, int items, std::uint64_t seed) {
  std::vector<Rating> rows;
  for (int cell = 0; cell < users * items; ++cell) {
    const int user = cell / items;
    const int item = cell % items;
    if (kernels::Random(seed).uniform(cell) >= (user % 3 == item % 3 ? 0.7 : 0.05)) continue;
    rows.push_back({fmt::format("u{}", user), fmt::format("i{}", item), 1});
  }
  RatingLog log = log_of(rows);
  log.values.clear();
  return log;
}

RatingLog drifting_log(int users, int items, int length, double drift, std::uint64_t seed) {
  constexpr std::int64_t kDay = 86400;
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  std::vector<double> traits(items);
  for (double& trait : traits) trait = normal(random);
  std::vector<std::int32_t> order(items);
  std::iota(order.begin(), order.end(), 0);
  RatingLog log{.user_ids = Ids::numbered(users), .item_ids = Ids::numbered(items)};
  for (std::int32_t user = 0; user < users; ++user) {
    const double taste = normal(random);
    const double bias_change = drift * normal(random);
    const double taste_change = drift * normal(random);
    const auto start = static_cast<std::int64_t>(random() % 100);
    std::ranges::shuffle(order, random);
    for (int step = 0; step < length; ++step) {
      const double stage = static_cast<double>(step) / length - 0.5;
      const double liking = (taste + stage * taste_change) * traits[order[step]];
      log.users.push_back(user);
      log.items.push_back(order[step]);
      log.values.push_back(
          static_cast<float>(3 + stage * bias_change + 0.5 * liking + 0.3 * normal(random)));
      log.times.push_back(1'600'000'000 + (start + step) * kDay);
    }
  }
  return log;
}

std::vector<float> cyclic_weights(const RatingLog& log) {
  std::vector<float> weights(log.size());
  for (std::size_t row = 0; row < weights.size(); ++row)
    weights[row] = static_cast<float>(1 + row % 3);
  return weights;
}

RatingLog repeat_rows(const RatingLog& log, const std::vector<float>& weights) {
  RatingLog copies = log;
  for (int e = 0; e < log.size(); ++e) {
    for (int copy = 1; copy < static_cast<int>(weights[e]); ++copy) {
      copies.users.push_back(log.users[e]);
      copies.items.push_back(log.items[e]);
      if (!log.values.empty()) copies.values.push_back(log.values[e]);
    }
  }
  return copies;
}

std::vector<double> scores_of(const FactorModel& model, const RatingLog& log) {
  const std::vector<float> users = model.user_factors().values.to_vector();
  const std::vector<float> items = model.item_factors().values.to_vector();
  const std::vector<float> user_biases = model.user_biases().to_vector();
  const std::vector<float> item_biases = model.item_biases().to_vector();
  std::vector<double> scores;
  for (std::int64_t row = 0; row < log.size(); ++row) {
    const int user = model.user_ids().find(log.user_ids.name(log.users[row]));
    const int item = model.item_ids().find(log.item_ids.name(log.items[row]));
    double score = model.mean();
    if (!user_biases.empty()) score += double{user_biases.at(user)} + item_biases.at(item);
    for (int k = 0; k < model.rank(); ++k) {
      score += double{users.at(user * model.rank() + k)} * items.at(item * model.rank() + k);
    }
    scores.push_back(score);
  }
  return scores;
}

}  // namespace tare::reference
