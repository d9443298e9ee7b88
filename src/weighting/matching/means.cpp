#include "weighting/matching/means.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <unordered_set>

#include <fmt/format.h>

#include "data/column_index.hpp"
#include "histogram/features.hpp"
#include "parallel/device_arrays.hpp"
#include "weighting/matching/features.hpp"
#include "weighting/matching/histograms.hpp"

namespace tare {
namespace detail {
namespace {

// The moments are those of the bins, if there are any, and then those of the features. The last
// feature is 1, so its moment is the total.
class MeansProblem final : public HistogramProblem {
 public:
  MeansProblem(Context& context, const Table& source, const MatchTargets& targets,
               const MatchOptions& match_options)
      : HistogramProblem(context, checked_rows(context, source, "source"), targets.coordinates,
                         match_options),
        encoder_(targets.encoder),
        features_(rows, encode(context, encoder_, source), unmet_, columns_) {
    target.insert(target.end(), targets.means.begin(), targets.means.end());
    target.push_back(1);
    scale.resize(target.size(), 1);
    std::ranges::copy(features_.weighted_means(rows.base), std::back_inserter(unweighted));
    for (const Coordinate& coordinate : coordinates) binned_.insert(coordinate.name());
    int first = first_feature_;
    for (const EncodedColumn& column : encoder_.columns) {
      using enum MomentBlock::Kind;
      blocks.push_back({column.name, first, column.width(), column.categorical ? levels : number});
      for (int i = first; i < first + column.width(); ++i) {
        // The column's bins match the share of its missing cells.
        const bool repeats_a_bin =
            !column.categorical && i > first && binned_.contains(column.name);
        if (repeats_a_bin) scale[i] = 0;
        out_of_range_.push_back(repeats_a_bin ? "" : range_in_words(column, i, i == first));
      }
      first += column.width();
    }
  }

  void require_reachable(std::size_t block) const override {
    if (blocks[block].binned()) return HistogramProblem::require_reachable(block);
    if (const std::string words = first_out_of_range(block); !words.empty())
      throw Infeasible(words);
  }

 private:
  // Chasing a mean that is out of range puts all weight on one row, where bins spread it.
  bool is_futile(std::size_t block) const override {
    if (blocks[block].binned()) return HistogramProblem::is_futile(block);
    return binned_.contains(blocks[block].name) && !first_out_of_range(block).empty();
  }

  std::string label(std::size_t block, int moment) const override {
    if (blocks[block].binned()) return HistogramProblem::label(block, moment);
    return names_[moment - first_feature_];
  }

  void add_warnings(Matching& result) const override {
    HistogramProblem::add_warnings(result);
    for (std::size_t b = coordinates.size(); b < blocks.size(); ++b) {
      if (const std::string words = first_out_of_range(b); !words.empty()) {
        result.warnings.push_back(words);
      }
    }
  }

  void describe(const DualSolution& solution, Matching& result,
                MatchingModelState& model) override {
    HistogramProblem::describe(solution, result, model);
    const std::vector<double> after = features_.weighted_means(result.weights);
    for (std::size_t k = 0; k < names_.size(); ++k) {
      const std::size_t i = first_feature_ + k;
      result.balance.push_back(
          {names_[k], std::abs(unweighted[i] - target[i]), std::abs(after[k] - target[i])});
    }
    model.encoder = encoder_;
  }

  // Says so if the target's mean of a feature lies outside the source's values.
  std::string range_in_words(const EncodedColumn& column, int moment, bool leads) const {
    const kernels::Extent extent = features_.extent(moment - first_feature_);
    if (target[moment] >= extent.low - 1e-7 && target[moment] <= extent.high + 1e-7) return "";
    const auto restore = [&](double value) {
      const bool number = !column.categorical && leads;
      const double original = number ? column.mean + column.deviation * value : value;
      return std::abs(original) < 1e-6 * column.deviation ? 0 : original;
    };
    return fmt::format(
        "the target's mean of '{}' is {:.6g}, outside the source's range of {:.6g} "
        "to {:.6g}, so no weights reach it",
        names_[moment - first_feature_], restore(target[moment]), restore(extent.low),
        restore(extent.high));
  }

  std::string first_out_of_range(std::size_t block) const {
    for (int i = blocks[block].first; i < blocks[block].first + blocks[block].count; ++i) {
      const std::string& words = out_of_range_[i - first_feature_];
      if (!words.empty() && !pooled.contains(i)) return words;
    }
    return "";
  }

  std::vector<double> means_of(Span<double> own_sums) const {
    sum_everywhere(rows.team, rows.queue, own_sums);
    std::vector<double> means = download(rows.queue, own_sums);
    for (double& mean : means) mean /= static_cast<double>(rows.total());
    return means;
  }

  PassMoments pass(std::span<const double> duals, bool /*coarse*/) const override {
    Queue& queue = rows.queue;
    const Buffer<double> device_duals = upload(queue, duals);
    const auto sums = kernels::zeros<double>(queue, device_duals.size());
    double dual = 0;
    PassArrays arrays = features_.arrays();
    arrays.emplace_back(rows.base);
    const auto add = [&](const RowChunk& chunk) {
      const Buffer<double> values = features_.scores(queue, chunk, device_duals).storage;
      dual +=
          reduce(queue, chunk.size(), kernels::ScoresToWeights{rows.rule_in(chunk, rule), values});
      features_.add_sums(chunk, values, sums);
    };
    rows.in_chunks(arrays, add, DeviceFeatures::kScratch);
    return {means_of(sums), rows.team.sum(dual) / static_cast<double>(rows.total())};
  }

  std::vector<double> curvature(std::span<const double> duals) const override {
    const Curvatures curvatures = curvatures_at(rows, features_, duals, rule);
    const Index size = std::ssize(duals);
    const Index width = size - first_feature_;
    const auto sums = kernels::zeros<double>(rows.queue, size * width);
    PassArrays arrays = features_.arrays();
    arrays.push_back(updated(curvatures.values));
    rows.in_chunks(arrays, [&](const RowChunk& chunk) {
      const Span<float> values = chunk[curvatures.values];
      // The bins' tables sum integers. Summing the same ones here keeps the matrix semidefinite.
      if (!coordinates.empty()) {
        for_each(rows.queue, chunk.size(), kernels::RoundDown{values, curvatures.unit});
      }
      features_.add_products(chunk, values, sums);
    });
    const std::vector<double> products = means_of(sums);
    std::vector<double> matrix = bin_jacobian(curvatures, size);
    for (Index i = 0; i < size; ++i) {
      for (Index j = first_feature_; j < size; ++j) {
        matrix[i * size + j] = matrix[j * size + i] = products[i * width + j - first_feature_];
      }
    }
    return matrix;
  }

  std::vector<double> row_features() const override {
    std::vector<double> cells = HistogramProblem::row_features();
    const std::vector<double> values = features_.values().to_vector();
    const Index size = std::ssize(target);
    const Index width = size - first_feature_;
    for (Index row = 0; row < rows.size(); ++row) {
      std::copy_n(&values[row * width], width, &cells[row * size + first_feature_]);
    }
    return cells;
  }

  std::vector<float> row_curvatures(std::span<const double> duals) const override {
    return curvatures_at(rows, features_, duals, rule).values.to_vector();
  }

  kernels::ScoreTotals score_totals(std::span<const double> duals) const override {
    return sum_scores(rows, features_, duals, rule);
  }

  void write_weights(std::span<const double> duals, double factor, const RowBuffer<float>& weights,
                     const RowBuffer<float>& multipliers) const override {
    write_scored_weights(rows, features_, duals, rule, factor, weights, multipliers);
  }

  const FeatureEncoder& encoder_;
  std::vector<std::string> unmet_;  // Only gaps under a known mean, which are no part of it.
  DeviceFeatures features_;
  int first_feature_ = columns_.bin_count();
  std::vector<std::string> names_ = encoder_.names();
  std::unordered_set<std::string_view> binned_;
  std::vector<std::string> out_of_range_;  // For each feature; empty if it is in range.
};

}  // namespace

std::vector<double> feature_means(Context& context, const FeatureEncoder& encoder,
                                  const Table& target, View<float> target_weights) {
  const WeightedRows rows(checked_rows(context, target, "target"), target_weights, "target weight");
  std::vector<std::string> unused;
  std::vector<double> means =
      DeviceFeatures(rows, encode(context, encoder, target), unused).weighted_means(rows.base);
  means.pop_back();
  return means;
}

MatchTargets means_of(Context& context, const Table& source, const Table& target,
                      const FeatureOptions& features, View<float> target_weights) {
  MatchTargets targets{.encoder = fit_encoder(context, {source, target}, features)};
  const Team team = team_of(context);
  const bool stated = team.sum(target.rows()) == 1;
  const ColumnIndex index(target);
  for (EncodedColumn& column : targets.encoder.columns) {
    if (!stated || column.categorical || !column.marks_missing) continue;
    // A stated mean says nothing of missing cells, and as that mean they drop out of its equation.
    const double mean = team.gather(index.at(column.name).numbers).front();
    column.marks_missing = std::isnan(mean);
    if (!column.marks_missing) column.fill = mean;
  }
  targets.means = feature_means(context, targets.encoder, target, target_weights);
  return targets;
}

Matching match_jointly(Context& context, const Table& source, const MatchTargets& targets,
                       const MatchOptions& options, double largest_dual) {
  if (targets.encoder.columns.empty() && !targets.coordinates.empty()) {
    return HistogramProblem(context, targets.coordinates, options).solve(HUGE_VAL, largest_dual);
  }
  return MeansProblem(context, source, targets, options).solve(HUGE_VAL, largest_dual);
}

}  // namespace detail

Matching match_means(Context& context, const Table& source, const Table& target,
                     const MatchOptions& options, const FeatureOptions& features,
                     View<float> target_weights) {
  using namespace detail;
  return team_of(context).together([&] {
    checked_rows(context, source, "source");
    checked_rows(context, target, "target");
    require(!options.drop_unreachable, "`drop_unreachable` applies to histograms, not to means");
    return match_jointly(context, source,
                         means_of(context, source, target, features, target_weights), options);
  });
}

}  // namespace tare
