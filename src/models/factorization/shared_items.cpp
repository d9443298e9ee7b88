#include "models/factorization/shared_items.hpp"

#include <algorithm>

#include "als/lockstep.hpp"
#include "core/arrays.hpp"
#include "dense/dense.hpp"
#include "entry_sums/entry_sums.hpp"
#include "parallel/device_arrays.hpp"

namespace tare::detail {
namespace {

constexpr Index kTileVectors = 4;
constexpr Index kTileNumbers = 5;

// Items go a tile at a time, whose 8 MB vectors hide a network's latency and take little memory.
Index items_in_a_tile(Index stride) { return (Index{1} << 21) / stride; }

// Some items, solved by all processes in step.
class ItemTile {
 public:
  // The weights of `pulls` are c t, and those of `problems` c. Its background is the part that this
  // process's users give.
  ItemTile(Queue& queue, const Team& team, const kernels::RowProblems& problems,
           const kernels::WeightedRows& pulls, Span<const float> weights)
      : queue_(queue),
        team_(team),
        problems_(problems),
        count_(problems.factors.rows),
        segments_(queue, problems.entries.offsets),
        storage_(queue, count_ * (kTileVectors * problems.stride() + kTileNumbers)) {
    Index used = 0;
    const auto take = [&](Index width) {
      used += count_ * width;
      return storage_.subspan(used - count_ * width, count_ * width);
    };
    const Index stride = problems.stride();
    rows_ = {problems.factors,
             problems.biases,
             problems.penalties,
             weights,
             problems.bias_penalty,
             take(stride),
             take(stride),
             take(stride),
             take(stride),
             take(2),
             take(1),
             take(1),
             take(1)};
    start(pulls);
  }

  // The last step needs only its curvature, so `steps` steps sum as many vectors.
  void refine(int steps) const {
    sum_everywhere(team_, queue_, rows_.residuals);
    each_item(kernels::FirstDirection{rows_});
    for (int step = 1; step <= steps; ++step) {
      multiply(rows_.directions);
      each_item(kernels::MeasureDirection{rows_});
      sum_everywhere(team_, queue_, rows_.sums);
      each_item(kernels::StepAlongDirection{rows_});
      if (step == steps) return;
      sum_everywhere(team_, queue_, rows_.products);
      const Index open = reduce(queue_, count_, kernels::NextDirection{rows_}, kItemsPerTask);
      if (!team_.any(open > 0)) return;
    }
  }

  void descend() const {
    for (Index k = 0; k < rows_.factors.columns; ++k) {
      for_each(queue_, rows_.directions.size(), kernels::PointAlongCoordinate{rows_, k});
      multiply(rows_.directions);
      each_item(kernels::MeasureCoordinate{rows_, k});
      sum_everywhere(team_, queue_, rows_.sums);
      each_item(kernels::StepAlongCoordinate{rows_, k});
    }
  }

 private:
  static constexpr Index kItemsPerTask = 256;

  template <class Operation>
  void each_item(const Operation& operation) const {
    for_each(queue_, count_, operation, kItemsPerTask);
  }

  MatrixSpan<float> matrix(Span<float> vectors) const {
    return as_matrix(vectors, problems_.stride());
  }

  // out = the sum of weight y over each item's entries
  void sum_users(const kernels::WeightedRows& entries, Span<float> out) const {
    run(queue_, kernels::SumEntries{kernels::EntryTerm::right_side, entries, &segments_,
                                    problems_.fixed, matrix(out)});
  }

  // products = M vectors
  void multiply(Span<float> vectors) const {
    sum_over_cells(queue_,
                   {kernels::EntryTerm::product, problems_.entries, &segments_, problems_.fixed,
                    matrix(rows_.products), problems_.alpha, matrix(vectors)},
                   problems_.background);
  }

  // Sets the biases, and leaves this process's part of the residuals.
  void start(const kernels::WeightedRows& pulls) const {
    sum_users(pulls, rows_.residuals);
    multiply({rows_.factors.data, rows_.residuals.size()});
    if (!rows_.biases.empty()) {
      const kernels::WeightedRows& entries = problems_.entries;
      sum_users({entries.offsets, entries.columns, {}, entries.weights}, rows_.couplings);
      const Span<float> totals = rows_.sums.subspan(0, count_);
      run(queue_, kernels::SumRowWeights{pulls, totals});
      each_item(kernels::PullOnBias{rows_});
      sum_everywhere(team_, queue_, totals);
    }
    each_item(kernels::FirstResidual{rows_});
  }

  Queue& queue_;
  const Team& team_;
  kernels::RowProblems problems_;
  Index count_;
  kernels::RowSegments segments_;
  Buffer<float> storage_;
  kernels::LockstepRows rows_;
};

}  // namespace

void update_shared_items(Queue& queue, const Team& team, const Objective& objective,
                         const Orientation& rows, const Side& users, const Side& items,
                         const AlsSettings& settings) {
  // In exact arithmetic `rank` steps would do; rounding delays the end.
  const int steps =
      settings.exact ? 4 * static_cast<int>(items.factors.columns) + 4 : settings.cg_steps;
  const Index tile_size = items_in_a_tile(items.factors.stride);
  const Buffer<float> background = scaled_gram(queue, users.factors, objective.alpha);
  rows.for_each_block(queue, [&](const RowBlock& block) {
    kernels::RowProblems problems{.entries = block.rows,
                                  .fixed = users.factors,
                                  .fixed_biases = users.biases,
                                  .mean = objective.mean,
                                  .alpha = objective.alpha,
                                  .background = background,
                                  .bias_penalty = objective.bias_l2};
    const Buffer<float> pulls(queue, block.rows.columns.size());
    for_each(queue, pulls.size(), kernels::WeighTargets{problems, pulls});
    for (Index done = 0; done < block.rows.rows(); done += tile_size) {
      const Index first = block.first + done;
      const Index count = std::min(tile_size, block.rows.rows() - done);
      problems.entries.offsets = block.rows.offsets.subspan(done, count + 1);
      problems.penalties = items.penalties.subspan(first, count);
      problems.factors = items.factors.row_range(first, count);
      problems.biases = part_of(items.biases, first, count);
      const ItemTile tile(queue, team, problems,
                          {problems.entries.offsets, block.rows.columns, {}, pulls},
                          rows.totals.subspan(first, count));
      if (settings.by_coordinates) {
        tile.descend();
      } else {
        tile.refine(steps);
      }
    }
  });
}

Index shared_items_bytes(Index items, Index stride, Index block_entries) {
  const Index tile = std::min(items, items_in_a_tile(stride));
  const Index segment_bytes =
      4 * stride + Index{sizeof(kernels::Segment) + sizeof(kernels::LongRow)};
  return 4 * tile * (kTileVectors * stride + kTileNumbers) +
         block_entries / kernels::kSegmentLength * segment_bytes;
}

}  // namespace tare::detail
