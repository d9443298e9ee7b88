#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/ids.hpp"
#include "tare/table.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// Which columns of a table become features, and how.
struct FeatureOptions {
  /// The columns to use, by name or number from 1. By default, those that every table has.
  std::vector<std::string> columns;
  /// Number columns whose values are levels. Text columns are so anyway.
  std::vector<std::string> categorical;
  /// Gives each number column mean 0 and variance 1, and leaves out columns that are constant.
  bool standardize = true;
  /// A categorical column with more levels is refused: it is likelier to be an id than a feature.
  std::int32_t max_levels = 1000;
};

/// How one column becomes features. A number x gives (x - mean) / deviation, worked out in double;
/// a missing one counts as `fill`. A categorical column gives a 0 or 1 for each level.
struct EncodedColumn {
  std::string name;
  bool categorical = false;
  double mean = 0;
  double deviation = 1;
  double fill = 0;
  Ids levels;                  ///< In sorted order, so that the order of rows does not matter.
  bool marks_missing = false;  ///< Whether one more feature is 1 where the cell is missing.

  std::int32_t width() const { return (categorical ? levels.size() : 1) + (marks_missing ? 1 : 0); }
};

/// Turns tables with numbers, text and missing cells into matrices.
struct FeatureEncoder {
  std::vector<EncodedColumn> columns;

  /// The number of features.
  std::int32_t width() const;
  /// Each feature's name: "age", "sex=F" or "age is missing".
  std::vector<std::string> names() const;
};

/// A dense matrix on the host, one row after another.
struct FeatureMatrix {
  std::vector<float> values;
  std::int64_t rows = 0;
  std::int32_t columns = 0;
  /// Counts the cells that the encoder had not met: new levels, and gaps in a column that had none.
  std::vector<std::string> warnings;

  operator MatrixView() const& { return {values, rows, columns}; }
  /// The view of a temporary matrix takes it over.
  operator MatrixView() && { return {std::move(values), rows, columns}; }
  operator MatrixView() const&& { return FeatureMatrix(*this); }
};

/// Learns an encoding from the rows of all `tables` together, as in `fit_encoder({source,
/// target})`. Throws `InvalidInput` for a column that is absent, holds an infinity, has too many
/// levels, or is text in one table and numbers in another without being `categorical`. Takes
/// O(cells).
FeatureEncoder fit_encoder(const std::vector<std::reference_wrapper<const Table>>& tables,
                           const FeatureOptions& options = {});

/// Encodes each row, finding the columns by name. A new level is 0 in all of its column's features.
/// Throws `InvalidInput` if a column is absent, or is text where the encoder had numbers.
FeatureMatrix encode(const FeatureEncoder& encoder, const Table& table);

/// The same two for a context with several processes, where each table is this process's share. The
/// encoder and the warnings are those of all shares together.
FeatureEncoder fit_encoder(Context& context,
                           const std::vector<std::reference_wrapper<const Table>>& tables,
                           const FeatureOptions& options = {});
FeatureMatrix encode(Context& context, const FeatureEncoder& encoder, const Table& table);

}  // namespace tare
