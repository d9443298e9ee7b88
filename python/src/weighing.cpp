// `weigh`, `estimate` and `validate`.

#include "tare/arrow.hpp"
#include "tare/estimate.hpp"
#include "tare/verdict.hpp"

#include "bindings.hpp"

namespace bindings {
namespace {

// What `WeighOptions` holds beside its fields.
void complete(WeighOptions& options, nb::handle given) {
  options.base_weights = view_of<float>(given["base_weights"]);
  options.target_weights = view_of<float>(given["target_weights"]);
  options.edges = edges_of(given["edges"]);
  if (nb::len(nb::handle(given["rule"])) > 0)
    options.weighting = options_from<LogWeighting>(given["rule"]);
}

WeighOptions weigh_options(nb::handle settings, nb::handle given) {
  auto options = options_from<WeighOptions>(settings);
  complete(options, given);
  return options;
}

// From a file, or a list of column, level and share.
std::vector<Margin> margins_of(nb::handle given) {
  if (nb::isinstance<DataFile>(given)) return read_margins(nb::cast<const DataFile&>(given));
  std::vector<Margin> margins;
  for (const nb::handle row : given) {
    margins.push_back({id_text(row[0]), id_text(row[1]), nb::cast<double>(row[2])});
  }
  return margins;
}

// Calls `job` with the target, with the margins, or with neither.
template <class Job>
auto toward(nb::handle given, const Job& job) {
  if (const auto* target = pointer_to<Dataset>(given["target"])) {
    return warned([&] { return job(*target); });
  }
  if (given["margins"].is_none()) return warned(job);
  const std::vector<Margin> margins = margins_of(given["margins"]);
  return warned([&] { return job(margins); });
}

nb::list balance_rows(const Weighed& weighed) {
  nb::list rows;
  for (const ColumnBalance& column : weighed.diagnostics.balance) {
    rows.append(record({{"column", column.name},
                        {"measure", column.ordered ? "KS" : "total variation"},
                        {"before", column.distance_before},
                        {"after", column.distance_after},
                        {"smd_before", column.smd_before},
                        {"smd_after", column.smd_after},
                        {"unreachable", column.unreachable}}));
  }
  for (const Mismatch& mean : weighed.mean_balance) {
    rows.append(record({{"column", mean.name},
                        {"measure", "mean"},
                        {"before", mean.before},
                        {"after", mean.after},
                        {"unreachable", mean.unreachable}}));
  }
  return rows;
}

nb::dict method_record(const Weighed& weighed) {
  if (const auto& matching = weighed.matching) {
    return record({{"solver", matching->solver}, {"pooled", matching->pooled}});
  }
  if (const auto& ratio = weighed.ratio) {
    return record(
        {{"sigma", ratio->sigma}, {"lambda_", ratio->lambda}, {"objective", ratio->objective}});
  }
  return weighed.recency ? record({{"half_life", weighed.recency->half_life}}) : nb::dict();
}

nb::dict weighed_record(const Weighed& weighed) {
  nb::dict quantiles;
  for (const auto& [level, weight] : weighed.diagnostics.weights.quantiles) {
    quantiles[nb::float_(level)] = weight;
  }
  const LogWeights sides = weighed.sides.value_or(LogWeights{weighed.weights});
  const bool saved = weighed.method == Method::automatic;
  const std::string title = saved ? "Weighting" : "Weighting (" + name_of(weighed.method) + ")";
  return record({{"weights", sides.weights},
                 {"user_weights", sides.user_weights},
                 {"item_weights", sides.item_weights},
                 {"balance", balance_rows(weighed)},
                 {"effective_size", weighed.effective_size},
                 {"max_weight", weighed.max_weight},
                 {"quantiles", quantiles},
                 {"population", weighed.population},
                 {"method", weighed.method},
                 {"columns", weighed.columns},
                 {"converged", weighed.status == Status::converged},
                 {"passes", weighed.passes},
                 {"details", method_record(weighed)},
                 {"adaptation", adaptation_record(weighed.adaptation)},
                 {"model", weighed.model},
                 {"notes", weighed.notes},
                 {"warnings", weighed.warnings},
                 {"svg", diagnostics_svg(weighed.diagnostics, title)}});
}

nb::dict run_weigh(Context& context, const Dataset& source, nb::handle settings, nb::handle given) {
  const WeighOptions options = weigh_options(settings, given);
  return weighed_record(toward(
      given, [&](const auto&... target) { return weigh(context, source, target..., options); }));
}

nb::dict apply_weighting(const WeightingModel& model, Context& context, const Dataset& rows,
                         nb::handle settings, nb::handle given) {
  const WeighOptions options = weigh_options(settings, given);
  const auto* history = pointer_to<Dataset>(given["target"]);
  const Weighed weighed = warned([&] {
    return history != nullptr ? model.apply(context, *history, rows, options)
                              : model.apply(context, rows, options);
  });
  return weighed_record(weighed);
}

nb::dict figure_record(const Quantity& of, const nb::dict& figures) {
  nb::dict row = record({{"column", of.column}, {"level", of.level}, {"group", of.group}});
  row.update(figures);
  row.update(record({{"rows", of.rows}, {"degrees_of_freedom", of.degrees_of_freedom}}));
  return row;
}

nb::list figure_rows(const Estimates& estimates) {
  nb::list rows;
  for (const Estimate& row : estimates.estimates) {
    rows.append(figure_record(row, record({{"mean", row.mean},
                                           {"standard_error", row.standard_error},
                                           {"lower", row.lower},
                                           {"upper", row.upper},
                                           {"mean_before", row.mean_before},
                                           {"total", row.total},
                                           {"total_standard_error", row.total_standard_error},
                                           {"total_lower", row.total_lower},
                                           {"total_upper", row.total_upper}})));
  }
  for (const Effect& row : estimates.effects) {
    rows.append(figure_record(row, record({{"effect", row.effect},
                                           {"standard_error", row.standard_error},
                                           {"lower", row.lower},
                                           {"upper", row.upper},
                                           {"treated_mean", row.treated_mean},
                                           {"control_mean", row.control_mean},
                                           {"effect_before", row.effect_before}})));
  }
  return rows;
}

nb::dict run_estimate(Context& context, const Dataset& sample, nb::handle settings,
                      nb::handle given) {
  auto options = options_from<EstimateOptions>(settings);
  complete(options.weighing, given);
  Weighed fixed;
  fixed.weights = Array(view_of<float>(given["weights"]).to_vector());
  if (!given["population"].is_none()) fixed.population = nb::cast<double>(given["population"]);
  const bool weighs = fixed.weights.empty();
  const Estimates found = toward(given, [&](const auto&... target) {
    return weighs ? estimate(context, sample, target..., options)
                  : estimate(context, sample, fixed, options);
  });
  const auto weighing = [&](const std::optional<Weighed>& weighed) -> nb::object {
    return weighs && weighed ? nb::object(weighed_record(*weighed)) : nb::none();
  };
  nb::dict result = record({{"table", figure_rows(found)},
                            {"weights", found.weights},
                            {"population", found.population},
                            {"clusters", found.clusters},
                            {"strata", found.strata},
                            {"calibrated", found.calibrated},
                            {"converged", found.status == Status::converged},
                            {"weighed", weighing(found.weighed)},
                            {"treated_weighed", weighing(found.treated_weighed)},
                            {"notes", found.notes},
                            {"warnings", found.warnings}});
  if (const auto& replicates = found.replicates) {
    const MatrixView& weights = replicates->weights;
    if (!weights.values.empty()) {
      result["replicate_weights"] = array_object(weights.values, weights.columns);
    }
    result.update(record({{"scale", replicates->scale}, {"rscales", replicates->rscales}}));
  }
  return result;
}

// `own` has `losses(weights, held_out, repeat)` and the other members of a `Learner`.
Learner python_learner(nb::handle own) {
  const auto losses = [own](const LearnerTrial& trial) {
    std::vector<double> found;
    const bool answered = call_python([&] {
      const nb::object result = own.attr("losses")(
          array_object<float>(std::vector(trial.weights.begin(), trial.weights.end())),
          array_object<std::uint8_t>(std::vector(trial.held_out.begin(), trial.held_out.end())),
          trial.repeat);
      found = view_of<double>(result).to_vector();
    });
    if (!answered) throw Cancelled("the learner failed");
    return found;
  };
  return {.losses = losses,
          .scores_target = nb::cast<bool>(own.attr("scores_target")),
          .squared = nb::cast<bool>(own.attr("squared")),
          .seeded = nb::cast<bool>(own.attr("seeded"))};
}

nb::dict run_validate(Context& context, const Dataset& source, nb::handle settings,
                      nb::handle given) {
  auto options = options_from<VerdictOptions>(settings);
  complete(options.weigh, given);
  GraphRegularization& graph =
      options.learner == LearnerKind::pu ? options.pu.graph : options.mf.graph;
  graph.users = pointer_to<Graph>(given["user_graph"]);
  graph.items = pointer_to<Graph>(given["item_graph"]);
  const auto& target = nb::cast<const Dataset&>(given["target"]);
  const nb::object own = given["learner"];
  const Learner learner = own.is_none() ? Learner() : python_learner(own);
  const Validated verdict = warned([&] {
    return learner.losses ? validate(context, source, target, learner, options)
                          : validate(context, source, target, options);
  });
  nb::dict result = verdict_record(verdict);
  result.update(record({{"measure", verdict.measure},
                        {"weights", verdict.use.weights},
                        {"user_weights", verdict.use.user_weights},
                        {"item_weights", verdict.use.item_weights},
                        {"notes", verdict.notes}}));
  return result;
}

// The names of the columns that a learner predicts from.
nb::object feature_columns(Context& context, const Dataset& source, const Dataset& target,
                           nb::handle settings) {
  const auto options = options_from<FeatureOptions>(settings);
  return Value(unlocked([&] {
    std::vector<std::string> names = options.columns;
    for (std::string& name : names) name = source.table().at(name).name;
    if (!names.empty()) return names;
    return choose_columns(context, source.table(), target.table(), options.leave_out).columns;
  }));
}

nb::list encode_tables(const Dataset& source, const Dataset& target, nb::handle settings) {
  const auto options = options_from<FeatureOptions>(settings);
  const auto encoder =
      unlocked([&] { return fit_encoder({source.table(), target.table()}, options); });
  nb::list matrices;
  for (const Dataset* rows : {&source, &target}) {
    FeatureMatrix matrix = unlocked([&] { return encode(encoder, rows->table()); });
    matrices.append(array_object<float>(std::move(matrix.values), matrix.columns));
  }
  return matrices;
}

}  // namespace

nb::dict rule_record(LogWeighting rule) {
  const Fields table = fields(rule);
  nb::dict changed;
  for (const std::string& name : changed_fields(rule)) {
    changed.update(field_values({find_field(table, name)}));
  }
  return changed;
}

nb::object adaptation_record(const std::optional<Adaptation>& adaptation) {
  if (!adaptation) return nb::none();
  nb::list candidates;
  for (const TriedWeighting& tried : adaptation->candidates) {
    candidates.append(record({{"weighting", rule_record(tried.weighting)},
                              {"error", tried.error},
                              {"gain", tried.gain},
                              {"standard_error", tried.standard_error}}));
  }
  return record({{"weighting", rule_record(adaptation->weighting)},
                 {"finding", adaptation->finding},
                 {"gain", adaptation->gain},
                 {"standard_error", adaptation->standard_error},
                 {"unweighted_error", adaptation->unweighted_error},
                 {"scored_rows", adaptation->scored_rows},
                 {"candidates", candidates}});
}

nb::dict verdict_record(const Verdict& verdict) {
  nb::list candidates;
  for (const CandidateResult& tried : verdict.candidates) {
    nb::dict settings;
    for (const auto& [name, values] : tried.label.settings) {
      settings[text_object(name)] = nb::object(Value(values));
    }
    candidates.append(record({{"method", tried.label.method},
                              {"columns", tried.label.coordinates},
                              {"settings", settings},
                              {"error", tried.error},
                              {"gain", tried.gain},
                              {"standard_error", tried.standard_error},
                              {"effective_size", tried.effective_size}}));
  }
  return record({{"weighting", rule_record(verdict.weighting)},
                 {"finding", verdict.finding},
                 {"gain", verdict.gain},
                 {"standard_error", verdict.standard_error},
                 {"unweighted_error", verdict.unweighted_error},
                 {"scored_rows", verdict.scored_rows},
                 {"candidates", candidates},
                 {"scored_target", verdict.scored_target},
                 {"warnings", verdict.warnings},
                 {"svg", candidates_svg(verdict, "Weightings")}});
}

void bind_weighing(nb::module_& module) {
  const nb::object tables = module.attr("fields");
  tables["weigh"] = describe<WeighOptions>();
  tables["rule"] = describe<LogWeighting>();
  tables["estimate"] = describe<EstimateOptions>();
  tables["validate"] = describe<VerdictOptions>();
  nb::class_<WeightingModel>(module, "WeightingModel")
      .def_static("from_bytes",
                  [](const nb::bytes& bytes) {
                    return WeightingModel::load(
                        std::span(static_cast<const std::byte*>(bytes.data()), bytes.size()));
                  })
      .def("save", &WeightingModel::save)
      .def("categorical_columns",
           [](const WeightingModel& model) -> nb::object {
             return Value(model.categorical_columns());
           })
      .def("apply", apply_weighting);
  module.def("weigh", run_weigh);
  module.def("estimate", run_estimate);
  module.def("validate", run_validate);
  module.def("feature_columns", feature_columns);
  module.def("encode_tables", encode_tables);
}

}  // namespace bindings
