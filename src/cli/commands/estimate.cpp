#include "command.hpp"
#include "estimate_flags.hpp"

namespace tare::cli {
namespace {

class EstimateCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.input("SAMPLE", sample_path_, "The table to estimate from");
    flags.input("TARGET", target_path_, "The rows that it should resemble", Need::optional);
    files_.declare_margins(flags);
    flags.output("-o,--output", output_, "Write the weights, and each replicate's", Need::optional);
    flags.output("--scales", scales_path_, "Write the replicates' scale and rscales, for R",
                 Need::optional);
    declare_estimates(flags, options_);
    files_.declare(flags, options_.weighing, {{"raw", ""}, {"adapt", ""}, {"learner", ""}});
  }

  bool distributed() const override { return true; }

  Report run(Job& job) override {
    if (!options_.replicates) job.refuse({"--scales"}, "needs --replicates");
    options_.replicate_weights = !output_.empty();
    files_.open(job, sample_path_, target_path_, {options_.cluster});
    const Estimates found = files_.toward([&](const auto&... target) {
      return estimate(job.context(), *files_.source, target..., options_);
    });
    for (const std::string& note : found.notes) job.note(note);
    job.warn(found.warnings);
    if (found.status != Status::converged) job.status = unsolved;
    if (!output_.empty()) write_replicates(job.context(), output_, found, files_.ids());
    if (!scales_path_.empty()) write_replicate_scales(scales_path_, found.replicates.value());

    Report report{{"status", name_of(found.status)}, {"rows", found.rows}};
    if (const auto& weighed = found.weighed) {
      report.update(
          {{"method", name_of(weighed->method)}, {"effective_size", weighed->effective_size}});
    }
    if (const auto& treated = found.treated_weighed)
      report["treated_effective_size"] = treated->effective_size;
    report.update(estimates_report(found, options_, job.json()));
    return report;
  }

 private:
  std::string sample_path_;
  std::string target_path_;
  std::string output_;
  std::string scales_path_;
  EstimateOptions options_;
  WeighFlags files_;
};

}  // namespace

CommandEntry estimate_command() {
  return {"estimate", "Estimate means, shares, totals and treatment effects, with standard errors",
          "tare estimate survey.csv --margins margins.csv --outcome income --base-weights pw "
          "--cluster tract",
          std::make_shared<EstimateCommand>()};
}

}  // namespace tare::cli
