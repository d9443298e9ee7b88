#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tare/weights.hpp"

#include "matching_flags.hpp"
#include "weigh/samples.hpp"

namespace tare::cli {

/// What `weigh` hands to a method. `matching.options` also has the flags that other methods share:
/// the cap, the tolerance, the passes, lambda, `raw` and the base weights.
struct WeighRequest {
  Job& job;
  const Inputs& inputs;
  Samples& samples;
  const MatchingFlags& matching;
  std::string method;
};

/// The coordinates that the flags name, for samples that are rating logs.
Coordinates log_coordinates(const WeighRequest& request);

struct Weighed {
  Weighting weighting;
  Report details = Report::object();  ///< What the method adds to the report.
  Report balance;                     ///< Only for a target that is neither rows nor bins.
  std::function<void(const std::string&)> save;  ///< Null if it cannot weigh new rows.
  Coordinates
      coordinates;       ///< The bins to measure the balance on; none to use the tables' columns.
  bool bounded = false;  ///< Whether the weights keep to --max-weight and --min-weight already.
  std::optional<LogWeighting> sides;  ///< The decays, if the file gets a column for each side.
};

/// Some of the values of --method, with their flags.
class MethodFamily {
 public:
  virtual ~MethodFamily() = default;
  virtual std::vector<std::string> methods() const = 0;
  virtual void declare(Flags& flags) = 0;
  /// The flags that mean something to its methods and not to all. `weigh` refuses such a flag under
  /// a method that would ignore it.
  virtual std::vector<std::string> flags() const = 0;
  virtual Weighed weigh(const WeighRequest& request) = 0;
};

/// Weighs the source by a saved model, for --load.
class SavedWeighting {
 public:
  virtual ~SavedWeighting() = default;
  /// The columns to read as text.
  virtual std::vector<std::string> categorical_columns() const = 0;
  /// The request's target, if it has one, is the source that the model was fitted on.
  virtual Weighting apply(const WeighRequest& request) const = 0;
};

// Each is defined in the file of its name.
std::unique_ptr<MethodFamily> matching_methods();
std::unique_ptr<MethodFamily> recency_method();
std::unique_ptr<MethodFamily> ratio_methods();
std::unique_ptr<SavedWeighting> saved_matching(const std::string& path);
std::unique_ptr<SavedWeighting> saved_ratio(const std::string& path);

}  // namespace tare::cli
