#pragma once

// What a FactorModel holds.

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tare/factor_model.hpp"
#include "tare/sparse.hpp"

#include "data/device_ratings.hpp"
#include "factors/factors.hpp"
#include "models/factorization/item_power.hpp"
#include "models/popularity.hpp"
#include "sparse/confidence.hpp"
#include "sparse/weighted_rows.hpp"

namespace tare {
struct FeatureProjection;
struct SideFeatures;
enum class GraphPenalty;
}  // namespace tare

namespace tare::kernels {
struct ItemSketch;
}  // namespace tare::kernels

namespace tare::detail {

/// The constants of the objective in kernels/als/als.hpp. A model keeps them so that new users and
/// items can be folded in on the same terms.
struct Objective {
  bool biased = true;
  float mean = 0;
  float alpha = 0;  ///< The weight of an unobserved cell; 0 for ratings.
  float l2 = 0;
  float l2_exponent = 0;
  float bias_l2 = 0;
  kernels::ConfidenceRule confidence;  ///< For positive-only data: see `merge_positives`.
};

/// The background matrix of kernels/als/als.hpp, kept by the first fold-in that needs it. The CPU
/// and the GPU round it differently, so each has its own.
struct BackgroundCache {
  std::mutex lock;
  std::map<Memory, std::vector<float>> values;
  /// Likewise for a side's graph penalty tr(U'RU): the diagonal of R, and RU with padded rows.
  std::vector<float> graph_diagonal;
  std::vector<float> graph_products;
};

/// The graph that a side was trained with, over its first ids.
struct SideGraph {
  SparseMatrix edges;
  GraphPenalty penalty;
  float strength = 0;
};

/// The training rows behind a model's seen items, in their order and on the host. Empty values or
/// weights are all 1. Read them with `stored_rows`.
struct Evidence {
  bool known = false;  ///< Earlier versions stored none.
  /// Whether the weights are a trainer's: confidences, or multiplied by the value weights.
  bool as_trained = false;
  Array<float> values;
  Array<float> weights;
  Array<float> ages;  ///< In seconds before `latest`. Only a model with decays has them.
  std::int64_t latest = 0;
};

/// The options of a fit, by their fields' names and as text. Earlier versions stored none.
using StoredSettings = std::map<std::string, std::string>;

/// The columns of a side's parameters and factors.
struct Columns {
  int rank = 0;
  bool biased = false;  ///< Whether column `rank` holds biases.

  Index used() const { return rank + (biased ? 1 : 0); }
  Index stride() const { return kernels::padded_rank(used()); }
};

/// A byte-sized copy of a side's factors, which requests for one user on the CPU read first.
struct SketchCache {
  std::mutex lock;
  Array<float> factors;  ///< Those that the last such request ranked.
  std::shared_ptr<const kernels::ItemSketch> sketch;
};

struct FactorSide {
  std::shared_ptr<const Ids> ids;
  Array<float> factors;  ///< ids x rank, with no padding.
  Array<float> biases;   ///< Empty unless the objective is biased.
  /// Shared by copies, so replace it along with `factors`.
  std::shared_ptr<BackgroundCache> background = std::make_shared<BackgroundCache>();
  /// Null unless the factors are inductive: made from features, by this.
  std::shared_ptr<const FeatureProjection> projection;
  std::shared_ptr<SketchCache> sketched = std::make_shared<SketchCache>();
  /// What else the side was trained on. Null if there was none, or without `keep_seen`.
  std::shared_ptr<const SideGraph> graph;
  std::shared_ptr<const SideFeatures> features;
  /// From a factorization machine: the ids from this one on are known by their features alone.
  std::int32_t first_untrained = std::numeric_limits<std::int32_t>::max();
};

/// The users from `first` to before `end`.
struct UserRange {
  Index first = 0;
  Index end = 0;
};

/// What the items' decay was measured from, so that new items are weighed on the same scale.
struct DecayOrigin {
  std::int64_t latest = 0;  ///< The time of the log's last row.
  double scale = 0;         ///< For positive-only data, what gave the log's weights mean 1.
};

struct FactorData {
  std::string kind;
  int rank = 0;
  Objective objective;
  /// Predictions are clipped to this range.
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  FactorSide users;
  FactorSide items;
  /// Each user's training items, ascending, possibly with repeats. Both are empty if not kept.
  Array<std::int64_t> seen_offsets;
  Array<std::int32_t> seen_items;
  /// Set if several processes share the model: the only users whose factors, biases and seen items
  /// this one holds. The factors and biases start at the first of them; ids and offsets are of all.
  std::optional<UserRange> own_users;
  /// SVD++ only: y, items x rank. A user's stored factor is z = p + |N|^-1/2 sum of y over the set
  /// N of their items, and the penalty is on p.
  Array<float> implicit_factors;
  /// The rule that the training rows were weighed by, which new rows follow.
  LogWeighting weighting;
  DecayOrigin decay_origin;
  /// What the confidences were scaled by, after the objective's rule.
  ItemPower item_power;
  Popularity popularity;
  Evidence evidence;
  StoredSettings settings;
  /// The users are those of a history, in place of those that were trained. It is not saved.
  bool folded_in = false;
  std::string note;
};

/// Extends the seen offsets, if there are any, to the users who were added since: they saw nothing.
void pad_seen_offsets(FactorData& model);

/// `table`, grown to `count` rows, with row r of `rows`, which are on the host, at places[r].
Array<float> with_rows_at(const View<float>& table, const View<float>& rows,
                          const std::vector<std::int32_t>& places, Index count);

/// `model` with the popularity of the log that it was trained on. Collective.
FactorModel with_popularity(Context& context, const FactorModel& model, const RatingsView& log,
                            View<float> weights);

/// For a model whose file has no popularity: the users that each item had, or failing that the
/// order of the mean user's scores. The model is on the host.
Popularity guess_popularity(const FactorData& model);

/// One side of a model in a queue's memory.
class ResidentSide {
 public:
  ResidentSide(Queue& queue, const FactorSide& side, int rank)
      : factors_(queue, side.factors), biases_(queue, side.biases), rank_(rank) {}

  kernels::FactorSpan span() const { return {as_matrix(factors_, rank_), biases_}; }

 private:
  Resident<float> factors_;
  Resident<float> biases_;
  int rank_;
};

}  // namespace tare::detail
