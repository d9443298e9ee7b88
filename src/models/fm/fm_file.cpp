// An FmModel's sections in a model file.

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "als/als.hpp"
#include "features/side_features.hpp"
#include "models/fm/fm_data.hpp"
#include "models/model_arrays.hpp"

namespace tare {
namespace {

using namespace detail;

constexpr std::string_view kKind = "fm";

template <class T>
bool ascends(const std::vector<T>& values) {
  return std::ranges::adjacent_find(values, std::greater_equal()) == values.end();
}

void put_space(ModelWriter& file, const FmSpace& space) {
  file.put("columns", space.columns);
  file.put("pairs", std::vector<std::int64_t>(space.pairs.begin(), space.pairs.end()));
  file.put("field_bounds", space.field_bounds);
  for (std::size_t index = 0; index < space.sides.size(); ++index) {
    const FmSide& side = space.sides[index];
    const std::string name = std::string(kSideNames[index]) + "s";
    file.put_ids(name + ".ids", side.ids);
    file.put_value(name + ".trained", side.trained);
    file.put_value<std::int32_t>(name + ".identity", side.identity ? 1 : 0);
    put_side_features(file, name + ".features", side.features);
  }
}

FmSide get_side(const ModelReader& file, const std::string& name) {
  FmSide side{file.get_ids(name + ".ids"), file.get_value<std::int32_t>(name + ".trained"),
              file.get_value<std::int32_t>(name + ".identity") != 0,
              get_side_features(file, name + ".features")};
  file.verify(side.trained >= 0 && side.trained <= side.ids.size(), name + ".trained");
  return side;
}

FmSpace get_space(const ModelReader& file) {
  FmSpace space{.columns = file.get<std::int32_t>("columns"),
                .field_bounds = file.get<std::int32_t>("field_bounds")};
  const std::vector<std::int32_t>& bounds = space.field_bounds;
  file.verify(bounds.size() >= 2 && bounds[0] == 0 && ascends(bounds), "field_bounds");
  const Index plain = space.plain_features();
  if (file.has("users.trained")) {
    space.sides = {get_side(file, "users"), get_side(file, "items")};
    file.verify(bounds.size() == 3 && bounds[1] == space.sides[0].width() &&
                    plain - bounds[1] == space.sides[1].width(),
                "field_bounds");
  }
  const Index columns = space.sides.empty() ? plain : 0;
  file.verify(std::ssize(space.columns) == columns && ascends(space.columns), "columns");
  const std::vector<std::int64_t> pairs = file.get<std::int64_t>("pairs");
  file.verify(pairs.empty() || (ascends(pairs) && pairs[0] >= 0 && pairs.back() < plain * plain),
              "pairs");
  space.pairs.assign(pairs.begin(), pairs.end());
  return space;
}

LabelScale get_scale(const ModelReader& file) {
  const std::vector<double> scale = file.get<double>("label_scale", 2);
  file.verify(std::isfinite(scale[0]) && std::isfinite(scale[1]) && scale[1] > 0, "label_scale");
  const std::vector<float> range = file.get<float>("range", 2);
  file.verify(range[0] <= range[1], "range");
  return {scale[0], scale[1], range[0], range[1]};
}

}  // namespace

void FmModel::save(const std::filesystem::path& path) const {
  const FmData& model = *data_;
  ModelWriter file(path, kKind);
  file.put_value("task", static_cast<std::int32_t>(model.task));
  file.put_value("form", static_cast<std::int32_t>(model.form));
  file.put_value("rank", model.rank);
  file.put_value("l2", model.l2);
  file.put_value("linear_l2", model.linear_l2);
  file.put("label_scale", std::vector{model.labels.centre, model.labels.scale});
  file.put("range", std::vector{model.labels.low, model.labels.high});
  put_space(file, *model.space);
  file.put_value("samples", samples());
  put_array(file, "parameters", model.parameters);
  put_seen(file, model);
  file.commit();
}

FmModel FmModel::load(const ModelSource& source) {
  const ModelReader file(source);
  file.require_kind(kKind);
  FmData model{.task = static_cast<FmTask>(file.get_value<std::int32_t>("task")),
               .form = static_cast<FmForm>(file.get_value<std::int32_t>("form")),
               .rank = file.get_value<std::int32_t>("rank"),
               .l2 = get_constant(file, "l2"),
               .linear_l2 = get_constant(file, "linear_l2"),
               .labels = get_scale(file),
               .space = std::make_shared<const FmSpace>(get_space(file))};
  file.verify(model.task == FmTask::regression || model.task == FmTask::classification, "task");
  file.verify(model.form >= FmForm::standard && model.form <= FmForm::polynomial, "form");
  file.verify(model.form == FmForm::polynomial || model.space->pairs.empty(), "pairs");
  file.verify(model.rank >= 0 && model.rank <= kernels::kHighestRank, "rank");
  const Index samples = file.get_value<std::int32_t>("samples");
  const Index size = model.shape().size();
  file.verify(samples >= 1 && samples <= std::numeric_limits<Index>::max() / size, "samples");
  model.parameters = get_finite(file, "parameters", samples * size);
  const std::vector<FmSide>& sides = model.space->sides;
  if (!sides.empty()) get_seen(file, sides[0].trained, sides[1].trained, model);
  return FmModel(std::move(model));
}

}  // namespace tare
