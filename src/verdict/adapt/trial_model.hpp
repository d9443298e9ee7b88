#pragma once

// Scores one trained model under many decays. The rows are sorted once, so a decay costs half a
// sweep: over the kept rows for the items, and over the scored users' rows for the users. Under
// several processes all calls are collective: each process has its own users' kept rows, and all
// solve the few scored users.

#include <optional>
#include <vector>

#include "models/factorization/half_step.hpp"
#include "verdict/adapt/trial_split.hpp"

namespace tare::detail {

/// A model of a split's kept rows, and how to solve its sides again.
struct TrialFit {
  FactorModel model;
  AlsSettings settings;
};

/// Rows that are sorted by user once, and then weighed in many ways.
class SortedSide {
 public:
  /// Borrows `rows`. Those of positive-only data all have an event, and are merged into pairs.
  /// `by_item` sorts them by item, and then `holders` each have some rows of every item.
  SortedSide(Queue& queue, const Team& holders, const Entries& rows, const FactorData& model,
             bool by_item);

  /// `weights` are in the order of the rows, or empty. The result lasts until the next call.
  const WeighedSide& under(Span<const float> weights);

 private:
  Queue& queue_;
  Team holders_;
  Entries rows_;
  std::optional<kernels::ConfidenceRule> rule_;
  Buffer<kernels::Position> order_;
  Buffer<kernels::Position> pair_starts_;
  Buffer<std::int32_t> pair_items_;  // These two are empty unless the model has an item power.
  Buffer<float> item_scales_;
  WeighedSide side_;
};

/// What all models of one split share. It borrows the split.
struct SortedTrial {
  SortedTrial(Queue& device, const TrialSplit& rows, const FactorData& model);

  /// The kept rows of the users whom the models hold here, counted from the first of those.
  DatedRows kept() const { return split.team.alone() ? split.kept.rows() : moved.rows(); }

  Queue& queue;
  const TrialSplit& split;
  DatedBuffers moved;
  SortedSide by_item;
  SortedSide by_user;
  Buffer<float> places;  ///< Of the split's `own` rows.
};

class TrialModel {
 public:
  /// `fit` was trained under the value weights of `weighting`. Borrows it and `trial`.
  TrialModel(SortedTrial& trial, const TrialFit& fit, const LogWeighting& weighting);

  /// Solves the items from the trained model. Must come before `losses`.
  void decay_items(const Decay& decay);
  /// Solves the scored users against those items, and gives each one's mean squared error, or their
  /// 1 - NDCG at 20.
  std::vector<float> losses(const Decay& decay);

 private:
  void restart(const Side& from, const Side& side) const;
  std::vector<float> squared_errors() const;
  std::vector<float> ranking_losses(const Orientation& seen) const;

  SortedTrial& trial_;
  Queue& queue_;
  const FactorData& model_;
  HalfSteps steps_;
  Resident<float> kept_weights_;
  Resident<float> own_weights_;
  Side held_users_;
  Side trained_items_;
  Side trained_users_;
  Side items_;
  Side users_;
};

}  // namespace tare::detail
