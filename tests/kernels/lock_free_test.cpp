// Lock-free training with thousands of updates in flight, against one thread of the CPU. The
// emulator runs one block at a time, so only a real GPU can show this.

#include <cmath>
#include <vector>

#include "tare/embeddings.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"

#include "reference/ratings.hpp"
#include "runtime/random.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

class LockFree : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped() && emulated()) GTEST_SKIP() << "needs a GPU at full size";
  }

  /// `objective(context)` trains. The GPU may end at most 2% above the CPU.
  template <class Train>
  void expect_as_serial(const Train& objective) {
    Context serial({.device = Device::cpu, .threads = 1});
    EXPECT_LT(objective(context()), 1.02 * objective(serial));
  }
};
INSTANTIATE_TEST_SUITE_P(, LockFree, ::testing::Values(TestDevice{Device::cuda, false}),
                         ::testing::PrintToStringParamName());

// Enough ratings a user for runs of the longest kind.
TEST_P(LockFree, RatingsReachTheObjectiveOfOneThread) {
  const RatingLog log = reference::planted_log(4000, 1000, 0.1, 0.5);
  expect_as_serial([&](Context& context) {
    return fit_mf(context, log, {.rank = 16, .solver = Solver::sgd}).report.objective;
  });
}

TEST_P(LockFree, PositivesReachTheObjectiveOfOneThread) {
  const RatingLog log = reference::planted_clicks(1500, 600);
  expect_as_serial([&](Context& context) {
    return fit_pu(context, log, {.rank = 16, .solver = Solver::sgd}).report.objective;
  });
}

// Words follow Zipf's law, and a sentence keeps to one of ten topics.
TEST_P(LockFree, SkipGramReachesTheLossOfOneThread) {
  constexpr int kLength = 20;
  for (const int words : {100, 20'000}) {
    std::vector<std::int32_t> tokens;
    std::vector<std::int64_t> offsets;
    for (int i = 0; i < 1'000'000; ++i) {
      const auto rank = static_cast<int>(std::pow(words / 10 + 1, kernels::Random(1).uniform(i)));
      tokens.push_back((rank - 1) * 10 + i / kLength % 10);
      if (i % kLength == 0) offsets.push_back(i);
    }
    offsets.push_back(std::ssize(tokens));
    const Corpus corpus = make_corpus(Ids::numbered(words), tokens, offsets);
    expect_as_serial([&](Context& context) {
      return fit_skipgram(context, corpus, {.size = 32}).report.objective;
    });
  }
}

}  // namespace
}  // namespace tare::test
