#include "tare/fm.hpp"

#include "command.hpp"
#include "fit_flags.hpp"
#include "side_table.hpp"

namespace tare::cli {
namespace {

Names<FmTask> task_names() {
  return {{"auto", FmTask::automatic},
          {"regression", FmTask::regression},
          {"classification", FmTask::classification}};
}

Names<FmForm> form_names() {
  return {{"standard", FmForm::standard},
          {"diagonal", FmForm::diagonal},
          {"fields", FmForm::fields},
          {"polynomial", FmForm::polynomial}};
}

Report options_report(const FmOptions& used) {
  Report report{{"task", name_of(task_names(), used.task)},
                {"form", name_of(form_names(), used.form)},
                {"rank", used.rank}};
  if (used.burn_in) {
    report["burn_in"] = *used.burn_in;
  } else {
    report["l2"] = shortest(*used.l2);
    report["linear_l2"] = shortest(*used.linear_l2);
  }
  if (used.rate) report["rate"] = shortest(*used.rate);
  report["seed"] = used.seed;
  return report;
}

class FitFm final : public Command {
 public:
  void declare(Flags& flags) override {
    fit_.declare_files(flags, "Labelled libsvm rows, or a log of user, item and label");
    declare_model(flags);
    declare_solver(flags);
    flags.heading("For a log");
    users_.declare_for_training(flags);
    items_.declare_for_training(flags);
    flags.flag("--no-identity", options_.identity, "On a side with a table, leave the ids out",
               false);
    flags.flag("--no-keep-seen", options_.keep_seen, "Do not store each user's items", false);
    fit_.declare_training(flags);
  }

  Report run(Job& job) override {
    users_.refuse_unused_flags(job);
    items_.refuse_unused_flags(job);
    fit_.start(job);
    const DataFile file = fit_.inputs.open(job, fit_.train_path);
    return file.is_libsvm() ? fit_rows(job, file.libsvm()) : fit_log(job, file.ratings());
  }

 private:
  void declare_model(Flags& flags) {
    flags.option("--rank", options_.rank, "Columns of each factor; 0 is the linear model");
    flags.choice("--task", options_.task, task_names(),
                 "By default, classification if the labels are 0 and 1, or -1 and 1");
    flags.choice("--form", options_.form, form_names(), "Which pairs of features count, and how");
    flags.option("--field-starts", options_.field_starts,
                 "The libsvm indices at which a new field starts");
    flags.flag("--no-bias", options_.bias, "Leave out the constant", false);
    flags.flag("--no-linear", options_.linear, "Leave out each feature's own weight", false);
    flags.flag("--no-clip", options_.clip, "Let predictions leave the range of the labels", false);
  }

  void declare_solver(Flags& flags) {
    flags.heading("Solver");
    flags.choice("--solver", options_.solver,
                 Names<Solver>{{"auto", Solver::automatic},
                               {"als", Solver::als},
                               {"sgd", Solver::sgd},
                               {"mcmc", Solver::mcmc}},
                 "By default mcmc, which learns its penalties, unless another flag rules it out");
    flags.option("--iterations", options_.iterations,
                 "Sweeps over the data; 120 for mcmc, and otherwise 30");
    flags.option("--l2", options_.l2,
                 "Penalty on factors or pairs; by default 12, scaled to the labels");
    flags.option("--linear-l2", options_.linear_l2,
                 "Penalty on the features' weights; 3 by default");
    flags.option("--rate", options_.rate, "AdaGrad's step under sgd; 0.1 by default");
    flags.option("--burn-in", options_.burn_in,
                 "The first sweeps of mcmc, which give no sample; a sixth of them, up to 20");
    flags.option("--max-samples", options_.max_samples,
                 "The most samples that mcmc keeps; 200 by default");
  }

  Report fit_rows(Job& job, const LibsvmRows& rows) {
    if (rows.labels.empty()) throw InvalidInput(fit_.train_path + " has no labels");
    if (users_.given() || items_.given()) {
      throw InvalidInput(fit_.train_path +
                         " is libsvm; feature tables go with a log of users and items");
    }
    LibsvmRows validation;
    if (!fit_.validation_path.empty()) {
      validation = fit_.inputs.labelled(job, fit_.validation_path);
      options_.training.validation_rows = validation.features;
      options_.training.validation_labels = validation.labels;
    }
    Report report{{"rows", rows.features.rows()}};
    fit_.weigh(job, {}, rows.features.rows(), validation.features.rows(), report);
    return finish(job, report, fit_fm(job.context(), rows.features, rows.labels, options_));
  }

  Report fit_log(Job& job, const RatingLog& log) {
    const std::optional<SideFeatures> users = users_.fit(job, fit_.inputs);
    const std::optional<SideFeatures> items = items_.fit(job, fit_.inputs);
    if (users) options_.user_features = &*users;
    if (items) options_.item_features = &*items;
    RatingLog validation;
    if (!fit_.validation_path.empty()) {
      validation = fit_.inputs.rated(job, fit_.validation_path);
      options_.training.validation = validation;
    }
    Report report{{"rows", log.size()}};
    fit_.weigh(job, log, log.size(), validation.size(), report, [&](const RatingsView& target) {
      return fm_learner(job.context(), log, target, options_);
    });
    return finish(job, report, fit_fm(job.context(), log, options_));
  }

  Report finish(Job& job, Report report, const Fitted<FmModel, FmOptions>& fitted) const {
    report["features"] = fitted.model.feature_count();
    if (fitted.report.options.burn_in) report["samples"] = fitted.model.samples();
    fit_.finish(job, fitted, options_report(fitted.report.options), report);
    return report;
  }

  FmOptions options_;
  FitFlags<FmModel, FmOptions> fit_{options_};
  SideTable users_{"user"};
  SideTable items_{"item"};
};

}  // namespace

CommandEntry fit_fm_command() {
  return {"fit fm", "A factorization machine, for regression or classification",
          "tare fit fm train.csv --user-features users.csv --item-features items.csv -o fm.tare",
          std::make_shared<FitFm>()};
}

}  // namespace tare::cli
