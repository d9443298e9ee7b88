#pragma once

// The whole job of asking whether weighting helps, as `tare validate` runs it: pick the learner and
// the columns, search the usual candidates, and give the weights to use. Its steps are in
// learner.hpp, candidates.hpp and validate.hpp, and docs/verdict.md explains the method.

#include <concepts>
#include <cstdint>
#include <string>
#include <vector>

#include "tare/candidates.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/learner.hpp"
#include "tare/validate.hpp"
#include "tare/weigh.hpp"

namespace TARE_API tare {

/// What `validate` trains, and which weightings it tries.
struct VerdictOptions {
  LearnerKind learner = LearnerKind::automatic;
  std::string label;
  std::vector<std::string> features;
  double l2 = TableLearnerOptions().l2;
  /// The options of the learner of that name.
  MfOptions mf;
  SvdppOptions svdpp;
  PuOptions pu;
  std::int32_t count = 20;

  /// The method, the columns and the base weights, as `weigh` takes them. What is given stays
  /// fixed, and the rest is searched. It takes no flattening, clipping at a quantile or `raw`.
  WeighOptions weigh;
  std::vector<double> strengths;
  std::vector<double> powers;

  int repeats = ValidateOptions().repeats;
  int folds = ValidateOptions().folds;
  bool ignore_target_labels = false;
  /// It also stands for the seed of `weigh` or of the learner, if that is 0.
  std::uint64_t seed = 0;
};

inline Fields fields(VerdictOptions& options) {
  return Fields{Field("learner", &options.learner,
                      "What to train; auto is mf for a rating log, and for a table ridge, or "
                      "logistic if the label has two values"),
                Field("label", &options.label, "The column of a table to predict"),
                Field("features", &options.features, "The columns that predict it")
                    .by_default("all that both tables have, less row ids, weights and the label"),
                Field("l2", &options.l2, "ridge, logistic: the penalty on the coefficients")
                    .positive(),
                Field("count", &options.count, "pu: the loss is 1 - NDCG at this many items")
                    .at_least(1),
                Field("strengths", &options.strengths,
                      "The lambdas that soft matching tries; inf is hard")
                    .positive()
                    .or_infinite()
                    .by_default("1,10,100,1000"),
                Field("powers", &options.powers, "The powers that a ratio is flattened by")
                    .between(0, 1)
                    .positive()
                    .by_default("0.25,0.5,1")} +
         detail::trial_fields(options) + nested("weigh", fields(options.weigh)) +
         nested("mf", fields(options.mf)) + nested("svdpp", fields(options.svdpp)) +
         nested("pu", fields(options.pu));
}

/// A verdict, with what it was reached on.
struct Validated : Verdict {
  /// `automatic` for a learner of the caller's own.
  LearnerKind learner = LearnerKind::automatic;
  /// What the errors are, such as "RMSE".
  std::string measure;
  /// Whether the candidates weigh by a log's coordinates, and not by a table's columns.
  bool on_logs = false;
  /// The weights to train with: the best candidate's if it gains, and else the base weights or
  /// ones.
  LogWeights use;
  /// What was decided for the caller, such as the columns, a sentence each.
  std::vector<std::string> notes;
};

/// Trains on the source with and without each candidate's weights, and says whether they help on
/// rows like the target's. Both are tables, or both are rating logs. Neither the label nor row ids
/// are weighed by, unless `weigh.columns` names them. It needs one process. Throws `InvalidInput`,
/// and `Infeasible` if no candidate is feasible.
Validated validate(Context& context, const Dataset& source, const Dataset& target,
                   const VerdictOptions& options = {});

/// The same for a learner of the caller's own, whose label is `Learner::label` or `options.label`.
Validated validate(Context& context, const Dataset& source, const Dataset& target,
                   const Learner& learner, const VerdictOptions& options);

/// Likewise with the default options. As a template, it leaves braces to the options above.
template <std::same_as<Learner> Own>
Validated validate(Context& context, const Dataset& source, const Dataset& target,
                   const Own& learner) {
  return validate(context, source, target, learner, {});
}

}  // namespace tare
