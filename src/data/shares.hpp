#pragma once

// Collective steps that readers, writers and tare/shares.hpp have in common.

#include <cstdint>
#include <span>

#include "tare/ids.hpp"
#include "tare/table.hpp"

#include "parallel/team.hpp"

namespace tare::detail {

/// Replaces `ids` with those of all processes in turn, and renumbers `codes`. `kUnknown` stays.
void unify(const Team& team, int threads, Ids& ids, std::span<std::int32_t> codes);

/// As the public `reshare`.
std::vector<float> reshare(const Team& team, View<float> share, std::int64_t rows);

/// Refuses shares that differ in the names or types of their columns.
void require_same_columns(const Team& team, const Table& share);

}  // namespace tare::detail
