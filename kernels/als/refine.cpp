// Conjugate gradients on the CPU, where gathering the fixed factors costs more than the arithmetic.
// A row whose factors fit the cache gathers them once, while the row before it is solved. Longer
// rows take each pass together, a block of the fixed factors at a time.

#include <algorithm>
#include <vector>

#include "als/matrix_free_row.hpp"

namespace tare::kernels {
namespace {

// In floats. They suit a second-level cache of about a megabyte.
constexpr Index kCachedFloats = 1 << 17;  // The fixed factors of a row that is not long.
constexpr Index kLeadFloats = 1 << 15;    // Those that are fetched for the rows after it.
constexpr Index kBlockFloats = 1 << 16;   // A block of them, for long rows.
constexpr Index kGroupFloats = 1 << 15;   // The factors of the long rows that share a block.

struct alignas(64) CacheLine {
  float values[kWidestLanes];
};

// The four vectors that a row needs beside x, for each of some rows.
class RowScratch {
 public:
  RowScratch(const RowProblems& problems, Index rows)
      : factors_(problems.factors), lines_(4 * rows * factors_.stride / kWidestLanes) {}

  RowVectors<float*> vectors(Index place, Index row) {
    const Index stride = factors_.stride;
    float* own = reinterpret_cast<float*>(lines_.data()) + 4 * place * stride;
    return {factors_.row(row), own, own + stride, own + 2 * stride, own + 3 * stride};
  }

 private:
  MatrixSpan<float> factors_;
  std::vector<CacheLine> lines_;
};

// Asks for an entry's column, value and weight.
[[gnu::always_inline]] inline void prefetch_entry(const WeightedRows& entries, Index entry) {
  __builtin_prefetch(&entries.columns[entry], 0, 2);
  if (!entries.values.empty()) __builtin_prefetch(&entries.values[entry], 0, 2);
  if (!entries.weights.empty()) __builtin_prefetch(&entries.weights[entry], 0, 2);
}

// Asks for the factors of entries before `end`: at once for those about to be read, and a few at a
// time, so that memory is never idle, for those before `horizon`.
template <int Stride>
struct FetchEntries {
  const std::int32_t* columns;
  MatrixSpan<const float> fixed;
  Index next;
  Index end;
  Index horizon = 0;

  void operator()(Index reading) {
    constexpr Index kNear = Index{3} * kDotBatch;
    constexpr Index kSpread = 3;  // Over four passes, this gains on the reading.
    const Index stride = Stride > 0 ? Stride : fixed.stride;
    const Index stop = std::min(std::max(reading + kNear, std::min(next + kSpread, horizon)), end);
    for (; next < stop; ++next) prefetch_floats(fixed.data + columns[next] * stride, stride);
  }
};

// Asks for consecutive floats, `step` at a time.
struct FetchBlock {
  const float* data;
  Index step;
  Index next = 0;
  Index end = 0;

  void operator()(Index /*reading*/) {
    const Index count = std::min(step, end - next);
    prefetch_floats(data + next, count);
    next += count;
  }
};

template <int Lanes, int Stride>
class LoneRow : public MatrixFreeRow<Lanes, Stride> {
 public:
  LoneRow(const RowProblems& problems, Index row, FetchEntries<Stride>& fetch)
      : MatrixFreeRow<Lanes, Stride>(problems, row), entries_(problems.entries), fetch_(fetch) {}

  RowTotals start(const float* x, float* q, float* s) {
    std::fill_n(s, this->stride(), 0.0F);
    pass<true>(x, q, s);
    return this->totals();
  }
  void multiply(const float* p, float* q) { pass<false>(p, q, nullptr); }

 private:
  template <bool Start>
  void pass(const float* p, float* q, float* s) {
    FetchEntries<Stride> fetch = fetch_;  // A local stays in registers.
    if ((this->end() - this->begin()) * this->stride() <= kCachedFloats) {
      fetch.horizon = this->end() + kLeadFloats / this->stride();
    } else if (!Start) {
      fetch.next = this->begin();
    }
    const auto fetch_all = [&](Index reading) {
      constexpr Index kEntriesAhead = 1024;
      if constexpr (Start)
        prefetch_entry(entries_, std::min(reading + kEntriesAhead, entries_.columns.size() - 1));
      fetch(reading);
    };
    this->open(p, q);
    this->template add_entries<Start>(this->kAllColumns, p, q, s, fetch_all);
    fetch_.next = fetch.next;
  }

  const WeightedRows& entries_;
  FetchEntries<Stride>& fetch_;
};

// Solves the rows of [first, last) that have at most `longest` entries, one after another.
template <int Lanes, int Stride>
void refine_in_turn(const RefineRows& job, Index first, Index last, Index longest) {
  const RowProblems& problems = job.problems;
  const Span<const Index> offsets = problems.entries.offsets;
  const bool all_cached = problems.fixed.rows * problems.stride() <= kCachedFloats;
  RowScratch scratch(problems, 1);
  for (Index row = first; row < last; ++row) {
    Index run_end = row;
    while (run_end < last && offsets[run_end + 1] - offsets[run_end] <= longest) ++run_end;
    FetchEntries<Stride> fetch{problems.entries.columns.data(), problems.fixed, offsets[row],
                               all_cached ? 0 : offsets[run_end]};
    for (; row < run_end; ++row) {
      LoneRow<Lanes, Stride> system(problems, row, fetch);
      RowVectors<float*> vectors = scratch.vectors(0, row);
      const float bias = refine_row(system, vectors, problems, row, job.steps);
      if (!problems.biases.empty()) problems.biases[row] = bias;
    }
  }
}

template <int Lanes, int Stride>
struct GroupedRow {
  Index number;
  MatrixFreeRow<Lanes, Stride> system;
  RowVectors<float*> vectors;
  RowSteps steps;
};

template <bool Start, class Row>
void pass_together(const RowProblems& problems, std::vector<Row>& rows) {
  const WeightedRows& entries = problems.entries;
  const Index stride = problems.stride();
  const Index columns = problems.fixed.rows;
  const Index block = std::max<Index>(kBlockFloats / stride, 1);
  const auto input = [](Row& row) { return Start ? row.vectors.x : row.vectors.direction; };
  Index batches = 1;
  for (Row& row : rows) {
    row.system.open(input(row), row.vectors.product);
    batches += (row.system.end() - row.system.begin()) / kDotBatch;
  }
  FetchBlock fetch{problems.fixed.data, round_up(columns * stride / batches + 1, kWidestLanes)};
  for (Index end = block; end < columns + block; end += block) {
    fetch.next = std::min(end, columns) * stride;
    fetch.end = std::min(end + block, columns) * stride;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      // The processor cannot follow so many streams by itself.
      const auto& coming = rows[(i + 2) % rows.size()].system;
      const Index stop = std::min(coming.next() + 4 * kWidestLanes, coming.end());
      for (Index e = coming.next(); e < stop; e += kWidestLanes) prefetch_entry(entries, e);
      Row& row = rows[i];
      row.system.template add_entries<Start>(end, input(row), row.vectors.product,
                                             row.vectors.coupling, fetch);
    }
  }
}

// Solves every `gap`-th of `numbers`, as refine_row() does.
template <int Lanes, int Stride>
void refine_together(const RefineRows& job, Span<const Position> numbers, Index gap) {
  using Row = GroupedRow<Lanes, Stride>;
  const RowProblems& problems = job.problems;
  RowScratch scratch(problems, ceil_div(numbers.size(), gap));
  std::vector<Row> rows;
  for (Index i = 0; i < numbers.size(); i += gap) {
    const Index row = numbers[i];
    rows.push_back({row, {problems, row}, scratch.vectors(i / gap, row), {problems, row}});
  }
  pass_together<true>(problems, rows);
  for (Row& row : rows) row.steps.begin(row.system, row.vectors, row.system.totals());
  for (int step = 0;; ++step) {
    std::erase_if(rows, [&](Row& row) {
      if (step < job.steps && row.steps.unfinished()) return false;
      if (problems.biases.empty()) return true;
      problems.biases[row.number] = row.steps.best_bias(row.system, row.vectors);
      return true;
    });
    if (rows.empty()) return;
    pass_together<false>(problems, rows);
    for (Row& row : rows) row.steps.step(row.system, row.vectors);
  }
}

// Into how many groups the long rows are dealt. A group reads all the fixed factors in each pass,
// so unless it uses each a few times, its rows are better off alone.
Index count_groups(const RefineRows& job, Index long_rows, int threads) {
  const RowProblems& problems = job.problems;
  if (problems.fixed.rows * problems.stride() <= kCachedFloats) return long_rows;
  const Index groups = round_up(ceil_div(long_rows * problems.stride(), kGroupFloats), threads);
  Index entries = 0;
  for (Index i = 0; i < long_rows; ++i) entries += job.order->lengths[i];
  const bool reused = entries >= 2 * groups * problems.fixed.rows;
  return reused ? std::min(groups, long_rows) : long_rows;
}

}  // namespace

// Long rows go first. The others keep their order, so that their entries stream from memory.
void RefineRows::on_cpu(Queue& queue) const {
  const Index rows = problems.entries.rows();
  const Index longest = kCachedFloats / problems.stride();
  const Index long_rows = order->count_longer_than(longest);
  const Index groups = count_groups(*this, long_rows, queue.threads());
  const Index grain = std::clamp<Index>(rows / (32 * Index{queue.threads()}), 8, 128);
  parallel_tasks(queue.threads(), groups + ceil_div(rows, grain), [&](Index task, int /*worker*/) {
    const bool together = task < groups && groups < long_rows;
    with_simd_and_stride(queue, problems.stride(), [&](auto lanes, auto stride) {
      if (together) {
        return refine_together<lanes, stride>(*this, order->rows.subspan(task, long_rows - task),
                                              groups);
      }
      const bool alone = task < groups;
      const Index first = alone ? order->rows[task] : (task - groups) * grain;
      refine_in_turn<lanes, stride>(*this, first, std::min(first + (alone ? 1 : grain), rows),
                                    alone ? order->lengths[task] : longest);
    });
  });
}

}  // namespace tare::kernels
