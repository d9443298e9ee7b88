#include "graph_flags.hpp"

namespace tare::cli {

void GraphFlags::declare(Flags& flags, GraphRegularization& options) {
  declare_files(flags);
  flags.add(nested("graph", fields(options)));
}

void GraphFlags::declare_files(Flags& flags) {
  flags.heading("Graphs");
  flags.input("--user-graph", user_path_, "Edges between users: two ids and perhaps a weight",
              Need::optional);
  flags.input("--item-graph", item_path_, "Edges between items", Need::optional);
  flags.flag("--undirected", undirected_, "Each edge also stands for its reverse");
  flags.stands_for("graph.users", "--user-graph");
  flags.stands_for("graph.items", "--item-graph");
}

void GraphFlags::read(Job& job, const Inputs& inputs, GraphRegularization& options) {
  if (user_path_.empty() && item_path_.empty()) {
    job.refuse({"--undirected"}, "needs --user-graph or --item-graph");
  }
  ReadOptions reading = inputs.options(job);
  reading.on_warning = [&job](const std::string& warning) { job.warn(warning); };
  const Direction direction = undirected_ ? Direction::undirected : Direction::directed;
  if (!user_path_.empty()) options.users = &(users_ = read_graph(user_path_, direction, reading));
  if (!item_path_.empty()) options.items = &(items_ = read_graph(item_path_, direction, reading));
}

}  // namespace tare::cli
