#include "models/factorization/graph_penalty.hpp"

#include <numbers>

#include "dense/dense.hpp"

namespace tare::detail {
namespace {

// Entries may repeat, and then add up.
struct HostEntries {
  std::vector<std::int32_t> rows;
  std::vector<std::int32_t> columns;
  std::vector<float> values;

  void add(std::int32_t row, std::int32_t column, double value) {
    rows.push_back(row);
    columns.push_back(column);
    values.push_back(static_cast<float>(value));
  }
};

EntryBuffers upload_entries(Queue& queue, const std::vector<Edge>& edges, std::int32_t nodes,
                            bool average, Buffer<float>& diagonal) {
  std::vector<double> degrees(nodes);
  for (const Edge& edge : edges) {
    degrees[edge.from] += average ? edge.weight : edge.weight / 2;
    if (!average) degrees[edge.to] += edge.weight / 2;
  }
  HostEntries entries;
  for (std::int32_t node = 0; node < nodes; ++node) {
    const double own = degrees[node] == 0 ? 0 : average ? 1 / std::numbers::sqrt2 : degrees[node];
    entries.add(node, node, own);
  }
  for (const Edge& edge : edges) {
    if (edge.weight == 0) continue;
    if (average) {
      entries.add(edge.from, edge.to, -edge.weight / degrees[edge.from] / std::numbers::sqrt2);
    } else {
      entries.add(edge.from, edge.to, -edge.weight / 2);
      entries.add(edge.to, edge.from, -edge.weight / 2);
    }
  }
  std::vector<float> of_r(degrees.begin(), degrees.end());
  if (average) {
    of_r.assign(nodes, 0);
    for (std::size_t e = 0; e < entries.values.size(); ++e) {
      of_r[entries.columns[e]] += entries.values[e] * entries.values[e];
    }
  }
  diagonal = upload(queue, of_r);
  return {upload(queue, entries.rows),
          upload(queue, entries.columns),
          upload(queue, entries.values),
          {},
          nodes,
          nodes};
}

// With no weights, mean or biases, the right side of the normal equations is a sparse product.
void multiply_rows(Queue& queue, const Orientation& rows, const kernels::RowSegments& segments,
                   MatrixSpan<const float> vectors, MatrixSpan<float> out) {
  run(queue,
      kernels::SumEntries{kernels::EntryTerm::right_side, rows.rows(), &segments, vectors, out});
}

}  // namespace

GraphMatrix::GraphMatrix(Queue& queue, const std::vector<Edge>& edges, std::int32_t nodes,
                         GraphPenalty kind)
    : squared_(kind == GraphPenalty::average),
      entries_(upload_entries(queue, edges, nodes, squared_, diagonal_)),
      matrix_(queue, entries_.entries()),
      row_segments_(queue, matrix_.by_user.offsets),
      column_segments_(queue, matrix_.by_item.offsets) {}

void GraphMatrix::multiply(Queue& queue, MatrixSpan<const float> vectors,
                           MatrixSpan<float> out) const {
  if (!squared_) return multiply_rows(queue, matrix_.by_user, row_segments_, vectors, out);
  const Buffer<float> storage(queue, out.rows * out.stride);
  const MatrixSpan<float> deviations{storage.data(), out.rows, out.columns, out.stride};
  multiply_rows(queue, matrix_.by_user, row_segments_, vectors, deviations);
  multiply_rows(queue, matrix_.by_item, column_segments_, deviations, out);
}

double GraphMatrix::penalty(Queue& queue, Span<const float> factors, Index stride) const {
  const Buffer<float> coupled(queue, factors.size());
  multiply(queue, as_matrix(factors, stride), as_matrix(coupled, stride));
  return kernels::dot<float>(queue, factors, coupled);
}

}  // namespace tare::detail
