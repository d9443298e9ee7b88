#pragma once

// Which settings of `WeighOptions` each method takes, and how they reach its steps.

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "tare/weigh.hpp"

namespace tare::detail {

using Words = std::vector<std::string>;

bool is_matching(Method method);
bool is_ratio(Method method);

/// The names of the settings that are not at their defaults.
class GivenSettings {
 public:
  explicit GivenSettings(const WeighOptions& options);

  /// For one that is in no table.
  void add(const std::string& name) { names_.push_back(name); }
  bool any(const Words& names) const;
  /// Passes over these from now on: the caller has a use of its own for them.
  void excuse(const Words& names);
  /// Throws `InvalidInput` for the first of `names` that was given, with `reason` after its name.
  void refuse(const Words& names, std::string_view reason) const;
  /// Likewise for the first that is not among `names`.
  void refuse_all_but(const Words& names, std::string_view user) const;
  bool all_among(const Words& names) const;

 private:
  Words names_;
};

/// The settings that say how rows are put in bins.
Words bin_settings();
/// Those that `method` has a use for, or for `Method::automatic` a saved model.
Words settings_of(Method method);

/// Sets each field of `step` that has a given namesake in `options`.
void pass_settings(WeighOptions options, const Fields& step);

/// The options of one step of the job, with those of the job's arrays that it has a member for.
template <class Step>
Step step_options(const WeighOptions& options) {
  Step step;
  pass_settings(options, fields(step));
  if constexpr (requires { step.base_weights; }) step.base_weights = options.base_weights;
  if constexpr (requires { step.target_weights; }) step.target_weights = options.target_weights;
  if constexpr (requires { step.edges; }) step.edges = options.edges;
  return step;
}

}  // namespace tare::detail
