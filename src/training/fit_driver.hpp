#pragma once

// The steps of every fit: check the settings, fill in their defaults or tune them on held-out rows,
// start warm, train, and report. A model supplies its part as a `FitTask`.

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tare/fields.hpp"

#include "training/trainer.hpp"
#include "training/tuning.hpp"

namespace tare::detail {

/// The fields of a fit's options that have an effect. They are what its report lists and what its
/// checkpoint compares. A name here also stands for the fields nested in it.
class Settings {
 public:
  using Names = std::initializer_list<std::string_view>;

  /// Throws `InvalidInput` for a field out of range. Borrows `report`, whose options are as given.
  template <class Options>
  explicit Settings(FitReport<Options>& report)
      : table_(fields(report.options)),
        given_(changed_fields(report.options)),
        warnings_(report.warnings) {
    for (const Field& field : table_) field.check();
    if constexpr (requires { report.options.training; }) {
      const auto& training = report.options.training;
      bool validated = training.validation.has_value();
      if constexpr (requires { training.validation_rows; })
        validated = validated || training.validation_rows;
      if (!training.warm_start) refuse({"training.drop_absent"}, "needs `training.warm_start`");
      check_training(validated, !training.validation_weights.empty(), !training.checkpoint.empty());
    }
  }

  /// Each takes fields out. For one that was given, this warns that it "has no effect `when`",
  void ignore(Names names, std::string_view when);
  /// this throws `InvalidInput`, as in "`rate` needs `solver=sgd`",
  void refuse(Names names, std::string_view reason);
  /// and this says nothing.
  void omit(Names names);

  const Fields& table() const { return table_; }
  std::vector<std::string> names() const;

 private:
  void check_training(bool validated, bool validation_weighted, bool checkpointed);

  Fields table_;
  std::vector<std::string> given_;
  std::vector<std::string>& warnings_;
};

/// Holds a part of the training rows out, for tuning or else for a short search. For the second,
/// scoring should take about a sweep, and the result is null if the rows are too few to learn from.
using HoldOutRows = std::function<TrialRuns(bool tune)>;

/// What a model does for `run_fit`, in this order.
class FitTask {
 public:
  virtual ~FitTask() = default;

  /// They point into the options of the fit's report.
  virtual Knobs knobs() = 0;
  /// As `HoldOutRows`.
  virtual TrialRuns hold_out(bool tune) = 0;
  /// Fills in the settings that follow from the knobs.
  virtual void follow_knobs() {}
  /// Starts the run on all rows, whose error is that on the validation rows. Every knob is set.
  virtual Run start() = 0;
  /// Gives that run the warm start's parameters.
  virtual void start_warm() = 0;
  /// Of all the data that the run reads.
  virtual std::uint64_t fingerprint() const = 0;
};

struct FitPlan {
  /// The options have their number of sweeps filled in.
  template <class Options>
  FitPlan(std::string_view model_kind, const Options& used)
      : kind(model_kind),
        tune(used.tune),
        warm(used.training.warm_start.has_value()),
        schedule{.sweeps = used.iterations.value_or(0),
                 .patience = std::optional(used.training.patience).value_or(0),
                 .checkpoint = {used.training.checkpoint, used.training.checkpoint_every}},
        time_limit(used.training.time_limit) {}

  std::string_view kind;
  bool tune;
  bool warm;
  Schedule schedule;
  std::optional<double> time_limit;
  /// Whether a sweep depends on how many there are. Otherwise a checkpoint's run can be extended.
  bool fixed_length = false;
  bool resumable = false;  ///< As in `SearchPlan`.
  int fewest_sweeps = 1;   ///< There is no model before these, whatever the time.
};

/// Sets the knobs that are unset: by tuning, by a short search or to their defaults. It is the
/// first step of `run_fit`, and all that a model with no sweeps needs of it.
Found settle_knobs(Context& context, const Knobs& knobs, const SearchPlan& plan,
                   const HoldOutRows& hold_out, EarlyStop& stop, FitSummary& report);

/// Leaves the task's run at the sweep to keep, and fills in `report`. Collective.
void run_fit(Context& context, FitTask& task, const FitPlan& plan, const Settings& settings,
             FitSummary& report);

/// Makes options fit for a report, which must not point into the caller's memory.
template <class Options>
void drop_arrays(Options& used) {
  used.weights = {};
  used.training = {.patience = used.training.patience,
                   .checkpoint = used.training.checkpoint,
                   .checkpoint_every = used.training.checkpoint_every,
                   .time_limit = used.training.time_limit};
}

}  // namespace tare::detail
