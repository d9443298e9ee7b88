#include <algorithm>
#include <cmath>
#include <functional>

#include "core/arrays.hpp"
#include "core/host_arrays.hpp"
#include "data/device_matrix.hpp"
#include "data/edges.hpp"
#include "data/features/subsample.hpp"
#include "fm/design.hpp"
#include "graph/graph.hpp"
#include "parallel/team.hpp"
#include "sparse/entries.hpp"
#include "topk/topk.hpp"

namespace tare {
namespace {

using namespace detail;

// Takes one row's edges, the most similar first.
using EdgeVisitor = std::function<void(std::span<Edge>)>;
// Visits the `count` best edges of each of some rows.
using EdgeSearch =
    std::function<void(const std::vector<std::int32_t>& rows, Index count, const EdgeVisitor&)>;

// `fill(chosen, found, weights)` writes the lists of a batch of the rows, on the device.
template <class Fill>
void visit_lists(Context& context, const std::vector<std::int32_t>& rows, Index count, Index batch,
                 const Fill& fill, const EdgeVisitor& visit) {
  Queue& queue = queue_of(context);
  std::vector<Edge> edges(count);
  for (Index first = 0; first < std::ssize(rows); first += batch) {
    const auto part = std::span(rows).subspan(first, std::min(batch, std::ssize(rows) - first));
    const Buffer<std::int32_t> chosen = upload(queue, part);
    const Buffer<std::int32_t> found(queue, chosen.size() * count);
    const Buffer<float> found_weights(queue, found.size());
    fill(chosen, found, found_weights);
    const std::vector<std::int32_t> neighbours = download(queue, found);
    const std::vector<float> weights = download(queue, found_weights);
    for (Index i = 0; i < chosen.size(); ++i) {
      for (Index k = 0; k < count; ++k)
        edges[k] = {part[i], neighbours[i * count + k], weights[i * count + k]};
      visit(edges);
    }
    report(context, {"searching", first + chosen.size(), std::ssize(rows)});
  }
}

// Finds dense rows' most similar others with the fused top-k kernel.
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

  void find(const std::vector<std::int32_t>& rows, Index count, const EdgeVisitor& visit) {
    constexpr std::size_t kAnswerBytes = 128 << 20;
    const auto fill = [&](Span<const std::int32_t> chosen, Span<std::int32_t> found,
                          Span<float> similarities) {
      search_.chosen = chosen;
      run(queue_, kernels::TopK{search_, count, found, {}});
      if (gamma_ > 0) settle(chosen, {as_matrix(found, count), as_matrix(similarities, count)});
      for_each(queue_, found.size(),
               kernels::PairSimilarities{points_, chosen, found, count, gamma_, similarities});
    };
    visit_lists(context_, rows, count, slice_size(queue_, 8 * count, kAnswerBytes), fill, visit);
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
    const Index room = slice_size(queue_, 8 * count + 4, kListBytes);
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

// The same for sparse rows, whose columns are renumbered so that large numbers cost nothing.
class SparseSearch {
 public:
  SparseSearch(Context& context, const SparseView& matrix, bool cosine)
      : context_(context),
        queue_(queue_of(context)),
        cosine_(cosine),
        given_(queue_, matrix),
        columns_(queue_, given_.columns.size()),
        points_{given_.offsets, columns_, given_.values},
        squares_(queue_, points_.rows()) {
    const Buffer<std::int32_t> known = kernels::distinct_columns(queue_, given_.columns);
    reduce(queue_, columns_.size(), kernels::LocateColumns{given_.columns, known, columns_});
    by_column_ = kernels::transposed(queue_, points_, static_cast<std::int32_t>(known.size()));
    const auto twice =
        reduce(queue_, known.size(), kernels::fm::FindUnorderedRow{by_column_.span()});
    if (twice.found()) {
      refuse("a row has the column {} twice", download_one(queue_, known, twice.index));
    }
    for_each(queue_, squares_.size(), kernels::SparseSquares{points_, squares_});
  }

  // Among a few hundred random rows.
  double median_distance(std::uint64_t seed) const {
    constexpr Index kSampledRows = 400;
    const Index count = points_.rows();
    std::vector<std::int32_t> sample = count_up<std::int32_t>(count);
    const Index size = std::min(count, kSampledRows);
    draw_to_front(sample, size, kernels::Random(seed));
    sample.resize(size);
    const kernels::SparseBuffers rows = select_rows(queue_, points_, upload(queue_, sample));
    const SparseSearch among(
        context_,
        {view_of(queue_, rows.offsets), view_of(queue_, rows.columns), view_of(queue_, rows.values),
         static_cast<std::int32_t>(by_column_.span().rows())},
        false);
    std::vector<double> squares;
    among.nearest(count_up<std::int32_t>(size), size - 1, [&](std::span<const Edge> found) {
      for (const Edge& edge : found) squares.push_back(std::max(edge.weight, 0.0F));
    });
    return detail::median_distance(std::move(squares));
  }

  void find(const std::vector<std::int32_t>& rows, Index count, const EdgeVisitor& visit) const {
    nearest(rows, count, [&](std::span<Edge> found) {
      for (Edge& edge : found) {
        edge.weight = cosine_ ? std::min(-edge.weight, 1.0F)
                              : static_cast<float>(std::exp(-gamma * std::max(edge.weight, 0.0F)));
      }
      visit(found);
    });
  }

  double gamma = 0;

 private:
  // The edges' weights are distances.
  void nearest(const std::vector<std::int32_t>& rows, Index count, const EdgeVisitor& visit) const {
    constexpr std::size_t kProductBytes = 256 << 20;
    constexpr Index kRowsPerThread = 64;
    const Index nodes = points_.rows();
    const Index room = slice_size(queue_, 16 * nodes, kProductBytes);
    const Index wanted =
        memory_of(queue_) == Memory::host ? kRowsPerThread * queue_.threads() : nodes;
    const Index batch = std::min({room, wanted, std::ssize(rows)});
    const Buffer<double> products = kernels::zeros<double>(queue_, batch * nodes);
    const auto fill = [&](Span<const std::int32_t> chosen, Span<std::int32_t> found,
                          Span<float> apart) {
      const kernels::NearestLists lists{as_matrix(found, count), as_matrix(apart, count)};
      for_each(queue_, chosen.size(),
               kernels::SparseNeighbours{points_, by_column_.span(), squares_, cosine_, chosen,
                                         as_matrix(products, nodes), lists},
               1);
    };
    visit_lists(context_, rows, count, batch, fill, visit);
  }

  Context& context_;
  Queue& queue_;
  bool cosine_;
  DeviceSparse given_;
  Buffer<std::int32_t> columns_;
  kernels::SparseSpan points_;
  kernels::SparseBuffers by_column_;
  Buffer<double> squares_;
};

std::vector<Edge> nearest_edges(const EdgeSearch& search, Index rows, Index count) {
  std::vector<Edge> edges;
  search(count_up<std::int32_t>(rows), std::min(count, rows - 1), [&](std::span<const Edge> found) {
    edges.insert(edges.end(), found.begin(), found.end());
  });
  return edges;
}

// Asks for ever more neighbours of the rows whose last one was still similar enough.
std::vector<Edge> similar_edges(const EdgeSearch& search, Index rows, float threshold,
                                Index max_edges) {
  constexpr Index kGrowth = 8;
  std::vector<Edge> edges;
  std::vector<std::int32_t> open = count_up<std::int32_t>(rows);
  for (Index wanted = 16; !open.empty(); wanted *= kGrowth) {
    const Index count = std::min(wanted, rows - 1);
    std::vector<std::int32_t> still_open;
    search(open, count, [&](std::span<const Edge> found) {
      if (found.back().weight >= threshold && count < rows - 1) {
        still_open.push_back(found.back().from);
      } else {
        std::ranges::copy_if(found, std::back_inserter(edges),
                             [&](const Edge& edge) { return edge.weight >= threshold; });
      }
      require(std::ssize(edges) + std::ssize(still_open) * count <= max_edges,
              "the threshold {} gives more than {} edges; raise it, or `max_edges`", threshold,
              max_edges);
    });
    open = std::move(still_open);
  }
  return edges;
}

double gamma_for(const GraphOptions& options, const std::function<double()>& median_distance) {
  if (options.similarity == Similarity::cosine) return 0;
  if (options.gamma) return *options.gamma;
  const double median = median_distance();
  return median > 0 ? 1 / (median * median) : 1;
}

// An edge list cannot show a node that has no edge.
std::vector<std::string> lone_node_warning(const Graph& graph) {
  const std::vector<std::int64_t>& offsets = graph.edges.offsets;
  std::int64_t lone = 0;
  std::int32_t example = 0;
  for (std::int32_t node = 0; node < graph.edges.column_count; ++node) {
    if (offsets[node] == offsets[node + 1] && lone++ == 0) example = node;
  }
  if (lone == 0) return {};
  return {fmt::format(
      "{} of the {} rows, such as '{}', are too unlike the others to get an edge", lone,
      graph.edges.column_count,
      graph.ids.empty() ? std::to_string(example) : std::string(graph.ids.name(example)))};
}

}  // namespace

BuiltGraph build_graph(Context& context, const FeaturesView& rows, const GraphOptions& options) {
  team_of(context).require_alone("building a graph");
  check_fields(options);
  const GraphOptions usual;
  require(!options.threshold || options.neighbors == usual.neighbors,
          "give `neighbors` or `threshold`, not both");
  require(options.threshold || options.max_edges == usual.max_edges,
          "`max_edges` needs `threshold`");
  require(options.similarity == Similarity::gaussian || !options.gamma,
          "`gamma` applies to Gaussian similarity only");
  const Index count = rows.sparse ? rows.sparse->rows() : rows.dense ? rows.dense->rows : 0;
  require(count >= 2 && count <= INT32_MAX, "a graph needs from 2 to 2^31 - 1 rows, not {}", count);
  BuiltGraph built{.graph = {.ids = rows.ids != nullptr ? *rows.ids : Ids()}};
  require(rows.ids == nullptr || rows.ids->size() == count, "there are {} ids for {} rows",
          built.graph.ids.size(), count);
  Queue& queue = queue_of(context);
  const auto connect = [&](const EdgeSearch& search) {
    built.graph.edges = compress_edges(
        options.threshold ? similar_edges(search, count, *options.threshold, options.max_edges)
                          : nearest_edges(search, count, options.neighbors),
        static_cast<std::int32_t>(count), options.symmetry, queue.threads());
  };
  if (rows.sparse) {
    SparseSearch search(context, *rows.sparse, options.similarity == Similarity::cosine);
    built.gamma = gamma_for(options, [&] { return search.median_distance(options.seed); });
    search.gamma = built.gamma;
    connect(std::bind_front(&SparseSearch::find, &search));
  } else {
    const Points points(queue, rows.dense.value_or(MatrixView()), "points");
    built.gamma =
        gamma_for(options, [&] { return sampled_median_distance(queue, points, options.seed); });
    NeighbourSearch search(context, points, built.gamma);
    connect(std::bind_front(&NeighbourSearch::find, &search));
  }
  built.graph.warnings = lone_node_warning(built.graph);
  return built;
}

BuiltGraph build_graph(Context& context, const MatrixView& points, const GraphOptions& options) {
  return build_graph(context, FeaturesView(points), options);
}

}  // namespace tare
