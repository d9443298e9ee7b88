#pragma once

// Coordinates put every source row in a bin, and say which share of the target each bin holds.
//
// Under several processes, rows and their weights are each process's share, and so are the bins.
// Cut points, levels, shares and warnings are those of all rows. On a small device, rows that do
// not fit are read from the host in chunks, with the same result.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/features.hpp"
#include "tare/fields.hpp"
#include "tare/ratings.hpp"
#include "tare/table.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

namespace detail {
struct CoordinateState;
}  // namespace detail

/// The most bins that one coordinate can have.
inline constexpr int kMostBins = 65535;

/// One histogram to match. It is immutable and holds 2 bytes a row: on the device that made it, or
/// on the host if they would leave less than half of its memory free. Copies share that
/// memory, and it may outlive its context.
class Coordinate {
 public:
  explicit Coordinate(std::shared_ptr<const detail::CoordinateState> state);

  const std::string& name() const;
  int bin_count() const;
  /// Whether the bins ascend. A bin for missing values comes last.
  bool ordered() const;
  /// A bin's level or interval, as in "[20, 30)". Throws `InvalidInput` if out of range.
  std::string label(int bin) const;
  /// Each source row's bin.
  View<std::uint16_t> source_bins() const;
  /// Each target row's bin; empty if the target was given as shares.
  View<std::uint16_t> target_bins() const;
  /// The target's share of each bin. They sum to 1.
  const std::vector<double>& target_shares() const;
  /// The target's rows, or their effective number if they have weights; 0 if the shares are exact.
  double target_size() const;
  /// What binning noticed. Matching repeats these in its own warnings.
  const std::vector<std::string>& warnings() const;

  const detail::CoordinateState& state() const { return *state_; }

 private:
  std::shared_ptr<const detail::CoordinateState> state_;
};

/// Coordinates of the same source rows. Any subset can be matched, as in `{all[0], all[2]}`.
using Coordinates = std::vector<Coordinate>;

/// How a numeric column is cut into bins.
enum class Binning {
  /// About equally many source rows in each bin. Equal values share a bin, and a column with no
  /// more distinct values than bins gets one for each.
  quantile,
  /// Equal widths, from the source's least value to its greatest.
  uniform,
};

inline Names<Binning> names_of(Binning /*tag*/) {
  return {{"quantile", Binning::quantile}, {"uniform", Binning::uniform}};
}

/// How the rows of a table or a log are put in bins.
struct CoordinateOptions {
  /// The outer bins are open-ended.
  int bins = 20;
  Binning binning = Binning::quantile;
  /// Ascending cut points by column name, in place of `bins`. A value equal to a cut point goes in
  /// the bin above it.
  std::map<std::string, std::vector<double>> edges;
  std::vector<std::string> categorical;
  /// A weight for each target row; empty counts each once.
  View<float> target_weights;
  std::int64_t time_unit = 86400;
  std::vector<std::string> leave_out;
};

inline Fields fields(CoordinateOptions& options) {
  return Fields{
             Field("bins", &options.bins, "The most bins for a numeric column or coordinate")
                 .between(1, kMostBins),
             Field("binning", &options.binning, "Bins of equal counts, or of equal widths"),
             Field("time_unit", &options.time_unit, "Seconds in one step of t, dt, ut, un and age")
                 .at_least(1)} +
         detail::column_fields(options);
}

/// Bins a rating log, and the recent rows that it should resemble, by any of:
///
///   t    days since the log began           us   the user's number of ratings
///   dt   days since the item's first rating  ms   the item's number of ratings
///   ut   days since the user's first rating  un   the user's earlier ratings, by day and item
///   age  days before the log's last          place  the user's later ratings; ties share their
///   mean value  the rating itself, for ratings that are missing not at random
///
/// All statistics come from `log`; a user or item that it lacks gives 0. "us*ms" crosses two. No
/// names mean t, us and ms, or us and ms if either log has no times. Each costs a few passes over
/// the rows, place one sort and un two. Throws `InvalidInput` for an empty log, an unknown name, or
/// a coordinate that needs times or ratings where there are none.
Coordinates rating_coordinates(Context& context, const RatingsView& log, const RatingsView& recent,
                               const std::vector<std::string>& names = {},
                               const CoordinateOptions& options = {});

/// Bins the named columns of two tables; no names mean those of `choose_columns`, which leaves out
/// row ids and `options.leave_out`. "a*b" crosses two. Columns are joined by name and levels by
/// text, and missing cells get a bin of their own. A quantile column costs one sort. Throws
/// `InvalidInput` for an empty table, an unknown column, an infinite cell, or a column with numbers
/// on one side and text on the other.
Coordinates table_coordinates(Context& context, const Table& source, const Table& target,
                              const std::vector<std::string>& columns = {},
                              const CoordinateOptions& options = {});

/// The share of a population that has one level of one column.
struct Margin {
  std::string column;
  /// A text column's level. For a number column, a value or an interval: "[18,30)", "(0,1]",
  /// "18-29" (both ends included), "<18", "<=17", ">64", ">=65" or "65+". Empty for missing cells.
  /// The column "a*b" has levels such as "north*<18". For `weigh`, a number column's level may also
  /// be "mean" or "total".
  std::string level;
  /// A fraction, a percentage or a count: each column's are divided by their sum. Or the mean or
  /// total.
  double share = 0;
};

/// One coordinate for each column of `margins`, in order of first appearance. `target_size` is the
/// sample that the margins come from, or 0 if they are exact. Source rows at a level that is not
/// listed get a target share of 0, with a warning; but missing cells keep their share of the
/// `base_weights`. Throws `InvalidInput` for an unknown column, a
/// negative share, or levels that repeat or overlap.
Coordinates margin_coordinates(Context& context, const Table& source,
                               const std::vector<Margin>& margins, double target_size = 0,
                               View<float> base_weights = {});

/// What goes with bins that the caller has made.
struct GivenBinsOptions {
  double target_size = 0;
  bool ordered = true;
  std::vector<std::string> labels;
};

inline Fields fields(GivenBinsOptions& options) {
  return {Field("target_size", &options.target_size,
                "The rows that the shares were counted from; 0 if they are exact")
              .at_least(0),
          Field("ordered", &options.ordered, "The bins ascend"),
          Field("labels", &options.labels, "A name for each bin, for messages")
              .by_default("numbers from 0")};
}

/// A coordinate from the caller's own bins, each in [0, target_shares.size()). The shares are
/// divided by their sum. Throws `InvalidInput` for a bin out of range or a negative share.
Coordinate make_coordinate(Context& context, const std::string& name, View<std::int32_t> bins,
                           const std::vector<double>& target_shares,
                           const GivenBinsOptions& options = {});

/// One coordinate with a bin for each combination of the parts' bins, which matches their joint
/// distribution. Throws `InvalidInput` unless all parts were binned from the same target rows, or
/// if there are more than `kMostBins` combinations.
Coordinate cross(Context& context, const Coordinates& parts);

}  // namespace tare
