#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>

#include "tare/learner.hpp"

#include "core/checks.hpp"
#include "core/device_ratings.hpp"
#include "core/option_checks.hpp"
#include "models/factorization/user_ndcg.hpp"

namespace tare {
namespace {

using namespace detail;

// The rows of a trial, on the device.
struct TrialRows {
  RatingsView train;
  RatingsView test;
  View<float> weights;
};

using LogLosses = std::function<std::vector<double>(const TrialRows&, std::uint64_t repeat)>;

// Selects and uploads the rows once for all the trials that hold out the same ones.
class LogTrials {
 public:
  LogTrials(Context& context, const RatingsView& log, const RatingsView& recent, LogLosses losses)
      : context_(context), log_(log), recent_(recent), losses_(std::move(losses)) {}

  std::vector<double> losses(const LearnerTrial& trial) {
    if (!test_ || !std::ranges::equal(trial.held_out, held_out_)) prepare(trial);
    if (held_out_.empty()) return losses_({*train_, *test_, trial.weights}, trial.repeat);
    return losses_({*train_, *test_, select_rows(trial.weights, held_out_, Part::kept)},
                   trial.repeat);
  }

 private:
  void prepare(const LearnerTrial& trial) {
    test_.reset();
    held_out_.assign(trial.held_out.begin(), trial.held_out.end());
    if (held_out_.empty()) {
      train_.emplace(context_, log_);
      test_.emplace(context_, recent_);
      return;
    }
    kept_rows_ = select_rows(log_, held_out_, Part::kept);
    held_rows_ = select_rows(log_, held_out_, Part::held_out);
    train_.emplace(context_, kept_rows_);
    test_.emplace(context_, held_rows_);
  }

  Context& context_;
  RatingsView log_;
  RatingsView recent_;
  LogLosses losses_;
  RowMask held_out_;
  RatingLog kept_rows_;
  RatingLog held_rows_;
  std::optional<ResidentRatings> train_;
  std::optional<ResidentRatings> test_;
};

Learner log_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                    std::uint64_t seed, LogLosses losses) {
  constexpr std::int64_t kLatestRows = 5;
  constexpr double kRandomShare = 0.1;
  const SplitOptions split{.seed = seed, .threads = context.threads()};
  const auto trials = std::make_shared<LogTrials>(context, log, recent, std::move(losses));
  return {.losses = [trials](const LearnerTrial& trial) { return trials->losses(trial); },
          .seeded = true,
          .held_out = log.times.empty() ? split_per_user(log, kRandomShare, split)
                                        : split_latest(log, kLatestRows, split),
          .source_clusters = log.users.to_vector(),
          .target_clusters = recent.users.to_vector()};
}

void require_no_weights(View<float> weights) {
  require(weights.empty(), "a learner takes its weights from the trials; see base_weights");
}

// `options` with a trial's weights and seed.
template <class Options>
Options for_trial(Options options, const TrialRows& rows, std::uint64_t repeat) {
  options.weights = rows.weights;
  options.seed += repeat;
  return options;
}

template <class Options>
Learner rating_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                       Options options,
                       Fitted<FactorModel, Options> (*fit)(Context&, const RatingsView&,
                                                           const Options&)) {
  require_no_weights(options.weights);
  options.keep_seen = false;
  const auto squared_errors = [&context, options, fit](const TrialRows& rows,
                                                       std::uint64_t repeat) {
    const FactorModel model = fit(context, rows.train, for_trial(options, rows, repeat)).model;
    const std::vector<float> predicted = model.predict(context, rows.test).values.to_vector();
    const std::vector<float> actual = rows.test.values.to_vector();
    std::vector<double> losses(actual.size());
    for (std::size_t row = 0; row < actual.size(); ++row) {
      const double error = double{predicted[row]} - actual[row];
      losses[row] = error * error;
    }
    return losses;
  };
  Learner learner = log_learner(context, log, recent, options.seed, squared_errors);
  learner.scores_target = !recent.values.empty();
  learner.squared = true;
  return learner;
}

}  // namespace

Learner mf_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                   const MfOptions& options) {
  return rating_learner(context, log, recent, options, fit_mf);
}

Learner svdpp_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                      const SvdppOptions& options) {
  return rating_learner(context, log, recent, options, fit_svdpp);
}

Learner pu_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                   const PuOptions& options, std::int32_t count) {
  require_no_weights(options.weights);
  require_count("count", count);
  const auto ranking_losses = [&context, options, count](const TrialRows& rows,
                                                         std::uint64_t repeat) {
    PuOptions trial = for_trial(options, rows, repeat);
    trial.keep_seen = true;
    const FactorModel model = fit_pu(context, rows.train, trial).model;
    const std::vector<float> ndcg = ndcg_by_user(context, model, rows.test, count);
    Queue& queue = queue_of(context);
    const DeviceRatings test(queue, rows.test, space_of(model.user_ids()),
                             space_of(model.item_ids()));
    std::vector<double> losses;
    for (const std::int32_t user : download(queue, test.users)) {
      losses.push_back(user == kUnknown ? std::nan("") : 1.0 - ndcg[user]);
    }
    return losses;
  };
  Learner learner = log_learner(context, log, recent, options.seed, ranking_losses);
  learner.scores_target = true;
  learner.per_cluster = true;
  return learner;
}

}  // namespace tare
