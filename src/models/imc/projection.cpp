#include "models/imc/projection.hpp"

#include <algorithm>
#include <utility>

#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "data/device_matrix.hpp"
#include "models/factorization/factorization.hpp"
#include "models/imc/feature_map.hpp"

namespace tare {
namespace detail {

Index checked_rows(const FeaturesView& features, std::string_view what) {
  require(!features.dense || !features.sparse, "the {} features are both dense and sparse", what);
  const Index rows = features.dense ? features.dense->rows : features.sparse->rows();
  require(rows > 0 && std::in_range<std::int32_t>(rows + 1), "the {} features have {} rows", what,
          rows);
  if (features.ids != nullptr) {
    require(features.ids->size() == rows, "the {} features have {} ids, but {} rows", what,
            features.ids->size(), rows);
  }
  return rows;
}

FeatureBlock load_features(Queue& queue, const FeaturesView& features,
                           std::vector<std::int32_t> sources, std::string_view what) try {
  if (const auto& matrix = features.dense) {
    const DeviceDense checked(queue, *matrix);
    return select_features(queue, {matrix->rows, matrix->columns, checked.values},
                           std::move(sources));
  }
  const SparseView& matrix = *features.sparse;
  const DeviceSparse checked(queue, matrix);
  return select_features(
      queue, {matrix.rows(), matrix.column_count, checked.values, checked.offsets, checked.columns},
      std::move(sources));
} catch (const InvalidInput& error) {
  refuse("the {} features: {}", what, error.what());
}

void load_rows(Queue& queue, const FactorRows& from, Span<const std::int32_t> sources,
               MatrixSpan<float> to, Columns columns) {
  copy_rows(queue, from.factors, {to.data, to.rows, columns.rank, to.stride}, sources);
  if (columns.biased)
    copy_rows(queue, from.biases, {to.data + columns.rank, to.rows, 1, to.stride}, sources);
}

void load_identities(Queue& queue, const FactorRows& free, const Ids& owners, const Ids& ids,
                     MatrixSpan<float> to, Columns columns) {
  const Index count = free.factors.size() / columns.rank;
  if (count == 0 || to.rows == 0) return;
  std::vector<std::int32_t> sources = ids.indices_in(owners);
  std::ranges::replace_if(sources, [&](std::int32_t row) { return row >= count; }, kUnknown);
  load_rows(queue, free, upload(queue, sources), to, columns);
}

FactorRows download_rows(Queue& queue, MatrixSpan<const float> rows, Columns columns,
                         bool ratings) {
  if (rows.rows == 0) return {};
  return {download_factors(queue, {rows.data, rows.rows, columns.rank, rows.stride}),
          columns.biased
              ? download_factors(queue, {rows.data + columns.rank, rows.rows, 1, rows.stride})
              : Array(std::vector<float>(ratings ? rows.rows : 0))};
}

namespace {

// The caller's features as the projection's weights expect them.
FeatureBlock conforming(Queue& queue, const FeatureProjection& projection,
                        const FeaturesView& features, std::string_view what,
                        std::vector<std::string>& warnings) {
  auto all = count_up<std::int32_t>(checked_rows(features, what));
  const bool sparse = !projection.columns.empty();
  require(features.sparse.has_value() == sparse,
          "the {} features are {}, but the model was trained on {} ones", what,
          sparse ? "dense" : "sparse", sparse ? "sparse" : "dense");
  FeatureBlock block = load_features(queue, features, std::move(all), what);
  const Index unknown = sparse ? keep_columns(queue, block, upload(queue, projection.columns)) : 0;
  if (unknown > 0) {
    warnings.push_back(
        fmt::format("{} of the {} {} feature values are ignored: training never saw their index",
                    unknown, unknown + block.arrays.values.size(), what));
  }
  require(block.columns == projection.input_width,
          "the {} features have width {}, but the model was trained on width {}", what,
          block.columns, projection.input_width);
  if (projection.map.kind == MapKind::none) return block;
  return apply_map(queue, projection.map, block.span());
}

FactorRows project(Queue& queue, const FactorSide& side, Columns columns,
                   const FeaturesView& features, std::string_view what,
                   std::vector<std::string>& warnings) {
  require(side.projection != nullptr, "the model was trained without {} features", what);
  const FeatureProjection& projection = *side.projection;
  const FeatureBlock block = conforming(queue, projection, features, what, warnings);
  const bool has_identities = features.ids != nullptr && !projection.identities.factors.empty();
  const Design design{block.span(), has_identities ? block.rows : 0, {}, columns};

  const Buffer<float> parameters = kernels::zeros<float>(queue, design.parameter_count());
  load_rows(queue, projection.weights, {}, design.weights(parameters), columns);
  if (has_identities) {
    load_identities(queue, projection.identities, *side.ids, *features.ids,
                    design.identity_rows(parameters), columns);
  }
  const Buffer<float> storage(queue, block.rows * columns.stride());
  const MatrixSpan<float> factors = as_matrix(storage, columns.stride());
  design.apply(queue, parameters, factors);
  require_finite(queue, storage, fmt::format("projected {} feature", what));
  return download_rows(queue, factors, columns, columns.biased);
}

FactorSide with_rows(const FactorSide& side, const FactorRows& rows, const Ids* row_ids, int rank) {
  if (row_ids == nullptr) {
    FeatureProjection anonymous = *side.projection;
    anonymous.identities = {};
    const auto count = static_cast<std::int32_t>(rows.factors.size() / rank);
    return {.ids = std::make_shared<const Ids>(Ids::numbered(count)),
            .factors = rows.factors,
            .biases = rows.biases,
            .projection = std::make_shared<const FeatureProjection>(std::move(anonymous))};
  }
  const auto ids = std::make_shared<Ids>(*side.ids);
  std::vector<std::int32_t> places(row_ids->size());
  for (std::int32_t i = 0; i < row_ids->size(); ++i) places[i] = ids->add(row_ids->name(i));
  return {.ids = ids,
          .factors = with_rows_at(side.factors, rows.factors, places, ids->size()),
          .biases = with_rows_at(side.biases, rows.biases, places, ids->size()),
          .projection = side.projection,
          .features = side.features};
}

}  // namespace
}  // namespace detail

AppliedFeatures apply_features(Context& context, const FactorModel& model,
                               const ImcFeatures& features) {
  using namespace detail;
  FactorData data = model.data();
  std::vector<std::string> warnings;
  bool replaced = false;
  const auto apply = [&](FactorSide& side, const FeaturesView& given, std::string_view what) {
    if (given.empty()) return;
    const FactorRows rows =
        project(queue_of(context), side, {data.rank, data.objective.biased}, given, what, warnings);
    side = with_rows(side, rows, given.ids, data.rank);
    replaced = replaced || given.ids == nullptr;
  };
  apply(data.users, features.users, "user");
  apply(data.items, features.items, "item");
  if (!features.items.empty() && features.items.ids == nullptr) data.popularity = {};

  // New users have seen nothing, and nobody has seen anything of a side that was replaced.
  if (replaced) {
    data.seen_offsets = Array(std::vector<Index>{0});
    data.seen_items = {};
    data.evidence = {.known = data.evidence.known};
  }
  pad_seen_offsets(data);
  return {FactorModel(std::move(data)), std::move(warnings)};
}

const FeatureProjection* user_projection(const FactorModel& model) {
  return model.data().users.projection.get();
}

const FeatureProjection* item_projection(const FactorModel& model) {
  return model.data().items.projection.get();
}

}  // namespace tare
