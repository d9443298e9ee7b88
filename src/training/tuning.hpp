#pragma once

// The search that tunes every model. `settle_knobs` in fit_driver.hpp runs it.

#include <functional>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "tare/context.hpp"
#include "tare/fit.hpp"

namespace tare::detail {

/// An option that has a default and can be tuned. One that is already set is left alone.
struct Knob {
  enum class Scale { ratio, linear };

  std::string_view name;  ///< The field's name.
  std::optional<float>* value;
  /// The default, which the search moves from. It may read the knobs before this one: a default
  /// that makes up for them spares the search a narrow valley.
  std::function<double()> start;
  /// The first move: a factor on the ratio scale, and a difference on the linear one.
  double step = 2;
  Scale scale = Scale::ratio;
  double low = 0;
  double high = std::numeric_limits<float>::max();

  bool unset() const { return !value->has_value(); }
};

using Knobs = std::vector<Knob>;

/// The held-out error of a model that is trained under these options.
template <class Options>
using TrialError = std::function<double(const Options&)>;

/// Sets the knobs that are unset to their defaults.
void fill_defaults(const Knobs& knobs);

/// Calls `error` with the unset knobs at various values, at most 12 times for each, and leaves them
/// at the best. Values have three digits, so that they can be given back as printed. A trial that
/// throws `Diverged` counts as infinitely bad.
Tuning tune(Context& context, const Knobs& knobs, const std::function<double()>& error);

}  // namespace tare::detail
