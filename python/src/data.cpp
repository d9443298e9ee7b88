// The caller's data as the library's logs, tables, rows of features and graphs.

#include <algorithm>
#include <numeric>

#include "tare/arrow.hpp"
#include "tare/arrow_abi.hpp"
#include "tare/dataset.hpp"
#include "tare/demo.hpp"
#include "tare/graph.hpp"
#include "tare/model.hpp"
#include "tare/split.hpp"

#include "bindings.hpp"

namespace bindings {
namespace {

ReadOptions reading_from(nb::handle settings) {
  auto options = options_from<ReadOptions>(settings);
  options.on_warning = [](const std::string& warning) { warn({warning}); };
  return options;
}

DataFile open_stream(nb::handle capsule, const std::string& name, nb::handle settings) {
  auto* stream =
      static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
  if (stream == nullptr) throw nb::python_error();
  const ReadOptions options = reading_from(settings);
  return unlocked([&] { return DataFile(stream, name, options); });
}

// The rows, and the name of their label. Under `may_add`, other columns follow the `known` ones.
nb::tuple libsvm_rows(const DataFile& file, nb::handle known, bool may_add) {
  const Ids names = distinct_ids(known, "the column");
  LibsvmRows rows = unlocked([&] { return file.libsvm(may_add ? Ids() : names); });
  run_unlocked([&] { rows.order_columns(names, file.name()); });
  const nb::object label = text_object(rows.label_name);
  return nb::make_tuple(ModelInput(std::move(rows)), label);
}

void bind_files(nb::module_& module) {
  nb::class_<DataFile>(module, "File")
      .def("is_libsvm",
           [](const DataFile& file) { return unlocked([&] { return file.is_libsvm(); }); })
      .def("is_log",
           [](const DataFile& file) { return unlocked([&] { return file.is_rating_log(); }); })
      .def("log_columns",
           [](const DataFile& file) -> nb::object {
             return Value(unlocked([&] { return file.log_columns(); }));
           })
      .def("holds_integers",
           [](const DataFile& file, nb::handle column) {
             const std::string name = id_text(column);
             return unlocked([&] { return file.holds_integers(name); });
           })
      .def("ids", [](const DataFile& file) { return unlocked([&] { return file.ids(); }); })
      .def("log",
           [](const DataFile& file) {
             return unlocked([&] { return RatingsView(file.ratings()); });
           })
      .def("table",
           [](const DataFile& file) {
             return stream_capsule([&](ArrowArrayStream* out) { to_arrow(file.table(), out); });
           })
      .def("libsvm", libsvm_rows)
      .def("multilabel",
           [](const DataFile& file) {
             return unlocked([&] { return ModelInput(file.multilabel()); });
           })
      .def("weights", [](const DataFile& file) {
        const LogWeights read = unlocked([&] { return file.log_weights(); });
        return record({{"weights", read.weights},
                       {"user_weights", read.user_weights},
                       {"item_weights", read.item_weights}});
      });
  module.def("open_file", [](const Path& path, nb::handle settings, bool may_be_empty) {
    ReadOptions options = reading_from(settings);
    options.may_be_empty = may_be_empty;
    return unlocked([&] { return DataFile(path, options); });
  });
  module.def("open_stream", open_stream);
  module.def("parse_time", [](nb::handle time) { return parse_time(id_text(time)); });
}

// A log whose ids are its indices. They are spelled out, so that it joins any other log by id.
RatingsView indexed_log(const nb::tuple& columns, std::int32_t users, std::int32_t items) {
  struct Kept {
    Ids users;
    Ids items;
    View<std::int32_t> column;
  };
  const View<std::int32_t> column = view_of<std::int32_t>(columns[0]);
  const auto kept = unlocked([&] {
    return std::make_shared<const Kept>(Kept{Ids::numbered(users), Ids::numbered(items), column});
  });
  return {{column, kept},
          view_of<std::int32_t>(columns[1]),
          view_of<float>(columns[2]),
          view_of<std::int64_t>(columns[3]),
          users,
          items,
          &kept->users,
          &kept->items};
}

nb::object ids_capsule(const Ids& ids, bool integers) {
  return stream_capsule([&](ArrowArrayStream* out) {
    Table table;
    Column& column =
        table.columns.emplace_back(Column{.name = "id", .type = ColumnType::text, .levels = ids});
    column.codes.resize(ids.size());
    std::iota(column.codes.begin(), column.codes.end(), 0);
    to_arrow(std::move(table), out, std::vector<std::string>(integers ? 1 : 0, "id"));
  });
}

// Its ids are left as indices, for the package to give their type.
nb::dict log_record(const RatingsView& log) {
  const auto copy = []<class T>(const View<T>& column) {
    return array_object<T>(column.to_vector());
  };
  return record({{"user", copy(log.users)},
                 {"item", copy(log.items)},
                 {"rating", copy(log.values)},
                 {"time", copy(log.times)},
                 {"nanoseconds", copy(log.parts_of_seconds())}});
}

// By each value of a column, as an estimate spells it: a row that has it, and its number or text.
nb::dict distinct_cells(const Dataset& rows, nb::handle name) {
  const Column& column = unlocked([&] { return &rows.table(); })->at(id_text(name));
  std::map<std::string, std::int64_t> first_rows;
  run_unlocked([&] {
    for (std::int64_t row = 0; row < column.size(); ++row)
      first_rows.try_emplace(column.text(row), row);
  });
  nb::dict cells;
  for (const auto& [text, row] : first_rows) {
    const nb::object key = text_object(text);
    cells[key] = nb::make_tuple(
        row, column.type == ColumnType::number ? nb::cast(column.numbers[row]) : key);
  }
  return cells;
}

void bind_logs(nb::module_& module) {
  nb::class_<Ids>(module, "Ids")
      .def("__len__", &Ids::size)
      .def("name",
           [](const Ids& ids, std::int32_t index) {
             const std::string_view name = ids.name(index);
             return nb::bytes(std::to_address(name.begin()), name.size());
           })
      .def("stream", ids_capsule);
  nb::class_<RatingsView>(module, "Log")
      .def("__len__", &RatingsView::size)
      .def_prop_ro("user_ids", [](const RatingsView& log) { return log.user_ids; })
      .def_prop_ro("item_ids", [](const RatingsView& log) { return log.item_ids; })
      .def("columns", log_record)
      .def("split",
           [](const RatingsView& log, nb::handle rule_settings, nb::handle settings) {
             const auto rule = options_from<SplitRule>(rule_settings);
             const auto options = options_from<SplitOptions>(settings);
             return array_object<std::uint8_t>(unlocked([&] { return split(log, rule, options); }));
           })
      .def("select", [](const RatingsView& log, nb::handle chosen) {
        const auto mask = view_of<std::uint8_t>(chosen);
        return unlocked([&] { return RatingsView(select_rows(log, mask, Part::held_out)); });
      });
  module.def("indexed_log", indexed_log);
  nb::class_<Dataset>(module, "Dataset")
      .def(nb::init<DataFile>())
      .def(nb::init<RatingsView>())
      .def("table",
           [](const Dataset& rows) {
             return table_capsule(*unlocked([&] { return &rows.table(); }));
           })
      .def("distinct_cells", distinct_cells)
      .def("column_name", [](const Dataset& rows, nb::handle name_or_number) {
        const Column* column =
            unlocked([&] { return &rows.table(); })->find(id_text(name_or_number));
        return column == nullptr ? nb::none() : text_object(column->name);
      });
  module.def("demo_log", [](std::uint64_t seed) {
    return unlocked([&] { return RatingsView(demo_log(seed)); });
  });
}

SparseMatrix copy_of(const SparseView& rows) {
  return {rows.offsets.to_vector(), rows.columns.to_vector(), rows.values.to_vector(),
          rows.column_count};
}

void bind_rows(nb::module_& module) {
  nb::class_<ModelInput>(module, "Rows")
      .def(nb::init<RatingsView>())
      .def_prop_ro("column_names",
                   [](const ModelInput& rows) { return text_list(rows.column_names); });
  module.def(
      "feature_rows",
      [](nb::handle features, nb::handle labels, nb::handle names) {
        ModelInput rows = nb::isinstance<nb::tuple>(features)
                              ? ModelInput(sparse_of(features), view_of<float>(labels))
                              : ModelInput(matrix_of(features), view_of<float>(labels));
        rows.column_names = distinct_ids(names, "the column");
        return rows;
      },
      nb::arg(), nb::arg().none(), nb::arg());
  module.def("multilabel_rows", [](nb::handle rows, nb::handle labels) {
    return ModelInput(MultilabelRows{copy_of(sparse_of(rows)), copy_of(sparse_of(labels))});
  });
}

SideFeatures read_features(const DataFile& file, nb::handle settings, nb::handle model,
                           bool users) {
  const auto options = options_from<SideFeatureOptions>(settings);
  const FeatureEncoder* encoder = model.is_none()
                                      ? nullptr
                                      : nb::cast<const Model&>(model).encoder_for(
                                            users ? ModelSide::users : ModelSide::items, options);
  return unlocked([&] { return read_side_features(file, options, encoder); });
}

SideFeatures matrix_features(nb::handle rows, nb::handle ids) {
  SideFeatures features;
  if (nb::isinstance<nb::tuple>(rows)) {
    features.sparse = copy_of(sparse_of(rows));
  } else {
    const MatrixView dense = matrix_of(rows);
    features.matrix = {dense.values.to_vector(), dense.rows, dense.columns};
  }
  const std::int64_t count = std::max(features.sparse.rows(), features.matrix.rows);
  features.ids = ids.is_none() ? Ids::numbered(static_cast<std::int32_t>(count))
                               : distinct_ids(ids, "in the features, the id");
  if (features.ids.size() != count) {
    throw InvalidInput("the features have " + std::to_string(features.ids.size()) + " ids for " +
                       std::to_string(count) + " rows");
  }
  return features;
}

void bind_sides(nb::module_& module) {
  const nb::class_<SideFeatures> features(module, "Features");
  module.def("read_features", read_features, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("matrix_features", matrix_features, nb::arg(), nb::arg().none());
  nb::class_<Graph>(module, "Graph")
      .def_ro("ids", &Graph::ids)
      .def("edges", [](const Graph& graph) {
        SparseMatrix edges = graph.edges;
        return nb::make_tuple(array_object<std::int64_t>(std::move(edges.offsets)),
                              array_object<std::int32_t>(std::move(edges.columns)),
                              array_object<float>(std::move(edges.values)));
      });
  module.def("read_graph", [](const DataFile& file, bool undirected) {
    return unlocked(
        [&] { return read_graph(file, undirected ? Direction::undirected : Direction::directed); });
  });
  module.def("matrix_graph", [](nb::handle parts) {
    const SparseView edges = sparse_of(parts);
    return Graph{copy_of(edges), Ids::numbered(edges.column_count)};
  });
  module.def("build_graph", [](Context& context, const SideFeatures& rows, nb::handle settings) {
    const auto options = options_from<GraphOptions>(settings);
    Graph graph = unlocked([&] { return build_graph(context, FeaturesView(rows), options).graph; });
    warn(std::exchange(graph.warnings, {}));
    return graph;
  });
}

}  // namespace

void bind_data(nb::module_& module) {
  const nb::object tables = module.attr("fields");
  tables["reading"] = describe<ReadOptions>();
  tables["split"] = describe<SplitOptions>();
  tables["split_rule"] = describe<SplitRule>();
  tables["features"] = describe<SideFeatureOptions>();
  tables["graph"] = describe<GraphOptions>();
  bind_files(module);
  bind_logs(module);
  bind_rows(module);
  bind_sides(module);
}

}  // namespace bindings
