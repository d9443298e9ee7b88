// What a matching problem tells its caller: which blocks are out of reach and why, and the result.

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "core/distinct.hpp"
#include "optim/convex.hpp"
#include "weighting/matching/model.hpp"
#include "weighting/matching/problem.hpp"

namespace tare::detail {
namespace {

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

// Says so if the target's `mean` of a feature lies outside the source's values.
std::string range_in_words(const EncodedColumn& column, bool standardized, const std::string& name,
                           double mean, const kernels::Extent& extent) {
  if (mean >= extent.low - 1e-7 && mean <= extent.high + 1e-7) return "";
  const auto restore = [&](double value) {
    const double original = standardized ? column.mean + column.deviation * value : value;
    return std::abs(original) < 1e-6 * column.deviation ? 0 : original;
  };
  return fmt::format(
      "the target's mean of '{}' is {:.6g}, outside the source's range of {:.6g} "
      "to {:.6g}, so no weights reach it",
      name, restore(mean), restore(extent.low), restore(extent.high));
}

}  // namespace

// Adds the blocks of the encoded columns, and notes which of their means are out of range.
void MatchingProblem::add_columns() {
  using enum MomentBlock::Kind;
  for (int first = first_column_; const EncodedColumn& column : targets.encoder.columns) {
    blocks.push_back({column.name, first, column.width(), column.categorical ? levels : number});
    for (int i = first; i < first + column.width(); ++i) {
      // The column's bins match the share of its missing cells.
      const bool repeats_a_bin =
          !column.categorical && i > first && binned_names_.contains(column.name);
      if (repeats_a_bin) scale[i] = 0;
      const int k = i - first_column_;
      out_of_range_.push_back(
          repeats_a_bin ? ""
                        : range_in_words(column, !column.categorical && i == first,
                                         column_names_[k], target[i], features_.extent(k)));
    }
    first += column.width();
  }
}

bool MatchingProblem::is_constant(std::size_t block) const {
  const auto source = blocks[block].of(scale);
  const auto wanted = blocks[block].of(target);
  int used = 0;
  for (std::size_t bin = 0; bin < source.size(); ++bin)
    used += source[bin] + wanted[bin] > 0 ? 1 : 0;
  return used == 1;
}

std::string MatchingProblem::unreachable_in_words(std::size_t block) const {
  const auto source = blocks[block].of(scale);
  const std::vector<double>& wanted = targets.coordinates[block].target_shares();
  std::vector<int> empty;
  for (int bin = 0; bin < std::ssize(source); ++bin) {
    if (source[bin] == 0 && wanted[bin] > 0) empty.push_back(bin);
  }
  if (empty.empty()) return "";
  if (unreachable_share(source, wanted) > 1 - 1e-12) {
    return fmt::format("the samples do not overlap in '{}': no source row has '{}'",
                       blocks[block].name, targets.coordinates[block].label(empty.front()));
  }
  const int largest = std::ranges::max(empty, {}, [&](int bin) { return wanted[bin]; });
  return fmt::format("{:.3g}% of the target is unreachable: no source row has '{}' = '{}'{}",
                     100 * unreachable_share(source, wanted), blocks[block].name,
                     targets.coordinates[block].label(largest),
                     empty.size() > 1 ? fmt::format(" (one of {} such bins)", empty.size()) : "");
}

std::string MatchingProblem::obstacle_in_words(std::size_t block) const {
  if (!blocks[block].binned()) {
    for (int i = blocks[block].first; i < blocks[block].first + blocks[block].count; ++i) {
      const std::string& words = out_of_range_[i - first_column_];
      if (!words.empty() && !pooled.contains(i)) return words;
    }
    return "";
  }
  // With base weights the shares do not say how many rows a bin has, which the cap and floor need.
  const auto [low, high] = rows.weighted ? rule.ratios : rule.range_of(1);
  const auto source = blocks[block].of(scale);
  const auto wanted = blocks[block].of(target);
  for (int bin = 0; bin < std::ssize(source); ++bin) {
    if (source[bin] == 0 || pooled.contains(blocks[block].first + bin)) continue;
    const double needed = wanted[bin] / source[bin];
    if (needed <= high * (1 + 1e-9) && needed >= low * (1 - 1e-9)) continue;
    return fmt::format("matching '{}' = '{}' takes a mean {}, and there is {}", blocks[block].name,
                       targets.coordinates[block].label(bin), multiplier_in_words(needed),
                       bounds_in_words(options));
  }
  return "";
}

void MatchingProblem::require_reachable(std::size_t block) const {
  for (int i = blocks[block].first; i < blocks[block].first + blocks[block].count; ++i) {
    if (!blocks[block].binned() || scale[i] > 0 || target[i] == 0 || pooled.contains(i)) continue;
    throw Infeasible(unreachable_in_words(block) +
                     (options.drop_unreachable ? "" : "; match softly, or drop unreachable bins"));
  }
  if (const std::string words = obstacle_in_words(block); !words.empty()) throw Infeasible(words);
}

// A coordinate that shares no bin with the target could only pull every weight towards 0, at the
// cost of the other coordinates' balance. Chasing a mean that is out of range puts all weight on
// one row, where bins spread it.
bool MatchingProblem::is_futile(std::size_t block) const {
  const MomentBlock& own = blocks[block];
  if (own.binned()) return dot(own.of(scale), own.of(target)) == 0 || is_constant(block);
  return binned_names_.contains(own.name) && !obstacle_in_words(block).empty();
}

void MatchingProblem::name_pooled(Matching& result) const {
  constexpr std::size_t kMostNamed = 30;
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    std::vector<std::string> names;
    for (int i = blocks[b].first; i < blocks[b].first + blocks[b].count; ++i) {
      if (!pooled.contains(i)) continue;
      names.push_back(blocks[b].binned()
                          ? blocks[b].name + "=" + targets.coordinates[b].label(i - blocks[b].first)
                          : column_names_[i - first_column_]);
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

void MatchingProblem::add_balance(std::span<const double> duals, Matching& result) {
  std::vector<double> shares;
  if (!targets.coordinates.empty()) shares = moments_at(duals, /*coarse=*/false).weights;
  const double total = shares.empty() ? 0 : shares.back();
  for (double& share : shares) share = total > 0 ? share / total : 0;
  for (std::size_t b = 0; b < targets.coordinates.size(); ++b) {
    const auto source = blocks[b].of(scale);
    const auto weighted = blocks[b].of(shares);
    const std::vector<double>& wanted = targets.coordinates[b].target_shares();
    result.balance.push_back({.name = blocks[b].name,
                              .before = total_variation(source, wanted),
                              .after = total_variation(weighted, wanted),
                              .unreachable = unreachable_share(source, wanted),
                              .source_shares = {source.begin(), source.end()},
                              .weighted_shares = {weighted.begin(), weighted.end()}});
  }
  const std::vector<double> after = features_.weighted_means(result.weights);
  for (std::size_t k = 0; k < column_names_.size(); ++k) {
    const std::size_t i = first_column_ + k;
    result.balance.push_back(
        {column_names_[k], std::abs(unweighted[i] - target[i]), std::abs(after[k] - target[i])});
  }
}

Matching MatchingProblem::result(const DualSolution& solution) {
  Matching result;
  name_pooled(result);
  std::vector<std::string> found;
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    if (blocks[b].binned()) {
      std::ranges::copy(targets.coordinates[b].warnings(), std::back_inserter(found));
      found.push_back(unreachable_in_words(b));
    }
    if (const std::string words = obstacle_in_words(b); !words.empty()) {
      found.push_back(blocks[b].binned() ? "a margin is missed: " + words : words);
    }
  }
  std::erase(found, "");
  append_distinct(found, result.warnings);

  result.status = solution.residual <= options.tolerance ? Status::converged : Status::max_passes;
  result.passes = passes_;
  result.residual = solution.residual;
  result.solver = solution.solver;
  if (result.status != Status::converged) {
    result.warnings.push_back(
        fmt::format("matching stopped after {} passes with a residual of {:.2g}, above the "
                    "`tolerance` of {:g}",
                    passes_, solution.residual, options.tolerance));
  }

  MatchingModelState model{.rule = rule,
                           .has_base = rows.weighted,
                           .factor = weigh(solution.duals, result),
                           .encoder = targets.encoder};
  add_balance(solution.duals, result);
  for (std::size_t b = 0; b < targets.coordinates.size(); ++b) {
    model.add_coordinate(targets.coordinates[b].state(), blocks[b].of(solution.duals),
                         blocks[b].of(scale));
    if (solution.softness.empty()) continue;
    std::ranges::copy(blocks[b].of(solution.softness), std::back_inserter(model.softness));
    model.softness.push_back(HUGE_VAL);
  }
  for (std::size_t i = first_column_; i < target.size(); ++i) {
    model.duals.push_back(solution.duals[i]);
    if (!solution.softness.empty()) model.softness.push_back(solution.softness[i]);
  }
  result.model = publish(std::move(model));
  return result;
}

}  // namespace tare::detail
