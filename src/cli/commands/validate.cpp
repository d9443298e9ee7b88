#include "tare/verdict.hpp"

#include "command.hpp"
#include "factor_options.hpp"
#include "graph_flags.hpp"
#include "verdict_report.hpp"
#include "weigh_flags.hpp"

namespace tare::cli {
namespace {

class Validate final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.input("TRAIN", train_path_, "The rows to weigh and train on: a rating log or a table");
    flags.input("TARGET", target_path_, "A sample of the rows that the model will serve");
    flags.output("-o,--output", output_,
                 "Write the weights to use: the best, or ones if none gains", Need::optional);
    flags.output("--plot", plot_path_, "Draw each candidate's gain as SVG", Need::optional);
    // The learner may have a solver, a tolerance and passes of its own.
    std::map<std::string, std::string> renamed{{"solver", "--match-solver"},
                                               {"tolerance", "--match-tolerance"},
                                               {"max_passes", "--match-max-passes"}};
    for (const char* unused :
         {"population", "target_size", "adapt", "learner", "flatten", "clip_quantile", "raw"}) {
      renamed[unused] = "";
    }
    files_.declare(flags, options_.weigh, renamed);
    declare_learner(flags);
  }

  Report run(Job& job) override {
    files_.open(job, train_path_, target_path_);
    graphs_.read(job, files_.inputs,
                 options_.learner == LearnerKind::pu ? options_.pu.graph : options_.mf.graph);
    const Validated verdict = validate(job.context(), *files_.source, *files_.target, options_);
    for (const std::string& note : verdict.notes) job.note(note);
    job.warn(verdict.warnings);
    if (!output_.empty()) files_.write(job, output_, verdict.use, options_.label.empty());
    if (!plot_path_.empty()) {
      const std::string name = std::filesystem::path(train_path_).filename().string();
      plot_candidates(plot_path_, verdict,
                      fmt::format("Weightings of {}, for {}", name, name_of(verdict.learner)));
    }
    return report(verdict);
  }

 private:
  // Only the learner that is named gets its flags.
  void declare_learner(Flags& flags) {
    const std::string named = flags.peek("--learner");
    const bool of_tables =
        named == "ridge" || named == "logistic" || !flags.peek("--label").empty();
    Fields own = fields(options_);
    std::erase_if(own,
                  [](const Field& field) { return field.name.find('.') != std::string::npos; });
    flags.heading("Learner and search (--learner NAME --help shows that learner's flags)");
    flags.add(own, {{"powers", "--flatten,--powers"},
                    {"count", named == "pu" ? "-k,--count" : ""},
                    {"features", of_tables ? "--features" : ""},
                    {"l2", of_tables ? "--l2" : ""}});
    if (of_tables) return;
    const auto declare_model = [&](auto& model) {
      flags.flag("--tune", model.tune,
                 "Tune each model as 'fit' does, so that each weighting is at its best");
      declare_options(flags, model);
      if constexpr (requires { model.graph; }) graphs_.declare(flags, model.graph);
    };
    if (named == "svdpp") return declare_model(options_.svdpp);
    return named == "pu" ? declare_model(options_.pu) : declare_model(options_.mf);
  }

  Report report(const Validated& verdict) const {
    Report rows = Report::array();
    for (const CandidateResult& result : verdict.candidates) {
      rows.push_back(
          {{"weighting", as_flags(result.label, verdict.on_logs ? "--coordinates" : "--columns") +
                             (options_.weigh.means ? " --means" : "")},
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

  std::string train_path_;
  std::string target_path_;
  std::string output_;
  std::string plot_path_;
  VerdictOptions options_;
  WeighFlags files_;
  GraphFlags graphs_;
};

}  // namespace

CommandEntry validate_command() {
  return {"validate", "Say whether weighting helps a model, and which weighting",
          "tare validate train.csv recent.csv --coordinates t,us --strengths 10,100",
          std::make_shared<Validate>()};
}

}  // namespace tare::cli
