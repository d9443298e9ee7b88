#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tare/graph.hpp"

namespace tare::detail {

struct Edge {
  std::int32_t from;
  std::int32_t to;
  float weight;
};

/// Sorts edges into rows, in linear time but for each row's own sort. A repeated edge keeps its
/// largest weight; loops and edges of weight 0 are dropped. `Symmetry::mutual` expects no repeats.
SparseMatrix compress_edges(const std::vector<Edge>& edges, std::int32_t nodes, Symmetry symmetry,
                            int threads);

/// The edges of a caller's graph, less its loops. `what` names it in `InvalidInput`.
std::vector<Edge> checked_edges(const Graph& graph, std::string_view what);

}  // namespace tare::detail
