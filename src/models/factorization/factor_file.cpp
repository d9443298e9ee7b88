// A FactorModel's sections in a model file.

#include <array>
#include <cmath>
#include <utility>

#include "core/checks.hpp"
#include "core/checksum.hpp"
#include "models/factorization/projection_file.hpp"
#include "models/factorization/row_decay.hpp"
#include "models/factorization/row_owners.hpp"
#include "models/factorization/sections.hpp"
#include "models/factorization/user_shares.hpp"

namespace tare {
namespace {

using namespace detail;

constexpr std::string_view kFactorKinds[] = {"mf", "svdpp", "pu", "imc", "multilabel"};
constexpr StoredName<Confidence> kStoredConfidences[] = {{Confidence::binary, "binary"},
                                                         {Confidence::linear, "linear"},
                                                         {Confidence::logarithmic, "logarithmic"}};

void put_objective(ModelWriter& file, const Objective& objective) {
  file.put_value("mean", objective.mean);
  file.put_value("alpha", objective.alpha);
  file.put_value("l2", objective.l2);
  file.put_value("l2_exponent", objective.l2_exponent);
  file.put_value("bias_l2", objective.bias_l2);
  if (objective.biased) return;
  put_choice(file, "confidence.form", objective.confidence.form, kStoredConfidences);
  file.put_value("confidence.base", objective.confidence.base);
  file.put_value("confidence.scale", objective.confidence.scale);
  file.put_value("confidence.unit", objective.confidence.unit);
}

Objective get_objective(const ModelReader& file) {
  Objective objective{.biased = !file.has("confidence.form"),
                      .mean = get_number<float>(file, "mean"),
                      .alpha = get_not_negative<float>(file, "alpha"),
                      .l2 = get_not_negative<float>(file, "l2"),
                      .l2_exponent = get_not_negative<float>(file, "l2_exponent"),
                      .bias_l2 = get_not_negative<float>(file, "bias_l2")};
  if (objective.biased) {
    file.verify(objective.alpha == 0, "alpha");
    return objective;
  }
  objective.confidence = {get_choice(file, "confidence.form", kStoredConfidences),
                          get_not_negative<float>(file, "confidence.base"),
                          get_positive<float>(file, "confidence.scale"),
                          get_positive<float>(file, "confidence.unit")};
  return objective;
}

void put_weighting(ModelWriter& file, const FactorData& model) {
  const LogWeighting& weighting = model.weighting;
  if (!weighting.any()) return;
  file.put("weighting.users", std::array{weighting.users.half_life, weighting.users.floor});
  file.put("weighting.items", std::array{weighting.items.half_life, weighting.items.floor});
  file.put("weighting.value_weights", weighting.value_weights);
  file.put("weighting.value_edges", weighting.value_edges);
  file.put_value("weighting.latest", model.decay_origin.latest);
  file.put_value("weighting.scale", model.decay_origin.scale);
}

void get_weighting(const ModelReader& file, FactorData& model) {
  if (!file.has("weighting.users")) return;
  const auto users = file.get<double>("weighting.users", 2);
  const auto items = file.get<double>("weighting.items", 2);
  model.weighting = {{users[0], users[1]},
                     {items[0], items[1]},
                     file.get<float>("weighting.value_weights"),
                     file.get<float>("weighting.value_edges")};
  model.decay_origin = {file.get_value<std::int64_t>("weighting.latest"),
                        get_not_negative<double>(file, "weighting.scale")};
  file.verify(std::abs(static_cast<double>(model.decay_origin.latest)) < 0x1p53,
              "weighting.latest");
  file.verify(model.objective.biased || model.weighting.value_weights.empty(),
              "weighting.value_weights");
  try {
    check_weighting(model.weighting);
  } catch (const InvalidInput&) {
    file.verify(false, "weighting");
  }
}

void put_inputs(ModelWriter& file, const std::string& name, const FactorSide& side) {
  if (side.projection) put_projection(file, name + ".projection", *side.projection);
  put_side_terms(file, name, side);
}

SectionPart rows_of(const std::optional<UserRange>& own, Index count) {
  return own ? SectionPart{own->first, own->end - own->first, count} : SectionPart::all(count);
}

FactorSide get_side(const ModelReader& file, const std::string& name, const FactorData& model,
                    const std::optional<UserRange>& own) {
  auto ids = std::make_shared<const Ids>(file.get_ids(name + ".ids"));
  const Index count = ids->size();
  const SectionPart rows = rows_of(own, count);
  const bool biased = model.objective.biased;
  FactorSide side{
      .ids = std::move(ids),
      .factors = Array(get_finite<float>(file, name + ".factors", rows * model.rank)),
      .biases = Array(get_finite<float>(file, name + ".biases", rows * (biased ? 1 : 0))),
      .projection = get_projection(file, name + ".projection", {model.rank, biased}, count)};
  get_side_terms(file, name, side);
  return side;
}

// Process 0 writes, and the others only send their users.
void write_factors(const Team& team, const ModelTarget& target, const FactorData& model) {
  const FactorRows users{model.users.factors, model.users.biases};
  if (!team.leads()) {
    put_rows(team, nullptr, "users", users);
    put_seen(team, nullptr, model);
    return put_evidence(team, nullptr, model);
  }
  ModelWriter file(target, model.kind);
  file.put_value("rank", model.rank);
  put_objective(file, model.objective);
  put_range(file, model.low, model.high);
  file.put_ids("users.ids", *model.users.ids);
  put_rows(team, &file, "users", users);
  put_inputs(file, "users", model.users);
  file.put_ids("items.ids", *model.items.ids);
  put_rows(Team(), &file, "items", {model.items.factors, model.items.biases});
  put_inputs(file, "items", model.items);
  put_seen(team, &file, model);
  put_evidence(team, &file, model);
  put_weighting(file, model);
  put_item_power(file, model.item_power);
  put_popularity(file, model.popularity);
  put_settings(file, model.settings);
  if (model.kind == "svdpp") put_array(file, "items.implicit_factors", model.implicit_factors);
  if (!model.note.empty()) file.put("note", model.note);
  file.commit();
}

void write_whole(const ModelTarget& target, const FactorData& model) {
  require_whole(model);
  write_factors(Team(), target, model);
}

// Nothing for a model that only one process could have trained, or that needs all of its users to
// guess the items' popularity.
std::optional<UserRange> users_to_read(const Team& team, const ModelReader& file) {
  if (team.alone() || (file.kind() != "mf" && file.kind() != "pu") ||
      file.has("users.graph.strength") || !file.has("popularity.counts")) {
    return std::nullopt;
  }
  const Index users = file.count<Index>("users.ids.ends");
  const std::vector<Index> offsets = file.has("seen.offsets")
                                         ? file.get<Index>("seen.offsets", users + 1)
                                         : std::vector<Index>(users + 1);
  file.verify(offsets.front() == 0 && std::ranges::is_sorted(offsets) &&
                  (offsets.back() == 0 || offsets.back() == file.count<std::int32_t>("seen.items")),
              "seen.offsets");
  return own_range(team, split_by_entries(offsets, team.count()));
}

// Each process opens the path itself, and may find a stale copy on its own disk, or a file that was
// replaced meanwhile. Any training moves the items, which all of them have read.
void require_one_file(const Team& team, const ModelReader& file, const FactorData& model) {
  if (team.alone()) return;
  const Array<float>& items = model.items.factors;
  const std::string_view bytes(reinterpret_cast<const char*>(items.data()),
                               items.size() * sizeof(float));
  const std::vector<std::uint32_t> sums =
      team.gather_each(extend_checksum(static_cast<std::uint32_t>(model.users.ids->size()), bytes));
  require(std::ranges::count(sums, sums.front()) == team.count(),
          "the processes have read different models from {}; give all the same file", file.name());
}

FactorModel read_factors(const Team& team, const ModelSource& source) {
  const ModelReader file(source);
  require(std::ranges::count(kFactorKinds, file.kind()) == 1,
          "{} holds a model of kind '{}', which is not a factorization", file.name(), file.kind());
  // The rank has no upper limit, since a machine's samples side by side can pass the trainers'.
  // There is always an item, so the file's own size bounds it.
  FactorData model{.kind = file.kind(),
                   .rank = get_positive<std::int32_t>(file, "rank"),
                   .objective = get_objective(file)};
  get_range(file, model.low, model.high);
  model.own_users = users_to_read(team, file);
  model.users = get_side(file, "users", model, model.own_users);
  model.items = get_side(file, "items", model, std::nullopt);
  file.verify(!model.items.ids->empty(), "items.ids");
  require_one_file(team, file, model);
  const SectionPart entries =
      get_seen(file, rows_of(model.own_users, model.users.ids->size()), model.items.ids->size(),
               model.seen_offsets, model.seen_items);
  get_weighting(file, model);
  model.item_power = get_item_power(file, model.items.ids->size());
  model.evidence = get_evidence(file, entries, model.objective.biased);
  model.settings = get_settings(file);
  if (file.has("note")) model.note = file.get_text("note");
  if (model.kind == "svdpp") {
    file.verify(model.objective.biased, "confidence.form");
    model.implicit_factors =
        Array(get_finite<float>(file, "items.implicit_factors", model.items.factors.size()));
  }
  model.popularity = get_popularity(file, model.items.ids->size());
  file.verify(!model.own_users || !model.popularity.counts.empty(), "popularity.counts");
  if (model.popularity.counts.empty()) model.popularity = guess_popularity(model);
  return FactorModel(std::move(model));
}

}  // namespace

void FactorModel::save(const std::filesystem::path& path) const { write_whole(path, *data_); }

std::vector<std::byte> FactorModel::bytes() const {
  std::vector<std::byte> bytes;
  write_whole(&bytes, *data_);
  return bytes;
}

void FactorModel::save(Context& context, const std::filesystem::path& path) const {
  const Team team = team_of(context);
  team.together([&] {
    if (team.any(data_->own_users.has_value())) {
      split_users(team, *data_);
      write_factors(team, path, *data_);
    } else if (team.leads()) {
      save(path);
    }
  });
}

FactorModel FactorModel::load(const ModelSource& source) { return read_factors(Team(), source); }

FactorModel FactorModel::load(Context& context, const ModelSource& source) {
  const Team team = team_of(context);
  return team.together([&] { return read_factors(team, source); });
}

}  // namespace tare
