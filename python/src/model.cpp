// Using a trained model. A `kind` is that of the ids to return, as in `scored_list`.

#include "tare/model.hpp"

#include "tare/weigh.hpp"

#include "bindings.hpp"

namespace bindings {
namespace {

// `given` is None, or a tuple of the ids to allow, those to deny and the pairs to deny.
Filter filter_of(nb::handle given) {
  Filter filter;
  if (given.is_none()) return filter;
  if (!given[0].is_none()) filter.allow = id_texts(given[0]);
  if (!given[1].is_none()) filter.deny = id_texts(given[1]);
  if (const auto* pairs = pointer_to<RatingsView>(given[2])) filter.deny_pairs = *pairs;
  return filter;
}

// `given` is None, or a tuple of the items and their values.
UserHistory history_of(nb::handle user, nb::handle given) {
  if (given.is_none()) return {id_text(user)};
  return {id_text(user), id_texts(given[0]), view_of<float>(given[1]).to_vector()};
}

ModelSide side_of(bool users) { return users ? ModelSide::users : ModelSide::items; }

nb::dict lists_record(const Rankings& lists) {
  std::vector<std::uint8_t> popular(lists.popular.begin(), lists.popular.end());
  return record({{"indices", array_object<std::int32_t>(lists.items, lists.count)},
                 {"scores", array_object<float>(lists.scores, lists.count)},
                 {"popular", array_object<std::uint8_t>(std::move(popular))}});
}

nb::list recommend_one(const Model& model, Context& context, nb::handle user, nb::handle history,
                       nb::handle factor, std::int32_t count, bool include_seen, nb::handle filter,
                       char kind) {
  const RecommendOptions options{count, filter_of(filter), include_seen};
  const auto to = [&](const auto& whom) {
    return scored_list(
        warned([&] { return recommend(context, model.factors(context), whom, options); }).items,
        kind);
  };
  if (!history.is_none()) return to(history_of(user, history));
  if (!factor.is_none()) return to(view_of<float>(factor));
  return to(std::string_view(id_text(user)));
}

nb::dict recommend_lists(const Model& model, Context& context, nb::handle users, std::int32_t count,
                         bool include_seen, nb::handle filter) {
  const RecommendOptions options{count, filter_of(filter), include_seen};
  const auto names = users.is_none() ? std::nullopt : std::optional(id_texts(users));
  return lists_record(warned([&] {
    const FactorModel factors = model.factors(context);
    return names ? recommend_to(context, factors, *names, options)
                 : recommend_all(context, factors, options);
  }));
}

nb::list similar_one(const Model& model, Context& context, nb::handle id, std::int32_t count,
                     bool users, nb::handle filter, char kind) {
  const SimilarOptions options{count, filter_of(filter)};
  const std::string name = id_text(id);
  return scored_list(
      warned([&] { return model.similar(context, name, options, side_of(users)); }).items, kind);
}

nb::dict similar_lists(const Model& model, Context& context, std::int32_t count, bool users,
                       nb::handle filter) {
  const SimilarOptions options{count, filter_of(filter)};
  return lists_record(warned(
      [&] { return similar_all(context, model.factors(context), options, side_of(users)); }));
}

nb::tuple explain_score(const Model& model, Context& context, nb::handle user, nb::handle given,
                        nb::handle item, char kind) {
  const UserHistory history = history_of(user, given);
  const std::string name = id_text(item);
  const Explanation found =
      warned([&] { return explain(context, model.factors(context), history, name); });
  return nb::make_tuple(found.score, found.base, scored_list(found.parts, kind));
}

nb::dict evaluate_model(const Model& model, Context& context, const ModelInput& test,
                        nb::handle settings, nb::handle given) {
  auto options = options_from<EvaluateOptions>(settings);
  options.weights = view_of<float>(given["weights"]);
  options.filter = filter_of(given["filter"]);
  const auto* other = pointer_to<Model>(given["against"]);
  const Evaluation found = warned([&] {
    return other != nullptr ? model.compare(context, *other, test, options)
                            : model.evaluate(context, test, options);
  });
  nb::list metrics;
  for (const Metric& metric : found.metrics) {
    metrics.append(record({{"metric", metric.name},
                           {"value", metric.value},
                           {"standard_error", metric.standard_error},
                           {"baseline", metric.baseline}}));
  }
  nb::list differences;
  for (const MetricDifference& metric : found.differences) {
    differences.append(record({{"metric", metric.name},
                               {"value", metric.value},
                               {"other", metric.other},
                               {"difference", metric.difference},
                               {"standard_error", metric.standard_error},
                               {"pairs", metric.pairs}}));
  }
  return record(
      {{"metrics", metrics},
       {"differences", differences},
       {"by_user", found.by_user.columns.empty()
                       ? nb::none()
                       : table_capsule(found.by_user, id_texts(given["integer_columns"]))},
       {"rows", found.rows},
       {"count", found.count},
       {"users", found.users},
       {"coverage", found.coverage},
       {"notes", found.notes},
       {"warnings", found.warnings}});
}

Model fold_in(const Model& model, Context& context, const RatingsView& history, bool users,
              nb::handle settings, nb::handle weights) {
  auto options = options_from<FoldInOptions>(settings);
  options.weights = view_of<float>(weights);
  const auto fold = users ? fold_in_users : fold_in_items;
  return warned([&] { return fold(context, model.factors(context), history, options); }).model;
}

nb::dict factors_record(const FactorModel& model) {
  const auto matrix = [](const MatrixView& rows) {
    return array_object(rows.values, rows.columns);
  };
  return record({{"mean", model.mean()},
                 {"weighting", rule_record(model.weighting())},
                 {"user_factors", matrix(model.user_factors())},
                 {"item_factors", matrix(model.item_factors())},
                 {"user_biases", model.user_biases()},
                 {"item_biases", model.item_biases()}});
}

// What the package needs to know of any model, and the numbers of a linear one.
nb::dict model_record(const Model& model) {
  if (const auto* linear = std::get_if<LinearModel>(&model.held())) {
    return record({{"rank", 0},
                   {"takes_log", false},
                   {"column_count", linear->column_count()},
                   {"columns", array_object(linear->columns())},
                   {"coefficients", array_object(linear->coefficients())},
                   {"intercept", linear->intercept()}});
  }
  if (const auto* machine = std::get_if<FmModel>(&model.held())) {
    return record({{"rank", machine->rank()}, {"takes_log", machine->trained_on_log()}});
  }
  return record({{"rank", std::get<FactorModel>(model.held()).rank()},
                 {"takes_log", model.kind() != "multilabel"}});
}

nb::dict machine_record(const Model& model, int sample) {
  const auto* machine = std::get_if<FmModel>(&model.held());
  if (machine == nullptr) throw InvalidInput("only a model of the kind 'fm' has such parameters");
  FmParameters parameters = machine->parameters(sample);
  return record({{"features", machine->feature_names()},
                 {"samples", machine->samples()},
                 {"bias", parameters.bias},
                 {"linear", array_object<float>(std::move(parameters.linear))},
                 {"factors", array_object<float>(std::move(parameters.factors), machine->rank())}});
}

Model load_from(const ModelSource& source) {
  return unlocked([&] { return load_model(source); });
}

// A model, a weighting or word vectors.
nb::object load_any(const Path& path) {
  const ModelSource source(path);
  if (!unlocked([&] { return path.extension() == ".tare" || is_model_file(source); })) {
    const ReadOptions options{.on_warning = [](const std::string& text) { warn({text}); }};
    return nb::cast(unlocked([&] { return read_word_vectors(path, options); }));
  }
  const std::string kind = model_kind(source);
  if (kind != "matching" && kind != "ratio") return nb::cast(load_from(source));
  return nb::cast(unlocked([&] { return WeightingModel::load(source); }));
}

void bind_storage(nb::module_& module, nb::class_<Model>& type) {
  module.def("load_model", [](const Path& path) { return load_from(path); });
  module.def("model_from_bytes", [](const nb::bytes& bytes) {
    return load_from(std::span(static_cast<const std::byte*>(bytes.data()), bytes.size()));
  });
  module.def("load", load_any);
  type.def_prop_ro("note", [](const Model& model) { return text_object(model.note()); });
  type.def("save", [](const Model& model, const Path& path, const std::string& note) {
    run_unlocked([&] { model.with_note(note).save(path); });
  });
  type.def("bytes", [](const Model& model, const std::string& note) {
    const std::vector<std::byte> bytes = unlocked([&] { return model.with_note(note).bytes(); });
    return nb::bytes(bytes.data(), bytes.size());
  });
  type.def("export", [](const Model& model, const Path& folder) -> nb::object {
    return Value(unlocked([&] { return model.export_to(folder); }));
  });
}

}  // namespace

void bind_model(nb::module_& module) {
  module.attr("fields")["evaluate"] = describe<EvaluateOptions>();
  module.attr("fields")["fold_in"] = describe<FoldInOptions>();
  const auto any = nb::arg();
  const auto optional = nb::arg().none();
  nb::class_<FactorModel>(module, "Factors")
      .def_prop_ro("user_ids", &FactorModel::user_ids)
      .def_prop_ro("item_ids", &FactorModel::item_ids)
      .def("arrays", factors_record);
  nb::class_<Model> type(module, "Model");
  bind_storage(module, type);
  type.def_prop_ro("kind", [](const Model& model) { return text_object(model.kind()); })
      .def_prop_ro("column_names",
                   [](const Model& model) { return text_list(model.column_names()); })
      .def("read", [](const Model& model,
                      const DataFile& file) { return unlocked([&] { return model.read(file); }); })
      .def("describe", model_record)
      .def("parameters", machine_record)
      .def("factors",
           [](const Model& model, Context& context) {
             return unlocked([&] { return model.factors(context); });
           })
      .def("on_device",
           [](const Model& model, Context& context) {
             return unlocked([&] { return model.on_device(context); });
           })
      .def("with_features",
           [](const Model& model, Context& context, const SideFeatures& features, bool users) {
             return warned([&] { return model.with_features(context, side_of(users), features); })
                 .model;
           })
      .def(
          "predict",
          [](const Model& model, Context& context, const ModelInput& rows) {
            return array_object<float>(warned([&] { return model.predict(context, rows); }).values);
          })
      .def("evaluate", evaluate_model)
      .def("explain", explain_score, any, any, optional, any, any)
      .def("recommend", recommend_one, any, any, optional, optional, any, any, optional, any)
      .def("recommend_many", recommend_lists, any, optional, any, any, optional)
      .def("similar", similar_one, any, any, any, any, optional, any)
      .def("similar_all", similar_lists, any, any, any, optional)
      .def("fold_in", fold_in, any, any, any, any, optional);
}

}  // namespace bindings
