#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "core/option_checks.hpp"
#include "data/edges.hpp"
#include "data/features/subsample.hpp"
#include "graph/graph.hpp"
#include "parallel/team.hpp"
#include "topk/topk.hpp"

namespace tare {
namespace {

using namespace detail;

// Finds rows' most similar others with the fused top-k kernel.
class NeighbourSearch {
 public:
  // The similarity is the cosine if gamma is 0.
  NeighbourSearch(Context& context, MatrixSpan<const float> points, double gamma)
      : context_(context),
        queue_(queue_of(context)),
        points_(points),
        gamma_(gamma),
        terms_(queue_, points.rows),
        own_offsets_(upload(queue_, count_up<Index>(points.rows + 1))),
        own_rows_(upload(queue_, count_up<std::int32_t>(points.rows))),
        search_{.queries = points, .items = points, .excluded = {own_offsets_, own_rows_}} {
    if (gamma == 0) {
      for_each(queue_, points.rows, kernels::InverseLengths{points, terms_});
      search_.scales = terms_;
      return;
    }
    // Distances come from inner products here, which lose the digits of a far-off centre.
    const Scaling scaling{column_means(queue_, Team(), {points}),
                          std::vector<double>(points.columns, std::sqrt(gamma))};
    centred_ = Buffer<float>(queue_, points.rows * points.columns);
    const MatrixSpan<float> centred = as_matrix(centred_, points.columns);
    scaling.apply(queue_, points, {}, centred);
    for_each(queue_, points.rows, kernels::DistanceBiases{centred, terms_});
    search_.queries = search_.items = centred;
    search_.biases = terms_;
  }

  // Calls `visit` with each row's `count` edges, the most similar first.
  void find(const std::vector<std::int32_t>& rows, Index count,
            const std::function<void(std::span<const Edge>)>& visit) {
    constexpr std::size_t kAnswerBytes = 128 << 20;
    const Index batch =
        std::max<Index>(static_cast<Index>(queue_.workspace_bytes(kAnswerBytes)) / (8 * count), 1);
    std::vector<Edge> edges(count);
    for (Index first = 0; first < std::ssize(rows); first += batch) {
      const auto part = std::span(rows).subspan(first, std::min(batch, std::ssize(rows) - first));
      const Buffer<std::int32_t> chosen = upload(queue_, part);
      const Buffer<std::int32_t> found(queue_, chosen.size() * count);
      const Buffer<float> similarities(queue_, found.size());
      search_.chosen = chosen;
      run(queue_, kernels::TopK{search_, count, found, {}});
      if (gamma_ > 0) settle(chosen, {as_matrix(found, count), as_matrix(similarities, count)});
      for_each(queue_, found.size(),
               kernels::PairSimilarities{points_, chosen, found, count, gamma_, similarities});
      const std::vector<std::int32_t> neighbours = download(queue_, found);
      const std::vector<float> weights = download(queue_, similarities);
      for (Index i = 0; i < chosen.size(); ++i) {
        for (Index k = 0; k < count; ++k)
          edges[k] = {part[i], neighbours[i * count + k], weights[i * count + k]};
        visit(edges);
      }
      report(context_, {"searching", first + chosen.size(), std::ssize(rows)});
    }
  }

 private:
  static constexpr Index kListsPerTask = 16;

  void settle(Span<const std::int32_t> rows, const kernels::NearestLists& lists) const {
    std::vector<std::int32_t> places;
    {
      const Buffer<std::uint8_t> blurred(queue_, rows.size());
      for_each(queue_, rows.size(),
               kernels::SettleNeighbours{{points_, gamma_}, terms_, rows, lists, blurred},
               kListsPerTask);
      const std::vector<std::uint8_t> marks = download(queue_, blurred);
      for (std::int32_t place = 0; place < rows.size(); ++place) {
        if (marks[place] != 0) places.push_back(place);
      }
    }
    constexpr std::size_t kListBytes = 64 << 20;
    const Index count = lists.neighbours.columns;
    const Index room = std::max<Index>(
        static_cast<Index>(queue_.workspace_bytes(kListBytes)) / (8 * count + 4), 1);
    for (Index first = 0; first < std::ssize(places); first += room) {
      const Index size = std::min(room, std::ssize(places) - first);
      compare_with_all(rows, upload(queue_, std::span(places).subspan(first, size)), room / size,
                       lists);
    }
  }

  // A thread scans a slice, and then one merges a row's slices: sqrt(points) of each is the least.
  void compare_with_all(Span<const std::int32_t> rows, Span<const std::int32_t> places,
                        Index most_slices, const kernels::NearestLists& lists) const {
    const Index count = lists.neighbours.columns;
    const Index slices =
        std::min({most_slices, static_cast<Index>(std::sqrt(points_.rows)), points_.rows / count});
    const Buffer<std::int32_t> neighbours(queue_, slices * places.size() * count);
    const Buffer<float> distances(queue_, neighbours.size());
    const kernels::NearestLists of_slices{as_matrix(neighbours, count),
                                          as_matrix(distances, count)};
    for_each(queue_, slices * places.size(),
             kernels::ScanSlices{{points_, gamma_}, rows, places, slices, of_slices},
             kListsPerTask);
    for_each(queue_, places.size(), kernels::MergeSlices{of_slices, places, lists}, kListsPerTask);
  }

  Context& context_;
  Queue& queue_;
  MatrixSpan<const float> points_;
  double gamma_;
  Buffer<float> centred_;
  Buffer<float> terms_;
  Buffer<Index> own_offsets_;
  Buffer<std::int32_t> own_rows_;
  kernels::Search search_;
};

std::vector<Edge> nearest_edges(NeighbourSearch& search, Index rows, Index count) {
  std::vector<Edge> edges;
  search.find(
      count_up<std::int32_t>(rows), std::min(count, rows - 1),
      [&](std::span<const Edge> found) { edges.insert(edges.end(), found.begin(), found.end()); });
  return edges;
}

// Asks for ever more neighbours of the rows whose last one was still similar enough.
std::vector<Edge> similar_edges(NeighbourSearch& search, Index rows, float threshold,
                                Index max_edges) {
  constexpr Index kGrowth = 8;
  std::vector<Edge> edges;
  std::vector<std::int32_t> open = count_up<std::int32_t>(rows);
  for (Index wanted = 16; !open.empty(); wanted *= kGrowth) {
    const Index count = std::min(wanted, rows - 1);
    std::vector<std::int32_t> still_open;
    search.find(open, count, [&](std::span<const Edge> found) {
      if (found.back().weight >= threshold && count < rows - 1) {
        still_open.push_back(found.back().from);
      } else {
        std::ranges::copy_if(found, std::back_inserter(edges),
                             [&](const Edge& edge) { return edge.weight >= threshold; });
      }
      require(std::ssize(edges) + std::ssize(still_open) * count <= max_edges,
              "the threshold {} gives more than {} edges; raise it, or max_edges", threshold,
              max_edges);
    });
    open = std::move(still_open);
  }
  return edges;
}

double median_gamma(Queue& queue, MatrixSpan<const float> points, std::uint64_t seed) {
  const double median = sampled_median_distance(queue, points, seed);
  return median > 0 ? 1 / (median * median) : 1;
}

}  // namespace

BuiltGraph build_graph(Context& context, const MatrixView& points, const GraphOptions& options) {
  detail::team_of(context).require_alone("building a graph");
  const bool gaussian = options.similarity == Similarity::gaussian;
  const float threshold = options.threshold.value_or(1);
  require_count("neighbors", options.neighbors);
  require(threshold > 0 && threshold <= 1, "threshold is {}; it must be in (0, 1]", threshold);
  require_positive("gamma", options.gamma);
  require(gaussian || !options.gamma, "gamma applies to Gaussian similarity only");
  require(points.rows >= 2 && points.rows <= INT32_MAX,
          "a graph needs from 2 to 2^31 - 1 rows, not {}", points.rows);
  Queue& queue = queue_of(context);
  const Points resident(queue, points, "points");

  BuiltGraph built;
  if (gaussian)
    built.gamma = options.gamma ? *options.gamma : median_gamma(queue, resident, options.seed);
  NeighbourSearch search(context, resident, built.gamma);
  const std::vector<Edge> edges =
      options.threshold ? similar_edges(search, points.rows, threshold, options.max_edges)
                        : nearest_edges(search, points.rows, options.neighbors);
  built.graph.edges = compress_edges(edges, static_cast<std::int32_t>(points.rows),
                                     options.symmetry, queue.threads());
  return built;
}

}  // namespace tare
