#include "synthetic.hpp"

#include <algorithm>
#include <cmath>

#include <unistd.h>

#include "tare/io.hpp"

#include "harness.hpp"
#include "runtime/random.hpp"

namespace tare::bench {
namespace {

using kernels::Random;

// Draws indices in proportion to capped log-normal weights.
class LongTail {
 public:
  LongTail(Index count, double spread, double cap, Random random) : cumulative_(count) {
    double total = 0;
    for (Index i = 0; i < count; ++i) {
      cumulative_[i] = total += std::min(std::exp(spread * random.normal(i)), cap);
    }
  }

  std::int32_t at(double share) const {
    return static_cast<std::int32_t>(
        std::ranges::lower_bound(cumulative_, share * cumulative_.back()) - cumulative_.begin());
  }

 private:
  std::vector<double> cumulative_;
};

}  // namespace

std::vector<float> normal_values(Index count, std::uint64_t seed, double mean) {
  std::vector<float> values(count);
  const Random random(seed);
  for (Index i = 0; i < count; ++i) values[i] = static_cast<float>(mean + random.normal(i));
  return values;
}

std::vector<float> uniform_values(Index count, std::uint64_t seed, double mean) {
  std::vector<float> values(count);
  const Random random(seed);
  for (Index i = 0; i < count; ++i) values[i] = static_cast<float>(random.uniform(i) - 0.5 + mean);
  return values;
}

LogShape netflix_shape() {
  return {sized(480'189, 48'019), 17'770, sized(100'000'000, 10'000'000), 1.25, 2.4, 110};
}

LogShape short_rows_shape() {
  return {sized(2'000'000, 310'000),
          sized(300'000, 46'000),
          sized(64'800'000, 10'000'000),
          0.9,
          2,
          2000};
}

SyntheticLog synthetic_log(const LogShape& shape, bool recent) {
  constexpr double kMostActive = 150;
  constexpr double kSeconds = 6 * 365 * 86400.0;
  const Random truth(1);
  const Random sample(recent ? 3 : 2);
  const LongTail users(shape.users, shape.user_spread * (recent ? 0.5 : 1), kMostActive,
                       truth.stream(0));
  const LongTail items(shape.items, shape.item_spread, shape.item_cap, truth.stream(1));
  const Index rows = recent ? kernels::ceil_div(shape.rows, 100) : shape.rows;
  SyntheticLog log{std::vector<std::int32_t>(rows),
                   std::vector<std::int32_t>(rows),
                   std::vector<float>(rows),
                   std::vector<std::int64_t>(rows),
                   static_cast<std::int32_t>(shape.users),
                   static_cast<std::int32_t>(shape.items)};
  const auto of_user = [traits = truth.stream(2)](Index user, int k) {
    return traits.uniform(3 * user + k) - 0.5;
  };
  const auto of_item = [traits = truth.stream(3)](Index item, int k) {
    return traits.uniform(3 * item + k) - 0.5;
  };
  kernels::parallel_ranges(context().threads(), rows, 1 << 16, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const auto user = log.users[row] =
          users.at((static_cast<double>(row) + 0.5) / static_cast<double>(rows));
      const auto item = log.items[row] = items.at(sample.uniform(3 * row));
      const double taste =
          of_user(user, 1) * of_item(item, 1) + of_user(user, 2) * of_item(item, 2);
      const double noise = std::sqrt(3.0) * (sample.uniform(3 * row + 1) - 0.5);
      log.values[row] =
          static_cast<float>(3.5 + of_user(user, 0) + of_item(item, 0) + 6 * taste + noise);
      const double age = sample.uniform(3 * row + 2);
      log.times[row] = static_cast<std::int64_t>(kSeconds * (1 - (recent ? age * age : age)));
    }
  });
  return log;
}

TemporaryCsv::TemporaryCsv(const std::string& name, SyntheticLog log)
    : path(std::filesystem::temp_directory_path() / ("tare-" + std::to_string(getpid()) + name)) {
  write_ratings(
      path, {std::move(log.users), std::move(log.items), std::move(log.values),
             std::move(log.times), Ids::numbered(log.user_count), Ids::numbered(log.item_count)});
}

TemporaryCsv::~TemporaryCsv() { unlink(path.c_str()); }

RatingLog TemporaryCsv::read() const {
  return read_ratings(path, {.threads = context().threads()});
}

}  // namespace tare::bench
