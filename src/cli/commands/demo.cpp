// The commands that a new user runs first.

#include "tare/demo.hpp"

#include "tare/split.hpp"

#include "commands.hpp"
#include "flag_groups.hpp"
#include "results.hpp"

namespace tare::cli {
namespace {

std::pair<RatingLog, RatingLog> read_or_generate(Job& job, const std::string& train,
                                                 const std::string& recent) {
  if (train.empty() != recent.empty()) {
    throw InvalidInput(
        "give both TRAIN and RECENT, or neither; 'tare split' makes them from one log");
  }
  if (!train.empty()) return {read_log(job, train, /*rated=*/true), read_log(job, recent)};
  job.note(
      "Generating a rating log, with drifting tastes planted in it. Each user's latest 3 ratings "
      "are the recent sample");
  const RatingLog log = demo_log(job.seed());
  const RowMask latest = split_latest(log, 3);
  return {select_rows(log, latest, Part::kept), select_rows(log, latest, Part::held_out)};
}

}  // namespace

void devices_command(Job& job) {
  job.run(Runs::alone, [&]() -> Report {
    Report devices = Report::array();
    for (const DeviceInfo& device : list_devices()) {
      devices.push_back(
          {{"name", device.name}, {"usable", device.usable}, {"description", device.description}});
    }
    return {{"devices", devices}, {"selected", job.context().device_name()}};
  });
}

void demo_command(Job& job) {
  const auto& train_path =
      job.input("TRAIN", "A rating log; one is generated if there is none", Need::optional);
  const auto& recent_path = job.input(
      "RECENT", "A sample of the rows that the model will serve. Its ratings only score the result",
      Need::optional);
  DemoOptions options;
  job.add(fields(options));
  declare_factors(job, fields(options.model));
  const auto read_matching = declare_matching(job);
  declare_reading(job);
  job.run(Runs::alone, [&] {
    const auto [train, recent] = read_or_generate(job, train_path, recent_path);
    job.note("Computing on " + job.context().describe());
    if (const auto matching = read_matching()) {
      options.coordinates = matching->coordinates;
      options.binning = matching->binning;
      options.match = matching->match;
    }
    const Demonstration found = demo(job.context(), train, recent, options);
    job.warn(found.warnings);
    if (!found.scored_recent) {
      job.note(recent_path +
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
  });
}

}  // namespace tare::cli
