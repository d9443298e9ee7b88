#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/ids.hpp"
#include "tare/table.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// The columns by which two tables can be compared.
struct ColumnChoice {
  std::vector<std::string> columns;
  std::vector<std::string> row_ids;   ///< Left out, since they only name the rows.
  std::vector<std::string> unpaired;  ///< The source's columns that the target lacks.
};

/// The columns that both tables have, less `leave_out` (by name or number in the source) and row
/// ids. A row id is a column of distinct values that is named like `id` or `case_id`, or, from 20
/// rows, a text column of distinct values or one that counts the rows of both tables. Every call on
/// two tables uses these unless it is given columns. Throws `InvalidInput` if none is left.
ColumnChoice choose_columns(Context& context, const Table& source, const Table& target,
                            const std::vector<std::string>& leave_out = {});

namespace detail {
/// The settings of every step that compares the columns of two tables.
template <class Options>
Fields column_fields(Options& options) {
  return {Field("categorical", &options.categorical,
                "Number columns whose values are levels, as text always is"),
          Field("leave_out", &options.leave_out,
                "Columns that the default choice passes over, such as a label")};
}
}  // namespace detail

/// Which columns of a table become features, and how.
struct FeatureOptions {
  std::vector<std::string> columns;
  std::vector<std::string> categorical;
  /// It also leaves out columns that are constant.
  bool standardize = true;
  /// A column with more is refused: it is likelier to be an id than a feature.
  std::int32_t max_levels = 1000;
  std::vector<std::string> leave_out;
};

inline Fields fields(FeatureOptions& options) {
  return Fields{Field("columns", &options.columns, "The columns to use, by name or number from 1")
                    .by_default("all that every table has, less the row ids of two"),
                Field("standardize", &options.standardize,
                      "Give each number column mean 0 and variance 1"),
                Field("max_levels", &options.max_levels, "The most levels of a categorical column")
                    .at_least(1)} +
         detail::column_fields(options);
}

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
  std::string separator;       ///< If set, a cell is a list of levels with this between them.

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
