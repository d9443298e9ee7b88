// One rare level can rule out an exact matching: the source may lack it, or have it only in rows
// that other columns need too. Such levels are then matched together, as one.

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "weighting/matching/problem.hpp"

namespace tare::detail {
namespace {

// As shares of the target. Levels that are more common than this matter, and are not pooled.
constexpr double kRareLevel = 0.01;
constexpr double kAllRareLevels = 0.1;

double share_of(const std::vector<int>& levels, const std::vector<double>& shares) {
  double sum = 0;
  for (const int level : levels) sum += shares[level];
  return sum;
}

std::vector<int> pool_of(const MatchingProblem& problem, const MomentBlock& block,
                         int fewest_rows) {
  using enum MomentBlock::Kind;
  const std::vector<double>& source = problem.unweighted;
  const std::vector<double>& target = problem.target;
  std::vector<int> pool;
  std::vector<int> others;
  for (int i = block.first + (block.kind == number ? 1 : 0); i < block.first + block.count; ++i) {
    const double rows = std::round(source[i] * problem.rows.positive_rows);
    const bool few = block.kind == ordered_bins ? source[i] == 0 : rows < fewest_rows;
    if (few && target[i] < kRareLevel && source[i] + target[i] > 0) {
      pool.push_back(i);
    } else if (source[i] > 0 && target[i] > 0) {
      others.push_back(i);
    }
  }
  if (pool.empty() || share_of(pool, target) > kAllRareLevels) return {};

  // The next rarest levels, or the nearest bins, join until the pool needs no large weights.
  const int start = pool.front();
  std::ranges::stable_sort(others, {}, [&](int i) {
    return block.kind == ordered_bins ? std::abs(i - start) : target[i];
  });
  for (const int level : others) {
    if (pool.size() > 1 && 2 * share_of(pool, source) >= share_of(pool, target)) break;
    pool.push_back(level);
    if (target[level] >= kRareLevel) break;
  }
  return pool;
}

}  // namespace

bool pool_rare_levels(MatchingProblem& problem, const std::vector<double>& lambda,
                      int fewest_rows) {
  std::set<int> pooled;
  for (std::size_t b = 0; b < lambda.size(); ++b) {
    if (!std::isinf(lambda[b])) continue;
    const std::vector<int> pool = pool_of(problem, problem.blocks[b], fewest_rows);
    pooled.insert(pool.begin(), pool.end());
  }
  if (pooled.empty() || pooled == problem.pooled) return false;
  problem.pooled = pooled;
  return true;
}

}  // namespace tare::detail
