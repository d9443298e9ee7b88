#pragma once

// How one column's values become bins. A rule is learnt from the source, and then bins the target
// and any later rows in the same way.

#include <cstdint>
#include <string>
#include <vector>

#include "tare/coordinates.hpp"

#include "weighting/row_stream.hpp"

namespace tare::detail {

using kernels::Bin;

struct BinRule {
  std::string column;
  bool categorical = false;
  std::vector<double> edges;        ///< A numeric rule's cut points.
  Ids levels;                       ///< A categorical rule's values, one for each bin.
  bool has_missing = false;         ///< Whether a last bin holds the missing values.
  std::vector<std::string> labels;  ///< One for each bin.

  int count() const { return static_cast<int>(labels.size()); }
  Bin missing_bin() const { return has_missing ? static_cast<Bin>(count() - 1) : kernels::kNoBin; }
};

/// Both throw `InvalidInput` past `kMostBins`.
BinRule numeric_rule(std::string column, std::vector<double> edges, bool has_missing);
BinRule categorical_rule(std::string column, Ids levels, bool has_missing);

/// Throws `InvalidInput` for options that are out of range, or edges for none of `columns`.
void check_options(const CoordinateOptions& options, const std::vector<std::string>& columns);

/// Bins numbers by a numeric rule.
template <class T>
Array<Bin> bin_numbers(const RowStream& rows, const BinRule& rule, const Array<T>& values);

/// Gives `table[code]`, or `missing` for a code outside the table.
Array<Bin> bin_codes(const RowStream& rows, const Array<std::int32_t>& codes,
                     const std::vector<Bin>& table, Bin missing);

/// Bins a table's column, with `kNoBin` where the rule has no place for a cell. Throws
/// `InvalidInput` for text under a numeric rule. Collective.
Array<Bin> bin_column(const RowStream& rows, const BinRule& rule, const Column& column);

/// One column of the source and of the target, binned by one rule.
struct BinnedColumn {
  BinRule rule;
  Array<Bin> source;
  Array<Bin> target;
  std::vector<std::string> warnings;
};

/// One column of one sample.
template <class T>
struct SampleValues {
  const RowStream& rows;
  Array<T> values;
};

/// Picks cut points from the source as `options` say, and bins both samples. `T` is double, or
/// `int32_t` for counts, of which the source's are not negative. Collective.
template <class T>
BinnedColumn bin_numeric(const std::string& name, const SampleValues<T>& source,
                         const SampleValues<T>& target, const CoordinateOptions& options);

}  // namespace tare::detail
