#pragma once

// Rows that a factorization is scored on while it trains or is tuned.

#include <cstdint>
#include <optional>
#include <vector>

#include "tare/training.hpp"

#include "models/factorization/factor_trainer.hpp"
#include "models/factorization/placement.hpp"
#include "models/metrics.hpp"

namespace tare::detail {

/// The length of the lists that held-out rows score.
inline constexpr std::int32_t kRankedItems = 20;

/// Sends test rows at home to the owners of their users. Returns, on the device, the items of each
/// of this process's blocks that has users, with the users counted from the block's first.
std::vector<UserItems> distribute_relevant(const Placement& placement, const TestRows& test,
                                           const RowCuts& user_blocks);

/// Scores models on the device: by RMSE, or by 1 - NDCG at 20 if they are positive-only.
/// All calls are collective.
class HeldOutScorer {
 public:
  /// Joins a share of `log` to the training data's users and items. Throws `InvalidInput` if the
  /// log is empty, lacks the ratings that it needs, or has no user in common with them.
  /// `user_blocks` are those of the training matrix, and may be left out if that is whole.
  HeldOutScorer(const Placement& placement, const RatingsView& log, View<float> weights,
                const IdSpace& users, const IdSpace& items, bool positive_only,
                const RowCuts& user_blocks = {});

  /// For a whole training matrix, whose items by user are `seen`.
  double error(const ScoredFactors& model, const kernels::ItemSets& seen) const;
  double error(const FactorTrainer& trainer) const;
  /// At home.
  Entries entries() const { return {rows_.users, rows_.items, rows_.values, weights_}; }

 private:
  double rating_error(const ScoredFactors& model) const;

  Placement placement_;
  bool positive_only_;
  DeviceRatings rows_;
  Resident<float> weights_;
  EntryBuffers own_ratings_;         // Under several processes, those of this one's users.
  std::vector<UserItems> relevant_;  // If positive-only.
};

/// The validation rows of `training`, if it has any.
std::optional<HeldOutScorer> validation_scorer(const Placement& placement, const Training& training,
                                               const IdSpace& users, const IdSpace& items,
                                               bool positive_only, const RowCuts& user_blocks = {});

}  // namespace tare::detail
