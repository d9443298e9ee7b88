#include "models/graph/graphed_log.hpp"

#include <algorithm>

#include "core/option_checks.hpp"

namespace tare::detail {

GraphedLog::GraphedLog(Queue& queue, const RatingsView& log, const GraphRegularization& options,
                       Solver solver)
    : log_(log) {
  if (options.users == nullptr && options.items == nullptr) {
    require(!options.strength, "there is a graph strength, but no graph");
    return;
  }
  require(solver != Solver::sgd, "a graph needs the solver als, cg or cd, not sgd");
  require_not_negative("the graph strength", options.strength);
  require_count("the graph's cg_steps", options.cg_steps);
  if (options.users != nullptr) {
    join(queue, *options.users, options.penalty, "user", log_.user_ids, log_.user_count, users_);
  }
  if (options.items != nullptr) {
    join(queue, *options.items, options.penalty, "item", log_.item_ids, log_.item_count, items_);
  }
}

void GraphedLog::join(Queue& queue, const Graph& graph, GraphPenalty penalty, std::string_view side,
                      const Ids*& ids, std::int32_t& count, Joined& joined) {
  std::vector<Edge> edges = checked_edges(graph, fmt::format("{} graph", side));
  const std::int32_t nodes = graph.edges.column_count;
  const std::int32_t in_log = count;
  if (ids != nullptr && !graph.ids.empty()) {
    joined.ids = *ids;
    std::vector<std::int32_t> rows(nodes);
    for (std::int32_t node = 0; node < nodes; ++node)
      rows[node] = joined.ids.add(graph.ids.name(node));
    for (Edge& edge : edges) edge = {rows[edge.from], rows[edge.to], edge.weight};
    ids = &joined.ids;
    count = joined.ids.size();
    require(count - in_log < nodes, "no id of the {} graph, such as '{}', is in the log", side,
            graph.ids.name(0));
  } else {
    require(ids == nullptr || nodes <= count,
            "the {} graph has {} nodes with no ids, and the log only {} {}s", side, nodes, count,
            side);
    count = std::max(count, nodes);
  }
  if (count > in_log) {
    warnings_.push_back(
        fmt::format("{} of the {} graph's {} nodes, such as '{}', are not in the log; their "
                    "factors come from their neighbours",
                    count - in_log, side, nodes,
                    ids != nullptr ? std::string(ids->name(in_log)) : std::to_string(in_log)));
  }
  joined.matrix.emplace(queue, edges, count, penalty);
}

void GraphedLog::add_knob(Knobs& knobs, GraphRegularization& used, double usual) const {
  if (users_.matrix || items_.matrix)
    knobs.push_back({"graph_strength", &used.strength, [=] { return usual; }, 3});
}

GraphRecipe GraphedLog::recipe(const GraphRegularization& used) const {
  return {users_.matrix ? &*users_.matrix : nullptr, items_.matrix ? &*items_.matrix : nullptr,
          used.strength.value_or(0), used.cg_steps};
}

}  // namespace tare::detail
