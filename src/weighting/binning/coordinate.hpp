#pragma once

// What a Coordinate holds, and the steps that all ways of making one have in common. Rows are
// this process's share, and a step that takes a `RowStream` is collective.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tare/coordinates.hpp"

#include "data/column_index.hpp"
#include "weighting/binning/rule.hpp"

namespace tare::detail {

/// What was binned, and so what a fitted matching can be applied to.
enum class RowKind : std::int32_t { table, log, bins };

/// The target's rows, which coordinates that were made together share.
struct TargetSample {
  Index rows = 0;
  Index total = 0;       ///< Of all processes; 0 if the target was given as shares.
  Array<float> weights;  ///< Empty for ones.
};

struct CoordinateState {
  std::string name;
  RowKind kind = RowKind::table;
  std::int64_t time_unit = 0;  ///< Of a log.
  std::vector<BinRule> rules;  ///< Several if crossed; the last one's bin varies fastest.
  bool ordered = false;
  Index rows = 0;
  Array<Bin> source_bins;  ///< Padded, as a `RowBuffer` is.
  TargetSample target;
  Array<Bin> target_bins;  ///< Padded; empty without target rows.
  std::vector<double> target_shares;
  double target_size = 0;
  std::vector<std::string> warnings;
};

/// Checks the target's weights, and keeps a copy.
TargetSample target_sample(const RowStream& rows, View<float> weights);

/// Completes `state`, whose kind, rows and target are set, from a binned column.
Coordinate counted_coordinate(const RowStream& target, CoordinateState state, BinnedColumn binned);

/// Completes `state`, whose name, rules and source bins are set, from shares of any total.
Coordinate given_coordinate(CoordinateState state, std::vector<double> shares, double target_size);

/// The number of bins under several rules crossed. Throws `InvalidInput` past `kMostBins`.
int crossed_count(const std::vector<BinRule>& rules);
std::string crossed_name(const std::vector<BinRule>& rules);
std::string crossed_label(const std::vector<BinRule>& rules, int bin);

/// The rows' bins under several rules crossed, given each rule's own.
Array<Bin> crossed_bins(const RowStream& rows, const std::vector<BinRule>& rules,
                        const std::function<Array<Bin>(const BinRule&)>& bins_under);

/// Bins that the caller numbered. Throws `InvalidInput` for one that the rule does not have.
Array<Bin> checked_bins(const RowStream& rows, const BinRule& rule, View<std::int32_t> bins);

/// "a*b" as "a" and "b".
std::vector<std::string> split_crossed(const std::string& name);

/// Makes each of `names` from the columns that `parts_of` gives for it, crossed if there are
/// several. Checks the options, and bins no column twice.
Coordinates make_coordinates(
    Context& context, const std::vector<std::string>& names, const CoordinateOptions& options,
    const std::function<std::vector<std::string>(const std::string&)>& parts_of,
    const std::function<Coordinate(const std::string&)>& bin);

/// The columns that a coordinate's name stands for: the one of that name, or those that it crosses.
std::vector<std::string> columns_named(const ColumnIndex& table, const std::string& name);

/// The total of the first column of shares that are neither fractions nor percentages.
std::optional<double> counted_population(const Table& source, const std::vector<Margin>& margins);

/// Throws `InvalidInput` unless some share of the table has rows, and this one equally many in each
/// column. Collective.
RowStream checked_rows(Context& context, const Table& table, std::string_view what);

}  // namespace tare::detail
