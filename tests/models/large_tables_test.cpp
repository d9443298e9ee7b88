// The trainers' kernels on a table of more than 2^31 floats. Only its last row is ever touched.

#include "als/descent.hpp"
#include "pooling/pooling.hpp"
#include "sgd/sgd.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace kernels;

using LargeTable = DeviceTest;
TARE_ON_EVERY_DEVICE(LargeTable);

TEST_P(LargeTable, KernelsReachItsLastRow) {
  if (TARE_EMULATED) GTEST_SKIP() << "sanitizers would touch all of it";
  constexpr Index kStride = 2048;
  constexpr std::int32_t kLast = 1 << 20;
  Buffer<float> storage;
  try {
    storage = {queue(), (kLast + 1) * kStride};
  } catch (const OutOfMemory&) {
    GTEST_SKIP() << "needs 8 GiB of address space";
  }
  const MatrixSpan<float> table{storage.data(), kLast + 1, 1, kStride};
  const Span<float> last = storage.subspan(kLast * kStride, kStride);
  zero(queue(), last);
  upload(queue(), std::vector{2.0F}, last);
  const auto x = zeros<float>(queue(), kStride);
  const MatrixSpan<float> row{x.data(), 1, 1, kStride};
  const auto offsets = upload(queue(), std::vector<Index>{0, 1});
  const auto columns = upload(queue(), std::vector{kLast});
  const RowOrder order(queue(), offsets);

  run(queue(), PoolRows{{offsets, columns}, &order, table, {}, row});
  EXPECT_EQ(download_one(queue(), x), 2);

  // (2 x - 1)^2 + x^2 is least at 0.4.
  const auto penalties = upload(queue(), std::vector{1.0F});
  run(queue(),
      DescendRows{
          {.entries = {offsets, columns}, .fixed = table, .penalties = penalties, .factors = row},
          &order});
  EXPECT_NEAR(download_one(queue(), x), 0.4, 1e-6);

  // The score 0.8 is 0.2 short of 1.
  const auto samples = upload(queue(), std::vector<Sample>{{0, kLast, 1, 1}});
  const auto decays = zeros<kernels::Decay>(queue(), table.rows);
  run(queue(), SgdSweep{samples, {row, {}, decays}, {table, {}, decays}, 0.5F});
  EXPECT_NEAR(download_one(queue(), x), 0.4 + 0.5 * 0.2 * 2, 1e-6);
  EXPECT_NEAR(download_one(queue(), last), 2 + 0.5 * 0.2 * 0.4, 1e-6);
}

}  // namespace
}  // namespace tare::test
