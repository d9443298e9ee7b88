#include "tare/graph.hpp"

#include "command.hpp"
#include "inputs.hpp"

namespace tare::cli {
namespace {

class BuildGraph final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.input("FEATURES", path_,
                "A row for each node: an id, then numbers and categories, or libsvm's index:value");
    flags.output("-o,--output", output_, "Where to write rows of source, target and weight");
    flags.add(fields(options_));
    flags.heading("Columns");
    flags.add(fields(table_), {{"id_column", "--id"}});
    flags.flag("--no-id", numbered_, "There is no column of ids: number the rows from 0");
    inputs_.declare(flags);
  }

  Report run(Job& job) override {
    if (numbered_) {
      job.refuse({"--id"}, "does not go with --no-id");
      table_.id_column.clear();
    } else if (!job.given("--id")) {
      job.note("taking the first column as the ids; see --id and --no-id");
    }
    const SideFeatures nodes = read_side_features(path_, table_, inputs_.whole(job, path_));
    const auto [graph, gamma] = build_graph(job.context(), nodes, options_);
    job.warn(graph.warnings);
    write_graph(output_, graph);
    Report report{{"nodes", nodes.ids.size()},
                  {"features", std::max(nodes.matrix.columns, nodes.sparse.column_count)},
                  {"edges", graph.edges.columns.size()}};
    if (gamma > 0) report["gamma"] = gamma;
    report["output"] = output_;
    return report;
  }

 private:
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
