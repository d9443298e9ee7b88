#include "tare/verdict.hpp"

#include "commands.hpp"
#include "flag_groups.hpp"
#include "results.hpp"

namespace tare::cli {
namespace {

// Only the learner that is named gets its flags. Returns what reads its graphs.
Later<void> declare_learner(Job& job, VerdictOptions& options) {
  const std::string named = job.peek("--learner");
  const bool of_tables = named == "ridge" || named == "logistic" || !job.peek("--label").empty();
  job.heading("Learner and search (--learner NAME --help shows that learner's flags)");
  job.add(fields_in(fields(options)), {{"powers", "--flatten,--powers"},
                                       {"count", named == "pu" ? "-k,--count" : ""},
                                       {"features", of_tables ? "--features" : ""},
                                       {"l2", of_tables ? "--l2" : ""}});
  if (of_tables) return [] {};
  const auto declare = [&](auto& model) {
    job.add({Field("tune", &model.tune,
                   "Tune each model as 'fit' does, so that each weighting is at its best")});
    declare_factors(job, fields(model));
    return declare_graphs(job, model);
  };
  if (named == "svdpp") return declare(options.svdpp);
  return named == "pu" ? declare(options.pu) : declare(options.mf);
}

Report validated_report(const Validated& verdict, bool means) {
  Report rows = Report::array();
  for (const CandidateResult& result : verdict.candidates) {
    rows.push_back(
        {{"weighting", as_flags(result.label, verdict.on_logs ? "--coordinates" : "--columns") +
                           (means ? " --means" : "")},
         {"error", result.error},
         {"gain", result.gain},
         {"standard_error", result.standard_error},
         {"effective_size", result.effective_size}});
  }
  const bool unweighted = verdict.weights.empty() && !verdict.weighting.any();
  Report report{{"learner", name_of(verdict.learner)},
                {"measure", verdict.measure},
                {"scored", verdict.scored_target ? "target" : "held out"},
                {"scored_rows", verdict.scored_rows},
                {"unweighted_error", verdict.unweighted_error},
                {"candidates", rows},
                {"best", unweighted ? Report("unweighted") : rows[0]["weighting"]}};
  report.update(verdict_report(verdict));
  return report;
}

}  // namespace

void validate_command(Job& job) {
  const auto& train = job.input("TRAIN", "The rows to weigh and train on: a rating log or a table");
  const auto& target = job.input("TARGET", "A sample of the rows that the model will serve");
  const auto& output =
      job.output("-o,--output", "Write the weights to use: the best, or ones if none gains");
  const auto& plot = job.output("--plot", "Draw each candidate's gain as SVG");
  // The learner may have a solver, a tolerance and passes of its own.
  Renamed renamed{{"solver", "--match-solver"},
                  {"tolerance", "--match-tolerance"},
                  {"max_passes", "--match-max-passes"}};
  for (const char* unused :
       {"population", "target_size", "adapt", "learner", "flatten", "clip_quantile", "raw"}) {
    renamed[unused] = "";
  }
  VerdictOptions options;
  const auto open = declare_weighing(job, options.weigh, renamed);
  const auto read_graphs = declare_learner(job, options);
  job.run(Runs::alone, [&] {
    const WeighFiles files = open(train, target, "", {});
    read_graphs();
    const Validated verdict = validate(job.context(), files.source, files.target.value(), options);
    job.note(verdict.notes);
    job.warn(verdict.warnings);
    if (!output.empty()) files.write(job, output, verdict.use, options.label.empty());
    if (!plot.empty()) {
      const std::string name = std::filesystem::path(train).filename().string();
      plot_candidates(plot, verdict,
                      fmt::format("Weightings of {}, for {}", name, name_of(verdict.learner)));
    }
    return validated_report(verdict, options.weigh.means);
  });
}

}  // namespace tare::cli
