#include <cmath>

#include "command.hpp"
#include "serving.hpp"

namespace tare::cli {
namespace {

Report evaluation_report(const Evaluation& found) {
  Report report{{"rows", found.rows}};
  if (found.count > 0) report.update({{"users", found.users}, {"k", found.count}});
  for (const Metric& metric : found.metrics) report[metric.name] = metric.value;
  if (found.unknown_features) report["unknown_features"] = *found.unknown_features;
  if (found.count > 0) report["coverage"] = found.coverage;
  for (const Metric& metric : found.metrics) {
    const double error = metric.standard_error;
    report["standard_errors"][metric.name] = std::isnan(error) ? Report() : Report(error);
    if (metric.baseline) report["baseline"][metric.name] = *metric.baseline;
  }
  for (const MetricDifference& pair : found.differences) {
    report["against"].push_back({{"metric", pair.name},
                                 {"model", pair.value},
                                 {"other", pair.other},
                                 {"difference", pair.difference},
                                 {"standard_error", pair.standard_error},
                                 {"pairs", pair.pairs}});
  }
  return report;
}

class Evaluate final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare_model(flags, "A model that 'tare fit' wrote, or word vectors");
    flags.input("TEST", test_path_, "Labelled rows", Need::optional);
    flags.input("--weights", weights_path_, "One weight for each test row", Need::optional);
    flags.input("--against", other_path_, "A model to compare with, user by user", Need::optional);
    flags.output("--per-user", users_path_, "Write each user's figures as CSV", Need::optional);
    flags.add(fields(options_));
    filter_.declare(flags);
    flags.heading("For word vectors");
    flags.input("--pairs", pairs_path_, "Lines of two words and their similarity", Need::optional);
    flags.input("--analogies", analogies_path_, "Lines of four words, a is to b as c is to d",
                Need::optional);
    model_.declare_features(flags);
  }

  Report run(Job& job) override {
    if (job.given_any({"--pairs", "--analogies"})) return test_words(job);
    if (test_path_.empty()) {
      throw InvalidInput(
          "TEST is required, or for word vectors --pairs or --analogies; see --help");
    }
    const Model model = model_.load(job);
    const ModelInput test = model.read(model_.inputs.open(job, test_path_));
    if (!test.log && !test.examples) job.refuse({"--per-user"}, "needs rows that have users");
    options_.weights = model_.inputs.weights(job, weights_path_, test.size(), test_path_);
    options_.filter = filter_.read(job, model_.inputs);
    const auto other = [&] { return model_.with_features(job, load_model(other_path_), true); };
    const Evaluation found = other_path_.empty()
                                 ? model.evaluate(job.context(), test, options_)
                                 : model.compare(job.context(), other(), test, options_);
    job.warn(found.warnings);
    for (const std::string& note : found.notes) job.note(note);
    if (!users_path_.empty()) write_table(users_path_, found.by_user);
    return evaluation_report(found);
  }

 private:
  Report test_words(Job& job) const {
    if (!pairs_path_.empty())
      job.refuse({"--analogies"}, "does not go with --pairs; give one of them");
    job.refuse({"TEST", "--weights", "--count", "--min-value", "--against", "--per-user", "--allow",
                "--allow-file", "--deny", "--deny-file", "--deny-pairs", "--include-seen"},
               "does not apply to --pairs or --analogies");
    const ReadOptions reading = model_.inputs.whole(job, model_.path);
    const WordVectors vectors = read_word_vectors(model_.path, reading);
    const WordTestScore test =
        pairs_path_.empty()
            ? evaluate_analogies(job.context(), vectors, read_analogies(analogies_path_, reading))
            : evaluate_word_pairs(job.context(), vectors, read_word_pairs(pairs_path_, reading));
    return {{pairs_path_.empty() ? "accuracy" : "spearman", test.score},
            {"coverage", test.coverage},
            {"used", test.used}};
  }

  ModelFlags model_;
  FilterFlags filter_;
  EvaluateOptions options_;
  std::string test_path_;
  std::string weights_path_;
  std::string other_path_;
  std::string users_path_;
  std::string pairs_path_;
  std::string analogies_path_;
};

}  // namespace

CommandEntry evaluate_command() {
  return {"evaluate", "Measure a model on labelled rows", "tare evaluate movies.tare test.csv",
          std::make_shared<Evaluate>()};
}

}  // namespace tare::cli
