#include <algorithm>
#include <cmath>
#include <set>

#include "fm/posterior.hpp"
#include "reference/machine.hpp"
#include "sparse/entries.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace kernels;
using reference::DenseRows;
using reference::Machine;

constexpr FmForm kForms[] = {FmForm::standard, FmForm::fields, FmForm::diagonal};

SparseBuffers on_device(Queue& queue, const DenseRows& rows) {
  const SparseMatrix matrix = reference::as_sparse(rows);
  return {upload(queue, matrix.offsets), upload(queue, matrix.columns),
          upload(queue, matrix.values)};
}

DenseRows transposed(const DenseRows& rows) {
  DenseRows columns(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t a = 0; a < row.size(); ++a) columns[a].push_back(row[a]);
  }
  return columns;
}

struct DeviceMachine {
  DeviceMachine(Queue& queue, const Machine& machine) {
    const auto features = static_cast<std::int32_t>(machine.linear.size());
    for (std::int32_t a = 0; a < features; a += 3) bounds.push_back(a);
    bounds.push_back(features);
    field_bounds = upload(queue, bounds);
    shape = {features, machine.rank,
             machine.form == FmForm::fields     ? fm::PairForm::fields
             : machine.form == FmForm::diagonal ? fm::PairForm::diagonal
                                                : fm::PairForm::standard,
             field_bounds};
    std::vector<float> flat(shape.size());
    flat[shape.bias()] = static_cast<float>(machine.bias);
    for (Index a = 0; a < features; ++a) {
      flat[shape.linear(a)] = static_cast<float>(machine.linear[a]);
      for (int t = 0; t < machine.rank; ++t) {
        flat[shape.factor(a) + t] = static_cast<float>(machine.factors[a * machine.rank + t]);
      }
    }
    parameters = upload(queue, flat);
  }

  Buffer<float> scores(Queue& queue, const SparseBuffers& rows) const {
    Buffer<float> out(queue, rows.span().rows());
    run(queue, fm::ScoreRows{rows.span(), shape, parameters, out});
    return out;
  }

  std::vector<std::int32_t> bounds;
  Buffer<std::int32_t> field_bounds;
  fm::MachineShape shape;
  Buffer<float> parameters;
};

// Updates V, of rank 8 at most, and w if `linear`, by ALS. Returns the rows' states.
std::vector<fm::RowState> update_panel(Queue& queue, const DeviceMachine& machine,
                                       const reference::MachineProblem& problem,
                                       std::vector<std::int32_t>& order, bool linear = false) {
  const SparseBuffers rows = on_device(queue, problem.rows);
  const SparseBuffers columns = on_device(queue, transposed(problem.rows));
  const Index count = std::ssize(problem.rows);
  const Buffer<fm::RowState> states(queue, count);
  const auto labels = upload(queue, problem.labels);
  const auto weights = upload(queue, problem.weights);
  for_each(
      queue, count,
      fm::StartRows{
          {Loss::squared, labels, weights}, machine.scores(queue, rows), false, Random(0), states});
  const Index width = machine.shape.stride();
  const Buffer<float> sums(queue, count * width);
  const MatrixSpan<const float> factors{machine.parameters.data(), machine.shape.features, width,
                                        width};
  for_each(queue, count, fm::StartPanel{rows.span(), factors, as_matrix(sums, width)});
  const auto block = upload(queue, std::vector{0, machine.bounds.back()});
  std::vector penalties(machine.shape.rank + 1, fm::Prior{static_cast<float>(problem.l2)});
  penalties[0].precision = static_cast<float>(problem.linear_l2);
  const auto priors = upload(queue, penalties);
  const auto precision = upload(queue, std::vector{1.0});
  const fm::Panel panel{.columns = columns.span(),
                        .states = states,
                        .sums = sums,
                        .shape = machine.shape,
                        .parameters = machine.parameters,
                        .block_bounds = block,
                        .priors = as_matrix(priors, 1),
                        .noise_precision = precision.data(),
                        .width = static_cast<int>(width),
                        .linear = linear};
  const fm::ColumnGroups groups(queue, columns.span(), count, machine.bounds);
  run(queue, fm::UpdatePanel{panel, &groups, rows.span()});
  for (const fm::ColumnGroup& group : groups.groups()) {
    for (const auto part : {group.short_columns, group.medium_columns, group.long_columns}) {
      for (const std::int32_t feature : download(queue, part)) order.push_back(feature);
    }
  }
  return download(queue, states);
}

// By a grid and then bisection on the derivative, which assume nothing of the objective's shape.
void minimise(const reference::MachineProblem& problem, const Machine& machine, double& parameter) {
  constexpr double kGap = 0.25;
  std::pair<double, double> best{INFINITY, 0};
  for (int point = -12; point <= 12; ++point) {
    parameter = point * kGap;
    best = std::min(best, {problem.objective(machine), parameter});
  }
  parameter = best.second;
  for (int halving = 1; halving <= 18; ++halving) {
    parameter -= std::copysign(std::ldexp(kGap, -halving), problem.derivative(machine, parameter));
  }
}

class FmKernels : public DeviceTest {};
TARE_ON_EVERY_DEVICE(FmKernels);

TEST_P(FmKernels, WorkedExample) {
  Machine machine{.rank = 2, .bias = .5, .linear = {.1, .2, .3}, .factors = {1, 0, .5, 1, -1, 2}};
  const reference::MachineProblem problem{.rows = {{1, 2, -1}}, .labels = {1}, .l2 = .1};
  const SparseBuffers rows = on_device(queue(), problem.rows);
  const DeviceMachine standard(queue(), machine);
  EXPECT_NEAR(download_one(queue(), standard.scores(queue(), rows)), -.3, 1e-5);
  std::vector<std::int32_t> order;
  update_panel(queue(), standard, problem, order);
  EXPECT_NEAR(download_one(queue(), standard.parameters), 1.609756, 1e-5);

  machine.form = FmForm::diagonal;
  EXPECT_NEAR(download_one(queue(), DeviceMachine(queue(), machine).scores(queue(), rows)), 9.7,
              1e-5);
}

TEST_P(FmKernels, ScoresMatchTheSumOverPairs) {
  const DenseRows dense = reference::random_rows(37, 10, 0.3, 1);
  const SparseBuffers rows = on_device(queue(), dense);
  for (const FmForm form : kForms) {
    for (const int rank : {0, 1, 8, 11, 33, 130}) {
      const Machine machine = reference::random_machine(form, 10, rank, 2);
      std::vector<double> expected;
      for (const auto& row : dense) expected.push_back(machine.score(row));
      EXPECT_TRUE(all_near(download(queue(), DeviceMachine(queue(), machine).scores(queue(), rows)),
                           expected, 2e-5, 2e-6))
          << "rank " << rank;
    }
  }
}

// Squares so large that they do not change make the step rate / sqrt(squares) times the gradient.
TEST_P(FmKernels, AnAdaGradStepFollowsTheGradient) {
  for (const FmForm form : kForms) {
    // A GPU gives the row one group of lanes, or cuts it into parts within a warp or a block.
    for (const auto& [rank, features] : {std::pair{3, 5}, {8, 1}, {9, 19}, {40, 5}, {130, 5}}) {
      const bool logistic = rank == 3;
      Machine machine = reference::random_machine(form, features, rank, 3);
      const reference::MachineProblem problem{
          reference::random_rows(1, features, 1, 4), {-1}, {0.7F}, logistic, 0.25, 0.5};
      const DeviceMachine trained(queue(), machine);
      const fm::MachineShape& shape = trained.shape;
      const SparseBuffers rows = on_device(queue(), problem.rows);
      const auto labels = upload(queue(), problem.labels);
      const auto weights = upload(queue(), problem.weights);
      run(queue(),
          fm::AdaGradSteps{.rows = rows.span(),
                           .labels = {logistic ? Loss::logistic : Loss::squared, labels, weights},
                           .shape = shape,
                           .parameters = trained.parameters,
                           .squares = upload(queue(), std::vector(shape.size(), 1e16F)),
                           .decays = upload(queue(), std::vector(features, fm::Decay{1, 0.5})),
                           .rate = 1e8F,
                           .order = {1, 0, 1},
                           .last = 1});
      const std::vector<float> after = download(queue(), trained.parameters);
      std::vector<double> steps;
      std::vector<double> gradient;
      const auto compare = [&](double& parameter, Index place) {
        steps.push_back(parameter - after[place]);
        gradient.push_back(problem.derivative(machine, parameter));
      };
      for (Index a = 0; a < features; ++a) {
        compare(machine.linear[a], shape.linear(a));
        for (int t = 0; t < rank; ++t) compare(machine.factors[a * rank + t], shape.factor(a) + t);
      }
      EXPECT_TRUE(all_near(steps, gradient, 1e-4, 1e-4)) << "rank " << rank;
    }
  }
}

TEST_P(FmKernels, AlsMovesEachParameterToItsBestValue) {
  // Feature 0 has two pieces, 1 and 2 are long and share no row, 3 is medium and 4 is short.
  const int count = fm::ColumnGroup::kPieceEntries + 50;
  reference::MachineProblem problem{.rows = reference::random_rows(count, 5, 1, 5), .l2 = 2};
  for (int row = 0; row < count; ++row) {
    problem.rows[row][1 + row % 2] = 0;
    if (row % 9 != 0) problem.rows[row][3] = 0;
    if (row % 400 != 0) problem.rows[row][4] = 0;
    problem.weights.push_back(static_cast<float>(row % 3));
  }
  for (const FmForm form : kForms) {
    const Machine planted = reference::random_machine(form, 5, 1, 6);
    problem.labels.clear();
    for (const auto& row : problem.rows)
      problem.labels.push_back(static_cast<float>(planted.score(row)));
    Machine machine = reference::random_machine(form, 5, 1, 8);
    const DeviceMachine trained(queue(), machine);
    std::vector<std::int32_t> order;
    const std::vector<fm::RowState> states = update_panel(queue(), trained, problem, order);
    ASSERT_EQ(order.size(), 5);
    for (const std::int32_t a : order) {
      minimise(problem, machine, machine.factors[a]);
      EXPECT_NEAR(download_one(queue(), trained.parameters, trained.shape.factor(a)),
                  machine.factors[a], 1e-4);
    }
    for (int row = 0; row < count; ++row) {
      ASSERT_NEAR(states[row].error, machine.score(problem.rows[row]) - problem.labels[row], 1e-3);
    }
  }
}

TEST_P(FmKernels, APanelMovesEachOfAFeaturesParametersInTurn) {
  // The columns are medium, and longer than the CPU's tile.
  constexpr int kRows = 150;
  reference::MachineProblem problem{.rows = reference::random_rows(kRows, 4, 0.9, 5)};
  problem.l2 = 2;
  problem.linear_l2 = 0.5;
  for (int row = 0; row < kRows; ++row) {
    problem.labels.push_back(static_cast<float>(row % 5) / 2);
    problem.weights.push_back(static_cast<float>(row % 3));
  }
  for (const FmForm form : kForms) {
    const bool linear = form != FmForm::diagonal;
    const int rank = form == FmForm::standard ? 8 : 6;
    Machine machine = reference::random_machine(form, 4, rank, 8);
    const DeviceMachine trained(queue(), machine);
    std::vector<std::int32_t> order;
    const auto states = update_panel(queue(), trained, problem, order, linear);
    const std::vector<float> after = download(queue(), trained.parameters);
    // Each is checked from the values that the kernel gave to those before it.
    const auto check = [&](double& parameter, Index place) {
      parameter = after[place];
      EXPECT_NEAR(problem.derivative(machine, parameter), 0, 2e-3) << place;
    };
    for (const std::int32_t a : order) {
      if (linear) check(machine.linear[a], trained.shape.linear(a));
      for (int t = 0; t < rank; ++t)
        check(machine.factors[a * rank + t], trained.shape.factor(a) + t);
    }
    for (int row = 0; row < kRows; ++row) {
      ASSERT_NEAR(states[row].error, machine.score(problem.rows[row]) - problem.labels[row], 1e-4);
    }
  }
}

// If a group started before the one ahead of it had finished, a change of some row would be lost.
TEST_P(FmKernels, ManySmallGroupsTakeTheirTurns) {
  constexpr int kRows = 150;
  constexpr int kFeatures = 45;
  const reference::MachineProblem problem{.rows = reference::random_rows(kRows, kFeatures, 0.25, 2),
                                          .labels = std::vector(kRows, 1.0F),
                                          .l2 = 2};
  const DeviceMachine trained(queue(), reference::random_machine(FmForm::fields, kFeatures, 1, 8));
  std::vector<std::int32_t> order;
  const std::vector<fm::RowState> states = update_panel(queue(), trained, problem, order);
  const std::vector<float> scores =
      download(queue(), trained.scores(queue(), on_device(queue(), problem.rows)));
  for (int row = 0; row < kRows; ++row) ASSERT_NEAR(states[row].error, scores[row] - 1, 1e-3);
}

TEST_P(FmKernels, GroupsShareNoRowAndOneHotFieldsAreOneEach) {
  const auto groups_of = [&](const DenseRows& dense) {
    const DenseRows by_column = transposed(dense);
    const SparseBuffers columns = on_device(queue(), by_column);
    const auto features = static_cast<std::int32_t>(by_column.size());
    const fm::ColumnGroups groups(queue(), columns.span(), std::ssize(dense), {0, features});
    std::multiset<std::int32_t> placed;
    for (const fm::ColumnGroup& group : groups.groups()) {
      std::vector<int> uses(dense.size());
      for (const auto part : {group.short_columns, group.medium_columns, group.long_columns}) {
        for (const std::int32_t a : download(queue(), part)) {
          placed.insert(a);
          for (std::size_t row = 0; row < dense.size(); ++row) uses[row] += dense[row][a] != 0;
        }
      }
      EXPECT_EQ(std::ranges::max(uses), 1);
    }
    for (std::int32_t a = 0; a < features; ++a) EXPECT_EQ(placed.count(a), 1);
    return groups.groups().size();
  };
  DenseRows one_hot(100, std::vector<double>(7 + 5 + 3));
  for (int row = 0; row < 100; ++row) {
    one_hot[row][row % 7] = one_hot[row][7 + row % 5] = one_hot[row][12 + row % 3] = 1;
  }
  EXPECT_EQ(groups_of(one_hot), 3);
  EXPECT_GT(groups_of(reference::random_rows(40, 200, 0.3, 9)), 64);
}

TEST_P(FmKernels, NormalDrawsFollowTheNormalDistributionInIndependentPairs) {
  constexpr int kBatch = fm::DrawNormals::kBatch;
  constexpr int kDraws = 2000 * kBatch;
  const Buffer<float> buffer(queue(), kDraws);
  for_each(queue(), kDraws / kBatch, fm::DrawNormals{Random(1), buffer});
  std::vector<float> draws = download(queue(), buffer);
  double products = 0;
  double square_products = 0;
  for (int i = 0; i < kDraws; ++i) {
    const double product = draws[i] * draws[i ^ (kBatch / 2)];
    products += product / kDraws;
    square_products += product * product / kDraws;
  }
  EXPECT_NEAR(products, 0, 0.02);
  EXPECT_NEAR(square_products, 1, 0.06);
  std::ranges::sort(draws);
  for (int i = 0; i < kDraws; i += 50) {
    ASSERT_NEAR(std::erfc(-draws[i] / std::sqrt(2)) / 2, (i + 0.5) / kDraws, 2 / std::sqrt(kDraws));
  }
  for (const float value : {0x1p-32F, 1e-3F, 0.7F, 0.71F, 0.999F}) {
    EXPECT_NEAR(fm::DrawNormals::logarithm(value) / std::log(value), 1, 1e-6);
  }
}

TEST(FmDraws, TheQuarticMinimumIsTheGlobalOne) {
  const Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const Random draw = random.stream(trial);
    const double a = std::pow(10, -16 * draw.uniform(0) * (trial % 2));
    const double b = std::sqrt(a) * draw.normal(1);
    const double c = 2 * draw.normal(2);
    const double d = draw.normal(3);
    const auto value = [&](double s) { return s * (2 * d + s * (c + s * (2 * b + s * a))); };
    const double best = fm::quartic_minimum(a, b, c, d);
    for (int point = -200; point <= 200; ++point) {
      for (const double s : {point / 20.0, point / (20 * std::sqrt(a)), best + point * 1e-5}) {
        ASSERT_LE(value(best), value(s) + 1e-9 * (1 + std::fabs(value(s)))) << trial;
      }
    }
  }
}

void expect_moments(double mean, double variance, const std::function<double(Random)>& draw) {
  constexpr int kDraws = 20000;
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < kDraws; ++i) {
    const double deviation = draw(Random(i)) - mean;
    sum += deviation;
    squares += deviation * deviation;
  }
  EXPECT_NEAR(sum / kDraws, 0, 4 * std::sqrt(variance / kDraws));
  EXPECT_NEAR(squares / kDraws, variance, 0.1 * variance);
}

TEST(FmDraws, GammaAndPolyaGammaDrawsHaveTheirMoments) {
  for (const double shape : {0.5, 1.0, 40.0}) {
    expect_moments(shape, shape, [&](Random random) { return fm::draw_gamma(random, shape); });
  }
  for (const auto& [count, z] : {std::pair{1.0, 0.1}, {0.5, -3.0}, {3.0, 25.0}}) {
    const double variance =
        count * (std::sinh(z) - z) / (4 * z * z * z * std::pow(std::cosh(z / 2), 2));
    expect_moments(count * std::tanh(z / 2) / (2 * z), variance,
                   [&](Random random) { return fm::draw_polya_gamma(random, count, z); });
  }
}

}  // namespace
}  // namespace tare::test
