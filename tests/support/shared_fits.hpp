#pragma once

// Fits a log whole, and in shares on several processes, and compares the models.

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/processes.hpp"
#include "support/same_model.hpp"

namespace tare::test {

using Cuts = std::vector<double>;  // Where the shares meet, as fractions of the rows.

inline const std::vector<Cuts> cuts_to_try{{0, 1}, {0, 0.3, 1}, {0, 0, 0.6, 1}};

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
    own.log.times = share_of(context, log.times, bounds);
    own.weights = share_of(context, weights, bounds);
    return own;
  }

  RatingLog log;
  std::vector<float> weights;
};

class SharedFits : public DeviceTest {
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
        const double rounding = process.process_count() == 1 ? 1e-9 : 1e-6;
        EXPECT_NEAR(report.objective, whole.report.objective, rounding * whole.report.objective);
        EXPECT_NEAR(report.validation_error.value_or(0), whole.report.validation_error.value_or(0),
                    rounding);
        EXPECT_EQ(report.tuning.trials.size(), whole.report.tuning.trials.size());
        EXPECT_NEAR(report.tuning.best.error, whole.report.tuning.best.error, 10 * rounding);
        if (report.adaptation) {
          EXPECT_NEAR(report.adaptation->gain, whole.report.adaptation->gain, 0.1);
        }
        EXPECT_EQ(report.iterations, whole.report.iterations);
        EXPECT_EQ(report.warnings, whole.report.warnings);
        if (memory_limit == 0) return;
        EXPECT_LE(process.peak_memory(), memory_limit);
      };
      on_shares(cuts, body, memory_limit);
      SCOPED_TRACE(fmt::format("{} processes", cuts.size() - 1));
      expect_same_model(folder / "shared", folder / "whole", factor_rounding);
      EXPECT_TRUE(cuts.size() > 2 || folder.read("shared") == folder.read("whole"));
    }
  }

  // The size that a fit asks for when it has next to no memory.
  template <class Fit, class Options>
  std::size_t bytes_needed(Fit fit, const Options& settings, bool validated,
                           const Cuts& cuts = {0, 1}) {
    try {
      on_shares(
          cuts,
          [&](Context& process) { fit_share(process, cuts, fit, settings, validated, "none"); },
          64);
    } catch (const OutOfMemory& error) {
      const std::string message = error.what();
      EXPECT_TRUE(contains(message, " bytes, over the memory limit of 64 bytes"));
      return std::stoul(message.substr(message.find_first_of("0123456789")));
    }
    return 1;
  }

  double factor_rounding = kRoundingOfSweeps;
  TemporaryFolder folder;
  // On the CPU, the rows are sent in several rounds.
  WeightedRatings train{emulated() ? 12 : 300, emulated() ? 9 : 200, 0.6, 1};
  WeightedRatings held{emulated() ? 13 : 310, emulated() ? 10 : 200, 0.15, 2};
};

}  // namespace tare::test
