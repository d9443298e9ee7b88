#include "data/edges.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"

namespace tare::detail {

SparseMatrix compress_edges(const std::vector<Edge>& edges, std::int32_t nodes, Symmetry symmetry,
                            int threads) {
  const auto for_each_arc = [&](const auto& visit) {
    for (const Edge& edge : edges) {
      if (edge.from == edge.to || edge.weight == 0) continue;
      visit(edge);
      if (symmetry != Symmetry::directed) visit(Edge{edge.to, edge.from, edge.weight});
    }
  };
  std::vector<Index> ends(Index{nodes} + 1);
  for_each_arc([&](const Edge& arc) { ++ends[arc.from + 1]; });
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Edge> arcs(ends.back());
  for_each_arc([&](const Edge& arc) { arcs[ends[arc.from]++] = arc; });
  kernels::parallel_ranges(threads, nodes, 1024, [&](Index begin, Index end) {
    for (Index node = begin; node < end; ++node) {
      std::sort(arcs.begin() + (node == 0 ? 0 : ends[node - 1]), arcs.begin() + ends[node],
                [](const Edge& a, const Edge& b) {
                  return a.to != b.to ? a.to < b.to : a.weight > b.weight;
                });
    }
  });

  SparseMatrix matrix{.column_count = nodes};
  for (Index node = 0, first = 0; node < nodes; ++node) {
    for (Index next = first; first < ends[node]; first = next) {
      while (next < ends[node] && arcs[next].to == arcs[first].to) ++next;
      if (symmetry == Symmetry::mutual && next - first < 2) continue;
      matrix.columns.push_back(arcs[first].to);
      matrix.values.push_back(arcs[first].weight);
    }
    matrix.offsets.push_back(std::ssize(matrix.columns));
  }
  return matrix;
}

std::vector<Edge> checked_edges(const Graph& graph, std::string_view what) {
  const SparseMatrix& matrix = graph.edges;
  const Index nodes = matrix.rows();
  require(!matrix.offsets.empty() && matrix.offsets.front() == 0 &&
              std::ranges::is_sorted(matrix.offsets) &&
              matrix.offsets.back() == std::ssize(matrix.columns) &&
              matrix.values.size() == matrix.columns.size(),
          "the offsets of the {} do not match its edges", what);
  require(matrix.column_count == nodes && (graph.ids.empty() || graph.ids.size() == nodes),
          "the {} has {} rows, {} columns and {} ids", what, nodes, matrix.column_count,
          graph.ids.size());
  std::vector<Edge> edges;
  edges.reserve(matrix.columns.size());
  for (std::int32_t from = 0; from < nodes; ++from) {
    for (Index e = matrix.offsets[from]; e < matrix.offsets[from + 1]; ++e) {
      const Edge edge{from, matrix.columns[e], matrix.values[e]};
      require(edge.to >= 0 && edge.to < nodes && edge.weight >= 0 && std::isfinite(edge.weight),
              "the {} of {} nodes has an edge from {} to {} with the weight {}", what, nodes, from,
              edge.to, edge.weight);
      if (edge.from != edge.to) edges.push_back(edge);
    }
  }
  return edges;
}

}  // namespace tare::detail
