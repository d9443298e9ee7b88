// The front of all ratio methods: checks the options, prepares the samples, finishes the weights.

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <limits>

#include "tare/ratios.hpp"

#include "core/checks.hpp"
#include "core/memory_need.hpp"
#include "dense/dense.hpp"
#include "ratios/box.hpp"
#include "ratios/samples.hpp"
#include "weighting/binning/coordinate.hpp"
#include "weighting/ratios/bandwidth.hpp"
#include "weighting/ratios/learned_kernel.hpp"
#include "weighting/ratios/methods.hpp"
#include "weighting/ratios/survey.hpp"
#include "weighting/summary.hpp"

namespace tare {
namespace detail {
namespace {

using enum RatioMethod;

RatioFit fit_ratio(const RatioProblem& problem) {
  switch (problem.options.method) {
    case kde:
      return fit_kde(problem);
    case kmm:
      return fit_kmm(problem);
    case kliep:
      return fit_kliep(problem);
    case lsif:
      return fit_lsif(problem);
    case ulsif:
    case rulsif:
      return fit_ulsif(problem);
    case discrepancy:
      return fit_discrepancy(problem);
    case logistic:
      break;
  }
  return fit_logistic(problem);
}

void check_relevance(const RatioOptions& options) {
  const auto only_for = [&](std::string_view name, bool given,
                            std::initializer_list<RatioMethod> methods) {
    if (!given || std::ranges::count(methods, options.method) > 0) return;
    std::string names;
    for (const RatioMethod method : methods) {
      names += fmt::format("{}{}", names.empty() ? "" : ", ", name_of(method));
    }
    refuse("{} does not take `{}`, which is for {}", name_of(options.method), name, names);
  };
  only_for("sigma", options.sigma.has_value(), {kde, kmm, kliep, lsif, ulsif, rulsif});
  only_for("target_sigma", options.target_sigma.has_value(), {kde});
  only_for("lambda", options.lambda.has_value(), {logistic, lsif, ulsif, rulsif});
  only_for("plain_kernel", options.plain_kernel, {kde, kliep, lsif, ulsif, rulsif});
  only_for("beta", options.beta.has_value(), {rulsif});
  only_for("centers", options.centers.has_value(), {kliep, lsif, ulsif, rulsif});
  only_for("ridge", options.ridge.has_value(), {kmm, discrepancy});
  only_for("max_weight", options.max_weight.has_value(), {kmm});
  only_for("epsilon", options.epsilon.has_value(), {kmm});
  only_for("tolerance", options.tolerance.has_value(), {logistic, kmm, kliep, discrepancy});
  only_for("base_weights", !options.base_weights.empty(),
           {kde, logistic, kliep, lsif, ulsif, rulsif});
}

void check_request(const Team& team, Index source_rows, Index target_rows,
                   const RatioOptions& options) {
  check_fields(options);
  check_relevance(options);
  require(options.lambda != 0 || options.method == lsif, "`lambda` is 0; it must be positive");
  require(team.sum(source_rows) > 0, "the source has no rows");
  require(team.sum(target_rows) > 0, "the target has no rows");
}

bool has_kernel_basis(RatioMethod method) {
  return method != logistic && method != kmm && method != discrepancy;
}

// Chooses what the caller left open. A learned kernel stretches the features of `samples`.
RatioFit choose_and_fit(Context& context, Samples& samples, const RatioOptions& options) {
  Queue& queue = queue_of(context);
  const RatioMethod method = options.method;
  std::optional<Pilot> pilot;
  std::optional<Samples> distinct;
  if (has_kernel_basis(method)) distinct = pilot.emplace(queue, samples, options).pooled(queue);
  const Survey seen = survey(queue, distinct ? *distinct : samples);

  // A few rows cannot fill five folds. Where most of the target has no ratio, a learned kernel
  // would only find the source's edge.
  const bool can_learn = distinct && distinct->fewer_rows() >= 20 && seen.uncovered < 0.75;
  const bool learns = can_learn && !options.plain_kernel && !options.sigma &&
                      !options.target_sigma && !options.lambda;
  LearnedKernel kernel{.options = options};
  if (learns && pilot && distinct) {
    kernel = learn_kernel(context, *pilot, options);
    stretch_features(queue, kernel.stretch, samples);
    stretch_features(queue, kernel.stretch, *distinct);
  }
  RatioFit fit = fit_ratio({context, queue, team_of(context), samples, kernel.options,
                            seen.median_distance, distinct ? &*distinct : nullptr, learns});
  if (learns) fit.report.trials = std::move(kernel.trials);
  if (seen.uncovered > 0) {
    fit.report.warnings.insert(
        fit.report.warnings.begin(),
        fmt::format(
            "the samples overlap poorly: about {:.0f}% of target rows have few or no source "
            "rows like them",
            100 * seen.uncovered));
  }
  if (method == logistic && !options.lambda) {
    fit.rows_for_cap = static_cast<double>(samples.source.all_rows());
  } else if (learns && pilot && (method == kliep || method == kde)) {
    fit.rows_for_cap = pilot->source.distinct_rows();
  }
  return fit;
}

// Lowers the ratios to 1 + sqrt(N) times their own mean, and returns that cap. Its bias is below
// the sampling error (Ionides 2008), and about sqrt(N) effective rows remain.
double truncate_ratios(Queue& queue, const Team& team, const Sample& source, double rows,
                       Span<double> ratios) {
  constexpr int kMostRounds = 1000;
  const double multiple = 1 + std::sqrt(rows);
  double cap = std::numeric_limits<float>::max();
  for (int round = 0; round < kMostRounds; ++round) {
    for_each(queue, ratios.size(), kernels::StoreClipped{{ratios, 0, cap}});
    const double next = multiple * team.sum(kernels::dot<double>(queue, source.shares, ratios));
    if (next > (1 - 1e-6) * cap || next < 1e-200) break;
    cap = next;
  }
  return cap;
}

// Returns the factor that takes the method's ratios to the multipliers.
double finish_weights(Queue& queue, const Team& team, const Sample& source,
                      Buffer<double> held_ratios, bool raw, RatioWeighting& result) {
  const double mean = team.sum(kernels::dot<double>(queue, source.shares, held_ratios));
  const Buffer<double> ratios = source.cycle.take_back(queue, std::move(held_ratios));
  const double scale = raw || !std::isnormal(mean) ? 1 : 1 / mean;
  const auto in_callers_order = [&](Span<const float> base_weights) {
    Buffer<float> out(queue, ratios.size());
    for_each(queue, out.size(),
             kernels::ScatterRatios{ratios, scale, source.order, base_weights, out});
    return out;
  };
  set_weights(queue, team, in_callers_order(source.given_weights), raw, result);
  result.multipliers = source.weighted ? publish(queue, in_callers_order({})) : result.weights;
  return scale;
}

// `encoder` has made, and standardised, the matrices if it has columns.
RatioWeighting estimate_pooled(Context& context, const MatrixView& source, const MatrixView& target,
                               const RatioOptions& options, const FeatureEncoder& encoder) {
  Queue& queue = queue_of(context);
  const Team team = team_of(context);
  const bool standardize = options.features.standardize;
  // Centring takes a linear model's intercept for granted, so discrepancy has to be given one.
  Samples samples =
      pool_samples(queue, team, source, target, options, standardize && encoder.columns.empty(),
                   standardize && options.method == discrepancy);
  require(samples.varying_columns > 0, "all rows are equal, so there is nothing to weigh them by");
  RatioFit fit = choose_and_fit(context, samples, options);
  RatioWeighting result = std::move(fit.report);
  if (result.status != Status::converged) {
    result.warnings.push_back(fmt::format("{} stopped short of its tolerance after {} passes",
                                          name_of(options.method), result.passes));
  }
  if (fit.model) {
    fit.model->method = options.method;
    fit.ratios = fit.model->evaluate(queue, samples.source.points);
    if (fit.rows_for_cap > 0) {
      fit.model->cap = truncate_ratios(queue, team, samples.source, fit.rows_for_cap, fit.ratios);
    }
  }
  const double scale =
      finish_weights(queue, team, samples.source, std::move(fit.ratios), options.raw, result);
  if (fit.model) {
    fit.model->encoder = encoder;
    fit.model->scaling = samples.scaling;
    fit.model->scale = scale;
    result.ratio.emplace(std::make_shared<const RatioModel>(std::move(*fit.model)));
  }
  return result;
}

RatioWeighting estimate(Context& context, const MatrixView& source, const MatrixView& target,
                        const RatioOptions& options, const FeatureEncoder& encoder) {
  const auto need = [&] {
    // The rows as given, pooled and packed for the kernel, and a solver's vectors in double.
    const auto rows = static_cast<double>(source.rows + target.rows);
    MemoryNeed all{"a density ratio", rows * (12.0 * source.columns + 96)};
    if (!has_kernel_basis(options.method)) return all;
    // The pilot's rows, and square matrices over the centres with a block of rows to go through.
    const double centers = options.centers.value_or(100);
    all.bytes += std::min(rows, 20'000.0) * (8.0 * source.columns + 64) + 32 * centers * centers;
    return all;
  };
  return stating_need(context, need,
                      [&] { return estimate_pooled(context, source, target, options, encoder); });
}

}  // namespace

double RatioProblem::bandwidth() const {
  if (options.sigma) return *options.sigma;
  require(median_distance > 0,
          "nearly all rows are equal, so there is no median distance; give `sigma`");
  require_bandwidth(median_distance, "the median distance between rows");
  return median_distance;
}

std::vector<double> RatioProblem::bandwidths() const {
  const double middle = bandwidth();
  if (options.sigma) return {middle};
  return {middle / 4, middle / 2, middle, middle * 2, middle * 4};
}

}  // namespace detail

RatioWeighting estimate_ratio(Context& context, const MatrixView& source, const MatrixView& target,
                              const RatioOptions& options) {
  const detail::Team team = detail::team_of(context);
  return team.together([&] {
    detail::check_request(team, source.rows, target.rows, options);
    detail::require(options.features.columns.empty() && options.features.categorical.empty(),
                    "only a table's columns can be chosen, or made categorical");
    return detail::estimate(context, source, target, options, {});
  });
}

RatioWeighting estimate_ratio(Context& context, const Table& source, const Table& target,
                              const RatioOptions& options) {
  const detail::Team team = detail::team_of(context);
  return team.together([&] {
    detail::check_request(team, source.rows(), target.rows(), options);
    const FeatureEncoder encoder = fit_encoder(context, {source, target}, options.features);
    detail::require(encoder.width() > 0,
                    "all rows are equal, so there is nothing to weigh them by");
    return detail::estimate(context, encode(encoder, source), encode(encoder, target), options,
                            encoder);
  });
}

RatioWeighting estimate_ratio(Context& context, const Coordinates& coordinates,
                              const RatioOptions& options) {
  using namespace detail;
  return team_of(context).together([&] {
    require(!coordinates.empty(), "there are no coordinates to weigh by");
    RatioOptions binned = options;
    binned.target_weights = coordinates.front().state().target.weights;
    binned.features = {.standardize = options.features.standardize,
                       .max_levels = options.features.max_levels};
    Table source;
    Table target;
    for (const Coordinate& coordinate : coordinates) {
      require(team_of(context).any(!coordinate.target_bins().empty()),
              "{} needs target rows, and '{}' has only shares", name_of(options.method),
              coordinate.name());
      const auto column_of = [&](View<std::uint16_t> bins) {
        const std::vector<std::uint16_t> ranks = bins.to_vector();
        return Column{.name = coordinate.name(), .numbers = {ranks.begin(), ranks.end()}};
      };
      source.columns.push_back(column_of(coordinate.source_bins()));
      target.columns.push_back(column_of(coordinate.target_bins()));
      binned.features.columns.push_back(coordinate.name());
      if (!coordinate.ordered()) binned.features.categorical.push_back(coordinate.name());
    }
    RatioWeighting result = estimate_ratio(context, source, target, binned);
    result.ratio.reset();
    return result;
  });
}

}  // namespace tare
