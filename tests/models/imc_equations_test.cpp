// The operator of inductive completion, and the feature maps.

#include <cmath>
#include <utility>

#include "tare/feature_map.hpp"

#include "data/device_matrix.hpp"
#include "data/device_ratings.hpp"
#include "models/imc/imc_trainer.hpp"
#include "reference/inductive.hpp"
#include "reference/ratings.hpp"
#include "support/testing.hpp"

namespace tare::detail {
namespace {

using namespace reference;
using test::all_near;

// The users' half of the problem, against fixed item factors.
struct HalfProblem {
  Rows features;
  Rows fixed;  // With a bias after the factor, if the columns have one.
  RatingLog log;
  std::vector<float> weights;
  Columns columns;
  bool identity = false;
  bool constant = false;
  float mean = 0;
  float alpha = 0;
  kernels::ByBlock penalties{.features = 0.1F, .identities = 0.7F, .biases = 0.3F};

  // `parameters` has the rows of a design, unpadded.
  double objective(const Rows& parameters) const {
    const std::size_t width = features.front().size();
    Rows factors = times(features, parameters);
    double penalty = 0;
    for (int t = 0; t < columns.used(); ++t) {
      const bool has_constant = constant && (!columns.biased || t == columns.rank);
      for (std::size_t i = 0; i < factors.size(); ++i) {
        factors[i][t] += has_constant ? parameters[width][t] : 0;
        factors[i][t] += identity ? parameters[width + 1 + i][t] : 0;
      }
      for (std::size_t a = 0; a < parameters.size(); ++a) {
        const double l2 = a <= width ? penalties.features : penalties.identities;
        penalty += (t == columns.rank ? penalties.biases : l2) * std::pow(parameters[a][t], 2);
      }
    }
    return penalty + completion_loss(log, weights, alpha, [&](int i, int j) {
             double score = columns.biased ? mean + factors[i].back() + fixed[j].back() : 0;
             for (int t = 0; t < columns.rank; ++t) score += factors[i][t] * fixed[j][t];
             return score;
           });
  }
};

class ImcEquations : public test::DeviceTest {
 protected:
  Buffer<float> padded(const Rows& rows, Columns columns) {
    std::vector<float> values;
    for (const auto& row : rows) {
      values.insert(values.end(), row.begin(), row.end());
      values.resize(values.size() + columns.stride() - columns.used());
    }
    return upload(queue(), values);
  }

  template <class Check>
  void in_both_layouts(const HalfProblem& problem, const Check& check) {
    const BothLayouts host(problem.features);
    const DeviceDense dense(queue(), host.dense());
    const DeviceSparse sparse(queue(), host.sparse);
    const DeviceRatings log(queue(), problem.log);
    const Buffer<float> weights = upload(queue(), problem.weights);
    const SortedEntries sorted(
        queue(), RatingMatrix(queue(), {log.users, log.items, log.values, weights, log.user_count,
                                        log.item_count}));
    const Index rows = dense.span.rows;
    const Index width = dense.span.columns;
    Rows item_parameters = problem.fixed;
    item_parameters.insert(item_parameters.begin(), problem.fixed.front());  // The unused constant.
    const Design items{{log.item_count}, log.item_count, {}, problem.columns};
    for (const FeatureSpan& features :
         {FeatureSpan{rows, width, dense.values},
          FeatureSpan{rows, width, sparse.values, sparse.offsets, sparse.columns}}) {
      SCOPED_TRACE(features.is_sparse() ? "sparse" : "dense");
      const LinearSide side(queue(), {features, problem.identity ? rows : 0, {}, problem.columns},
                            problem.constant, problem.penalties);
      const SideLoss loss{sorted.by_user.rows.rows(), &sorted.by_user.segments, problem.mean,
                          problem.alpha};
      check(side, NormalEquations(queue(), side, loss,
                                  items.embed(queue(), padded(item_parameters, problem.columns))));
    }
  }

  void expect_solution(const HalfProblem& problem, const std::vector<double>& expected) {
    in_both_layouts(problem, [&](const LinearSide& side, const NormalEquations& system) {
      const auto multiply = [&](Span<const float> in, Span<float> out) {
        system.multiply(in, out);
      };
      conjugate_gradients<float>(queue(), multiply, system.right_side(), side.parameters,
                                 {.tolerance = 1e-7}, system.diagonal());
      const std::vector<float> found = download(queue(), side.parameters);
      EXPECT_TRUE(all_near(std::vector{found[0], found[problem.columns.stride()]}, expected, 1e-5));
    });
  }

  // The objective is quadratic, so central differences are exact at any step.
  void expect_derivatives(const HalfProblem& problem) {
    const Columns columns = problem.columns;
    const int width = static_cast<int>(problem.features.front().size());
    const int rows = width + 1 + (problem.identity ? problem.log.user_ids.size() : 0);
    Rows point = normal_rows(rows, static_cast<int>(columns.used()), 9);
    for (int t = 0; t < columns.rank && columns.biased; ++t) point[width][t] = 0;
    in_both_layouts(problem, [&](const LinearSide& side, const NormalEquations& system) {
      system.multiply(padded(point, columns), side.parameters);
      const std::vector<float> product = download(queue(), side.parameters);
      const std::vector<float> right_side = download(queue(), system.right_side());
      const std::vector<float> diagonal = download(queue(), system.diagonal());
      for (Index i = 0; i < rows * columns.used(); ++i) {
        const auto moved = [&](double step) {
          Rows other = point;
          other[i / columns.used()][i % columns.used()] += step;
          return problem.objective(other);
        };
        const Index at = i / columns.used() * columns.stride() + i % columns.used();
        EXPECT_NEAR(2 * (product[at] - right_side[at]), (moved(1) - moved(-1)) / 2, 2e-3) << i;
        EXPECT_NEAR(2 * diagonal[at], moved(1) + moved(-1) - 2 * moved(0), 2e-3) << i;
      }
    });
  }
};

TARE_ON_EVERY_DEVICE(ImcEquations);

HalfProblem worked_example() {
  return {.features = {{1, 0}, {1, 1}, {0, 2}},
          .fixed = {{1}, {2}},
          .log = reference::log_of({{"1", "1", 1}, {"2", "2", 4}, {"3", "1", 2}}),
          .columns = {1}};
}

TEST_P(ImcEquations, KeepOnlyTheEntriesOfKnownColumns) {
  FeatureBlock block{4,
                     10,
                     {upload(queue(), std::vector<Index>{0, 4, 4, 6, 7}),
                      upload(queue(), std::vector<std::int32_t>{1, 2, 3, 7, 8, 9, 7}),
                      upload(queue(), std::vector<float>{1, 2, 3, 4, 5, 6, 7})}};
  EXPECT_EQ(keep_columns(queue(), block, upload(queue(), std::vector<std::int32_t>{2, 7})), 4);
  EXPECT_EQ(download(queue(), block.arrays.offsets), (std::vector<Index>{0, 2, 2, 2, 3}));
  EXPECT_EQ(download(queue(), block.arrays.columns), (std::vector<std::int32_t>{0, 1, 1}));
  EXPECT_EQ(download(queue(), block.arrays.values), (std::vector<float>{2, 4, 7}));
}

TEST_P(ImcEquations, SolveTheWorkedExampleOfRatings) {
  expect_solution(worked_example(), {0.983801, 0.995654});
}

TEST_P(ImcEquations, SolveTheWorkedExampleOfPositives) {
  HalfProblem problem = worked_example();
  problem.log.values.clear();
  problem.alpha = 0.25F;
  expect_solution(problem, {0.332174, 0.209576});
}

HalfProblem random_problem(Columns columns) {
  HalfProblem problem{
      .features = normal_rows(9, 4, 1, 0.6),
      .fixed = normal_rows(7, static_cast<int>(columns.used()), 2),
      .log = sampled_cells(9, 7, 0.4, 3, [](int i, int j) { return (i + 2 * j) % 5; }),
      .columns = columns,
      .identity = true,
      .constant = true};
  for (Index e = 0; e < problem.log.size(); ++e) problem.weights.push_back(0.125F + 0.5F * (e % 4));
  return problem;
}

TEST_P(ImcEquations, AreTheDerivativesOfTheRatingObjective) {
  HalfProblem problem = random_problem({3, true});
  problem.mean = 2;
  expect_derivatives(problem);
}

TEST_P(ImcEquations, AreTheDerivativesOfThePositiveOnlyObjective) {
  HalfProblem problem = random_problem({3});
  problem.log.values.clear();
  problem.alpha = 0.25F;
  expect_derivatives(problem);
}

class FeatureMaps : public test::DeviceTest {
 protected:
  static constexpr float kGamma = 0.2F;

  double worst_kernel_error(MapKind kind, int size) {
    const FeatureMap map = fit_feature_map(context(), host.dense(), {kind, size, kGamma});
    const Rows mapped = rows_of(map_features(context(), map, host.dense()).to_vector(), map.width);
    double worst = 0;
    for (std::size_t a = 0; a < points.size(); ++a) {
      for (std::size_t b = 0; b <= a; ++b) {
        const double square = dot_of(points[a], points[a]) + dot_of(points[b], points[b]) -
                              2 * dot_of(points[a], points[b]);
        worst =
            std::max(worst, std::abs(dot_of(mapped[a], mapped[b]) - std::exp(-kGamma * square)));
      }
    }
    return worst;
  }

  Rows points = normal_rows(40, 3, 1);
  BothLayouts host{points};
};

TARE_ON_EVERY_DEVICE(FeatureMaps);

TEST_P(FeatureMaps, FourierFeaturesApproximateTheKernel) {
  // A term's standard deviation is at most 1, and the worst of 820 pairs is under 4 of the mean's.
  EXPECT_LT(worst_kernel_error(MapKind::fourier, 2048), 4 / std::sqrt(2048));
}

TEST_P(FeatureMaps, NystroemIsExactOnItsLandmarksEvenIfTheyRepeat) {
  points.insert(points.end(), 3, points.front());
  host = BothLayouts(points);
  EXPECT_LT(worst_kernel_error(MapKind::nystroem, 100), 1e-4);
  EXPECT_LE(fit_feature_map(context(), host.dense(), {MapKind::nystroem}).width, 40);
}

TEST_P(FeatureMaps, GammaIsOneOverTheMedianSquaredDistance) {
  const BothLayouts line({{0}, {1}, {3}});
  EXPECT_EQ(fit_feature_map(context(), line.dense(), {MapKind::fourier}).gamma, 0.25F);
}

TEST_P(FeatureMaps, RefuseBadInput) {
  const auto fit = [&](const FeatureMapOptions& options) {
    return fit_feature_map(context(), host.dense(), options);
  };
  EXPECT_ERROR(InvalidInput, "fourier or nystroem", fit({}));
  EXPECT_ERROR(InvalidInput, "`size` is 0", fit({MapKind::fourier, 0}));
  EXPECT_ERROR(InvalidInput, "`gamma` is -1", fit({MapKind::fourier, 8, -1}));
  EXPECT_ERROR(InvalidInput, "malformed", map_features(context(), {}, host.dense()));
  EXPECT_ERROR(InvalidInput, "width 1, but the map was fitted on width 3",
               map_features(context(), fit({MapKind::fourier}), {host.values, 120, 1}));
}

}  // namespace
}  // namespace tare::detail
