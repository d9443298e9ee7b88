#pragma once

// The search that tunes every model. `settle_knobs` in fit_driver.hpp runs it.

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "tare/context.hpp"
#include "tare/fit.hpp"

#include "training/early_stop.hpp"
#include "training/trainer.hpp"

namespace tare::detail {

/// An option that has a default and can be tuned. One that is already set is left alone.
struct Knob {
  enum class Scale { ratio, linear };

  std::string_view name;  ///< The field's name.
  /// A whole number is the rank.
  std::variant<std::optional<float>*, std::optional<int>*> value;
  /// The default, which the search moves from. It may read the knobs before this one: a default
  /// that makes up for them spares the search a narrow valley.
  std::function<double()> start;
  /// The first move: a factor on the ratio scale, and a difference on the linear one.
  double step = 2;
  Scale scale = Scale::ratio;
  double low = 0;
  double high = std::numeric_limits<float>::max();
  /// No rule is safe for it, so it gets a short search even without tuning.
  bool searched = false;
  /// Its best value grows with the rank.
  bool follows_rank = false;

  bool unset() const {
    return std::visit([](const auto* held) { return !held->has_value(); }, value);
  }
};

using Knobs = std::vector<Knob>;

/// Tuning goes no higher than `most`, past which the data has no more to give.
Knob rank_knob(std::optional<int>& rank, int usual, int most);

/// Sets the knobs that are unset to their defaults.
void fill_defaults(const Knobs& knobs);

/// The held-out error of a model that is trained under these options.
template <class Options>
using TrialError = std::function<double(const Options&)>;

/// A model in training, with its error on held-out rows if there are any.
struct Run {
  std::shared_ptr<Trainer> trainer;  ///< Null if `error` does the training itself.
  std::function<double()> error;
};

/// Starts a run on the rows that are not held out, under the knobs as they stand. It does not start
/// from the caller's warm start, which has seen the held-out rows.
using TrialRuns = std::function<Run()>;

struct SearchPlan {
  /// Otherwise only the `searched` knobs move, for less than twice the work of a fit.
  bool tune = false;
  int sweeps = 0;  ///< Of a whole fit.
  /// Whether all sweeps are alike, so that one run can go on from the parameters of another.
  bool resumable = false;
};

/// A trainer's parameters, on the host.
using SavedParameters = std::vector<std::vector<float>>;
void restore_parameters(Queue& queue, const SavedParameters& saved, const Trainer& trainer);

/// What a search ends with.
struct Found {
  Tuning tuning;
  /// The best trial's, after `sweeps` sweeps. Empty unless it tuned a resumable trainer.
  SavedParameters parameters;
  int sweeps = 0;
  double fit_seconds = 0;  ///< What a whole fit under the best values should take.
};

/// Leaves the unset knobs at the best values that it finds. They have three digits, so that they
/// can be given back as printed. A trial that throws `Diverged` counts as infinitely bad. Tuning
/// ends early if `stop` is due, or would be before a whole fit were over.
Found search_knobs(Context& context, const Knobs& knobs, const SearchPlan& plan,
                   const TrialRuns& start_trial, EarlyStop& stop);

}  // namespace tare::detail
