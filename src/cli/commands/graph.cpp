#include "tare/graph.hpp"

#include "tare/side_features.hpp"

#include "command.hpp"
#include "inputs.hpp"

namespace tare::cli {
namespace {

const Names<Similarity> similarity_names{{"gaussian", Similarity::gaussian},
                                         {"cosine", Similarity::cosine}};
const Names<Symmetry> symmetry_names{
    {"either", Symmetry::either}, {"mutual", Symmetry::mutual}, {"directed", Symmetry::directed}};

// An edge list cannot show a node that has no edge.
void warn_of_lone_nodes(Job& job, const Graph& graph) {
  const std::vector<std::int64_t>& offsets = graph.edges.offsets;
  std::int64_t lone = 0;
  std::int32_t example = 0;
  for (std::int32_t node = 0; node < graph.edges.column_count; ++node) {
    if (offsets[node] == offsets[node + 1] && lone++ == 0) example = node;
  }
  if (lone == 0) return;
  job.warn(fmt::format(
      "{} of the {} rows, such as '{}', are too unlike the others to get an edge", lone,
      graph.edges.column_count,
      graph.ids.empty() ? std::to_string(example) : std::string(graph.ids.name(example))));
}

class BuildGraph final : public Command {
 public:
  void declare(Flags& flags) override {
    FeatureOptions& features = table_.features;
    flags.input("FEATURES", path_,
                "A table with a row for each node: an id, numbers and categories");
    flags.output("-o,--output", output_, "Where to write rows of source, target and weight");
    flags.option("--neighbors", options_.neighbors,
                 "Join each row to this many of the most similar");
    flags.option("--threshold", options_.threshold,
                 "Or join every pair that is at least this similar");
    flags.choice("--similarity", options_.similarity, similarity_names,
                 "exp(-gamma distance^2), or the cosine");
    flags.option("--gamma", options_.gamma, "By default 1 over the median squared distance");
    flags.choice("--symmetry", options_.symmetry, symmetry_names,
                 "Which of two rows must pick the other");
    flags.option("--max-edges", options_.max_edges, "Refuse a threshold that gives more edges");
    flags.heading("Columns");
    flags.option("--id", table_.id_column, "The column of ids, by name or number");
    flags.flag("--no-id", numbered_, "There is none: number the rows from 0");
    flags.option("--columns", features.columns,
                 "The columns to compare; by default all the others");
    flags.option("--categorical", features.categorical, "Number columns whose values are levels");
    flags.option("--max-levels", features.max_levels, "The most levels that a column may have");
    flags.flag("--no-standardize", features.standardize, "Use numbers in their own units", false);
    inputs_.declare(flags);
  }

  Report run(Job& job) override {
    if (job.given("--neighbors") && options_.threshold)
      throw InvalidInput("give --neighbors or --threshold, not both");
    if (!options_.threshold) job.refuse({"--max-edges"}, "needs --threshold");
    if (job.given("--id") && numbered_) throw InvalidInput("give --id or --no-id, not both");
    options_.seed = job.seed();
    SideFeatures nodes = read_nodes(job);
    job.warn(nodes.matrix.warnings);
    auto [graph, gamma] = build_graph(job.context(), nodes.matrix, options_);
    graph.ids = std::move(nodes.ids);
    warn_of_lone_nodes(job, graph);
    write_graph(output_, graph);
    Report report{{"nodes", nodes.matrix.rows},
                  {"features", nodes.matrix.columns},
                  {"edges", graph.edges.columns.size()}};
    if (gamma > 0) report["gamma"] = gamma;
    report["output"] = output_;
    return report;
  }

 private:
  SideFeatures read_nodes(Job& job) const {
    std::vector<std::string> text = table_.features.categorical;
    if (!numbered_) text.push_back(table_.id_column);
    const DataFile file = inputs_.open(job, path_, text);
    if (file.is_libsvm()) throw InvalidInput(path_ + " is libsvm; a graph is built from a table");
    const Table table = file.table();
    try {
      if (numbered_) return {.matrix = encode(fit_encoder({table}, table_.features), table)};
      if (!job.given("--id"))
        job.note(fmt::format("taking the column '{}' as the ids; see --id and --no-id",
                             table.at("1").name));
      return fit_side_features(table, table_);
    } catch (const InvalidInput& error) {
      throw InvalidInput(fmt::format("{}: {}", path_, error.what()));
    }
  }

  std::string path_;
  std::string output_;
  bool numbered_ = false;
  SideFeatureOptions table_;
  GraphOptions options_;
  Inputs inputs_;
};

}  // namespace

CommandEntry graph_command() {
  return {"graph", "Build a similarity graph from a table of features",
          "tare graph films.csv --neighbors 10 -o edges.csv", std::make_shared<BuildGraph>()};
}

}  // namespace tare::cli
