// An FmModel's sections in a model file.

#include <algorithm>
#include <utility>

#include "als/als.hpp"
#include "data/features/side_features.hpp"
#include "models/factorization/sections.hpp"
#include "models/fm/fm_data.hpp"

namespace tare {
namespace {

using namespace detail;

constexpr std::string_view kKind = "fm";
constexpr StoredName<FmTask> kStoredTasks[] = {{FmTask::regression, "regression"},
                                               {FmTask::classification, "classification"}};
constexpr StoredName<FmForm> kStoredForms[] = {{FmForm::standard, "standard"},
                                               {FmForm::diagonal, "diagonal"},
                                               {FmForm::fields, "fields"},
                                               {FmForm::polynomial, "polynomial"}};

void put_side(ModelWriter& file, const std::string& name, const FmSide& side) {
  file.put_ids(name + ".ids", side.ids);
  file.put_value(name + ".trained", side.trained);
  put_flag(file, name + ".identity", side.identity);
  put_side_features(file, name + ".features", side.features);
}

FmSide get_side(const ModelReader& file, const std::string& name) {
  FmSide side{file.get_ids(name + ".ids"), get_positive<std::int32_t>(file, name + ".trained"),
              get_flag(file, name + ".identity"), get_side_features(file, name + ".features")};
  file.verify(side.trained <= side.ids.size(), name + ".trained");
  return side;
}

// A polynomial's pair is stored as its two features.
void put_pairs(ModelWriter& file, const FmSpace& space) {
  std::vector<std::int32_t> features;
  features.reserve(2 * space.pairs.size());
  for (const fm::PairKey pair : space.pairs) {
    features.push_back(static_cast<std::int32_t>(pair / space.plain_features()));
    features.push_back(static_cast<std::int32_t>(pair % space.plain_features()));
  }
  file.put("pairs", features);
}

std::vector<fm::PairKey> get_pairs(const ModelReader& file, Index plain_features) {
  const std::vector<std::int32_t> features = file.get<std::int32_t>("pairs");
  const auto exists = [&](Index feature) { return feature >= 0 && feature < plain_features; };
  file.verify(features.size() % 2 == 0 && std::ranges::all_of(features, exists), "pairs");
  std::vector<fm::PairKey> pairs(features.size() / 2);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    pairs[i] = features[2 * i] * plain_features + features[2 * i + 1];
  }
  file.verify(ascends_strictly(pairs), "pairs");
  return pairs;
}

void put_space(ModelWriter& file, const FmSpace& space, FmForm form) {
  file.put("field_bounds", space.field_bounds);
  if (space.sides.empty()) {
    file.put("columns", space.columns);
  } else {
    put_side(file, "users", space.sides[0]);
    put_side(file, "items", space.sides[1]);
  }
  if (form == FmForm::polynomial) put_pairs(file, space);
}

FmSpace get_space(const ModelReader& file, FmForm form) {
  FmSpace space{.field_bounds = get_indices(file, "field_bounds")};
  const std::vector<std::int32_t>& bounds = space.field_bounds;
  file.verify(bounds.size() >= 2 && bounds[0] == 0, "field_bounds");
  const Index plain = space.plain_features();
  if (file.has("columns")) {
    space.columns = get_indices(file, "columns");
    file.verify(std::ssize(space.columns) == plain, "columns");
  } else {
    space.sides = {get_side(file, "users"), get_side(file, "items")};
    file.verify(bounds.size() == 3 && bounds[1] == space.sides[0].width() &&
                    plain - bounds[1] == space.sides[1].width(),
                "field_bounds");
  }
  if (form == FmForm::polynomial) space.pairs = get_pairs(file, plain);
  return space;
}

// The parameters as the file has them: sample after sample, and free of the kernels' padding.
struct StoredSamples {
  std::vector<float> biases;
  std::vector<float> linear;
  std::vector<float> factors;

  // Calls `visit(stored, place)` for each number and its place in `FmData::parameters`.
  template <class Visit>
  void for_each_place(const fm::MachineShape& shape, const Visit& visit) {
    for (Index sample = 0; sample < std::ssize(biases); ++sample) {
      const Index first = sample * shape.size();
      visit(biases[sample], first + shape.bias());
      for (Index feature = 0; feature < shape.features; ++feature) {
        const Index row = sample * shape.features + feature;
        visit(linear[row], first + shape.linear(feature));
        for (Index k = 0; k < shape.rank; ++k) {
          visit(factors[row * shape.rank + k], first + shape.factor(feature) + k);
        }
      }
    }
  }
};

void put_parameters(ModelWriter& file, const FmData& model) {
  const fm::MachineShape shape = model.shape();
  const Index rows = model.samples() * shape.features;
  StoredSamples samples{std::vector<float>(model.samples()), std::vector<float>(rows),
                        std::vector<float>(rows * shape.rank)};
  const std::vector<float> padded = model.parameters.to_vector();
  samples.for_each_place(shape, [&](float& stored, Index place) { stored = padded[place]; });
  file.put("biases", samples.biases);
  file.put("linear", samples.linear);
  file.put("factors", samples.factors);
}

Array<float> get_parameters(const ModelReader& file, const fm::MachineShape& shape) {
  StoredSamples samples{get_finite<float>(file, "biases")};
  const Index count = std::ssize(samples.biases);
  file.verify(count > 0, "biases");
  samples.linear = get_finite<float>(file, "linear", count * shape.features);
  samples.factors = get_finite<float>(file, "factors", std::ssize(samples.linear) * shape.rank);
  std::vector<float> padded(count * shape.size());
  samples.for_each_place(shape, [&](float stored, Index place) { padded[place] = stored; });
  return Array(std::move(padded));
}

void write_machine(const ModelTarget& target, const FmData& model) {
  ModelWriter file(target, kKind);
  put_choice(file, "task", model.task, kStoredTasks);
  put_choice(file, "form", model.form, kStoredForms);
  file.put_value("rank", model.rank);
  file.put_value("l2", model.l2);
  file.put_value("linear_l2", model.linear_l2);
  file.put_value("labels.center", model.labels.center);
  file.put_value("labels.scale", model.labels.scale);
  put_range(file, model.labels.low, model.labels.high);
  put_space(file, *model.space, model.form);
  put_parameters(file, model);
  const FactorData log{.seen_offsets = model.seen_offsets,
                       .seen_items = model.seen_items,
                       .evidence = model.evidence};
  put_seen(Team(), &file, log);
  put_popularity(file, model.popularity);
  put_evidence(Team(), &file, log);
  put_settings(file, model.settings);
  if (!model.column_names.empty()) file.put_ids("column_names", model.column_names);
  if (!model.note.empty()) file.put("note", model.note);
  file.commit();
}

}  // namespace

void FmModel::save(const std::filesystem::path& path) const { write_machine(path, *data_); }

std::vector<std::byte> FmModel::bytes() const {
  std::vector<std::byte> bytes;
  write_machine(&bytes, *data_);
  return bytes;
}

FmModel FmModel::load(const ModelSource& source) {
  const ModelReader file(source);
  file.require_kind(kKind);
  FmData model{.task = get_choice(file, "task", kStoredTasks),
               .form = get_choice(file, "form", kStoredForms),
               .rank = get_not_negative<std::int32_t>(file, "rank"),
               .l2 = get_not_negative<float>(file, "l2"),
               .linear_l2 = get_not_negative<float>(file, "linear_l2"),
               .labels = {get_number<double>(file, "labels.center"),
                          get_positive<double>(file, "labels.scale")}};
  file.verify(model.rank <= (model.form == FmForm::polynomial ? 0 : kernels::kHighestRank), "rank");
  get_range(file, model.labels.low, model.labels.high);
  model.space = std::make_shared<const FmSpace>(get_space(file, model.form));
  model.parameters = get_parameters(file, model.shape());
  const std::vector<FmSide>& sides = model.space->sides;
  if (!sides.empty()) {
    get_seen(file, SectionPart::all(sides[0].trained), sides[1].trained, model.seen_offsets,
             model.seen_items);
    model.popularity = get_popularity(file, sides[1].ids.size());
  }
  model.evidence = get_evidence(file, SectionPart::all(model.seen_items.size()), /*rated=*/true);
  model.settings = get_settings(file);
  if (file.has("column_names.ends")) model.column_names = file.get_ids("column_names");
  if (file.has("note")) model.note = file.get_text("note");
  return FmModel(std::move(model));
}

}  // namespace tare
