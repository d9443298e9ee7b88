#include "models/factorization/factor_defaults.hpp"

#include <algorithm>
#include <cmath>

namespace tare::detail {
namespace {

double cells_of(const TrainingLog& log) {
  return static_cast<double>(log.entries.user_count) * log.entries.item_count;
}

// The penalty on a typical row of ratings: the geometric mean of the mean user's and the mean
// item's.
double typical_penalty(const TrainingLog& log, double l2, double exponent) {
  return l2 * std::pow(std::max(log.weight / std::sqrt(cells_of(log)), 1.0), exponent);
}

Knob exponent_knob(std::optional<float>& exponent, double usual) {
  return {"l2_exponent", &exponent, [=] { return usual; }, 0.25, Knob::Scale::linear, 0, 1};
}

Knobs with_graph(Knobs knobs, GraphRegularization& graph, double usual) {
  if (graph.any()) knobs.push_back({"graph.strength", &graph.strength, [=] { return usual; }, 3});
  return knobs;
}

// Ratings k times as large want factors sqrt(k) times as large, and so k times the penalty.
template <class Options>
Knobs rating_knobs(Options& used, const TrainingLog& log, double l2_per_deviation) {
  constexpr double kUsualExponent = 0.25;
  const auto l2 = [&used, &log, l2_per_deviation] {
    return typical_penalty(log, l2_per_deviation * log.deviation,
                           kUsualExponent - used.l2_exponent.value_or(0));
  };
  return {exponent_knob(used.l2_exponent, kUsualExponent),
          {"l2", &used.l2, l2, 1.4},
          {"bias_l2", &used.bias_l2, [] { return 3; }, 2}};
}

}  // namespace

Knobs knobs_of(MfOptions& used, const TrainingLog& log) {
  return with_graph(rating_knobs(used, log, 4.5), used.graph, log.deviation);
}

Knobs knobs_of(SvdppOptions& used, const TrainingLog& log) {
  const auto implicit_l2 = [&] {
    return typical_penalty(log, used.l2.value_or(0), used.l2_exponent.value_or(0));
  };
  Knobs knobs = rating_knobs(used, log, 5.5);
  knobs.push_back({"implicit_l2", &used.implicit_l2, implicit_l2, 2});
  return knobs;
}

// Scaling every confidence scales alpha and the penalties with them, and leaves the model as it is.
Knobs knobs_of(PuOptions& used, const TrainingLog& log) {
  const auto l2 = [&] {
    const double cells = cells_of(log);
    const double typical_weight = (log.weight + used.alpha.value_or(0) * cells) / std::sqrt(cells);
    return 0.015 * std::pow(typical_weight, 1.0 - used.l2_exponent.value_or(1));
  };
  return with_graph({{"alpha", &used.alpha, [&] { return 0.03 * log.mean_weight; }, 2.5},
                     exponent_knob(used.l2_exponent, 1),
                     {"l2", &used.l2, l2, 1.6}},
                    used.graph, log.mean_weight);
}

}  // namespace tare::detail
