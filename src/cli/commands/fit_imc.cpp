#include "tare/imc.hpp"

#include "command.hpp"
#include "factor_options.hpp"
#include "fit_flags.hpp"
#include "imc_features.hpp"

namespace tare::cli {
namespace {

const Names<MapKind> map_names{
    {"none", MapKind::none}, {"fourier", MapKind::fourier}, {"nystroem", MapKind::nystroem}};

void declare_side(Flags& flags, SideTable& table, ImcSideOptions& options) {
  const std::string& side = table.side();
  const std::string prefix = "--" + side;
  flags.heading(fmt::format("Features of {}s: a table, or libsvm with ids for labels", side));
  table.declare_for_training(flags);
  flags.flag(prefix + "-identity", options.identity,
             "Add a free factor for each " + side + " of TRAIN");
  flags.option(prefix + "-identity-l2", options.identity_l2,
               "Penalty on those; by default --l2, scaled from features to ids");
  flags.choice(prefix + "-map", options.map.kind, map_names, "A nonlinear map of the features");
  flags.option(prefix + "-map-size", options.map.size, "Its directions or landmarks");
  flags.option(prefix + "-gamma", options.map.gamma,
               "Its kernel's gamma; by default 1 over the median squared distance");
}

void report_side(Report& report, const std::string& side, const ImcSideOptions& used) {
  if (used.identity_l2) report[side + "_identity_l2"] = shortest(*used.identity_l2);
  if (used.map.kind == MapKind::none) return;
  report[side + "_map"] = name_of(map_names, used.map.kind);
  report[side + "_map_size"] = used.map.size;
  report[side + "_gamma"] = shortest(used.map.gamma.value_or(0));
}

Report imc_options_report(const ImcOptions& used) {
  Report report{{"rank", used.rank}, {"seed", used.seed}, {"l2", shortest(used.l2.value_or(0))}};
  if (used.positive_only) {
    report["alpha"] = shortest(used.alpha.value_or(0));
    report["confidence"] = name_of(confidence_names(), used.confidence);
  } else if (used.biases) {
    report["bias_l2"] = shortest(used.bias_l2);
  }
  if (used.solver == Solver::sgd) {
    report.update({{"rate", shortest(used.rate)}, {"batches", used.batches}});
  }
  report_side(report, "user", used.users);
  report_side(report, "item", used.items);
  return report;
}

class FitImc final : public Command {
 public:
  void declare(Flags& flags) override {
    fit_.declare_files(flags, "A log of user, item and perhaps a value, or multi-label libsvm");
    declare_model(flags);
    declare_side(flags, tables_.users, options_.users);
    declare_side(flags, tables_.items, options_.items);
    fit_.declare_training(flags);
  }

  Report run(Job& job) override {
    refuse_unused_flags(job);
    fit_.start(job);
    const DataFile train = fit_.inputs.open(job, fit_.train_path);
    Report report;
    const Result fitted =
        train.is_libsvm() ? fit_examples(job, train, report) : fit_log(job, train, report);
    fit_.finish(job, fitted, imc_options_report(fitted.report.options), report);
    return report;
  }

 private:
  using Result = Fitted<FactorModel, ImcOptions>;

  void declare_model(Flags& flags) {
    const Names<Solver> solvers{
        {"auto", Solver::automatic}, {"cg", Solver::cg}, {"sgd", Solver::sgd}};
    flags.choice("--solver", options_.solver, solvers, "How to train; auto is cg");
    flags.option("--rank", options_.rank, "Columns of each factor");
    flags.option("--iterations", options_.iterations,
                 "Sweeps over the data; by default 10, or 50 for sgd");
    flags.option("--l2", options_.l2, "Penalty on factors; by default scaled to the data");
    flags.flag("--no-biases", options_.biases, "No mean, biases or constant feature", false);
    flags.option("--bias-l2", options_.bias_l2, "Penalty on biases");
    flags.flag("--positive-only", options_.positive_only,
               "Values are counts; implied by --alpha, or by a log with no values");
    flags.option("--alpha", options_.alpha,
                 "Weight of each unobserved cell; by default 0.03 of the mean confidence, or 1 for "
                 "labels");
    flags.choice("--confidence", options_.confidence, confidence_names(),
                 "How a count becomes a confidence; auto is log if TRAIN has values, else linear");
    flags.option("--cg-steps", options_.cg_steps,
                 "The most conjugate gradient steps for each side and sweep");
    flags.option("--cg-tolerance", options_.cg_tolerance, "They stop at this relative residual");
    flags.option("--rate", options_.rate, "The first step size of sgd");
    flags.option("--batches", options_.batches, "Steps of sgd in a sweep");
    flags.flag("--no-keep-seen", options_.keep_seen, "Do not store each user's items", false);
  }

  void refuse_unused_flags(const Job& job) const {
    if (options_.solver == Solver::sgd) {
      job.refuse({"--cg-steps", "--cg-tolerance"}, "needs --solver cg");
    } else {
      job.refuse({"--rate", "--batches"}, "needs --solver sgd");
    }
    if (options_.users.map.kind == MapKind::none)
      job.refuse({"--user-map-size"}, "needs --user-map");
    if (options_.items.map.kind == MapKind::none)
      job.refuse({"--item-map-size"}, "needs --item-map");
    if (!options_.biases) job.refuse({"--bias-l2"}, "does not go with --no-biases");
    tables_.users.refuse_unused_flags(job);
    tables_.items.refuse_unused_flags(job);
  }

  Result fit_log(Job& job, const DataFile& train, Report& report) {
    const RatingLog log = train.ratings();
    const FeatureFile users = read_training_features(job, tables_.users, fit_.inputs);
    const FeatureFile items = read_training_features(job, tables_.items, fit_.inputs);
    if (!tables_.given())
      job.warn("with no --user-features or --item-features, only known ids get scores");
    RatingLog validation;
    if (!fit_.validation_path.empty()) {
      validation = fit_.inputs.ratings(job, fit_.validation_path);
      options_.training.validation = validation;
    }
    report = {{"rows", log.size()}, {"users", log.user_ids.size()}, {"items", log.item_ids.size()}};
    fit_.weigh(job, log, log.size(), validation.size(), report, [&](const RatingsView& target) {
      return imc_learner(job.context(), log, target, {users.view(), items.view()}, options_);
    });
    return fit_imc(job.context(), log, {users.view(), items.view()}, options_);
  }

  Result fit_examples(Job& job, const DataFile& train, Report& report) {
    if (tables_.given()) {
      throw InvalidInput("multi-label rows hold their own features; drop the feature files");
    }
    const MultilabelRows examples = train.multilabel();
    const bool validated = !fit_.validation_path.empty();
    const MultilabelRows validation =
        validated ? fit_.inputs.open(job, fit_.validation_path).multilabel() : MultilabelRows();
    fit_.weigh(job, {}, examples.features.rows(), validation.features.rows(), report);
    Result result =
        fit_multilabel(job.context(), examples, options_, validated ? &validation : nullptr);
    report = {{"rows", examples.features.rows()},
              {"features", user_projection(result.model)->input_width},
              {"labels", result.model.item_ids().size()}};
    return result;
  }

  SideTables tables_;
  ImcOptions options_;
  FitFlags<FactorModel, ImcOptions> fit_{options_};
};

}  // namespace

CommandEntry fit_imc_command() {
  return {"fit imc", "Inductive completion: scores new users and items from their features",
          "tare fit imc train.csv --item-features films.csv --tune -o films.tare",
          std::make_shared<FitImc>()};
}

}  // namespace tare::cli
