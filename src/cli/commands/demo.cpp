#include "tare/demo.hpp"

#include "tare/split.hpp"

#include "command.hpp"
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
    flags.add(fields(options_));
    declare_options(flags, options_.model);
    matching_.declare(flags);
    inputs_.declare(flags);
  }

  Report run(Job& job) override {
    const auto [train, recent] = read_or_generate(job);
    job.note("Computing on " + job.context().describe());
    options_.model.seed = job.seed();
    if (const auto matching = matching_.read(job)) {
      options_.coordinates = matching->coordinates;
      options_.binning = matching->binning;
      options_.match = matching->match;
    }
    const Demonstration found = demo(job.context(), train, recent, options_);
    job.warn(found.warnings);
    if (!found.scored_recent) {
      job.note(recent_path_ +
               " has no new ratings, so the errors are those of rows held out of the log");
    } else if (!found.verdict) {
      job.note("Nothing was chosen. The gain is that of the best try, on rows held out of TRAIN");
    }

    const Adaptation& choice = found.choice;
    Report report{{"train_rows", train.size()}, {"recent_rows", recent.size()}};
    if (found.matching) {
      report.update(matching_report(*found.matching));
    } else {
      report["weighting"] = as_flags(choice.weighting);
    }
    report["rmse_unweighted"] = found.unweighted_error;
    report["rmse_weighted"] = found.weighted_error;
    report.update(found.verdict ? verdict_report(*found.verdict)
                                : choice_report(choice.finding, choice.gain, choice.standard_error,
                                                choice.weighting.any()));
    return report;
  }

 private:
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
    const RatingLog log = demo_log(job.seed());
    const RowMask latest = split_latest(log, 3);
    return {select_rows(log, latest, Part::kept), select_rows(log, latest, Part::held_out)};
  }

  std::string train_path_;
  std::string recent_path_;
  DemoOptions options_;
  MatchingFlags matching_;
  Inputs inputs_;
};

}  // namespace

CommandEntry demo_command() {
  return {"demo", "Choose weights for a rating log, train with and without them, and compare",
          "tare demo train.csv recent.csv", std::make_shared<Demo>()};
}

}  // namespace tare::cli
