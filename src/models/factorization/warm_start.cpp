#include "models/factorization/warm_start.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "tare/imc.hpp"

#include "core/arrays.hpp"
#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "data/edges.hpp"
#include "data/features/side_features.hpp"
#include "data/log_checks.hpp"
#include "models/factorization/row_owners.hpp"
#include "models/factorization/user_shares.hpp"

namespace tare::detail {
namespace {

using IndexList = std::vector<std::int32_t>;

constexpr const char* kRuledMark = ".by_rule";

// Which of `count` ids occur in any process's `column`.
std::vector<std::uint8_t> occurring(const Team& team, const View<std::int32_t>& column,
                                    std::int32_t count, std::string_view what) {
  const View<std::int32_t> host = host_view(column);
  std::vector<std::uint8_t> marks(std::max(count, 0));
  for (Index row = 0; row < host.size(); ++row) {
    const std::int32_t index = host.data()[row];
    if (index < 0 || index >= count) refuse_index(row, index, {nullptr, count}, what);
    marks[index] = 1;
  }
  team.combine(std::span(marks), std::bit_or());
  return marks;
}

// Which of the model's ids have no row in the log.
std::vector<bool> absent_from(const Team& team, const Ids& model, const IdSpace& space,
                              const View<std::int32_t>& column, std::string_view what) {
  const std::vector<std::uint8_t> present = occurring(team, column, space.count, what);
  std::vector<bool> absent;
  for (const std::int32_t place : places_in(space_of(model), space)) {
    absent.push_back(place == kUnknown || present[place] == 0);
  }
  return absent;
}

// Numbers the ids of the log and of the stored rows together, in `ids`, and returns their count.
std::int32_t join_ids(const Team& team, const FactorSide& side, const IdSpace& space,
                      bool model_first, IndexList& stored, IndexList& given, Ids& ids) {
  const std::vector<std::uint8_t> used = occurring(team, stored, side.ids->size(), "id");
  if (space.ids == nullptr) {
    const auto end = std::find(used.rbegin(), used.rend(), 1).base() - used.begin();
    return std::max(space.count, static_cast<std::int32_t>(end));
  }
  if (!model_first) ids = *space.ids;
  // An id with features and no row is no part of training, and comes back with its features.
  const bool all = model_first && !side.features && !side.projection;
  IndexList places(side.ids->size());
  for (std::int32_t id = 0; id < side.ids->size(); ++id) {
    if (all || used[id] != 0) places[id] = ids.add(side.ids->name(id));
  }
  for (std::int32_t& id : stored) id = places[id];
  places.resize(space.count);
  for (std::int32_t id = 0; id < space.count; ++id) places[id] = ids.add(space.ids->name(id));
  for (std::int32_t& id : given) id = places[id];
  return ids.size();
}

// Stored rows without times count as older than the log, and a log without times as the newest.
void complete_times(const Team& team, const FactorData& model, HostRows& stored, HostRows& given) {
  const bool stored_times = team.any(!stored.times.empty());
  if (!team.any(!given.times.empty())) {
    if (stored_times) given.times.assign(given.size(), model.evidence.latest + 1);
  } else if (!stored_times) {
    const std::int64_t first = given.times.empty() ? INT64_MAX : std::ranges::min(given.times);
    stored.times.assign(stored.size(), std::ranges::min(team.gather_each(first)) - 1);
  }
}

void append_rows(Array<float>& table, const Array<float>& from, const IndexList& rows, Index width,
                 float shift = 0) {
  if (from.empty()) return;
  std::vector<float> all = table.to_vector();
  const std::vector<float> source = from.to_vector();
  for (const std::int32_t row : rows) {
    for (Index k = 0; k < width; ++k) all.push_back(source[row * width + k] + shift);
  }
  table = Array(std::move(all));
}

void append_users(const Team& team, const FactorData& old, IndexList users, FactorData& model) {
  if (team.index() + 1 < team.count()) users.clear();
  const FactorSide rows = fetch_users(team, old, users);
  const IndexList all = count_up<std::int32_t>(std::ssize(users));
  append_rows(model.users.factors, rows.factors, all, model.rank);
  append_rows(model.users.biases, rows.biases, all, 1, old.objective.mean - model.objective.mean);
  if (model.own_users) model.own_users->end += std::ssize(users);
}

// Adds row `row` of `from`, which is of the same kind and width.
void append_features(const SideFeatures& from, std::int32_t row, SideFeatures& to) {
  to.ids.add(from.ids.name(row));
  const auto add = [](auto& column, const auto& source, Index begin, Index end) {
    column.insert(column.end(), source.begin() + begin, source.begin() + end);
  };
  if (!from.is_sparse()) {
    const Index width = to.matrix.columns = from.matrix.columns;
    to.matrix.rows += 1;
    return add(to.matrix.values, from.matrix.values, row * width, (row + 1) * width);
  }
  const SparseMatrix& source = from.sparse;
  add(to.sparse.columns, source.columns, source.offsets[row], source.offsets[row + 1]);
  add(to.sparse.values, source.values, source.offsets[row], source.offsets[row + 1]);
  to.sparse.offsets.push_back(std::ssize(to.sparse.columns));
  to.sparse.column_count = std::max(to.sparse.column_count, source.column_count);
}

void add_projection_settings(const FactorSide& side, const std::string& name,
                             StoredSettings& settings) {
  if (!side.projection) return;
  if (!side.projection->identities.factors.empty()) settings[name + ".identity"] = "true";
  const FeatureMap& map = side.projection->map;
  if (map.kind == MapKind::none) return;
  const std::size_t size =
      map.kind == MapKind::fourier ? map.phases.size() : map.landmarks.size() / map.input_width;
  settings[name + ".map.kind"] = name_of(map.kind);
  settings[name + ".map.size"] = std::to_string(size);
  settings[name + ".map.gamma"] = fmt::format("{}", map.gamma);
}

}  // namespace

StoredSettings settings_of(const FactorData& model) {
  if (!model.settings.empty()) return model.settings;
  const Objective& terms = model.objective;
  const auto text = [](auto value) { return fmt::format("{}", value); };
  StoredSettings settings{
      {"rank", text(model.rank)}, {"l2", text(terms.l2)}, {"l2_exponent", text(terms.l2_exponent)}};
  constexpr float kHeldAtZero = 1e19F;
  if (terms.bias_l2 > kHeldAtZero) {
    settings["biases"] = "false";
  } else if (terms.biased) {
    settings["bias_l2"] = text(terms.bias_l2);
  }
  if (!terms.biased) {
    settings.insert({{"alpha", text(terms.alpha)},
                     {"item_power", text(model.item_power.power)},
                     {"confidence", name_of(terms.confidence.form)},
                     {"confidence_base", text(terms.confidence.base)},
                     {"confidence_scale", text(terms.confidence.scale)},
                     {"count_unit", text(terms.confidence.unit)}});
  }
  add_projection_settings(model.users, "users", settings);
  add_projection_settings(model.items, "items", settings);
  return settings;
}

std::vector<std::string> ruled_settings(const StoredSettings& settings) {
  std::vector<std::string> names;
  for (const auto& [name, value] : settings) {
    if (settings.contains(name + kRuledMark)) names.push_back(name);
  }
  return names;
}

void mark_ruled_settings(const Fields& asked, const FitSummary& fit, StoredSettings& settings) {
  if (find_field(asked, "solver").text() == name_of(Solver::automatic)) {
    settings[std::string("solver") + kRuledMark] = "true";
  }
  if (!fit.tuning.names.empty()) return;
  for (const std::string& name : fit.chosen) {
    // The factors fix the rank, and a search finds a graph's strength.
    if (name != "rank" && name != "graph.strength") settings[name + kRuledMark] = "true";
  }
}

void inherit_settings(const Fields& table, const StoredSettings& old,
                      const std::vector<std::string>& given, bool tuned, bool validated) {
  const auto is_given = [&](std::string_view name) { return std::ranges::count(given, name) > 0; };
  std::vector<std::string_view> left;
  if (validated || is_given("iterations")) left = {"iterations", "burn_in"};
  if (is_given("solver") && old.contains("solver") &&
      find_field(table, "solver").text() != old.at("solver")) {
    left = {"iterations", "rate", "batches", "cg_steps", "cg_tolerance", "burn_in", "max_samples"};
  }
  const std::vector<std::string> ruled = ruled_settings(old);
  left.insert(left.end(), ruled.begin(), ruled.end());
  for (const Field& field : table) {
    const bool to_tune = tuned && field.tunable && field.name != "rank";
    if (is_given(field.name) || to_tune || std::ranges::count(left, field.name) > 0) continue;
    if (const auto found = old.find(field.name); found != old.end()) field.parse(found->second);
  }
}

StoredSettings settings_to_store(const Fields& used, const FitSummary& fit) {
  StoredSettings settings;
  for (const std::string& name : fit.settings) {
    if (name == "tune" || name == "adapt" || name.starts_with("training.")) continue;
    if (std::string text = find_field(used, name).text(); !text.empty()) {
      settings[name] = std::move(text);
    }
  }
  if (fit.validation_error) settings["iterations"] = std::to_string(std::max(fit.iterations, 1));
  return settings;
}

ExtendedLog::ExtendedLog(const Team& team, const FactorData* model, const RatingsView& log,
                         View<float> weights, Rows which)
    : log_(log), weights_(std::move(weights)), given_rows_(log.size()) {
  if (model == nullptr || which == Rows::none || model->seen_offsets.empty()) return;
  check_shape(log);
  const WholeLog whole(team, log);
  // The fit says what is wrong with such input.
  const bool all = which == Rows::all;
  if ((whole.rows == 0 ? !all : model->objective.biased && !whole.has_values) ||
      team.any(!weights_.empty() && weights_.size() != log.size())) {
    return;
  }

  const auto users = absent_from(team, *model->users.ids, users_of(log), log.users, "user");
  const auto items = absent_from(team, *model->items.ids, items_of(log), log.items, "item");
  if (!all && std::ranges::count(users, true) + std::ranges::count(items, true) == 0) return;
  HostRows rows = stored_rows(*model, own_range(team, split_users(team, *model)));
  std::vector<bool> wanted(rows.size());
  for (Index i = 0; i < rows.size(); ++i) {
    wanted[i] = all || users[rows.users[i]] || items[rows.items[i]];
  }
  rows.keep(wanted);
  const Index total = team.sum(rows.size());
  if (total == 0) return;
  if (!all) {
    const auto count = [&](const IndexList& column, const std::vector<bool>& absent) {
      const auto used = occurring(team, column, static_cast<std::int32_t>(absent.size()), "id");
      return std::transform_reduce(used.begin(), used.end(), absent.begin(), Index{0});
    };
    const Index kept_users = count(rows.users, users);
    warnings_.push_back(fmt::format(
        "{} users and {} items of the warm start are not in the log, and are kept with their {} "
        "rows; the others' rows are the log's alone. If it holds only new rows, update the model "
        "instead. `training.drop_absent` leaves them out",
        kept_users, count(rows.items, items), total));
  }
  if (!model->evidence.known) {
    warnings_.emplace_back(
        "the model is from a version that stored no values, so those of its old rows are "
        "estimates; "
        "a warm start on the whole history makes them exact");
  }

  HostRows given{log.users.to_vector(), log.items.to_vector(), log.values.to_vector(),
                 weights_.to_vector(), log.times.to_vector()};
  log_.user_count =
      join_ids(team, model->users, users_of(log), all, rows.users, given.users, user_ids_);
  log_.item_count =
      join_ids(team, model->items, items_of(log), all, rows.items, given.items, item_ids_);
  if (log.user_ids != nullptr) log_.user_ids = &user_ids_;
  if (log.item_ids != nullptr) log_.item_ids = &item_ids_;
  complete_times(team, *model, rows, given);
  stored_weights_ = rows.weights;
  stored_weights_.resize(rows.size(), 1);
  rows.append(given);
  for (std::vector<float>* column : {&rows.values, &rows.weights}) {
    if (team.any(!column->empty())) column->resize(rows.size(), 1);
  }
  log_.users = std::move(rows.users);
  log_.items = std::move(rows.items);
  log_.values = std::move(rows.values);
  log_.times = std::move(rows.times);
  weights_ = std::move(rows.weights);
}

View<float> ExtendedLog::extended(const View<float>& weights) const {
  if (stored_weights_.empty() || weights.empty() || weights.size() != given_rows_) return weights;
  std::vector<float> all = stored_weights_;
  const std::vector<float> given = weights.to_vector();
  all.insert(all.end(), given.begin(), given.end());
  return all;
}

std::optional<Graph> stored_graph(const FactorSide& side, const IdSpace* only, int threads) {
  if (!side.graph) return std::nullopt;
  const std::int32_t nodes = side.graph->edges.column_count;
  const IndexList in_log =
      only != nullptr ? places_in(space_of(*side.ids), *only) : IndexList(nodes);
  Graph graph;
  IndexList places(nodes, kUnknown);
  for (std::int32_t node = 0; node < nodes; ++node) {
    if (in_log[node] != kUnknown) places[node] = graph.ids.add(side.ids->name(node));
  }
  std::vector<Edge> edges;
  for (const Edge& edge : checked_edges({side.graph->edges}, "stored graph")) {
    const Edge kept{places[edge.from], places[edge.to], edge.weight};
    if (kept.from != kUnknown && kept.to != kUnknown) edges.push_back(kept);
  }
  if (graph.ids.empty()) return std::nullopt;
  graph.edges = compress_edges(edges, graph.ids.size(), Symmetry::directed, threads);
  return graph;
}

void store_graph(const Graph* graph, bool by_index, const GraphRegularization& used, int threads,
                 FactorSide& side) {
  if (graph == nullptr) return;
  std::vector<Edge> edges = checked_edges(*graph, "graph");
  if (!by_index && !graph->ids.empty()) {
    const IndexList places = graph->ids.indices_in(*side.ids);
    for (Edge& edge : edges) edge = {places[edge.from], places[edge.to], edge.weight};
  }
  side.graph = std::make_shared<const SideGraph>(
      SideGraph{compress_edges(edges, side.ids->size(), Symmetry::directed, threads), used.penalty,
                used.strength.value_or(0)});
}

SideFeatures copy_features(const FeaturesView& features, const IdSpace& ids) {
  SideFeatures copy{.encoder = features.encoder != nullptr ? *features.encoder : FeatureEncoder()};
  if (const auto& rows = features.dense) {
    copy.matrix = {rows->values.to_vector(), rows->rows, rows->columns};
  } else if (const auto& sparse = features.sparse) {
    copy.sparse = {sparse->offsets.to_vector(), sparse->columns.to_vector(),
                   sparse->values.to_vector(), sparse->column_count};
  }
  const auto rows = static_cast<std::int32_t>(std::max(copy.matrix.rows, copy.sparse.rows()));
  copy.ids = features.ids != nullptr ? *features.ids : ids_of({ids.ids, rows});
  return copy;
}

std::optional<SideFeatures> extended_features(const SideFeatures* stored, const FeaturesView& given,
                                              const IdSpace& ids, bool drop_absent) {
  if (stored == nullptr || stored->ids.empty()) return std::nullopt;
  SideFeatures all =
      given.empty() ? SideFeatures{.encoder = stored->encoder} : copy_features(given, ids);
  const bool alike = all.is_sparse() == stored->is_sparse() &&
                     all.matrix.columns == stored->matrix.columns &&
                     all.encoder.names() == stored->encoder.names() &&
                     all.ids.size() == std::max(all.matrix.rows, all.sparse.rows());
  if (!given.empty() && !alike) return std::nullopt;
  const Ids in_log = drop_absent ? ids_of(ids) : Ids();
  for (std::int32_t row = 0; row < stored->ids.size(); ++row) {
    const std::string_view id = stored->ids.name(row);
    if (all.ids.find(id) == kUnknown && (!drop_absent || in_log.find(id) != kUnknown)) {
      append_features(*stored, row, all);
    }
  }
  if (all.ids.empty()) return std::nullopt;
  return all;
}

void keep_missing_ids(const FactorData& old, bool by_index, bool drop, FactorData& model,
                      std::vector<std::string>& warnings, const Team& team) {
  for (const bool of_users : {true, false}) {
    const FactorSide& from = of_users ? old.users : old.items;
    FactorSide& side = of_users ? model.users : model.items;
    const IndexList places =
        places_in(space_of(*from.ids), {by_index ? nullptr : side.ids.get(), side.ids->size()});
    IndexList missing = count_up<std::int32_t>(from.ids->size());
    std::erase_if(missing, [&](std::int32_t id) { return places[id] != kUnknown; });
    if (missing.empty()) continue;
    if (drop || old.seen_offsets.empty()) {
      warnings.push_back(
          fmt::format("{} of the warm start's {} {} are not in the training log, and {}",
                      missing.size(), from.ids->size(), of_users ? "users" : "items",
                      drop ? "so not in the model"
                           : "keep their factors, as the model holds no rows for them"));
    }
    if (drop) continue;
    Ids ids = *side.ids;
    for (const std::int32_t id : missing) {
      ids.add(by_index ? std::to_string(id) : std::string(from.ids->name(id)));
    }
    side.ids = std::make_shared<const Ids>(std::move(ids));
    side.background = std::make_shared<BackgroundCache>();
    if (of_users) {
      append_users(team, old, missing, model);
      continue;
    }
    append_rows(side.factors, from.factors, missing, model.rank);
    append_rows(side.biases, from.biases, missing, 1);
    append_rows(model.implicit_factors, old.implicit_factors, missing, model.rank);
  }
  pad_seen_offsets(model);
}

}  // namespace tare::detail
