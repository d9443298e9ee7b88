#include "models/imc/equations.hpp"

#include <utility>

#include "models/factorization/factorization.hpp"

namespace tare::detail {

using kernels::EntryTerm;

LinearSide::LinearSide(Queue& queue, const Design& map, bool constant,
                       const kernels::ByBlock& blocks)
    : design(map),
      adjoint(queue, map, constant),
      penalties(blocks),
      parameters(kernels::zeros<float>(queue, map.parameter_count())) {
  penalties.stride = design.columns.stride();
  penalties.rank = design.columns.rank;
  penalties.first_identity = design.first_identity();
}

double LinearSide::penalty(Queue& queue) const {
  return reduce(queue, parameters.size(), kernels::PenaltyOfParameter{penalties, parameters});
}

NormalEquations::NormalEquations(Queue& queue, const LinearSide& side, const SideLoss& loss,
                                 Embedding fixed)
    : queue_(queue),
      side_(side),
      loss_(loss),
      fixed_(std::move(fixed)),
      background_(scaled_gram(queue, fixed_.padded(), loss.share * loss.alpha)),
      factors_(queue, loss.entries.rows() * fixed_.columns.stride()),
      sums_(queue, factors_.size()) {}

MatrixSpan<float> NormalEquations::matrix(Span<float> values) const {
  return as_matrix(values, fixed_.columns.stride());
}

void NormalEquations::sum_entries(EntryTerm term) const {
  const kernels::SumEntries sums{.term = term,
                                 .entries = loss_.entries,
                                 .segments = loss_.segments,
                                 .fixed = fixed_.padded(),
                                 .out = matrix(sums_),
                                 .alpha = loss_.alpha,
                                 .vectors = matrix(factors_),
                                 .mean = loss_.mean,
                                 .fixed_biases = fixed_.biases};
  sum_over_cells(queue_, sums, background_);
}

void NormalEquations::multiply(Span<const float> in, Span<float> out) const {
  side_.design.apply(queue_, in, matrix(factors_));
  sum_entries(EntryTerm::product);
  side_.adjoint.apply(queue_, matrix(sums_), out);
  for_each(queue_, out.size(), kernels::AddPenalties{side_.penalties, loss_.share, in, out});
}

Buffer<float> NormalEquations::right_side() const {
  Buffer<float> out(queue_, side_.parameters.size());
  sum_entries(EntryTerm::right_side);
  side_.adjoint.apply(queue_, matrix(sums_), out);
  return out;
}

Buffer<float> NormalEquations::diagonal() const {
  Buffer<float> out(queue_, side_.parameters.size());
  sum_entries(EntryTerm::diagonal);
  if (!background_.empty()) {
    for_each(queue_, sums_.size(), kernels::AddBackgroundDiagonal{background_, matrix(sums_)});
  }
  side_.adjoint.apply(queue_, matrix(sums_), out, /*squared=*/true);
  for_each(queue_, out.size(), kernels::AddPenalties{side_.penalties, loss_.share, {}, out});
  return out;
}

}  // namespace tare::detail
