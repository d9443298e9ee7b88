// Factorizations on several processes and under a memory limit, against those of one process.

#include <algorithm>
#include <mutex>
#include <string>

#include <fmt/core.h>

#include "tare/metrics.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/recommend.hpp"
#include "tare/shares.hpp"
#include "tare/svdpp.hpp"

#include "models/factorization/row_owners.hpp"
#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/processes.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using Cuts = std::vector<double>;  // Where the shares meet, as fractions of the rows.

const std::vector<Cuts> cuts_to_try{{0, 1}, {0, 0.3, 1}, {0, 0, 0.6, 1}};

// A log out of order, with repeated pairs, uneven weights, and a user and an item with no rows.
struct WeightedRatings {
  WeightedRatings(int users, int items, double density, std::uint64_t seed) {
    const RatingLog planted = reference::planted_log(users, items, density, 0.3, seed);
    log.user_ids = planted.user_ids;
    log.item_ids = planted.item_ids;
    log.user_ids.add("idle user");
    log.item_ids.add("idle item");
    for (std::int64_t i = 0; i < planted.size() * 11 / 10; ++i) {
      const std::int64_t row = i * 7919 % planted.size();
      log.users.push_back(planted.users[row]);
      log.items.push_back(planted.items[row]);
      log.values.push_back(std::max(planted.values[row] + static_cast<float>(i % 2), 0.0F));
      weights.push_back(0.3F * static_cast<float>(1 + i % 5));
    }
  }

  WeightedRatings share(const Context& context, const Cuts& cuts) const {
    std::vector<std::int64_t> bounds(cuts.size());
    for (std::size_t p = 0; p < cuts.size(); ++p) {
      bounds[p] = static_cast<std::int64_t>(cuts[p] * static_cast<double>(log.size()));
    }
    WeightedRatings own = *this;
    own.log.users = share_of(context, log.users, bounds);
    own.log.items = share_of(context, log.items, bounds);
    own.log.values = share_of(context, log.values, bounds);
    own.weights = share_of(context, weights, bounds);
    return own;
  }

  RatingLog log;
  std::vector<float> weights;
};

class Scale : public DeviceTest {
 protected:
  static void on_shares(const Cuts& cuts, const std::function<void(Context&)>& body,
                        std::size_t memory_limit = 0) {
    ContextOptions limited = options();
    limited.memory_limit = memory_limit;
    on_processes(static_cast<int>(cuts.size()) - 1, limited, body);
  }

  // Fits this process's share of the rows, and saves the model.
  template <class Fit, class Options>
  auto fit_share(Context& process, const Cuts& cuts, Fit fit, Options settings, bool validated,
                 std::string_view name) {
    const WeightedRatings own = train.share(process, cuts);
    const WeightedRatings own_test = held.share(process, cuts);
    settings.weights = own.weights;
    if (validated) {
      settings.training.validation = own_test.log;
      settings.training.validation_weights = own_test.weights;
    }
    auto fitted = fit(process, own.log, settings);
    fitted.model.save(process, folder / name);
    return fitted;
  }

  template <class Fit, class Options>
  void expect_one_model(Fit fit, const Options& settings, bool validated,
                        const std::vector<Cuts>& all_cuts, std::size_t memory_limit = 0) {
    const auto whole = fit_share(context(), {0, 1}, fit, settings, validated, "whole");
    for (const Cuts& cuts : all_cuts) {
      const auto body = [&](Context& process) {
        const auto [model, report] = fit_share(process, cuts, fit, settings, validated, "shared");
        EXPECT_EQ(model.user_factors().values.to_vector(),
                  whole.model.user_factors().values.to_vector());
        EXPECT_NEAR(report.objective, whole.report.objective, 1e-9 * whole.report.objective);
        EXPECT_NEAR(report.validation_error.value_or(0), whole.report.validation_error.value_or(0),
                    1e-9);
        EXPECT_EQ(report.iterations, whole.report.iterations);
        EXPECT_EQ(report.warnings, whole.report.warnings);
        if (memory_limit == 0) return;
        EXPECT_LE(process.peak_memory(), memory_limit);
      };
      on_shares(cuts, body, memory_limit);
      EXPECT_TRUE(folder.read("shared") == folder.read("whole")) << cuts.size() - 1 << " processes";
    }
  }

  // The size that a fit asks for when it has next to no memory.
  template <class Fit, class Options>
  std::size_t bytes_needed(Fit fit, const Options& settings, bool validated) {
    try {
      on_shares(
          {0, 1},
          [&](Context& process) { fit_share(process, {0, 1}, fit, settings, validated, "none"); },
          64);
    } catch (const OutOfMemory& error) {
      const std::string message = error.what();
      EXPECT_TRUE(contains(message, " bytes, over the memory limit of 64 bytes"));
      return std::stoul(message.substr(message.find_first_of("0123456789")));
    }
    return 1;
  }

  TemporaryFolder folder;
  // On the CPU, the rows are sent in several rounds.
  WeightedRatings train{emulated() ? 12 : 300, emulated() ? 9 : 200, 0.6, 1};
  WeightedRatings held{emulated() ? 13 : 310, emulated() ? 10 : 200, 0.15, 2};
};

TARE_ON_EVERY_DEVICE(Scale);

TEST_P(Scale, ProcessesTrainTheModelOfOne) {
  for (const Solver solver : {Solver::als, Solver::cg, Solver::cd}) {
    const std::vector<Cuts> cuts =
        solver == Solver::cg ? cuts_to_try : std::vector<Cuts>{cuts_to_try[2]};
    expect_one_model(fit_mf, MfOptions{.rank = 3, .solver = solver, .iterations = 2}, false, cuts);
    expect_one_model(fit_pu, PuOptions{.rank = 3, .solver = solver, .iterations = 2}, false, cuts);
  }
}

TEST_P(Scale, ProcessesShareRowsWithNoValuesOrWeights) {
  train.weights.clear();
  expect_one_model(fit_mf, MfOptions{.rank = 2, .iterations = 1, .keep_seen = false}, false,
                   {{0, 0.5, 1, 1}});
  train.log.values.clear();
  for (const Confidence confidence : {Confidence::automatic, Confidence::binary}) {
    expect_one_model(fit_pu, PuOptions{.rank = 2, .iterations = 1, .confidence = confidence}, false,
                     {{0, 0.5, 1, 1}});
  }
}

TEST_P(Scale, MoreProcessesThanRowsStillAgree) {
  train.log = reference::log_of({{"a", "x", 5}, {"a", "x", 2}});
  train.weights = {0, 1};
  held = train;
  expect_one_model(fit_mf, MfOptions{.rank = 1, .iterations = 1}, true, {{0, 0.5, 1, 1}});
  expect_one_model(fit_pu, PuOptions{.rank = 1, .iterations = 1, .item_power = -0.3F}, true,
                   {{0, 0.5, 1, 1}});
}

TEST_P(Scale, ProcessesValidateAndStartWarmAsOne) {
  const Training early{.patience = 1};
  expect_one_model(fit_pu, PuOptions{.rank = 2, .iterations = 3, .training = early}, true,
                   {cuts_to_try[2]});
  MfOptions settings{.rank = 2, .iterations = 3, .training = early};
  settings.training.warm_start = fit_mf(context(), held.log, {.rank = 2, .iterations = 1}).model;
  expect_one_model(fit_mf, settings, true, {cuts_to_try[2]});
}

TEST_P(Scale, AnyNumberOfProcessesResumesACheckpoint) {
  const auto expect_resume = [&](auto fit, auto settings, std::string_view checkpoint) {
    fit_share(context(), {0, 1}, fit, settings, true, "whole");
    settings.training = {.checkpoint = folder / checkpoint, .checkpoint_every = 1};
    // In each job, the last process stops after one more sweep, and so do the others.
    for (const Cuts& cuts : {cuts_to_try[2], cuts_to_try[0]}) {
      on_shares(cuts, [&](Context& process) {
        process.set_monitor(
            [&](const Progress&) { return process.process_index() + 1 < process.process_count(); });
        EXPECT_ERROR(Cancelled, "cancelled", fit_share(process, cuts, fit, settings, true, "none"));
      });
    }
    on_shares(cuts_to_try[1], [&](Context& process) {
      const auto resumed = fit_share(process, cuts_to_try[1], fit, settings, true, "resumed");
      EXPECT_EQ(resumed.report.resumed_iterations, 2);
      EXPECT_ERROR(InvalidInput, "other data",
                   fit_share(process, cuts_to_try[1], fit, settings, false, "none"));
    });
    EXPECT_TRUE(folder.read("resumed") == folder.read("whole"));
  };
  expect_resume(fit_mf, MfOptions{.rank = 2, .solver = Solver::cg, .iterations = 3}, "mf");
  expect_resume(fit_pu, PuOptions{.rank = 2, .solver = Solver::cg, .iterations = 3}, "pu");
}

TEST_P(Scale, ProcessesRecommendAndEvaluateAsOne) {
  const MfOptions settings{.rank = 2, .iterations = 1};
  const FactorModel whole = fit_share(context(), {0, 1}, fit_mf, settings, false, "whole").model;
  const std::vector<std::int32_t> best =
      recommend_all(context(), whole, {.count = 3}).items.to_vector();
  const RatingErrors errors = evaluate_ratings(context(), whole, held.log, held.weights);
  const RankingMetrics metrics =
      evaluate_ranking(context(), whole, held.log, {3, 2.5F, held.weights});

  const Cuts& cuts = cuts_to_try[2];
  std::mutex lock;
  std::vector<std::int32_t> found[2] = {std::vector(best.size(), -2), std::vector(best.size(), -2)};
  on_shares(cuts, [&](Context& process) {
    const FactorModel shared = fit_share(process, cuts, fit_mf, settings, false, "shared").model;
    const WeightedRatings own = held.share(process, cuts);
    for (int which = 0; const FactorModel& model : {whole, shared.on_device(process)}) {
      const RatingErrors summed = evaluate_ratings(process, model, own.log, own.weights);
      EXPECT_NEAR(summed.rmse, errors.rmse, 1e-9);
      EXPECT_EQ(summed.unknown_users, errors.unknown_users);
      const RankingMetrics ranked =
          evaluate_ranking(process, model, own.log, {3, 2.5F, own.weights});
      EXPECT_NEAR(ranked.ndcg, metrics.ndcg, 1e-9);
      EXPECT_EQ(ranked.users, metrics.users);
      EXPECT_EQ(ranked.warnings, metrics.warnings);
      const Rankings part = recommend_all(process, model, {.count = 3});
      EXPECT_LT(part.items.size(), std::ssize(best) * 2 / 3);
      const std::scoped_lock guard(lock);
      std::ranges::copy(part.items.to_vector(), found[which++].begin() + 3 * part.first_user);
    }
    // Alone, a process knows the seen items of its own users only.
    Context alone(options());
    const char* stranger = process.process_index() == 0 ? "idle user" : "u0";
    EXPECT_ERROR(InvalidInput, "save(context, path)", recommend(alone, shared, stranger));
    EXPECT_ERROR(InvalidInput, "save(context, path)", recommend_all(alone, shared));
    EXPECT_ERROR(InvalidInput, "save(context, path)", shared.save(folder / "none"));
    EXPECT_EQ(recommend(alone, shared, stranger, {.count = 1, .include_seen = true}).items.size(),
              1U);
  });
  EXPECT_EQ(found[0], best);
  EXPECT_EQ(found[1], best);
}

TEST_P(Scale, AllProcessesRefuseWhatOneCannotDo) {
  on_shares(cuts_to_try[1], [&](Context& process) {
    const bool last = process.process_index() == 1;
    const RatingLog own = train.share(process, cuts_to_try[1]).log;
    EXPECT_ERROR(InvalidInput, "sgd runs in one", fit_mf(process, own, {.solver = Solver::sgd}));
    EXPECT_ERROR(InvalidInput, "tuning runs in one", fit_mf(process, own, {.tune = true}));
    EXPECT_ERROR(InvalidInput, "zeros` runs in one", fit_pu(process, own, {.sampled_zeros = 1}));
    EXPECT_ERROR(InvalidInput, "SVD++ runs in one", fit_svdpp(process, own));
    EXPECT_ERROR(InvalidInput, "different options", fit_mf(process, own, {.rank = last ? 2 : 3}));
    const auto fit_changed = [&](const auto& change) {
      RatingLog changed = own;
      if (last) change(changed);
      fit_pu(process, changed, {.rank = 1, .iterations = 1});
    };
    const SharePlace place = locate_share(process, own.size());
    const std::int64_t before_last = last ? place.first : own.size();
    EXPECT_ERROR(InvalidInput, fmt::format("row {} is -1", before_last + 2),
                 fit_changed([](auto& log) { log.values[1] = -1; }));
    EXPECT_ERROR(InvalidInput, "index -3", fit_changed([](auto& log) { log.items[0] = -3; }));
    EXPECT_ERROR(InvalidInput, "have values", fit_changed([](auto& log) { log.values.clear(); }));
    EXPECT_ERROR(InvalidInput, "same users",
                 fit_changed([](auto& log) { log.user_ids = Ids::numbered(log.user_ids.size()); }));
  });
}

TEST_P(Scale, StreamsTheSameModelInTheMemoryThatItAsksFor) {
  // The items' rows are long enough for tensor cores.
  if (emulated()) train = {170, 8, 0.95, 1};
  const auto expect_streaming = [&](auto fit, const auto& settings, bool validated) {
    const std::size_t needed = bytes_needed(fit, settings, validated);
    if (GetParam().device == Device::cpu) {
      EXPECT_LT(needed, 8 * train.log.users.size());  // Less than the users and items alone.
    }
    expect_one_model(fit, settings, validated, {cuts_to_try[validated ? 2 : 0]}, needed);
  };
  expect_streaming(fit_mf, MfOptions{.rank = 3, .solver = Solver::cg, .iterations = 1}, false);
  expect_streaming(fit_pu,
                   PuOptions{.rank = 3, .solver = Solver::cd, .iterations = 1, .item_power = -0.3F},
                   true);
  MfOptions warm{.rank = 3, .solver = Solver::als, .iterations = 1};
  warm.training.warm_start = fit_mf(context(), held.log, warm).model;
  expect_streaming(fit_mf, warm, true);
}

TEST_P(Scale, TunesTheSameModelUnderALimit) {
  if (!emulated()) train = {60, 50, 0.6, 1};
  const MfOptions settings{.rank = 1, .iterations = 1, .l2 = 1, .l2_exponent = 0, .tune = true};
  expect_one_model(fit_mf, settings, false, {{0, 1}}, bytes_needed(fit_mf, settings, false));
}

TEST_P(Scale, AProcessHoldsItsPartOfTheRatings) {
  if (emulated()) GTEST_SKIP() << "the ratings must outweigh the factors";
  train = {600, 500, 0.9, 1};
  std::vector<std::size_t> peaks[2];
  for (int which = 0; const Cuts& cuts : {Cuts{0, 0.5, 1}, Cuts{0, 0.25, 0.5, 0.75, 1}}) {
    std::vector<std::size_t>& peak = peaks[which++];
    peak.resize(cuts.size() - 1);
    on_shares(cuts, [&](Context& process) {
      fit_share(process, cuts, fit_mf, MfOptions{.rank = 1, .iterations = 1}, false, "shared");
      peak[process.process_index()] = process.peak_memory();
    });
  }
  EXPECT_LT(std::ranges::max(peaks[1]), 0.6 * std::ranges::min(peaks[0]));
}

TEST(RowOwners, CutsTenBillionEntriesEvenlyAndIntoBlocksThatADeviceCanSort) {
  using detail::Index;
  std::vector<Index> offsets(10'001);
  for (Index row = 0; row < std::ssize(offsets); ++row) offsets[row] = 100 * row * row;
  const detail::RowCuts owners = detail::split_by_entries(offsets, 2);
  const detail::RowCuts blocks = detail::cut_into_blocks(offsets, owners, 1 << 26);
  EXPECT_EQ(owners.starts, (std::vector<Index>{0, 7072, 10'000}));  // 10,000 / sqrt(2)
  for (int p = 0; p <= 2; ++p) EXPECT_EQ(blocks.first_row(p), owners.first_row(p));
  for (std::size_t block = 1; block < blocks.starts.size(); ++block) {
    const Index entries = offsets[blocks.starts[block]] - offsets[blocks.starts[block - 1]];
    EXPECT_TRUE(entries >= 0 && entries <= 1 << 26);
  }
}

}  // namespace
}  // namespace tare::test
