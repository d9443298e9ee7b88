#pragma once

// Serving from plain arrays, for factors and filters that another library made.

#include <cstdint>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/recommend.hpp"
#include "tare/sparse.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// A positive-only model with these factors, the ids "0", "1", ... and no seen items. It folds in,
/// explains and warm-starts under implicit's objective: a pair weighs `confidence_scale` times its
/// count, any other cell weighs 1, and each factor has the penalty `l2`.
///
/// It shares host arrays that own their elements, and borrows other ones. Throws `InvalidInput` if
/// a side is empty or not finite, or if the ranks differ.
FactorModel model_of_factors(Context& context, const MatrixView& users, const MatrixView& items,
                             float l2, float confidence_scale = 1);

/// Vectors to find the best items for.
struct ItemQueries {
  MatrixView vectors;  ///< A row of `rank()` numbers for each query.
  std::int32_t count = 10;
  bool cosine = false;  ///< Ranks by the cosine, in place of the inner product.
  /// One for each item, and 0 for those that no query may have. If empty, all are allowed.
  View<std::uint8_t> allowed;
  /// If it has rows, the items that each query may not have, ascending.
  SparseView excluded;
};

/// Each query's best items by their factors alone, in O(queries x items x rank).
/// Throws `InvalidInput` if an array is malformed or of the wrong size.
Rankings search_items(Context& context, const FactorModel& model, const ItemQueries& queries);

}  // namespace tare
