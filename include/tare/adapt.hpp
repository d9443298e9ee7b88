#pragma once

// Weights that adapt a factorization to what it will serve. docs/adapting.md explains the method.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/ratings.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// What a model will be asked for.
enum class Serve {
  next,    ///< Each user's next rows, whenever that user was last seen.
  future,  ///< The rows of the time after the log.
  none,    ///< Nothing in particular. A fit then drops the weighting of its warm start.
};

inline Names<Serve> names_of(Serve /*tag*/) {
  return {{"next", Serve::next}, {"future", Serve::future}, {"none", Serve::none}};
}

/// The weight floor + 2^(-distance / half_life).
struct Decay {
  double half_life = 0;
  double floor = 0.05;

  bool any() const { return half_life != 0; }
  friend bool operator==(const Decay&, const Decay&) = default;
};

/// A rule that weighs the rows of any log. By default it leaves them as they are.
struct LogWeighting {
  /// On the users' side, by a row's place from the end of its user's history, in rows. Rows of one
  /// time share their mean place. Each user keeps their total weight.
  Decay users;
  /// On the items' side, by a row's age in days. Each item keeps its total weight; in positive-only
  /// data the log does, so that the items that are popular now rise.
  Decay items;
  /// On both sides, by the rating: one weight for each bin, or none. The ascending `value_edges`
  /// lie between the bins, and a rating at an edge is in the bin above it.
  std::vector<float> value_weights;
  std::vector<float> value_edges;

  bool any() const { return users.any() || items.any() || !value_weights.empty(); }
  friend bool operator==(const LogWeighting&, const LogWeighting&) = default;
};

// Totals are summed in fixed point, which a lower floor would leave too few digits.
inline Fields fields(LogWeighting& rule) {
  return {Field("users.half_life", &rule.users.half_life,
                "On the users' side, a row counts half at this many rows from the end of its "
                "user's history; 0 for no decay")
              .at_least(0),
          Field("users.floor", &rule.users.floor, "Added to that weight").between(0.001, 1000),
          Field("items.half_life", &rule.items.half_life,
                "On the items' side, a row counts half at this age in days; 0 for no decay")
              .at_least(0),
          Field("items.floor", &rule.items.floor, "Added to that weight").between(0.001, 1000),
          Field("value_weights", &rule.value_weights,
                "On both sides, a weight for each range of ratings")
              .positive(),
          Field("value_edges", &rule.value_edges, "The ratings at which the next range starts")};
}

/// The verdict in a word.
enum class Finding { helps, hurts, cannot_tell };

inline Names<Finding> names_of(Finding /*tag*/) {
  return {
      {"helps", Finding::helps}, {"hurts", Finding::hurts}, {"cannot tell", Finding::cannot_tell}};
}

/// One weighting that was tried. Gains are as in `Adaptation`.
struct TriedWeighting {
  LogWeighting weighting;
  double error = 0;
  double gain = 0;
  double standard_error = 0;
};

/// How a weighting was chosen. The error is the RMSE, or 1 - NDCG at 20 for positive-only data.
struct Adaptation {
  /// The choice: the first of `candidates`, or empty if the evidence for that is too weak.
  LogWeighting weighting;
  /// `helps` if the gain is over two standard errors, `hurts` if every candidate loses by that
  /// much.
  Finding finding = Finding::cannot_tell;
  /// In basis points (1e-4) of the unweighted error. The best candidate is picked on each half of
  /// the users and measured on the other, so this is free of the luck in `candidates`.
  double gain = 0;
  double standard_error = 0;
  double unweighted_error = 0;
  /// How the scored rows were cut from the log; unset if they were the target's.
  std::optional<Serve> held_out;
  std::int64_t scored_rows = 0;
  /// Best first: those that gain more than their standard error, by their gain, and then the rest.
  std::vector<TriedWeighting> candidates;
  std::vector<std::string> warnings;
};

/// Options of `log_weights`.
struct LogWeightOptions {
  /// Multiplied in; one for each row, or empty.
  View<float> base_weights;
  bool positive_only = false;
};

inline Fields fields(LogWeightOptions& options) {
  return {Field("positive_only", &options.positive_only,
                "The weights are for a model of clicks, so the items that are popular now rise")};
}

/// One of each for every row of a log, as the options of a fit take them.
struct LogWeights {
  Array<float> weights;
  Array<float> user_weights;  ///< Empty unless the rule has a decay for the users.
  Array<float> item_weights;  ///< Likewise.
};

/// The weights that a fit under `weighting` gives the rows of `log`, for the cost of one sort.
/// Throws `InvalidInput` for a malformed rule, or if the log lacks the times or the ratings that it
/// needs. Under several processes, `log` and the weights are this one's shares.
LogWeights log_weights(Context& context, const RatingsView& log, const LogWeighting& weighting,
                       const LogWeightOptions& options = {});

}  // namespace tare
