// Lock-free training on all cores, or with thousands of updates in flight on a GPU, against one
// thread. The emulator runs one block at a time, so it cannot show this.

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
    if (!IsSkipped() && (TARE_EMULATED || emulated())) GTEST_SKIP() << "needs full speed";
  }

  /// `objective(context)` trains. It may end at most 2% above one thread.
  template <class Train>
  void expect_as_serial(const Train& objective) {
    Context serial({.device = Device::cpu, .threads = 1});
    EXPECT_LT(objective(context()), 1.02 * objective(serial));
  }
};
TARE_ON_EVERY_DEVICE(LockFree);

// Enough ratings a user for long runs, which must not keep SGD from the optimum that ALS finds.
TEST_P(LockFree, RatingsReachTheObjectiveOfOneThread) {
  const RatingLog log = reference::planted_log(4000, 1000, 0.1, 0.5);
  const double best = fit_mf(context(), log, {.rank = 16}).report.objective;
  expect_as_serial([&](Context& context) {
    const double reached =
        fit_mf(context, log, {.rank = 16, .solver = Solver::sgd}).report.objective;
    EXPECT_LT(reached, 1.02 * best);
    return reached;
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
    for (int i = 0; i < 500'000; ++i) {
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
