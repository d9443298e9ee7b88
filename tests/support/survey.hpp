#pragma once

// A small survey with strata, clusters, unequal weights and gaps. The figures that tests expect of
// it are those of R's survey 4.1.

#include <cmath>
#include <vector>

#include "tare/estimate.hpp"

#include "support/columns.hpp"

namespace tare::test {

/// Each of the strata `s` has clusters `c` from 0 to 4, out of `N`. `z` is `y` with gaps, and `t`
/// is a treatment that is likelier at a large `x`.
inline Table small_survey(int first = 0, int last = 60) {
  Table table{{text("s", {}), numbers("c", {}), numbers("x", {}), text("g", {}), numbers("y", {}),
               numbers("z", {}), numbers("w", {}), numbers("N", {}), numbers("t", {})}};
  for (const char* level : {"a", "b", "c"}) table.columns[0].levels.add(level);
  for (const char* level : {"p", "q", "r"}) table.columns[3].levels.add(level);
  for (int i = first; i < last; ++i) {
    const int stratum = i % 3;
    const int x = i * 37 % 23;
    const double y = 2 * x + i * 53 % 17 + 5 * stratum;
    table.columns[0].codes.push_back(stratum);
    table.columns[1].numbers.push_back(i / 3 % 5);
    table.columns[2].numbers.push_back(x);
    table.columns[3].codes.push_back(i * 29 % 31 % 3);
    table.columns[4].numbers.push_back(y);
    table.columns[5].numbers.push_back(i % 13 == 5 ? NAN : y);
    table.columns[6].numbers.push_back(4 + 3 * stratum + i % 2);
    table.columns[7].numbers.push_back(10 + 10 * stratum);
    table.columns[8].numbers.push_back(x + i * 41 % 43 > 36 ? 1 : 0);
  }
  return table;
}

inline EstimateOptions small_design(const std::vector<std::string>& outcomes,
                                    WeighOptions weighing = {}) {
  weighing.base_column = "w";
  return {.outcomes = outcomes, .cluster = "c", .strata = "s", .fpc = "N", .weighing = weighing};
}

inline std::vector<Margin> small_margins() {
  return {{"g", "p", 180}, {"g", "q", 180}, {"g", "r", 140}, {"x", "mean", 12}};
}

}  // namespace tare::test
