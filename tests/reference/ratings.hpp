#pragma once

// Small rating logs, and a factor model's scores taken one at a time in double.

#include <cstdint>
#include <string>
#include <vector>

#include "tare/factor_model.hpp"

namespace tare::reference {

struct Rating {
  std::string user;
  std::string item;
  float value;
};

RatingLog log_of(const std::vector<Rating>& rows);

/// About `density` of the cells of 3 + a rank-2 matrix, plus normal noise.
RatingLog planted_log(int users, int items, double density, double noise, std::uint64_t seed = 1);

/// Clicks with no values: a user clicks 70% of the items in their group, one of three, and 5% of
/// the others.
RatingLog planted_clicks(int users, int items, std::uint64_t seed = 1);

/// Each user rates `length` distinct items, a day apart and from a random start. Their generosity
/// and taste change by `drift` from their first rating to their last.
RatingLog drifting_log(int users, int items, int length, double drift, std::uint64_t seed = 1);

/// 1, 2, 3, 1, 2, 3, ...
std::vector<float> cyclic_weights(const RatingLog& log);

/// Each row as many times as its weight.
RatingLog repeat_rows(const RatingLog& log, const std::vector<float>& weights);

/// The unclipped score of each row of `log`, whose ids the model must know.
std::vector<double> scores_of(const FactorModel& model, const RatingLog& log);

}  // namespace tare::reference
