// A MatchingModel's sections in a model file.

#include <utility>

#include <fmt/core.h>

#include "core/model_sections.hpp"
#include "data/columns.hpp"
#include "data/features/encoder_file.hpp"
#include "weighting/matching/model.hpp"

namespace tare {
namespace detail {
namespace {

constexpr std::string_view kMatchingKind = "matching";
constexpr StoredName<RowKind> kStoredRowKinds[] = {
    {RowKind::table, "table"}, {RowKind::log, "log"}, {RowKind::bins, "bins"}};
constexpr StoredName<kernels::Link> kStoredLinks[] = {{kernels::Link::linear, "linear"},
                                                      {kernels::Link::exponential, "exponential"}};

void put_rule(ModelWriter& file, const std::string& name, const BinRule& rule) {
  file.put(name + ".column", rule.column);
  put_flag(file, name + ".has_missing", rule.has_missing);
  if (rule.categorical) {
    file.put_ids(name + ".levels", rule.levels);
  } else {
    file.put(name + ".edges", rule.edges);
  }
}

BinRule get_rule(const ModelReader& file, const std::string& name) {
  std::string column = file.get_text(name + ".column");
  const bool has_missing = get_flag(file, name + ".has_missing");
  if (file.has(name + ".edges")) {
    std::vector<double> edges = get_finite<double>(file, name + ".edges");
    file.verify(ascends_strictly(edges), name + ".edges");
    return numeric_rule(std::move(column), std::move(edges), has_missing);
  }
  BinRule rule =
      categorical_rule(std::move(column), respelled(file.get_ids(name + ".levels")), has_missing);
  file.verify(rule.count() > 0, name + ".levels");
  return rule;
}

// A list called `name` is its count, and then `name.0`, `name.1` and so on.
void put_coordinates(ModelWriter& file, const std::vector<std::vector<BinRule>>& coordinates) {
  file.put_value("coordinates.count", static_cast<std::int32_t>(coordinates.size()));
  for (int index = 0; const std::vector<BinRule>& rules : coordinates) {
    const std::string name = fmt::format("coordinates.{}", index++);
    file.put_value(name + ".count", static_cast<std::int32_t>(rules.size()));
    for (int part = 0; const BinRule& rule : rules) {
      put_rule(file, fmt::format("{}.{}", name, part++), rule);
    }
  }
}

std::vector<std::vector<BinRule>> get_coordinates(const ModelReader& file, RowKind kind) {
  std::vector<std::vector<BinRule>> coordinates;
  const auto count = get_not_negative<std::int32_t>(file, "coordinates.count");
  file.verify(count > 0 || kind == RowKind::table, "coordinates.count");
  for (int index = 0; index < count; ++index) {
    const std::string name = fmt::format("coordinates.{}", index);
    const auto parts = get_positive<std::int32_t>(file, name + ".count");
    file.verify(parts == 1 || kind != RowKind::bins, name + ".count");
    std::vector<BinRule>& rules = coordinates.emplace_back();
    // No count is trusted with an allocation until its sections are found.
    while (std::ssize(rules) < parts) {
      rules.push_back(get_rule(file, fmt::format("{}.{}", name, rules.size())));
    }
  }
  return coordinates;
}

}  // namespace
}  // namespace detail

void MatchingModel::save(const std::filesystem::path& path) const {
  using namespace detail;
  const MatchingModelState& model = state();
  ModelWriter file(path, kMatchingKind);
  put_choice(file, "rows", model.kind, kStoredRowKinds);
  if (model.kind == RowKind::log) file.put_value("time_unit", model.time_unit);
  put_choice(file, "link", model.rule.link, kStoredLinks);
  file.put_value("floor", model.rule.floor);
  file.put_value("cap", model.rule.cap);
  if (const auto [low, high] = model.rule.ratios;
      low > 0 || high < kernels::WeightRule().ratios.high) {
    file.put_value("min_ratio", low);
    file.put_value("max_ratio", high);
  }
  put_scale(file, model.factor, model.adjustment);
  if (model.has_base) file.put_value("base_scale", model.rule.base_scale);
  put_coordinates(file, model.coordinates);
  put_encoder(file, "encoder", model.encoder);
  file.put("duals", model.duals);
  file.commit();
}

MatchingModel MatchingModel::load(const ModelSource& source) {
  using namespace detail;
  const ModelReader file(source);
  file.require_kind(kMatchingKind);
  MatchingModelState model{.rule = {.link = get_choice(file, "link", kStoredLinks),
                                    .floor = get_not_negative<double>(file, "floor"),
                                    .cap = get_positive<double>(file, "cap")},
                           .has_base = file.has("base_scale"),
                           .factor = get_scale(file),
                           .kind = get_choice(file, "rows", kStoredRowKinds),
                           .encoder = get_encoder(file, "encoder")};
  if (model.has_base) model.rule.base_scale = get_positive<double>(file, "base_scale");
  if (file.has("min_ratio")) {
    model.rule.ratios = {get_not_negative<double>(file, "min_ratio"),
                         get_positive<double>(file, "max_ratio")};
  }
  if (model.kind == RowKind::log) model.time_unit = get_positive<std::int64_t>(file, "time_unit");
  model.coordinates = get_coordinates(file, model.kind);
  file.verify(model.kind == RowKind::table || model.encoder.columns.empty(), "encoder");

  Index duals = 1 + model.encoder.width();
  for (const std::vector<BinRule>& rules : model.coordinates) duals += crossed_count(rules) + 1;
  model.duals = get_finite<double>(file, "duals", duals);
  model.adjustment = get_adjustment(file);
  return publish(std::move(model));
}

}  // namespace tare
