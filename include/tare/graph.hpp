#pragma once

// Similarity graphs, and the penalty that makes neighbours' factors alike.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/ids.hpp"
#include "tare/io.hpp"
#include "tare/side_features.hpp"
#include "tare/sparse.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// A weighted, directed graph on the host. An undirected edge is stored in both directions.
struct Graph {
  /// A square matrix whose row i holds node i's neighbours. Weights are finite and not negative;
  /// edges from a node to itself are ignored.
  SparseMatrix edges;
  /// Each node's id, which joins it to a log. If either has no ids, they share their indices.
  Ids ids;
  /// From `build_graph`: counts the rows that got no edge.
  std::vector<std::string> warnings;
};

/// How `build_graph` compares two rows.
enum class Similarity {
  gaussian,  ///< exp(-gamma |x - y|^2)
  cosine,    ///< Pairs at a right angle or more get no edge.
};

inline Names<Similarity> names_of(Similarity /*tag*/) {
  return {{"gaussian", Similarity::gaussian}, {"cosine", Similarity::cosine}};
}

/// Which pairs of a nearest-neighbour graph are joined.
enum class Symmetry {
  either,    ///< Both ways, if one is among the other's nearest.
  mutual,    ///< Both ways, if each is among the other's nearest.
  directed,  ///< From each node to its nearest.
};

inline Names<Symmetry> names_of(Symmetry /*tag*/) {
  return {
      {"either", Symmetry::either}, {"mutual", Symmetry::mutual}, {"directed", Symmetry::directed}};
}

/// Options of `build_graph`.
struct GraphOptions {
  std::int32_t neighbors = 10;  ///< Ties go to the lower index.
  std::optional<float> threshold;
  Similarity similarity = Similarity::gaussian;
  std::optional<double> gamma;
  Symmetry symmetry = Symmetry::either;
  std::int64_t max_edges = 200'000'000;
  std::uint64_t seed = 0;
};

inline Fields fields(GraphOptions& options) {
  return {Field("neighbors", &options.neighbors, "Join each row to this many of the most similar")
              .at_least(1),
          Field("threshold", &options.threshold, "Or join every pair that is at least this similar")
              .between(0, 1)
              .positive(),
          Field("similarity", &options.similarity, "exp(-gamma distance^2), or the cosine"),
          Field("gamma", &options.gamma, "The scale of Gaussian similarity")
              .positive()
              .by_default("1 over the median squared distance"),
          Field("symmetry", &options.symmetry, "Which of two rows must pick the other"),
          Field("max_edges", &options.max_edges, "Refuse a threshold that gives more edges"),
          Field("seed", &options.seed, "Picks the rows that the median is taken from")};
}

/// What `build_graph` returns.
struct BuiltGraph {
  Graph graph;       ///< Its nodes are the rows, with their ids if they have any.
  double gamma = 0;  ///< As given or chosen; 0 for cosine similarity.
};

/// Compares all pairs of rows in tiles, with memory for the rows and the edges alone. Dense rows
/// take O(n^2 d), and sparse ones O(n^2) plus a step for each column that two rows share. Throws
/// `InvalidInput` for a value that is not finite or an option out of range.
BuiltGraph build_graph(Context& context, const FeaturesView& rows,
                       const GraphOptions& options = {});
BuiltGraph build_graph(Context& context, const MatrixView& points,
                       const GraphOptions& options = {});

/// Whether an edge in a file also stands for its reverse.
enum class Direction {
  directed,    ///< Each row is one edge.
  undirected,  ///< Each row is an edge in both directions.
};

/// Reads rows of two ids and, optionally, a weight (1 by default). An edge that is given more than
/// once keeps its largest weight. Throws as `read_ratings` does, and `InvalidInput` for a missing
/// id or a weight that is missing or negative.
Graph read_graph(const std::filesystem::path& path, Direction direction = Direction::directed,
                 const ReadOptions& options = {});

/// Writes CSV under the header source,target,weight. Nodes with no ids are numbered from 0.
void write_graph(const std::filesystem::path& path, const Graph& graph);

/// With S the graph's weights and u the factors:
enum class GraphPenalty {
  /// The sum over pairs of (S_ij + S_ji) / 2 |u_i - u_j|^2.
  individual,
  /// Half the sum over nodes of |u_i - the weighted mean of its neighbours|^2.
  average,
};

inline Names<GraphPenalty> names_of(GraphPenalty /*tag*/) {
  return {{"individual", GraphPenalty::individual}, {"average", GraphPenalty::average}};
}

/// Graphs over the users, the items or both, for `fit_mf` and `fit_pu`. They are borrowed for the
/// call. A node that the log lacks is added to the model, and gets its factor from its neighbours.
struct GraphRegularization {
  const Graph* users = nullptr;
  const Graph* items = nullptr;
  GraphPenalty penalty = GraphPenalty::individual;
  std::optional<float> strength;
  /// A graph couples its rows, so they are solved together by preconditioned conjugate gradients.
  /// Each step is O((ratings + edges) x rank).
  int cg_steps = 10;

  bool any() const { return users != nullptr || items != nullptr; }
};

inline Fields fields(GraphRegularization& graph) {
  return {Field("penalty", &graph.penalty, "Pull toward each neighbour, or toward their mean"),
          Field("strength", &graph.strength, "Multiplies that penalty")
              .at_least(0)
              .tuned()
              .by_default("the ratings' standard deviation, or the mean confidence"),
          Field("cg_steps", &graph.cg_steps, "The most steps in a sweep for a side with a graph")
              .at_least(1)};
}

}  // namespace tare
