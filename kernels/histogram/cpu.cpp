// A pass is bound by single loads and stores in small tables, so it makes as few as it can.
// Coordinates with few bins are crossed into one table, a cell keeps its sum beside its term, and
// vectors work out where each row's cells are.

#include <algorithm>
#include <array>
#include <numeric>
#include <type_traits>
#include <vector>

#include "histogram/histogram.hpp"
#include "histogram/tally.hpp"
#include "runtime/simd.hpp"

namespace tare::kernels {
namespace {

constexpr int kPassRows = 512;            // A tile stays in the L1 cache between steps.
constexpr std::size_t kTablesAtOnce = 6;  // A row's cells in these stay in registers.
constexpr Index kFewestRowsPerTask = 1 << 15;
constexpr Index kMostTasks = 256;

// Calls `body` with the link as a compile-time constant.
template <class Body>
void with_link(Link link, const Body& body) {
  if (link == Link::linear) return body(std::integral_constant<Link, Link::linear>{});
  body(std::integral_constant<Link, Link::exponential>{});
}

// Likewise with a count, of at most `Most`.
template <std::size_t Most = kTablesAtOnce, class Body>
void with_table_count(std::size_t count, const Body& body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_table_count<Most - 1>(count, body);
  }
  body(std::integral_constant<std::size_t, Most>{});
}

// Calls `body(base)`, where `base(i)` is the base weight of row `first_row` + i.
template <class Body>
void with_base(const WeightRule& rule, Index first_row, const Body& body) {
  if (rule.base.empty()) return body([](int /*i*/) { return 1.0; });
  body(
      [given = &rule.base[first_row], scale = rule.base_scale](int i) { return given[i] * scale; });
}

// A cell for each combination of the bins of some coordinates, of which the last varies fastest.
struct CrossedTable {
  std::span<const BinColumn> columns;
  Index first;
  Index cells;

  // Calls `visit(cell, bin)` for each cell and each of its bins.
  template <class Visit>
  void for_each_bin(const Visit& visit) const {
    Index run = cells;
    for (const BinColumn& column : columns) {
      run /= column.count;
      for (Index cell = first; cell < first + cells;) {
        for (int bin = column.first; bin < column.first + column.count; ++bin) {
          for (Index i = 0; i < run; ++i) visit(cell++, bin);
        }
      }
    }
  }
};

// The cells of a pass. Cell c has its term at the place 2c, and its sum at 2c + 1.
struct CellLayout {
  static constexpr Index kMostCrossedCells = 256;  // Several such tables fit the L1 cache.
  static constexpr unsigned kCopies = 4;

  explicit CellLayout(const MatchingPass& pass) {
    const Index most = std::min(kMostCrossedCells, pass.rows / 16);
    for (const BinColumn& column : pass.columns) {
      if (tables.empty() || tables.back().cells * column.count > most) {
        tables.push_back({{&column, std::size_t{0}}, cells, 1});
      }
      CrossedTable& table = tables.back();
      table.columns = {table.columns.data(), table.columns.size() + 1};
      table.cells *= column.count;
      cells = table.first + table.cells;
    }
    // Additions to one cell wait for each other. If no other tables fill the wait, neighbouring
    // rows take different copies of the cells.
    if (tables.size() <= 2 && cells <= 2 * most) copies = kCopies;

    const std::vector<double> terms = pass.terms<double>();
    const bool linear = pass.rule.link == Link::linear;
    start = terms.back();
    blank.resize(2 * cells * copies);
    for (Index cell = 0; cell < cells; ++cell) blank[2 * cell] = linear ? 0 : 1;
    for (const CrossedTable& table : tables) {
      table.for_each_bin([&](Index cell, int bin) {
        blank[2 * cell] = linear ? blank[2 * cell] + terms[bin] : blank[2 * cell] * terms[bin];
      });
    }
    for (Index place = 2 * cells; place < std::ssize(blank); ++place) {
      blank[place] = blank[place - 2 * cells];
    }

    idle = std::ranges::all_of(pass.duals, [](double dual) { return dual == 0; });
    double least = start;
    double greatest = start;
    for (const BinColumn& column : linear ? std::span<const BinColumn>() : pass.columns) {
      const auto [low, high] =
          std::ranges::minmax(std::span(terms).subspan(column.first, column.count));
      least *= low;
      greatest *= high;
    }
    const WeightRule& rule = pass.rule;
    plain = (idle || !linear) && least * rule.least_base >= rule.floor &&
            greatest * rule.largest_base <= rule.cap && least >= rule.ratios.low &&
            greatest <= rule.ratios.high;
  }

  std::vector<CrossedTable> tables;
  Index cells = 0;
  Index copies = 1;
  std::vector<double> blank;  // The places, with every sum at 0.
  double start = 0;           // The free multiplier before any term.
  bool idle = false;          // Whether every dual is 0, as in a count.
  bool plain = false;         // Whether multipliers are products within all bounds, as in raking.
};

using CrossedTables = std::span<const CrossedTable>;

// Some rows, and a number for each: its free multiplier, and then its weight.
class RowTile {
 public:
  RowTile(const Queue& queue, const CellLayout& layout, double* cells, Index first_row, Index end)
      : queue_(queue),
        layout_(layout),
        cells_(cells),
        first_row_(first_row),
        rows_(static_cast<int>(std::min<Index>(kPassRows, end - first_row))),
        rows_ahead_(end - first_row >= 2 * kPassRows ? kPassRows : 0) {
    with_simd(queue, [&](auto /*lanes*/) { values_.fill(double{layout.start}); });
  }

  int rows() const { return rows_; }
  double& operator[](int i) { return values_[i]; }

  template <Link kLink>
  [[gnu::noinline]] void look_up(CrossedTables tables) {
    for_each_row(tables, [&](int i, const auto& cells) {
      double free = values_[i];
      for (const double* cell : cells) free = combine<kLink>(free, cell[0]);
      values_[i] = free;
    });
  }

  [[gnu::noinline]] void add(CrossedTables tables) {
    for_each_row(tables, [&](int i, const auto& cells) {
      const double weight = values_[i];
      for (double* cell : cells) cell[1] += weight;
    });
  }

  // Both of those, with `weigh(i, free)` between them. The last tables share one loop for all.
  template <Link kLink, class Weigh>
  void weigh_and_add(const Weigh& weigh) {
    const CrossedTables tables = layout_.tables;
    const CrossedTables last = tables.last(std::min(tables.size(), kTablesAtOnce));
    const CrossedTables others = tables.first(tables.size() - last.size());
    look_up<kLink>(others);
    for_each_row(last, [&](int i, const auto& cells) {
      double free = values_[i];
      for (const double* cell : cells) free = combine<kLink>(free, cell[0]);
      const double weight = values_[i] = weigh(i, free);
      for (double* cell : cells) cell[1] += weight;
    });
    add(others);
  }

 private:
  static constexpr int kRowsPerLine = 64 / sizeof(Bin);

  // Calls `step(i, cells)` with the cells of row i in each group of tables.
  template <class Step>
  void for_each_row(CrossedTables tables, const Step& step) {
    while (!tables.empty()) {
      const CrossedTables group = tables.first(std::min(tables.size(), kTablesAtOnce));
      tables = tables.subspan(group.size());
      find_cells(group);
      const std::span columns(group.front().columns.data(), &group.back().columns.back() + 1);
      with_table_count(group.size(), [&](auto count) {
        double* const places = cells_;
        for (int first = 0; first < rows_; first += kRowsPerLine) {
          // The next tile's bins come a line at a time, since a burst would stall.
          for (const BinColumn& column : columns) {
            __builtin_prefetch(column.bins + first_row_ + rows_ahead_ + first);
          }
          const int last = std::min(first + kRowsPerLine, rows_);
          for (int i = first; i < last; ++i) {
            std::array<double*, decltype(count)::value> cells;
            for (std::size_t t = 0; t < cells.size(); ++t) cells[t] = places + found_[t][i];
            step(i, cells);
          }
        }
      });
    }
  }

  [[gnu::noinline]] void find_cells(CrossedTables group) {
    with_simd(queue_, [&](auto /*lanes*/) {
      const auto rows = static_cast<unsigned>(rows_);
      const auto copy_cells = static_cast<unsigned>(layout_.cells);
      for (std::size_t t = 0; t < group.size(); ++t) {
        Bin crossed[kPassRows];
        const Bin* bins = group[t].columns.front().bins + first_row_;
        for (const BinColumn& column : group[t].columns.subspan(1)) {
          const Bin* further = column.bins + first_row_;
          const auto count = static_cast<Bin>(column.count);
#pragma omp simd
          for (unsigned i = 0; i < rows; ++i) crossed[i] = bins[i] * count + further[i];
          bins = crossed;
        }
        const auto table = static_cast<unsigned>(2 * group[t].first);
        if (layout_.copies == 1) {
          for (unsigned i = 0; i < rows; ++i) found_[t][i] = table + 2U * bins[i];
          continue;
        }
        for (unsigned i = 0; i < rows; ++i) {
          found_[t][i] = table + 2 * (bins[i] + i % CellLayout::kCopies * copy_cells);
        }
      }
    });
  }

  alignas(64) unsigned found_[kTablesAtOnce][kPassRows];
  alignas(64) std::array<double, kPassRows> values_;
  const Queue& queue_;
  const CellLayout& layout_;
  double* cells_;
  Index first_row_;
  int rows_;
  int rows_ahead_;
};

// Returns the tile's part of the dual, unless the layout is plain.
double add_row_tile(const WeightRule rule, const CellLayout& layout, Index first_row,
                    RowTile& tile) {
  double total = 0;
  with_base(rule, first_row, [&](auto base) {
    if (layout.plain && layout.idle) {
      for (int i = 0; i < tile.rows() && !rule.base.empty(); ++i) tile[i] = base(i);
      return tile.add(layout.tables);
    }
    if (layout.plain) {
      return tile.weigh_and_add<Link::exponential>(
          [&](int i, double free) { return free * base(i); });
    }
    with_link(rule.link, [&](auto link) {
      constexpr Link kLink = decltype(link)::value;
      tile.weigh_and_add<kLink>([&](int i, double free) {
        const RowWeight<double> row = weigh_row<kLink>(free, base(i), rule.range_of(base(i)));
        total += row.dual;
        return row.weight;
      });
    });
  });
  return total;
}

// Flattened, so that the rule and the dual stay in registers.
[[gnu::flatten]] PassSums sum_range(const Queue& queue, const MatchingPass& pass,
                                    const CellLayout& layout, Index begin, Index end) {
  PassSums sums{std::vector<double>(pass.bin_count())};
  std::vector<double> cells = layout.blank;
  for (Index first_row = begin; first_row < end; first_row += kPassRows) {
    RowTile tile(queue, layout, cells.data(), first_row, end);
    sums.dual += add_row_tile(pass.rule, layout, first_row, tile);
  }
  for (Index cell = layout.copies * layout.cells - 1; cell >= layout.cells; --cell) {
    cells[2 * (cell - layout.cells) + 1] += cells[2 * cell + 1];
  }
  for (const CrossedTable& table : layout.tables) {
    table.for_each_bin([&](Index cell, int bin) { sums.weights[bin] += cells[2 * cell + 1]; });
  }
  if (layout.plain) {
    // Each row's term of the dual is then its weight, or half of it under the linear link, and a
    // coordinate's bins hold all the weight.
    const BinColumn& column = pass.columns.front();
    const auto totals = std::span(sums.weights).subspan(column.first, column.count);
    sums.dual = std::accumulate(totals.begin(), totals.end(), 0.0) /
                (pass.rule.link == Link::linear ? 2 : 1);
  }
  return sums;
}

}  // namespace

// Each task has its own histogram. The tasks depend on the shape alone, and are added in order.
PassSums MatchingPass::on_cpu(Queue& queue) const {
  const CellLayout layout(*this);
  const Index bins = bin_count();
  const Index grain = std::max({kFewestRowsPerTask, 16 * layout.cells, ceil_div(rows, kMostTasks)});
  std::vector<PassSums> parts(ceil_div(rows, grain));
  parallel_ranges(queue.threads(), rows, grain, [&](Index begin, Index end) {
    parts[begin / grain] = sum_range(queue, *this, layout, begin, end);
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
  CellLayout layout(pass);
  const auto write = [&](Index first_row, RowTile& tile) {
    with_base(pass.rule, first_row, [&](auto base) {
      const WeighBins local = *this;
      const WeightRule& rule = local.pass.rule;
      for (int i = 0; i < tile.rows(); ++i) {
        // Both links clip alike.
        const auto row = weigh_row<Link::linear>(tile[i], base(i), rule.range_of(base(i)));
        local.weights[first_row + i] = static_cast<float>(row.weight * local.factor);
        if (local.multipliers.empty()) continue;
        local.multipliers[first_row + i] = static_cast<float>(row.multiplier);
      }
    });
  };
  parallel_ranges(queue.threads(), pass.rows, kRowsPerHugePage, [&](Index begin, Index end) {
    for (Index first_row = begin; first_row < end; first_row += kPassRows) {
      RowTile tile(queue, layout, layout.blank.data(), first_row, end);
      with_link(pass.rule.link, [&](auto link) { tile.look_up<link>(layout.tables); });
      with_simd(queue, [&](auto /*lanes*/) { write(first_row, tile); });
    }
  });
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
