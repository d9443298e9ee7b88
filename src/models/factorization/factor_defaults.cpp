#include "models/factorization/factor_defaults.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/numbers.hpp"
#include "models/factorization/pu_defaults.hpp"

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

template <class Options>
Knobs with_rank(Knobs knobs, Options& used, const TrainingLog& log) {
  const Entries& entries = log.entries;
  knobs.push_back(
      rank_knob(used.rank.given, used.rank, std::min(entries.user_count, entries.item_count)));
  return knobs;
}

// Nothing but a trial tells how much a graph says about taste.
Knobs with_graph(Knobs knobs, GraphRegularization& graph, const std::function<double()>& usual) {
  if (!graph.any()) return knobs;
  knobs.push_back({.name = "graph.strength",
                   .value = &graph.strength,
                   .start = usual,
                   .step = 3,
                   .searched = true});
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
          {.name = "l2", .value = &used.l2, .start = l2, .step = 1.4, .follows_rank = true},
          {"bias_l2", &used.bias_l2, [] { return 3; }, 2}};
}

}  // namespace

Knobs knobs_of(MfOptions& used, const TrainingLog& log, const GraphTerms& /*graphs*/) {
  return with_rank(
      with_graph(rating_knobs(used, log, 4.5), used.graph, [&] { return log.deviation; }), used,
      log);
}

Knobs knobs_of(SvdppOptions& used, const TrainingLog& log, const GraphTerms& /*graphs*/) {
  const auto implicit_l2 = [&] {
    return typical_penalty(log, used.l2.value_or(0), used.l2_exponent.value_or(0));
  };
  Knobs knobs = rating_knobs(used, log, 5.5);
  knobs.push_back({"implicit_l2", &used.implicit_l2, implicit_l2, 2});
  return with_rank(knobs, used, log);
}

// Scaling every confidence scales alpha and the penalties with them, and leaves the model as it is.
Knobs knobs_of(PuOptions& used, const TrainingLog& log, const GraphTerms& graphs) {
  const PairStatistics pairs{static_cast<double>(log.entries.user_count),
                             static_cast<double>(log.entries.item_count),
                             std::round(log.weight / log.mean_weight), log.mean_weight};
  const auto l2 = [&used, pairs] {
    return pairs.l2(used.alpha.value_or(0), used.l2_exponent.value_or(1));
  };
  // Values of alpha or l2 that the caller found suit the confidences as they are.
  const double power = used.alpha || used.l2 ? 0 : usual_item_power(log.item_counts);
  // A graph adds a tenth to the penalty that a row has anyway.
  const auto strength = [&used, &graphs, pairs] {
    double least = std::numeric_limits<double>::infinity();
    for (const bool users : {true, false}) {
      const double penalty = pairs.row_penalty(users, used.alpha.value_or(0), used.l2.value_or(0),
                                               used.l2_exponent.value_or(1));
      if (graphs.mean_pull(users) > 0)
        least = std::min(least, 0.1 * penalty / graphs.mean_pull(users));
    }
    return std::isfinite(least) ? three_digits(least) : 0;
  };
  const Knobs knobs{
      {.name = "alpha", .value = &used.alpha, .start = [=] { return pairs.alpha(); }, .step = 2.5},
      exponent_knob(used.l2_exponent, 1),
      {.name = "l2", .value = &used.l2, .start = l2, .step = 1.6, .follows_rank = true},
      {"item_power", &used.item_power, [=] { return power; }, -0.15, Knob::Scale::linear, -1, 1}};
  return with_rank(with_graph(knobs, used.graph, strength), used, log);
}

}  // namespace tare::detail
