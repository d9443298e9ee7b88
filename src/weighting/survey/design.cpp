#include "weighting/survey/design.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <unordered_set>

#include "core/checks.hpp"
#include "data/columns.hpp"

namespace tare::detail {
namespace {

template <class T>
std::vector<T> distinct_in_all_shares(const Team& team, const std::vector<T>& own) {
  const std::unordered_set<T> distinct(own.begin(), own.end());
  std::vector<T> all = team.gather(std::vector<T>(distinct.begin(), distinct.end()));
  std::ranges::sort(all);
  all.erase(std::ranges::unique(all).begin(), all.end());
  return all;
}

template <class T>
std::int32_t place_among(const std::vector<T>& sorted, T value) {
  return static_cast<std::int32_t>(std::ranges::lower_bound(sorted, value) - sorted.begin());
}

RankedLevels design_levels(const Team& team, const Column& column, std::string_view role) {
  RankedLevels levels = ranked_levels(team, column);
  const Index first = team.share(column.size()).first;
  const auto gap = std::ranges::find(levels.codes, kUnknown);
  require(gap == levels.codes.end(), "row {} has no '{}'; every row needs its {}",
          first + (gap - levels.codes.begin()) + 1, column.name, role);
  return levels;
}

}  // namespace

RankedLevels ranked_levels(const Team& team, const Column& column) {
  RankedLevels ranked;
  if (column.type == ColumnType::number) {
    std::vector<double> present = column.numbers;
    std::erase_if(present, [](double x) { return std::isnan(x); });
    const Column distinct{.numbers = distinct_in_all_shares(team, present)};
    for (Index i = 0; i < distinct.size(); ++i) ranked.names.push_back(distinct.text(i));
    for (const double x : column.numbers) {
      ranked.codes.push_back(std::isnan(x) ? kUnknown : place_among(distinct.numbers, x));
    }
    return ranked;
  }
  std::set<std::string> names;
  for (const std::int32_t code : std::unordered_set(column.codes.begin(), column.codes.end())) {
    if (code != kUnknown) names.emplace(column.levels.name(code));
  }
  const Ids sorted = sorted_levels(team, names);
  for (std::int32_t i = 0; i < sorted.size(); ++i) ranked.names.emplace_back(sorted.name(i));
  const std::vector<std::int32_t> places = column.levels.indices_in(sorted);
  for (const std::int32_t code : column.codes) {
    ranked.codes.push_back(code == kUnknown ? kUnknown : places[code]);
  }
  return ranked;
}

template <class Term>
std::vector<double> SampleDesign::by_stratum(const Term& term) const {
  std::vector<double> sums(strata.size());
  for (std::size_t c = 0; c < cluster_strata.size(); ++c) sums[cluster_strata[c]] += term(c);
  if (!clustered_) team.sum_each(sums);
  return sums;
}

SampleDesign::SampleDesign(const Team& among, const Table& table, const std::string& cluster,
                           const std::string& strata_column, const std::string& fpc)
    : team(among), row_clusters(table.rows()), clustered_(!cluster.empty()) {
  RankedLevels layers{{""}, std::vector<std::int32_t>(table.rows())};
  if (!strata_column.empty()) layers = design_levels(team, table.at(strata_column), "stratum");
  strata.resize(layers.names.size());
  if (clustered_) {
    number_clusters(layers.codes, design_levels(team, table.at(cluster), "cluster"));
  } else {
    std::iota(row_clusters.begin(), row_clusters.end(), 0);
    cluster_strata = std::move(layers.codes);
  }
  const std::vector<double> counts = by_stratum([](std::size_t /*cluster*/) { return 1; });
  for (std::size_t h = 0; h < strata.size(); ++h) strata[h].clusters = std::llround(counts[h]);
  if (!fpc.empty()) read_fractions(table.at(fpc), layers.names);

  const auto lone = [](const Stratum& s) { return s.clusters == 1 && s.fraction < 1; };
  if (const auto count = std::ranges::count_if(strata, lone); count > 0 && strata.size() > 1) {
    warnings.push_back(fmt::format(
        "{} of {} strata, such as '{}', have a single {}, which is compared with the whole sample; "
        "that errs on the large side, and joining like strata is better",
        count, strata.size(), layers.names[std::ranges::find_if(strata, lone) - strata.begin()],
        clustered_ ? "cluster" : "row"));
  }
}

void SampleDesign::number_clusters(const std::vector<std::int32_t>& row_strata,
                                   const RankedLevels& clusters) {
  const Index width = std::ssize(clusters.names);
  std::vector<Index> keys(rows());
  for (Index i = 0; i < rows(); ++i) keys[i] = row_strata[i] * width + clusters.codes[i];
  const std::vector<Index> distinct = distinct_in_all_shares(team, keys);
  for (Index i = 0; i < rows(); ++i) row_clusters[i] = place_among(distinct, keys[i]);
  for (const Index key : distinct) cluster_strata.push_back(static_cast<std::int32_t>(key / width));
}

void SampleDesign::read_fractions(const Column& fpc,
                                  const std::vector<std::string>& stratum_names) {
  require(fpc.type == ColumnType::number, "`fpc` must name numbers, and '{}' holds text", fpc.name);
  const Index first = team.share(rows()).first;
  std::vector<kernels::Extent> extents(strata.size());
  for (Index i = 0; i < rows(); ++i) {
    const double value = fpc.numbers[i];
    require(value > 0, "row {} has no positive '{}', which `fpc` needs", first + i + 1, fpc.name);
    kernels::Extent& extent = extents[cluster_strata[row_clusters[i]]];
    extent = extent + kernels::Extent{value, value};
  }
  team.sum_each(extents);
  const bool counts = std::ranges::any_of(extents, [](const auto& e) { return e.high > 1; });
  for (std::size_t h = 0; h < strata.size(); ++h) {
    const auto [value, high] = extents[h];
    const std::string where =
        strata.size() == 1 ? "" : fmt::format(" in the stratum '{}'", stratum_names[h]);
    require(high <= value * (1 + 1e-6),
            "'{}' runs from {} to {}{}, but `fpc` must be the same throughout each of the `strata`",
            fpc.name, value, high, where);
    const auto sampled = static_cast<double>(strata[h].clusters);
    require(!counts || value >= sampled,
            "'{}' says that the population has {} {}{}, but the sample has {}", fpc.name, value,
            clustered_ ? "clusters" : "rows", where, sampled);
    strata[h].fraction = counts ? sampled / value : value;
    require(strata[h].fraction > 0, "'{}' is infinite{}", fpc.name, where);
  }
}

Index SampleDesign::cluster_count() const {
  return std::accumulate(strata.begin(), strata.end(), Index{0},
                         [](Index sum, const Stratum& s) { return sum + s.clusters; });
}

std::vector<float> SampleDesign::inverse_fractions() const {
  std::vector<float> weights(rows());
  for (Index i = 0; i < rows(); ++i) {
    weights[i] = static_cast<float>(1 / strata[cluster_strata[row_clusters[i]]].fraction);
  }
  return weights;
}

std::vector<double> SampleDesign::cluster_totals(std::span<const double> values) const {
  std::vector<double> totals(cluster_strata.size());
  for (Index i = 0; i < rows(); ++i) totals[row_clusters[i]] += values[i];
  if (clustered_) team.sum_each(totals);
  return totals;
}

double SampleDesign::variance(std::span<const double> values) const {
  const std::vector<double> totals = cluster_totals(values);
  std::vector<double> means = by_stratum([&](std::size_t c) { return totals[c]; });
  for (std::size_t h = 0; h < strata.size(); ++h) {
    means[h] = strata[h].clusters > 1 ? means[h] / static_cast<double>(strata[h].clusters) : 0;
  }
  const std::vector<double> squares =
      by_stratum([&](std::size_t c) { return std::pow(totals[c] - means[cluster_strata[c]], 2); });
  double sum = 0;
  for (std::size_t h = 0; h < strata.size(); ++h) {
    const auto n = static_cast<double>(strata[h].clusters);
    sum += (1 - strata[h].fraction) * n / std::max(n - 1, 1.0) * squares[h];
  }
  return sum;
}

Index SampleDesign::degrees_of_freedom(std::span<const double> values) const {
  std::vector<double> present(rows());
  for (Index i = 0; i < rows(); ++i) present[i] = std::isnan(values[i]) ? 0 : 1;
  const std::vector<double> totals = cluster_totals(present);
  double all = 0;
  double within = 0;
  for (const double count : by_stratum([&](std::size_t c) { return totals[c] > 0 ? 1 : 0; })) {
    all += count;
    within += std::max(count - 1, 0.0);
  }
  return std::llround(within > 0 ? within : std::max(all - 1, 0.0));
}

}  // namespace tare::detail
