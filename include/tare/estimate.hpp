#pragma once

// Means, shares, totals and treatment effects, with standard errors that allow for the sample's
// design, for the weighting and for a target that is itself a sample. docs/estimates.md has the
// formulas.
//
// Under several processes, rows and their weights are each process's share, and the estimates are
// those of all rows; replicates need one process. Every call throws `InvalidInput` for a setting
// out of range or a column that does not suit its role, and `Infeasible` as `weigh` does.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tare/context.hpp"
#include "tare/dataset.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/view.hpp"
#include "tare/weigh.hpp"

namespace TARE_API tare {

/// Whose effect a treatment's is: the average on the treated, or on everyone.
enum class Estimand { att, ate };

inline Names<Estimand> names_of(Estimand /*tag*/) {
  return {{"att", Estimand::att}, {"ate", Estimand::ate}};
}

enum class ReplicateMethod {
  jackknife,  ///< Drops each cluster in turn, or each random group of clusters, within its stratum.
  bootstrap,  ///< Rao and Wu's: draws n - 1 of a stratum's n clusters, with replacement.
};

inline Names<ReplicateMethod> names_of(ReplicateMethod /*tag*/) {
  return {{"jackknife", ReplicateMethod::jackknife}, {"bootstrap", ReplicateMethod::bootstrap}};
}

/// What a target's rows are.
enum class TargetKind {
  /// The population if there are about as many as the base weights add up to, and else a sample.
  automatic,
  sample,      ///< Its sampling error adds to the variance.
  population,  ///< It is exact, and its rows, or their weights, give the population's size.
};

inline Names<TargetKind> names_of(TargetKind /*tag*/) {
  using enum TargetKind;
  return {{"auto", automatic}, {"sample", sample}, {"population", population}};
}

/// Options of `estimate`. Columns go by name, or by number from 1.
struct EstimateOptions {
  std::vector<std::string> outcomes;
  std::string by;
  double confidence = 0.95;

  /// Clusters of one name in two strata are two clusters.
  std::string cluster;
  std::string strata;
  /// Without base weights it gives them too: a stratum's clusters over those sampled.
  std::string fpc;
  TargetKind target_kind = TargetKind::automatic;

  std::string treatment;
  std::string treated;
  Estimand effect = Estimand::att;

  std::optional<ReplicateMethod> replicates;
  std::optional<std::int32_t> replicate_count;
  bool replicate_weights = true;

  /// The base weights, the population's size and the seed; and, if there is a target, margins or a
  /// treatment, how to weigh.
  WeighOptions weighing;
};

inline Fields fields(EstimateOptions& options) {
  return Fields{
             Field("outcomes", &options.outcomes,
                   "The columns to estimate: the mean and total of numbers, and the share and "
                   "count of each level of a text"),
             Field("by", &options.by, "Also estimate within each level of this column"),
             Field("confidence", &options.confidence, "The level of the intervals")
                 .positive()
                 .below(1),
             Field("cluster", &options.cluster,
                   "The column of the clusters that were sampled first")
                 .by_default("each row is its own"),
             Field("strata", &options.strata, "The column of the strata that they were sampled in"),
             Field("fpc", &options.fpc,
                   "The column of each stratum's clusters in the population, or of the fraction "
                   "sampled")
                 .by_default("sampling with replacement"),
             Field("target_kind", &options.target_kind,
                   "What the target's rows are; auto is the population if the base weights add up "
                   "to about their number"),
             Field("treatment", &options.treatment,
                   "A column of two levels: estimate its effect on the outcomes"),
             Field("treated", &options.treated, "The level of the treated")
                 .by_default("the greater number, or a word such as yes or true"),
             Field("effect", &options.effect, "The average effect on the treated, or on everyone"),
             Field("replicates", &options.replicates,
                   "Take the variance from replicate weights, each calibrated again")
                 .by_default("it is linearised"),
             Field("replicate_count", &options.replicate_count,
                   "How many replicates; a jackknife of more clusters drops them in groups")
                 .between(2, 100000)
                 .by_default("200, or a jackknife of each of up to 1000 clusters"),
             Field("replicate_weights", &options.replicate_weights,
                   "Return the replicates' weights, at 4 bytes for each row and replicate")} +
         nested("weighing", fields(options.weighing));
}

/// Which outcome a figure is of, and in which rows.
struct Quantity {
  std::string column;
  std::optional<std::string> level;  ///< Of a text column, whose mean is this level's share.
  std::optional<std::string> group;  ///< The level of `by`; unset for all rows.
  std::int64_t rows = 0;             ///< Those of the group that have the outcome.
  /// The clusters that hold such a row, less their strata. At 0, standard errors are NaN.
  std::int64_t degrees_of_freedom = 0;
};

/// Intervals are Student's, and for a share they are on the logit scale.
struct Estimate : Quantity {
  double mean = 0;
  double standard_error = 0;
  double lower = 0;
  double upper = 0;
  double mean_before = 0;  ///< Under the base weights.
  double total = 0;
  double total_standard_error = 0;
  double total_lower = 0;
  double total_upper = 0;
};

struct Effect : Quantity {
  double effect = 0;  ///< `treated_mean` less `control_mean`.
  double standard_error = 0;
  double lower = 0;
  double upper = 0;
  double treated_mean = 0;
  double control_mean = 0;
  double effect_before = 0;  ///< Under the base weights.
};

/// The variance of any figure t is `scale` times the sum over r of `rscales[r]` (t_r - t)^2, as in
/// R's `svrepdesign` with `mse = TRUE`.
struct Replicates {
  /// A row for each of the sample's, and a column for each replicate, on the context's device.
  /// They are whole weights, like `Estimates::weights`.
  MatrixView weights;
  double scale = 1;
  std::vector<double> rscales;
  /// Passes over the rows, each for all the replicates that were not yet calibrated.
  int passes = 0;
};

/// What `estimate` returns.
struct Estimates {
  /// Each outcome, or level of one, in all rows and then in each group. Empty under a treatment.
  std::vector<Estimate> estimates;
  /// Likewise, under a treatment.
  std::vector<Effect> effects;

  /// A weight for each row, on the host. They add up to `population`, in each arm of a treatment.
  Array<float> weights;
  double population = 0;
  std::int64_t rows = 0;
  std::int64_t clusters = 0;
  std::int64_t strata = 0;
  /// Whether the variance allows for the weighting, or takes the weights as fixed.
  bool calibrated = false;
  std::optional<Replicates> replicates;

  /// The weighting of the sample, or of a treatment's controls.
  std::optional<Weighed> weighed;
  /// That of the treated, for `Estimand::ate`.
  std::optional<Weighed> treated_weighed;
  /// `max_passes` if a weighting or a replicate did not converge.
  Status status = Status::converged;
  /// What was decided for the caller, and what they should know, with those of the weightings.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

/// Estimates under the base weights. With a `treatment`, it weighs the controls to the treated, or
/// both to all rows, and again within each group of `by`. Costs O(rows x figures) on the host.
Estimates estimate(Context& context, const Dataset& sample, const EstimateOptions& options);

/// Weighs the sample to a target first. The variance allows for soft, hard and raked weights,
/// unless they were clipped or flattened afterwards. It takes any others as fixed, which errs on
/// the large side. Either way it adds that of a sampled target.
Estimates estimate(Context& context, const Dataset& sample, const Dataset& target,
                   const EstimateOptions& options);

/// Likewise to margins, which are exact unless `weighing.target_size` is given.
Estimates estimate(Context& context, const Dataset& sample, const std::vector<Margin>& margins,
                   const EstimateOptions& options);

/// Under weights that are made already, as by a saved model. It takes them as fixed.
Estimates estimate(Context& context, const Dataset& sample, const Weighed& weighed,
                   const EstimateOptions& options);

/// Writes CSV of `ids` if there are any, `weight`, and each replicate as `rep1`, `rep2`, ...
void write_replicates(Context& context, const std::filesystem::path& path,
                      const Estimates& estimates, const Column* ids = nullptr);
/// Writes CSV of each replicate's number, the `scale` and its `rscale`.
void write_replicate_scales(const std::filesystem::path& path, const Replicates& replicates);

}  // namespace tare
