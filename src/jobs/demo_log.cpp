#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <set>

#include "tare/demo.hpp"

namespace tare {
namespace {

constexpr int kUsers = 2000;
constexpr int kItems = 600;
constexpr std::int64_t kStart = 1'700'000'000;
constexpr double kSeconds = 2 * 365 * 86400.0;

struct Traits {
  double bias;
  double drift;
  std::array<double, 4> taste;
};

Traits draw_traits(std::mt19937_64& random) {
  std::normal_distribution<double> normal(0, 0.5);
  return {0.8 * normal(random),
          normal(random),
          {normal(random), normal(random), normal(random), normal(random)}};
}

// Turns a sixth of a circle from `early` toward `late` as `stage` goes from 0 to 1, which keeps
// the traits' spread.
Traits drifted(Traits early, const Traits& late, double stage) {
  const double angle = stage * std::numbers::pi / 3;
  const auto turn = [&](double from, double to) {
    return std::cos(angle) * from + std::sin(angle) * to;
  };
  early.bias = turn(early.bias, late.bias);
  std::ranges::transform(early.taste, late.taste, early.taste.begin(), turn);
  return early;
}

}  // namespace

RatingLog demo_log(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> uniform;
  std::vector<Traits> items(kItems);
  std::vector<double> popularity(kItems);
  for (Traits& item : items) item = draw_traits(random);
  for (double& share : popularity) share = std::exp(normal(random));
  std::discrete_distribution<std::int32_t> pick_item(popularity.begin(), popularity.end());

  RatingLog log{.user_ids = Ids::numbered(kUsers), .item_ids = Ids::numbered(kItems)};
  for (std::int32_t user = 0; user < kUsers; ++user) {
    const Traits early = draw_traits(random);
    const Traits late = draw_traits(random);
    const double joined = uniform(random);
    const double left = joined + (1 - joined) * std::sqrt(uniform(random));
    const auto count =
        static_cast<std::size_t>(std::clamp(30 * std::exp(normal(random)), 6.0, kItems / 2.0));
    std::set<std::int32_t> rated;
    while (rated.size() < count) rated.insert(pick_item(random));
    for (const std::int32_t item : rated) {
      const double stage = uniform(random);
      const double when = std::lerp(joined, left, stage);
      const Traits traits = drifted(early, late, stage);
      const double liking = std::inner_product(
          traits.taste.begin(), traits.taste.end(), items[item].taste.begin(),
          3.5 + traits.bias + items[item].bias + items[item].drift * (when - 0.5));
      log.users.push_back(user);
      log.items.push_back(item);
      log.values.push_back(
          static_cast<float>(std::clamp(std::round(liking + 0.6 * normal(random)), 1.0, 5.0)));
      log.times.push_back(kStart + static_cast<std::int64_t>(when * kSeconds));
    }
  }
  return log;
}

}  // namespace tare
