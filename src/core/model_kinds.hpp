#pragma once

// The sections of each kind. One in brackets is there only if the model has that part, and * stands
// for a group.
//
//   mf, svdpp, pu, imc, multilabel
//       rank, mean, range, alpha, l2, l2_exponent, bias_l2, [confidence.*], [seen.*], [settings],
//       [popularity.*], [weighting.*], [item_power.*], [evidence.*], [items.implicit_factors];
//       under users. and items.: ids, factors, biases, [projection.*], [graph.*], [features.*]
//   fm  task, form, rank, l2, linear_l2, labels.*, range, field_bounds, [pairs], [seen.*],
//       [popularity.*], [settings], [evidence.*], [column_names]; columns, or users.* and items.*;
//       biases, linear and factors, sample after sample
//   pu-linear
//       column_count, columns, [column_names], and coefficients with the intercept last
//   matching
//       rows, link, floor, cap, coordinates.*, duals, [time_unit], [base_scale], [encoder.*];
//       scale or adjust.*
//   ratio
//       method (which ends in -2 under a learned kernel or a cap), features.*, log_factor, [cap],
//       [encoder.*]; coefficients, or numerator.* and [denominator.*]; scale or adjust.*
//   checkpoint
//       The state of one run. It is no model: another version resumes it or refuses it.
//
// Those before `matching` may also have an application's [note].
//
// A matrix is stored row after row, a flag as an int32, and a choice as its name. Text ids called N
// are N.text, joined, and N.ends. A list called N is N.count, and then sections under N.0, N.1...
//
// A reader skips the sections that it does not know, so a new one is enough for whatever leaves the
// scores as they are. Anything else needs a new choice, kind or version, which older readers
// refuse.

#include <string_view>

namespace tare::detail {

/// Every kind of model file. `ModelWriter` writes no other, and each needs a fixture in
/// tests/fixtures, which all later versions must load.
inline constexpr std::string_view kModelKinds[] = {
    "mf", "svdpp", "pu", "imc", "multilabel", "fm", "pu-linear", "matching", "ratio", "checkpoint"};

}  // namespace tare::detail
