#pragma once

// The CPU's `System` of refine_row(). It applies M without forming it, by one pass over the row's
// fixed factors. Use it under `with_simd`.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "als/row_solvers.hpp"
#include "runtime/dots.hpp"

namespace tare::kernels {

/// `Stride` is that of the factors, or 0 for any.
template <int Lanes, int Stride>
class MatrixFreeRow {
 public:
  static constexpr Index kAllColumns = std::numeric_limits<Index>::max();

  MatrixFreeRow(const RowProblems& problems, Index row)
      : problems_(&problems),
        begin_(problems.entries.offsets[row]),
        end_(problems.entries.offsets[row + 1]) {
    const WeightedRows& entries = problems.entries;
    const Index first = end_ - (end_ - begin_) % kDotBatch;
    for (int e = 0; e < kDotBatch && first < end_; ++e) {
      const Index entry = std::min(first + e, end_ - 1);
      tail_columns_[e] = entries.columns[entry];
      tail_values_[e] = entries.value(entry);
      tail_weights_[e] = entries.weight(entry);
    }
  }

  Index begin() const { return begin_; }
  Index end() const { return end_; }
  /// The first entry that this pass has not added.
  Index next() const { return next_; }

  /// Starts a pass, with q = B p.
  void open(const float* p, float* q) {
    next_ = begin_;
    const Span<const float> background = problems_->background;
    if (problems_->background_is_diagonal()) {
      for (int k = 0; k < stride(); k += Lanes) {
        store(q + k, load<Lanes>(&background[k]) * load<Lanes>(p + k));
      }
      return;
    }
    std::fill_n(q, stride(), 0.0F);
    if (background.empty()) return;
    for (int j = 0; j < problems_->factors.columns; j += kDotBatch) {
      RowBatch rows;
      for (int e = 0; e < kDotBatch; ++e) rows[e] = &background[Index{j + e} * stride()];
      add_rows(p + j, rows, q, stride());
    }
  }

  /// Goes on with the pass up to the first batch that reaches `column_end`. Where a pass is cut
  /// changes no bit. With `Start`, it also takes the right side from q, and adds to s. `fetch` is
  /// told of each batch's first entry.
  template <bool Start, class Fetch>
  void add_entries(Index column_end, const float* p, float* q, float* s, Fetch& fetch) {
    const WeightedRows entries = problems_->entries;
    const float* const fixed = problems_->fixed.data;
    const float alpha = problems_->alpha;
    const bool coupled = Start && !problems_->biases.empty();
    const int width = stride();
    const Index end = end_;
    const auto rows_of = [&](const std::int32_t* columns) {
      RowBatch rows;
#pragma GCC unroll kDotBatch
      for (int e = 0; e < kDotBatch; ++e) rows[e] = fixed + Index{columns[e]} * width;
      return rows;
    };
    // A batch is added after the next one's dot products, which fill the wait for its own.
    Scaled batches[2];
    const Scaled* waiting = nullptr;
    Index first = next_;
    for (int slot = 0;; slot ^= 1) {
      const bool whole = first + kDotBatch <= end;
      const std::int32_t* columns = whole ? &entries.columns[first] : tail_columns_;
      const bool more = first < end && columns[kDotBatch - 1] < column_end;
      if (more) {
        const auto read = [&](Span<const float> all, const float* tail) {
          return load<kDotBatch>(!whole ? tail : all.empty() ? kOnesThenZeros : &all[first]);
        };
        const Batch weights = read(entries.weights, tail_weights_);
        const Batch present =
            load<kDotBatch>(kOnesThenZeros + std::max<Index>(first + kDotBatch - end, 0));
        Batch scales = (weights - alpha) * present * dots<Lanes>(p, rows_of(columns), width);
        if constexpr (Start) {
          const Batch counted = weights * present;
          const Batch pulls = counted * targets(read(entries.values, tail_values_), columns);
          store(weight_sums_, load<kDotBatch>(weight_sums_) + counted);
          store(pull_sums_, load<kDotBatch>(pull_sums_) + pulls);
          store(batches[slot].weights, counted);
          scales -= pulls;
        }
        store(batches[slot].scales, scales);
        batches[slot].columns = columns;
        fetch(first);
        first += kDotBatch;
      }
      if (waiting != nullptr) {
        const RowBatch rows = rows_of(waiting->columns);
        add_rows(waiting->scales, rows, q, width);
        if (coupled) add_rows(waiting->weights, rows, s, width);
      }
      if (!more) break;
      waiting = &batches[slot];
    }
    next_ = first;
  }

  /// Once the first pass is over.
  RowTotals totals() const {
    return {sum_of_lanes<4>(load<4>(weight_sums_) + load<4>(weight_sums_ + 4)),
            sum_of_lanes<4>(load<4>(pull_sums_) + load<4>(pull_sums_ + 4))};
  }

  float dot(const float* u, const float* v) const {
    Floats<Lanes> sum{};
    for (int k = 0; k < stride(); k += Lanes) sum += load<Lanes>(u + k) * load<Lanes>(v + k);
    return sum_of_lanes<Lanes>(sum);
  }

  void combine(float* out, float a, const float* u, float b, const float* v) const {
    for (int k = 0, width = stride(); k < width; k += Lanes) {
      store(out + k, a * load<Lanes>(u + k) + b * load<Lanes>(v + k));
    }
  }

  int stride() const { return Stride > 0 ? Stride : problems_->stride(); }

 private:
  using Batch = Floats<kDotBatch>;

  struct Scaled {
    float scales[kDotBatch];
    float weights[kDotBatch];
    const std::int32_t* columns;
  };

  static constexpr float kOnesThenZeros[2 * kDotBatch] = {1, 1, 1, 1, 1, 1, 1, 1};

  // out += sum of scales[e] * rows[e]
  static void add_rows(const float* scales, const RowBatch& rows, float* __restrict__ out,
                       int width) {
    for (int k = 0; k < width; k += Lanes) {
      Floats<Lanes> sum = scales[0] * load<Lanes>(rows[0] + k);
#pragma GCC unroll kDotBatch
      for (int e = 1; e < kDotBatch; ++e) sum += scales[e] * load<Lanes>(rows[e] + k);
      store(out + k, load<Lanes>(out + k) + sum);
    }
  }

  // As `RowProblems::target`.
  [[gnu::always_inline]] Batch targets(const Batch& values, const std::int32_t* c) const {
    const Span<const float> b = problems_->fixed_biases;
    if (b.empty()) return values - problems_->mean;
    return values - problems_->mean -
           Batch{b[c[0]], b[c[1]], b[c[2]], b[c[3]], b[c[4]], b[c[5]], b[c[6]], b[c[7]]};
  }

  const RowProblems* problems_;
  Index begin_;
  Index end_;
  Index next_ = 0;
  // A last batch that is short repeats its last entry.
  std::int32_t tail_columns_[kDotBatch] = {};
  float tail_values_[kDotBatch] = {};
  float tail_weights_[kDotBatch] = {};
  float weight_sums_[kDotBatch] = {};
  float pull_sums_[kDotBatch] = {};
};

}  // namespace tare::kernels
