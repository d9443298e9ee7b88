#include <algorithm>

#include "tare/model_file.hpp"

#include "command.hpp"
#include "weigh/family.hpp"
#include "weigh/review.hpp"
#include "weigh/sides.hpp"

namespace tare::cli {
namespace {

std::vector<std::unique_ptr<MethodFamily>> all_families() {
  std::vector<std::unique_ptr<MethodFamily>> families;
  families.push_back(matching_methods());
  families.push_back(recency_method());
  families.push_back(ratio_methods());
  return families;
}

std::unique_ptr<SavedWeighting> load_weighting(const std::string& path) {
  return model_kind(path) == "ratio" ? saved_ratio(path) : saved_matching(path);
}

class Weigh final : public Command {
 public:
  void declare(Flags& flags) override {
    for (const auto& family : families_) {
      for (const std::string& method : family->methods()) methods_.push_back(method);
    }
    Names<std::string> names;
    for (const std::string& method : methods_) names.emplace_back(method, method);

    flags.input("SOURCE", source_path_, "The rows to weigh: a table or a rating log");
    flags.input("TARGET", target_path_, "The rows that they should resemble", Need::optional);
    flags.output("-o,--output", output_, "Where to write one weight for each row of SOURCE");
    flags.choice("--method", method_, names,
                 "How to weigh. With no such flag, the weights of a rating log are chosen as by "
                 "'fit --target'");
    flags.flag("--raw", matching_.options.raw, "Do not scale the weights to mean 1");
    flags.output("--save", save_path_, "Also write a model that can weigh new rows",
                 Need::optional);
    flags.input("--load", load_path_, "Weigh SOURCE by a saved model", Need::optional);
    flags.input("--history", history_path_, "With --load, the rating log that it was fitted on",
                Need::optional);
    samples_.declare(flags);
    matching_.declare(flags);
    matching_.declare_limits(flags);
    for (const auto& family : families_) family->declare(flags);
    rule_.declare(flags);
    rule_.declare_adapt(flags);
    flags.choice("--learner", learner_,
                 Names<std::string>{{"auto", "auto"}, {"mf", "mf"}, {"pu", "pu"}},
                 "Which model they are for; auto is mf if the log has values. Give pu for counts");
    review_.declare(flags, samples_);
    inputs_.declare(flags);
  }

  bool distributed() const override { return true; }

  Report run(Job& job) override {
    Weighed weighed = load_path_.empty() ? fit(job) : apply_saved(job);
    if (!save_path_.empty() && !weighed.save) {
      throw InvalidInput(
          fmt::format("--method {} cannot weigh new rows, so it has nothing to save", method_));
    }
    job.warn(weighed.weighting.warnings);
    if (weighed.weighting.status != Status::converged) job.status = unsolved;
    review_.adjust(request(job), matching_.options.raw || !load_path_.empty(), weighed);

    const Weighting& weighting = weighed.weighting;
    Report report{{"status", weighting.status == Status::converged ? "converged" : "max_passes"},
                  {"rows", samples_.source().place().total},
                  {"effective_size", weighting.effective_size},
                  {"max_weight", shortest(static_cast<float>(weighting.max_weight))}};
    if (load_path_.empty()) report["method"] = method_;
    report.update(weighed.details);
    report["output"] = output_;
    report.update(review_.examine(request(job), weighed));

    if (!weighed.sides) job.warn_if_given({"--learner"}, "without weights for a side");
    if (weighed.sides) {
      if (learner_ == "auto" && !positive_only()) {
        job.note("These weights are for ratings; if the values are counts, give --learner pu");
      }
      write_with_sides(job, samples_, output_, weighting.weights, *weighed.sides, positive_only());
    } else {
      samples_.write_weights(output_, weighting.weights);
    }
    if (!job.leads()) return report;
    review_.plot(title());
    if (!save_path_.empty()) weighed.save(save_path_);
    return report;
  }

 private:
  WeighRequest request(Job& job) { return {job, inputs_, samples_, matching_, method_}; }

  std::string title() const {
    const auto name = [](const std::filesystem::path& path) { return path.filename().string(); };
    if (!load_path_.empty()) return name(source_path_) + " weighted by " + name(load_path_);
    return fmt::format("{} weighted{}{} ({})", name(source_path_),
                       target_path_.empty() ? "" : " to ", name(target_path_), method_);
  }

  void refuse_flags_other_than(const Job& job, const std::vector<std::string>& allowed,
                               const std::string& user) const {
    for (const auto& family : families_) {
      for (const std::string& flag : family->flags()) {
        if (std::ranges::count(allowed, flag) == 0) job.refuse({flag}, "does not apply to " + user);
      }
    }
  }

  bool positive_only() {
    return learner_ == "auto" ? !samples_.source().is_rated() : learner_ == "pu";
  }

  // The flags that ask for one of the methods, or shape its weights.
  std::vector<std::string> method_flags() const {
    std::vector<std::string> all{"--method", "--raw", "--save", "--flatten", "--clip-quantile"};
    for (const auto& family : families_) {
      std::ranges::copy(family->flags(), std::back_inserter(all));
    }
    return all;
  }

  Weighed fit(Job& job) {
    if (!history_path_.empty()) throw InvalidInput("--history applies to --load only");
    MethodFamily& family = **std::ranges::find_if(families_, [&](const auto& candidate) {
      return std::ranges::count(candidate->methods(), method_) > 0;
    });
    refuse_flags_other_than(job, family.flags(), "--method " + method_);
    samples_.open(job, inputs_, source_path_, target_path_);
    matching_.options.base_weights = samples_.base_weights;
    const std::optional<LogWeighting> rule = rule_.rule(job);
    if (rule_.serve())
      job.refuse(RuleFlags::names(), "fixes the weighting that --adapt would choose");
    if (!job.given_any(method_flags()) &&
        (rule || rule_.serve() || (samples_.has_target() && samples_.are_logs(job)))) {
      method_ = rule ? "rule" : "chosen";
      return weigh_by_rule(request(job), rule, rule_.serve(), positive_only());
    }
    job.refuse({"--adapt", "--value-weights", "--value-edges"},
               "does not go with another weighting");
    if (rule) job.refuse({"--save"}, "cannot store weights for a side; a fit's model does");
    if (samples_.has_target() && samples_.are_logs(job) &&
        !job.given_any({"--method", "--lambda", "--coordinates"})) {
      job.note("The flags fix a soft matching, unchecked. Without them the weights are chosen");
    }
    Weighed weighed = family.weigh(request(job));
    weighed.sides = rule;
    return weighed;
  }

  Weighed apply_saved(Job& job) {
    refuse_flags_other_than(job, {"--max-weight", "--min-weight"}, "--load");
    job.refuse({"TARGET", "--method", "--raw", "--save", "--adapt"}, "does not apply to --load");
    job.refuse(RuleFlags::names(), "does not apply to --load");
    const std::unique_ptr<SavedWeighting> model = load_weighting(load_path_);
    samples_.open(job, inputs_, source_path_, history_path_, model->categorical_columns());
    return {model->apply(request(job))};
  }

  std::vector<std::unique_ptr<MethodFamily>> families_ = all_families();
  std::vector<std::string> methods_;
  std::string method_ = "soft";
  std::string learner_ = "auto";
  std::string source_path_;
  std::string target_path_;
  std::string output_;
  std::string save_path_;
  std::string load_path_;
  std::string history_path_;
  Samples samples_;
  MatchingFlags matching_;
  RuleFlags rule_;
  Review review_;
  Inputs inputs_;
};

}  // namespace

CommandEntry weigh_command() {
  return {"weigh", "Weigh rows so that they resemble a target sample or given margins",
          "tare weigh survey.csv census.csv --columns age,region --max-weight 5 -o weights.csv",
          std::make_shared<Weigh>()};
}

}  // namespace tare::cli
