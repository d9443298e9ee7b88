#include "tare/candidates.hpp"
#include "tare/split.hpp"

#include "command.hpp"
#include "demo_log.hpp"
#include "factor_options.hpp"
#include "inputs.hpp"
#include "matching_flags.hpp"
#include "rule_flags.hpp"
#include "verdict_report.hpp"

namespace tare::cli {
namespace {

class Demo final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.input("TRAIN", train_path_, "A rating log; one is generated if there is none",
                Need::optional);
    flags.input("RECENT", recent_path_,
                "A sample of the rows that the model will serve. Its ratings only score the result",
                Need::optional);
    flags.option("--repeats", repeats_, "Seeds to train with; the errors are their means");
    declare_options(flags, model_);
    matching_.declare(flags, "match-");
    inputs_.declare(flags);
  }

  Report run(Job& job) override {
    const auto [train, recent] = read_or_generate(job);
    Context& context = job.context();
    job.note("Computing on " + context.describe());
    const ResidentRatings log(context, train);
    model_.seed = job.seed();
    Report report{{"train_rows", train.size()}, {"recent_rows", recent.size()}};

    const Coordinates shift = matching_.coordinates(job, log, recent);
    Candidate weighted;
    if (job.given_any(MatchingFlags::soft_flags())) {
      const Matching matching = matching_.match(job, shift);
      weighted = {{.method = "soft"}, [matching] { return Weighting(matching); }};
      report["effective_size"] = matching.effective_size;
      report["balance"] = balance_report(matching);
    } else {
      const Adaptation choice = choose(job, log, recent);
      if (!choice.weighting.any() || recent.values.empty()) {
        report.update(unscored_report(job, choice, log, recent));
        return report;
      }
      weighted = decay_candidate(choice.weighting);
      report["weighting"] = as_flags(choice.weighting);
    }

    const Verdict verdict = validate(context, shift, mf_learner(context, log, recent, model_),
                                     {{weighted}}, {.repeats = repeats_, .seed = job.seed()});
    job.warn(verdict.warnings);
    if (!verdict.scored_target) note_unrated(job);
    report["rmse_unweighted"] = verdict.unweighted_error;
    report["rmse_weighted"] = verdict.candidates.front().error;
    report.update(verdict_report(verdict));
    return report;
  }

 private:
  Adaptation choose(Job& job, const RatingsView& log, RatingsView recent) const {
    if (log.times.empty()) {
      job.warn(
          "the log has no times to choose by; 'tare fit mf --target' can use RECENT's ratings");
      return {};
    }
    recent.values = {};
    MfOptions options = model_;
    options.target = recent;
    Adaptation choice = choose_weighting(job.context(), log, options);
    job.warn(choice.warnings);
    return choice;
  }

  // When there is no weighting to score, or no ratings to score it on.
  Report unscored_report(Job& job, const Adaptation& choice, const RatingsView& log,
                         const RatingsView& recent) const {
    Context& context = job.context();
    double unweighted = choice.unweighted_error;
    if (recent.values.empty()) {
      note_unrated(job);
    } else {
      job.note("Nothing was chosen. The gain is that of the best try, on rows held out of TRAIN");
      unweighted = evaluate_ratings(context, fit_mf(context, log, model_).model, recent).rmse;
    }
    Report report{
        {"weighting", as_flags(choice.weighting)},
        {"rmse_unweighted", unweighted},
        {"rmse_weighted", choice.weighting.any() ? choice.candidates.front().error : unweighted}};
    report.update(
        choice_report(choice.finding, choice.gain, choice.standard_error, choice.weighting.any()));
    return report;
  }

  void note_unrated(Job& job) const {
    job.note(recent_path_ +
             " has no new ratings, so the errors are those of rows held out of the log");
  }

  std::pair<RatingLog, RatingLog> read_or_generate(Job& job) const {
    if (train_path_.empty() != recent_path_.empty()) {
      throw InvalidInput(
          "give both TRAIN and RECENT, or neither; 'tare split' makes them from one log");
    }
    if (!train_path_.empty())
      return {inputs_.rated(job, train_path_), inputs_.ratings(job, recent_path_)};
    job.note(
        "Generating a rating log, with drifting tastes planted in it. Each user's latest 3 ratings "
        "are the recent sample");
    const RatingLog log = generate_log(job.seed());
    const RowMask latest = split_latest(log, 3);
    return {select_rows(log, latest, Part::kept), select_rows(log, latest, Part::held_out)};
  }

  std::string train_path_;
  std::string recent_path_;
  int repeats_ = ValidateOptions().repeats;
  MfOptions model_;
  MatchingFlags matching_;
  Inputs inputs_;
};

}  // namespace

CommandEntry demo_command() {
  return {"demo", "Choose weights for a rating log, train with and without them, and compare",
          "tare demo train.csv recent.csv", std::make_shared<Demo>()};
}

}  // namespace tare::cli
