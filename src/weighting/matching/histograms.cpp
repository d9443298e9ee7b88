#include "weighting/matching/histograms.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "core/distinct.hpp"
#include "histogram/tally.hpp"
#include "optim/convex.hpp"

namespace tare {
namespace detail {
namespace {

using kernels::BinColumn;

Index common_rows(const Coordinates& coordinates) {
  require(!coordinates.empty(), "there are no coordinates to match");
  const CoordinateState& first = coordinates.front().state();
  Index bins = 0;
  for (const Coordinate& coordinate : coordinates) {
    require(coordinate.state().rows == first.rows, "'{}' has {} source rows, but '{}' has {}",
            coordinate.name(), coordinate.state().rows, first.name, first.rows);
    bins += coordinate.bin_count();
  }
  require(bins < 1 << 28, "the coordinates have {} bins in all; use fewer", bins);
  return first.rows;
}

double sum_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

double total_variation(std::span<const double> a, std::span<const double> b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += std::abs(a[i] - b[i]);
  return sum / 2;
}

double unreachable_share(std::span<const double> source, std::span<const double> target) {
  double share = 0;
  for (std::size_t i = 0; i < source.size(); ++i) share += source[i] == 0 ? target[i] : 0;
  return share;
}

}  // namespace

HistogramProblem::HistogramProblem(Context& context, const RowStream& source,
                                   const Coordinates& matched, const MatchOptions& match_options)
    : MatchingProblem(context, source, match_options), coordinates(matched) {
  using enum MomentBlock::Kind;
  for (const Coordinate& coordinate : coordinates) {
    const auto first = static_cast<int>(target.size());
    columns_.add(rows, coordinate.source_bins(), coordinate.bin_count());
    blocks.push_back({coordinate.name(), first, coordinate.bin_count(),
                      coordinate.ordered() ? ordered_bins : bins});
    target.insert(target.end(), coordinate.target_shares().begin(),
                  coordinate.target_shares().end());
  }
  if (!coordinates.empty()) unweighted = scale = bin_shares(rows, columns_);

  for (const MomentBlock& block : blocks) {
    if (!options.drop_unreachable || dot(block.of(scale), block.of(target)) == 0) continue;
    for (int i = block.first; i < block.first + block.count; ++i) target[i] *= scale[i] > 0 ? 1 : 0;
    const double left = sum_of(block.of(target));
    for (double& share : block.of(target)) share /= left;
  }
}

HistogramProblem::HistogramProblem(Context& context, const Coordinates& matched,
                                   const MatchOptions& match_options)
    : HistogramProblem(context, {context, common_rows(matched)}, matched, match_options) {
  target.push_back(1);
  scale.push_back(1);
  unweighted.push_back(1);

  // The solvers start where every multiplier is 1, unless a bound clips it.
  if (rule.floor <= rule.least_base && rule.cap >= rule.largest_base && rule.ratios.low <= 1 &&
      rule.ratios.high >= 1) {
    const kernels::WeightRule unbounded{.link = rule.link};
    remember(std::vector<double>(scale.size()), {scale, unbounded.weigh(0, 0).dual});
  }
}

PassMoments HistogramProblem::pass(std::span<const double> duals, bool coarse) const {
  kernels::PassSums means = mean_pass(rows, columns_, duals, rule, coarse);
  means.weights.push_back(sum_of(blocks.front().of(means.weights)));
  return {std::move(means.weights), means.dual, means.error};
}

std::vector<Index> HistogramProblem::pair_sums(const Array<float>& values, float unit) const {
  const auto cells = [&](std::size_t c, std::size_t e) {
    return Index{c == e ? 1 : blocks[c].count} * blocks[e].count;
  };
  Index all_cells = 0;
  for (std::size_t c = 0; c < coordinates.size(); ++c) {
    for (std::size_t e = c; e < coordinates.size(); ++e) all_cells += cells(c, e);
  }
  std::vector<Index> sums(all_cells);
  PassArrays arrays = columns_.arrays();
  arrays.emplace_back(values);
  rows.in_chunks(arrays, [&](const RowChunk& chunk) {
    const std::vector<BinColumn> columns = columns_.in(chunk);
    auto sum = sums.begin();
    for (std::size_t c = 0; c < columns.size(); ++c) {
      for (std::size_t e = c; e < columns.size(); ++e) {
        const int stride = c == e ? 0 : columns[e].count;
        const kernels::BinPairs pairs{columns[c].bins, columns[e].bins, stride, chunk[values],
                                      unit};
        const auto table = kernels::zeros<Index>(rows.queue, cells(c, e));
        run(rows.queue, kernels::Tally<kernels::BinPairs>{chunk.size(), pairs, table});
        for (const Index part : download(rows.queue, table)) *sum++ += part;
      }
    }
  });
  rows.team.sum_each(sums);
  return sums;
}

// The entry of two bins is the mean curvature of the rows that lie in both. Every table sums the
// same integers, so the matrix is positive semidefinite without rounding.
std::vector<double> HistogramProblem::bin_jacobian(const Curvatures& curvatures,
                                                   std::size_t size) const {
  const float unit = curvatures.unit;
  const std::vector<Index> sums = pair_sums(curvatures.values, unit);
  std::vector<double> matrix(size * size);
  const auto set = [&](std::size_t i, std::size_t j, double value) {
    matrix[i * size + j] = matrix[j * size + i] = value;
  };
  auto sum = sums.begin();
  for (std::size_t c = 0; c < coordinates.size(); ++c) {
    for (std::size_t e = c; e < coordinates.size(); ++e) {
      const int width = blocks[e].count;
      for (int cell = 0; cell < (c == e ? 1 : blocks[c].count) * width; ++cell) {
        const double mean = static_cast<double>(*sum++) / unit / static_cast<double>(rows.total());
        const int bin = blocks[e].first + cell % width;
        set(c == e ? bin : blocks[c].first + cell / width, bin, mean);
        if (c == e) set(size - 1, bin, mean);
        if (e == 0) matrix.back() += mean;
      }
    }
  }
  return matrix;
}

std::vector<double> HistogramProblem::curvature(std::span<const double> duals) const {
  return bin_jacobian(curvatures_at(rows, columns_, duals, rule), duals.size());
}

std::vector<double> HistogramProblem::row_features() const {
  const Index width = std::ssize(target);
  std::vector<double> cells(rows.size() * width);
  for (std::size_t c = 0; c < coordinates.size(); ++c) {
    for (Index first = blocks[c].first; const Bin bin : coordinates[c].source_bins().to_vector()) {
      cells[first + std::min<int>(bin, blocks[c].count - 1)] = 1;
      first += width;
    }
  }
  for (Index row = 1; row <= rows.size(); ++row) cells[row * width - 1] = 1;
  return cells;
}

std::vector<float> HistogramProblem::row_curvatures(std::span<const double> duals) const {
  return curvatures_at(rows, columns_, duals, rule).values.to_vector();
}

kernels::ScoreTotals HistogramProblem::score_totals(std::span<const double> duals) const {
  return sum_scores(rows, columns_, duals, rule);
}

void HistogramProblem::write_weights(std::span<const double> duals, double factor,
                                     const RowBuffer<float>& weights,
                                     const RowBuffer<float>& multipliers) const {
  PassArrays arrays = columns_.arrays();
  arrays.insert(arrays.end(), {rows.base, filled(weights), filled(multipliers)});
  rows.in_chunks(arrays, [&](const RowChunk& chunk) {
    const std::vector<BinColumn> columns = columns_.in(chunk);
    const kernels::MatchingPass part{columns, chunk.size(), duals, rows.rule_in(chunk, rule)};
    run(rows.queue, kernels::WeighBins{part, factor, chunk[weights], chunk[multipliers]});
  });
}

bool HistogramProblem::is_constant(std::size_t block) const {
  const auto source = blocks[block].of(scale);
  const auto wanted = blocks[block].of(target);
  int used = 0;
  for (std::size_t bin = 0; bin < source.size(); ++bin)
    used += source[bin] + wanted[bin] > 0 ? 1 : 0;
  return used == 1;
}

std::string HistogramProblem::unreachable_in_words(std::size_t block) const {
  const auto source = blocks[block].of(scale);
  const std::vector<double>& wanted = coordinates[block].target_shares();
  std::vector<int> empty;
  for (int bin = 0; bin < std::ssize(source); ++bin) {
    if (source[bin] == 0 && wanted[bin] > 0) empty.push_back(bin);
  }
  if (empty.empty()) return "";
  if (unreachable_share(source, wanted) > 1 - 1e-12) {
    return fmt::format("the samples do not overlap in '{}': no source row has '{}'",
                       blocks[block].name, coordinates[block].label(empty.front()));
  }
  const int largest = std::ranges::max(empty, {}, [&](int bin) { return wanted[bin]; });
  return fmt::format("{:.3g}% of the target is unreachable: no source row has '{}' = '{}'{}",
                     100 * unreachable_share(source, wanted), blocks[block].name,
                     coordinates[block].label(largest),
                     empty.size() > 1 ? fmt::format(" (one of {} such bins)", empty.size()) : "");
}

std::string HistogramProblem::bounded_bin_in_words(std::size_t block) const {
  // With base weights the shares do not say how many rows a bin has, which the cap and floor need.
  const auto [low, high] = rows.weighted ? rule.ratios : rule.range_of(1);
  const auto source = blocks[block].of(scale);
  const auto wanted = blocks[block].of(target);
  for (int bin = 0; bin < std::ssize(source); ++bin) {
    if (source[bin] == 0 || pooled.contains(blocks[block].first + bin)) continue;
    const double needed = wanted[bin] / source[bin];
    if (needed <= high * (1 + 1e-9) && needed >= low * (1 - 1e-9)) continue;
    return fmt::format("matching '{}' = '{}' takes a mean {}, and there is {}", blocks[block].name,
                       coordinates[block].label(bin), multiplier_in_words(needed),
                       bounds_in_words(options));
  }
  return "";
}

void HistogramProblem::require_reachable(std::size_t block) const {
  for (int i = blocks[block].first; i < blocks[block].first + blocks[block].count; ++i) {
    if (scale[i] > 0 || target[i] == 0 || pooled.contains(i)) continue;
    throw Infeasible(unreachable_in_words(block) +
                     (options.drop_unreachable ? "" : "; match softly, or drop unreachable bins"));
  }
  if (const std::string bound = bounded_bin_in_words(block); !bound.empty())
    throw Infeasible(bound);
}

// A coordinate that shares no bin with the target could only pull every weight towards 0, at the
// cost of the other coordinates' balance.
bool HistogramProblem::is_futile(std::size_t block) const {
  return dot(blocks[block].of(scale), blocks[block].of(target)) == 0 || is_constant(block);
}

std::string HistogramProblem::label(std::size_t block, int moment) const {
  return blocks[block].name + "=" + coordinates[block].label(moment - blocks[block].first);
}

void HistogramProblem::name_pooled(Matching& result) const {
  constexpr std::size_t kMostNamed = 30;
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    std::vector<std::string> names;
    for (int i = blocks[b].first; i < blocks[b].first + blocks[b].count; ++i) {
      if (pooled.contains(i)) names.push_back(label(b, i));
    }
    if (names.empty()) continue;
    result.pooled.insert(result.pooled.end(), names.begin(), names.end());
    if (const std::size_t count = names.size(); count > kMostNamed) {
      names.resize(kMostNamed);
      names.back() = fmt::format("and {} more", count - kMostNamed + 1);
    }
    result.warnings.push_back(
        fmt::format("no weights match every rare level, so these are pooled and matched as one: {}",
                    fmt::join(names, ", ")));
  }
}

void HistogramProblem::add_warnings(Matching& result) const {
  std::vector<std::string> found;
  const auto warn = [&](const std::string& warning) {
    if (!warning.empty()) found.push_back(warning);
  };
  for (std::size_t b = 0; b < coordinates.size(); ++b) {
    for (const std::string& warning : coordinates[b].warnings()) warn(warning);
    warn(unreachable_in_words(b));
    if (const std::string bound = bounded_bin_in_words(b); !bound.empty()) {
      warn("a margin is missed: " + bound);
    }
  }
  append_distinct(found, result.warnings);
}

void HistogramProblem::describe(const DualSolution& solution, Matching& result,
                                MatchingModelState& model) {
  if (coordinates.empty()) return;
  std::vector<double> shares = moments_at(solution.duals, /*coarse=*/false).values;
  const double total = shares.back();
  for (double& share : shares) share = total > 0 ? share / total : 0;
  for (std::size_t b = 0; b < coordinates.size(); ++b) {
    const auto source = blocks[b].of(scale);
    const auto weighted = blocks[b].of(shares);
    const std::vector<double>& wanted = coordinates[b].target_shares();
    result.balance.push_back({.name = blocks[b].name,
                              .before = total_variation(source, wanted),
                              .after = total_variation(weighted, wanted),
                              .unreachable = unreachable_share(source, wanted),
                              .source_shares = {source.begin(), source.end()},
                              .weighted_shares = {weighted.begin(), weighted.end()}});
    model.add_coordinate(coordinates[b].state(), blocks[b].of(solution.duals), source);
    if (solution.softness.empty()) continue;
    std::ranges::copy(blocks[b].of(solution.softness), std::back_inserter(model.softness));
    model.softness.push_back(HUGE_VAL);
  }
}

Matching HistogramProblem::result(const DualSolution& solution) {
  Matching result;
  name_pooled(result);
  add_warnings(result);
  const double factor = finish(solution, result);
  MatchingModelState model{.rule = rule, .has_base = rows.weighted, .factor = factor};
  describe(solution, result, model);
  for (std::size_t i = columns_.bin_count(); i < target.size(); ++i) {
    model.duals.push_back(solution.duals[i]);
    if (!solution.softness.empty()) model.softness.push_back(solution.softness[i]);
  }
  result.model = publish(std::move(model));
  return result;
}

Matching HistogramProblem::solve(double fallback, double largest_dual) {
  std::vector<double> lambda = per_block(options.lambda, fallback, "lambda");
  for (std::size_t b = 0; b < lambda.size(); ++b) {
    if (std::isfinite(lambda[b]) && is_futile(b)) lambda[b] = 0;
  }
  return result(solve_penalized(*this, lambda, largest_dual));
}

}  // namespace detail

Matching soft_match(Context& context, const Coordinates& coordinates, const MatchOptions& options) {
  return detail::team_of(context).together([&] {
    return detail::HistogramProblem(context, coordinates, options).solve(kDefaultLambda);
  });
}

Matching hard_match(Context& context, const Coordinates& coordinates, const MatchOptions& options) {
  detail::require(options.lambda.empty(), "`lambda` applies to soft matching only");
  MatchOptions exact = options;
  exact.lambda = {std::numeric_limits<double>::infinity()};
  return soft_match(context, coordinates, exact);
}

Matching rake(Context& context, const Coordinates& coordinates, const MatchOptions& options) {
  MatchOptions entropy = options;
  entropy.distance = Distance::entropy;
  return hard_match(context, coordinates, entropy);
}

}  // namespace tare
