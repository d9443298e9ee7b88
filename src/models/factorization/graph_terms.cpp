#include "models/factorization/graph_terms.hpp"

#include <algorithm>

#include "core/checks.hpp"

namespace tare::detail {
namespace {

// The graph's edges between the log's rows. Grows `ids` and `count`, which are the log's, by the
// nodes that it lacks; `ids` then points at `grown`.
std::vector<Edge> joined_edges(const Graph& graph, std::string_view side, const Ids*& ids,
                               std::int32_t& count, Ids& grown,
                               std::vector<std::string>& warnings) {
  std::vector<Edge> edges = checked_edges(graph, fmt::format("{} graph", side));
  const std::int32_t nodes = graph.edges.column_count;
  const std::int32_t in_log = count;
  if (ids != nullptr && !graph.ids.empty()) {
    grown = *ids;
    std::vector<std::int32_t> rows(nodes);
    for (std::int32_t node = 0; node < nodes; ++node) rows[node] = grown.add(graph.ids.name(node));
    for (Edge& edge : edges) edge = {rows[edge.from], rows[edge.to], edge.weight};
    ids = &grown;
    count = grown.size();
    require(count - in_log < nodes, "no id of the {} graph, such as '{}', is in the log", side,
            graph.ids.name(0));
  } else {
    require(ids == nullptr || nodes <= count,
            "the {} graph has {} nodes with no ids, and the log only {} {}s", side, nodes, count,
            side);
    count = std::max(count, nodes);
  }
  if (count > in_log) {
    warnings.push_back(
        fmt::format("{} of the {} graph's {} nodes, such as '{}', are not in the log; their "
                    "factors come from their neighbours",
                    count - in_log, side, nodes,
                    ids != nullptr ? std::string(ids->name(in_log)) : std::to_string(in_log)));
  }
  return edges;
}

}  // namespace

GraphTerms::GraphTerms(Queue& queue, const RatingsView& log, const GraphRegularization& options,
                       std::vector<std::string>& warnings)
    : log_(log) {
  const auto join = [&](const Graph* graph, std::string_view side, const Ids*& ids,
                        std::int32_t& count, Joined& joined) {
    if (graph == nullptr) return;
    const std::vector<Edge> edges = joined_edges(*graph, side, ids, count, joined.ids, warnings);
    joined.matrix.emplace(queue, edges, count, options.penalty);
    std::vector<float> pulls = download(queue, joined.matrix->diagonal());
    std::erase(pulls, 0.0F);
    for (const float pull : pulls) joined.mean_pull += pull / static_cast<double>(pulls.size());
  };
  join(options.users, "user", log_.user_ids, log_.user_count, users_);
  join(options.items, "item", log_.item_ids, log_.item_count, items_);
}

std::uint64_t GraphTerms::fingerprint(Queue& queue, std::uint64_t previous) const {
  for (const Joined* side : {&users_, &items_}) {
    previous =
        side->matrix ? fingerprint_of(queue, side->matrix->entries(), previous) : previous + 1;
  }
  return previous;
}

GraphRecipe GraphTerms::recipe(const GraphRegularization& used) const {
  return {users_.matrix ? &*users_.matrix : nullptr, items_.matrix ? &*items_.matrix : nullptr,
          used.strength.value_or(0), used.cg_steps};
}

}  // namespace tare::detail
