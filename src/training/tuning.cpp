#include "training/tuning.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>
#include <valarray>

#include "tare/error.hpp"

#include "core/device.hpp"
#include "core/rounding.hpp"

namespace tare::detail {
namespace {

constexpr int kTrialsPerKnob = 12;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// For each knob, how many of its steps from its default.
using Point = std::valarray<double>;

struct Vertex {
  Point point;
  double error;
};

float value_at(const Knob& knob, double steps) {
  const double value = knob.scale == Knob::Scale::ratio ? knob.start() * std::pow(knob.step, steps)
                                                        : knob.start() + knob.step * steps;
  return static_cast<float>(std::clamp(three_digits(value), knob.low, knob.high));
}

// Runs trials, but none twice, and keeps their record.
class Trials {
 public:
  Trials(Context& context, const Knobs& knobs, const std::function<double()>& error)
      : context_(context), knobs_(knobs), error_(error) {}

  bool exhausted() const { return std::ssize(trials_) >= budget(); }
  const std::vector<Trial>& record() const { return trials_; }

  Vertex at(const Point& point) {
    Trial trial{.error = kInfinity};
    for (std::size_t i = 0; i < knobs_.size(); ++i) {
      trial.values.push_back(knobs_[i].value->emplace(value_at(knobs_[i], point[i])));
    }
    const auto known = std::ranges::find(trials_, trial.values, &Trial::values);
    if (known != trials_.end()) return {point, known->error};
    if (exhausted()) return {point, kInfinity};
    trial.error = measure();
    trials_.push_back(trial);
    report(context_, {"tuning", std::ssize(trials_), budget()});
    return {point, trial.error};
  }

 private:
  Index budget() const { return kTrialsPerKnob * std::ssize(knobs_); }

  double measure() const {
    try {
      const double error = error_();
      return std::isnan(error) ? kInfinity : error;
    } catch (const Diverged&) {
      return kInfinity;
    }
  }

  Context& context_;
  const Knobs& knobs_;
  const std::function<double()>& error_;
  std::vector<Trial> trials_;
};

// One move of Nelder and Mead (1965), on a simplex sorted from best to worst.
void improve(std::vector<Vertex>& simplex, Trials& trials) {
  const std::size_t others = simplex.size() - 1;
  Point centre(0.0, others);
  for (std::size_t i = 0; i < others; ++i) centre += simplex[i].point / static_cast<double>(others);
  Vertex& worst = simplex.back();
  const Point away = centre - worst.point;

  const Vertex reflected = trials.at(centre + away);
  if (reflected.error < simplex.front().error) {
    worst = std::ranges::min(reflected, trials.at(centre + 2.0 * away), {}, &Vertex::error);
  } else if (reflected.error < simplex[others - 1].error) {
    worst = reflected;
  } else if (const Vertex nearer =
                 trials.at(centre + (reflected.error < worst.error ? 0.5 : -0.5) * away);
             nearer.error < std::min(reflected.error, worst.error)) {
    worst = nearer;
  } else {
    for (std::size_t i = 1; i <= others; ++i) {
      simplex[i] = trials.at(0.5 * (simplex[i].point + simplex.front().point));
    }
  }
}

bool has_converged(const std::vector<Vertex>& simplex) {
  constexpr double kFinestSteps = 0.1;
  return std::ranges::all_of(simplex, [&](const Vertex& vertex) {
    return Point(std::abs(vertex.point - simplex.front().point)).max() < kFinestSteps;
  });
}

}  // namespace

void fill_defaults(const Knobs& knobs) {
  for (const Knob& knob : knobs) {
    if (knob.unset()) *knob.value = static_cast<float>(knob.start());
  }
}

Tuning tune(Context& context, const Knobs& knobs, const std::function<double()>& error) {
  Knobs unset;
  std::ranges::copy_if(knobs, std::back_inserter(unset), &Knob::unset);
  if (unset.empty()) return {};

  Trials trials(context, unset, error);
  std::vector<Vertex> simplex{trials.at(Point(0.0, unset.size()))};
  for (std::size_t i = 0; i < unset.size(); ++i) {
    Point point(0.0, unset.size());
    point[i] = unset[i].start() < unset[i].high ? 1 : -1;
    simplex.push_back(trials.at(point));
  }
  // A move can land on values that were tried before, so the trials alone would not bound them.
  const std::size_t most_moves = unset.size() * 4 * kTrialsPerKnob;
  for (std::size_t move = 0; move < most_moves && !trials.exhausted(); ++move) {
    std::ranges::stable_sort(simplex, {}, &Vertex::error);
    if (has_converged(simplex)) break;
    improve(simplex, trials);
  }

  Tuning tuning{.best = std::ranges::min(trials.record(), {}, &Trial::error),
                .trials = trials.record()};
  for (std::size_t i = 0; i < unset.size(); ++i) {
    tuning.names.emplace_back(unset[i].name);
    *unset[i].value = tuning.best.values[i];
  }
  return tuning;
}

}  // namespace tare::detail
