#include "training/fit_driver.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/checks.hpp"
#include "parallel/team.hpp"

namespace tare::detail {
namespace {

bool is_among(std::string_view field, Settings::Names names) {
  return std::ranges::any_of(names, [&](std::string_view name) {
    return field.starts_with(name) && (field.size() == name.size() || field[name.size()] == '.');
  });
}

std::vector<std::string> sweep_settings(const FitPlan& plan, const Settings& settings) {
  std::vector<std::string> lines{fmt::format("a model of kind '{}'", plan.kind)};
  for (const Field& field : settings.table()) {
    if (is_among(field.name, {"tune", "keep_seen", "adapt", "training"})) continue;
    if (field.name == "iterations" && !plan.fixed_length) continue;
    lines.push_back(fmt::format("`{}={}`", field.name, field.text()));
  }
  return lines;
}

// The processes would otherwise wait for one another's sweeps, or mix their rows.
void require_same_schedule(const Team& team, const Schedule& schedule) {
  const auto texts = team.merge({fmt::format(
      "{}, {} sweeps", fmt::join(schedule.checkpoint.settings, ", "), schedule.sweeps)});
  require(texts.size() == 1, "the processes have different options: ({}) and ({})", texts.front(),
          texts.back());
}

}  // namespace

void Settings::check_training(bool validated, bool validation_weighted, bool checkpointed) {
  require(validated || !validation_weighted,
          "`training.validation_weights` needs `training.validation`");
  if (!validated) ignore({"training.patience"}, "without `training.validation`");
  if (!checkpointed) ignore({"training.checkpoint_every"}, "without `training.checkpoint`");
}

void Settings::ignore(Names names, std::string_view when) {
  for (const std::string& field : given_) {
    if (is_among(field, names))
      warnings_.push_back(fmt::format("`{}` has no effect {}", field, when));
  }
  omit(names);
}

void Settings::refuse(Names names, std::string_view reason) {
  for (const std::string& field : given_)
    require(!is_among(field, names), "`{}` {}", field, reason);
  omit(names);
}

void Settings::omit(Names names) {
  std::erase_if(table_, [&](const Field& field) { return is_among(field.name, names); });
}

std::vector<std::string> Settings::names() const {
  std::vector<std::string> all(table_.size());
  std::ranges::transform(table_, all.begin(), &Field::name);
  return all;
}

Tuning settle_knobs(Context& context, const Knobs& knobs, bool tuned, int sweeps,
                    const std::function<TrialRuns()>& hold_out) {
  Tuning tuning;
  if (tuned && std::ranges::any_of(knobs, &Knob::unset)) {
    const TrialRuns start_trial = hold_out();
    tuning = tune(context, knobs, [&] {
      const Run trial = start_trial();
      if (trial.trainer)
        train(context, *trial.trainer, {.sweeps = sweeps, .report_progress = false});
      return trial.error();
    });
  }
  fill_defaults(knobs);
  return tuning;
}

void run_fit(Context& context, FitTask& task, const FitPlan& plan, const Settings& settings,
             FitSummary& report) {
  Schedule schedule = plan.schedule;
  report.tuning = settle_knobs(context, task.knobs(), plan.tune, schedule.sweeps,
                               [&] { return task.hold_out(); });
  schedule.checkpoint.settings = sweep_settings(plan, settings);
  require_same_schedule(team_of(context), schedule);

  const Run main = task.start();
  if (plan.warm) task.start_warm();
  schedule.validation_error = main.error;
  if (!schedule.checkpoint.path.empty()) schedule.checkpoint.data = task.fingerprint();
  const Trained trained = train(context, *main.trainer, schedule);

  report.objective = main.trainer->objective_value();
  if (!std::isfinite(report.objective)) main.trainer->diverge(trained.sweeps);
  report.settings = settings.names();
  report.iterations = trained.sweeps;
  report.resumed_iterations = trained.resumed_iterations;
  report.validation_error = trained.validation_error;
}

}  // namespace tare::detail
