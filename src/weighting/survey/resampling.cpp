#include "weighting/survey/resampling.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace tare::detail {
namespace {

constexpr int kUsualReplicates = 200;
constexpr int kMostUngroupedClusters = 1000;

// Cuts each stratum's clusters into `parts(stratum)` runs of nearly equal length, and calls
// `use(stratum, run)` on each. They are shuffled first, unless each run is one cluster.
template <class Parts, class Use>
void cut_strata(const SampleDesign& design, kernels::Random random, const Parts& parts,
                const Use& use) {
  std::vector<std::vector<std::int32_t>> members(design.strata.size());
  for (std::int32_t c = 0; c < std::ssize(design.cluster_strata); ++c) {
    members[design.cluster_strata[c]].push_back(c);
  }
  for (int h = 0; h < std::ssize(members); ++h) {
    std::vector<std::int32_t>& own = members[h];
    const Index size = std::ssize(own);
    const Index count = parts(design.strata[h]);
    const kernels::Random order = random.stream(h);
    for (Index i = size - 1; count < size && i > 0; --i) {
      std::swap(own[i], own[order.below(i, i + 1)]);
    }
    for (Index part = 0; part < count; ++part) {
      const Index first = part * size / count;
      use(h, std::span(own).subspan(first, (part + 1) * size / count - first));
    }
  }
}

std::vector<kernels::ResampledRow> spread_to_rows(const SampleDesign& design,
                                                  std::span<const kernels::ResampledRow> clusters) {
  std::vector<kernels::ResampledRow> rows;
  rows.reserve(design.rows());
  for (const std::int32_t cluster : design.row_clusters) {
    rows.emplace_back(clusters[cluster]).stratum = design.cluster_strata[cluster];
  }
  return rows;
}

}  // namespace

// Dropping m of n clusters changes a total by m n / (n - m) times the variance of one cluster's, in
// the mean square. The design's variance is n times that of one.
Resampling jackknife(const SampleDesign& design, std::optional<int> most, int unchanged,
                     kernels::Random random) {
  const Index all = design.cluster_count();
  const Index wanted = most.value_or(all <= kMostUngroupedClusters ? all : kUsualReplicates);
  const auto groups = [&](const Stratum& stratum) {
    const Index share = std::max<Index>(stratum.clusters * wanted / all, 2);
    return stratum.fraction < 1 ? std::min(share, stratum.clusters) : 0;
  };
  Resampling result;
  std::vector<kernels::ResampledRow> clusters(design.cluster_strata.size());
  cut_strata(design, random, groups, [&](int h, std::span<const std::int32_t> dropped) {
    const Stratum& stratum = design.strata[h];
    const auto m = static_cast<double>(dropped.size());
    const double left = std::max(static_cast<double>(stratum.clusters) - m, 1.0);
    for (const std::int32_t cluster : dropped) clusters[cluster].unit = result.count();
    result.strata.push_back(h);
    result.gains.push_back(static_cast<float>(m / left));
    result.rscales.push_back((1 - stratum.fraction) * left /
                             (m * static_cast<double>(groups(stratum))));
  });
  result.rows = spread_to_rows(design, clusters);
  result.rscales.resize(result.count() + unchanged, 1);
  result.strata.resize(result.width(), -1);
  result.gains.resize(result.width());
  return result;
}

Resampling bootstrap(Queue& queue, const SampleDesign& design, std::optional<int> count,
                     kernels::Random random) {
  Resampling result{.rscales = std::vector<double>(count.value_or(kUsualReplicates), 1)};
  result.scale = 1.0 / result.count();
  std::vector<kernels::ResampledRow> clusters(design.cluster_strata.size());
  std::vector<std::int32_t> members;
  std::vector<std::int32_t> bounds = {0};
  const auto blocks = [](const Stratum& stratum) {
    return kernels::ceil_div(stratum.clusters, kernels::kMostDrawnClusters);
  };
  cut_strata(design, random.stream(0), blocks, [&](int h, std::span<const std::int32_t> block) {
    const auto n = static_cast<float>(block.size());
    const auto loss = static_cast<float>(std::sqrt(1 - design.strata[h].fraction));
    for (const std::int32_t cluster : block) {
      clusters[cluster] = {cluster, h, loss * (n > 1 ? n / (n - 1) : 2), loss};
    }
    members.insert(members.end(), block.begin(), block.end());
    bounds.push_back(static_cast<std::int32_t>(members.size()));
  });
  result.rows = spread_to_rows(design, clusters);
  result.draws = Buffer<std::uint8_t>(queue, std::ssize(members) * result.width());
  const Buffer<std::int32_t> device_members = upload(queue, members);
  const Buffer<std::int32_t> device_bounds = upload(queue, bounds);
  const Index groups = result.width() / kernels::kReplicateLanes;
  run(queue, kernels::InReplicateLanes<kernels::DrawClusters>{
                 {device_members, device_bounds, groups, random.stream(1), result.draws}});
  return result;
}

}  // namespace tare::detail
