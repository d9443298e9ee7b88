#include "reference/factor_objective.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "models/factorization/factor_data.hpp"
#include "reference/ratings.hpp"

namespace tare::reference {
namespace {

using Table = std::vector<std::vector<double>>;

Table table_of(View<float> values, std::ptrdiff_t columns) {
  const std::vector<float> all = values.to_vector();
  Table rows;
  for (auto row = all.begin(); row != all.end(); row += columns)
    rows.emplace_back(row, row + columns);
  return rows;
}

double inner(const std::vector<double>& a, const std::vector<double>& b) {
  double sum = 0;
  for (std::size_t k = 0; k < a.size(); ++k) sum += a[k] * b[k];
  return sum;
}

double squares(View<float> values) {
  double sum = 0;
  for (const double value : values.to_vector()) sum += value * value;
  return sum;
}

template <class Options>
double penalty(const Table& factors, const std::vector<double>& totals, const Options& used) {
  double sum = 0;
  for (std::size_t i = 0; i < factors.size(); ++i) {
    sum += std::pow(std::max(totals[i], 1.0), used.l2_exponent.value()) *
           inner(factors[i], factors[i]);
  }
  return used.l2.value() * sum;
}

template <class Options>
double rating_objective(const FactorModel& model, const RatingLog& log,
                        const std::vector<float>& weights, const Options& used, const Table& p) {
  const std::vector<double> scores = scores_of(model, log);
  std::vector<double> user_totals(log.user_ids.size());
  std::vector<double> item_totals(log.item_ids.size());
  double sum = 0;
  for (int e = 0; e < log.size(); ++e) {
    const double weight = weights.empty() ? 1 : weights[e];
    sum += weight * std::pow(scores[e] - log.values[e], 2);
    user_totals[log.users[e]] += weight;
    item_totals[log.items[e]] += weight;
  }
  return sum + penalty(p, user_totals, used) +
         penalty(table_of(model.item_factors().values, model.rank()), item_totals, used) +
         used.bias_l2.value() * (squares(model.user_biases()) + squares(model.item_biases()));
}

double confidence_of(const RatingLog& log, const std::vector<float>& weights, const PuOptions& used,
                     int user, int item) {
  double count = 0;
  double total = 0;
  double rows = 0;
  for (int e = 0; e < log.size(); ++e) {
    if (log.users[e] != user || log.items[e] != item) continue;
    const double weight = weights.empty() ? 1 : weights[e];
    const double value = log.values.empty() ? 1 : log.values[e];
    if (weight == 0 || value == 0) continue;
    count += weight * value / used.count_unit;
    total += weight;
    rows += 1;
  }
  if (rows == 0) return 0;
  const double part = used.confidence == Confidence::binary   ? total / rows
                      : used.confidence == Confidence::linear ? count
                                                              : std::log2(1 + count);
  return used.confidence_base + used.confidence_scale * part;
}

std::vector<double> item_scales(const RatingLog& log, const std::vector<float>& weights,
                                const PuOptions& used) {
  std::vector<double> scales(log.item_ids.size());
  double pairs = 0;
  double total = 0;
  for (int item = 0; item < log.item_ids.size(); ++item) {
    double count = 0;
    for (int user = 0; user < log.user_ids.size(); ++user) {
      count += confidence_of(log, weights, used, user, item) > 0 ? 1 : 0;
    }
    scales[item] = std::pow(std::max(count, 1.0), used.item_power.value_or(0));
    pairs += count;
    total += count * scales[item];
  }
  for (double& scale : scales) scale *= pairs / total;
  return scales;
}

}  // namespace

double objective_of(const FactorModel& model, const RatingLog& log,
                    const std::vector<float>& weights, const MfOptions& used) {
  return rating_objective(model, log, weights, used,
                          table_of(model.user_factors().values, model.rank()));
}

double objective_of(const FactorModel& model, const RatingLog& log,
                    const std::vector<float>& weights, const SvdppOptions& used) {
  Table p = table_of(model.user_factors().values, model.rank());
  const Table y = table_of(model.data().implicit_factors, model.rank());
  std::vector<std::set<int>> rated(p.size());
  for (int e = 0; e < log.size(); ++e) rated[log.users[e]].insert(log.items[e]);
  for (std::size_t user = 0; user < p.size(); ++user) {
    for (const int item : rated[user]) {
      for (int k = 0; k < model.rank(); ++k)
        p[user][k] -= y[item][k] / std::sqrt(rated[user].size());
    }
  }
  return rating_objective(model, log, weights, used, p) +
         used.implicit_l2.value() * squares(model.data().implicit_factors);
}

double objective_of(const FactorModel& model, const RatingLog& log,
                    const std::vector<float>& weights, const PuOptions& used) {
  const Table users = table_of(model.user_factors().values, model.rank());
  const Table items = table_of(model.item_factors().values, model.rank());
  const double alpha = used.alpha.value();
  std::vector<double> user_totals(users.size(), alpha * log.item_ids.size());
  std::vector<double> item_totals(items.size(), alpha * log.user_ids.size());
  const std::vector<double> scales = item_scales(log, weights, used);
  double sum = 0;
  for (int user = 0; user < log.user_ids.size(); ++user) {
    for (int item = 0; item < log.item_ids.size(); ++item) {
      const double score = inner(users[user], items[item]);
      const double confidence = scales[item] * confidence_of(log, weights, used, user, item);
      sum += confidence > 0 ? confidence * (score - 1) * (score - 1) : alpha * score * score;
      user_totals[user] += confidence;
      item_totals[item] += confidence;
    }
  }
  return sum + penalty(users, user_totals, used) + penalty(items, item_totals, used);
}

}  // namespace tare::reference
