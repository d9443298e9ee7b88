#include "gaussian/symmetric.hpp"

#include <cmath>

#include "points/points.hpp"

namespace tare::kernels {
namespace {

template <class T>
Buffer<T> listed_rows(Queue& queue, MatrixSpan<const T> values, Span<const Position> rows) {
  Buffer<T> out(queue, rows.size() * values.columns);
  for_each(queue, out.size(), PickRows<T>{values, rows, out});
  return out;
}

}  // namespace

SymmetricGaussian::SymmetricGaussian(Queue& queue, MatrixSpan<const float> points, double sigma,
                                     int part, int parts, bool halve)
    : queue_(&queue), whole_(queue, points, points, sigma), part_(part), parts_(parts) {
  whole_.split_rows();
  const Index near = halve ? whole_.near_rows_ : 0;
  near_ = whole_.rows_.subspan(0, near);
  far_ = whole_.rows_.subspan(near, points.rows - near);
}

// A row's total is at most 2^kDeepestOffset sum |v|, which this scales to under 2^61. No entry
// between near points is under 2^(-4 kDeepestOffset), so the sizes of its terms add to 2^28 or
// more.
int SymmetricGaussian::most_bits(Span<const double> vector) const {
  int exponent = 0;
  std::frexp(reduce(*queue_, near_.size(), SumListedSizes{vector, near_}), &exponent);
  return 61 - static_cast<int>(kDeepestOffset) - exponent;
}

SymmetricGaussian::Terms SymmetricGaussian::terms(Span<const double> vector, int bits) const {
  Terms terms{.triangle = zeros<std::int64_t>(*queue_, near_.size()), .bits = bits};
  if (!near_.empty()) {
    const Buffer<float> weights(*queue_, round_up(near_.size(), TriangleProduct::kPadding));
    for_each(*queue_, weights.size(),
             WeighListed{vector, whole_.left_.offsets, near_, terms.bits, weights});
    run(*queue_, TriangleProduct{whole_.left_, near_, weights, part_, parts_, terms.triangle});
  }
  if (!far_.empty()) {
    terms.rest = zeros<double>(*queue_, vector.size());
    multiply_rest(vector, terms.rest);
  }
  return terms;
}

// The far rows against all columns, and the near rows against the far columns.
void SymmetricGaussian::multiply_rest(Span<const double> vector, Span<double> out) const {
  const auto own = [&](Span<const Position> rows) {
    const Index first = rows.size() * part_ / parts_;
    return rows.subspan(first, rows.size() * (part_ + 1) / parts_ - first);
  };
  const ScaledPoints& all = whole_.left_;
  if (!own(far_).empty()) {
    run(*queue_,
        GaussianProduct{all, all, own(far_), false, as_matrix(vector, 1), as_matrix(out, 1)});
  }
  if (own(near_).empty()) return;
  const Buffer<float> points = listed_rows(*queue_, all.given, far_);
  const Buffer<float> offsets = listed_rows<float>(*queue_, as_matrix(all.offsets, 1), far_);
  const Buffer<double> values = listed_rows(*queue_, as_matrix(vector, 1), far_);
  const ScaledPoints far{as_matrix(points, all.given.columns), all.centre, all.scale, offsets};
  run(*queue_,
      GaussianProduct{all, far, own(near_), true, as_matrix(values, 1), as_matrix(out, 1)});
}

void SymmetricGaussian::add_up(const Terms& terms, Span<double> out) const {
  if (terms.rest.empty()) {
    zero(*queue_, out);
  } else {
    copy(*queue_, terms.rest, out);
  }
  for_each(*queue_, near_.size(),
           AddTriangle{terms.triangle, whole_.left_.offsets, near_, terms.bits, out});
}

}  // namespace tare::kernels
