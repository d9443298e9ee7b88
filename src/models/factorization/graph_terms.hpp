#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/device_ratings.hpp"
#include "models/factorization/factor_trainer.hpp"
#include "models/factorization/graph_penalty.hpp"

namespace tare::detail {

/// The terms that graphs add to a factorization's objective, if there are any.
class GraphTerms {
 public:
  /// Throws `InvalidInput` for a malformed graph, or one that shares no id with the log.
  GraphTerms(Queue& queue, const RatingsView& log, const GraphRegularization& options,
             std::vector<std::string>& warnings);
  GraphTerms(const GraphTerms&) = delete;
  GraphTerms& operator=(const GraphTerms&) = delete;

  /// The log, with the graphs' nodes added to its users and items.
  const RatingsView& log() const { return log_; }
  GraphRecipe recipe(const GraphRegularization& used) const;
  /// What a strength of 1 adds to the penalty of a user or an item that has neighbours, on average.
  /// It is 0 for a side with no edges.
  double mean_pull(bool on_users) const { return (on_users ? users_ : items_).mean_pull; }
  std::uint64_t fingerprint(Queue& queue, std::uint64_t previous) const;

 private:
  struct Joined {
    Ids ids;
    std::optional<GraphMatrix> matrix;
    double mean_pull = 0;
  };

  RatingsView log_;
  Joined users_;
  Joined items_;
};

}  // namespace tare::detail
