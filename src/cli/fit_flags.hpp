#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tare/fit.hpp"

#include "fit_report.hpp"
#include "inputs.hpp"
#include "rule_flags.hpp"
#include "target_flags.hpp"
#include "verdict_report.hpp"

namespace tare::cli {

/// What the `fit` commands of the low-rank models share: their files, the weights, early stopping,
/// warm starts and checkpoints. It fills in those fields of the model's options, and owns the
/// arrays that they point at.
template <class Model, class Options>
class FitFlags {
 public:
  explicit FitFlags(Options& options) : options_(&options) {}

  /// The flags that come before the model's own. `rows` says what TRAIN holds.
  void declare_files(Flags& flags, const std::string& rows) {
    flags.input("TRAIN", train_path, rows);
    flags.output("-o,--output", output_, "Where to write the model");
    flags.input("--weights", weights_path_,
                kHasSides ? "One weight for each row of TRAIN, and perhaps one for each side"
                          : "One weight for each row of TRAIN",
                Need::optional);
    flags.flag("--tune", options_->tune,
               "Pick the options that are not given on a split of TRAIN, then train on all of it");
  }

  /// The flags that come after them.
  void declare_training(Flags& flags) {
    flags.heading("Starting and stopping");
    flags.input("--validation", validation_path,
                "Held-out rows; keeps the sweep that scores best on them", Need::optional);
    flags.input("--validation-weights", validation_weights_path_,
                "One weight for each of those rows", Need::optional);
    flags.option("--patience", options_->training.patience,
                 "Stop after this many sweeps with no better score");
    // Not declared as an input: it is read first, so the output may replace it.
    flags.option("--warm-start", warm_start_, "A model of this kind and rank to start from");
    flags.output("--checkpoint", checkpoint_,
                 "Saves progress here, and resumes from it if it exists", Need::optional);
    flags.option("--checkpoint-every", options_->training.checkpoint_every,
                 "Sweeps between checkpoints");
    if constexpr (kHasSides) {
      rule_.declare(flags);
      rule_.declare_adapt(flags);
    }
    target_.declare(flags);
    inputs.declare(flags);
  }

  void start(Job& job) {
    if (validation_path.empty()) job.warn_if_given({"--patience"}, "without --validation");
    if (checkpoint_.empty()) job.warn_if_given({"--checkpoint-every"}, "without --checkpoint");
    options_->seed = job.seed();
    options_->training.checkpoint = checkpoint_;
    if (!warm_start_.empty()) options_->training.warm_start = Model::load(warm_start_);
  }

  /// Reads the weights, and matches them to any target. `log` is empty for libsvm rows. A model
  /// without sides gives the `checker` that decides whether to match.
  void weigh(Job& job, const RatingsView& log, std::int64_t rows, std::int64_t validation_rows,
             Report& report, const TargetFlags::Checker& checker = {}) {
    validation_weights_ =
        inputs.weights(job, validation_weights_path_, validation_rows, "--validation");
    given_ = inputs.log_weights(job, weights_path_, rows, train_path);
    weights_ = target_.weights(job, inputs, log, given_.weights, checker, report);
    // Under a memory limit, the model gets all the room.
    if (job.context().memory_limit() != 0) weights_ = Array(weights_.to_vector());
    options_->weights = weights_;
    options_->training.validation_weights = validation_weights_;
    if constexpr (kHasSides) {
      if (rule_.serve() && log.size() > 0 && log.times.empty()) {
        throw InvalidInput(
            "--adapt needs times, and " + train_path +
            " has none. Name them with --log-columns; or give as --target some rated rows that are "
            "like those to serve; or train without weights");
      }
      weigh_sides(job);
    } else if (!given_.user_weights.empty() || !given_.item_weights.empty()) {
      job.warn(weights_path_ +
               " has weights for the sides of a factorization; this model uses only its column "
               "'weight'");
    }
  }

  /// Saves the model, and adds the fit to `report`. `used` holds the options as they were used.
  void finish(Job& job, const Fitted<Model, Options>& fitted, const Report& used,
              Report& report) const {
    job.warn(fitted.report.warnings);
    if constexpr (requires { fitted.model.save(job.context(), output_); }) {
      fitted.model.save(job.context(), output_);
    } else {
      fitted.model.save(output_);
    }
    add_fit(report, fitted.report, used, job.json());
    if constexpr (kHasSides) {
      if (const auto& choice = fitted.report.adaptation) {
        report.update(adaptation_report(*choice, fitted.model.predicts_ratings(), job.json()));
      } else if (fitted.model.weighting().any()) {
        report["weighting"] = as_flags(fitted.model.weighting());
      }
    }
    report["output"] = output_;
  }

  std::string train_path;
  std::string validation_path;
  Inputs inputs;

 private:
  static constexpr bool kHasSides = requires(Options options) { options.adapt; };

  void weigh_sides(Job& job) {
    options_->user_weights = given_.user_weights;
    options_->item_weights = given_.item_weights;
    options_->adapt = rule_.serve();
    options_->target = target_.target();
    options_->weighting = rule_.rule(job);
    if (options_->adapt && !options_->tune) {
      job.refuse(RuleFlags::names(), "fixes the weighting that --adapt would choose");
    }
    if (options_->adapt && options_->target) {
      throw InvalidInput(
          "give --adapt or --target, not both: a target says what the model will serve");
    }
    if (!given_.user_weights.empty() || !given_.item_weights.empty()) {
      job.refuse({"--adapt", "--target"},
                 "does not go with " + weights_path_ + ", which fixes each side's weights");
      job.note(
          "The model cannot tell the rule behind " + weights_path_ +
          ", so new users and warm starts are unweighted. With the rule's flags they follow it");
    }
    if (!target_.matched()) return;
    if (!options_->weighting) options_->weighting.emplace();
  }

  Options* options_;
  std::string output_;
  std::string weights_path_;
  std::string validation_weights_path_;
  std::string warm_start_;
  std::string checkpoint_;
  TargetFlags target_;
  RuleFlags rule_;
  LogWeights given_;
  Array<float> weights_;
  std::vector<float> validation_weights_;
};

}  // namespace tare::cli
