// The candidates lie on a lattice. A coarse round tries each kind of weight alone, the next joins
// those that helped, and two more walk from the best to its neighbours.
//
// The best is the one that gains most, of those that gain more than their standard error. The
// reported gain picks on each half of the users and measures on the other, which falls short, as
// each pick saw half of the users. So the best is used if that gain and its own, in standard
// errors, average over 1, and it gains 10 basis points. Weights by value alone need one standard
// error. They are fitted to one half of the target's users and scored on the other, both ways.

#include "verdict/adapt/search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <deque>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "core/numbers.hpp"
#include "verdict/adapt/value_shift.hpp"

namespace tare::detail {
namespace {

// A 0 stands for no weights of that kind.
constexpr std::array kValuePowers{0.0, 0.5, 1.0};
constexpr std::array kItemHalfLives{
    0.0,      1.0,      1.0 / 2,  1.0 / 4,  1.0 / 8,
    1.0 / 16, 1.0 / 32, 1.0 / 64, 1.0 / 128};  // Of the typical age.
constexpr std::array kItemFloors{0.01, 0.05, 0.25};
constexpr std::array kUserHalfLives{0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0};
constexpr std::array kUserFloors{0.01, 0.03, 0.1, 0.3, 1.0};
constexpr int kWalkingRounds = 2;

// Places in the tables above.
struct DecayPlace {
  int half_life = 0;
  int floor = 0;
  friend auto operator<=>(const DecayPlace&, const DecayPlace&) = default;
};

// In this order, candidates that share a model or its items come together.
struct Lattice {
  int value = 0;
  DecayPlace items;
  DecayPlace users;
  friend auto operator<=>(const Lattice&, const Lattice&) = default;
};

using LatticeSet = std::set<Lattice>;

// Least is best. Of the candidates that gain more than their standard error, that is the one that
// gains most: to subtract the error from these too would favour weights that are too mild.
double rank_of(const MeanDifference& e) { return e.pessimistic() < 0 ? e.mean : e.pessimistic(); }

double mean_loss(const ScoredRows& rows, const std::vector<float>& losses) {
  return std::inner_product(rows.ratios.begin(), rows.ratios.end(), losses.begin(), 0.0) /
         std::reduce(rows.ratios.begin(), rows.ratios.end());
}

// A split with its unweighted model.
struct TrialFold {
  TrialFold(Queue& queue, const TrialSplit& split, const TrialTrainer& train)
      : unweighted(train(split, split.kept.entries.weights)),
        sorted(queue, split, unweighted.model.data()) {}

  TrialFit unweighted;
  SortedTrial sorted;
};

template <class T>
void append_to(std::vector<T>& all, const std::vector<T>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

class LatticeSearch {
 public:
  LatticeSearch(Context& context, Queue& queue, const std::vector<TrialSplit>& splits,
                const TrialTrainer& train, bool by_value)
      : context_(context), train_(train) {
    for (const TrialSplit& split : splits) {
      folds_.emplace_back(queue, split, train);
      append_to(rows_.ratios, split.scored.ratios);
      append_to(rows_.clusters, split.scored.clusters);
      append_to(rows_.halves, split.scored.halves);
    }
    const TrialSplit& latest = splits.front();
    if (by_value) values_.emplace(queue, latest);
    if (latest.timed) typical_age_ = typical_age(queue, latest.kept.rows(), latest.team);
  }

  LatticeSet coarse() const {
    LatticeSet points;
    if (values_ && values_->evident()) points = {{.value = 1}, {.value = 2}};
    if (typical_age_ == 0) return points;
    for (const int half_life : {1, 3, 5, 7}) points.insert({.items = {half_life, 1}});
    for (const DecayPlace users :
         {DecayPlace{1, 1}, {1, 3}, {3, 1}, {3, 3}, {5, 1}, {5, 3}, {7, 2}}) {
      points.insert({.users = users});
    }
    return points;
  }

  // The best of each kind in `points` together, of those that gain on `half`.
  Lattice joined(const LatticeSet& points, Half half) const {
    const auto best = [&](auto Lattice::* kind) {
      Lattice leader;
      double least = 0;
      for (const Lattice& point : points) {
        const double loss = outcomes_.at(point).on(half).mean;
        if (point.*kind == Lattice().*kind || loss >= least) continue;
        leader = point;
        least = loss;
      }
      return leader.*kind;
    };
    return {best(&Lattice::value), best(&Lattice::items), best(&Lattice::users)};
  }

  Lattice best_of(const LatticeSet& points, Half half) const {
    return std::ranges::min(
        points, {}, [&](const Lattice& point) { return rank_of(outcomes_.at(point).on(half)); });
  }

  void evaluate(const LatticeSet& points) {
    for (int value = 0; value < std::ssize(kValuePowers); ++value) {
      std::vector<Lattice> fresh;
      if (baseline_.empty()) fresh.emplace_back();
      std::ranges::copy_if(points, std::back_inserter(fresh), [&](const Lattice& point) {
        return point.value == value && point != Lattice() && !outcomes_.contains(point);
      });
      if (fresh.empty()) continue;
      const Differences losses =
          value == 0 ? fold_losses(fresh) : cross_fitted_losses(fresh, value);
      for (std::size_t i = 0; i < fresh.size(); ++i) record(fresh[i], losses[i]);
    }
  }

  LogWeighting weighting_at(const Lattice& point) const {
    LogWeighting weighting;
    if (point.value != 0) weighting = values_->weighting(Half::both, kValuePowers[point.value]);
    if (point.items.half_life != 0) {
      weighting.items = {three_digits(typical_age_ * kItemHalfLives[point.items.half_life]),
                         kItemFloors[point.items.floor]};
    }
    if (point.users.half_life != 0) {
      weighting.users = {kUserHalfLives[point.users.half_life], kUserFloors[point.users.floor]};
    }
    return weighting;
  }

  const Comparison& outcome(const Lattice& point) const { return outcomes_.at(point); }
  /// All that were evaluated, best first.
  std::vector<Lattice> ranked() const {
    std::vector<Lattice> points;
    points.reserve(outcomes_.size());
    for (const auto& entry : outcomes_) points.push_back(entry.first);
    std::ranges::stable_sort(
        points, {}, [&](const Lattice& point) { return rank_of(outcome(point).on(Half::both)); });
    return points;
  }
  /// Those of all folds, end to end.
  const ScoredRows& rows() const { return rows_; }
  GainScale scale() const {
    return {mean_loss(rows_, baseline_), folds_.front().unweighted.model.predicts_ratings()};
  }

 private:
  Differences losses_of(const std::vector<Lattice>& points, TrialModel model) {
    Differences losses;
    for (std::size_t i = 0; i < points.size(); ++i) {
      const LogWeighting weighting = weighting_at(points[i]);
      if (i == 0 || points[i].items != points[i - 1].items) model.decay_items(weighting.items);
      losses.push_back(model.losses(weighting.users));
      report(context_, {"choosing weights", ++steps_, 0});
    }
    return losses;
  }

  Differences fold_losses(const std::vector<Lattice>& points) {
    Differences losses(points.size());
    for (TrialFold& fold : folds_) {
      const Differences more = losses_of(points, {fold.sorted, fold.unweighted, {}});
      for (std::size_t i = 0; i < points.size(); ++i) append_to(losses[i], more[i]);
    }
    return losses;
  }

  // Weights that are fitted to the target's ratings are scored on its other half.
  Differences cross_fitted_losses(const std::vector<Lattice>& points, int value) {
    SortedTrial& sorted = folds_.front().sorted;
    const auto fitted_on = [&](Half half) {
      const LogWeighting weighting = values_->weighting(half, kValuePowers[value]);
      const std::pair key(value, half);
      if (!fits_.contains(key)) {
        const Entries kept = sorted.split.kept.entries.entries();
        fits_.emplace(key, train_(sorted.split, weights_by_value(sorted.queue, kept, weighting)));
      }
      return losses_of(points, {sorted, fits_.at(key), weighting});
    };
    const Differences for_first = fitted_on(Half::second);
    return splice(rows_, for_first, fitted_on(Half::first));
  }

  void record(const Lattice& point, std::vector<float> losses) {
    if (point == Lattice()) {
      baseline_ = std::move(losses);
      return;
    }
    std::ranges::transform(losses, baseline_, losses.begin(), std::minus());
    outcomes_.emplace(point, Comparison(rows_, {std::move(losses)}));
  }

  Context& context_;
  const TrialTrainer& train_;
  std::deque<TrialFold> folds_;
  ScoredRows rows_;
  std::optional<ValueShift> values_;
  std::map<std::pair<int, Half>, TrialFit> fits_;
  double typical_age_ = 0;
  std::vector<float> baseline_;
  std::map<Lattice, Comparison> outcomes_;
  Index steps_ = 0;
};

LatticeSet neighbours(const Lattice& centre) {
  LatticeSet points;
  const auto add = [&](DecayPlace Lattice::* side, Index half_lives, Index floors) {
    if ((centre.*side).half_life == 0) return;
    for (const DecayPlace step : {DecayPlace{-1, 0}, {1, 0}, {0, -1}, {0, 1}}) {
      Lattice point = centre;
      DecayPlace& moved = point.*side;
      moved = {moved.half_life + step.half_life, moved.floor + step.floor};
      if (moved.half_life >= 1 && moved.half_life < half_lives && moved.floor >= 0 &&
          moved.floor < floors) {
        points.insert(point);
      }
    }
  };
  add(&Lattice::items, std::ssize(kItemHalfLives), std::ssize(kItemFloors));
  add(&Lattice::users, std::ssize(kUserHalfLives), std::ssize(kUserFloors));
  return points;
}

// The gain of picking on each half and measuring on the other. A half's pick must not depend on the
// other's losses, so it is made among the coarse points and that half's own join of them.
MeanDifference cross_validate(LatticeSearch& search, const LatticeSet& coarse) {
  const ScoredRows& rows = search.rows();
  std::array<LatticeSet, 3> open{coarse, coarse, coarse};
  LatticeSet joins;
  for (const Half half : kHalves) {
    const Lattice join = search.joined(coarse, half);
    if (join == Lattice()) continue;
    open[static_cast<int>(half)].insert(join);
    joins.insert(join);
  }
  search.evaluate(joins);
  const auto picked_on = [&](Half half) {
    return search.outcome(search.best_of(open[static_cast<int>(half)], half)).differences;
  };
  return estimate(rows, splice(rows, picked_on(Half::second), picked_on(Half::first)));
}

// The best candidate's own gain has the luck of many tries in it, while the cross-validated one
// falls short, since each pick saw half of the users. In standard errors, they must average over 1.
// The strengths of one matching are too few tries for luck to count.
bool worth_using(const std::vector<MeanDifference>& ranked, const MeanDifference& picked) {
  const MeanDifference& best = ranked.front();
  const auto in_errors = [](const MeanDifference& e) {
    return e.standard_error > 0 ? -e.mean / e.standard_error : 0;
  };
  return best.pessimistic() < 0 &&
         (ranked.size() < kValuePowers.size() || in_errors(best) + in_errors(picked) > 2);
}

}  // namespace

Adaptation search_weightings(Context& context, Queue& queue, const std::vector<TrialSplit>& splits,
                             const TrialTrainer& train, bool by_value) {
  LatticeSearch search(context, queue, splits, train, by_value);
  const LatticeSet coarse = search.coarse();
  search.evaluate(coarse);
  const GainScale scale = search.scale();
  Adaptation result{.unweighted_error = scale.error(0)};
  for (const TrialSplit& split : splits) result.scored_rows += split.held.users.size();
  if (coarse.empty()) {
    result.warnings.emplace_back(
        "the log's rows do not differ in time, nor its ratings from a target's, so there is no "
        "weighting to try");
    return result;
  }

  const MeanDifference picked = cross_validate(search, coarse);
  for (int round = 0; round < kWalkingRounds; ++round) {
    const Lattice best = search.ranked().front();
    if (search.outcome(best).on(Half::both).mean < 0) search.evaluate(neighbours(best));
  }

  std::vector<MeanDifference> estimates;
  for (const Lattice& point : search.ranked()) {
    const MeanDifference& e = estimates.emplace_back(search.outcome(point).on(Half::both));
    result.candidates.push_back(
        {search.weighting_at(point), scale.error(e.mean), scale.gain(e), scale.standard_error(e)});
  }
  result.gain = scale.gain(picked);
  result.standard_error = scale.standard_error(picked);
  if (!enough_clusters(search.rows(), result.warnings)) return result;
  result.finding = decide(picked, estimates);
  constexpr double kLeastGain = 10;  // In basis points. Less is not worth the risk of chance.
  if (result.finding == Finding::helps ||
      (result.candidates.front().gain >= kLeastGain && worth_using(estimates, picked))) {
    result.weighting = result.candidates.front().weighting;
  }
  return result;
}

double trial_error(Queue& queue, const TrialSplit& split, const TrialFit& fit,
                   const LogWeighting& weighting) {
  SortedTrial sorted(queue, split, fit.model.data());
  TrialModel model(sorted, fit, weighting);
  model.decay_items(weighting.items);
  return GainScale{mean_loss(split.scored, model.losses(weighting.users)),
                   fit.model.predicts_ratings()}
      .error(0);
}

}  // namespace tare::detail
