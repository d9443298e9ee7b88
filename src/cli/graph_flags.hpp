#pragma once

#include <string>

#include "tare/graph.hpp"

#include "inputs.hpp"

namespace tare::cli {

/// --user-graph, --item-graph and their companions.
class GraphFlags {
 public:
  void declare(Flags& flags, GraphRegularization& options);
  /// Without the flags of the penalty.
  void declare_files(Flags& flags);
  /// Reads the graphs, which this object then owns, and points `options` at them.
  void read(Job& job, const Inputs& inputs, GraphRegularization& options);

 private:
  std::string user_path_;
  std::string item_path_;
  bool undirected_ = false;
  Graph users_;
  Graph items_;
};

}  // namespace tare::cli
