#pragma once

// A model's users, split between processes. After several processes have trained a model, each
// holds the factors and the seen items of its own users alone. Calls that take a team are
// collective.

#include <cstdint>
#include <span>
#include <vector>

#include "models/factorization/factor_data.hpp"
#include "models/factorization/rating_matrix.hpp"

namespace tare::detail {

/// The users whose rows `model.users` has.
UserRange held_users(const FactorData& model);

/// Throws `InvalidInput` if the model has left some of `users` on other processes.
void require_held(const FactorData& model, const UserRange& users);
/// Likewise for any user at all.
void require_whole(const FactorData& model);

/// Which process serves which users: those that it holds, or an equal part of a whole model's.
/// Throws `InvalidInput` unless the processes hold all users between them.
RowCuts split_users(const Team& team, const FactorData& model);

/// The users that this process serves.
UserRange own_range(const Team& team, const RowCuts& owners);

/// The factors and biases of the `wanted` users, on the host, from whichever process holds them.
/// `kUnknown` gives zeros.
FactorSide fetch_users(const Team& team, const FactorData& model,
                       std::span<const std::int32_t> wanted);

}  // namespace tare::detail
