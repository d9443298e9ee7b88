#pragma once

// What the trainers of all models share.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tare/adapt.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/matching.hpp"

namespace TARE_API tare {

/// How a model is trained. Each model's options say which of these it takes.
enum class Solver {
  automatic,  ///< Picked from the problem's shape; the report's options name the pick.
  als,        ///< Alternating least squares with exact solves.
  cg,         ///< Alternating least squares with a few conjugate gradient steps for each row.
  cd,         ///< Coordinate descent: one parameter at a time, each set to its best value.
  sgd,        ///< Lock-free stochastic gradient descent. Results repeat only on one CPU thread.
  mcmc,       ///< Gibbs sampling, for factorization machines.
};

inline Names<Solver> names_of(Solver /*tag*/) {
  return {{"auto", Solver::automatic}, {"als", Solver::als}, {"cg", Solver::cg},
          {"cd", Solver::cd},          {"sgd", Solver::sgd}, {"mcmc", Solver::mcmc}};
}

/// The columns of each factor. It reads and is assigned as an `int`, and knows whether it was
/// given: if not, it is `Usual`, and tuning may pick another.
template <int Usual>
struct Rank {
  constexpr Rank() = default;
  constexpr Rank(int columns) : given(columns) {}
  template <int Other>
  constexpr Rank(Rank<Other> other) : given(int{other}) {}
  constexpr operator int() const { return given.value_or(Usual); }

  std::optional<int> given;
};

/// A soft matching of a log to a target, whose weights a fit then trains under. Nothing checks that
/// they help. The fit's `weights` are its base weights.
struct TargetMatching {
  std::vector<std::string> coordinates;  ///< As `rating_coordinates` takes them.
  CoordinateOptions binning;
  MatchOptions match;
};

inline Fields fields(TargetMatching& matching) {
  const Fields steps = fields(matching.binning) + fields(matching.match);
  Fields table{
      Field("coordinates", &matching.coordinates,
            "What to match, of t, dt, us, ms, ut, un, age, place and value; us*ms crosses two")
          .by_default("t, us and ms")};
  for (const char* name :
       {"bins", "binning", "time_unit", "lambda", "max_weight", "min_weight", "keep_total",
        "drop_unreachable", "distance", "solver", "tolerance", "max_passes"}) {
    table.push_back(find_field(steps, name));
  }
  return table;
}

struct Verdict;

/// One set of values that tuning tried.
struct Trial {
  std::vector<float> values;  ///< In the order of `Tuning::names`.
  double error = 0;           ///< On the held-out part of the training data; infinite if diverged.
  bool dropped = false;       ///< It was behind after a few sweeps, and ended there.
};

/// What tuning did. It is empty without tuning, or if every option was given.
struct Tuning {
  std::vector<std::string> names;  ///< The fields of the options that were tuned.
  Trial best;
  std::vector<Trial> trials;  ///< In order; the first has the defaults.
  bool stopped = false;       ///< The time limit or the monitor ended the search.
};

/// What training did, whatever the model.
struct FitSummary {
  /// The fields of the options that had an effect.
  std::vector<std::string> settings;
  /// Those of them that were left out, and set from the data. Giving their values repeats the fit.
  std::vector<std::string> chosen;
  /// The sweeps over the data that the model has had.
  int iterations = 0;
  /// The training objective of the returned model.
  double objective = 0;
  std::vector<std::string> warnings;
  /// The returned model's error on the validation data, if there was any.
  std::optional<double> validation_error;
  /// The sweeps that a checkpoint already held.
  int resumed_iterations = 0;
  Tuning tuning;
  /// How the weighting was chosen, if the fit chose one.
  std::optional<Adaptation> adaptation;
  /// What the options' `matching` gave, without its weights.
  std::optional<Matching> matching;
  /// For a model with no sides, under a `target` alone: whether matching to that helps. The model
  /// has its `weights`. See validate.hpp.
  std::shared_ptr<const Verdict> verdict;
};

/// What training did.
template <class Options>
struct FitReport : FitSummary {
  /// The options as they were used, with the solver and every automatic value filled in, and
  /// without the caller's arrays.
  Options options;
};

/// What a trainer returns: `auto [model, report] = fit_mf(...)`.
template <class Model, class Options>
struct Fitted {
  Model model;
  FitReport<Options> report;
};

}  // namespace tare
