// Factorizations on several processes and under a memory limit, against those of one process.

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>

#include <fmt/core.h>

#include "tare/metrics.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/recommend.hpp"
#include "tare/shares.hpp"
#include "tare/svdpp.hpp"
#include "tare/update.hpp"

#include "models/factorization/row_owners.hpp"
#include "support/shared_fits.hpp"

namespace tare::test {
namespace {

// Passes every exchange on, and adds up the bytes that arrive.
class ArrivalCounter final : public Communicator {
 public:
  explicit ArrivalCounter(Communicator& inner) : inner_(&inner) {}

  int index() const override { return inner_->index(); }
  int count() const override { return inner_->count(); }
  void exchange(std::span<const Outgoing> to, std::span<const Incoming> from) override {
    for (const Incoming piece : from) bytes += piece.size();
    inner_->exchange(to, from);
  }

  std::size_t bytes = 0;

 private:
  Communicator* inner_;
};

class Scale : public SharedFits {};

TARE_ON_EVERY_DEVICE(Scale);

TEST_P(Scale, ProcessesTrainTheModelOfOne) {
  for (const Solver solver : {Solver::als, Solver::cg, Solver::cd}) {
    const std::vector<Cuts> cuts =
        solver == Solver::cg ? cuts_to_try : std::vector<Cuts>{cuts_to_try[2]};
    expect_one_model(fit_mf, MfOptions{.rank = 3, .solver = solver, .iterations = 2}, false, cuts);
    if (solver == Solver::cg) factor_rounding = kRoundingOfDensePositives;
    expect_one_model(fit_pu, PuOptions{.rank = 3, .solver = solver, .iterations = 2}, false, cuts);
    factor_rounding = kRoundingOfSweeps;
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

TEST_P(Scale, OneUserMayOwnMostRows) {
  train = {6, 9, 0.6, 1};
  for (std::int32_t row = 0; row < 600; ++row) {
    train.log.users.push_back(2);
    train.log.items.push_back(row % 9);
    train.log.values.push_back(static_cast<float>(1 + row % 4));
    train.weights.push_back(0.01F);
  }
  const MfOptions settings{
      .rank = 2, .solver = Solver::cg, .iterations = 1, .full_precision = true};
  expect_one_model(fit_mf, settings, false, {cuts_to_try[2]});
}

TEST_P(Scale, ProcessesSolveManyItemsATileAtATime) {
  if (emulated()) GTEST_SKIP() << "too slow in the emulator";
  train = {4, 2100, 0.6, 1};  // A tile has 2,048 items of this rank.
  const MfOptions settings{
      .rank = 1024, .solver = Solver::cg, .iterations = 1, .full_precision = true};
  expect_one_model(fit_mf, settings, false, {cuts_to_try[1]});
}

TEST_P(Scale, TheBytesOfASweepDependOnTheItemsAlone) {
  if (GetParam().device != Device::cpu) GTEST_SKIP() << "GPUs may pass the communicator by";
  constexpr int kManyItems = 200;
  const Cuts cuts{0, 0.5, 1};
  const auto sweep_bytes = [&](int users) {
    train = {users, kManyItems - 1, 0.1, 1};
    std::vector<std::size_t> after_sweep;
    on_shares(cuts, [&](Context& process) {
      const auto counter = std::make_shared<ArrivalCounter>(*process.communicator());
      Context counted({.device = Device::cpu, .threads = 1, .communicator = counter});
      counted.set_monitor([&](const Progress&) {
        if (process.process_index() == 0) after_sweep.push_back(counter->bytes);
        return true;
      });
      const MfOptions settings{.rank = 16, .solver = Solver::cg, .iterations = 2};
      const FactorModel model = fit_share(counted, cuts, fit_mf, settings, false, "shared").model;
      EXPECT_LT(model.data().users.factors.size(), 16 * users * 0.6);
    });
    return after_sweep.at(1) - after_sweep.at(0);
  };
  const std::size_t bytes = sweep_bytes(60);
  EXPECT_EQ(sweep_bytes(600), bytes);
  // Three vectors and seven numbers an item, of which each half arrives twice; and small headers.
  constexpr std::size_t kSums = std::size_t{kManyItems} * 4 * (3 * 16 + 7);
  EXPECT_TRUE(bytes >= kSums && bytes < kSums + 2000) << bytes;
}

TEST_P(Scale, ProcessesTuneAndAdaptAsOne) {
  if (emulated()) GTEST_SKIP() << "too slow in the emulator";
  train.log = reference::drifting_log(120, 30, 12, 2);
  train.weights = reference::cyclic_weights(train.log);
  for (float& value : train.log.values) value = std::max(value, 0.0F);
  for (std::int64_t& time : train.log.times) time -= time % 250'000;  // Ties are broken by lot.
  MfOptions rated{.rank = 2, .iterations = 2, .l2_exponent = 0, .bias_l2 = 1, .tune = true};
  PuOptions liked{.rank = 2, .iterations = 2, .l2_exponent = 1, .tune = true};
  liked.alpha = 0.5F;
  liked.item_power = -0.2F;
  rated.full_precision = liked.full_precision = true;
  expect_one_model(fit_mf, rated, false, {cuts_to_try[2]});
  expect_one_model(fit_pu, liked, false, {cuts_to_try[1]});
  rated.adapt = Serve::next;
  expect_one_model(fit_mf, rated, false, {cuts_to_try[2]});
  liked.tune = false;
  liked.adapt = Serve::future;
  expect_one_model(fit_pu, liked, false, {cuts_to_try[2]});
}

TEST_P(Scale, OneProcessStopsTheTuningOfAll) {
  train = {12, 9, 0.6, 1};
  on_shares(cuts_to_try[1], [&](Context& process) {
    process.set_monitor([&](const Progress&) { return process.process_index() == 0; });
    const MfOptions settings{.rank = 1, .iterations = 1, .tune = true};
    const auto fitted = fit_share(process, cuts_to_try[1], fit_mf, settings, false, "shared");
    EXPECT_TRUE(fitted.report.tuning.stopped);
  });
}

TEST_P(Scale, ProcessesLoadTheirOwnUsersAndGoOnFromThem) {
  train = {12, 9, 0.6, 1};
  held = {7, 10, 0.5, 2};
  const Cuts& cuts = cuts_to_try[2];
  for (const bool keep_seen : {true, false}) {
    const MfOptions first{.rank = 2, .iterations = 1, .keep_seen = keep_seen};
    const FactorModel old = fit_share(context(), {0, 1}, fit_mf, first, false, "old").model;
    const auto go_on = [&](Context& process, const FactorModel& start, const RatingLog& rows) {
      if (keep_seen) return update(process, start, rows, {.iterations = 1}).model;
      return fit_mf(process, rows, {.training = {.warm_start = start}}).model;
    };
    go_on(context(), FactorModel::load(folder / "old"), held.log).save(folder / "whole");
    on_shares(cuts, [&](Context& process) {
      const FactorModel part = FactorModel::load(process, folder / "old");
      EXPECT_LT(part.data().users.factors.size(), old.user_factors().values.size() / 2);
      part.save(process, folder / "again");
      go_on(process, part, held.share(process, cuts).log).save(process, folder / "shared");
    });
    EXPECT_TRUE(folder.read("again") == folder.read("old"));
    expect_same_model(folder / "shared", folder / "whole");
  }
}

TEST_P(Scale, ProcessesRefuseToLoadDifferentModels) {
  fit_mf(context(), held.log, {.rank = 2, .iterations = 1}).model.save(folder / "stale");
  fit_mf(context(), held.log, {.rank = 2, .iterations = 2}).model.save(folder / "fresh");
  on_shares(cuts_to_try[1], [&](Context& process) {
    const char* name = process.process_index() == 0 ? "fresh" : "stale";
    EXPECT_ERROR(InvalidInput, "different models", FactorModel::load(process, folder / name));
  });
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
    expect_same_model(folder / "resumed", folder / "whole");
  };
  expect_resume(fit_mf, MfOptions{.rank = 2, .solver = Solver::cg, .iterations = 3}, "mf");
  expect_resume(fit_pu, PuOptions{.rank = 2, .solver = Solver::cg, .iterations = 3}, "pu");
}

TEST_P(Scale, ProcessesRecommendAndEvaluateAsOne) {
  const MfOptions settings{.rank = 2, .iterations = 1};
  const Cuts& cuts = cuts_to_try[2];
  on_shares(cuts,
            [&](Context& process) { fit_share(process, cuts, fit_mf, settings, false, "whole"); });
  const FactorModel whole = FactorModel::load(folder / "whole");
  const std::vector<std::int32_t> best =
      recommend_all(context(), whole, {.count = 3}).items.to_vector();
  const RatingErrors errors = evaluate_ratings(context(), whole, held.log, held.weights);
  const RankingMetrics metrics =
      evaluate_ranking(context(), whole, held.log, {3, 2.5F, held.weights});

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
    // Alone, a process knows its own users only.
    Context alone(options());
    EXPECT_EQ(shared.predict(process, own.log).values.to_vector(),
              whole.predict(alone, own.log).values.to_vector());
    EXPECT_ERROR(InvalidInput, "save(context, path)", shared.predict(alone, held.log));
    EXPECT_ERROR(InvalidInput, "save(context, path)", shared.user_factors());
    EXPECT_ERROR(InvalidInput, "save(context, path)", similar_users(alone, shared, "u0"));
    const char* stranger = process.process_index() == 0 ? "idle user" : "u0";
    EXPECT_ERROR(InvalidInput, "save(context, path)", recommend(alone, shared, stranger));
    EXPECT_ERROR(InvalidInput, "save(context, path)", recommend_all(alone, shared));
    EXPECT_ERROR(InvalidInput, "save(context, path)", shared.save(folder / "none"));
    const std::string mine(
        whole.user_ids().name(static_cast<std::int32_t>(shared.data().own_users->first)));
    EXPECT_EQ(recommend(alone, shared, mine).items.front().score,
              recommend(alone, whole, mine).items.front().score);
  });
  EXPECT_EQ(found[0], best);
  EXPECT_EQ(found[1], best);
}

TEST_P(Scale, AllProcessesRefuseWhatOneCannotDo) {
  on_shares(cuts_to_try[1], [&](Context& process) {
    const bool last = process.process_index() == 1;
    const RatingLog own = train.share(process, cuts_to_try[1]).log;
    EXPECT_ERROR(InvalidInput, "sgd runs in one", fit_mf(process, own, {.solver = Solver::sgd}));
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
    const Cuts& cuts = cuts_to_try[validated ? 2 : 0];
    const std::size_t needed = bytes_needed(fit, settings, validated, cuts);
    if (GetParam().device == Device::cpu) {
      EXPECT_LT(needed, 8 * train.log.users.size());  // Less than the users and items alone.
    }
    expect_one_model(fit, settings, validated, {cuts}, needed);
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
