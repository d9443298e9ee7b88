#include "fit_command.hpp"

#include <algorithm>

#include "rule_flags.hpp"
#include "verdict_report.hpp"

namespace tare::cli {
namespace {

// What was set from the data, as flags to give next time. With `json`, the trials of tuning too.
void add_choices(Report& report, const FitSummary& fit, const Fields& used, bool json) {
  std::vector<std::string> flags;
  flags.reserve(fit.chosen.size());
  for (const std::string& name : fit.chosen) {
    flags.push_back(fmt::format("--{} {}", Flags::words_of(name), find_field(used, name).text()));
  }
  const Tuning& tuning = fit.tuning;
  if (!flags.empty())
    report[tuning.names.empty() ? "chosen" : "tuned"] = fmt::format("{}", fmt::join(flags, " "));
  if (tuning.names.empty()) return;
  report["held_out_error"] = {{"defaults", tuning.trials.front().error},
                              {"tuned", tuning.best.error}};
  if (!json) return;
  for (const Trial& trial : tuning.trials) {
    Report& row = report["trials"].emplace_back();
    for (std::size_t i = 0; i < tuning.names.size(); ++i)
      row[Flags::words_of(tuning.names[i], '_')] = shortest(trial.values[i]);
    row["error"] = trial.error;
    row["dropped"] = trial.dropped;
  }
}

void add_target(Report& report, const FitSummary& fit) {
  if (fit.matching) {
    report["weighting"] = "soft matching";
    report.update(matching_report(*fit.matching));
  } else if (const auto& verdict = fit.verdict) {
    const bool weighted = !verdict->weights.empty();
    report["weighting"] =
        weighted ? as_flags(verdict->candidates.front().label, "--coordinates") : "unweighted";
    report.update(
        choice_report(verdict->finding, verdict->gain, verdict->standard_error, weighted));
  }
}

}  // namespace

void FitCommand::declare_model(Flags& flags, const std::string& rows, const Fields& table) {
  flags.input("TRAIN", train_path_, rows);
  flags.output("-o,--output", output_, "Where to write the model");
  flags.input(
      "--weights", weights_path_,
      "One weight for each row of TRAIN; for a factorization, perhaps one for each side too",
      Need::optional);
  for (const Field& field : table) {
    if (field.name.find('.') == std::string::npos) flags.add({field});
  }
}

void FitCommand::declare_nested(Flags& flags, const Fields& table, const std::string& member) {
  for (const Field& field : table) {
    if (field.name.starts_with(member + '.')) flags.add({field});
  }
}

void FitCommand::declare_training(Flags& flags, const Fields& table) {
  flags.heading("Starting and stopping");
  flags.input("--validation", validation_path_,
              "Held-out rows; keeps the sweep that scores best on them", Need::optional);
  flags.input("--validation-weights", validation_weights_path_, "One weight for each of those rows",
              Need::optional);
  // Not declared as an input: it is read first, so the output may replace it.
  flags.option("--warm-start", &warm_start_,
               "A model to start from; its settings hold unless flags change them");
  flags.output("--checkpoint", checkpoint_, "Saves progress here, and resumes from it if it exists",
               Need::optional);
  declare_nested(flags, table, "training");
  for (const std::string member :
       {"validation", "validation_weights", "warm_start", "checkpoint"}) {
    flags.stands_for("training." + member, "--" + Flags::words_of(member));
  }
  flags.stands_for("user_weights", "the columns user_weight");
  flags.stands_for("item_weights", "item_weight of --weights");
  flags.heading("Weighing in the same run");
  flags.input("--target", target_path_,
              "A sample of the rows to serve, for which the weighting is chosen; any --weights are "
              "the base weights",
              Need::optional);
  matching_.declare(flags);
  inputs_.declare(flags);
}

std::optional<RatingsView> FitCommand::read_target(Job& job,
                                                   const std::optional<TargetMatching>& matching,
                                                   bool tune) const {
  if (target_path_.empty()) return std::nullopt;
  if (!matching) return inputs_.ratings(job, target_path_);
  job.note(
      "The flags fix a soft matching, which is not checked and can hurt. Without them the "
      "weighting is chosen; 'tare validate' measures this one");
  // Its ratings may be missing where nothing reads them.
  const auto by_value = [](const std::string& name) {
    return name.find("value") != std::string::npos;
  };
  return tune || std::ranges::any_of(matching->coordinates, by_value)
             ? inputs_.ratings(job, target_path_)
             : inputs_.pairs(job, target_path_);
}

void FitCommand::remark_on_side_weights(Job& job, bool has_sides) const {
  if (weights_.user_weights.empty() && weights_.item_weights.empty()) return;
  if (has_sides) {
    job.note("The model cannot tell the rule behind " + weights_path_ +
             ", so new users and warm starts are unweighted. With the rule's flags they follow it");
  } else {
    job.warn(
        weights_path_ +
        " has weights for the sides of a factorization; this model uses only its column 'weight'");
  }
}

void FitCommand::add_fit(Report& report, const FitSummary& fit, const Fields& used,
                         const std::vector<std::string>& changed, bool json) {
  add_target(report, fit);
  // People see the settings that are not at their defaults.
  Fields shown;
  for (const std::string& name : fit.settings) {
    Field field = find_field(used, name);
    if (name == "solver") report["solver"] = field.text();
    const bool told_elsewhere =
        name == "solver" || name == "iterations" || name == "tune" || name.starts_with("training.");
    const bool notable =
        std::ranges::count(fit.chosen, name) == 0 &&
        (name == "rank" || name == "seed" || std::ranges::count(changed, name) > 0);
    field.name = Flags::words_of(name, '_');
    if (json || (notable && !told_elsewhere)) shown.push_back(field);
  }
  report["iterations"] = fit.iterations;
  if (fit.resumed_iterations > 0) report["resumed_after"] = fit.resumed_iterations;
  report["objective"] = fit.objective;
  if (fit.validation_error) report["validation_error"] = *fit.validation_error;
  report["options"] = report_of(shown);
  add_choices(report, fit, used, json);
}

void FitCommand::add_weighting(Report& report, const FitSummary& fit, const FactorModel& model,
                               bool json) {
  if (fit.adaptation) {
    report.update(adaptation_report(*fit.adaptation, model.predicts_ratings(), json));
  } else if (model.weighting().any()) {
    report["weighting"] = as_flags(model.weighting());
  }
}

}  // namespace tare::cli
