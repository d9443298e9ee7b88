// The commands that train a model.

#include <algorithm>

#include "tare/fm.hpp"
#include "tare/imc.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/shares.hpp"
#include "tare/svdpp.hpp"
#include "tare/update.hpp"

#include "commands.hpp"
#include "flag_groups.hpp"
#include "results.hpp"

namespace tare::cli {
namespace {

struct FitFiles {
  const std::string& train;
  const std::string& output;
  const std::string& weights;
};

// What every fit starts with: TRAIN, which holds `rows`, and the fields that are not nested.
FitFiles declare_fit(Job& job, const std::string& rows, const Fields& table) {
  const FitFiles files{
      job.input("TRAIN", rows), job.main_output("Where to write the model"),
      job.input(
          "--weights",
          "One weight for each row of TRAIN; for a factorization, perhaps one for each side too")};
  job.add(fields_in(table));
  job.let_tuning_be_interrupted();
  return files;
}

// --user-features and how to encode it, or those for items. Reading gives null if there is no file.
auto declare_side_table(Job& job, ModelSide side) {
  const std::string name = side_name(side);
  const auto& path = job.input("--" + name + "-features", table_help(side));
  auto& options = job.keep(SideFeatureOptions());
  const Fields own = fields(options);
  const Fields table = Fields{find_field(own, "id_column")} + fields(options.features) +
                       Fields{find_field(own, "value_separator")};
  job.needs(
      job.add(nested(name, table), {{name + ".standardize", "--" + name + "-no-standardize"}}),
      "--" + name + "-features");
  return [&, side, name](const std::optional<Model>& start) -> const SideFeatures* {
    if (path.empty()) return nullptr;
    const FeatureEncoder* inherited = start ? start->encoder_for(side, options) : nullptr;
    try {
      return &job.keep(read_side_features(path, options, whole_file(job, path), inherited));
    } catch (const InvalidInput& error) {
      std::string message = error.what();  // Each side has its own flag.
      if (const auto at = message.find("`max_levels`"); at != std::string::npos) {
        message.insert(at + 1, name + ".");
      }
      throw InvalidInput(message);
    }
  };
}

RatingsView read_target(Job& job, const std::string& path,
                        const std::optional<TargetMatching>& matching, bool tune) {
  if (!matching) return read_log(job, path);
  job.note(
      "The flags fix a soft matching, which is not checked and can hurt. Without them the "
      "weighting is chosen; 'tare validate' measures this one");
  // Its ratings may be missing where nothing reads them.
  const auto by_value = [](const std::string& name) {
    return name.find("value") != std::string::npos;
  };
  const bool unread = !tune && std::ranges::none_of(matching->coordinates, by_value);
  return open_share(job, path, {.ignore_values = unread}).ratings();
}

template <class Options>
void read_fit_weights(Job& job, const FitFiles& files, std::int64_t rows, Options& options) {
  const LogWeights read = read_row_weights(job, files.weights, rows, files.train, /*sides=*/true);
  options.weights = read.weights;
  if (read.user_weights.empty() && read.item_weights.empty()) return;
  if constexpr (requires { options.user_weights; }) {
    options.user_weights = read.user_weights;
    options.item_weights = read.item_weights;
    job.note("The model cannot tell the rule behind " + files.weights +
             ", so new users and warm starts are unweighted. With the rule's flags they follow it");
  } else {
    job.warn(
        files.weights +
        " has weights for the sides of a factorization; this model uses only its column 'weight'");
  }
}

struct TrainingFiles {
  // Reads `validation` as a log, and then the rest.
  void read_for_log(Job& job, const RatingLog& log, std::optional<RatingsView>& held_out,
                    bool rated) const {
    if (!validation.empty()) held_out = read_log(job, validation, rated);
    read(log.size(), held_out ? held_out->size() : 0);
  }

  const std::string& validation;
  // Gives the options the weights of so many rows, the target, the checkpoint and the warm start.
  std::function<void(std::int64_t rows, std::int64_t validation_rows)> read;
};

// The flags that come last, for a model that trains by sweeps.
template <class Options>
TrainingFiles declare_training(Job& job, const FitFiles& files, Options& options) {
  job.heading("Starting and stopping");
  const auto& validation =
      job.input("--validation", "Held-out rows; keeps the sweep that scores best on them");
  const auto& weights = job.input("--validation-weights", "One weight for each of those rows");
  // Not declared as an input: it is read first, so the output may replace it.
  const auto& start = job.option<std::string>(
      "--warm-start", "A model to start from; its settings hold unless flags change them");
  const auto& checkpoint =
      job.output("--checkpoint", "Saves progress here, and resumes from it if it exists");
  job.add(fields_in(fields(options), "training"));
  for (const std::string member :
       {"validation", "validation_weights", "warm_start", "checkpoint"}) {
    job.stands_for("training." + member, "--" + words_of(member));
  }
  job.stands_for("user_weights", "the columns user_weight");
  job.stands_for("item_weights", "item_weight of --weights");
  job.heading("Weighing in the same run");
  const auto& target = job.input(
      "--target",
      "A sample of the rows to serve, for which the weighting is chosen; any --weights are "
      "the base weights");
  const auto read_matching = declare_matching(job);
  declare_reading(job);

  const auto read = [&, read_matching](std::int64_t rows, std::int64_t validation_rows) {
    auto& training = options.training;
    read_fit_weights(job, files, rows, options);
    training.validation_weights =
        read_row_weights(job, weights, validation_rows, "--validation").weights;
    options.matching = read_matching();
    if (!target.empty()) options.target = read_target(job, target, options.matching, options.tune);
    training.checkpoint = checkpoint;
    training.given = job.given_fields();
    if (start.empty()) return;
    if constexpr (std::is_same_v<Options, FmOptions>) {
      training.warm_start = FmModel::load(start);
    } else {
      training.warm_start = FactorModel::load(job.context(), start);
    }
  };
  return {validation, read};
}

// Saves the model, and adds the fit to `report`.
template <class Trained, class Options>
Report finish_fit(Job& job, const FitFiles& files, Fitted<Trained, Options> fitted, Report report) {
  job.warn(fitted.report.warnings);
  const Model model = fitted.model;
  model.save(job.context(), files.output);
  Options& used = fitted.report.options;
  report.update(fit_report(model, fitted.report, fields(used), changed_fields(used), job.json()));
  report["output"] = files.output;
  return report;
}

Report log_report(Job& job, const RatingLog& log) {
  return {{"rows", locate_share(job.context(), log.size()).total},
          {"users", log.user_ids.size()},
          {"items", log.item_ids.size()}};
}

template <class Options>
void fit_factors(Job& job, Runs how, bool rated) {
  Options options;
  const FitFiles files = declare_fit(
      job, rated ? "A log of user, item and rating" : "A log of user, item and perhaps a count",
      fields(options));
  const auto read_graphs = declare_graphs(job, options);
  const auto read_rule = declare_rule(job);
  const TrainingFiles training = declare_training(job, files, options);
  job.run(how, [&] {
    const RatingLog log = read_log(job, files.train, rated);
    training.read_for_log(job, log, options.training.validation, rated);
    read_graphs();
    options.weighting = read_rule();
    return finish_fit(job, files, fit(job.context(), log, options), log_report(job, log));
  });
}

}  // namespace

void fit_mf_command(Job& job) { fit_factors<MfOptions>(job, Runs::distributed, /*rated=*/true); }
void fit_svdpp_command(Job& job) { fit_factors<SvdppOptions>(job, Runs::alone, /*rated=*/true); }
void fit_pu_command(Job& job) { fit_factors<PuOptions>(job, Runs::distributed, /*rated=*/false); }

void fit_imc_command(Job& job) {
  ImcOptions options;
  const FitFiles files = declare_fit(
      job, "A log of user, item and perhaps a value, or multi-label libsvm", fields(options));
  const auto declare_side = [&](ModelSide side) {
    const std::string name = side_name(side);
    job.heading("Features of " + name + "s: a table, or libsvm with ids for labels");
    auto read = declare_side_table(job, side);
    job.add(fields_in(fields(options), name + 's'));
    job.stands_for("features." + name + 's', "--" + name + "-features");
    return read;
  };
  const auto read_users = declare_side(ModelSide::users);
  const auto read_items = declare_side(ModelSide::items);
  const TrainingFiles training = declare_training(job, files, options);
  job.run(Runs::alone, [&] {
    const DataFile train = open_share(job, files.train);
    if (!train.is_libsvm()) {
      const RatingLog log = train.ratings();
      training.read_for_log(job, log, options.training.validation, /*rated=*/false);
      ImcFeatures features;
      if (const auto* users = read_users(options.training.warm_start)) features.users = *users;
      if (const auto* items = read_items(options.training.warm_start)) features.items = *items;
      return finish_fit(job, files, fit(job.context(), log, features, options),
                        log_report(job, log));
    }
    const MultilabelRows examples = train.multilabel();
    job.refuse({"--user-features", "--item-features", "--target"},
               "needs a log; multi-label rows hold their own features");
    const bool validated = !training.validation.empty();
    const auto validation =
        validated ? open_share(job, training.validation).multilabel() : MultilabelRows();
    training.read(examples.features.rows(), validation.features.rows());
    const auto fitted = fit(job.context(), examples, options, validated ? &validation : nullptr);
    return finish_fit(job, files, fitted,
                      {{"rows", examples.features.rows()},
                       {"features", user_projection(fitted.model)->input_width},
                       {"labels", fitted.model.item_ids().size()}});
  });
}

void fit_fm_command(Job& job) {
  FmOptions options;
  const FitFiles files =
      declare_fit(job, "Labelled libsvm rows, or a log of user, item and label", fields(options));
  job.heading("For a log");
  const auto read_users = declare_side_table(job, ModelSide::users);
  const auto read_items = declare_side_table(job, ModelSide::items);
  const TrainingFiles training = declare_training(job, files, options);
  const auto finish = [&](const Fitted<FmModel, FmOptions>& fitted, std::int64_t rows) {
    Report report{{"rows", rows}, {"features", fitted.model.feature_count()}};
    if (fitted.report.options.burn_in) report["samples"] = fitted.model.samples();
    return finish_fit(job, files, fitted, report);
  };
  job.run(Runs::alone, [&] {
    const DataFile train = open_share(job, files.train);
    if (!train.is_libsvm()) {
      const RatingLog log = train.ratings();
      training.read_for_log(job, log, options.training.validation, /*rated=*/true);
      options.user_features = read_users(options.training.warm_start);
      options.item_features = read_items(options.training.warm_start);
      return finish(fit(job.context(), log, options), log.size());
    }
    const LibsvmRows rows = train.libsvm();
    job.refuse({"--user-features", "--item-features", "--target"},
               "needs a log, and " + files.train + " is libsvm");
    const bool validated = !training.validation.empty();
    const auto validation =
        validated ? open_share(job, training.validation).libsvm(rows.column_names) : LibsvmRows();
    training.read(rows.features.rows(), validation.features.rows());
    job.stands_for("rows", files.train);
    job.stands_for("validation_rows", training.validation);
    return finish(fit(job.context(), rows, options, validated ? &validation : nullptr),
                  rows.features.rows());
  });
}

void fit_pu_linear_command(Job& job) {
  PuLinearOptions options;
  const FitFiles files =
      declare_fit(job, "libsvm rows: 1 is positive, 0 or -1 is unlabelled", fields(options));
  declare_reading(job);
  job.run(Runs::alone, [&] {
    const LibsvmRows rows = open_share(job, files.train).libsvm();
    options.weights =
        read_row_weights(job, files.weights, rows.features.rows(), files.train).weights;
    job.stands_for("rows", files.train);
    const auto fitted = fit(job.context(), rows, options);
    return finish_fit(job, files, fitted,
                      {{"rows", rows.features.rows()},
                       {"positives", std::ranges::count(rows.labels, 1.0F)},
                       {"features", fitted.model.columns().size()},
                       {"solver", "newton-cg"}});
  });
}

void update_command(Job& job) {
  // Not declared as an input: it is read first, so the output may replace it.
  const auto& model_path = job.option<std::string>("MODEL", "A model that was trained on a log");
  const auto& rows_path = job.input("NEW_ROWS", "A log of the rows that the model has not had");
  const auto& output = job.main_output("Where to write the model; it may be MODEL");
  const auto& weights = job.input("--weights", "One weight for each new row");
  UpdateOptions options;
  job.add(fields(options));
  job.heading("For a model with features: those of new or changed ids");
  const std::string help = "A file like that of training";
  const std::string id_help = "Its column of ids, by name or number";
  const FeatureFile user_file(job, ModelSide::users, help, id_help);
  const FeatureFile item_file(job, ModelSide::items, help, id_help);
  const auto read_graphs = declare_graphs(job, options.user_graph, options.item_graph);
  declare_reading(job);
  job.run(Runs::distributed, [&]() -> Report {
    const Model model = load_model(job.context(), model_path);
    const RatingLog rows = open_share(job, rows_path, {.may_be_empty = true}).ratings();
    const std::int64_t total = locate_share(job.context(), rows.size()).total;
    if (total > 0) options.weights = read_row_weights(job, weights, rows.size(), rows_path).weights;
    const auto users = user_file.read(job, model);
    const auto items = item_file.read(job, model);
    if (users) options.user_features = &*users;
    if (items) options.item_features = &*items;
    read_graphs();

    const auto [today, report] = update(job.context(), model, rows, options);
    job.warn(report.warnings);
    today.save(job.context(), output);
    return {{"rows", total},
            {"new_users", report.new_users},
            {"new_items", report.new_items},
            {"iterations", report.iterations},
            {"objective", report.objective},
            {"output", output}};
  });
}

}  // namespace tare::cli
