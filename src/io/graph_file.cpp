#include "tare/arrow.hpp"

#include "core/checks.hpp"
#include "data/edges.hpp"
#include "parallel/team.hpp"

namespace tare {

Graph read_graph(const std::filesystem::path& path, Direction direction,
                 const ReadOptions& options) {
  detail::Team(options.communicator.get()).require_alone("reading a graph");
  return read_graph(DataFile(path, options), direction);
}

Graph read_graph(const DataFile& file, Direction direction) {
  detail::Team(file.options().communicator.get()).require_alone("reading a graph");
  const RatingLog rows = file.edges();
  Graph graph;
  std::vector<detail::Edge> edges;
  edges.reserve(rows.users.size());
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    edges.push_back({graph.ids.add(rows.user_ids.name(rows.users[row])),
                     graph.ids.add(rows.item_ids.name(rows.items[row])),
                     rows.values.empty() ? 1 : rows.values[row]});
  }
  graph.edges =
      compress_edges(edges, graph.ids.size(),
                     direction == Direction::directed ? Symmetry::directed : Symmetry::either,
                     file.options().threads);
  return graph;
}

void write_graph(const std::filesystem::path& path, const Graph& graph) {
  const Ids ids = graph.ids.empty() ? Ids::numbered(graph.edges.column_count) : graph.ids;
  Table table{{{.name = "source", .type = ColumnType::text, .levels = ids},
               {.name = "target", .type = ColumnType::text, .levels = ids},
               {.name = "weight"}}};
  for (const detail::Edge& edge : detail::checked_edges(graph, "graph")) {
    table.columns[0].codes.push_back(edge.from);
    table.columns[1].codes.push_back(edge.to);
    table.columns[2].numbers.push_back(edge.weight);
  }
  write_table(path, table);
}

}  // namespace tare
