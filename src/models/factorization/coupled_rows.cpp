#include "models/factorization/coupled_rows.hpp"

#include "core/arrays.hpp"
#include "dense/dense.hpp"
#include "graph/graph.hpp"

namespace tare::detail {
namespace {

void copy_matrix(Queue& queue, MatrixSpan<const float> from, MatrixSpan<float> to) {
  for_each(queue, from.rows * from.columns, kernels::CopyRows{from, to, {}});
}

kernels::RowPenalties row_penalties(const Side& side, const Objective& objective, Index stride) {
  return {side.penalties, objective.biased ? objective.bias_l2 : 0,
          static_cast<int>(side.factors.columns), static_cast<int>(stride)};
}

}  // namespace

CoupledRows::CoupledRows(Queue& queue, const Objective& objective, const Orientation& rows,
                         const kernels::RowSegments& segments, const kernels::FactorSpan& fixed,
                         const Side& side, const GraphMatrix& graph, float strength)
    : queue_(queue),
      objective_(objective),
      rows_(rows),
      segments_(segments),
      side_(side),
      graph_(graph),
      strength_(strength),
      stride_(kernels::padded_rank(side.factors.columns + (objective.biased ? 1 : 0))),
      fixed_biases_(fixed.biases),
      fixed_(kernels::zeros<float>(queue, fixed.factors.rows * stride_)),
      coupled_(queue, unknowns()) {
  copy_matrix(queue, fixed.factors, factors_in(fixed_));
  copy_matrix(queue, as_matrix(ones(queue, objective.biased ? fixed.factors.rows : 0), 1),
              biases_in(fixed_));
  background_ = scaled_gram(queue, factors_in(fixed_), objective.alpha);
}

MatrixSpan<float> CoupledRows::factors_in(Span<float> joined) const {
  return {joined.data(), joined.size() / stride_, side_.factors.columns, stride_};
}

MatrixSpan<float> CoupledRows::biases_in(Span<float> joined) const {
  return {joined.data() + side_.factors.columns, objective_.biased ? joined.size() / stride_ : 0, 1,
          stride_};
}

void CoupledRows::sum_entries(kernels::EntryTerm term, Span<const float> vectors,
                              Span<float> out) const {
  const kernels::SumEntries sums{.term = term,
                                 .entries = rows_.rows(),
                                 .segments = &segments_,
                                 .fixed = as_matrix(fixed_, stride_),
                                 .out = as_matrix(out, stride_),
                                 .alpha = objective_.alpha,
                                 .vectors = as_matrix(vectors, stride_),
                                 .mean = objective_.mean,
                                 .fixed_biases = fixed_biases_};
  sum_over_cells(queue_, sums, background_);
}

void CoupledRows::multiply(Span<const float> vectors, Span<float> out) const {
  sum_entries(kernels::EntryTerm::product, vectors, out);
  graph_.multiply(queue_, as_matrix(vectors, stride_), as_matrix(coupled_, stride_));
  for_each(queue_, out.size(),
           kernels::AddPenaltyProducts{row_penalties(side_, objective_, stride_), strength_,
                                       vectors, coupled_, out});
}

void CoupledRows::solve(const CgOptions& options) const {
  const Buffer<float> right_side(queue_, unknowns());
  sum_entries(kernels::EntryTerm::right_side, {}, right_side);
  const Buffer<float> diagonal(queue_, unknowns());
  sum_entries(kernels::EntryTerm::diagonal, {}, diagonal);
  for_each(queue_, unknowns(),
           kernels::AddPenaltyDiagonal{row_penalties(side_, objective_, stride_), strength_,
                                       graph_.diagonal(), background_, diagonal});

  const Buffer<float> solution = kernels::zeros<float>(queue_, unknowns());
  copy_matrix(queue_, side_.factors, factors_in(solution));
  copy_matrix(queue_, as_matrix(side_.biases, 1), biases_in(solution));
  conjugate_gradients<float>(
      queue_, [this](Span<const float> in, Span<float> out) { multiply(in, out); }, right_side,
      solution, options, diagonal);
  copy_matrix(queue_, factors_in(solution), side_.factors);
  copy_matrix(queue_, biases_in(solution), as_matrix(side_.biases, 1));
}

}  // namespace tare::detail
