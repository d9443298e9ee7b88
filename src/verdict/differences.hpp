#pragma once

// The statistics of the verdict: a weighted mean of paired differences, and its standard error.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tare/adapt.hpp"

namespace tare::detail {

/// The rows that losses are measured on.
struct ScoredRows {
  std::vector<double> ratios;          ///< v, how much each row counts.
  std::vector<std::int32_t> clusters;  ///< From 0.
  std::vector<std::uint8_t> halves;    ///< 0 or 1, the same throughout a cluster.
  /// If v was estimated from a target sample: its size, and each coordinate's bin of each row.
  double target_size = 0;
  std::vector<std::vector<std::uint16_t>> bins;
};

/// For each seed, each row's loss(candidate) - loss(unweighted).
using Differences = std::vector<std::vector<float>>;

enum class Half { first, second, both };
inline constexpr std::array kHalves{Half::first, Half::second, Half::both};

struct MeanDifference {
  double mean = 0;
  double standard_error = 0;

  /// What candidates are ranked by: least is best.
  double pessimistic() const { return mean + standard_error; }
};

/// D = sum v d / sum v, with d averaged over seeds. Its variance has three parts: the rows, by
/// cluster; the seeds; and the target sample, whose noise v shares with the candidates.
MeanDifference estimate(const ScoredRows& rows, const Differences& differences,
                        Half half = Half::both);

/// What a candidate's differences show on each half of the rows, and on all of them.
class Comparison {
 public:
  Comparison(const ScoredRows& rows, Differences of_rows);

  const MeanDifference& on(Half half) const { return estimates_[static_cast<int>(half)]; }

  Differences differences;

 private:
  std::array<MeanDifference, 3> estimates_;
};

/// `first` on the first half of the rows and `second` on the other.
Differences splice(const ScoredRows& rows, Differences first, const Differences& second);

/// (sum V)^2 / sum V^2 over the clusters' total ratios V.
double effective_clusters(const ScoredRows& rows);

/// Whether the standard error is itself steady enough to decide by. Adds a warning if not.
bool enough_clusters(const ScoredRows& rows, std::vector<std::string>& warnings);

/// `picked` is the cross-validated estimate of the best of `candidates`.
Finding decide(const MeanDifference& picked, const std::vector<MeanDifference>& candidates);

/// Turns differences in the mean loss into errors and basis points.
struct GainScale {
  double baseline;
  bool squared;

  double error(double difference) const;
  double gain(const MeanDifference& e) const;
  /// On the gain's own scale, so that gain over standard error is the statistic that was tested.
  double standard_error(const MeanDifference& e) const;
};

}  // namespace tare::detail
