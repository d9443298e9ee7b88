// The LSIF family (Kanamori et al. 2009; Yamada et al. 2011). The squared error of alpha.phi as an
// estimate of p_target / (beta p_source + (1 - beta) p_target) is, up to a constant,
//
//   alpha.H alpha / 2 - h.alpha,    H = beta E_source[phi phi'] + (1 - beta) E_target[phi phi'],
//                                   h = E_target[phi].
//
// The published methods penalise alpha itself. Under a learned kernel the penalty is on alpha - 1.

#include "weighting/ratios/least_squares.hpp"

#include <cmath>

#include "core/checks.hpp"
#include "dense/dense.hpp"
#include "points/rows.hpp"
#include "ratios/basis.hpp"

namespace tare::detail {
namespace {

constexpr int kRefits = 3;  // Under a learned kernel.

double source_share(const RatioOptions& options) {
  return options.method == RatioMethod::rulsif ? options.beta.value_or(0.9) : 1;
}

struct SquaredError {
  MatrixXd quadratic;  // H
  VectorXd linear;     // h

  double at(const VectorXd& alpha) const { return alpha.dot(quadratic * alpha / 2 - linear); }

  // Plus lambda |alpha|^2 / 2. If phi sums to 1, plus lambda sum m (alpha - 1)^2 / 2 less a
  // constant, where m is phi's mean over both samples.
  SquaredError with_ridge(double lambda, bool normalized) const {
    SquaredError sum = *this;
    VectorXd ridge = VectorXd::Constant(linear.size(), lambda);
    if (normalized) {
      ridge = (lambda / 2 * (quadratic * VectorXd::Ones(linear.size()) + linear)).cwiseMax(1e-15);
      sum.linear += ridge;
    }
    sum.quadratic.diagonal() += ridge;
    return sum;
  }

  // uLSIF's coefficients. Clipping them is part of its definition. Wide Gaussians need their
  // neighbours to make up for that, so each refit solves again with the clipped ones held at 0.
  VectorXd clipped_fit(int refits = 0) const {
    const std::optional<VectorXd> definite = solve_definite(quadratic, linear);
    const VectorXd alpha = definite ? *definite : VectorXd(solve(quadratic, linear));
    if (refits == 0 || alpha.minCoeff() >= 0) return alpha.cwiseMax(0.0);
    std::vector<Index> kept;
    for (Index t = 0; t < alpha.size(); ++t) {
      if (alpha[t] >= 0) kept.push_back(t);
    }
    const Index size = std::ssize(kept);
    SquaredError rest{MatrixXd(size, size), VectorXd(size)};
    for (Index j = 0; j < size; ++j) {
      rest.linear[j] = linear[kept[j]];
      for (Index i = 0; i < size; ++i) rest.quadratic(i, j) = quadratic(kept[i], kept[j]);
    }
    const VectorXd refitted = size > 0 ? rest.clipped_fit(refits - 1) : VectorXd();
    VectorXd whole = VectorXd::Zero(alpha.size());
    for (Index j = 0; j < size; ++j) whole[kept[j]] = refitted[j];
    return whole;
  }
};

// Weighted sums over some rows of each sample.
struct Moments {
  double source_mass = 0;
  double target_mass = 0;
  MatrixXd source_second;
  MatrixXd target_second;
  VectorXd target_first;

  void add(const Moments& other) {
    source_mass += other.source_mass;
    target_mass += other.target_mass;
    source_second += other.source_second;
    target_second += other.target_second;
    target_first += other.target_first;
  }

  bool empty() const { return source_mass == 0 || target_mass == 0; }

  SquaredError error(double beta) const {
    return {beta / source_mass * source_second + (1 - beta) / target_mass * target_second,
            target_first / target_mass};
  }
};

// Both samples' phi at one bandwidth, in blocks that line up.
struct Bases {
  Bases(const RatioProblem& of, const Centers& centers, double sigma)
      : problem(of),
        block_rows(rows_per_block(of.queue, centers.count)),
        source(of.queue, of.samples.source.points, centers, sigma, block_rows),
        target(of.queue, of.samples.target.points, centers, sigma, block_rows) {}

  // Of one fold, over all processes.
  Moments moments(double beta = 1, Index fold = 0, Index folds = 1) {
    const Team& team = problem.team;
    const auto held = [&](const Sample& sample) {
      return sample.cycle.held(fold_of(fold, folds, sample.all_rows()));
    };
    const auto mass = [&](Span<const double> shares, RowRange range) {
      return team.sum(reduce(problem.queue, range.size(),
                             kernels::Total<double>{shares.subspan(range.begin, range.size())}));
    };
    const Span<const double> p = problem.samples.source.shares;
    const Span<const double> q = problem.samples.target.shares;
    const RowRange x = held(problem.samples.source);
    const RowRange z = held(problem.samples.target);
    return {mass(p, x), mass(q, z), summed(team, source.second_moment(p, x)),
            summed(team, target.second_moment(q, beta < 1 ? z : RowRange{})),
            summed(team, target.first_moment(q, z))};
  }

  const RatioProblem& problem;
  Index block_rows;
  Basis source;
  Basis target;
};

// Calls `test(fold, folds, training, held_out)` for each fold that has weight on both sides.
template <class Test>
int for_each_fold(Bases& bases, double beta, const Test& test) {
  const Index folds = std::min(kFolds, bases.problem.samples.fewer_rows());
  std::vector<Moments> parts;
  parts.reserve(folds);
  for (Index fold = 0; fold < folds; ++fold) parts.push_back(bases.moments(beta, fold, folds));
  int tested = 0;
  for (Index fold = 0; folds > 1 && fold < folds; ++fold) {
    Moments rest = parts[(fold + 1) % folds];
    for (Index other = 2; other < folds; ++other) rest.add(parts[(fold + other) % folds]);
    if (rest.empty() || parts[fold].empty()) continue;
    test(fold, folds, rest.error(beta), parts[fold].error(beta));
    ++tested;
  }
  return tested;
}

std::vector<double> cross_validate(const RatioProblem& problem, const Centers& centers,
                                   double sigma, const std::vector<double>& lambdas) {
  Bases bases(problem, centers, sigma);
  std::vector<double> scores(lambdas.size());
  const auto test = [&](Index, Index, const SquaredError& training, const SquaredError& held_out) {
    for (std::size_t l = 0; l < lambdas.size(); ++l) {
      scores[l] += held_out.at(training.with_ridge(lambdas[l], false).clipped_fit());
    }
  };
  const int tested = for_each_fold(bases, source_share(problem.options), test);
  require(tested > 0, "too few rows have weight to cross-validate; give both `sigma` and `lambda`");
  for (double& score : scores) score /= tested;
  return scores;
}

std::vector<RatioTrial> try_candidates(const RatioProblem& problem, const Centers& centers) {
  const RatioOptions& options = problem.options;
  require(problem.samples.fewer_rows() >= 2,
          "cross-validation needs 2 rows in each sample; give both `sigma` and `lambda`");
  const std::vector<double> lambdas =
      options.lambda ? std::vector<double>{*options.lambda}
                     : std::vector<double>{1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10};
  const bool closed_form = source_share(options) == 1 && !problem.samples.source.weighted &&
                           !problem.samples.target.weighted;
  const std::vector<double> sigmas = problem.bandwidths();
  std::vector<RatioTrial> trials;
  for (Index s = 0; s < std::ssize(sigmas); ++s) {
    report(problem.context, {"cross-validating", s, std::ssize(sigmas)});
    const std::vector<double> scores =
        (closed_form ? leave_one_out : cross_validate)(problem, centers, sigmas[s], lambdas);
    for (std::size_t l = 0; l < lambdas.size(); ++l) {
      trials.push_back({sigmas[s], lambdas[l], scores[l]});
    }
  }
  return trials;
}

}  // namespace

// One eigendecomposition serves every lambda. Only clipping needs the coefficients in their own
// basis, and turning them back is well conditioned, so that product is in float.
std::vector<double> leave_one_out(const RatioProblem& problem, const Centers& centers, double sigma,
                                  const std::vector<double>& lambdas) {
  Queue& queue = problem.queue;
  const Samples& samples = problem.samples;
  Bases bases(problem, centers, sigma);
  const auto n = static_cast<double>(samples.source.all_rows());
  const auto s = static_cast<double>(samples.target.all_rows());
  const Moments all = bases.moments();
  const Spectrum spectrum = spectrum_of(cells_of(all.source_second), centers.count);
  const std::vector<double>& axes = spectrum.vectors;
  const Buffer<double> into_basis = upload(queue, axes);
  const Buffer<float> out_of_basis = upload(queue, std::vector<float>(axes.begin(), axes.end()));
  const Buffer<double> turned_total =
      upload(queue, to_vector(as_square(axes, centers.count).transpose() * (s * all.target_first)));

  const auto rows_of = [&](const auto& cells) { return as_matrix(cells, centers.count); };
  const auto turn = [&](MatrixSpan<const float> phi) {
    return times_transposed(queue, rows_of(widened(queue, phi)), into_basis);
  };
  const Index pairs = samples.fewer_rows();
  std::vector<double> scores(lambdas.size());
  const auto score_block = [&](RowRange part, MatrixSpan<const float> p) {
    const MatrixSpan<const float> q = bases.target.at(part);
    const Buffer<double> turned_p = turn(p);
    const Buffer<double> turned_q = turn(q);
    const Buffer<float> turned(queue, turned_p.size());
    const Buffer<float> coefficients(queue, turned_p.size());
    for (std::size_t l = 0; l < lambdas.size(); ++l) {
      std::vector<double> inverse = spectrum.values;
      for (double& e : inverse) e = 1 / (n * std::max(e, 0.0) + lambdas[l] * (n - 1));
      for_each(
          queue, part.size(),
          kernels::LeftOutCoefficients{rows_of(turned_p), rows_of(turned_q), turned_total,
                                       upload(queue, inverse), (n - 1) / (s - 1), rows_of(turned)},
          kernels::kRowsPerTask);
      run(queue, kernels::MatrixProduct<float>{rows_of(turned), rows_of(out_of_basis),
                                               rows_of(coefficients)});
      const kernels::LeftOutLoss loss{p, q, rows_of(coefficients)};
      scores[l] +=
          reduce(queue, part.size(), loss, kernels::kRowsPerTask) / static_cast<double>(pairs);
    }
  };
  bases.source.for_each_block(samples.source.cycle.held({0, pairs}), score_block);
  problem.team.sum_each(scores);
  return scores;
}

std::vector<double> held_out_losses(const RatioProblem& problem, const Centers& centers,
                                    double sigma, const std::vector<double>& lambdas) {
  constexpr float kLeastRatio = 1e-3F;  // Clipping may leave 0, whose loss would be infinite.
  Queue& queue = problem.queue;
  Bases bases(problem, centers, sigma);
  const Index count = std::ssize(lambdas);
  const std::vector<double> source_shares = download(queue, problem.samples.source.shares);
  const std::vector<double> target_shares = download(queue, problem.samples.target.shares);
  std::vector<double> losses(count, kLossOfOnes);
  const auto test = [&](Index fold, Index folds, const SquaredError& training,
                        const SquaredError&) {
    std::vector<float> fits(count * centers.count);
    kernels::parallel_tasks(queue.threads(), count, [&](Index l, int /*worker*/) {
      const VectorXd alpha = training.with_ridge(lambdas[l], true).clipped_fit(kRefits);
      std::ranges::copy(cells_of(alpha), fits.begin() + l * centers.count);
    });
    const Buffer<float> alphas = upload(queue, fits);
    for (Basis* basis : {&bases.source, &bases.target}) {
      const bool target = basis == &bases.target;
      const auto add_losses = [&](RowRange part, MatrixSpan<const float> phi) {
        const Buffer<float> product(queue, part.size() * count);
        run(queue, kernels::MatrixProduct<float>{.left = phi,
                                                 .right = as_matrix(alphas, centers.count),
                                                 .out = as_matrix(product, count),
                                                 .transpose_right = true});
        const std::vector<float> ratios = download(queue, product);
        for (Index i = 0; i < part.size(); ++i) {
          const double share = (target ? target_shares : source_shares)[part.begin + i];
          for (Index l = 0; l < count; ++l) {
            const float ratio = ratios[i * count + l];
            const float odds = target ? 1 / std::max(ratio, kLeastRatio) : ratio;
            losses[l] += share * std::log((1 + odds) / 2);
          }
        }
      };
      basis->for_each_block(fold_of(fold, folds, basis->rows()), add_losses);
    }
  };
  for_each_fold(bases, 1, test);
  return losses;
}

RatioFit fit_lsif(const RatioProblem& problem) {
  const Centers centers(problem);
  const RatioTrial chosen{problem.bandwidth(), problem.options.lambda.value_or(0.01)};
  SquaredError error = Bases(problem, centers, chosen.sigma).moments().error(1);
  const double largest_mean = error.linear.maxCoeff();
  if (problem.learned) {
    error = error.with_ridge(chosen.lambda, true);
  } else {
    error.linear.array() -= chosen.lambda;
  }
  // The floor keeps the coefficients finite when no source row comes near any centre.
  const double mean_diagonal = error.quadratic.trace() / static_cast<double>(centers.count);
  const double jitter = std::max(1e-10 * mean_diagonal, 1e-30);
  const VectorXd alpha = solve_nonnegative(error.with_ridge(jitter, false).quadratic, error.linear);
  RatioFit fit = centers.fit(problem.queue, alpha, {chosen.sigma, chosen.lambda, error.at(alpha)});
  if (!problem.learned && chosen.lambda >= largest_mean) {
    fit.report.warnings.push_back(fmt::format(
        "`lambda` is {}, and lsif has no weights from {:.3g} up", chosen.lambda, largest_mean));
  }
  return fit;
}

RatioFit fit_ulsif(const RatioProblem& problem) {
  const RatioOptions& options = problem.options;
  const Centers centers(problem);
  const bool fixed = options.sigma && options.lambda;
  const auto trials =
      fixed ? std::vector<RatioTrial>{} : try_candidates(problem.on_pilot(), centers);
  const RatioTrial chosen = fixed ? RatioTrial{*options.sigma, *options.lambda}
                                  : std::ranges::min(trials, {}, &RatioTrial::score);
  const double beta = source_share(options);
  const SquaredError error = Bases(problem, centers, chosen.sigma)
                                 .moments(beta)
                                 .error(beta)
                                 .with_ridge(chosen.lambda, problem.learned);
  const VectorXd alpha = error.clipped_fit(problem.learned ? kRefits : 0);
  RatioFit fit = centers.fit(problem.queue, alpha, {chosen.sigma, chosen.lambda, error.at(alpha)});
  fit.report.trials = trials;
  return fit;
}

}  // namespace tare::detail
