#pragma once

#include "tare/export.hpp"
#include "tare/fields.hpp"

namespace TARE_API tare {

/// How the rows of one (user, item) pair become its confidence. The pair's count r is the sum of
/// weight x value over those rows; a log with no values counts 1 a row.
enum class Confidence {
  automatic,    ///< `logarithmic` for a log with values, and `linear` for one without.
  binary,       ///< The mean weight of the rows: 1 without weights, however large the count.
  linear,       ///< r
  logarithmic,  ///< log2(1 + r), which is 1 for a count of 1.
};

inline Names<Confidence> names_of(Confidence /*tag*/) {
  return {{"auto", Confidence::automatic},
          {"binary", Confidence::binary},
          {"linear", Confidence::linear},
          {"log", Confidence::logarithmic}};
}

}  // namespace tare
