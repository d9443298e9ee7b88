// The commands that apply, measure or export a model of any kind.

#include <cmath>

#include "commands.hpp"
#include "flag_groups.hpp"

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

Report test_words(Job& job, const std::string& path, const std::string& pairs,
                  const std::string& analogies) {
  if (!pairs.empty()) job.refuse({"--analogies"}, "does not go with --pairs; give one of them");
  job.refuse({"TEST", "--weights", "--count", "--min-value", "--against", "--per-user", "--allow",
              "--allow-file", "--deny", "--deny-file", "--deny-pairs", "--include-seen"},
             "does not apply to --pairs or --analogies");
  const ReadOptions reading = whole_file(job, path);
  const WordVectors vectors = read_word_vectors(path, reading);
  const WordTestScore test =
      pairs.empty() ? evaluate_analogies(job.context(), vectors, read_analogies(analogies, reading))
                    : evaluate_word_pairs(job.context(), vectors, read_word_pairs(pairs, reading));
  return {{pairs.empty() ? "accuracy" : "spearman", test.score},
          {"coverage", test.coverage},
          {"used", test.used}};
}

}  // namespace

void predict_command(Job& job) {
  const auto& model_path = job.input("MODEL", kModelHelp);
  const auto& data = job.input("DATA", "The rows to predict; labels are optional");
  const auto& output = job.main_output("Where to write one prediction for each row");
  const auto features = declare_features(job);
  job.run(Runs::alone, [&]() -> Report {
    const Model model = with_features(job, load_model(model_path), features);
    const ModelInput rows = model.read(open_share(job, data, {.ignore_values = true}));
    const Predictions predictions = model.predict(job.context(), rows);
    job.warn(predictions.warnings);
    write_column(output, "prediction", predictions.values);
    return {{"rows", rows.size()}, {"output", output}};
  });
}

void evaluate_command(Job& job) {
  const auto& model_path = job.input("MODEL", kModelOrWordsHelp);
  const auto& test_path = job.input("TEST", "Labelled rows", Need::optional);
  const auto& weights = job.input("--weights", "One weight for each test row");
  const auto& against = job.input("--against", "A model to compare with, user by user");
  const auto& per_user = job.output("--per-user", "Write each user's figures as CSV");
  EvaluateOptions options;
  job.add(fields(options));
  const auto read_filter = declare_filter(job);
  job.heading("For word vectors");
  const auto& pairs = job.input("--pairs", "Lines of two words and their similarity");
  const auto& analogies = job.input("--analogies", "Lines of four words, a is to b as c is to d");
  const auto features = declare_features(job);
  job.run(Runs::alone, [&] {
    if (!pairs.empty() || !analogies.empty()) return test_words(job, model_path, pairs, analogies);
    if (test_path.empty()) {
      throw InvalidInput(
          "TEST is required, or for word vectors --pairs or --analogies; see --help");
    }
    const Model model = with_features(job, load_model(model_path), features);
    const ModelInput test = model.read(open_share(job, test_path));
    if (!test.log && !test.examples) job.refuse({"--per-user"}, "needs rows that have users");
    options.weights = read_row_weights(job, weights, test.size(), test_path).weights;
    options.filter = read_filter();
    const auto other = [&] { return with_features(job, load_model(against), features, true); };
    const Evaluation found = against.empty() ? model.evaluate(job.context(), test, options)
                                             : model.compare(job.context(), other(), test, options);
    job.warn(found.warnings);
    job.note(found.notes);
    if (!per_user.empty()) write_table(per_user, found.by_user);
    return evaluation_report(found);
  });
}

void export_command(Job& job) {
  const auto& model = job.input("MODEL", kModelHelp);
  const auto& folder = job.main_output("The folder to write to, which is made if it is missing");
  job.run(Runs::on_host, [&]() -> Report {
    const Words files = load_model(model).export_to(folder);
    return {{"output", folder}, {"files", files}};
  });
}

}  // namespace tare::cli
