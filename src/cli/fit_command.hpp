#pragma once

#include <string>
#include <vector>

#include "tare/factor_model.hpp"
#include "tare/fit.hpp"

#include "command.hpp"
#include "inputs.hpp"
#include "matching_flags.hpp"

namespace tare::cli {

/// What the `fit` commands share: their files, and the report. It owns the arrays that it points
/// the options at.
class FitCommand : public Command {
 protected:
  /// TRAIN, which holds `rows`, the output, the weights, and the fields of `table` that are not
  /// nested.
  void declare_model(Flags& flags, const std::string& rows, const Fields& table);
  /// The fields of `table` that are nested in `member`.
  static void declare_nested(Flags& flags, const Fields& table, const std::string& member);
  /// The flags that come last, for a model that trains by sweeps.
  void declare_training(Flags& flags, const Fields& table);

  /// Gives `options` the weights of so many rows, the target, the checkpoint and the warm start.
  template <class Model, class Options>
  void read_training(Job& job, Options& options, std::int64_t rows, std::int64_t validation_rows) {
    job.let_tuning_be_interrupted();
    weights_ = inputs_.log_weights(job, weights_path_, rows, train_path_);
    options.weights = weights_.weights;
    if constexpr (requires { options.user_weights; }) {
      options.user_weights = weights_.user_weights;
      options.item_weights = weights_.item_weights;
    }
    remark_on_side_weights(job, requires { options.user_weights; });
    options.training.validation_weights =
        Array(inputs_.weights(job, validation_weights_path_, validation_rows, "--validation"));
    options.matching = matching_.read(job);
    options.target = read_target(job, options.matching, options.tune);
    options.training.checkpoint = checkpoint_;
    if (!warm_start_.empty()) {
      if constexpr (std::is_same_v<Model, FactorModel>) {
        options.training.warm_start = Model::load(job.context(), warm_start_);
      } else {
        options.training.warm_start = Model::load(warm_start_);
      }
    }
    options.training.given = job.given_fields();
  }

  RatingLog read_log(Job& job, const std::string& path, bool rated) const {
    return rated ? inputs_.rated(job, path) : inputs_.ratings(job, path);
  }

  /// As `read_training`, and the validation log.
  template <class Model, class Options>
  void read_log_training(Job& job, Options& options, const RatingLog& log, bool rated) {
    auto& validation = options.training.validation;
    if (!validation_path_.empty()) validation = read_log(job, validation_path_, rated);
    read_training<Model>(job, options, log.size(), validation ? validation->size() : 0);
  }

  /// Saves the model, and adds the fit to `report`.
  template <class Model, class Options>
  Report finish(Job& job, Fitted<Model, Options> fitted, Report report) const {
    job.warn(fitted.report.warnings);
    if constexpr (requires { fitted.model.weighting(); }) {
      fitted.model.save(job.context(), output_);
    } else {
      fitted.model.save(output_);
    }
    add_fit(report, fitted.report, fields(fitted.report.options),
            changed_fields(fitted.report.options), job.json());
    if constexpr (requires { fitted.model.weighting(); })
      add_weighting(report, fitted.report, fitted.model, job.json());
    report["output"] = output_;
    return report;
  }

  std::string train_path_;
  std::string validation_path_;
  std::string weights_path_;
  Inputs inputs_;

 private:
  std::optional<RatingsView> read_target(Job& job, const std::optional<TargetMatching>& matching,
                                         bool tune) const;
  void remark_on_side_weights(Job& job, bool has_sides) const;
  static void add_fit(Report& report, const FitSummary& fit, const Fields& used,
                      const std::vector<std::string>& changed, bool json);
  static void add_weighting(Report& report, const FitSummary& fit, const FactorModel& model,
                            bool json);

  std::string output_;
  std::string validation_weights_path_;
  std::string warm_start_;
  std::string checkpoint_;
  std::string target_path_;
  MatchingFlags matching_;
  LogWeights weights_;
};

}  // namespace tare::cli
