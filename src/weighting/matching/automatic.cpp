#include "weighting/matching/automatic.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "weighting/binning/coordinate.hpp"
#include "weighting/binning/shares.hpp"

namespace tare::detail {
namespace {

// Let each bin and mean move an outcome by an unknown amount of variance t, beside noise of
// variance s. The weighted mean then has a squared error of t |imbalance|^2 + s E[w^2] / n, which
// soft matching minimises at lambda = n t / s. This is t / s for an outcome that the columns mostly
// explain; too large a value costs far less than too small a one.
constexpr double kSignalToNoise = 10;

// Coordinates in conflict have duals of lambda times the gap, which would overflow as exponents.
// Long before that, a larger lambda no longer changes the weights.
constexpr double kLargestExponent = 100;

bool is_balanced(const Matching& matching) {
  return std::ranges::all_of(matching.balance, [](const Mismatch& mismatch) {
    return mismatch.after - mismatch.unreachable < 0.05;
  });
}

// Weakens the matching for as long as it leaves hardly any rows: first the means, which one far row
// can meet, and then all of it, unless those few rows do balance the samples.
Matching match_softly(Context& context, const Table& source, const MatchTargets& targets,
                      const SampleSizes& sizes, MatchOptions& options) {
  const std::size_t binned = targets.coordinates.size();
  double lambda = kSignalToNoise * sizes.joint();
  bool means_beside_bins = binned > 0 && !targets.encoder.columns.empty();
  options.keep_total = true;
  options.drop_unreachable = binned > 0;
  std::string weakened;
  for (;;) {
    options.lambda.assign(binned, lambda);
    options.lambda.resize(binned + targets.encoder.columns.size(),
                          binned == 0 || means_beside_bins ? lambda : 0);
    const bool weakest = lambda < kSignalToNoise;
    const bool limited = options.distance == Distance::entropy && !weakest;
    Matching matching =
        match_jointly(context, source, targets, options, limited ? kLargestExponent : HUGE_VAL);
    const bool solved = matching.status == Status::converged;
    const bool too_few = matching.effective_size < std::sqrt(sizes.joint());
    const bool usable = solved ? !too_few || (!means_beside_bins && is_balanced(matching))
                               : matching.passes >= options.max_passes;
    if (usable || weakest) {
      if (!weakened.empty()) matching.warnings.push_back(weakened);
      return matching;
    }
    if (solved && weakened.empty()) {
      weakened = fmt::format(
          "the matching was weakened, since its full strength leaves an effective size of {:.0f}",
          matching.effective_size);
    }
    if (solved && means_beside_bins) {
      means_beside_bins = false;
    } else {
      lambda /= 10;
    }
  }
}

}  // namespace

double effective_rows(Context& context, const Table& table, View<float> weights,
                      std::string_view sample) {
  const std::string_view what = sample == "source" ? "base weight" : "target weight";
  return WeightedRows(checked_rows(context, table, sample), weights, what).effective_size;
}

// A histogram of k crossed columns errs least with about 2 n^(1 / (2 + k)) bins on each (Rice's
// rule). Each bin also costs the weights a degree of freedom, so all columns together get one for
// ten source rows. With means beside them, more than 100 gain nothing; and 3,000 in all keep
// Newton's method within reach.
int automatic_bins(const SampleSizes& sizes, const std::vector<std::string>& columns) {
  std::size_t crossed = 1;
  for (const std::string& name : columns) crossed = std::max(crossed, split_crossed(name).size());
  const auto k = static_cast<double>(crossed);
  const double cells = std::min(sizes.source / 10, 3000.0) / static_cast<double>(columns.size());
  const double bins = std::min(2 * std::pow(sizes.joint(), 1 / (2 + k)), std::pow(cells, 1 / k));
  return static_cast<int>(std::lround(std::clamp(bins, 4.0, 100.0)));
}

// Bins leave a trend within each of them, and most in the open outer two. The mean removes it.
MatchTargets with_means(Context& context, const Table& source, const Table& target,
                        const Coordinates& coordinates, View<float> target_weights) {
  FeatureOptions numbers;
  for (const Coordinate& coordinate : coordinates) {
    const bool numeric = coordinate.ordered() && coordinate.state().rules.size() == 1;
    if (numeric && coordinate.bin_count() > 2) numbers.columns.push_back(coordinate.name());
  }
  if (numbers.columns.empty()) return {coordinates};
  MatchTargets targets{coordinates, fit_encoder(context, {source, target}, numbers)};
  targets.means = feature_means(context, targets.encoder, target, target_weights);
  return targets;
}

Matching match_automatically(Context& context, const Table& source, const MatchTargets& targets,
                             const SampleSizes& sizes, MatchOptions& options) {
  if (sizes.target > 0) return match_softly(context, source, targets, sizes, options);
  try {
    options.lambda = {HUGE_VAL};
    return match_jointly(context, source, targets, options);
  } catch (const Infeasible& error) {
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.rfind(';'));
    Matching nearest = match_softly(context, source, targets, sizes, options);
    std::erase_if(nearest.warnings, [&](const std::string& said) { return said.ends_with(cause); });
    nearest.warnings.insert(
        nearest.warnings.begin(),
        fmt::format("the margins are met as nearly as they can be, and not exactly: {}", cause));
    return nearest;
  }
}

}  // namespace tare::detail
