#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tare/fit.hpp"

#include "data/device_ratings.hpp"
#include "models/factorization/factor_trainer.hpp"
#include "models/graph/graph_penalty.hpp"
#include "training/tuning.hpp"

namespace tare::detail {

/// A log joined to its graphs, if it has any. Their nodes are added to its users and items.
class GraphedLog {
 public:
  /// Throws `InvalidInput` for a malformed graph, one that shares no id with the log, or a solver
  /// that cannot couple rows.
  GraphedLog(Queue& queue, const RatingsView& log, const GraphRegularization& options,
             Solver solver);
  GraphedLog(const GraphedLog&) = delete;
  GraphedLog& operator=(const GraphedLog&) = delete;

  const RatingsView& log() const { return log_; }
  /// Adds the strength to `knobs` if there is a graph.
  void add_knob(Knobs& knobs, GraphRegularization& used, double usual) const;
  GraphRecipe recipe(const GraphRegularization& used) const;

  /// Adds the warnings of the join to a fit's, and takes the caller's graphs out of its options.
  template <class Options>
  void finish(FitReport<Options>& report) const {
    report.warnings.insert(report.warnings.end(), warnings_.begin(), warnings_.end());
    report.options.graph.users = report.options.graph.items = nullptr;
  }

 private:
  struct Joined {
    Ids ids;
    std::optional<GraphMatrix> matrix;
  };

  /// Grows `ids` and `count`, which are the log's.
  void join(Queue& queue, const Graph& graph, GraphPenalty penalty, std::string_view side,
            const Ids*& ids, std::int32_t& count, Joined& joined);

  RatingsView log_;
  Joined users_;
  Joined items_;
  std::vector<std::string> warnings_;
};

}  // namespace tare::detail
