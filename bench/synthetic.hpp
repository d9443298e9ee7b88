#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "tare/ratings.hpp"

#include "runtime/span.hpp"

namespace tare::bench {

/// Draws with standard deviation 1.
std::vector<float> normal_values(kernels::Index count, std::uint64_t seed, double mean = 0);
/// Draws from an interval of length 1.
std::vector<float> uniform_values(kernels::Index count, std::uint64_t seed, double mean = 0);

/// A log with log-normal user activity and item popularity.
struct LogShape {
  kernels::Index users;
  kernels::Index items;
  kernels::Index rows;
  double user_spread;  ///< The standard deviation of the logarithm of activity.
  double item_spread;
  double item_cap;  ///< The greatest popularity, over the median.
};

/// The size of the Netflix Prize data on a GPU, and a tenth of its rows on the CPU.
LogShape netflix_shape();
/// Many users with about 32 rows each.
LogShape short_rows_shape();

/// Rows are in order of user. Ratings are a rank-2 signal and biases around 3.5, with noise of
/// standard deviation 0.5; times span six years.
struct SyntheticLog {
  std::vector<std::int32_t> users;
  std::vector<std::int32_t> items;
  std::vector<float> values;
  std::vector<std::int64_t> times;
  std::int32_t user_count;
  std::int32_t item_count;

  operator RatingsView() const { return {users, items, values, times, user_count, item_count}; }
};

/// With `recent`, a sample a hundredth of the size, in which users are more alike in activity and
/// times lean late.
SyntheticLog synthetic_log(const LogShape& shape, bool recent = false);

/// A log as a file, for as long as this lives.
struct TemporaryCsv {
  TemporaryCsv(const std::string& name, SyntheticLog log);
  TemporaryCsv(const TemporaryCsv&) = delete;
  TemporaryCsv& operator=(const TemporaryCsv&) = delete;
  ~TemporaryCsv();

  RatingLog read() const;

  std::filesystem::path path;
};

}  // namespace tare::bench
