#pragma once

// The least squares problem that folding in solves for one user, on the host.

#include <cstdint>
#include <vector>

#include "models/factorization/evidence.hpp"

namespace tare::detail {

struct UserProblem {
  HostRows rows;                  ///< Its items, with their ratings or 1, and their weights.
  float penalty = 0;              ///< On the factor.
  std::vector<float> background;  ///< As in kernels/als/als.hpp; empty for ratings.
  bool has_prior = false;         ///< Whether a graph or features pull on the factor too.
};

/// For the `history` of the model's `user`, who may be `kUnknown`. It has rows, all of user 0.
UserProblem user_problem(Queue& queue, FactorData model, std::int32_t user, HostRows history);

}  // namespace tare::detail
