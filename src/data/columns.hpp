#pragma once

// How the levels of two tables are paired.

#include <set>
#include <string>
#include <string_view>

#include "tare/table.hpp"

#include "parallel/team.hpp"

namespace tare::detail {

/// A level under the spelling that all files share: "3" for "3.0", which is how pandas writes the
/// whole numbers of a column that has a gap, and "true" for "TRUE" and "True".
std::string_view plain_level(std::string_view level);

/// A model file's levels, which earlier versions stored as "TRUE" or "True". They keep their
/// places.
Ids respelled(const Ids& levels);

/// A column as text with plain levels. A number column's distinct values become its levels.
Column as_levels(const Column& column);

/// The names that any process has, sorted, so that their numbers do not depend on the order of the
/// rows. Collective.
Ids sorted_levels(const Team& team, const std::set<std::string>& own_names);

}  // namespace tare::detail
