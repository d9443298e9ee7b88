#include "sparse/grouped_rows.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <vector>

#include "models/factorization/rating_matrix.hpp"
#include "runtime/random.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using kernels::Index;
using GroupedRows = DeviceTest;
TARE_ON_EVERY_DEVICE(GroupedRows);

struct CellRows {
  std::vector<std::int32_t> rows;
  std::vector<std::int32_t> columns;
  std::vector<float> values;

  CellRows sorted() const {
    std::vector<Index> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](Index e) { return Index{rows[e]} << 32 | columns[e]; });
    CellRows result;
    for (const Index e : order) {
      result.rows.push_back(rows[e]);
      result.columns.push_back(columns[e]);
      result.values.push_back(values[e]);
    }
    return result;
  }
};

void expect_rows(kernels::Queue& queue, const detail::Orientation& side, const CellRows& sorted) {
  std::vector<Index> offsets(side.offsets.size());
  for (const std::int32_t row : sorted.rows) ++offsets[row + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  EXPECT_TRUE(download(queue, side.offsets) == offsets);
  EXPECT_TRUE(download(queue, side.columns) == sorted.columns);
  EXPECT_TRUE(download(queue, side.values) == sorted.values);
  EXPECT_TRUE(download(queue, side.weights) == sorted.values);
}

// Cells repeat, some rows are empty, and on the CPU there are entries for two tasks.
TEST_P(GroupedRows, BothOrientationsAreStableSortsOfAnyLog) {
  CellRows drawn;
  for (Index e = 0; e < (emulated() ? 300 : 34'000); ++e) {
    drawn.rows.push_back(static_cast<std::int32_t>(2 * kernels::Random(1).below(e, 20) + 1));
    drawn.columns.push_back(static_cast<std::int32_t>(3 * kernels::Random(2).below(e, 9)));
    drawn.values.push_back(static_cast<float>(e));
  }
  const CellRows by_user = drawn.sorted();
  const CellRows by_item = CellRows{drawn.columns, drawn.rows, drawn.values}.sorted();
  for (const bool ordered : {false, true}) {
    const CellRows& log = ordered ? by_user : drawn;
    const auto users = upload(queue(), log.rows);
    const auto items = upload(queue(), log.columns);
    const auto values = upload(queue(), log.values);
    const detail::RatingMatrix matrix(queue(), {users, items, values, values, 43, 30},
                                      /*in_place=*/true);
    expect_rows(queue(), matrix.by_user, by_user);
    expect_rows(queue(), matrix.by_item, by_item);
    EXPECT_EQ(matrix.by_user.columns.data() == items.data(), ordered);
  }
}

TEST_P(GroupedRows, TellsOrderFromRepeats) {
  const auto order_of = [&](const std::vector<int>& rows, const std::vector<int>& columns) {
    const auto [a, b] = std::tuple(upload(queue(), rows), upload(queue(), columns));
    return std::tuple(kernels::in_order(queue(), {a, b}), kernels::in_order(queue(), {a, b, true}));
  };
  EXPECT_EQ(order_of({0, 0, 1}, {3, 4, 0}), std::tuple(true, true));
  EXPECT_EQ(order_of({0, 1, 1}, {3, 3, 3}), std::tuple(true, false));
  EXPECT_EQ(order_of({0, 1, 1}, {3, 4, 3}), std::tuple(false, false));
  EXPECT_EQ(order_of({0, 2, 1}, {0, 1, 2}), std::tuple(false, false));
}

}  // namespace
}  // namespace tare::test
