#pragma once

// Whether two fits made the same model.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "tare/factor_model.hpp"

#include "models/factorization/factor_data.hpp"
#include "support/testing.hpp"

namespace tare::test {

/// Processes add an item's terms in another order, which moves a float sum by a few times 1e-7. The
/// solves of a few sweeps, whose condition numbers are up to 100, magnify that to this share of the
/// largest element. One step of conjugate gradients more or less moves an element by about 0.1.
inline constexpr double kRoundingOfSweeps = 3e-5;
/// Conjugate gradients on dense positive-only data magnify it more. One process that reads the
/// users in another order moves an element by 2e-4.
inline constexpr double kRoundingOfDensePositives = 1e-3;

inline void expect_same_to_rounding(const View<float>& actual, const View<float>& expected,
                                    double share = kRoundingOfSweeps) {
  const std::vector<float> values = expected.to_vector();
  double largest = 1;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  EXPECT_TRUE(all_near(actual, {values.begin(), values.end()}, share * largest));
}

/// The factors and biases agree to rounding, and all else in the two files exactly.
inline void expect_same_model(const ModelSource& actual, const ModelSource& expected,
                              double share = kRoundingOfSweeps) {
  detail::FactorData found = FactorModel::load(actual).data();
  const FactorModel wanted = FactorModel::load(expected);
  for (const auto side : {&detail::FactorData::users, &detail::FactorData::items}) {
    for (const auto array : {&detail::FactorSide::factors, &detail::FactorSide::biases}) {
      expect_same_to_rounding(found.*side.*array, wanted.data().*side.*array, share);
      found.*side.*array = wanted.data().*side.*array;
    }
  }
  EXPECT_TRUE(FactorModel(found).bytes() == wanted.bytes());
}

/// A model's file, less its marks of the settings that a rule chose. Only an update reads those.
inline std::vector<std::byte> bytes_without_rule_marks(const FactorModel& model) {
  detail::FactorData data = model.data();
  std::erase_if(data.settings, [](const auto& entry) { return entry.first.ends_with(".by_rule"); });
  return FactorModel(std::move(data)).bytes();
}

}  // namespace tare::test
