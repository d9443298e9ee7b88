#include "models/factorization/pu_defaults.hpp"

#include <algorithm>
#include <cmath>

#include "core/numbers.hpp"

namespace tare::detail {

double PairStatistics::alpha() const {
  return three_digits(mean_confidence * std::sqrt(pairs / (users * items)));
}

double PairStatistics::l2(double alpha, double exponent) const {
  constexpr double kShareOfNoise = 0.4;
  const double noise = mean_confidence * (std::sqrt(pairs / users) + std::sqrt(pairs / items));
  const auto typical = [&](double power) {
    return std::sqrt(row_penalty(true, alpha, 1, power) * row_penalty(false, alpha, 1, power));
  };
  // In a tiny log nothing stands out of the noise, yet its rows should still be fitted.
  constexpr double kMostOfWeight = 0.05;
  return three_digits(std::min(kShareOfNoise * noise, kMostOfWeight * typical(1)) /
                      typical(exponent));
}

double PairStatistics::row_penalty(bool of_user, double alpha, double l2, double exponent) const {
  const double total = mean_confidence * pairs + alpha * users * items;
  return l2 * std::pow(std::max(total / (of_user ? users : items), 1.0), exponent);
}

double usual_item_power(View<std::int32_t> counts) {
  double sum = 0;
  double squares = 0;
  for (const double count : counts.to_vector()) {
    sum += count;
    squares += count * count;
  }
  // By chance alone, the variance of counts is their mean.
  const double mean = sum / static_cast<double>(counts.size());
  const double variance = squares / static_cast<double>(counts.size()) - mean * mean;
  const double hundredths = variance > mean ? std::round(25 * (1 - mean / variance)) : 0;
  return hundredths > 0 ? -hundredths / 100 : 0;
}

}  // namespace tare::detail
