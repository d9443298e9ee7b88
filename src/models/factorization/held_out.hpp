#pragma once

// Rows that a factorization is scored on while it trains or is tuned.

#include <cstdint>
#include <optional>
#include <vector>

#include "tare/split.hpp"
#include "tare/training.hpp"

#include "models/factorization/factor_trainer.hpp"
#include "models/factorization/placement.hpp"
#include "models/metrics.hpp"

namespace tare::detail {

/// The length of the lists that held-out rows score.
inline constexpr std::int32_t kRankedItems = 20;

/// A model in a queue's memory, as far as scoring needs it.
struct ScoredFactors {
  kernels::FactorSpan users;
  kernels::FactorSpan items;
  kernels::ItemSets seen;
  float mean;
  float low;
  float high;
};

/// Sends test rows at home to the owners of their users. Returns, on the device, the items of each
/// of this process's blocks that has users, with the users counted from the block's first.
std::vector<UserItems> distribute_relevant(const Placement& placement, const TestRows& test,
                                           const RowCuts& user_blocks);

/// Scores models on the device: by RMSE, or by 1 - NDCG at 20 if they are positive-only.
/// All calls are collective.
class HeldOut {
 public:
  /// Joins a share of `log` to the training data's users and items. Throws `InvalidInput` if the
  /// log is empty, lacks the ratings that it needs, or has no user in common with them.
  /// `user_blocks` are those of the training matrix, and may be left out if that is whole.
  HeldOut(const Placement& placement, const RatingsView& log, View<float> weights,
          const IdSpace& users, const IdSpace& items, bool positive_only,
          const RowCuts& user_blocks = {});

  /// For a whole training matrix.
  double error(const ScoredFactors& model) const;
  double error(const Factorization& model, const Recipe& recipe) const;
  /// At home.
  Entries entries() const { return {rows_.users, rows_.items, rows_.values, weights_}; }

 private:
  double rating_error(const ScoredFactors& model) const;

  Placement placement_;
  bool positive_only_;
  DeviceRatings rows_;
  Resident<float> weights_;
  std::vector<UserItems> relevant_;  // If positive-only.
};

/// The validation rows of `training`, if it has any.
std::optional<HeldOut> held_out_rows(const Placement& placement, const Training& training,
                                     const IdSpace& users, const IdSpace& items, bool positive_only,
                                     const RowCuts& user_blocks = {});

/// Training data cut in two for tuning. Both parts keep all users and items.
struct TuningSplit {
  TuningSplit() = default;
  /// Throws `InvalidInput` if the entries are too few to cut.
  TuningSplit(Queue& queue, const Entries& entries, bool positive_only, std::uint64_t seed);
  /// Holds out the entries whose mark is 1, and keeps those with 0.
  TuningSplit(Queue& queue, const Entries& entries, Span<const std::uint8_t> marks);

  EntryBuffers kept;
  EntryBuffers held_out;
};

/// Device arrays as a log with no text ids.
RatingsView log_of(const Queue& queue, const Entries& entries);

}  // namespace tare::detail
