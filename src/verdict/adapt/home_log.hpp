#pragma once

// A log that stays where it is while weights are chosen, a model is trained, and its sides are
// solved again.

#include <optional>
#include <string>
#include <vector>

#include "models/factorization/half_step.hpp"
#include "models/factorization/placement.hpp"
#include "verdict/adapt/trial_split.hpp"

namespace tare::detail {

/// The weights of the closing half-steps, where they are given in place of a rule.
struct GivenSides {
  View<float> users;
  View<float> items;
};

/// This process's share, checked and at the placement's home. Every call is collective.
class HomeLog {
 public:
  /// The views' arrays must outlive this object. Times are left alone unless `dated` is set.
  HomeLog(const Placement& placement, const RatingsView& log, View<float> weights, bool dated);

  Queue& queue() const { return placement_.home(); }
  const Team& team() const { return placement_.team(); }
  bool timed() const { return timed_; }
  bool rated() const { return rated_; }
  /// The log without its times, for calls that would otherwise upload it again.
  RatingsView view() const;
  DatedRows rows() const;

  /// Throws `InvalidInput` unless the rule is well formed, and the log has what it weighs by.
  void check_fit_for(const LogWeighting& weighting) const;

  /// Joins a target to the log. Rating models get `kUnknown` for an item that the log lacks.
  TargetRows join(const RatingsView& target, bool positive_only) const;
  Serve kind_of(const RatingsView& target) const {
    return kind_of_target(queue(), team(), log_, scale_.latest, target);
  }

  /// Solves the items of `model` again and then its users, under the decays of `weighting` or else
  /// the `given` weights. `weights` are those that it was trained under.
  void solve_sides(FactorData& model, const AlsSettings& settings, Span<const float> weights,
                   const LogWeighting& weighting, const GivenSides& given) const;

  /// Stores every row in `model` with its time, which later decays need.
  void store_dated_rows(FactorData& model) const;

 private:
  WeighedSide sort_side(const FactorData& model, const AlsSettings& settings,
                        const Entries& trained, Span<const float> weights, bool by_item) const;
  void solve_side(FactorData& model, const AlsSettings& settings, const WeighedSide& entries,
                  bool by_item) const;

  Placement placement_;
  RatingsView log_;
  DeviceRatings rows_;
  Resident<float> weights_;
  bool timed_;
  bool rated_;
  AgeScale scale_;
  Buffer<Age> ages_;
  Buffer<Age> fine_ages_;
};

}  // namespace tare::detail
