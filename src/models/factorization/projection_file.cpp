#include "models/factorization/projection_file.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/features/encoder_file.hpp"
#include "models/factorization/sections.hpp"

namespace tare::detail {
namespace {

constexpr StoredName<MapKind> kStoredMaps[] = {{MapKind::fourier, "fourier"},
                                               {MapKind::nystroem, "nystroem"}};

FactorRows get_rows(const ModelReader& file, const std::string& name, Columns columns) {
  Array factors(get_finite<float>(file, name + ".factors"));
  file.verify(factors.size() % columns.rank == 0, name + ".factors");
  const Index biases = columns.biased ? factors.size() / columns.rank : 0;
  return {std::move(factors), Array(get_finite<float>(file, name + ".biases", biases))};
}

void put_map(ModelWriter& file, const std::string& name, const FeatureMap& map) {
  if (map.kind == MapKind::none) return;
  put_choice(file, name + ".kind", map.kind, kStoredMaps);
  file.put_value(name + ".gamma", map.gamma);
  file.put_value(name + ".width", map.width);
  if (map.kind == MapKind::fourier) {
    file.put(name + ".directions", map.directions);
    file.put(name + ".phases", map.phases);
  } else {
    file.put(name + ".landmarks", map.landmarks);
    file.put(name + ".whitening", map.whitening);
  }
}

FeatureMap get_map(const ModelReader& file, const std::string& name, std::int32_t input_width) {
  if (!file.has(name + ".kind")) return {};
  FeatureMap map{get_choice(file, name + ".kind", kStoredMaps),
                 get_positive<float>(file, name + ".gamma"), input_width,
                 file.get_value<std::int32_t>(name + ".width")};
  if (map.kind == MapKind::fourier) {
    map.directions = file.get<float>(name + ".directions");
    map.phases = file.get<float>(name + ".phases");
  } else {
    map.landmarks = file.get<float>(name + ".landmarks");
    map.whitening = file.get<float>(name + ".whitening");
  }
  file.verify(is_well_formed(map), name);
  return map;
}

}  // namespace

bool is_well_formed(const FeatureMap& map) {
  const Index inputs = map.input_width;
  const Index width = map.width;
  if (inputs < 1 || width < 1) return false;
  for (const auto* array : {&map.directions, &map.phases, &map.landmarks, &map.whitening}) {
    if (!std::ranges::all_of(*array, [](float x) { return std::isfinite(x); })) return false;
  }
  if (map.kind == MapKind::fourier) {
    return std::ssize(map.directions) == inputs * width && std::ssize(map.phases) == width;
  }
  const Index count = std::ssize(map.landmarks) / inputs;
  return map.kind == MapKind::nystroem && map.gamma >= kLeastGamma && map.gamma <= kGreatestGamma &&
         count > 0 && std::ssize(map.landmarks) == count * inputs &&
         std::ssize(map.whitening) == count * width;
}

void put_projection(ModelWriter& file, const std::string& name,
                    const FeatureProjection& projection) {
  file.put_value(name + ".input_width", projection.input_width);
  put_encoder(file, name + ".encoder", projection.encoder);
  file.put(name + ".columns", projection.columns);
  put_map(file, name + ".map", projection.map);
  put_rows(Team(), &file, name + ".weights", projection.weights);
  put_rows(Team(), &file, name + ".identities", projection.identities);
}

std::shared_ptr<const FeatureProjection> get_projection(const ModelReader& file,
                                                        const std::string& name, Columns columns,
                                                        Index ids) {
  if (!file.has(name + ".input_width")) return nullptr;
  const auto inputs = get_positive<std::int32_t>(file, name + ".input_width");
  FeatureProjection read{.encoder = get_encoder(file, name + ".encoder"),
                         .input_width = inputs,
                         .columns = get_indices(file, name + ".columns"),
                         .map = get_map(file, name + ".map", inputs),
                         .weights = get_rows(file, name + ".weights", columns),
                         .identities = get_rows(file, name + ".identities", columns)};
  const Index width = read.map.kind == MapKind::none ? inputs : read.map.width;
  file.verify(read.encoder.columns.empty() || read.encoder.width() == inputs, name + ".encoder");
  file.verify(read.columns.empty() || std::ssize(read.columns) == inputs, name + ".columns");
  file.verify(read.weights.factors.size() == (width + 1) * columns.rank, name + ".weights");
  file.verify(read.identities.factors.size() <= ids * columns.rank, name + ".identities");
  return std::make_shared<const FeatureProjection>(std::move(read));
}

}  // namespace tare::detail
