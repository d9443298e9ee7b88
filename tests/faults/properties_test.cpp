// What must not matter to any weighting or trainer: the order of the rows, and the weights' unit.

#include <algorithm>
#include <numeric>
#include <random>

#include "fixtures/fixtures.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

/// The rows of a file in a seeded order, with their weights in some unit. Seed 0 keeps the order.
class Rearranged {
 public:
  Rearranged(std::int64_t rows, unsigned seed, float unit) : order_(rows) {
    std::iota(order_.begin(), order_.end(), 0);
    if (seed != 0) std::shuffle(order_.begin(), order_.end(), std::mt19937(seed));
    weights = of(uneven_weights(rows));
    for (float& weight : weights) weight *= unit;
  }

  template <class T>
  std::vector<T> of(const std::vector<T>& cells) const {
    std::vector<T> moved(cells.size());
    for (std::size_t row = 0; row < cells.size(); ++row) moved[row] = cells[order_[row]];
    return moved;
  }

  Table of(Table table) const {
    for (Column& column : table.columns) {
      column.numbers = of(column.numbers);
      column.codes = of(column.codes);
    }
    return table;
  }

  RatingLog of(const RatingLog& log) const {
    return {of(log.users), of(log.items), of(log.values),
            of(log.times), log.user_ids,  log.item_ids};
  }

  SparseMatrix of(const SparseMatrix& matrix) const {
    SparseMatrix moved{.column_count = matrix.column_count};
    for (const std::size_t row : order_) {
      for (std::int64_t entry = matrix.offsets[row]; entry < matrix.offsets[row + 1]; ++entry) {
        moved.columns.push_back(matrix.columns[entry]);
        moved.values.push_back(matrix.values[entry]);
      }
      moved.offsets.push_back(std::ssize(moved.columns));
    }
    return moved;
  }

  /// Results for these rows, back in the file's order.
  std::vector<float> restored(const Array<float>& results) const {
    std::vector<float> values(order_.size());
    for (std::size_t row = 0; const float value : results.to_vector())
      values[order_[row++]] = value;
    return values;
  }

  std::vector<float> weights;

 private:
  std::vector<std::size_t> order_;
};

class Invariance : public DeviceTest {
 protected:
  using Method = std::function<std::vector<float>(unsigned seed, float unit)>;

  void holds_for(std::string_view name, const Method& method, double tolerance = 1e-3) {
    const std::vector<float> plain = method(0, 1);
    const std::vector<double> expected(plain.begin(), plain.end());
    EXPECT_GT(std::ranges::max(plain) - std::ranges::min(plain), 0.1) << name;
    for (unsigned seed = 1; seed <= (emulated() ? 1 : 3); ++seed) {
      const float unit = seed % 2 == 0 ? 1e-3F : 37.0F * static_cast<float>(seed);
      EXPECT_TRUE(all_near(method(seed, unit), expected, tolerance))
          << name << ", in the order of seed " << seed << " and with weights times " << unit;
    }
  }

  const TinyInputs& in = tiny();
};
TARE_ON_EVERY_DEVICE(Invariance);

TEST_P(Invariance, OfMatching) {
  const auto holds_for_match = [&](std::string_view name, const auto& match,
                                   MatchOptions settings) {
    holds_for(name, [&](unsigned seed, float unit) {
      const Rearranged source(in.source.rows(), seed, unit);
      const Rearranged target(in.target.rows(), seed, 1 / unit);
      const Coordinates coordinates =
          table_coordinates(context(), source.of(in.source), target.of(in.target), {"x", "group"},
                            {.bins = 2, .target_weights = target.weights});
      settings.base_weights = source.weights;
      return source.restored(match(context(), coordinates, settings).weights);
    });
  };
  holds_for_match("soft", soft_match, {.max_weight = 2});
  holds_for_match("hard", hard_match, {});
  holds_for_match("rake", rake, {});
  holds_for_match("slack", slack_match, {.significance = 0.95});
  holds_for_match("ks", ks_match, {.limit = {0.05}});
  holds_for_match("probabilistic", probabilistic_match, {.significance = 0.9});
  holds_for("means", [&](unsigned seed, float unit) {
    const Rearranged source(in.source.rows(), seed, unit);
    const Rearranged target(in.target.rows(), seed, 1 / unit);
    return source.restored(match_means(context(), source.of(in.source), target.of(in.target),
                                       {.base_weights = source.weights},
                                       {.columns = {"x", "group"}}, target.weights)
                               .weights);
  });
}

TEST_P(Invariance, OfALogsWeights) {
  holds_for("soft", [&](unsigned seed, float unit) {
    const Rearranged rows(in.log.size(), seed, unit);
    const Coordinates coordinates = rating_coordinates(
        context(), rows.of(in.log), Rearranged(in.recent.size(), seed, 1).of(in.recent),
        {"t", "dt", "ut", "un", "us*ms"}, {.bins = 2});
    return rows.restored(
        soft_match(context(), coordinates, {.lambda = {3}, .base_weights = rows.weights}).weights);
  });
  holds_for("recency", [&](unsigned seed, float unit) {
    const Rearranged rows(in.log.size(), seed, unit);
    return rows.restored(
        recency_weights(context(), rows.of(in.log.times), {.base_weights = rows.weights}).weights);
  });
}

TEST_P(Invariance, OfDensityRatios) {
  using enum RatioMethod;
  for (const RatioMethod method : {kde, logistic, kmm, kliep, lsif, ulsif, rulsif, discrepancy}) {
    holds_for(name_of(method), [&](unsigned seed, float unit) {
      const Rearranged source(in.source.rows(), seed, unit);
      // The classifier pools the samples, so it is the weights of both that have one unit.
      const Rearranged target(in.target.rows(), seed, method == logistic ? unit : 1 / unit);
      RatioOptions settings{.method = method,
                            .max_passes = emulated() ? 10 : 5000,
                            .target_weights = target.weights,
                            .features = {.columns = {"x", "y"}}};
      if (method != kmm && method != discrepancy) settings.base_weights = source.weights;
      if (emulated() && (method == kliep || method == ulsif || method == rulsif))
        settings.sigma = 1;
      return source.restored(
          estimate_ratio(context(), source.of(in.source), target.of(in.target), settings).weights);
    });
  }
}

// A trainer uses weights as given, so its penalties must change unit with them. Lock-free SGD and
// Gibbs sampling follow the order of the rows by design.
TEST_P(Invariance, OfTrainersOnALog) {
  const auto holds_for_fit = [&](std::string_view name, const auto& fit) {
    holds_for(
        name,
        [&](unsigned seed, float unit) {
          const Rearranged rows(in.log.size(), seed, unit);
          return fit(rows.of(in.log), rows.weights, unit)
              .model.predict(context(), in.recent)
              .values.to_vector();
        },
        5e-3);
  };
  using Log = const RatingLog&;
  for (const Solver solver : {Solver::als, Solver::cg, Solver::cd}) {
    SCOPED_TRACE(static_cast<int>(solver));
    holds_for_fit("mf", [&](Log log, View<float> weights, float unit) {
      return fit_mf(context(), log,
                    {.rank = 2,
                     .weights = weights,
                     .solver = solver,
                     .iterations = 2,
                     .l2 = unit,
                     .l2_exponent = 0,
                     .bias_l2 = unit});
    });
    holds_for_fit("pu", [&](Log log, View<float> weights, float unit) {
      return fit_pu(context(), log,
                    {.rank = 2,
                     .weights = weights,
                     .solver = solver,
                     .iterations = 2,
                     .alpha = unit,
                     .l2 = unit,
                     .l2_exponent = 0,
                     .confidence = Confidence::linear});
    });
  }
  holds_for_fit("graph", [&](Log log, View<float> weights, float unit) {
    return fit_mf(context(), log,
                  {.rank = 2,
                   .weights = weights,
                   .iterations = 2,
                   .l2 = unit,
                   .l2_exponent = 0,
                   .bias_l2 = unit,
                   .graph = {.users = &in.friends, .strength = unit}});
  });
  holds_for_fit("svdpp", [&](Log log, View<float> weights, float unit) {
    return fit_svdpp(context(), log,
                     {.rank = 2,
                      .weights = weights,
                      .iterations = 2,
                      .l2 = unit,
                      .l2_exponent = 0,
                      .bias_l2 = unit,
                      .implicit_l2 = unit});
  });
  holds_for_fit("imc", [&](Log log, View<float> weights, float unit) {
    return fit_imc(context(), log, {in.users, in.items},
                   {.rank = 2, .weights = weights, .iterations = 2, .l2 = unit, .bias_l2 = unit});
  });
  holds_for_fit("fm", [&](Log log, View<float> weights, float unit) {
    return fit_fm(context(), log,
                  {.rank = 2,
                   .weights = weights,
                   .solver = Solver::als,
                   .iterations = 2,
                   .l2 = unit,
                   .linear_l2 = unit});
  });
}

// Adds a first row with ones in these columns.
void put_first(SparseMatrix& matrix, const std::vector<std::int32_t>& columns) {
  for (std::int64_t& offset : matrix.offsets) offset += std::ssize(columns);
  matrix.offsets.insert(matrix.offsets.begin(), 0);
  matrix.columns.insert(matrix.columns.begin(), columns.begin(), columns.end());
  matrix.values.insert(matrix.values.begin(), columns.size(), 1);
}

TEST_P(Invariance, OfTrainersOnRows) {
  const SparseMatrix& features = in.rows.features;
  holds_for("pu-linear", [&](unsigned seed, float unit) {
    const Rearranged rows(features.rows(), seed, unit);
    const auto fitted = fit_pu_linear(context(), rows.of(features), rows.of(in.rows.labels),
                                      {.weights = rows.weights, .l2 = unit});
    return fitted.model.predict(context(), features).values.to_vector();
  });
  holds_for(
      "multilabel",
      [&](unsigned seed, float unit) {
        const Rearranged rows(in.examples.features.rows(), seed, unit);
        MultilabelRows examples{rows.of(in.examples.features), rows.of(in.examples.labels)};
        // The random start follows the order in which labels first appear, as it does a log's ids.
        put_first(examples.features, {0});
        put_first(examples.labels, {0, 1, 2, 3});
        std::vector<float> weights = rows.weights;
        weights.insert(weights.begin(), unit);
        const auto fitted = fit_multilabel(context(), examples,
                                           {.rank = 2,
                                            .weights = weights,
                                            .iterations = 2,
                                            .l2 = unit / 4,
                                            .cg_steps = 40,
                                            .cg_tolerance = 1e-6F});
        return recommend_all(context(), apply_features(context(), fitted.model, {features}).model)
            .scores.to_vector();
      },
      5e-3);
}

}  // namespace
}  // namespace tare::test
