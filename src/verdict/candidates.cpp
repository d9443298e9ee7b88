#include "tare/candidates.hpp"

#include <algorithm>

#include "tare/diagnostics.hpp"

#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "core/numbers.hpp"
#include "weighting/binning/shares.hpp"

namespace tare {
namespace {

using namespace detail;

Candidate soft_candidate(Context& context, const Coordinates& coordinates, MatchOptions options,
                         const std::vector<double>& lambda) {
  CandidateLabel label{.method = "soft", .settings = {{"lambda", lambda}}};
  for (const Coordinate& coordinate : coordinates) label.coordinates.push_back(coordinate.name());
  options.lambda = lambda;
  return {label,
          [&context, coordinates, options] { return soft_match(context, coordinates, options); }};
}

// Each trial is a fit on all columns, so one for each column would take quadratic time. Of many
// coordinates, this keeps those whose chi-square distance from the target most exceeds chance.
Coordinates most_shifted(Context& context, const Coordinates& all, View<float> base_weights) {
  constexpr std::size_t kMostTried = 32;
  if (all.size() <= kMostTried) return all;
  const WeightedRows rows({context, all.front().source_bins().size()}, base_weights, "base weight");
  std::vector<double> excess;
  for (const Coordinate& coordinate : all) {
    const auto shares = bin_shares(rows, coordinate.source_bins(), coordinate.bin_count());
    const double size = coordinate.target_size();
    const double chance = 1 / rows.effective_size + (size > 0 ? 1 / size : 0);
    double& sum = excess.emplace_back(0);
    for (std::size_t bin = 0; bin < shares.size(); ++bin) {
      const double wanted = coordinate.target_shares()[bin];
      const double mean = (shares[bin] + wanted) / 2;
      if (mean > 0) sum += (shares[bin] - wanted) * (shares[bin] - wanted) / mean - chance;
    }
  }
  auto order = count_up<std::size_t>(std::ssize(all));
  std::ranges::stable_sort(order, {}, [&](std::size_t at) { return -excess[at]; });
  order.resize(kMostTried);
  std::ranges::sort(order);
  Coordinates kept;
  for (const std::size_t at : order) kept.push_back(all[at]);
  return kept;
}

// The options to fit the ratio under, with every bandwidth and beta filled in.
std::vector<RatioOptions> ratio_variants(Context& context, const Table& source, const Table& target,
                                         const RatioOptions& given) {
  std::vector<std::optional<double>> sigmas{given.sigma};
  if (!given.sigma && given.method != RatioMethod::logistic &&
      given.method != RatioMethod::discrepancy) {
    const double automatic = estimate_ratio(context, source, target, given).sigma;
    sigmas = {three_digits(automatic / 2), three_digits(automatic), three_digits(2 * automatic)};
  }
  std::vector<std::optional<double>> betas{given.beta};
  if (!given.beta && given.method == RatioMethod::rulsif) betas = {0.5, 0.9};
  std::vector<RatioOptions> variants;
  for (const std::optional<double>& sigma : sigmas) {
    for (const std::optional<double>& beta : betas) {
      variants.push_back(given);
      variants.back().sigma = sigma;
      variants.back().beta = beta;
    }
  }
  return variants;
}

}  // namespace

Candidates matching_candidates(Context& context, const Coordinates& coordinates,
                               const MatchingSearch& search) {
  const MatchOptions& options = search.match;
  if (!options.lambda.empty())
    return {{soft_candidate(context, coordinates, options, options.lambda)}};
  require(!search.strengths.empty(), "there are no strengths to try");
  const Coordinates tried = most_shifted(context, coordinates, options.base_weights);
  Candidates candidates;
  for (const Coordinate& coordinate : tried) {
    for (const double strength : search.strengths) {
      require(strength > 0, "the strength {} is not positive", strength);
      candidates.list.push_back(soft_candidate(context, {coordinate}, options, {strength}));
    }
  }
  candidates.combine = [&context, tried, options](const std::vector<CandidateLabel>& parts) {
    Coordinates chosen;
    std::vector<double> lambda;
    for (const Coordinate& coordinate : tried) {
      const auto part =
          std::ranges::find(parts, std::vector{coordinate.name()}, &CandidateLabel::coordinates);
      if (part == parts.end()) continue;
      chosen.push_back(coordinate);
      lambda.push_back(part->settings.at(0).second.at(0));
    }
    return chosen.empty() ? Candidate() : soft_candidate(context, chosen, options, lambda);
  };
  return candidates;
}

std::vector<Candidate> recency_candidates(Context& context, View<std::int64_t> times,
                                          const RecencyOptions& options) {
  require(!times.empty(), "decay by age needs a log with times");
  std::vector<double> half_lives;
  if (options.half_life) {
    half_lives = {*options.half_life};
  } else if (const auto [first, last] = std::ranges::minmax(times.to_vector()); last > first) {
    const double days = (static_cast<double>(last) - static_cast<double>(first)) / 86400;
    for (const double share : {1.0, 1.0 / 4, 1.0 / 16})
      half_lives.push_back(three_digits(share * days));
  }
  std::vector<Candidate> candidates;
  for (const double half_life : half_lives) {
    RecencyOptions fixed = options;
    fixed.half_life = half_life;
    candidates.push_back(
        {{.method = "recency", .settings = {{"half_life", {half_life}}}},
         [&context, times, fixed] { return recency_weights(context, times, fixed); }});
  }
  return candidates;
}

Candidates ratio_candidates(Context& context, const Table& source, const Table& target,
                            const RatioSearch& search) {
  require(!search.powers.empty(), "there are no powers to try");
  for (const double power : search.powers)
    require(power > 0 && power <= 1, "the power {} is not in (0, 1]", power);
  const std::vector<RatioOptions> variants = ratio_variants(context, source, target, search.ratio);
  Candidates candidates;
  for (const RatioOptions& options : variants) {
    CandidateLabel label{name_of(options.method), options.features.columns};
    if (options.sigma) label.settings.push_back({"sigma", {*options.sigma}});
    if (options.beta) label.settings.push_back({"beta", {*options.beta}});
    const Weighting ratio = estimate_ratio(context, source, target, options);
    for (const double power : search.powers) {
      const AdjustOptions adjust{.flatten = power,
                                 .max_weight = search.max_weight,
                                 .min_weight = search.min_weight,
                                 .base_weights = options.base_weights};
      candidates.list.push_back({label, [&context, ratio, adjust] {
                                   if (ratio.max_weight == 0)
                                     throw Infeasible("all of its weights are 0");
                                   Weighting adjusted =
                                       adjust_weights(context, ratio.weights, adjust);
                                   adjusted.status = ratio.status;
                                   adjusted.warnings = ratio.warnings;
                                   return adjusted;
                                 }});
      candidates.list.back().label.settings.push_back({"flatten", {power}});
    }
  }
  return candidates;
}

}  // namespace tare
