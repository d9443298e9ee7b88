// Tuning climbs through the ranks first: they gain the most, and values that were tuned at a low
// rank suit a high one less than the defaults do. A simplex search then moves the other knobs. The
// short search moves one knob at a time.
//
// Where a trainer is resumable, the trials of a round share their first sweeps, and each then has
// a few of its own. The best so far has had as many, so no trial gains by longer training.

#include "training/tuning.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "tare/error.hpp"

#include "core/numbers.hpp"
#include "parallel/team.hpp"
#include "training/simplex.hpp"

namespace tare::detail {
namespace {

constexpr int kTrialsPerKnob = 12;
constexpr int kHighestTunedRank = 1024;
constexpr double kWorthAnotherRank = 5e-4;  // As a share of the error.
// More, since the best of several lower ranks gains a little by luck alone.
constexpr double kWorthALowerRank = 5e-3;
constexpr double kNoModel = std::numeric_limits<double>::infinity();

bool is_rank(const Knob& knob) { return std::holds_alternative<std::optional<int>*>(knob.value); }

float set_knob(const Knob& knob, double value) {
  if (!is_rank(knob)) return std::get<0>(knob.value)->emplace(static_cast<float>(value));
  return static_cast<float>(std::get<1>(knob.value)->emplace(static_cast<int>(std::lround(value))));
}

double value_at(const Knob& knob, double steps) {
  const double start = std::min(knob.start(), knob.high);
  const double value = knob.scale == Knob::Scale::ratio ? start * std::pow(knob.step, steps)
                                                        : start + knob.step * steps;
  return std::clamp(is_rank(knob) ? value : three_digits(value), knob.low, knob.high);
}

SavedParameters saved_parameters(Queue& queue, const Trainer& trainer) {
  SavedParameters saved;
  for (const Span<float> array : trainer.parameters()) saved.push_back(download(queue, array));
  return saved;
}

// The sweeps of a trial, and what it takes to replace the best.
struct Effort {
  explicit Effort(const SearchPlan& plan) : own(plan.sweeps) {
    constexpr int kFewestToShare = 8;
    if (!plan.tune) {
      shared = own = plan.sweeps / 5;
      least_gain = 1e-3;  // It scores fewer rows, and should leave a good default alone.
    } else if (plan.resumable && plan.sweeps >= kFewestToShare) {
      own = (plan.sweeps + 2) / 3;
      shared = plan.sweeps - own;
      early = own / 2;
    }
  }

  int shared = 0;
  int own;
  int early = 0;          // Of its own sweeps, those before a first look at its error.
  double least_gain = 0;  // As a share of the error.
};

// For each knob, how many of its steps from its default.
using Steps = std::valarray<double>;

struct Outcome {
  Steps point;
  Trial trial{.error = kNoModel};
  double early_error = kNoModel;
  SavedParameters parameters;
  int sweeps = 0;
  double fit_seconds = 0;

  bool beats(const Outcome& other, double gain) const {
    return !trial.dropped && trial.error < other.trial.error * (1 - gain);
  }
};

class KnobSearch {
 public:
  KnobSearch(Context& context, Knobs unset, const SearchPlan& plan, const TrialRuns& start_trial,
             EarlyStop& stop)
      : context_(context),
        knobs_(std::move(unset)),
        plan_(plan),
        start_trial_(start_trial),
        stop_(stop),
        effort_(plan),
        rank_(static_cast<std::size_t>(std::ranges::find_if(knobs_, is_rank) - knobs_.begin())) {}

  Found run() && {
    show_progress();
    best_ = attempt(Steps(0.0, knobs_.size()), /*cold=*/true);
    if (plan_.tune) {
      climb();
      refine();
      // Poor defaults can hide what another rank would give.
      if (rank_steps() == 0) climb();
      if (rank_steps() == 0) descend();
    } else {
      for (std::size_t k = 0; k < knobs_.size(); ++k) {
        if (knobs_[k].searched && !move_along(k, 1)) move_along(k, -1);
      }
    }
    values_at(best_.point);
    Tuning tuning{.best = best_.trial, .trials = std::move(trials_), .stopped = stopped_};
    for (const Knob& knob : knobs_) tuning.names.emplace_back(knob.name);
    return {std::move(tuning), std::move(best_.parameters), best_.sweeps, best_.fit_seconds};
  }

 private:
  bool tunes_rank() const { return rank_ < knobs_.size(); }
  double rank_steps() const { return tunes_rank() ? best_.point[rank_] : 0; }

  // A sweep's work grows up to the square of the rank, so past one doubling the trials get fewer.
  void refine() {
    const Index count = std::ranges::count_if(knobs_, std::not_fn(is_rank));
    const auto budget = static_cast<Index>(static_cast<double>(kTrialsPerKnob * count) *
                                           std::min(std::pow(4, 1 - rank_steps()), 1.0));
    if (budget <= 2 * count) return;
    const Index before = std::ssize(trials_) - 1;
    if (effort_.shared == 0) return simplex_round(1, before + budget);
    simplex_round(1, before + 7 * budget / 12);
    simplex_round(0.5, before + budget);
  }

  // Until there have been `budget` trials in all.
  void simplex_round(double stride, Index budget) {
    std::vector<Steps> corners{best_.point};
    for (std::size_t k = 0; k < knobs_.size(); ++k) {
      if (is_rank(knobs_[k])) continue;
      const bool at_top = best_.trial.values[k] >= knobs_[k].high && knobs_[k].step > 0;
      corners.emplace_back(best_.point)[k] += at_top ? -stride : stride;
    }
    Outcome before = best_;
    const auto goes_on = [&] { return !stopped_ && std::ssize(trials_) < budget; };
    search_by_simplex(
        corners,
        [&](const Steps& point) {
          if (const Trial* known = tried(point)) return known->error;
          if (!goes_on()) return kNoModel;
          Outcome outcome = attempt(point, /*cold=*/false);
          const double error = outcome.trial.error;
          if (outcome.beats(best_, effort_.least_gain)) best_ = std::move(outcome);
          return error;
        },
        goes_on);
    if (effort_.shared == 0 || stopped_ || best_.trial.values == before.trial.values) return;
    // The shared sweeps were made for other values. The gain must hold without them.
    SavedParameters old_sweeps = std::exchange(shared_, {});
    Outcome again = attempt(best_.point, /*cold=*/true);
    if (stopped_) return;
    const bool holds = again.beats(before, 0);
    best_ = std::move(holds ? again : before);
    if (!holds) shared_ = std::move(old_sweeps);
  }

  // Doubles the rank for as long as that pays, at once or under a higher penalty.
  void climb() {
    for (bool paid = tunes_rank(); paid && !stopped_;) {
      Steps point = best_.point;
      point[rank_] += 1;
      if (tried(point) != nullptr) return;
      SavedParameters old_sweeps = std::exchange(shared_, {});
      Outcome before = std::exchange(best_, attempt(point, /*cold=*/true));
      // Trials at the highest rank take too long for a second chance.
      const bool retries = !best_.beats(before, kWorthAnotherRank) &&
                           best_.trial.error < kNoModel &&
                           best_.trial.values[rank_] < kHighestTunedRank;
      for (std::size_t k = 0; k < knobs_.size() && retries; ++k) {
        if (knobs_[k].follows_rank) move_along(k, knobs_[k].step > 1 ? 1 : -1);
      }
      paid = best_.beats(before, kWorthAnotherRank);
      if (paid) continue;
      best_ = std::move(before);
      shared_ = std::move(old_sweeps);
    }
  }

  // Tries each halving of the rank, as one that overfits can be as bad as half of it.
  void descend() {
    for (Steps point = best_.point; tunes_rank() && !stopped_ && values_at(point)[rank_] > 1;) {
      point[rank_] -= 1;
      if (tried(point) != nullptr) continue;
      Outcome lower = attempt(point, /*cold=*/true);
      if (lower.beats(best_, kWorthALowerRank)) best_ = std::move(lower);
    }
  }

  // Moves for as long as that helps, and says whether it did.
  bool move_along(std::size_t k, int steps) {
    bool moved = false;
    while (may_try() && improves(k, steps)) moved = true;
    return moved;
  }

  bool improves(std::size_t k, int steps) {
    Steps point = best_.point;
    point[k] += steps;
    if (tried(point) != nullptr) return false;
    Outcome outcome = attempt(point, /*cold=*/false);
    if (!outcome.beats(best_, effort_.least_gain)) return false;
    best_ = std::move(outcome);
    return true;
  }

  Index most_trials() const {
    // Scoring takes about a sweep, and what is left of two fits goes to holding rows out.
    if (!plan_.tune) return (9 * plan_.sweeps / 5 - effort_.shared) / (effort_.own + 1);
    const Index climbing = tunes_rank() ? 2 * kTrialsPerKnob : 0;
    return kTrialsPerKnob * std::ssize(knobs_) + climbing;
  }

  bool may_try() const {
    return !stopped_ && std::ssize(trials_) < most_trials() &&
           (plan_.tune || !stop_.late(reserve_));
  }

  // Also sets the knobs.
  std::vector<float> values_at(const Steps& point) const {
    std::vector<float> values(knobs_.size());
    for (std::size_t k = 0; k < knobs_.size(); ++k) {
      values[k] = set_knob(knobs_[k], value_at(knobs_[k], point[k]));
    }
    return values;
  }

  const Trial* tried(const Steps& point) const {
    const auto known = std::ranges::find(trials_, values_at(point), &Trial::values);
    return known == trials_.end() ? nullptr : &*known;
  }

  void show_progress() const {
    const Index done = std::min(std::ssize(trials_), most_trials());
    report(context_, {plan_.tune ? "tuning" : "choosing defaults", done, most_trials()});
  }

  // A cold one makes new shared sweeps. The first trial always gives a model, so only the time
  // limit cuts it short.
  Outcome attempt(const Steps& point, bool cold) {
    constexpr double kSafetyFactor = 1.5;
    Outcome outcome{point, {values_at(point), kNoModel}};
    const bool first = trials_.empty();
    const bool new_rank = !first && cold && outcome.trial.values != best_.trial.values;
    if (!first) stop_.cancels_within = reserve_;
    if (cold) shared_.clear();
    try {
      // Every process then catches what any has thrown.
      team_of(context_).together([&] {
        show_progress();
        measure(outcome, cold);
      });
    } catch (const Diverged&) {
      outcome.trial.error = kNoModel;
    } catch (const OutOfMemory&) {
      if (!new_rank) throw;
    } catch (const Cancelled&) {
      if (!plan_.tune) throw;
      stopped_ = true;
      outcome.trial.error = kNoModel;
    }
    stop_.cancels_within.reset();
    if (stopped_) return outcome;
    if (std::isnan(outcome.trial.error)) outcome.trial.error = kNoModel;
    if (!outcome.trial.dropped && outcome.trial.error < least_error_) {
      least_error_ = outcome.trial.error;
      reserve_ = kSafetyFactor * outcome.fit_seconds;
    }
    const auto known = std::ranges::find(trials_, outcome.trial.values, &Trial::values);
    (known == trials_.end() ? trials_.emplace_back() : *known) = outcome.trial;
    return outcome;
  }

  void measure(Outcome& outcome, bool cold) {
    constexpr double kHopelessLoss = 1e-3;
    constexpr double kMoreForAllRows = 1.1;
    Queue& queue = queue_of(context_);
    const Run trial = start_trial_();
    if (!trial.trainer) {
      const Stopwatch clock;
      outcome.trial.error = trial.error();
      outcome.fit_seconds = kMoreForAllRows * clock.seconds();
      return;
    }
    const auto sweep = [&](int count) {
      const Stopwatch clock;
      const auto ends = [&](int /*done*/) {
        show_progress();
        return trials_.empty() && stop_.late();
      };
      if (count == 0 || (outcome.sweeps > 0 && trials_.empty() && stop_.late())) return;
      const int done =
          train(context_, *trial.trainer, {.sweeps = count, .report_progress = false, .ends = ends})
              .sweeps;
      outcome.sweeps += done;
      outcome.fit_seconds = kMoreForAllRows * clock.seconds() * plan_.sweeps / done;
    };
    if (cold || shared_.empty()) {
      sweep(effort_.shared);
      if (cold && effort_.shared > 0) shared_ = saved_parameters(queue, *trial.trainer);
    } else {
      restore_parameters(queue, shared_, *trial.trainer);
      outcome.sweeps = effort_.shared;
    }
    if (effort_.early > 0) {
      sweep(effort_.early);
      outcome.early_error = trial.error();
      outcome.trial.dropped =
          !cold && outcome.early_error > best_.early_error * (1 + kHopelessLoss);
      if (outcome.trial.dropped) {
        outcome.trial.error = outcome.early_error;
        return;
      }
    }
    sweep(effort_.own - effort_.early);
    outcome.trial.error = trial.error();
    if (plan_.tune && plan_.resumable && (cold || outcome.beats(best_, effort_.least_gain))) {
      outcome.parameters = saved_parameters(queue, *trial.trainer);
    }
  }

  Context& context_;
  Knobs knobs_;
  const SearchPlan& plan_;
  const TrialRuns& start_trial_;
  EarlyStop& stop_;
  Effort effort_;
  std::size_t rank_;  // Its place among the knobs, which is past them if it was given.
  std::vector<Trial> trials_;
  Outcome best_;
  SavedParameters shared_;
  double least_error_ = kNoModel;
  double reserve_ = 0;  // The seconds to leave for a whole fit of the trial with that error.
  bool stopped_ = false;
};

}  // namespace

Knob rank_knob(std::optional<int>& rank, int usual, int most) {
  return {.name = "rank",
          .value = &rank,
          .start = [=] { return usual; },
          .low = 1,
          .high = static_cast<double>(std::clamp(most, 1, kHighestTunedRank))};
}

void fill_defaults(const Knobs& knobs) {
  for (const Knob& knob : knobs) {
    if (knob.unset()) set_knob(knob, knob.start());
  }
}

void restore_parameters(Queue& queue, const SavedParameters& saved, const Trainer& trainer) {
  for (std::size_t i = 0; const Span<float> array : trainer.parameters()) {
    upload(queue, saved[i++], array);
  }
}

Found search_knobs(Context& context, const Knobs& knobs, const SearchPlan& plan,
                   const TrialRuns& start_trial, EarlyStop& stop) {
  for (const Knob& knob : knobs) {
    if (!plan.tune && is_rank(knob)) fill_defaults({knob});
  }
  Knobs unset;
  std::ranges::copy_if(knobs, std::back_inserter(unset), &Knob::unset);
  if (plan.tune) stop.take_over_monitor();
  return KnobSearch(context, std::move(unset), plan, start_trial, stop).run();
}

}  // namespace tare::detail
