#include <algorithm>

#include "tare/fm.hpp"
#include "tare/imc.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/pu_linear.hpp"
#include "tare/shares.hpp"
#include "tare/svdpp.hpp"

#include "fit_command.hpp"
#include "graph_flags.hpp"
#include "rule_flags.hpp"
#include "side_table.hpp"

namespace tare::cli {
namespace {

Report log_report(Job& job, const RatingLog& log) {
  return {{"rows", locate_share(job.context(), log.size()).total},
          {"users", log.user_ids.size()},
          {"items", log.item_ids.size()}};
}

template <class Options>
class FitFactors final : public FitCommand {
 public:
  void declare(Flags& flags) override {
    declare_model(
        flags,
        kRated ? "A log of user, item and rating" : "A log of user, item and perhaps a count",
        fields(options_));
    if constexpr (kTakesGraphs) graphs_.declare(flags, options_.graph);
    rule_.declare(flags);
    declare_training(flags, fields(options_));
  }

  bool distributed() const override { return !std::is_same_v<Options, SvdppOptions>; }

  Report run(Job& job) override {
    const RatingLog log = read_log(job, train_path_, kRated);
    read_log_training<FactorModel>(job, options_, log, kRated);
    if constexpr (kTakesGraphs) graphs_.read(job, inputs_, options_.graph);
    options_.weighting = rule_.rule(job);
    return finish(job, fit(job.context(), log, options_), log_report(job, log));
  }

 private:
  static constexpr bool kTakesGraphs = requires(Options options) { options.graph; };
  static constexpr bool kRated = !std::is_same_v<Options, PuOptions>;

  Options options_;
  GraphFlags graphs_;
  RuleFlags rule_;
};

class FitImc final : public FitCommand {
 public:
  void declare(Flags& flags) override {
    const Fields table = fields(options_);
    declare_model(flags, "A log of user, item and perhaps a value, or multi-label libsvm", table);
    for (SideTable* file : {&users_, &items_}) {
      flags.heading(
          fmt::format("Features of {}s: a table, or libsvm with ids for labels", file->side()));
      file->declare_for_training(flags);
      declare_nested(flags, table, file->side() + 's');
      flags.stands_for("features." + file->side() + 's', "--" + file->side() + "-features");
    }
    declare_training(flags, table);
  }

  Report run(Job& job) override {
    users_.refuse_unused_flags(job);
    items_.refuse_unused_flags(job);
    const DataFile train = inputs_.open(job, train_path_);
    return train.is_libsvm() ? fit_examples(job, train.multilabel())
                             : fit_log(job, train.ratings());
  }

 private:
  Report fit_log(Job& job, const RatingLog& log) {
    read_log_training<FactorModel>(job, options_, log, /*rated=*/false);
    const std::optional<FactorModel>& start = options_.training.warm_start;
    const auto read = [&](const SideTable& file, auto projection_of) {
      const FeatureProjection* old = start ? projection_of(*start) : nullptr;
      return file.fit(job, inputs_, old != nullptr ? old->encoder : FeatureEncoder());
    };
    const auto users = read(users_, user_projection);
    const auto items = read(items_, item_projection);
    const ImcFeatures features{users ? *users : FeaturesView(), items ? *items : FeaturesView()};
    return finish(job, fit(job.context(), log, features, options_), log_report(job, log));
  }

  Report fit_examples(Job& job, const MultilabelRows& examples) {
    job.refuse({"--user-features", "--item-features", "--target"},
               "needs a log; multi-label rows hold their own features");
    const bool validated = !validation_path_.empty();
    const MultilabelRows validation =
        validated ? inputs_.open(job, validation_path_).multilabel() : MultilabelRows();
    read_training<FactorModel>(job, options_, examples.features.rows(), validation.features.rows());
    const auto fitted = fit(job.context(), examples, options_, validated ? &validation : nullptr);
    return finish(job, fitted,
                  {{"rows", examples.features.rows()},
                   {"features", user_projection(fitted.model)->input_width},
                   {"labels", fitted.model.item_ids().size()}});
  }

  ImcOptions options_;
  SideTable users_{"user"};
  SideTable items_{"item"};
};

class FitFm final : public FitCommand {
 public:
  void declare(Flags& flags) override {
    declare_model(flags, "Labelled libsvm rows, or a log of user, item and label",
                  fields(options_));
    flags.heading("For a log");
    users_.declare_for_training(flags);
    items_.declare_for_training(flags);
    declare_training(flags, fields(options_));
  }

  Report run(Job& job) override {
    users_.refuse_unused_flags(job);
    items_.refuse_unused_flags(job);
    const DataFile train = inputs_.open(job, train_path_);
    return train.is_libsvm() ? fit_rows(job, train.libsvm()) : fit_log(job, train.ratings());
  }

 private:
  Report fit_rows(Job& job, LibsvmRows rows) {
    if (rows.labels.empty()) throw InvalidInput(train_path_ + " has no labels");
    job.refuse({"--user-features", "--item-features", "--target"},
               "needs a log, and " + train_path_ + " is libsvm");
    LibsvmRows validation =
        validation_path_.empty() ? LibsvmRows() : inputs_.labelled(job, validation_path_);
    read_training<FmModel>(job, options_, rows.features.rows(), validation.features.rows());
    if (const auto& start = options_.training.warm_start) {
      rows.order_columns(start->column_names(), train_path_);
    }
    validation.order_columns(rows.column_names, validation_path_);
    options_.column_names = rows.column_names;
    if (!validation_path_.empty()) options_.training.validation_rows = validation.features;
    options_.training.validation_labels = validation.labels;
    return finish_machine(job, fit(job.context(), rows.features, rows.labels, options_),
                          {{"rows", rows.features.rows()}});
  }

  Report fit_log(Job& job, const RatingLog& log) {
    read_log_training<FmModel>(job, options_, log, /*rated=*/true);
    const std::optional<FmModel>& start = options_.training.warm_start;
    const auto users =
        users_.fit(job, inputs_, start ? start->user_features().encoder : FeatureEncoder());
    const auto items =
        items_.fit(job, inputs_, start ? start->item_features().encoder : FeatureEncoder());
    if (users) options_.user_features = &*users;
    if (items) options_.item_features = &*items;
    return finish_machine(job, fit(job.context(), log, options_), {{"rows", log.size()}});
  }

  Report finish_machine(Job& job, const Fitted<FmModel, FmOptions>& fitted, Report report) const {
    report["features"] = fitted.model.feature_count();
    if (fitted.report.options.burn_in) report["samples"] = fitted.model.samples();
    return finish(job, fitted, std::move(report));
  }

  FmOptions options_;
  SideTable users_{"user"};
  SideTable items_{"item"};
};

class FitPuLinear final : public FitCommand {
 public:
  void declare(Flags& flags) override {
    declare_model(flags, "libsvm rows: 1 is positive, 0 or -1 is unlabelled", fields(options_));
    inputs_.declare(flags);
  }

  Report run(Job& job) override {
    job.let_tuning_be_interrupted();
    const LibsvmRows train = inputs_.labelled(job, train_path_);
    options_.weights =
        Array(inputs_.weights(job, weights_path_, train.features.rows(), train_path_));
    options_.column_names = train.column_names;
    const auto fitted = fit(job.context(), train.features, train.labels, options_);
    return finish(job, fitted,
                  {{"rows", train.features.rows()},
                   {"positives", std::ranges::count(train.labels, 1.0F)},
                   {"features", fitted.model.columns().size()},
                   {"solver", "newton-cg"}});
  }

 private:
  PuLinearOptions options_;
};

}  // namespace

CommandEntry fit_mf_command() {
  return {"fit mf", "Biased matrix factorization of ratings",
          "tare fit mf train.csv --adapt next --rank 64 -o movies.tare",
          std::make_shared<FitFactors<MfOptions>>()};
}

CommandEntry fit_svdpp_command() {
  return {"fit svdpp", "SVD++: ratings, and which items each user has rated",
          "tare fit svdpp train.csv --rank 50 --tune -o movies.tare",
          std::make_shared<FitFactors<SvdppOptions>>()};
}

CommandEntry fit_pu_command() {
  return {"fit pu", "Matrix completion from clicks, plays or purchases",
          "tare fit pu plays.csv --rank 128 --adapt future -o music.tare",
          std::make_shared<FitFactors<PuOptions>>()};
}

CommandEntry fit_imc_command() {
  return {"fit imc", "Inductive completion: scores new users and items from their features",
          "tare fit imc train.csv --item-features films.csv --tune -o films.tare",
          std::make_shared<FitImc>()};
}

CommandEntry fit_fm_command() {
  return {"fit fm", "A factorization machine, for regression or classification",
          "tare fit fm train.csv --user-features users.csv --item-features items.csv -o fm.tare",
          std::make_shared<FitFm>()};
}

CommandEntry fit_pu_linear_command() {
  return {"fit pu-linear", "A linear classifier from positive and unlabelled rows",
          "tare fit pu-linear customers.svm --bags 20 -o customers.tare",
          std::make_shared<FitPuLinear>()};
}

}  // namespace tare::cli
