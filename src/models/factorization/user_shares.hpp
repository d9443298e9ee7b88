#pragma once

// A model's users, split between processes. After several processes have trained a model, each
// holds the seen items of its own users alone, since all of them are as large as the log.

#include "core/model_file.hpp"
#include "models/factorization/factor_data.hpp"
#include "models/factorization/rating_matrix.hpp"

namespace tare::detail {

/// Throws `InvalidInput` if the model has left the seen items of some of `users` on other
/// processes.
void require_seen_items(const FactorData& model, const UserRange& users);

/// Which process serves which users: those whose seen items it holds, if these are `needed`, and
/// otherwise an equal part. Throws `InvalidInput` unless the processes hold all that are needed.
RowCuts split_users(const Team& team, const FactorData& model, bool needed);

/// The users that this process serves.
UserRange own_range(const Team& team, const RowCuts& owners);

/// As `put_seen`, with each process sending its part, piece by piece. Only process 0 has a `file`.
void put_shared_seen(const Team& team, const FactorData& model, ModelWriter* file);

}  // namespace tare::detail
