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

// Trains from the start if there is time. If not, or if that ends sooner than the best trial did,
// it goes on from that trial, for at least the one sweep that takes in the held-out rows.
Trained train_in_time(Context& context, Trainer& trainer, Schedule schedule, const FitPlan& plan,
                      const Found& found, const EarlyStop& stop,
                      std::vector<std::string>& warnings) {
  const bool has_trial = !found.parameters.empty();
  // Without a trial to go back to, a request to stop waits for a model that is worth having.
  const int fewest_if_asked = has_trial ? 1 : schedule.sweeps / 3;
  schedule.ends = [&](int done) {
    return done >= plan.fewest_sweeps && (stop.late() || (stop.asked() && done >= fewest_if_asked));
  };
  Trained trained{.cut_short = true};
  if (!has_trial || !stop.due(found.fit_seconds)) trained = train(context, trainer, schedule);
  if (!trained.cut_short) return trained;
  if (!has_trial || trained.sweeps >= found.sweeps) {
    warnings.push_back(fmt::format("training was stopped after {} of its {} sweeps", trained.sweeps,
                                   schedule.sweeps));
    return trained;
  }
  restore_parameters(queue_of(context), found.parameters, trainer);
  schedule.sweeps = std::max(schedule.sweeps - found.sweeps, 1);
  schedule.checkpoint = {};
  trained = train(context, trainer, schedule);
  warnings.push_back(
      fmt::format("the model is the best trial's, and had {} of its {} sweeps on all rows; a "
                  "fit with the tuned settings will differ a little",
                  trained.sweeps, trained.sweeps + found.sweeps));
  trained.sweeps += found.sweeps;
  return trained;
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

Found settle_knobs(Context& context, const Knobs& knobs, const SearchPlan& plan,
                   const HoldOutRows& hold_out, EarlyStop& stop, FitSummary& report) {
  // Trials have a fifth as many, and under two would tell nothing.
  constexpr int kFewestSweepsToSearch = 10;
  const bool may_search = plan.resumable && plan.sweeps >= kFewestSweepsToSearch;
  bool searches = false;
  Knobs unset;
  for (const Knob& knob : knobs) {
    if (!knob.unset()) continue;
    unset.push_back(knob);
    report.chosen.emplace_back(knob.name);
    searches = searches || plan.tune || (knob.searched && may_search);
  }
  Found found;
  try {
    if (const TrialRuns trials = searches ? hold_out(plan.tune) : nullptr) {
      found = search_knobs(context, knobs, plan, trials, stop);
    }
  } catch (const OutOfMemory&) {
    // The fit itself may still have room, as it holds no split.
    if (plan.tune) throw;
    for (const Knob& knob : unset) std::visit([](auto* value) { value->reset(); }, knob.value);
    report.warnings.emplace_back(
        "there was no room to search for the defaults, so they follow their rules");
  }
  fill_defaults(knobs);
  if (plan.tune) report.tuning = found.tuning;
  if (found.tuning.stopped) {
    report.warnings.push_back(fmt::format(
        "tuning was stopped {}after {} trial{}", stop.asked() ? "" : "by `training.time_limit` ",
        found.tuning.trials.size(), found.tuning.trials.size() == 1 ? "" : "s"));
  }
  return found;
}

void run_fit(Context& context, FitTask& task, const FitPlan& plan, const Settings& settings,
             FitSummary& report) {
  EarlyStop stop(context, plan.time_limit);
  Schedule schedule = plan.schedule;
  // A warm start is there to save the time that a short search would take.
  const SearchPlan search{plan.tune, schedule.sweeps, plan.resumable && (plan.tune || !plan.warm)};
  const Found found = settle_knobs(
      context, task.knobs(), search, [&](bool tune) { return task.hold_out(tune); }, stop, report);
  task.follow_knobs();
  schedule.checkpoint.settings = sweep_settings(plan, settings);
  require_same_schedule(team_of(context), schedule);

  const Run main = task.start();
  if (plan.warm) task.start_warm();
  schedule.validation_error = main.error;
  if (!schedule.checkpoint.path.empty()) schedule.checkpoint.data = task.fingerprint();
  const Trained trained =
      train_in_time(context, *main.trainer, schedule, plan, found, stop, report.warnings);

  report.objective = main.trainer->objective_value();
  if (!std::isfinite(report.objective)) main.trainer->diverge(trained.sweeps);
  report.settings = settings.names();
  report.iterations = trained.sweeps;
  report.resumed_iterations = trained.resumed_iterations;
  report.validation_error = trained.validation_error;
}

}  // namespace tare::detail
