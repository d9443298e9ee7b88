#include "graph_flags.hpp"

namespace tare::cli {
namespace {

const Names<GraphPenalty> penalty_names{{"individual", GraphPenalty::individual},
                                        {"average", GraphPenalty::average}};

}  // namespace

void GraphFlags::declare(Flags& flags, GraphRegularization& options) {
  flags.heading("Graphs");
  flags.input("--user-graph", user_path_, "Edges between users: two ids and perhaps a weight",
              Need::optional);
  flags.input("--item-graph", item_path_, "Edges between items", Need::optional);
  flags.flag("--undirected", undirected_, "Each edge also stands for its reverse");
  flags.choice("--graph-penalty", options.penalty, penalty_names,
               "Pull toward each neighbour, or toward their mean");
  flags.option("--graph-strength", options.strength,
               "Multiplies that penalty; by default the ratings' standard deviation, or the mean "
               "confidence");
  flags.option("--graph-cg-steps", options.cg_steps,
               "The most steps in a sweep for a side with a graph");
}

void GraphFlags::read(Job& job, const Inputs& inputs, GraphRegularization& options) {
  if (user_path_.empty() && item_path_.empty()) {
    job.refuse({"--undirected", "--graph-penalty", "--graph-cg-steps"},
               "needs --user-graph or --item-graph");
  }
  ReadOptions reading = inputs.options(job);
  reading.on_warning = [&job](const std::string& warning) { job.warn(warning); };
  const Direction direction = undirected_ ? Direction::undirected : Direction::directed;
  if (!user_path_.empty()) options.users = &(users_ = read_graph(user_path_, direction, reading));
  if (!item_path_.empty()) options.items = &(items_ = read_graph(item_path_, direction, reading));
}

void GraphFlags::describe(const GraphRegularization& used, Report& options) {
  if (!used.strength) return;
  options["graph_penalty"] = name_of(penalty_names, used.penalty);
  options["graph_strength"] = shortest(*used.strength);
}

}  // namespace tare::cli
