#pragma once

// The Gaussian kernel K_ij = exp(-|x_i - y_j|^2 / (2 sigma^2)) between the rows of two matrices.
//
// Entries are accurate to 1e-5 of their size down to about 1e-6, and to 1e-11 below that, at any
// bandwidth and with outliers; those below 1e-30 may count as 0. Rows within about three bandwidths
// of the middle of `x` take a faster path than the others. Both functions throw `InvalidInput` if
// shapes disagree, a value is not finite, or sigma is outside [1e-15, 1e15].

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// K times `vectors`, which has a row for each row of `y` and a column for each vector. The result
/// has a row for each row of `x`. K is never stored: time is O(x.rows y.rows columns), and memory
/// O((x.rows + y.rows) columns).
Array<float> gaussian_product(Context& context, const MatrixView& x, const MatrixView& y,
                              const MatrixView& vectors, double sigma);

/// K itself: x.rows rows of y.rows entries.
Array<float> gaussian_gram(Context& context, const MatrixView& x, const MatrixView& y,
                           double sigma);

}  // namespace tare
