#pragma once

// What a set of weights does, whichever method made it. Every function throws `InvalidInput` for
// weights that are negative, not finite, all zero or of the wrong count.
//
// Under several processes, rows and their weights are each process's share. Adjusted weights are
// the share's too, and all else that is returned describes all rows.

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "tare/context.hpp"
#include "tare/coordinates.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/table.hpp"
#include "tare/view.hpp"
#include "tare/weights.hpp"

namespace TARE_API tare {

/// One point of the weights' distribution.
struct WeightQuantile {
  double level = 0;   ///< From 0, the least weight, to 1, the greatest.
  double weight = 0;  ///< Interpolated between the two nearest.
};

/// How even a set of weights is.
struct WeightSummary {
  std::int64_t rows = 0;
  std::int64_t zeros = 0;
  double mean = 0;
  /// (sum w)^2 / sum w^2
  double effective_size = 0;
  /// At 0, 1, 5, 25, 50, 75, 95, 99 and 100%.
  std::vector<WeightQuantile> quantiles;
  /// A histogram of the positive weights: the share of all rows between each two `edges`, which are
  /// evenly spaced in the logarithm. The first bin takes any smaller weights too.
  std::vector<double> edges;
  std::vector<double> shares;
};

/// Costs one sort on the device.
WeightSummary summarize_weights(Context& context, View<float> weights);

/// One column's distribution, as shares of each sample.
struct Histograms {
  std::vector<std::string> labels;
  /// The ends of the bins, if they are equally wide. The outer two take the values beyond them, and
  /// a bin for missing cells may follow.
  std::vector<double> edges;
  std::vector<double> source;
  std::vector<double> weighted;
  std::vector<double> target;
};

/// How far a column is from the target's, before and after weighting.
struct ColumnBalance {
  std::string name;
  /// Whether its values ascend, as numbers and intervals do, or are levels.
  bool ordered = false;
  /// The standardised mean difference: source less target, over the root of their mean variance
  /// before weighting. Levels give the largest of their own, and intervals that of their ranks.
  double smd_before = 0;
  double smd_after = 0;
  /// The Kolmogorov-Smirnov distance if ordered, with missing cells last; else the total variation.
  double distance_before = 0;
  double distance_after = 0;
  /// The share of the target beyond the source's range, or at levels that the source lacks.
  double unreachable = 0;
  Histograms histograms;
};

/// What `diagnose` returns: the weights' summary, and the balance that they reach.
struct Diagnostics {
  WeightSummary weights;
  std::vector<ColumnBalance> balance;
  /// Poor overlap, and an effective size below a tenth of the rows.
  std::vector<std::string> warnings;
};

/// Which columns `diagnose` compares, and under which other weights.
struct DiagnosticOptions {
  std::vector<std::string> columns;
  std::vector<std::string> categorical;
  /// The source's weights before weighting; empty for ones.
  View<float> base_weights;
  /// A weight for each target row; empty counts each once.
  View<float> target_weights;
  std::vector<std::string> leave_out;
};

inline Fields fields(DiagnosticOptions& options) {
  return Fields{Field("columns", &options.columns,
                      "The columns to compare, by name or number from 1; a*b crosses two")
                    .by_default("all that both tables have, less row ids")} +
         detail::column_fields(options);
}

/// Compares each column of two tables under `weights`, which include any base weights. A number
/// column costs one sort. Throws `InvalidInput` for an empty table or an unknown column.
Diagnostics diagnose(Context& context, const Table& source, const Table& target,
                     View<float> weights, const DiagnosticOptions& options = {});

/// The same for binned rows: those of a rating log, or of a table with only margins to meet. Two
/// passes over the bins. With no coordinates, it describes the weights alone.
Diagnostics diagnose(Context& context, const Coordinates& coordinates, View<float> weights,
                     View<float> base_weights = {});

/// One SVG page: the balance of each column, its three histograms, and the weights. Of many columns
/// it draws those that began furthest from the target.
std::string diagnostics_svg(const Diagnostics& diagnostics, const std::string& title = "Weighting");

/// Writes that page to a file, which appears whole or not at all. Throws `IoError`. Of several
/// processes, only one should call it.
void write_diagnostics_svg(const std::filesystem::path& path, const Diagnostics& diagnostics,
                           const std::string& title = "Weighting");

/// Both adjustments give up some balance for a larger effective size.
struct AdjustOptions {
  double flatten = 1;
  std::optional<double> clip_quantile;
  /// The weights that no bound holds are scaled so that the mean is still 1.
  double max_weight = std::numeric_limits<double>::infinity();
  double min_weight = 0;
  /// The base weights inside the weights, which are not flattened. Rows where they are 0 stay 0.
  View<float> base_weights;
  bool raw = false;
  std::optional<double> population;
};

namespace detail {
/// The settings that `AdjustOptions` and `WeighOptions` share.
template <class Options>
Fields adjust_fields(Options& options) {
  return Fields{Field("flatten", &options.flatten,
                      "Raise the weights to this power: 1 leaves them, and 0 makes them equal")
                    .between(0, 1),
                Field("clip_quantile", &options.clip_quantile,
                      "Then lower the weights above this quantile to it, as with 0.99")
                    .between(0, 1)
                    .positive()} +
         bound_fields(options) + population_fields(options);
}
}  // namespace detail

inline Fields fields(AdjustOptions& options) { return detail::adjust_fields(options); }

/// Flattens and clips weights in a few passes. Throws `Infeasible` if the bounds rule out mean 1.
Weighting adjust_weights(Context& context, View<float> weights, const AdjustOptions& options);

/// What `weighted_mean` returns.
struct WeightedMean {
  double mean = 0;
  /// sqrt(sum w^2 (y - mean)^2) / sum w, which takes the weights as fixed and the rows as
  /// independent.
  double standard_error = 0;
  std::int64_t missing = 0;  ///< Values that were NaN, and were left out.
};

/// Empty `weights` are all 1. Throws `InvalidInput` if a value is infinite, or none has weight.
WeightedMean weighted_mean(Context& context, View<double> values, View<float> weights = {});

}  // namespace tare
