#include "sparse/held_rows.hpp"

#include <algorithm>

#include "tare/split.hpp"

#include "support/testing.hpp"

namespace tare::test {
namespace {

class HeldRows : public DeviceTest {
 protected:
  static constexpr std::int32_t kUsers = 60;

  HeldRows() {
    for (int row = 0; row < std::ssize(users_); ++row) users_[row] = row * row % 997 % kUsers;
  }

  std::vector<std::int32_t> users_ = std::vector<std::int32_t>(1000);
  RatingsView log_{.users = users_, .user_count = kUsers};
};
TARE_ON_EVERY_DEVICE(HeldRows);

TEST_P(HeldRows, ASampleIsThatOfGoingDownAllRows) {
  for (const int wanted : {0, 1, 100, 999}) {
    const auto marks = kernels::mark_sample(queue(), log_.size(), wanted, 3);
    RowMask expected(log_.size());
    for (int row = 0, left = wanted; row < log_.size(); ++row) {
      expected[row] = kernels::SplitDraws(3).takes(row, log_.size(), left) ? 1 : 0;
      left -= expected[row];
    }
    EXPECT_EQ(download(queue(), marks), expected);
    for (const std::uint8_t mark : {0, 1}) {
      std::vector<kernels::Position> rows;
      for (int row = 0; row < log_.size(); ++row) {
        if (expected[row] == mark) rows.push_back(row);
      }
      EXPECT_EQ(download(queue(), rows_marked(queue(), marks, mark)), rows);
    }
  }
}

TEST_P(HeldRows, EachDrawnUserGivesUpItsQuota) {
  const auto users = upload(queue(), users_);
  const kernels::SplitDraws draws(5);
  RowMask expected(log_.size());
  for (int row = 0; row < log_.size(); ++row) {
    int later = 0;
    for (int other = 0; other < log_.size(); ++other) {
      later +=
          users_[other] == users_[row] && draws.order.bits(other) > draws.order.bits(row) ? 1 : 0;
    }
    expected[row] =
        later < draws.quota(users_[row], std::ranges::count(users_, users_[row]), 0.3) ? 1 : 0;
  }
  EXPECT_EQ(download(queue(), kernels::mark_per_user(queue(), users, kUsers, kUsers, 0.3, 5)),
            expected);
  for (int row = 0; row < log_.size(); ++row) {
    if (kernels::Random(5).below(users_[row], kUsers) >= 20) expected[row] = 0;
  }
  EXPECT_EQ(download(queue(), kernels::mark_per_user(queue(), users, kUsers, 20, 0.3, 5)),
            expected);
}

}  // namespace
}  // namespace tare::test
