#include "models/imc/side_inputs.hpp"

#include <algorithm>
#include <utility>

#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "data/features/side_features.hpp"
#include "dense/dense.hpp"
#include "fingerprint/fingerprint.hpp"
#include "models/imc/feature_map.hpp"
#include "models/imc/projection.hpp"

namespace tare::detail {

SideInputs::SideInputs(Queue& queue, const FeaturesView& features, const IdSpace& log,
                       const ImcSideOptions& options, std::uint64_t seed, std::string_view what,
                       std::vector<std::string>& warnings)
    : queue_(queue),
      options_(options),
      seed_(seed),
      what_(what),
      ids_(std::make_shared<Ids>(ids_of(log))),
      trained_(log.count),
      inputs_{.rows = log.count},
      scale_(identity_scale()) {
  require(options.identity || !options.identity_l2, "`{0}s.identity_l2` needs `{0}s.identity`",
          what);
  if (features.empty()) {
    require(!is_mapped(), "`{0}s.map.kind` needs {0} features", what);
    require(!options.identity_l2, "the {0}s have no features, so `l2` is their `{0}s.identity_l2`",
            what);
    return;
  }
  inputs_ = load_features(queue, features, join(features, log, warnings), what);
  if (features.sparse) {
    const Buffer<std::int32_t> known = kernels::distinct_columns(queue, inputs_.arrays.columns);
    keep_columns(queue, inputs_, known);
    projection_.columns = download(queue, known);
  }
  projection_.input_width = static_cast<std::int32_t>(inputs_.columns);
  if (features.encoder != nullptr && !features.encoder->columns.empty()) {
    require(features.encoder->width() == inputs_.columns,
            "the {} features have width {}, but their encoder has width {}", what, inputs_.columns,
            features.encoder->width());
    projection_.encoder = *features.encoder;
  }
  measure();
}

// Adds the ids that only have features, and returns each id's row of features.
std::vector<std::int32_t> SideInputs::join(const FeaturesView& features, const IdSpace& log,
                                           std::vector<std::string>& warnings) {
  const auto rows = static_cast<std::int32_t>(checked_rows(features, what_));
  if (features.ids == nullptr) {
    require(log.ids == nullptr ? rows >= trained_ : rows == trained_,
            "the {0} features have {1} rows and no ids, but the log has {2} {0}s", what_, rows,
            trained_);
    if (rows > trained_) *ids_ = Ids::numbered(rows);
    return count_up<std::int32_t>(rows);
  }
  std::vector<std::int32_t> sources = feature_rows(*ids_, {*features.ids}, what_, warnings);
  for (std::int32_t row = 0; row < rows; ++row) {
    if (ids_->add(features.ids->name(row)) == std::ssize(sources)) sources.push_back(row);
  }
  return sources;
}

void SideInputs::measure() {
  const Span<const float> values = inputs_.span().first_rows(queue_, trained_).values;
  const double square_length = kernels::dot(queue_, values, values) / trained_;
  require(square_length > 0, "the features of the log's {}s are all zero", what_);
  scale_ = {square_length, static_cast<double>(inputs_.columns)};
  // Mapped rows have about the length that the kernel gives them.
  if (is_mapped()) scale_ = {1, static_cast<double>(options_.map.size)};
}

float SideInputs::default_gamma() const {
  return detail::default_gamma(queue_, inputs_.span().first_rows(queue_, trained_), seed_);
}

std::uint64_t SideInputs::fingerprint(std::uint64_t previous) const {
  const FeatureSpan all = features();
  return kernels::fingerprint(queue_, all.values,
                              kernels::fingerprint(queue_, all.indices, previous));
}

Design SideInputs::training_design(Columns columns, Span<const float> scales) {
  if (is_mapped() && projection_.map.gamma != options_.map.gamma) {
    projection_.map =
        draw_map(queue_, inputs_.span().first_rows(queue_, trained_), options_.map, seed_);
    mapped_ = {};
    mapped_ = apply_map(queue_, projection_.map, inputs_.span());
  }
  return {features().first_rows(queue_, trained_), has_identities() ? trained_ : 0, scales,
          columns};
}

Embedding SideInputs::embed_all(const LinearSide& side) const {
  return Design{features(), side.design.identities, {}, side.design.columns}.embed(queue_,
                                                                                   side.parameters);
}

void SideInputs::take_map(const FactorSide& start) {
  const FeatureProjection* theirs = start.projection.get();
  if (!is_mapped() || theirs == nullptr) return;
  const FeatureMap& map = theirs->map;
  const bool fourier = map.kind == MapKind::fourier;
  if (map.kind != options_.map.kind || map.gamma != options_.map.gamma ||
      (fourier && map.width != options_.map.size) || theirs->columns != projection_.columns ||
      map.input_width != inputs_.columns) {
    return;
  }
  projection_.map = map;
  mapped_ = apply_map(queue_, map, inputs_.span());
}

void SideInputs::start_from(const FactorSide& start, const LinearSide& side) const {
  const Design& design = side.design;
  const FeatureProjection* theirs = start.projection.get();
  require(has_features() == (theirs != nullptr), "the warm start was trained {} {} features",
          theirs != nullptr ? "with" : "without", what_);
  load_identities(queue_,
                  has_features() ? theirs->identities : FactorRows{start.factors, start.biases},
                  *start.ids, *ids_, design.identity_rows(side.parameters), design.columns);
  if (!has_features()) return;

  const Index width = theirs->weights.factors.size() / design.columns.rank - 1;
  const bool by_column = !is_mapped() && !projection_.columns.empty() && !theirs->columns.empty();
  require(theirs->map.kind == options_.map.kind,
          "the warm start has another map of the {} features", what_);
  require(by_column || width == design.features.columns,
          "the {} features have width {}, but the warm start has width {}", what_,
          design.features.columns, width);
  std::vector<std::int32_t> sources;
  if (by_column) {
    for (const std::int32_t column : projection_.columns) {
      const auto found = std::ranges::equal_range(theirs->columns, column);
      sources.push_back(found.empty() ? kUnknown : found.begin() - theirs->columns.begin());
    }
    sources.push_back(static_cast<std::int32_t>(width));
  }
  load_rows(queue_, theirs->weights, upload(queue_, sources), design.weights(side.parameters),
            design.columns);
}

FactorSide SideInputs::snapshot(const LinearSide& side, bool ratings) const {
  const Design& design = side.design;
  const auto on_host = [&](MatrixSpan<const float> rows) {
    return download_rows(queue_, rows, design.columns, ratings);
  };
  const Embedding all = embed_all(side);
  FactorSide finished{.ids = ids_, .factors = on_host(all.padded()).factors};
  std::vector<float> biases = download(queue_, all.biases);
  biases.resize(ratings ? ids_->size() : 0);
  finished.biases = Array(std::move(biases));
  if (!has_features()) return finished;

  FeatureProjection projection = projection_;
  projection.weights = on_host(design.weights(side.parameters));
  projection.identities = on_host(design.identity_rows(side.parameters));
  finished.projection = std::make_shared<const FeatureProjection>(std::move(projection));
  return finished;
}

}  // namespace tare::detail
