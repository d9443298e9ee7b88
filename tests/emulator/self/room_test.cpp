// Work on a GPU that is too small for it, with no memory limit given.

#include <cstring>
#include <string>

#include "tare/mf.hpp"
#include "tare/pu.hpp"

#include "core/device.hpp"
#include "cuda/machine.hpp"
#include "reference/ratings.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

class SmallGpu : public ::testing::Test {
 protected:
  using Work = std::function<std::vector<float>(Context&)>;

  static Context open() {
    return Context({.device = Device::cuda, .threads = 1, .portable_kernels = true});
  }

  // Leaves it `share` of the memory that it takes on a large GPU. Another program has the rest.
  static void expect_streaming(double share, const Work& work) {
    const emulator::FakeMachine machine({.gpus = {{.bytes = kGpuBytes}}});
    std::optional<Context> roomy = open();
    const std::vector<float> expected = work(*roomy);
    const auto left = static_cast<std::size_t>(share * static_cast<double>(roomy->peak_memory()));
    roomy.reset();

    Context context = open();
    Context other = open();
    const detail::Buffer<char> taken(detail::queue_of(other), kGpuBytes - left);
    EXPECT_TRUE(all_near(work(context), {expected.begin(), expected.end()}, 1e-4));
    EXPECT_EQ(machine.misuses(), std::vector<std::string>{});
  }

  static constexpr std::size_t kGpuBytes = 4 << 20;
  const RatingLog log = reference::planted_log(70, 60, 0.9, 0.2);
  const RatingLog target = reference::planted_log(70, 60, 0.1, 0.2, 2);
};

TEST_F(SmallGpu, StreamsAFit) {
  RatingsView clicks = log;
  clicks.values = {};
  expect_streaming(0.4, [&](Context& context) {
    return fit_pu(context, clicks, {.rank = 2, .solver = Solver::cg, .iterations = 1})
        .model.item_factors()
        .values.to_vector();
  });
}

TEST_F(SmallGpu, StreamsAMatchingAndTheFitUnderIt) {
  MfOptions settings{.rank = 2, .solver = Solver::cg, .iterations = 1};
  settings.target = target;
  settings.matching = {.coordinates = {"us", "ms"}, .binning = {.bins = 3}};
  settings.matching->match.max_passes = 2;
  expect_streaming(0.35, [&](Context& context) {
    return fit_mf(context, log, settings).model.item_factors().values.to_vector();
  });
}

TEST_F(SmallGpu, StreamsOnOneOfTheSizeThatAFitAsksFor) {
  const auto fit_on = [&](std::size_t bytes) {
    const emulator::FakeMachine machine({.gpus = {{.bytes = bytes}}});
    Context context = open();
    return fit_mf(context, log, {.rank = 2, .solver = Solver::cg, .iterations = 1})
        .report.objective;
  };
  std::size_t asked = 0;
  try {
    fit_on(3000);
  } catch (const OutOfMemory& error) {
    asked = std::stoul(std::strpbrk(error.what(), "123456789"));
  }
  EXPECT_LT(asked, 12 * log.users.size());  // Less than the log.
  EXPECT_NEAR(fit_on(asked) / fit_on(kGpuBytes), 1, 1e-5);
}

TEST_F(SmallGpu, SaysWhatAFitNeedsAndWhatThereIs) {
  const emulator::FakeMachine machine({.gpus = {{.bytes = 3000}}});
  Context context = open();
  EXPECT_ERROR(OutOfMemory, "and the GPU has 3000 bytes for it", fit_mf(context, log));
  EXPECT_ERROR(OutOfMemory, "the solver sgd does not stream, and needs about",
               fit_mf(context, log, {.solver = Solver::sgd}));
}

}  // namespace
}  // namespace tare::test
