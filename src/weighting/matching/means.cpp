#include <cmath>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "histogram/features.hpp"
#include "weighting/matching/features.hpp"
#include "weighting/matching/model.hpp"
#include "weighting/matching/problem.hpp"
#include "weighting/matching/scoring.hpp"

namespace tare {
namespace detail {
namespace {

using kernels::StoredScores;

// Matching on features. The last of them is 1, so its moment is the total.
class MeansProblem final : public MatchingProblem {
 public:
  MeansProblem(Context& context, FeatureEncoder encoder, const Table& source, const Table& wanted,
               View<float> target_weights, const MatchOptions& match_options)
      : MatchingProblem(context, checked_rows(context, source, "source"), match_options),
        encoder_(std::move(encoder)),
        features_(rows, encode(context, encoder_, source), warnings_) {
    const WeightedRows others(checked_rows(context, wanted, "target"), target_weights,
                              "target weight");
    target = DeviceFeatures(others, encode(context, encoder_, wanted), warnings_)
                 .weighted_means(others.base);
    scale.assign(target.size(), 1);
    int first = 0;
    for (const EncodedColumn& column : encoder_.columns) {
      blocks.push_back({column.name, first, column.width()});
      first += column.width();
      out_of_range_.push_back(range_in_words(column, blocks.back()));
    }
  }

  bool binned() const override { return false; }

  void require_reachable(std::size_t block) const override {
    if (!out_of_range_[block].empty()) throw Infeasible(out_of_range_[block]);
  }

  Matching result(const DualSolution& solution) const {
    Matching result;
    result.warnings = warnings_;
    for (const std::string& words : out_of_range_) {
      if (!words.empty()) result.warnings.push_back(words);
    }
    const double factor = finish(solution, result);
    const std::vector<double> before = features_.weighted_means(rows.base);
    const std::vector<double> after = features_.weighted_means(result.weights);
    for (const std::string& name : encoder_.names()) {
      const std::size_t i = result.balance.size();
      result.balance.push_back(
          {name, std::abs(before[i] - target[i]), std::abs(after[i] - target[i])});
    }
    result.model = publish({.rule = rule,
                            .has_base = rows.weighted,
                            .factor = factor,
                            .encoder = encoder_,
                            .duals = solution.duals});
    return result;
  }

 private:
  // Says so if one of the column's target means lies outside the source's values.
  std::string range_in_words(const EncodedColumn& column, const MomentBlock& block) const {
    for (int i = block.first; i < block.first + block.count; ++i) {
      const kernels::Extent extent = features_.extent(i);
      if (target[i] >= extent.low - 1e-7 && target[i] <= extent.high + 1e-7) continue;
      const bool number = !column.categorical && i == block.first;
      const auto restore = [&](double value) {
        const double original = number ? column.mean + column.deviation * value : value;
        return std::abs(original) < 1e-6 * column.deviation ? 0 : original;
      };
      return fmt::format(
          "the target's mean of '{}' is {:.6g}, outside the source's range of {:.6g} "
          "to {:.6g}, so no weights reach it",
          encoder_.names()[i], restore(target[i]), restore(extent.low), restore(extent.high));
    }
    return "";
  }

  PassMoments pass(std::span<const double> duals, bool /*coarse*/) const override {
    Queue& queue = rows.queue;
    const Buffer<double> device_duals = upload(queue, duals);
    const auto means = kernels::zeros<double>(queue, device_duals.size());
    double dual = 0;
    PassArrays arrays = features_.arrays();
    arrays.emplace_back(rows.base);
    const auto add = [&](const RowChunk& chunk) {
      const Buffer<double> values = features_.scores(queue, chunk, device_duals).storage;
      dual +=
          reduce(queue, chunk.size(), kernels::ScoresToWeights{rows.rule_in(chunk, rule), values});
      features_.add_means(chunk, values, means);
    };
    rows.in_chunks(arrays, add, DeviceFeatures::kScratch);
    rows.team.combine(queue, means);
    return {download(queue, means), rows.team.sum(dual) / static_cast<double>(rows.total())};
  }

  std::vector<double> curvature(std::span<const double> duals) const override {
    Queue& queue = rows.queue;
    const auto moments = kernels::zeros<double>(queue, std::ssize(duals) * std::ssize(duals));
    const auto add = [&](const RowChunk& chunk, const StoredScores& scores,
                         const kernels::WeightRule& local) {
      const Buffer<float> curvatures(queue, chunk.size());
      reduce(queue, chunk.size(),
             kernels::WriteCurvatures<StoredScores>{scores, local, curvatures});
      features_.add_second_moments(chunk, curvatures, moments);
    };
    with_scores(rows, features_, duals, rule, {}, add, sizeof(float));
    rows.team.combine(queue, moments);
    return download(queue, moments);
  }

  kernels::ScoreTotals score_totals(std::span<const double> duals) const override {
    return sum_scores(rows, features_, duals, rule);
  }

  void write_weights(std::span<const double> duals, double factor, const RowBuffer<float>& weights,
                     const RowBuffer<float>& multipliers) const override {
    write_scored_weights(rows, features_, duals, rule, factor, weights, multipliers);
  }

  FeatureEncoder encoder_;
  std::vector<std::string> warnings_;
  DeviceFeatures features_;
  std::vector<std::string> out_of_range_;  // For each block; empty if it is in range.
};

}  // namespace
}  // namespace detail

Matching match_means(Context& context, const Table& source, const Table& target,
                     const MatchOptions& options, const FeatureOptions& features,
                     View<float> target_weights) {
  using namespace detail;
  return team_of(context).together([&] {
    checked_rows(context, source, "source");
    checked_rows(context, target, "target");
    require(!options.drop_unreachable, "`drop_unreachable` applies to histograms, not to means");
    MeansProblem problem(context, fit_encoder(context, {source, target}, features), source, target,
                         target_weights, options);
    const double exact = std::numeric_limits<double>::infinity();
    return problem.result(
        solve_penalized(problem, problem.per_block(options.lambda, exact, "lambda")));
  });
}

}  // namespace tare
