#include <limits>

#include "core/checks.hpp"
#include "data/edges.hpp"
#include "parallel/team.hpp"

namespace tare {

Graph read_graph(const std::filesystem::path& path, Direction direction,
                 const ReadOptions& options) {
  using detail::require;
  ReadOptions with_ids = options;
  with_ids.text_columns = {"1", "2"};
  detail::Team(options.communicator.get()).require_alone("reading a graph");
  const Table table = read_table(path, with_ids);
  const std::string file = path.string();
  const std::size_t width = table.columns.size();
  require(table.rows() > 0, "{} has no edges", file);
  require(width == 2 || (width == 3 && table.columns[2].type == ColumnType::number),
          "{} must have rows of two ids and, optionally, a number for the weight", file);

  Graph graph;
  std::vector<detail::Edge> edges;
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    const auto node = [&](const Column& column) {
      require(column.codes[row] != kUnknown, "{}: edge {} lacks an id", file, row + 1);
      return graph.ids.add(column.levels.name(column.codes[row]));
    };
    const std::int32_t from = node(table.columns[0]);
    const std::int32_t to = node(table.columns[1]);
    const double weight = width == 3 ? table.columns[2].numbers[row] : 1;
    require(weight >= 0 && weight <= std::numeric_limits<float>::max(),
            "{}: edge {}, from {} to {}, has the weight {}; it must be finite and not negative",
            file, row + 1, graph.ids.name(from), graph.ids.name(to), weight);
    edges.push_back({from, to, static_cast<float>(weight)});
  }
  graph.edges =
      compress_edges(edges, graph.ids.size(),
                     direction == Direction::directed ? Symmetry::directed : Symmetry::either,
                     kernels::resolve_threads(options.threads));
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
