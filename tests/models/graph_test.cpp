#include "tare/graph.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "tare/mf.hpp"
#include "tare/pu.hpp"

#include "models/factorization/coupled_rows.hpp"
#include "reference/ratings.hpp"
#include "runtime/random.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using Graphs = DeviceTest;
TARE_ON_EVERY_DEVICE(Graphs);

using EdgeMap = std::map<std::pair<int, int>, double>;

void expect_edges(const Graph& graph, const EdgeMap& expected) {
  EXPECT_EQ(graph.edges.columns.size(), expected.size());
  for (const detail::Edge& edge : detail::checked_edges(graph, "graph")) {
    const auto found = expected.find({edge.from, edge.to});
    ASSERT_NE(found, expected.end()) << edge.from << " to " << edge.to;
    EXPECT_NEAR(edge.weight, found->second, 1e-5);
  }
}

TEST_P(Graphs, BuildTheWorkedExampleFarFromTheOrigin) {
  for (const float shift : {0.0F, 1e6F}) {
    const std::vector<float> points{shift, shift + 1, shift + 3, shift + 7};
    const auto build = [&](GraphOptions settings) {
      settings.gamma = 0.1;
      return build_graph(context(), {points, 4, 1}, settings).graph;
    };
    EdgeMap nearest{{{0, 1}, .904837}, {{1, 0}, .904837}};
    expect_edges(build({.neighbors = 1, .symmetry = Symmetry::mutual}), nearest);
    nearest.insert({{{2, 1}, .670320}, {{3, 2}, .201897}});
    expect_edges(build({.neighbors = 1, .symmetry = Symmetry::directed}), nearest);
    nearest.insert({{{1, 2}, .670320}, {{2, 3}, .201897}});
    expect_edges(build({.neighbors = 1}), nearest);
    expect_edges(build({.threshold = 0.3F}), {{{0, 1}, .904837},
                                              {{1, 0}, .904837},
                                              {{0, 2}, .406570},
                                              {{2, 0}, .406570},
                                              {{1, 2}, .670320},
                                              {{2, 1}, .670320}});
  }
}

TEST_P(Graphs, SparseRowsGiveTheGraphOfTheirDenseForm) {
  constexpr int kRows = 20;
  constexpr int kColumns = 6;
  const kernels::Random random(3);
  std::vector<float> dense(std::size_t{kRows} * kColumns);
  SparseMatrix sparse{.column_count = 1000 * kColumns};
  for (int cell = 0; cell < kRows * kColumns; ++cell) {
    const int row = cell / kColumns;
    if (cell % kColumns < 2 ? row > 0 : random.below(cell, 2) == 0 && row > 0) {
      dense[cell] = static_cast<float>(random.stream(1).below(cell, 1000)) / 400 - 1;
      sparse.columns.push_back(1000 * (kColumns - 1 - cell % kColumns));
      sparse.values.push_back(dense[cell]);
    }
    if (cell % kColumns == kColumns - 1) sparse.offsets.push_back(std::ssize(sparse.values));
  }
  for (const GraphOptions& options : {GraphOptions{.neighbors = 3},
                                      {.neighbors = 3, .similarity = Similarity::cosine},
                                      {.threshold = 0.5F}}) {
    const BuiltGraph expected = build_graph(context(), {dense, kRows, kColumns}, options);
    const BuiltGraph built = build_graph(context(), sparse, options);
    EXPECT_NEAR(built.gamma, expected.gamma, 1e-5);
    EXPECT_EQ(built.graph.edges.columns, expected.graph.edges.columns);
    const std::vector<float>& weights = expected.graph.edges.values;
    EXPECT_TRUE(all_near(built.graph.edges.values, {weights.begin(), weights.end()}, 1e-5));
  }
  sparse.columns[1] = sparse.columns[0];
  EXPECT_ERROR(InvalidInput, "the column 5000 twice", build_graph(context(), sparse));
}

// In each cluster the gaps grow, so a point's nearest is the one before it.
TEST_P(Graphs, FindTheNearestInTightClustersFarApart) {
  constexpr int kPerCluster = 20;
  std::vector<float> points;
  EdgeMap expected;
  for (int row = 0; row < 2 * kPerCluster; ++row) {
    const int place = row % kPerCluster;
    points.push_back(
        static_cast<float>((row < kPerCluster ? -1'000'000 : 1'000'000) + place * place));
    expected[{row, place == 0 ? row + 1 : row - 1}] = std::exp(-1e-3 * std::pow(2 * place - 1, 2));
  }
  const GraphOptions options{.neighbors = 1, .gamma = 1e-3, .symmetry = Symmetry::directed};
  expect_edges(build_graph(context(), {points, 2 * kPerCluster, 1}, options).graph, expected);
}

// Only some rows are blurred, their neighbours lie in several slices, and many distances tie.
TEST_P(Graphs, CompareTheRowsOfATightClusterWithAllOthers) {
  constexpr int kRows = 90;
  constexpr int kNeighbours = 7;
  constexpr double kGamma = 1e-9;
  std::vector<float> points(kRows);
  for (int row = 0; row < kRows; ++row) {
    points[row] = static_cast<float>(row % 3 == 0 ? 40'000 + row * 7 % 31 : 701 * row - 45'000);
  }
  const GraphOptions options{
      .neighbors = kNeighbours, .gamma = kGamma, .symmetry = Symmetry::directed};
  const SparseMatrix edges = build_graph(context(), {points, kRows, 1}, options).graph.edges;
  for (int row = 0; row < kRows; row += 3) {
    std::vector<std::pair<float, int>> others;
    for (int other = 0; other < kRows; ++other) {
      if (other != row) others.emplace_back(std::abs(points[row] - points[other]), other);
    }
    std::ranges::sort(others);
    std::vector<int> expected(kNeighbours);
    for (int k = 0; k < kNeighbours; ++k) expected[k] = others[k].second;
    std::ranges::sort(expected);
    EXPECT_EQ(std::vector(edges.columns.begin() + edges.offsets[row],
                          edges.columns.begin() + edges.offsets[row + 1]),
              expected);
  }
}

TEST_P(Graphs, ThresholdsMatchAllPairs) {
  constexpr int kRows = 70;
  std::vector<float> points(3 * kRows);
  for (int i = 0; i < 3 * kRows; ++i) points[i] = static_cast<float>(kernels::Random(1).normal(i));
  const auto inner = [&](int i, int j) {
    return double{points[3 * i]} * points[3 * j] + double{points[3 * i + 1]} * points[3 * j + 1] +
           double{points[3 * i + 2]} * points[3 * j + 2];
  };
  for (const Similarity similarity : {Similarity::gaussian, Similarity::cosine}) {
    const auto [graph, gamma] =
        build_graph(context(), {points, kRows, 3}, {.threshold = 0.5F, .similarity = similarity});
    EdgeMap expected;
    for (int pair = 0; pair < kRows * kRows; ++pair) {
      const int i = pair / kRows;
      const int j = pair % kRows;
      const double value = gamma > 0
                               ? std::exp(-gamma * (inner(i, i) + inner(j, j) - 2 * inner(i, j)))
                               : inner(i, j) / std::sqrt(inner(i, i) * inner(j, j));
      if (i != j && value >= 0.5) expected[{i, j}] = value;
    }
    EXPECT_GT(expected.size(), 16 * kRows);
    expect_edges(graph, expected);
  }
  EXPECT_ERROR(InvalidInput, "more than 100 edges",
               build_graph(context(), {points, kRows, 3}, {.threshold = 0.5F, .max_edges = 100}));
}

TEST_P(Graphs, SolveTheWorkedExample) {
  using namespace detail;
  const auto users = upload(queue(), std::vector{0, 2});
  const auto items = upload(queue(), std::vector{0, 0});
  const auto values = upload(queue(), std::vector{1.0F, 4.0F});
  const RatingMatrix matrix(queue(), {users, items, values, {}, 3, 1});
  const kernels::RowSegments segments(queue(), matrix.by_user.offsets);
  const Objective objective{.biased = false, .l2 = 0.1F};
  const auto item = upload(queue(), std::vector{1.0F});
  const std::map<GraphPenalty, std::vector<double>> solutions{
      {GraphPenalty::individual, {1.567792, 2.292363, 2.769266}},
      {GraphPenalty::average, {1.256218, 2.135458, 3.095105}}};
  for (const auto& [penalty, expected] : solutions) {
    const GraphMatrix graph(queue(), {{0, 1, 1}, {1, 0, 1}, {1, 2, 2}, {2, 1, 2}}, 3, penalty);
    const Side side(queue(), matrix.by_user, 1, 1, objective);
    CoupledRows(queue(), objective, matrix.by_user, segments, {as_matrix(item, 1), {}}, side, graph,
                1)
        .solve({.tolerance = 1e-7});
    EXPECT_TRUE(all_near(download_factors(queue(), side.factors), expected, 1e-5));
  }
}

// Each node points to the next two of its parity, the second with weight 2.
Graph parity_graph(const std::string& prefix, int nodes) {
  Graph graph;
  std::vector<detail::Edge> edges;
  for (int node = 0; node < nodes; ++node) {
    graph.ids.add(prefix + std::to_string(node));
    edges.push_back({node, (node + 2) % nodes, 1});
    edges.push_back({node, (node + 4) % nodes, 2});
  }
  graph.edges = compress_edges(edges, nodes, Symmetry::directed, 1);
  return graph;
}

double naive_penalty(const Graph& graph, const Ids& ids, const MatrixView& factors,
                     GraphPenalty penalty) {
  const int nodes = graph.ids.size();
  double total = 0;
  for (int i = 0; i < nodes * factors.columns; ++i) {
    const auto at = [&](int step) {
      const int row = ids.find(graph.ids.name((i / factors.columns + step) % nodes));
      return double{factors.values.data()[row * factors.columns + i % factors.columns]};
    };
    total += penalty == GraphPenalty::average
                 ? std::pow(at(0) - (at(2) + 2 * at(4)) / 3, 2) / 2
                 : std::pow(at(0) - at(2), 2) / 2 + std::pow(at(0) - at(4), 2);
  }
  return total;
}

double squared_norm(View<float> values) {
  double total = 0;
  for (const double value : values.to_vector()) total += value * value;
  return total;
}

TEST_P(Graphs, ReportAnObjectiveThatNoSweepRaises) {
  const RatingLog log = reference::planted_log(8, 6, 0.8, 0.2);
  const Graph users = parity_graph("u", 10);
  const Graph items = parity_graph("i", 6);
  for (const GraphPenalty penalty : {GraphPenalty::individual, GraphPenalty::average}) {
    double previous = HUGE_VAL;
    for (int sweeps = 1; sweeps <= 3; ++sweeps) {
      const auto [model, report] = fit_mf(context(), log,
                                          {.rank = 2,
                                           .iterations = sweeps,
                                           .l2 = 0.1F,
                                           .l2_exponent = 0,
                                           .bias_l2 = 0.1F,
                                           .graph = {&users, &items, penalty, 0.3F, 4}});
      double expected =
          0.3 * (naive_penalty(users, model.user_ids(), model.user_factors(), penalty) +
                 naive_penalty(items, model.item_ids(), model.item_factors(), penalty));
      for (const View<float>& values : {model.user_factors().values, model.item_factors().values,
                                        model.user_biases(), model.item_biases()}) {
        expected += 0.1 * squared_norm(values);
      }
      const std::vector<double> scores = reference::scores_of(model, log);
      for (int e = 0; e < log.size(); ++e) expected += std::pow(scores[e] - log.values[e], 2);
      EXPECT_NEAR(report.objective, expected, 1e-5 * expected);
      EXPECT_LT(report.objective, previous);
      EXPECT_TRUE(contains(report.warnings.at(0), "2 of the user graph's 10 nodes, such as 'u8'"));
      previous = report.objective;
    }
  }
}

TEST_P(Graphs, AtStrengthZeroGiveThePlainModel) {
  RatingLog log = reference::planted_log(8, 6, 0.6, 0.2);
  const Graph users = parity_graph("u", 8);
  const GraphRegularization idle{.users = &users, .strength = 0, .cg_steps = 40};
  MfOptions ratings{.rank = 2, .solver = Solver::als, .iterations = 2, .l2 = 0.5F};
  const auto plain = fit_mf(context(), log, ratings).model;
  ratings.graph = idle;
  EXPECT_TRUE(all_near(reference::scores_of(fit_mf(context(), log, ratings).model, log),
                       reference::scores_of(plain, log), 1e-3));

  log.values.clear();
  PuOptions clicks{.rank = 2, .solver = Solver::als, .iterations = 2, .alpha = 0.2F};
  const auto plain_pu = fit_pu(context(), log, clicks).model;
  clicks.graph = idle;
  EXPECT_TRUE(all_near(reference::scores_of(fit_pu(context(), log, clicks).model, log),
                       reference::scores_of(plain_pu, log), 1e-3));
}

TEST_P(Graphs, CarryTasteToUsersWithFewRatingsOrNone) {
  // Users like the items of their own parity. Users 12 and 13 have one rating, 14 and 15 none.
  std::vector<reference::Rating> train;
  std::vector<reference::Rating> test;
  for (int cell = 0; cell < 16 * 6; ++cell) {
    const int user = cell / 6;
    const bool known = user < 12 || (user < 14 && cell % 6 == 0);
    (known ? train : test)
        .push_back({"u" + std::to_string(user), "i" + std::to_string(cell % 6),
                    user % 2 == cell % 2 ? 5.0F : 1.0F});
  }
  const RatingLog log = reference::log_of(train);
  const Graph friends = parity_graph("u", 16);
  const auto error = [&](const GraphRegularization& graph) {
    const MfOptions settings{
        .rank = 2, .iterations = 5, .l2 = 0.5F, .l2_exponent = 0, .graph = graph};
    return evaluate_ratings(context(), fit_mf(context(), log, settings).model,
                            reference::log_of(test))
        .rmse;
  };
  EXPECT_GT(error({}), 1.4);
  EXPECT_LT(error({.users = &friends, .strength = 10}), 0.5);
  EXPECT_LT(error({.users = &friends, .penalty = GraphPenalty::average, .strength = 30}), 0.5);
  const Graph strangers = parity_graph("someone", 6);
  EXPECT_ERROR(InvalidInput, "such as 'someone0', is in the log", error({.users = &strangers}));
}

TEST(GraphFiles, ReadEdgeListsAndWriteThemBack) {
  const TemporaryFolder folder;
  const auto path = folder.write("edges", "007 7 2\n7 007 1\n7 9 0.5\n9 9 4\n");
  expect_edges(read_graph(path), {{{0, 1}, 2}, {{1, 0}, 1}, {{1, 2}, 0.5}});
  const Graph both = read_graph(path, Direction::undirected);
  write_graph(folder / "out.csv", both);
  EXPECT_EQ(folder.read("out.csv"), "source,target,weight\n007,7,2\n7,007,2\n7,9,0.5\n9,7,0.5\n");
  EXPECT_EQ(read_graph(folder / "out.csv").ids, both.ids);
  EXPECT_ERROR(InvalidInput, "line 2, column 3: the weight is negative",
               read_graph(folder.write("bad", "1,2,1\n2,3,-1\n")));
  EXPECT_ERROR(InvalidInput, "line 2, column 1: the id is missing",
               read_graph(folder.write("bad", "1,2,1\n,3,1\n")));
}

}  // namespace
}  // namespace tare::test
