#pragma once

#include <string>
#include <vector>

#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// Why a solver stopped. Constraints that no weights can meet throw `Infeasible` instead.
enum class Status { converged, max_passes };

inline Names<Status> names_of(Status /*tag*/) {
  return {{"converged", Status::converged}, {"max_passes", Status::max_passes}};
}

/// What every weighting method returns, or derives its result from.
struct Weighting {
  /// The training weight of each source row, in order: on the context's device, or on the host if a
  /// memory limit leaves no room. Base weights are multiplied in. The mean is 1 unless the method's
  /// `raw` option is set.
  Array<float> weights;
  Status status = Status::converged;
  /// How often the solver read the rows; 0 for a method in closed form.
  int passes = 0;
  /// The solver's final distance from its optimum, in the units of its `tolerance`.
  double residual = 0;
  /// (sum w)^2 / sum w^2: how many unweighted rows the weighted ones are worth.
  double effective_size = 0;
  /// The largest of `weights`.
  double max_weight = 0;
  /// What the caller should know before using the weights, a sentence each.
  std::vector<std::string> warnings;
};

namespace detail {
/// The settings of every step that bounds the final weights.
template <class Options>
Fields bound_fields(Options& options) {
  return {
      Field("max_weight", &options.max_weight, "A cap on the final weights")
          .positive()
          .or_infinite(),
      Field("min_weight", &options.min_weight, "A floor under the final weights").between(0, 1e30),
      Field("raw", &options.raw, "Do not scale the weights to mean 1")};
}

template <class Options>
Fields population_fields(Options& options) {
  return {Field("population", &options.population,
                "The population's size, which the weights then add up to")
              .between(1e-30, 1e30)};
}
}  // namespace detail

}  // namespace tare
