#pragma once

// Weights from feature vectors: estimates of the density ratio w(x) = p_target(x) / p_source(x).
// Below, the source has N rows and the target S, each with d features.
//
// Under several processes, rows and their weights are each process's share, and so are the results'
// `weights` and `multipliers`. The rest is what one process would give for all rows, to rounding.
// kmm and kde keep all N + S rows' features on every process, and divide only the work.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tare/context.hpp"
#include "tare/coordinates.hpp"
#include "tare/export.hpp"
#include "tare/features.hpp"
#include "tare/fields.hpp"
#include "tare/model_file.hpp"
#include "tare/table.hpp"
#include "tare/view.hpp"
#include "tare/weights.hpp"

namespace TARE_API tare {

namespace detail {
struct RatioModel;
}  // namespace detail

/// How a density ratio is estimated.
enum class RatioMethod {
  /// The ratio of two kernel density estimates. O(N (N + S) d).
  kde,
  /// The odds of a logistic regression that tells target from source. O((N + S) d) a step.
  logistic,
  /// Kernel mean matching: the weights that bring the two kernel means closest. O(N^2 d) a pass.
  kmm,
  /// The mixture of Gaussians on sampled rows with the greatest likelihood.
  kliep,
  /// That mixture by least squares, with an L1 penalty and coefficients that are not negative.
  lsif,
  /// That mixture by least squares with an L2 penalty, in closed form.
  ulsif,
  /// uLSIF for p_target / (beta p_source + (1 - beta) p_target), which is at most 1 / (1 - beta).
  rulsif,
  /// The weights that bring the second moments closest in the spectral norm. O(N d^2) a pass.
  discrepancy,
};

inline Names<RatioMethod> names_of(RatioMethod /*tag*/) {
  using enum RatioMethod;
  return {{"kde", kde},   {"logistic", logistic}, {"kmm", kmm},       {"kliep", kliep},
          {"lsif", lsif}, {"ulsif", ulsif},       {"rulsif", rulsif}, {"discrepancy", discrepancy}};
}

/// An optional field that the method has no use for is refused if it is set.
struct RatioOptions {
  RatioMethod method = RatioMethod::logistic;
  /// With none of these three, kde, kliep and the LSIF family learn their kernel: how much each
  /// feature counts, the bandwidth and a penalty toward weights of 1. With any, they are the
  /// published methods, as under `plain_kernel` or on samples that are tiny or hardly overlap.
  /// kmm's `sigma` is the median distance between rows.
  std::optional<double> sigma;
  std::optional<double> target_sigma;
  /// Unset, logistic takes it from the samples' sizes, and holds the weights to 1 + sqrt(N) times
  /// their mean.
  std::optional<double> lambda;
  /// An unset `sigma` is then Scott's rule for kde and the median distance for lsif, and the others
  /// cross-validate 1/4 to 4 times that median. An unset `lambda` is 0.01 for lsif, and ulsif and
  /// rulsif cross-validate 1e-3 to 10.
  bool plain_kernel = false;
  std::optional<double> beta;
  std::optional<std::int32_t> centers;
  /// kmm adds ridge |w - 1|^2 / 2 to its objective, and discrepancy ridge / 2 times the mean of
  /// (w - 1)^2 and the unweighted norm. 0 is the classic method.
  std::optional<double> ridge;
  /// kmm: a cap on the weights, which then keep their total unless `raw`. Without one, they are
  /// held to 1000 before they are scaled. `adjust_weights` clips the other methods' weights.
  std::optional<double> max_weight;
  std::optional<double> epsilon;
  /// Where to stop. kmm and discrepancy: the certified distance from the least objective, as a
  /// share of the unweighted one (1e-3). kliep: that distance itself (1e-6). logistic: the last
  /// step's share of the objective (1e-10).
  std::optional<double> tolerance;
  int max_passes = 5000;
  /// How many rows each source row counts as; empty counts each once. Not for kmm or discrepancy,
  /// whose unknowns are the final weights themselves.
  View<float> base_weights;
  /// How many rows each target row counts as. Scaling and bandwidth rules use neither weights.
  View<float> target_weights;
  /// The columns of tables, and their encoding. For matrices only `standardize` matters.
  FeatureOptions features;
  bool raw = false;
  std::uint64_t seed = 0;
};

namespace detail {
/// The settings that `RatioOptions` and `WeighOptions` share.
template <class Options>
Fields ratio_fields(Options& options) {
  return {
      Field("sigma", &options.sigma, "The Gaussian kernel's bandwidth, in standard deviations")
          .between(1e-15, 1e15)
          .by_default("chosen from the data"),
      Field("target_sigma", &options.target_sigma, "kde: another bandwidth for the target")
          .between(1e-15, 1e15),
      Field("plain_kernel", &options.plain_kernel,
            "kde, kliep, lsif, ulsif, rulsif: one Gaussian on all features, as published, in "
            "place of a learned one"),
      Field("beta", &options.beta, "rulsif: the source's share of the denominator")
          .between(0, 1)
          .positive()
          .by_default("1 - 1 / sqrt(rows), and at least 0.9"),
      Field("centers", &options.centers, "kliep, lsif, ulsif, rulsif: the rows that get a Gaussian")
          .between(1, 20'000)
          .by_default("100"),
      Field("ridge", &options.ridge, "kmm, discrepancy: how strongly to keep weights near 1")
          .between(0, 1e30)
          .by_default("3 for kmm, and 0.02 for discrepancy"),
      Field("epsilon", &options.epsilon, "kmm: how far the raw weights' mean may be from 1")
          .between(0, 1)
          .by_default("1 - 1 / sqrt(rows)")};
}
}  // namespace detail

inline Fields fields(RatioOptions& options) {
  return Fields{Field("method", &options.method, "How to estimate the ratio"),
                Field("lambda", &options.lambda, "logistic, lsif, ulsif, rulsif: the penalty")
                    .between(0, 1e30),
                Field("max_weight", &options.max_weight, "kmm: a cap on the weights")
                    .positive()
                    .or_infinite(),
                Field("tolerance", &options.tolerance,
                      "kmm, discrepancy, kliep, logistic: where to stop")
                    .between(0, 1)
                    .positive(),
                Field("max_passes", &options.max_passes,
                      "The most kernel products, evaluations or Newton steps")
                    .at_least(1),
                Field("raw", &options.raw, "Do not scale the weights to mean 1"),
                Field("seed", &options.seed,
                      "Picks the centers, the folds, and the rows for the median")} +
         detail::ratio_fields(options) + nested("features", fields(options.features));
}

/// A fitted ratio, which can weigh rows that it has not seen. It lies on the host and is immutable.
class DensityRatio {
 public:
  explicit DensityRatio(std::shared_ptr<const detail::RatioModel> model);

  /// Throws `InvalidInput` unless the file is an intact model of the kind "ratio".
  static DensityRatio load(const ModelSource& source);
  /// A kde ratio holds both samples, and the mixtures hold their centers.
  void save(const std::filesystem::path& path) const;

  /// The ratio at each row, scaled as the fit's `multipliers` were, so their mean need not be 1;
  /// times `base_weights`, if there are any.
  /// Throws `InvalidInput` unless the rows have the form and columns of those it was fitted on.
  Weighting apply(Context& context, const MatrixView& rows, View<float> base_weights = {}) const;
  Weighting apply(Context& context, const Table& rows, View<float> base_weights = {}) const;

  RatioMethod method() const;
  /// How a table's columns become features; it has no columns if the fit was on matrices.
  const FeatureEncoder& encoder() const;
  /// The rows that have a Gaussian, as the kernel scales their features; none for logistic.
  MatrixView centers() const;
  /// Before scaling: one for each centre, or logistic's slopes and then its intercept.
  const std::vector<double>& coefficients() const;

  const detail::RatioModel& state() const { return *model_; }

 private:
  std::shared_ptr<const detail::RatioModel> model_;
};

/// One candidate of a cross-validation.
struct RatioTrial {
  double sigma = 0;
  double lambda = 0;
  double score = 0;  ///< On held-out rows; less is better.
};

/// The weights of a density ratio, and the settings that gave them.
struct RatioWeighting : Weighting {
  /// The ratio at each source row: `weights` without the base weights, under which its mean is 1.
  Array<float> multipliers;
  /// The bandwidth that was used, in a learned kernel's own units; 0 if the method has none.
  double sigma = 0;
  /// The penalty that was used; 0 if the method has none.
  double lambda = 0;
  /// kmm: the squared distance between the kernel means (MMD^2). discrepancy: the spectral norm.
  /// kliep: the mean of -ln w over the target. Otherwise what the method minimises; 0 for kde.
  double objective = 0;
  /// Empty if nothing was cross-validated.
  std::vector<RatioTrial> trials;
  /// Unset for kmm and discrepancy, which define weights only for the rows that they were given.
  std::optional<DensityRatio> ratio;
};

/// Weighs the source's rows so that they resemble the target's, and warns if the two hardly
/// overlap. Memory is O((N + S) d), plus a workspace of 64 MiB that shrinks under a memory limit.
/// Throws `InvalidInput` for an empty sample, a value that is not finite, rows that are all equal
/// or an option out of range, and `Infeasible` if kmm's cap leaves no weights.
RatioWeighting estimate_ratio(Context& context, const MatrixView& source, const MatrixView& target,
                              const RatioOptions& options = {});

/// The same for tables, whose columns are encoded as `fit_encoder({source, target})` does.
RatioWeighting estimate_ratio(Context& context, const Table& source, const Table& target,
                              const RatioOptions& options = {});

/// The same for binned rows, such as a rating log's. An ordered coordinate's feature is the rank of
/// the row's bin, and any other's bins are levels. The target's weights are those that it was
/// binned with, and the result has no `ratio`.
RatioWeighting estimate_ratio(Context& context, const Coordinates& coordinates,
                              const RatioOptions& options = {});

}  // namespace tare
