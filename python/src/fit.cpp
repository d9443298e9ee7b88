// `fit` and `update`.

#include "tare/fm.hpp"
#include "tare/imc.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/svdpp.hpp"
#include "tare/update.hpp"

#include "bindings.hpp"

namespace bindings {
namespace {

template <class Trained>
void start_from(std::optional<Trained>& start, const Model* model) {
  if (model == nullptr) return;
  const auto* held = std::get_if<Trained>(&model->held());
  if (held == nullptr) {
    throw InvalidInput("`warm_start` is a model of another kind, " + std::string(model->kind()));
  }
  start = *held;
}

// The options of a model that trains by sweeps, with the caller's arrays and models.
template <class Options>
Options sweep_options(nb::handle settings, nb::handle given) {
  auto options = options_from<Options>(settings);
  options.weights = view_of<float>(given["weights"]);
  auto& training = options.training;
  training.given = id_texts(settings);
  training.checkpoint = nb::cast<Path>(given["checkpoint"]);
  training.validation_weights = view_of<float>(given["validation_weights"]);
  start_from(training.warm_start, pointer_to<Model>(given["warm_start"]));
  if (const auto* rows = pointer_to<ModelInput>(given["validation"]))
    training.validation = rows->log;
  if (const auto* target = pointer_to<RatingsView>(given["target"])) options.target = *target;
  if (nb::len(nb::handle(given["matching"])) + nb::len(nb::handle(given["edges"])) > 0) {
    TargetMatching& matching =
        options.matching.emplace(options_from<TargetMatching>(given["matching"]));
    matching.binning.edges = edges_of(given["edges"]);
    matching.match.seed = options.seed;
  }
  if constexpr (requires { options.weighting; }) {
    options.user_weights = view_of<float>(given["user_weights"]);
    options.item_weights = view_of<float>(given["item_weights"]);
    if (nb::len(nb::handle(given["rule"])) > 0)
      options.weighting = options_from<LogWeighting>(given["rule"]);
  }
  if constexpr (requires { options.graph; }) {
    options.graph.users = pointer_to<Graph>(given["user_graph"]);
    options.graph.items = pointer_to<Graph>(given["item_graph"]);
  }
  return options;
}

template <class... Arguments>
nb::tuple fitted(Context& context, const Arguments&... arguments) {
  auto [model, report] = unlocked([&] { return fit(context, arguments...); });
  return nb::make_tuple(Model(model), fit_record(report, fields(report.options)));
}

template <class Options>
nb::tuple fit_factors(Context& context, const ModelInput& rows, nb::handle settings,
                      nb::handle given) {
  return fitted(context, rows.log.value(), sweep_options<Options>(settings, given));
}

nb::tuple fit_machine(Context& context, const ModelInput& rows, nb::handle settings,
                      nb::handle given) {
  auto options = sweep_options<FmOptions>(settings, given);
  options.column_names = rows.column_names;
  options.user_features = pointer_to<SideFeatures>(given["user_features"]);
  options.item_features = pointer_to<SideFeatures>(given["item_features"]);
  if (const auto* validation = pointer_to<ModelInput>(given["validation"])) {
    options.training.validation_rows = validation->features.sparse;
    options.training.validation_labels = validation->labels;
  }
  return rows.log ? fitted(context, *rows.log, options)
                  : fitted(context, rows.features.sparse.value(), rows.labels, options);
}

nb::tuple fit_inductive(Context& context, const ModelInput& rows, nb::handle settings,
                        nb::handle given) {
  const auto options = sweep_options<ImcOptions>(settings, given);
  if (rows.examples) {
    const auto* validation = pointer_to<ModelInput>(given["validation"]);
    return fitted(context, *rows.examples, options,
                  validation != nullptr ? validation->examples.get() : nullptr);
  }
  ImcFeatures sides;
  if (const auto* users = pointer_to<SideFeatures>(given["user_features"])) sides.users = *users;
  if (const auto* items = pointer_to<SideFeatures>(given["item_features"])) sides.items = *items;
  return fitted(context, rows.log.value(), sides, options);
}

nb::tuple fit_classifier(Context& context, const ModelInput& rows, nb::handle settings,
                         nb::handle given) {
  auto options = options_from<PuLinearOptions>(settings);
  options.column_names = rows.column_names;
  options.weights = view_of<float>(given["weights"]);
  const FeaturesView& features = rows.features;
  return features.dense ? fitted(context, *features.dense, rows.labels, options)
                        : fitted(context, features.sparse.value(), rows.labels, options);
}

nb::tuple run_update(Context& context, const Model& model, const RatingsView& rows,
                     nb::handle settings, nb::handle given) {
  auto options = options_from<UpdateOptions>(settings);
  options.weights = view_of<float>(given["weights"]);
  options.user_features = pointer_to<SideFeatures>(given["user_features"]);
  options.item_features = pointer_to<SideFeatures>(given["item_features"]);
  options.user_graph = pointer_to<Graph>(given["user_graph"]);
  options.item_graph = pointer_to<Graph>(given["item_graph"]);
  const auto [today, report] = unlocked([&] { return update(context, model, rows, options); });
  warn(report.warnings);
  return nb::make_tuple(today, record({{"iterations", report.iterations},
                                       {"objective", report.objective},
                                       {"new_users", report.new_users},
                                       {"new_items", report.new_items},
                                       {"warnings", report.warnings}}));
}

nb::list trial_rows(const Tuning& tuning) {
  nb::list rows;
  for (const Trial& trial : tuning.trials) {
    nb::dict row;
    for (std::size_t at = 0; at < tuning.names.size(); ++at) {
      row[text_object(tuning.names[at])] = trial.values[at];
    }
    row.update(record({{"error", trial.error}, {"dropped", trial.dropped}}));
    rows.append(row);
  }
  return rows;
}

}  // namespace

nb::dict fit_record(const FitSummary& fit, const Fields& used) {
  warn(fit.warnings);
  Fields effective;
  for (const std::string& name : fit.settings) effective.push_back(find_field(used, name));
  nb::list balance;
  for (const Mismatch& column : fit.matching ? fit.matching->balance : std::vector<Mismatch>()) {
    balance.append(record({{"column", column.name},
                           {"before", column.before},
                           {"after", column.after},
                           {"unreachable", column.unreachable}}));
  }
  return record({{"iterations", fit.iterations},
                 {"objective", fit.objective},
                 {"validation_error", fit.validation_error},
                 {"resumed_iterations", fit.resumed_iterations},
                 {"options", field_values(effective.empty() ? used : effective)},
                 {"chosen", fit.chosen},
                 {"tuning", trial_rows(fit.tuning)},
                 {"adaptation",
                  fit.verdict ? verdict_record(*fit.verdict) : adaptation_record(fit.adaptation)},
                 {"balance", balance},
                 {"warnings", fit.warnings}});
}

void bind_fit(nb::module_& module) {
  const nb::object tables = module.attr("fields");
  tables["mf"] = describe<MfOptions>();
  tables["svdpp"] = describe<SvdppOptions>();
  tables["pu"] = describe<PuOptions>();
  tables["fm"] = describe<FmOptions>();
  tables["imc"] = describe<ImcOptions>();
  tables["pu-linear"] = describe<PuLinearOptions>();
  tables["matching"] = describe<TargetMatching>();
  tables["update"] = describe<UpdateOptions>();
  module.def("fit_mf", fit_factors<MfOptions>);
  module.def("fit_svdpp", fit_factors<SvdppOptions>);
  module.def("fit_pu", fit_factors<PuOptions>);
  module.def("fit_fm", fit_machine);
  module.def("fit_imc", fit_inductive);
  module.def("fit_pu_linear", fit_classifier);
  module.def("update", run_update);
}

}  // namespace bindings
