#include "models/factorization/eigenbasis.hpp"

#include <algorithm>
#include <vector>

#include "optim/spectrum.hpp"

namespace tare::detail {

Eigenbasis::Eigenbasis(Queue& queue, Span<const float> background, MatrixSpan<const float> fixed)
    : queue_(queue),
      storage_(clone(queue, Span<const float>(fixed.data, fixed.rows * fixed.stride))),
      fixed_{storage_.data(), fixed.rows, fixed.columns, fixed.stride} {
  const Index rank = fixed.columns;
  const Index stride = fixed.stride;
  const std::vector<float> padded = download(queue, background);
  std::vector<double> matrix(rank * rank);
  for (Index i = 0; i < rank; ++i) std::copy_n(&padded[i * stride], rank, &matrix[i * rank]);
  const Spectrum spectrum = spectrum_of(matrix, rank);

  std::vector<float> diagonal(stride);
  std::vector<float> into(stride * stride);
  std::vector<float> back(stride * stride);
  for (Index e = 0; e < rank; ++e) {
    diagonal[e] = static_cast<float>(std::max(spectrum.values[e], 0.0));
    for (Index k = 0; k < rank; ++k) {
      into[k * stride + e] = back[e * stride + k] =
          static_cast<float>(spectrum.vectors[e * rank + k]);
    }
  }
  diagonal_ = upload(queue, diagonal);
  into_ = upload(queue, into);
  back_ = upload(queue, back);
  enter(fixed_);
}

}  // namespace tare::detail
