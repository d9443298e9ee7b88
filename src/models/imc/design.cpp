#include "models/imc/design.hpp"

#include "core/arrays.hpp"
#include "imc/imc.hpp"

namespace tare::detail {

void Design::apply(Queue& queue, Span<const float> parameters, MatrixSpan<float> factors) const {
  const Index stride = columns.stride();
  const bool has_features = features.columns > 0;
  if (has_features) {
    features.multiply(queue, as_matrix(parameters, stride).row_range(0, features.columns), factors);
  }
  for_each(queue, factors.rows * stride,
           kernels::CompleteFactors{
               factors, has_features, parameters.subspan(features.columns * stride, stride),
               parameters.subspan(first_identity() * stride, identities * stride), scales});
}

Embedding Design::embed(Queue& queue, Span<const float> parameters) const {
  Embedding embedding{{queue, features.rows * columns.stride()},
                      {queue, columns.biased ? features.rows : 0},
                      columns};
  const MatrixSpan<float> factors = as_matrix(embedding.storage, columns.stride());
  apply(queue, parameters, factors);
  for_each(queue, embedding.biases.size(),
           kernels::SplitOffBiases{factors, columns.rank, embedding.biases});
  return embedding;
}

DesignAdjoint::DesignAdjoint(Queue& queue, const Design& design, bool constant)
    : design_(design),
      ones_(ones(queue, constant && design.features.columns > 0 ? design.features.rows : 0)) {
  const FeatureSpan& features = design.features;
  if (!features.is_sparse()) return;
  transpose_ =
      kernels::transposed(queue, features.sparse(), static_cast<std::int32_t>(features.columns));
}

void DesignAdjoint::multiply(Queue& queue, MatrixSpan<const float> right, MatrixSpan<float> out,
                             bool squared) const {
  const FeatureSpan& features = design_.features;
  Span<const float> values = features.is_sparse() ? transpose_.values : features.values;
  const Buffer<float> squares(queue, squared ? values.size() : 0);
  for_each(queue, squares.size(), kernels::SquareEach{values, squares});
  if (squared) values = squares;
  if (features.is_sparse()) {
    return run(queue, kernels::SparseProduct{
                          {transpose_.offsets, transpose_.columns, values}, right, out});
  }
  run(queue, kernels::MatrixProduct<float>{.left = as_matrix(values, features.columns),
                                           .right = right,
                                           .out = out,
                                           .transpose_left = true});
}

void DesignAdjoint::apply(Queue& queue, MatrixSpan<float> rows, Span<float> out,
                          bool squared) const {
  const Index stride = rows.stride;
  const Index width = design_.features.columns;
  const MatrixSpan<float> result = as_matrix(out, stride);
  for_each(queue, design_.scales.size() * stride,
           kernels::ScaleEachRow{rows, design_.scales, squared});
  if (width > 0) multiply(queue, rows, result.row_range(0, width), squared);

  zero(queue, out.subspan(width * stride, stride));
  if (!ones_.empty()) {
    const auto [rank, biased] = design_.columns;
    const Index first = biased ? rank : 0;
    const Index count = biased ? 1 : rank;
    run(queue, kernels::MatrixProduct<float>{as_matrix(ones_, ones_.size()),
                                             {rows.data + first, rows.rows, count, stride},
                                             {result.row(width) + first, 1, count, stride}});
  }
  const Index own = design_.identities * stride;
  copy(queue, {rows.data, own}, out.subspan(design_.first_identity() * stride, own));
}

Buffer<float> DesignAdjoint::feature_totals(Queue& queue, Span<const float> row_totals) const {
  Buffer<float> totals(queue, design_.features.columns);
  if (totals.empty()) return totals;
  multiply(queue, as_matrix(row_totals, 1), as_matrix(totals, 1), /*squared=*/true);
  return totals;
}

}  // namespace tare::detail
