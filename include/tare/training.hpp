#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/fields.hpp"
#include "tare/fit.hpp"
#include "tare/ratings.hpp"

namespace TARE_API tare {

/// How a factorization's training starts, stops and survives an interruption.
struct Training {
  /// Held-out rows, scored after every sweep; the best sweep's model is returned. The error is the
  /// RMSE, or 1 - NDCG at 20 for positive-only data.
  std::optional<RatingsView> validation;
  /// One for each validation row; all 1 if empty.
  View<float> validation_weights;
  int patience = 3;
  /// A model of the same kind and rank to start from, joined by text id. The fit takes over its
  /// graphs and features, and its value of each setting that is at its default here. Its users and
  /// items that the log lacks are kept, with their rows. New ones start as usual.
  std::optional<FactorModel> warm_start;
  /// A file that holds the state of training, and is replaced atomically. If it exists, training
  /// resumes from it and, except under `Solver::sgd`, gives the bytes of an unbroken run. One that
  /// was written for other data or options is refused with `InvalidInput`. It is never removed.
  /// Only process 0 reads and writes it, and any number of processes can resume it.
  std::filesystem::path checkpoint;
  int checkpoint_every = 5;
  /// It is checked after each sweep. Tuning ends soon enough for a whole fit to follow, if it can.
  std::optional<double> time_limit;
  bool drop_absent = false;
  /// The fields, such as "cg_steps", that a warm start must leave although they are at their
  /// defaults.
  std::vector<std::string> given;
};

namespace detail {

/// The fields of `Training`, and of its like for factorization machines.
template <class Stopping>
Fields stopping_fields(Stopping& training, std::string_view usual_patience = {}) {
  return {Field("patience", &training.patience,
                "Stop after this many sweeps with no better validation error")
              .at_least(1)
              .by_default(usual_patience),
          Field("drop_absent", &training.drop_absent,
                "Leave out a warm start's users and items that the log lacks"),
          Field("checkpoint_every", &training.checkpoint_every,
                "Sweeps between checkpoints; the last sweep writes one too")
              .at_least(1),
          Field("time_limit", &training.time_limit,
                "Seconds after which tuning and training end, with the best model so far")
              .positive()};
}

}  // namespace detail

inline Fields fields(Training& training) { return detail::stopping_fields(training); }

namespace detail {

template <int Usual>
Field rank_field(Rank<Usual>& rank, std::string_view usual) {
  return Field("rank", &rank.given, "Columns of each factor")
      .between(1, 4096)
      .tuned()
      .by_default(usual);
}

/// The fields that the options of `fit_mf`, `fit_svdpp` and `fit_pu` start with.
template <class Options>
Fields sweep_fields(Options& options, std::string_view usual_l2, std::string_view usual_exponent) {
  constexpr bool kTakesSgd = requires { options.rate; };
  std::vector<std::string> solvers{"auto", "als", "cg", "cd"};
  if (kTakesSgd) solvers.emplace_back("sgd");
  return {Field("solver", &options.solver, "How to train; auto picks als or cg by size")
              .only(std::move(solvers)),
          rank_field(options.rank, std::to_string(int{decltype(options.rank)()})),
          Field("iterations", &options.iterations, "Sweeps over the data")
              .at_least(1)
              .by_default(kTakesSgd ? "15, or 50 for sgd" : "15"),
          Field("l2", &options.l2, "Penalty on factors").positive().tuned().by_default(usual_l2),
          Field("l2_exponent", &options.l2_exponent,
                "The penalty grows with a row's weight to this power")
              .between(0, 1)
              .tuned()
              .by_default(usual_exponent)};
}

inline Field bias_l2_field(std::optional<float>& bias_l2) {
  return Field("bias_l2", &bias_l2, "Penalty on each bias").at_least(0).tuned().by_default("3");
}

inline Field rate_field(float& rate) {
  return Field("rate", &rate, "The first step size of sgd").positive();
}

/// The fields that the options of all low-rank models end with.
template <class Options>
Fields factor_fields(Options& options) {
  return Fields{
             Field("keep_seen", &options.keep_seen,
                   "Store each user's items in the model, for recommendations to leave out"),
             Field("seed", &options.seed, "Seed of all random choices"),
             Field(
                 "tune", &options.tune,
                 "Pick the settings that are not given on held-out rows, then train on all rows")} +
         nested("training", fields(options.training));
}

/// Likewise for those that solve each user and item apart, and so can adapt.
template <class Options>
Fields row_solver_fields(Options& options) {
  return Fields{
             Field("cg_steps", &options.cg_steps, "Conjugate gradient steps for each row and sweep")
                 .at_least(1),
             Field("full_precision", &options.full_precision,
                   "Keep a GPU from rounding factors to half precision while it solves long rows"),
             Field("adapt", &options.adapt,
                   "Choose the weighting for each user's next rows, or for the time after the log; "
                   "none drops that of a warm start")} +
         factor_fields(options);
}

}  // namespace detail

}  // namespace tare
