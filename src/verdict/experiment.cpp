#include "verdict/experiment.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "tare/matching.hpp"

#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "data/hold_out.hpp"
#include "parallel/team.hpp"
#include "runtime/random.hpp"

namespace tare::detail {
namespace {

constexpr double kRatioStrength = 100;

template <class T>
std::vector<T> picked(const std::vector<T>& values, const std::vector<std::size_t>& rows) {
  std::vector<T> picks(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) picks[i] = values[rows[i]];
  return picks;
}

std::vector<float> host_weights(Context& context, View<float> weights, Index rows,
                                std::string_view what) {
  checked_weights(queue_of(context), weights, rows, what);
  return weights.empty() ? std::vector<float>(rows, 1) : weights.to_vector();
}

std::vector<std::int32_t> clusters_of(const std::vector<std::int32_t>& given, Index rows) {
  if (!given.empty()) {
    require(std::ssize(given) == rows && std::ranges::min(given) >= 0,
            "the learner needs one cluster from 0 for each of the {} rows", rows);
    return given;
  }
  return count_up<std::int32_t>(rows);
}

// Folds of nearly equal size, which keep each cluster whole.
std::vector<RowMask> make_folds(const Learner& learner, Index rows,
                                const ValidateOptions& options) {
  if (!learner.held_out.empty()) {
    require(std::ssize(learner.held_out) == rows,
            "the learner marks {} rows, but the source has {}", learner.held_out.size(), rows);
    return {learner.held_out};
  }
  const std::vector<std::int32_t> clusters = clusters_of(learner.source_clusters, rows);
  require(std::ranges::max(clusters) + 1 >= options.folds,
          "the source has too few rows for {} folds", options.folds);
  return HoldOut::folds(clusters, options.folds, options.seed);
}

std::vector<float> training_weights(std::vector<float> weights, const RowMask& held_out) {
  for (std::size_t row = 0; row < held_out.size(); ++row) {
    if (held_out[row] != 0) weights[row] = 0;
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (total <= 0) throw Infeasible("no weight is left on the rows to train on");
  const auto kept = held_out.empty() ? std::ssize(weights) : std::ranges::count(held_out, 0);
  for (float& weight : weights)
    weight = static_cast<float>(weight * (static_cast<double>(kept) / total));
  return weights;
}

}  // namespace

Experiment::Experiment(Context& context, const Coordinates& shift, const Learner& learner,
                       const ValidateOptions& options)
    : learner_(learner), scores_target_(learner.scores_target && !options.ignore_target_labels) {
  const Index rows = shift.front().source_bins().size();
  folds_ = scores_target_ ? std::vector<RowMask>(1) : make_folds(learner, rows, options);
  base_ = host_weights(context, options.base_weights, rows, "base weight");
  for (int repeat = 0; repeat < (learner.seeded ? options.repeats : 1); ++repeat) {
    baseline_.push_back(losses(base_, {}, repeat));
  }
  for (std::size_t row = 0; row < baseline_.front().size(); ++row) {
    if (!std::isnan(baseline_.front()[row])) scored_.push_back(row);
  }
  require(!scored_.empty(), "there is no row that the learner can score");
  describe_rows(context, shift, options);
}

std::vector<double> Experiment::losses(const std::vector<float>& weights,
                                       const LogWeighting& weighting, int repeat) const {
  const auto train = [&](const RowMask& held_out) {
    return learner_.losses({training_weights(weights, held_out), held_out,
                            static_cast<std::uint64_t>(repeat), weighting});
  };
  if (scores_target_) return train({});
  std::vector<double> all(weights.size(), std::numeric_limits<double>::quiet_NaN());
  for (const RowMask& fold : folds_) {
    const std::vector<double> of_fold = train(fold);
    const auto expected = std::ssize(fold) - std::ranges::count(fold, 0);
    require(std::ssize(of_fold) == expected, "the learner gave {} losses for {} held-out rows",
            of_fold.size(), expected);
    auto next = of_fold.begin();
    for (std::size_t row = 0; row < all.size(); ++row) {
      if (fold[row] != 0) all[row] = *next++;
    }
  }
  return all;
}

void Experiment::describe_rows(Context& context, const Coordinates& shift,
                               const ValidateOptions& options) {
  const Index rows = std::ssize(baseline_.front());
  std::vector<float> ratios;
  if (scores_target_) {
    ratios = host_weights(context, options.target_weights, rows, "target weight");
  } else {
    // It is the scored rows that must resemble the target, and a user's latest are no sample of
    // the log. So the other rows get no weight in this matching.
    std::vector<float> scored_base(rows);
    for (const std::size_t row : scored_) scored_base[row] = base_[row];
    ratios = soft_match(context, shift, {.lambda = {kRatioStrength}, .base_weights = scored_base})
                 .weights.to_vector();
    rows_.target_size = shift.front().target_size();
    for (const Coordinate& coordinate : shift) {
      rows_.bins.push_back(picked(coordinate.source_bins().to_vector(), scored_));
    }
  }
  rows_.clusters = picked(
      clusters_of(scores_target_ ? learner_.target_clusters : learner_.source_clusters, rows),
      scored_);
  std::vector<double> sizes(std::ranges::max(rows_.clusters) + 1);
  for (const std::int32_t cluster : rows_.clusters) ++sizes[cluster];
  const kernels::Random coin = kernels::Random(options.seed).stream(1);
  for (std::size_t i = 0; i < scored_.size(); ++i) {
    const std::int32_t cluster = rows_.clusters[i];
    rows_.ratios.push_back(ratios[scored_[i]] / (learner_.per_cluster ? sizes[cluster] : 1));
    rows_.halves.push_back(coin.bits(cluster) % 2);
  }
  require(std::ranges::max(rows_.ratios) > 0, "every row that can be scored has weight 0");
}

Differences Experiment::compare(const std::vector<float>& weights,
                                const LogWeighting& weighting) const {
  require(learner_.takes_weighting || !weighting.any(),
          "a candidate has weights for the sides of a factorization, and this learner is none");
  Differences differences;
  for (int repeat = 0; repeat < std::ssize(baseline_); ++repeat) {
    const std::vector<double> weighted = losses(weights, weighting, repeat);
    require(weighted.size() == baseline_[repeat].size(), "the learner's number of losses changed");
    std::vector<float>& of_seed = differences.emplace_back();
    for (const std::size_t row : scored_) {
      of_seed.push_back(static_cast<float>(weighted[row] - baseline_[repeat][row]));
      require(std::isfinite(of_seed.back()), "the learner's loss on row {} is not finite", row + 1);
    }
  }
  return differences;
}

std::vector<float> Experiment::target_half(Half half) const {
  std::vector<float> weights(baseline_.front().size());
  for (std::size_t i = 0; i < scored_.size(); ++i) {
    if (rows_.halves[i] == static_cast<int>(half)) {
      weights[scored_[i]] = static_cast<float>(rows_.ratios[i]);
    }
  }
  if (std::ranges::max(weights) == 0) throw Infeasible("the target is too small to cut in two");
  return weights;
}

double Experiment::baseline_loss() const {
  double sum = 0;
  double mass = 0;
  for (const std::vector<double>& of_seed : baseline_) {
    for (std::size_t i = 0; i < scored_.size(); ++i) {
      sum += rows_.ratios[i] * of_seed[scored_[i]];
      mass += rows_.ratios[i];
    }
  }
  return sum / mass;
}

}  // namespace tare::detail
