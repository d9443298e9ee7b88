// Tables with many columns take other ways to the same answers.

#include <cmath>
#include <set>

#include "tare/candidates.hpp"
#include "tare/diagnostics.hpp"
#include "tare/matching.hpp"
#include "tare/weigh.hpp"

#include "data/column_index.hpp"
#include "runtime/random.hpp"
#include "support/columns.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

constexpr int kWidth = 70;

// Each column has two of each level, and those in `skewed` three and one.
Table wide_table(const std::set<int>& skewed = {}) {
  Table table;
  for (int column = 0; column < kWidth; ++column) {
    const char* second = skewed.contains(column) ? "a" : "b";
    table.columns.push_back(text("c" + std::to_string(column), {"a", second, "a", "b"}));
  }
  return table;
}

TEST(ColumnIndex, FindsWhatTheTableFinds) {
  const Table table{{{.name = "age"}, {.name = "Age"}, {.name = "1"}, {.name = "age"}, {}}};
  const detail::ColumnIndex index(table);
  for (const char* name : {"age", "Age", "AGE", "1", "2", "5", "6", "0", "", "ag", "2x"}) {
    EXPECT_EQ(index.find(name), table.find(name)) << name;
  }
  EXPECT_EQ(index.namesake("1"), &table.columns[2]);
  EXPECT_EQ(index.namesake("2"), nullptr);
  EXPECT_ERROR(InvalidInput, "no column 'ag'", index.at("ag"));
}

class WideTables : public DeviceTest {};

TARE_ON_EVERY_DEVICE(WideTables);

TEST_P(WideTables, AConflictNamesItsMainColumnFirst) {
  // Every column is the same, so any one at a half conflicts with c41.
  const Coordinates coordinates = table_coordinates(context(), wide_table(), wide_table({41}));
  try {
    hard_match(context(), coordinates);
    FAIL();
  } catch (const Infeasible& error) {
    EXPECT_TRUE(contains(error.what(), "no weights match 'c41', ")) << error.what();
    EXPECT_TRUE(contains(error.what(), " more at once"));
  }
}

// Numbers and levels in turn, which `power` shifts.
Table mixed_table(int rows, double power) {
  const kernels::Random random(rows);
  Table table;
  for (int column = 0; column < 60; ++column) {
    Column cells{.name = "c" + std::to_string(column)};
    for (int row = 0; row < rows; ++row) {
      const double value = std::pow(random.below(column * rows + row, 1000) / 1000.0, power);
      cells.numbers.push_back(column % 2 == 0 ? value : std::round(value));
    }
    table.columns.push_back(cells);
  }
  return table;
}

TEST_P(WideTables, NewtonAmongFewRowsFindsWhatLbfgsFinds) {
  const Table source = mixed_table(8, 1);
  const Table target = mixed_table(30, 1.2);
  Context cpu({.device = Device::cpu, .threads = 1});
  for (const Method method : {Method::automatic, Method::soft}) {
    WeighOptions options{.method = method};
    options.solver = MatchSolver::lbfgs;
    const Weighed slow = weigh(cpu, source, target, options);
    options.solver = MatchSolver::newton;
    const Weighed fast = weigh(context(), source, target, options);
    ASSERT_EQ(slow.status, Status::converged);
    EXPECT_LT(fast.passes, 50);
    const std::vector<float> wanted = slow.weights.to_vector();
    EXPECT_TRUE(all_near(fast.weights, {wanted.begin(), wanted.end()}, 1e-3));
  }
}

TEST_P(WideTables, OnlyTheMostShiftedColumnsAreTried) {
  const Coordinates coordinates = table_coordinates(context(), wide_table(), wide_table({41, 69}));
  const Candidates candidates = matching_candidates(context(), coordinates, {.strengths = {10}});
  ASSERT_EQ(candidates.list.size(), 32);
  EXPECT_EQ(candidates.list[30].label.coordinates.front(), "c41");
  EXPECT_EQ(candidates.list[31].label.coordinates.front(), "c69");
}

TEST_P(WideTables, BalanceKeepsTheOrderOfMixedColumns) {
  const Table source{{text("a", {"x", "y"}), numbers("b", {0, 1}), text("c", {"x", "y"})}};
  const Table target{{text("c", {"x", "x"}), text("a", {"x", "y"}), numbers("b", {5, 6})}};
  const auto balance = diagnose(context(), source, target, std::vector<float>{1, 1}).balance;
  ASSERT_EQ(balance.size(), 3);
  EXPECT_EQ(balance[0].name + balance[1].name + balance[2].name, "abc");
  EXPECT_EQ(balance[0].distance_before, 0);
  EXPECT_EQ(balance[1].distance_before, 1);
  EXPECT_EQ(balance[2].distance_before, 0.5);
}

}  // namespace
}  // namespace tare::test
