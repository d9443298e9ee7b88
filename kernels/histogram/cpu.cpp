#include <algorithm>
#include <array>
#include <numeric>
#include <type_traits>
#include <vector>

#include "histogram/histogram.hpp"
#include "histogram/tally.hpp"

namespace tare::kernels {
namespace {

constexpr int kTileRows = 512;  // A tile's weights and bins stay in the L1 cache between steps.
constexpr Index kFewestRowsPerTask = 1 << 15;
constexpr Index kMostTasks = 256;

using Tile = std::array<double, kTileRows>;

// Calls `step` on the coordinates, three at a time. Additions to one bin wait for each other, and
// those of different coordinates fill the wait.
template <class Step>
void in_groups(std::span<const BinColumn> columns, const Step& step) {
  for (; columns.size() >= 3; columns = columns.subspan(3)) step(columns.first<3>());
  if (columns.size() == 2) step(columns.first<2>());
  if (columns.size() == 1) step(columns.first<1>());
}

// A group's bins from one row on, and its parts of an array that has an element for each bin.
template <class T, std::size_t Count>
struct Lookup {
  Lookup(std::span<const BinColumn, Count> group, Index first_row, T* per_bin) {
    for (std::size_t c = 0; c < Count; ++c) {
      bins[c] = group[c].bins + first_row;
      values[c] = per_bin + group[c].first;
    }
  }

  T& operator()(std::size_t c, int row) const { return values[c][bins[c][row]]; }

  const Bin* bins[Count];
  T* values[Count];
};

// Calls `body` with the link as a compile-time constant.
template <class Body>
void with_link(Link link, const Body& body) {
  if (link == Link::linear) return body(std::integral_constant<Link, Link::linear>{});
  body(std::integral_constant<Link, Link::exponential>{});
}

// Calls `body(base)`, where `base(i)` is the base weight of row `first_row` + i.
template <class Body>
auto with_base(const WeightRule& rule, Index first_row, const Body& body) {
  if (rule.base.empty()) return body([](int /*i*/) { return 1.0; });
  return body(
      [given = &rule.base[first_row], scale = rule.base_scale](int i) { return given[i] * scale; });
}

// The rows' multipliers under a pass's duals, before clipping.
class FreeMultipliers {
 public:
  explicit FreeMultipliers(const MatchingPass& pass)
      : link_(pass.rule.link), terms_(pass.terms<double>()) {
    const double neutral = link_ == Link::linear ? 0 : 1;
    double least = terms_.back();
    double most = terms_.back();
    for (const BinColumn& column : pass.columns) {
      const auto [low, high] =
          std::ranges::minmax(std::span(terms_).subspan(column.first, column.count));
      if (low != neutral || high != neutral) active_.push_back(column);
      least *= low;
      most *= high;
    }
    const WeightRule& rule = pass.rule;
    plain_products_ = link_ == Link::exponential && least * rule.least_base >= rule.floor &&
                      most * rule.largest_base <= rule.cap && least >= rule.ratios.low &&
                      most <= rule.ratios.high;
  }

  // Whether the link is exponential and no row can reach a bound, as in most raking.
  bool plain_products() const { return plain_products_; }

  // Calls `use(first_row, rows, tile)` on each tile of a range of rows.
  template <class Use>
  void for_each_tile(Index begin, Index end, const Use& use) const {
    for (Index first_row = begin; first_row < end; first_row += kTileRows) {
      const auto rows = static_cast<int>(std::min<Index>(kTileRows, end - first_row));
      Tile tile;
      tile.fill(terms_.back());
      with_link(link_, [&](auto link) { look_up<link>(first_row, rows, tile); });
      use(first_row, rows, tile);
    }
  }

 private:
  template <Link kLink>
  void look_up(Index first_row, int rows, Tile& tile) const {
    in_groups(active_, [&](auto group) {
      const Lookup term(group, first_row, terms_.data());
      // The pass is bound by loads and stores of single elements, and vectors only add shuffles.
#pragma omp simd simdlen(1)
      for (int i = 0; i < rows; ++i) {
        double free = tile[i];
        for (std::size_t c = 0; c < group.size(); ++c) free = combine<kLink>(free, term(c, i));
        tile[i] = free;
      }
    });
  }

  Link link_;
  std::vector<double> terms_;
  std::vector<BinColumn> active_;  // The coordinates that change a multiplier. A count has none.
  bool plain_products_;
};

// Replaces a tile's free multipliers by its weights, and returns its part of the dual.
template <Link kLink>
double clip_tile(const WeightRule& rule, Index first_row, int rows, Tile& tile) {
  return with_base(rule, first_row, [&](auto base) {
    const WeightRule local = rule;
    double dual = 0;
#pragma omp simd reduction(+ : dual)
    for (int i = 0; i < rows; ++i) {
      const RowWeight<double> row = weigh_row<kLink>(tile[i], base(i), local.range_of(base(i)));
      tile[i] = row.weight;
      dual += row.dual;
    }
    return dual;
  });
}

void add_tile(std::span<const BinColumn> columns, Index first_row, int rows, const Tile& tile,
              double* sums) {
  in_groups(columns, [&](auto group) {
    const Lookup sum(group, first_row, sums);
    for (int i = 0; i < rows; ++i) {
      const double weight = tile[i];
      for (std::size_t c = 0; c < group.size(); ++c) sum(c, i) += weight;
    }
  });
}

PassSums sum_range(const MatchingPass& pass, const FreeMultipliers& free, Index begin, Index end) {
  const WeightRule& rule = pass.rule;
  PassSums sums{std::vector<double>(pass.bin_count())};
  free.for_each_tile(begin, end, [&](Index first_row, int rows, Tile& tile) {
    if (free.plain_products()) {
      with_base(rule, first_row, [&](auto base) {
        for (int i = 0; i < rows; ++i) tile[i] *= base(i);
      });
    } else {
      with_link(rule.link,
                [&](auto link) { sums.dual += clip_tile<link>(rule, first_row, rows, tile); });
    }
    add_tile(pass.columns, first_row, rows, tile, sums.weights.data());
  });
  if (free.plain_products()) {
    // Each row's term of the dual is then its weight, and a coordinate's bins hold all the weight.
    const BinColumn& column = pass.columns.front();
    const auto totals = std::span(sums.weights).subspan(column.first, column.count);
    sums.dual = std::accumulate(totals.begin(), totals.end(), 0.0);
  }
  return sums;
}

}  // namespace

// Each task has its own histogram. The tasks depend on the shape alone, and are added in order.
PassSums MatchingPass::on_cpu(Queue& queue) const {
  const FreeMultipliers free(*this);
  const Index bins = bin_count();
  const Index grain = std::max({kFewestRowsPerTask, 16 * bins, ceil_div(rows, kMostTasks)});
  std::vector<PassSums> parts(ceil_div(rows, grain));
  parallel_ranges(queue.threads(), rows, grain, [&](Index begin, Index end) {
    parts[begin / grain] = sum_range(*this, free, begin, end);
  });

  PassSums total{std::vector<double>(bins)};
  for (const PassSums& part : parts) {
    for (Index bin = 0; bin < bins; ++bin) total.weights[bin] += part.weights[bin];
    total.dual += part.dual;
  }
  return total;
}

void WeighBins::on_cpu(Queue& queue) const {
  constexpr Index kRowsPerHugePage = 1 << 19;  // Threads that share a new page wait for each other.
  const FreeMultipliers free(pass);
  const auto write = [&](Index first_row, int rows, const Tile& tile) {
    with_base(pass.rule, first_row, [&](auto base) {
      const WeighBins local = *this;
      const WeightRule& rule = local.pass.rule;
      for (int i = 0; i < rows; ++i) {
        // Both links clip alike.
        const auto row = weigh_row<Link::linear>(tile[i], base(i), rule.range_of(base(i)));
        local.weights[first_row + i] = static_cast<float>(row.weight * local.factor);
        if (local.multipliers.empty()) continue;
        local.multipliers[first_row + i] = static_cast<float>(row.multiplier);
      }
    });
  };
  parallel_ranges(queue.threads(), pass.rows, kRowsPerHugePage,
                  [&](Index begin, Index end) { free.for_each_tile(begin, end, write); });
}

template <class Entries>
void Tally<Entries>::on_cpu(Queue& queue) const {
  const Index grain = std::max({kFewestRowsPerTask, sums.size(), ceil_div(rows, queue.threads())});
  std::vector<std::vector<Index>> parts(ceil_div(rows, grain));
  parallel_ranges(queue.threads(), rows, grain, [&](Index begin, Index end) {
    const Entries local = entries;
    std::vector<Index> part(sums.size());
    for (Index i = begin; i < end; ++i) part[local.key(i)] += local.amount(i);
    parts[begin / grain] = std::move(part);
  });
  parallel_ranges(queue.threads(), sums.size(), kElementsPerTask, [&](Index begin, Index end) {
    for (const std::vector<Index>& part : parts) {
      for (Index key = begin; key < end; ++key) sums[key] += part[key];
    }
  });
}

template void Tally<Occurrences>::on_cpu(Queue&) const;
template void Tally<KeyedValues>::on_cpu(Queue&) const;
template void Tally<BinPairs>::on_cpu(Queue&) const;

}  // namespace tare::kernels
