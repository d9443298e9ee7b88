// Each replicate's duals are near the full sample's, and so is its Hessian. So each runs L-BFGS
// from that solution with that inverse, and gains one or two digits a pass. All take their steps
// together.

#include "weighting/survey/replicates.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "core/checks.hpp"
#include "optim/convex.hpp"

namespace tare::detail {
namespace {

using kernels::kReplicateLanes;

// A pass sums in floats.
constexpr double kFinestTolerance = 1e-6;
// Nearer than this to the full sample, a replicate's deviation would drown in that tolerance.
constexpr float kLeastShrink = 1.0F / 256;

// One replicate's L-BFGS, which is handed the gradient at each point that it asks for. The dual is
// convex, so its slope alone tells whether a step went too far.
class DualSearch {
 public:
  explicit DualSearch(std::size_t size) : trial_(size) {}

  const std::vector<double>& trial() const { return trial_; }
  bool begun() const { return !at_.empty(); }
  bool stalled() const { return steps_without_gain_ > kPatience; }

  void advance(const WeighedSample& sample, std::vector<double> gradient, double residual) {
    steps_without_gain_ = residual < best_ / 2 ? 0 : steps_without_gain_ + 1;
    if (steps_without_gain_ == 0) best_ = residual;
    const double descent = -dot(gradient_, direction_);
    const double slope = begun() ? dot(gradient, direction_) : 0;
    if (slope <= 0.7 * descent) {
      if (const double rise = descent + slope; begun() && rise > 1e-6 * descent) {
        secants_.add({subtracted(trial_, at_), subtracted(gradient, gradient_), length_ * rise});
      }
      at_ = trial_;
      gradient_ = std::move(gradient);
      direction_ = secants_.direction(
          gradient_, [&](std::vector<double>& step) { step = sample.solve(step); });
      length_ = 1;
    } else {
      length_ *= std::isfinite(slope) ? std::max(descent / (descent + slope), 0.1) : 0.1;
    }
    trial_ = at_;
    add_scaled(length_, direction_, trial_);
  }

 private:
  static constexpr int kPatience = 30;

  std::vector<double> trial_;
  std::vector<double> at_;
  std::vector<double> gradient_;
  std::vector<double> direction_;
  Secants secants_;
  double length_ = 1;
  double best_ = std::numeric_limits<double>::infinity();
  int steps_without_gain_ = 0;
};

// The largest error in a moment, relative to its size. Not finite if one is not.
double largest_error(const WeighedSample& sample, std::span<const double> gradient) {
  double largest = 0;
  for (std::size_t j = 0; j < gradient.size(); ++j) {
    if (std::isnan(gradient[j])) return std::numeric_limits<double>::infinity();
    if (sample.magnitudes[j] == 0) continue;
    largest = std::max(largest, std::abs(gradient[j]) / sample.magnitudes[j]);
  }
  return largest;
}

// The bins in which a replicate's resampling leaves no weight.
std::vector<int> emptied_bins(const WeighedSample& sample, std::span<const double> changes) {
  std::vector<int> bins;
  for (int j = 0; j < sample.feature_count(); ++j) {
    const double moment = sample.moments[j];
    if (moment == sample.magnitudes[j] && moment + changes[j] < 1e-5 * moment) bins.push_back(j);
  }
  return bins;
}

Resampling resampling_for(Queue& queue, const SampleDesign& design, const WeighedSample& sample,
                          const EstimateOptions& options) {
  design.team.require_alone("`replicates`");
  require(design.cluster_count() > 1, "`replicates` need two clusters or more");
  const kernels::Random random(options.weighing.seed);
  if (options.replicates == ReplicateMethod::bootstrap) {
    return bootstrap(queue, design, options.replicate_count, random.stream(0));
  }
  const int moves = sample.target_covariance.empty() ? 0 : sample.feature_count();
  Resampling result = jackknife(design, options.replicate_count, moves, random.stream(0));
  require(result.count() > 0, "`fpc` says that every cluster was taken, so none can be dropped");
  return result;
}

}  // namespace

ReplicateSolver::ReplicateSolver(Context& context, const SampleDesign& design,
                                 const WeighedSample& sample, const EstimateOptions& options)
    : context_(context),
      queue_(queue_of(context)),
      sample_(sample),
      resampling_(resampling_for(queue_, design, sample, options)),
      all_groups_(resampling_.width() / kReplicateLanes),
      shrinks_(resampling_.width(), 1),
      duals_(resampling_.width() * sample.feature_count()),
      features_(queue_, sample.features),
      rows_(queue_, sample.rows),
      resampled_(queue_, resampling_.rows),
      strata_(queue_, resampling_.strata),
      gains_(queue_, resampling_.gains),
      device_shrinks_(upload(queue_, shrinks_)) {
  std::iota(all_groups_.begin(), all_groups_.end(), 0);
  resample_design();
  move_targets(options.replicates == ReplicateMethod::bootstrap,
               kernels::Random(options.weighing.seed).stream(1));
  if (sample.calibrated) {
    calibrate(std::max(options.weighing.tolerance.value_or(0), kFinestTolerance));
  } else if (!sample.target_covariance.empty()) {
    // Fixed weights follow the target alone, to first order.
    for (int r = 0; r < count(); ++r) set_duals(r, sample.solve(target_shift(r)));
    device_duals_ = upload(queue_, duals_);
  }
}

kernels::ReplicateWeights ReplicateSolver::current() const {
  return {.rows = rows_,
          .exponential = sample_.exponential,
          .features = features_.span(),
          .feature_count = sample_.feature_count(),
          .duals = device_duals_,
          .resampled = resampled_,
          .units = resampling_.draws.size() / resampling_.width(),
          .draws = resampling_.draws,
          .strata = strata_,
          .gains = gains_,
          .shrinks = device_shrinks_};
}

// The replicates of other groups get no sums.
std::vector<std::vector<double>> ReplicateSolver::sum(
    const kernels::ReplicateWeights& weights, const kernels::SparseSpan& summed, int columns,
    const std::vector<std::int32_t>& groups) const {
  const Resident<std::int32_t> device_groups(queue_, groups);
  const auto tiles = kernels::ReplicateTiles::cut(queue_, sample_.size(), device_groups, columns);
  const Buffer<double> sums(queue_, std::ssize(groups) * columns * kReplicateLanes);
  const Buffer<float> partials(queue_, tiles.count() * sums.size());
  using Pass = kernels::InReplicateLanes<kernels::SumReplicateTile>;
  run(queue_, Pass{{tiles, weights, summed, columns, partials}});
  for_each(queue_, sums.size(), kernels::AddReplicateTiles{partials, sums});

  const std::vector<double> host = download(queue_, sums);
  std::vector<std::vector<double>> result(resampling_.width());
  for (Index slot = 0; slot < std::ssize(groups) * kReplicateLanes; ++slot) {
    auto& own =
        result[Index{groups[slot / kReplicateLanes]} * kReplicateLanes + slot % kReplicateLanes];
    own.resize(columns);
    for (int j = 0; j < columns; ++j) own[j] = host[kernels::lane_cell(columns, j, slot)];
  }
  result.resize(count());
  return result;
}

std::vector<std::vector<double>> ReplicateSolver::changes(const SparseMatrix& summed) const {
  return sum(current(), DeviceSparse(queue_, summed).span(), summed.column_count, all_groups_);
}

void ReplicateSolver::resample_design() {
  const SparseMatrix& target = sample_.target_features;
  const auto arms = static_cast<int>(sample_.arms.size());
  std::vector<kernels::CalibratedRow> base(sample_.size());
  const auto fill = [&](Index i, const auto& add) {
    base[i] = {sample_.base[i], 0, 0, sample_.base[i]};
    if (sample_.row_arms[i] != kNoArm) add(sample_.row_arms[i], 1);
    if (sample_.population_weight(i) > 0) add(arms, 1);
    if (target.column_count == 0) return;
    for (Index e = target.offsets[i]; e < target.offsets[i + 1]; ++e) {
      add(arms + 1 + target.columns[e], target.values[e]);
    }
  };
  const SparseMatrix summed = sparse_by_rows(sample_.size(), arms + 1 + target.column_count, fill);
  const Resident<kernels::CalibratedRow> rows(queue_, base);
  kernels::ReplicateWeights weights = current();
  weights.rows = rows;
  design_changes_ =
      sum(weights, DeviceSparse(queue_, summed).span(), summed.column_count, all_groups_);
}

// With C the target's covariance, the bootstrap moves it by C^(1/2) times a normal vector. Each of
// the jackknife's last replicates moves it by one column of that root (Fuller 1998).
void ReplicateSolver::move_targets(bool at_random, kernels::Random random) {
  const int size = sample_.feature_count();
  target_changes_.assign(count(), std::vector<double>(size));
  const std::vector<double> root = sample_.target_root();
  for (int j = 0; !root.empty() && j < size; ++j) {
    const auto column = std::span(root).subspan(Index{j} * size, size);
    if (!at_random) add_scaled(1, column, target_changes_[count() - size + j]);
    for (int r = 0; at_random && r < count(); ++r) {
      add_scaled(random.stream(r).normal(j), column, target_changes_[r]);
    }
  }
}

// The change in Z t.
std::vector<double> ReplicateSolver::target_shift(int replicate) const {
  const double shrink = shrinks_[replicate];
  std::vector<double> shift(sample_.feature_count());
  add_scaled(shrink, target_changes_[replicate], shift);
  if (sample_.target_means.empty()) return shift;
  const auto changes = std::span(design_changes_[replicate]).subspan(sample_.arms.size());
  const double total = sample_.base_population + shrink * changes.front();
  for (const WeighedSample::Arm& arm : sample_.arms) {
    for (int j = arm.first_feature; j < arm.first_feature + arm.feature_count; ++j) {
      const double surplus = changes[1 + j] - changes.front() * sample_.target_means[j];
      shift[j] += arm.mass * shrink * surplus / total;
    }
  }
  return shift;
}

// The replicate's equations less the full sample's.
std::vector<double> ReplicateSolver::gradient(int replicate, std::span<const double> duals,
                                              std::span<const double> changes) const {
  std::vector<double> result = target_shift(replicate);
  for (std::size_t a = 0; a < sample_.arms.size(); ++a) {
    const WeighedSample::Arm& arm = sample_.arms[a];
    const double added = shrinks_[replicate] * design_changes_[replicate][a] / arm.base_total;
    const double growth = sample_.rescales ? added : 0;
    for (int j = arm.first_feature; j < arm.first_feature + arm.feature_count; ++j) {
      result[j] = (changes[j] - growth * sample_.moments[j]) / (1 + growth) +
                  sample_.softness[j] * duals[j] - result[j];
    }
  }
  return result;
}

void ReplicateSolver::set_duals(int replicate, std::span<const double> duals) {
  for (Index j = 0; j < std::ssize(duals); ++j) {
    duals_[kernels::lane_cell(std::ssize(duals), j, replicate)] = static_cast<float>(duals[j]);
  }
}

void ReplicateSolver::calibrate(double tolerance) {
  enum class State : std::uint8_t { searching, solved, failed };
  const int size = sample_.feature_count();
  std::vector<DualSearch> searches(count(), DualSearch(size));
  std::vector<std::vector<int>> emptied(count());
  std::vector<State> states(count(), State::searching);
  const auto step = [&](int r, const std::vector<double>& changes) {
    DualSearch& search = searches[r];
    if (!search.begun()) emptied[r] = emptied_bins(sample_, changes);
    std::vector<double> errors = gradient(r, search.trial(), changes);
    bool hopeless = search.stalled() || (!search.begun() && !std::isfinite(dot(errors, errors)));
    // An empty bin's dual moves no weight. A soft match can do without it, and an exact one cannot.
    for (const int bin : emptied[r]) {
      hopeless = hopeless || sample_.softness[bin] == 0;
      errors[bin] = 0;
    }
    const double residual = largest_error(sample_, errors);
    if (!hopeless && residual <= tolerance) return State::solved;
    if (hopeless) {
      search = DualSearch(size);
    } else {
      search.advance(sample_, std::move(errors), residual);
    }
    set_duals(r, search.trial());
    if (hopeless && shrinks_[r] <= kLeastShrink) return State::failed;
    if (hopeless) shrinks_[r] /= 2;
    return State::searching;
  };

  for (std::vector<std::int32_t> groups = all_groups_; !groups.empty(); ++passes_) {
    report(context_, {"replicates", std::ranges::count(states, State::solved), count()});
    const auto changes = sum(current(), features_.span(), size, groups);
    kernels::parallel_tasks(queue_.threads(), count(), [&](Index r, int /*worker*/) {
      if (states[r] == State::searching) states[r] = step(static_cast<int>(r), changes[r]);
    });
    device_duals_ = upload(queue_, duals_);
    upload(queue_, shrinks_, device_shrinks_);
    std::erase_if(groups, [&](Index group) {
      const auto first = states.begin() + group * kReplicateLanes;
      const auto last = first + std::min<Index>(kReplicateLanes, states.end() - first);
      return std::find(first, last, State::searching) == last;
    });
  }
  unsolved_ = static_cast<int>(std::ranges::count(states, State::failed));
}

int ReplicateSolver::shrunk() const {
  return static_cast<int>(std::ranges::count_if(shrinks_, [](float kept) { return kept < 1; }));
}

double ReplicateSolver::population(int replicate) const {
  if (sample_.population_known) return sample_.population;
  return sample_.population + shrinks_[replicate] * design_changes_[replicate][sample_.arms.size()];
}

Replicates ReplicateSolver::scales() const {
  Replicates result{.scale = resampling_.scale, .rscales = resampling_.rscales, .passes = passes_};
  for (int r = 0; r < count(); ++r) result.rscales[r] /= shrinks_[r] * shrinks_[r];
  return result;
}

MatrixView ReplicateSolver::weights(const std::vector<std::vector<double>>& totals) const {
  std::vector<float> factors((kNoArm + 1) * resampling_.width());
  for (int r = 0; r < count(); ++r) {
    for (std::size_t a = 0; a < sample_.arms.size(); ++a) {
      const bool empty = totals[r][a] < 1e-5 * sample_.arms[a].total;
      factors[a * resampling_.width() + r] =
          empty ? 0 : static_cast<float>(population(r) / totals[r][a]);
    }
  }
  const Resident<float> scales(queue_, factors);
  const Resident<std::uint8_t> arms(queue_, sample_.row_arms);
  const Resident<std::int32_t> groups(queue_, all_groups_);
  Buffer<float> out(queue_, sample_.size() * count());
  using Pass = kernels::InReplicateLanes<kernels::WriteReplicateTile>;
  run(queue_, Pass{{kernels::ReplicateTiles::cut(queue_, sample_.size(), groups, 0), current(),
                    arms, as_matrix(scales, resampling_.width()), as_matrix(out, count())}});
  return {publish(queue_, std::move(out)), sample_.size(), count()};
}

}  // namespace tare::detail
