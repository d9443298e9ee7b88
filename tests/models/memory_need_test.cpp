// Work that cannot stream must ask for enough memory, and not for far more.

#include <string>

#include "tare/fm.hpp"
#include "tare/imc.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/pu_linear.hpp"
#include "tare/ratios.hpp"
#include "tare/svdpp.hpp"

#include "reference/ratings.hpp"
#include "runtime/queue.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

class StatedNeed : public DeviceTest {
 protected:
  using Work = std::function<void(Context&)>;

  void SetUp() override {
    DeviceTest::SetUp();
    log = reference::planted_log(emulated() ? 100 : 300, emulated() ? 40 : 100, 0.6, 0.2);
    for (std::int64_t row = 0; row < log.size(); ++row) {
      rows.columns.insert(rows.columns.end(), {log.users[row], 300 + log.items[row]});
      rows.values.insert(rows.values.end(), {1, log.values[row]});
      rows.offsets.push_back(2 * row + 2);
      labels.push_back(row % 3 == 0 ? 1 : 0);
    }
    rows.column_count = 400;
  }

  static Context under(std::size_t limit) {
    ContextOptions limited = options();
    limited.threads = 1;
    limited.memory_limit = limit;
    return Context(limited);
  }

  static void expect_no_sweep_is_wasted(std::size_t limit, const Work& work) {
    Context tight = under(limit);
    bool swept = false;
    tight.set_monitor([&](const Progress& progress) {
      swept = swept || progress.task == "training";
      return true;
    });
    try {
      work(tight);  // Its workspaces may shrink to fit.
    } catch (const OutOfMemory& error) {
      EXPECT_FALSE(swept) << error.what();
    }
  }

  void expect_stated(std::string_view name, const Work& work) {
    SCOPED_TRACE(name);
    const std::string lead = std::string(name) + " does not stream, and needs about ";
    std::string message;
    try {
      Context starved = under(1000);
      work(starved);
    } catch (const OutOfMemory& error) {
      message = error.what();
    }
    ASSERT_TRUE(message.starts_with(lead)) << message;
    const double need =
        std::stod(message.substr(lead.size())) * (contains(message, "MiB,") ? 1 << 20 : 1);
    Context enough = under(static_cast<std::size_t>(need));
    work(enough);
    expect_no_sweep_is_wasted(enough.peak_memory() * 9 / 10, work);
    if (GetParam().device == Device::cpu) return;  // It borrows the rows that the estimate counts.
    const double workspaces = 65536 + 2048.0 * queue().gpu().multiprocessors;
    EXPECT_LT(need - workspaces, 3.0 * static_cast<double>(enough.peak_memory()));
  }

  MatrixView dense(std::int32_t count) const {
    return {View<float>(rows.values.data(), 8 * count), count, 8};
  }

  RatingLog log;
  SparseMatrix rows;
  std::vector<float> labels;
};
TARE_ON_EVERY_DEVICE(StatedNeed);

TEST_P(StatedNeed, OfFactorizations) {
  expect_stated("the solver sgd", [&](Context& on) {
    fit_mf(on, log, {.rank = 16, .solver = Solver::sgd, .iterations = 1});
  });
  expect_stated("SVD++", [&](Context& on) {
    fit_svdpp(on, log, {.rank = 64, .solver = Solver::cg, .iterations = 1, .cg_steps = 1});
  });
  expect_stated("a fit with `sampled_zeros`", [&](Context& on) {
    RatingsView clicks = log;
    clicks.values = {};
    fit_pu(on, clicks, {.rank = 2, .iterations = 1, .sampled_zeros = 1});
  });
  Graph ring{.edges = {.column_count = log.user_ids.size()}};
  for (std::int32_t user = 0; user < log.user_ids.size(); ++user) {
    ring.edges.columns.push_back((user + 1) % log.user_ids.size());
    ring.edges.values.push_back(1);
    ring.edges.offsets.push_back(user + 1);
  }
  expect_stated("a fit with a graph", [&](Context& on) {
    fit_mf(on, log, {.rank = 64, .iterations = 1, .graph = {.users = &ring, .cg_steps = 1}});
  });
}

TEST_P(StatedNeed, OfModelsWithFeatures) {
  expect_stated("a factorization machine",
                [&](Context& on) { fit_fm(on, log, {.rank = 2, .iterations = 2}); });
  expect_stated("a factorization machine", [&](Context& on) {
    fit_fm(on, rows, labels, {.rank = 2, .solver = Solver::sgd, .iterations = 1});
  });
  expect_stated("inductive completion", [&](Context& on) {
    fit_imc(on, log, {dense(log.user_ids.size())},
            {.rank = 32, .iterations = 1, .l2 = 1, .cg_steps = 1});
  });
  expect_stated("inductive completion", [&](Context& on) {
    fit_multilabel(on, {rows, rows}, {.rank = 2, .iterations = 1, .l2 = 1, .cg_steps = 1});
  });
  expect_stated("a linear model",
                [&](Context& on) { fit_pu_linear(on, rows, labels, {.iterations = 1}); });
}

TEST_P(StatedNeed, OfDensityRatios) {
  for (const RatioMethod method : {RatioMethod::logistic, RatioMethod::kmm, RatioMethod::ulsif}) {
    RatioOptions settings{.method = method};
    settings.max_passes = 1;
    if (method == RatioMethod::ulsif) settings.sigma = 1;
    expect_stated("a density ratio", [&](Context& on) {
      estimate_ratio(on, dense(emulated() ? 300 : 1500), dense(emulated() ? 100 : 500), settings);
    });
  }
}

}  // namespace
}  // namespace tare::test
