#pragma once

// Which features a machine has, and how a caller's rows become rows of those.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tare/fm.hpp"
#include "tare/predictions.hpp"

#include "data/device_matrix.hpp"
#include "data/device_ratings.hpp"
#include "fm/design.hpp"
#include "sparse/entries.hpp"

namespace tare::detail {

namespace fm = kernels::fm;
using kernels::SparseBuffers;
using kernels::SparseSpan;

/// Also throws `InvalidInput` for a row whose columns do not ascend.
DeviceSparse ordered_rows(Queue& queue, const SparseView& matrix);

/// The users, or the items, of a machine that reads a log. Its features are the ids that training
/// saw, one more that stands for every other id, and then the table's columns.
struct FmSide {
  Ids ids;                   ///< Those of the training log, and then those only in the table.
  std::int32_t trained = 0;  ///< How many are from the training log.
  bool identity = true;      ///< Whether ids are features.
  SideFeatures features;

  std::int32_t id_columns() const { return identity ? trained + 1 : 0; }
  std::int32_t width() const { return id_columns() + features.matrix.columns; }
  /// Takes a table, and adds its new ids.
  void set_features(SideFeatures table);
};

inline constexpr std::string_view kSideNames[] = {"user", "item"};

struct FmSpace {
  /// For sparse rows: the column of each feature, ascending.
  std::vector<std::int32_t> columns;
  /// For a log: its users and its items.
  std::vector<FmSide> sides;
  /// For a polynomial: its pairs, ascending. They are features too, after the plain ones.
  std::vector<fm::PairKey> pairs;
  /// Field f is the plain features [field_bounds[f], field_bounds[f + 1]).
  std::vector<std::int32_t> field_bounds;

  std::int32_t plain_features() const { return field_bounds.back(); }
  Index features() const { return plain_features() + std::ssize(pairs); }
  /// The bounds of the features that share a prior: the fields, with ids and pairs apart.
  std::vector<std::int32_t> block_bounds() const;
  std::vector<std::string> names() const;
};

/// The plain features of training rows.
FmSpace space_of_rows(Queue& queue, const SparseSpan& rows, const FmOptions& options);
FmSpace space_of_log(const RatingsView& log, const FmOptions& options,
                     std::vector<std::string>& warnings);
/// The pairs that occur in rows of plain features.
std::vector<fm::PairKey> pairs_of(Queue& queue, const SparseSpan& rows,
                                  std::int32_t plain_features);

/// Rows of plain features. What the space lacks is noted in `unknown`, if that is given.
SparseBuffers plain_rows(Queue& queue, const FmSpace& space, const SparseSpan& rows,
                         Predictions* unknown = nullptr);
SparseBuffers plain_rows(Queue& queue, const FmSpace& space, const RatingsView& log,
                         Predictions* unknown = nullptr);
/// Adds the space's pairs, if it has any, to rows of plain features.
SparseBuffers with_pairs(Queue& queue, const FmSpace& space, SparseBuffers rows);

/// One side's part of a log's rows: a row for each of its ids, and a last one for unknown ids.
SparseBuffers side_rows(Queue& queue, const FmSpace& space, int side);

}  // namespace tare::detail
