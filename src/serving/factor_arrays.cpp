#include "tare/factor_arrays.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "core/checks.hpp"
#include "data/device_matrix.hpp"
#include "fm/design.hpp"
#include "serving/recommender.hpp"
#include "topk/requests.hpp"

namespace tare {
namespace {

using namespace detail;

FactorSide side_of_array(Queue& queue, const MatrixView& factors, std::string_view name) {
  require(factors.rows > 0 && factors.rows <= std::numeric_limits<std::int32_t>::max(),
          "there are factors of {} {}s", factors.rows, name);
  require(factors.values.size() == factors.rows * factors.columns,
          "the {} factors have {} values for {} rows of {} columns", name, factors.values.size(),
          factors.rows, factors.columns);
  require_finite(queue, Resident(queue, factors.values),
                 fmt::format("number of the {} factors", name));
  const auto kept = std::make_shared<const View<float>>(
      factors.values.memory() == Memory::host ? factors.values
                                              : View<float>(factors.values.to_vector()));
  return {std::make_shared<const Ids>(Ids::numbered(static_cast<std::int32_t>(factors.rows))),
          Array<float>(*kept, kept)};
}

Buffer<float> inverse_lengths(Queue& queue, MatrixSpan<const float> rows) {
  Buffer<float> scales(queue, rows.rows);
  for_each(queue, scales.size(), kernels::InverseLengths{rows, scales});
  return scales;
}

}  // namespace

FactorModel model_of_factors(Context& context, const MatrixView& users, const MatrixView& items,
                             float l2, float confidence_scale) {
  constexpr int kMostRank = 4096;
  require(users.columns == items.columns, "the user factors have rank {}, and the items' rank {}",
          users.columns, items.columns);
  require(items.columns >= 1 && items.columns <= kMostRank,
          "the factors have rank {}; it must be from 1 to {}", items.columns, kMostRank);
  require(l2 > 0 && std::isfinite(l2), "`l2` is {}; it must be positive", l2);
  require(confidence_scale > 0 && std::isfinite(confidence_scale),
          "`confidence_scale` is {}; it must be positive", confidence_scale);
  Queue& queue = queue_of(context);
  FactorData data{.kind = "pu",
                  .rank = items.columns,
                  .objective = {.biased = false,
                                .alpha = 1,
                                .l2 = l2,
                                .confidence = {.scale = confidence_scale}},
                  .users = side_of_array(queue, users, "user"),
                  .items = side_of_array(queue, items, "item")};
  data.popularity = guess_popularity(data);
  return FactorModel(std::move(data));
}

Rankings search_items(Context& context, const FactorModel& model, const ItemQueries& queries) {
  Queue& queue = queue_of(context);
  const std::int32_t items = model.item_ids().size();
  const Index rows = queries.vectors.rows;
  require(queries.count >= 1, "`count` is {}; it must be at least 1", queries.count);
  require(queries.vectors.columns == model.rank(),
          "a query has {} numbers, but the model's rank is {}", queries.vectors.columns,
          model.rank());
  require(queries.allowed.empty() || queries.allowed.size() == items,
          "`allowed` has {} marks for {} items", queries.allowed.size(), items);
  const bool excludes = queries.excluded.rows() > 0;
  require(!excludes || queries.excluded.rows() == rows, "`excluded` has {} rows for {} queries",
          queries.excluded.rows(), rows);
  require(queries.excluded.column_count <= items, "`excluded` has {} columns for {} items",
          queries.excluded.column_count, items);

  const DeviceDense vectors(queue, queries.vectors);
  const DeviceSparse excluded(queue, queries.excluded);
  const auto unordered =
      reduce(queue, queries.excluded.rows(), kernels::fm::FindUnorderedRow{excluded.span()});
  if (unordered.found()) {
    refuse("row {} of `excluded` must ascend, with no item repeated", unordered.index + 1);
  }
  const Resident<float> values(queue, model.item_factors().values);
  const Resident<std::uint8_t> allowed(queue, queries.allowed);
  const MatrixSpan<const float> factors = as_matrix(values, model.rank());
  const Buffer<float> scales = queries.cosine ? inverse_lengths(queue, factors) : Buffer<float>();

  const std::int32_t count = std::min(queries.count, items);
  ListBuffers lists(queue, rows, count);
  if (rows == 0) return std::move(lists).published(queue);
  kernels::Search search{
      .queries = vectors.span, .items = factors, .scales = scales, .allowed = allowed};
  if (excludes) search.excluded = {excluded.offsets, excluded.columns};
  run(queue, kernels::TopK{search, count, lists.items, lists.scores});
  if (queries.cosine) {
    for_each(queue, lists.scores.size(),
             kernels::FinishCosines{count, inverse_lengths(queue, vectors.span), lists.scores});
  }
  Rankings result = std::move(lists).published(queue);
  result.popular.resize(rows);
  return result;
}

}  // namespace tare
