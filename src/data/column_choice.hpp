#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tare/features.hpp"

#include "parallel/team.hpp"

namespace tare::detail {

using Tables = std::vector<std::reference_wrapper<const Table>>;

/// `choose_columns` for any number of tables, the first being the source. A table on its own is
/// compared with nothing, so it keeps its row ids. Collective.
ColumnChoice shared_columns(const Team& team, const Tables& tables,
                            const std::vector<std::string>& leave_out);

}  // namespace tare::detail
