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
  const Direction direction = undirected_ ? Direction::undirected : Direction::directed;
  const auto edges = [&](const std::string& path) {
    return read_graph(path, direction, inputs.whole(job, path));
  };
  if (!user_path_.empty()) options.users = &(users_ = edges(user_path_));
  if (!item_path_.empty()) options.items = &(items_ = edges(item_path_));
}

}  // namespace tare::cli
