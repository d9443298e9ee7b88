#pragma once

// How a sample was drawn: clusters within strata. Later stages count through their cluster's total.
// Rows are this process's share, and every call is collective.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tare/table.hpp"

#include "parallel/team.hpp"

namespace tare::detail {

/// A column's cells as numbers of its distinct values, which ascend and are those of all shares.
struct RankedLevels {
  std::vector<std::string> names;
  std::vector<std::int32_t> codes;  ///< `kUnknown` for a missing cell.
};

RankedLevels ranked_levels(const Team& team, const Column& column);

struct Stratum {
  Index clusters = 0;
  double fraction = 0;  ///< The share of its population's clusters that were sampled.
};

class SampleDesign {
 public:
  /// Each of the three names a column, or is empty.
  SampleDesign(const Team& among, const Table& table, const std::string& cluster,
               const std::string& strata_column, const std::string& fpc);

  Index rows() const { return std::ssize(row_clusters); }
  bool clustered() const { return clustered_; }
  Index cluster_count() const;
  /// One over each row's chance of being sampled. Needs the fpc.
  std::vector<float> inverse_fractions() const;

  /// The variance of the sum of `values`, one a row:
  ///   the sum over strata of (1 - f) n / (n - 1) sum (a cluster's total - their mean)^2.
  /// A lone cluster's total is measured from 0.
  double variance(std::span<const double> values) const;
  /// The clusters that hold a row whose value is not NaN, less their strata.
  /// If no stratum has two, those clusters less 1.
  Index degrees_of_freedom(std::span<const double> values) const;

  const Team team;
  std::vector<Stratum> strata;
  /// Without a column of clusters these count this share's rows, and otherwise those of all shares.
  std::vector<std::int32_t> row_clusters;
  std::vector<std::int32_t> cluster_strata;
  std::vector<std::string> warnings;

 private:
  void number_clusters(const std::vector<std::int32_t>& row_strata, const RankedLevels& clusters);
  void read_fractions(const Column& fpc, const std::vector<std::string>& stratum_names);
  std::vector<double> cluster_totals(std::span<const double> values) const;
  /// Sums `term(cluster)` over the clusters of each stratum.
  template <class Term>
  std::vector<double> by_stratum(const Term& term) const;

  bool clustered_;
};

}  // namespace tare::detail
