#include "weighting/survey/sample.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/checks.hpp"
#include "data/column_index.hpp"
#include "optim/convex.hpp"
#include "optim/symmetric.hpp"

namespace tare::detail {
namespace {

// The equations are solved by an eigendecomposition, which takes seconds at this size.
constexpr int kMostFeatures = 2048;
constexpr double kLargestWeight = 1e30;

// A table's features under a matching, numbered as its duals are. The last is always 1.
SparseMatrix matched_features(Context& context, const MatchingModelState& model,
                              const Table& table) {
  const RowStream rows(context, table.rows());
  const ColumnIndex index(table);
  std::vector<std::vector<Bin>> bins;
  std::vector<int> firsts = {0};
  for (const std::vector<BinRule>& rules : model.coordinates) {
    const auto bin = [&](const BinRule& rule) {
      return bin_column(rows, rule, index.at(rule.column));
    };
    bins.push_back(crossed_bins(rows, rules, bin).to_vector());
    firsts.push_back(firsts.back() + crossed_count(rules) + 1);
  }
  const FeatureMatrix dense = encode(context, model.encoder, table);
  const int total = firsts.back() + dense.columns;
  return sparse_by_rows(table.rows(), total + 1, [&](Index i, const auto& add) {
    for (std::size_t c = 0; c < bins.size(); ++c) {
      add(bins[c][i] == kernels::kNoBin ? firsts[c + 1] - 1 : firsts[c] + bins[c][i], 1);
    }
    for (int j = 0; j < dense.columns; ++j) {
      const float value = dense.values[i * dense.columns + j];
      if (value != 0) add(firsts.back() + j, value);
    }
    add(total, 1);
  });
}

SparseMatrix kept_columns(const SparseMatrix& all, const std::vector<std::int32_t>& kept,
                          int count) {
  return sparse_by_rows(all.rows(), count, [&](Index i, const auto& add) {
    for (Index e = all.offsets[i]; e < all.offsets[i + 1]; ++e) {
      if (kept[all.columns[e]] != kUnknown) add(kept[all.columns[e]], all.values[e]);
    }
  });
}

// sum weight(i) x_i x_i' over all shares. Each row's columns ascend.
std::vector<double> second_moments(const Team& team, const SparseMatrix& matrix,
                                   const std::function<double(Index)>& weight) {
  const Index width = matrix.column_count;
  std::vector<double> sums(width * width);
  for (Index i = 0; i + 1 < std::ssize(matrix.offsets); ++i) {
    const double factor = weight(i);
    const Index first = matrix.offsets[i];
    for (Index e = first; e < matrix.offsets[i + 1]; ++e) {
      double* row = &sums[matrix.columns[e] * width];
      const double scaled = factor * matrix.values[e];
      for (Index f = first; f <= e; ++f) row[matrix.columns[f]] += scaled * matrix.values[f];
    }
  }
  team.sum_each(sums);
  for (Index j = 0; j < width; ++j) {
    for (Index k = 0; k < j; ++k) sums[k * width + j] = sums[j * width + k];
  }
  return sums;
}

// sum share(i) (x_i - mean) (x_i - mean)'
std::vector<double> scatter(const Team& team, const SparseMatrix& matrix,
                            const std::vector<double>& mean,
                            const std::function<double(Index)>& share) {
  std::vector<double> cells = second_moments(team, matrix, share);
  const std::vector<double> sums = column_sums(team, matrix, share);
  double total = 0;
  for (Index i = 0; i + 1 < std::ssize(matrix.offsets); ++i) total += share(i);
  total = team.sum(total);
  for (std::size_t j = 0; j < mean.size(); ++j) {
    for (std::size_t k = 0; k < mean.size(); ++k) {
      cells[j * mean.size() + k] += (total * mean[j] - sums[j]) * mean[k] - mean[j] * sums[k];
    }
  }
  return cells;
}

// A positive semidefinite matrix to a power. Eigenvalues that are only rounding stay 0.
std::vector<double> symmetric_power(const std::vector<double>& cells, int size, double power) {
  if (size == 0) return {};
  const Spectrum spectrum = spectrum_of(cells, size);
  std::vector<double> values = spectrum.values;
  const double least = 1e-11 * values.back();
  for (double& value : values) value = value > least ? std::pow(value, power) : 0;
  const MatrixXd result = with_eigenvalues(spectrum, values);
  return {result.data(), result.data() + result.size()};
}

kernels::CalibratedRow calibrated_row(const MatchingModelState& model, double base, double score,
                                      float weight) {
  const kernels::WeightRule& rule = model.rule;
  const double scaled = base * rule.base_scale;
  const auto weight_at = [&](double multiplier) {
    const double value = model.factor * scaled * multiplier;
    return static_cast<float>(std::clamp(value, -kLargestWeight, kLargestWeight));
  };
  if (base == 0) return {};
  kernels::CalibratedRow row{
      weight_at(rule.link == kernels::Link::linear ? 1 + score : std::exp(score)), weight_at(1),
      weight_at(rule.range_of(scaled).low), weight_at(rule.range_of(scaled).high)};
  // The weight that was returned stands, to its last bit.
  if (row.weight() == row.free) {
    row.free = weight;
  } else {
    (row.free < row.low ? row.low : row.high) = weight;
  }
  return row;
}

}  // namespace

WeighedSample::WeighedSample(Context& context, const Table& table, std::vector<float> base_weights,
                             std::vector<std::uint8_t> arm_of_row,
                             const std::vector<ArmWeighting>& weightings,
                             int first_arm_of_population)
    : team(team_of(context)),
      base(std::move(base_weights)),
      row_arms(std::move(arm_of_row)),
      rows(table.rows()),
      first_member_(first_arm_of_population) {
  std::vector<SparseMatrix> parts;
  parts.reserve(weightings.size());
  for (const ArmWeighting& weighting : weightings) {
    parts.push_back(add_arm(context, table, weighting));
  }
  for (Index i = 0; i < size(); ++i) base_population += population_weight(i);
  population = base_population = team.sum(base_population);

  const auto joined = [&](const auto& has) {
    return sparse_by_rows(size(), static_cast<int>(softness.size()), [&](Index i, const auto& add) {
      for (std::size_t a = 0; a < parts.size(); ++a) {
        const SparseMatrix& part = parts[a];
        for (Index e = part.offsets[i]; has(i, a) && e < part.offsets[i + 1]; ++e) {
          add(arms[a].first_feature + part.columns[e], part.values[e]);
        }
      }
    });
  };
  if (parts.size() == 1) {
    features = std::move(parts.front());
  } else {
    features = joined([&](Index i, std::size_t arm) { return row_arms[i] == arm; });
  }
  if (parts.size() > 1 && calibrated) {
    target_features =
        joined([&](Index i, std::size_t /*arm*/) { return population_weight(i) > 0; });
    target_means = column_sums(team, target_features,
                               [&](Index i) { return population_weight(i) / base_population; });
  }

  moments = column_sums(team, features, [&](Index i) { return rows[i].weight(); });
  magnitudes.assign(feature_count(), 0);
  for (Index i = 0; i < size(); ++i) {
    for (Index e = features.offsets[i]; e < features.offsets[i + 1]; ++e) {
      magnitudes[features.columns[e]] += rows[i].weight() * std::abs(double{features.values[e]});
    }
  }
  team.sum_each(magnitudes);
  inverse_ = inverse_under([&](Index i) { return curvature(i); });
}

// Returns the arm's features of every row, also of those that are not its own.
SparseMatrix WeighedSample::add_arm(Context& context, const Table& table,
                                    const ArmWeighting& weighting) {
  const std::size_t number = arms.size();
  const MatchingModelState* model = weighting.model;
  const SparseMatrix all = model != nullptr ? matched_features(context, *model, table)
                                            : SparseMatrix{std::vector<Index>(size() + 1)};
  bool solved = model != nullptr && !model->softness.empty();
  const std::vector<double> used =
      column_sums(team, all, [&](Index i) { return row_arms[i] == number ? base[i] : 0; });
  const int first_dense = model == nullptr ? 0 : all.column_count - 1 - model->encoder.width();
  Arm arm{.first_feature = static_cast<int>(softness.size())};
  kept_.assign(all.column_count, kUnknown);
  for (int j = 0; j < all.column_count; ++j) {
    const bool free = !solved || std::isfinite(model->softness[j]);
    if (free && (used[j] > 0 || j >= first_dense)) kept_[j] = arm.feature_count++;
  }
  if (arm.feature_count > kMostFeatures) {
    warnings.push_back(fmt::format(
        "the weighting has {} bins and means, and the variance can allow for {}; it takes the "
        "weights as fixed and the target as exact",
        arm.feature_count, kMostFeatures));
    std::ranges::fill(kept_, kUnknown);
    arm.feature_count = 0;
    solved = false;
  }

  auto weight = weighting.weights.begin();
  for (Index i = 0; i < size(); ++i) {
    if (row_arms[i] != number) continue;
    rows[i] = solved ? calibrated_row(*model, base[i], row_dot(all, i, model->duals), *weight)
                     : kernels::CalibratedRow{*weight, 0, 0, static_cast<float>(kLargestWeight)};
    arm.total += *weight++;
    arm.base_total += base[i];
  }
  arm.total = team.sum(arm.total);
  arm.base_total = team.sum(arm.base_total);
  require(arm.total > 0, "every weight is 0, so there is nothing to estimate from");
  arm.mass = solved ? model->factor * model->rule.base_scale * arm.base_total : arm.total;
  for (int j = 0; j < all.column_count; ++j) {
    if (kept_[j] != kUnknown) softness.push_back(solved ? arm.mass * model->softness[j] : 0);
  }
  if (solved) exponential = model->rule.link == kernels::Link::exponential;
  calibrated = calibrated || solved;
  arms.push_back(arm);
  return kept_columns(all, kept_, arm.feature_count);
}

double WeighedSample::curvature(Index i) const {
  const kernels::CalibratedRow& row = rows[i];
  return row.weight() != row.free ? 0 : exponential ? row.free : row.slope;
}

// Scaled to a unit diagonal, so that a rare bin does not pass for rounding.
std::vector<double> WeighedSample::inverse_under(const std::function<double(Index)>& weight) const {
  const int count = feature_count();
  std::vector<double> cells = second_moments(team, features, weight);
  std::vector<double> scales(count);
  for (Index j = 0; j < count; ++j) {
    const double diagonal = cells[j * count + j] += softness[j];
    scales[j] = diagonal > 0 ? 1 / std::sqrt(diagonal) : 0;
  }
  const auto scale = [&] {
    for (std::size_t at = 0; at < cells.size(); ++at) {
      cells[at] *= scales[at / count] * scales[at % count];
    }
  };
  scale();
  cells = symmetric_power(cells, count, -1);
  scale();
  return cells;
}

std::vector<double> symmetric_times(std::span<const double> matrix,
                                    std::span<const double> vector) {
  std::vector<double> result(vector.size());
  for (std::size_t j = 0; j < vector.size(); ++j) {
    if (vector[j] != 0)
      add_scaled(vector[j], matrix.subspan(j * vector.size(), vector.size()), result);
  }
  return result;
}

std::vector<double> WeighedSample::solve(std::span<const double> vector) const {
  return symmetric_times(inverse_, vector);
}

double WeighedSample::leverage(Index i) const {
  const std::size_t count = feature_count();
  double sum = 0;
  for (Index e = features.offsets[i]; e < features.offsets[i + 1]; ++e) {
    sum += features.values[e] *
           row_dot(features, i, std::span(inverse_).subspan(features.columns[e] * count, count));
  }
  return curvature(i) * sum;
}

void WeighedSample::sample_target(Context& context, const MatchingModelState& model,
                                  const Table& target, std::span<const float> weights,
                                  double fraction) {
  const SparseMatrix theirs =
      kept_columns(matched_features(context, model, target), kept_, feature_count());
  const auto count = static_cast<double>(team.sum(target.rows()));
  const double total = team.sum(std::accumulate(weights.begin(), weights.end(), 0.0));
  const auto share = [&](Index i) { return weights[i] / total; };
  const double factor = (1 - fraction) * count / std::max(count - 1, 1.0);
  target_covariance = scatter(team, theirs, column_sums(team, theirs, share), [&](Index i) {
    return factor * std::pow(arms.front().mass * share(i), 2);
  });
}

void WeighedSample::sample_margins(double size) {
  const Arm& arm = arms.front();
  std::vector<double> mean = moments;
  for (double& moment : mean) moment /= arm.total;
  target_covariance = scatter(team, features, mean, [&](Index i) {
    return arm.mass * arm.mass / size * rows[i].weight() / arm.total;
  });
}

std::vector<double> WeighedSample::target_root() const {
  return symmetric_power(target_covariance, target_covariance.empty() ? 0 : feature_count(), 0.5);
}

}  // namespace tare::detail
