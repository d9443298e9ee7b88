#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "tare/learner.hpp"
#include "tare/metrics.hpp"

#include "core/checks.hpp"
#include "data/device_ratings.hpp"
#include "jobs/fit_factors.hpp"
#include "models/factorization/held_out.hpp"
#include "verdict/adapt/trial_split.hpp"

namespace tare {
namespace {

using namespace detail;

// The rows of a trial, on the device, and their weights on the host.
struct TrialRows {
  RatingsView train;
  RatingsView test;
  View<float> weights;
  const LogWeighting& weighting;
  std::uint64_t preparation;  // Changes whenever the rows do.
};

using LogLosses = std::function<std::vector<double>(const TrialRows&, std::uint64_t repeat)>;

struct TrialPredictions {
  Array<float> values;
  bool chances = false;  // That the value is positive, as opposed to the value itself.
};

using TrialPredictor = std::function<TrialPredictions(const TrialRows&, std::uint64_t repeat)>;
using TrialFactors = std::function<FactorModel(const TrialRows&, std::uint64_t repeat)>;

void require_no_weights(bool none) {
  require(none, "a learner takes its weights from the trials; see base_weights");
}

// The rows of `test` whose pair is in `train`, if that has times. Weights that decay could learn
// their ratings by heart.
std::vector<std::size_t> trained_on_rows(Context& context, const RatingsView& train,
                                         const RatingsView& test) {
  if (train.times.empty()) return {};
  Queue& queue = queue_of(context);
  const DeviceRatings known(queue, train);
  const DeviceRatings asked(queue, test, users_of(train), items_of(train));
  const UnseenRows unseen(
      queue, {.users = known.users, .items = known.items, .user_count = known.user_count},
      asked.users, asked.items);
  const std::vector<std::int32_t> before = download(queue, asked.users);
  const std::vector<std::int32_t> after = download(queue, unseen.users);
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < before.size(); ++row) {
    if (before[row] != after[row]) rows.push_back(row);
  }
  return rows;
}

// Rows of `log` that stand for `recent`: its last tenth by time if those are of the future.
RowMask rows_like(Queue& queue, const RatingsView& log, const RatingsView& recent,
                  const SplitOptions& split) {
  constexpr double kRandomShare = 0.1;
  if (log.times.empty()) return split_per_user(log, kRandomShare, split);
  std::vector<std::int64_t> times = log.times.to_vector();
  const auto [first, last] = std::ranges::minmax(times);
  if (kind_of_target(queue, Team(), log, last, recent) == Serve::future) {
    const auto cut = times.begin() + std::ssize(times) * 9 / 10;
    std::ranges::nth_element(times, cut);
    if (*cut > first) return split_after(log, *cut);
  }
  return split_latest(log, kLatestRows, split);
}

// Selects and uploads the rows once for all the trials that hold out the same ones.
class LogTrials {
 public:
  LogTrials(Context& context, const RatingsView& log, const RatingsView& recent, LogLosses losses)
      : context_(context), log_(log), recent_(recent), losses_(std::move(losses)) {}

  std::vector<double> losses(const LearnerTrial& trial) {
    if (!test_ || !std::ranges::equal(trial.held_out, held_out_)) prepare(trial);
    const View<float> weights = held_out_.empty()
                                    ? View<float>(trial.weights)
                                    : select_rows(trial.weights, held_out_, Part::kept);
    return losses_({*train_, *test_, weights, trial.weighting, preparations_}, trial.repeat);
  }

 private:
  void prepare(const LearnerTrial& trial) {
    test_.reset();
    ++preparations_;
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
  std::uint64_t preparations_ = 0;
  RowMask held_out_;
  RatingLog kept_rows_;
  RatingLog held_rows_;
  std::optional<ResidentRatings> train_;
  std::optional<ResidentRatings> test_;
};

Learner log_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                    std::uint64_t seed, LogLosses losses) {
  const SplitOptions split{.seed = seed, .threads = context.threads()};
  const auto trials = std::make_shared<LogTrials>(context, log, recent, std::move(losses));
  return {.losses = [trials](const LearnerTrial& trial) { return trials->losses(trial); },
          .seeded = true,
          .held_out = rows_like(queue_of(context), log, recent, split),
          .source_clusters = log.users.to_vector(),
          .target_clusters = recent.users.to_vector()};
}

// Trains the trials' models. It keeps each repeat's first, which is the baseline, so that a trial
// that only adds decays to it costs two half-sweeps.
template <class Options>
class TrialFits {
 public:
  TrialFits(Context& context, Options options) : context_(context), options_(std::move(options)) {
    require_no_weights(options_.weights.empty() && options_.user_weights.empty() &&
                       options_.item_weights.empty() && !options_.weighting && !options_.adapt &&
                       !options_.target);
    options_.keep_seen = std::is_same_v<Options, PuOptions>;  // Only ranking needs them.
  }

  FactorModel model(const TrialRows& rows, std::uint64_t repeat) {
    Options options = options_;
    options.weights = rows.weights;
    options.seed += repeat;
    options.weighting = rows.weighting;
    if (rows.preparation != preparation_) {
      preparation_ = rows.preparation;
      weights_ = rows.weights.to_vector();
      baselines_.clear();
    }
    if (!rows.weighting.value_weights.empty() || rows.weights.to_vector() != weights_) {
      return fit(context_, rows.train, options).model;
    }
    if (!baselines_.contains(repeat)) {
      Options plain = options;
      plain.weighting = LogWeighting();
      baselines_.emplace(repeat, fit(context_, rows.train, plain));
    }
    const Fitted<FactorModel, Options>& baseline = baselines_.at(repeat);
    return rows.weighting.any() ? with_decays(context_, rows.train, options, baseline)
                                : baseline.model;
  }

 private:
  Context& context_;
  Options options_;
  std::uint64_t preparation_ = 0;
  std::vector<float> weights_;
  std::map<std::uint64_t, Fitted<FactorModel, Options>> baselines_;
};

// `predict` trains, and gives a prediction for each test row.
Learner rating_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                       std::uint64_t seed, const TrialPredictor& predict) {
  // For the latest preparation, of which there is none at first.
  const auto skipped = std::make_shared<std::pair<std::uint64_t, std::vector<std::size_t>>>();
  const auto squared_errors = [&context, predict, skipped](const TrialRows& rows,
                                                           std::uint64_t repeat) {
    if (skipped->first != rows.preparation) {
      *skipped = {rows.preparation, trained_on_rows(context, rows.train, rows.test)};
    }
    const TrialPredictions predictions = predict(rows, repeat);
    const std::vector<float> predicted = predictions.values.to_vector();
    const std::vector<float> actual = rows.test.values.to_vector();
    std::vector<double> losses(actual.size());
    for (std::size_t row = 0; row < actual.size(); ++row) {
      const double truth = !predictions.chances ? actual[row] : actual[row] > 0 ? 1 : 0;
      losses[row] = (predicted[row] - truth) * (predicted[row] - truth);
    }
    for (const std::size_t row : skipped->second) losses[row] = std::nan("");
    return losses;
  };
  Learner learner = log_learner(context, log, recent, seed, squared_errors);
  learner.scores_target =
      !recent.values.empty() && static_cast<double>(trained_on_rows(context, log, recent).size()) <=
                                    kMostTrainedOn * static_cast<double>(recent.size());
  learner.squared = true;
  return learner;
}

Learner factor_rating_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                              std::uint64_t seed, const TrialFactors& train) {
  return rating_learner(
      context, log, recent, seed, [&context, train](const TrialRows& rows, std::uint64_t repeat) {
        return TrialPredictions{train(rows, repeat).predict(context, rows.test).values};
      });
}

Learner ranking_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                        std::uint64_t seed, std::int32_t count, const TrialFactors& train) {
  require(count >= 1, "`count` is {}; it must be at least 1", count);
  const auto ranking_losses = [&context, train, count](const TrialRows& rows,
                                                       std::uint64_t repeat) {
    const FactorModel model = train(rows, repeat);
    std::vector<double> ndcg(model.user_ids().size(), std::nan(""));
    for (const UserScores& one : evaluate_ranking(context, model, rows.test, {count}).by_user) {
      ndcg[one.user] = one.ndcg;
    }
    Queue& queue = queue_of(context);
    const DeviceRatings test(queue, rows.test, space_of(model.user_ids()),
                             space_of(model.item_ids()));
    std::vector<double> losses;
    for (const std::int32_t user : download(queue, test.users)) {
      losses.push_back(user == kUnknown ? std::nan("") : 1.0 - ndcg[user]);
    }
    return losses;
  };
  Learner learner = log_learner(context, log, recent, seed, ranking_losses);
  learner.scores_target = true;
  learner.per_cluster = true;
  return learner;
}

template <class Options>
TrialFactors trial_factors(Context& context, const Options& options) {
  const auto fits = std::make_shared<TrialFits<Options>>(context, options);
  return [fits](const TrialRows& rows, std::uint64_t repeat) { return fits->model(rows, repeat); };
}

Learner taking_weighting(Learner learner) {
  learner.takes_weighting = true;
  return learner;
}

// A trial of a model that has no sides. It starts cold, and leaves the caller's files alone.
template <class Options>
Options for_plain_trial(Options options, const TrialRows& rows, std::uint64_t repeat) {
  options.weights = rows.weights;
  options.seed += repeat;
  options.training = {};
  return options;
}

}  // namespace

Learner mf_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                   const MfOptions& options) {
  return taking_weighting(
      factor_rating_learner(context, log, recent, options.seed, trial_factors(context, options)));
}

Learner svdpp_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                      const SvdppOptions& options) {
  return taking_weighting(
      factor_rating_learner(context, log, recent, options.seed, trial_factors(context, options)));
}

Learner pu_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                   const PuOptions& options, std::int32_t count) {
  return taking_weighting(
      ranking_learner(context, log, recent, options.seed, count, trial_factors(context, options)));
}

Learner fm_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                   const FmOptions& options) {
  require_no_weights(options.weights.empty() && !options.target);
  return rating_learner(
      context, log, recent, options.seed,
      [&context, options](const TrialRows& rows, std::uint64_t repeat) {
        const FmModel model =
            fit_fm(context, rows.train, for_plain_trial(options, rows, repeat)).model;
        return TrialPredictions{model.predict(context, rows.test).values,
                                model.task() == FmTask::classification};
      });
}

Learner imc_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                    const ImcFeatures& features, const ImcOptions& options) {
  require_no_weights(options.weights.empty() && !options.target);
  const auto train = [&context, features, options](const TrialRows& rows, std::uint64_t repeat) {
    ImcOptions trial = for_plain_trial(options, rows, repeat);
    trial.keep_seen = true;
    return fit_imc(context, rows.train, features, trial).model;
  };
  if (options.positive_only || options.alpha || log.values.empty()) {
    return ranking_learner(context, log, recent, options.seed, kRankedItems, train);
  }
  return factor_rating_learner(context, log, recent, options.seed, train);
}

}  // namespace tare
