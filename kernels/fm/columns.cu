// One launch updates a panel, however many groups it has. A short column gets four lanes, a
// medium one a warp, and each piece of a long one a block. No sum depends on timing.
//
// Blocks take numbered tasks from a counter, and a task waits until those of the earlier groups are
// done. Running blocks hold all of those, so the grid need not be resident at once. A block reads
// its entries before it waits, which leaves only the rows' states on the path from group to group.

#include <algorithm>

#include "device/elementwise.cuh"
#include "fm/coordinate.hpp"

namespace tare::kernels::fm {
namespace {

constexpr int kColumnThreads = Stage::kThreads;
constexpr int kInFlight = 4;  // States that a thread gathers before it uses the first.

// Apart, so that polling one does not delay the other.
struct Counters {
  alignas(64) unsigned long long taken;
  alignas(64) unsigned long long done;
};

// A block's view of the tasks that are done. All of its threads make each call.
class Gate {
 public:
  __device__ explicit Gate(Counters* counters) : done_(&counters->done) {}

  __device__ void wait_for(Index tasks) {
    if (tasks <= passed_) return;
    passed_ = tasks;
    if (threadIdx.x == 0) {
      while (static_cast<Index>(*static_cast<volatile unsigned long long*>(done_)) < tasks) {
      }
      fence();
    }
    __syncthreads();
  }

  __device__ void finish_task() {
    __syncthreads();
    if (threadIdx.x != 0) return;
    fence();
    atomicAdd(done_, 1);
  }

 private:
  // Orders this block's accesses with those of other blocks. An emulated GPU runs one at a time.
  __device__ static void fence() {
#ifdef __CUDA_ARCH__
    __threadfence();
#endif
  }

  unsigned long long* done_;
  Index passed_ = 0;
};

// A thread's part of a column: the entries begin, begin + Step, ... before `end`, in batches.
template <class Update, int Step>
class ColumnShare {
 public:
  using Moments = typename Update::Moments;
  using Change = typename Update::Change;
  using Factors = typename Update::Factors;

  __device__ ColumnShare(const Panel& job, Index begin, Index end)
      : job_(job), begin_(begin), length_(static_cast<int>(end - begin)) {
    list();
  }

  __device__ Moments sum(const Factors& values) {
    Moments sums;
    for (;; first_ += kBatch, list()) {
      gather();
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        if (rows_[k] >= 0) add(k, values, sums);
      }
      if (first_ + kBatch >= length_) return sums;
    }
  }

  // Goes back from the batch that `sum` left in registers.
  __device__ void apply_summed(const Change& change) {
    for (scatter(change); first_ > 0; scatter(change)) {
      first_ -= kBatch;
      list();
      gather();
    }
  }

  __device__ void apply(const Change& change) {
    for (; first_ < length_; first_ += kBatch, list()) {
      gather();
      scatter(change);
    }
  }

 private:
  static constexpr int kBatch = kInFlight * Step;
  static constexpr int kWidth = Update::kWidth;

  __device__ void list() {
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      const int e = first_ + k * Step;
      rows_[k] = e < length_ ? job_.columns.columns[begin_ + e] : -1;
      xs_[k] = e < length_ ? job_.columns.values[begin_ + e] : 0;
    }
  }

  __device__ Factors& sums_of(std::int32_t row) const {
    return reinterpret_cast<Factors*>(job_.sums.data())[row];
  }

  __device__ void gather() {
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (rows_[k] < 0) continue;
      states_[k] = job_.states[rows_[k]];
      if constexpr (kWidth > 0) sums_[k] = sums_of(rows_[k]);
    }
  }

  __device__ void add(int k, const Factors& values, Moments& sums) const {
    float z[kWidth + 2];
    if constexpr (kWidth > 0) {
#pragma unroll
      for (int t = 0; t < kWidth; ++t) z[t] = Update::slope(sums_[k].at[t], xs_[k], values.at[t]);
    }
    z[Update::kExtra] = Update::extra_slope(xs_[k]);
    z[Update::kError] = states_[k].error;
#pragma unroll
    for (int i = 0; i <= kWidth; ++i) {
      const float weighted = states_[k].weight * z[i];
#pragma unroll
      for (int j = i; j < kWidth + 2; ++j) sums.terms[Moments::place(i, j)] += weighted * z[j];
    }
  }

  __device__ void scatter(const Change& change) {
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (rows_[k] < 0) continue;
      float moved = change.extra * Update::extra_slope(xs_[k]);
      if constexpr (kWidth > 0) {
#pragma unroll
        for (int t = 0; t < kWidth; ++t) {
          moved += change.steps.at[t] * Update::slope(sums_[k].at[t], xs_[k], change.from.at[t]);
          sums_[k].at[t] += change.steps.at[t] * xs_[k];
        }
        if constexpr (Update::kForm != PairForm::fields) sums_of(rows_[k]) = sums_[k];
      }
      job_.states[rows_[k]].error = states_[k].error + moved;
    }
  }

  const Panel& job_;
  Index begin_;
  int length_;
  int first_ = 0;
  std::int32_t rows_[kInFlight];
  float xs_[kInFlight];
  RowState states_[kInFlight] = {};
  Factors sums_[kInFlight];
};

// Task `index` of its stage.
template <class Update>
struct Task {
  using Moments = typename Update::Moments;
  using Change = typename Update::Change;
  using Start = typename Update::Start;

  const Panel& job;
  const Stage& stage;
  Index index;
  Gate& gate;
  Span<Moments> partials;  // For each piece.
  Span<Change> changes;    // For each long column.

  template <int Lanes>
  __device__ void update_whole(Span<const std::int32_t> features) const {
    const int lane = lane_index() % Lanes;
    const Index i = (index * kColumnThreads + threadIdx.x) / Lanes;
    // Lanes past the end stay for the collectives.
    const bool present = i < features.size();
    const std::int32_t feature = features[present ? i : 0];
    const Index begin = job.columns.offsets[feature] + lane;
    const Start old = present ? Update::start(job, feature) : Start{};
    ColumnShare<Update, Lanes> share(job, begin,
                                     present ? job.columns.offsets[feature + 1] : begin);
    gate.wait_for(stage.after);
    const Moments sums = group_sum<Lanes>(share.sum(old.factors));
    if (!present) return;
    const Change change = Update::solve(job, old, sums);
    share.apply_summed(change);
    if (lane == 0) Update::commit(job, feature, change);
  }

  __device__ Index pieces_of(Index column) const {
    return stage.group.piece_bounds[column + 1] - stage.group.piece_bounds[column];
  }

  __device__ void sum_piece() const {
    const Piece piece = stage.group.pieces[index];
    const std::int32_t feature = stage.group.long_columns[piece.owner];
    const bool whole = pieces_of(piece.owner) == 1;
    const Start old = Update::start(job, feature);
    ColumnShare<Update, kColumnThreads> share(job, piece.begin + threadIdx.x, piece.end);
    gate.wait_for(stage.after);
    const Moments sums = block_sum<kColumnThreads>(share.sum(old.factors));
    if (whole) {
      const Change change = Update::solve(job, old, sums);
      share.apply_summed(change);
      if (threadIdx.x == 0) Update::commit(job, feature, change);
    } else if (threadIdx.x == 0) {
      partials[index] = sums;
    }
  }

  __device__ void solve_long_column() const {
    const std::int32_t feature = stage.group.long_columns[index];
    const Index first = stage.group.piece_bounds[index];
    const Index pieces = pieces_of(index);
    const Start old = pieces > 1 ? Update::start(job, feature) : Start{};
    gate.wait_for(stage.after);
    if (pieces == 1) return;
    Moments sums;
    for (Index p = threadIdx.x; p < pieces; p += kColumnThreads) sums = sums + partials[first + p];
    sums = block_sum<kColumnThreads>(sums);
    if (threadIdx.x != 0) return;
    const Change change = changes[index] = Update::solve(job, old, sums);
    Update::commit(job, feature, change);
  }

  __device__ void apply_piece() const {
    const Piece piece = stage.group.pieces[index];
    const bool whole = pieces_of(piece.owner) == 1;
    ColumnShare<Update, kColumnThreads> share(job, piece.begin + threadIdx.x, piece.end);
    gate.wait_for(stage.after);
    if (!whole) share.apply(changes[piece.owner]);
  }
};

// Every task passes the gate before it counts as done. So once n are done, where n is the start of
// a group, they are the first n.
template <class Update>
__global__ void __launch_bounds__(kColumnThreads, Update::kWidth == Panel::kWidest ? 1 : 2)
    update_panel_kernel(const UpdatePanel job, const Stages stages, Counters* counters,
                        Span<typename Update::Moments> partials,
                        Span<typename Update::Change> changes) {
  using Work = Stage::Work;
  __shared__ Index taken;
  Gate gate(counters);
  Index at = 0;
  Index first = 0;
  for (Index end = 0;; gate.finish_task()) {
    if (threadIdx.x == 0) taken = static_cast<Index>(atomicAdd(&counters->taken, 1));
    __syncthreads();
    const Index number = taken;
    if (number >= end) {
      at = count_at_most(stages.task_bounds, number) - 1;
      if (at == stages.list.size()) return;
      first = stages.task_bounds[at];
      end = stages.task_bounds[at + 1];
    }
    const Stage& stage = stages.list[at];
    const Task<Update> task{job.panel, stage, number - first, gate, partials, changes};
    const Work work = stage.work;
    if (work == Work::short_columns) {
      task.template update_whole<Stage::kShortLanes>(stage.group.short_columns);
    } else if (work == Work::medium_columns) {
      task.template update_whole<Stage::kMediumLanes>(stage.group.medium_columns);
    } else if (work == Work::sum_pieces) {
      task.sum_piece();
    } else if (work == Work::solve) {
      task.solve_long_column();
    } else if (work == Work::apply_pieces) {
      task.apply_piece();
    } else if constexpr (Update::kForm == PairForm::fields) {
      gate.wait_for(stage.after);
      const Index begin = task.index * Stage::kFieldRows + threadIdx.x;
      for (Index row = begin; row < begin + Stage::kFieldRows; row += kColumnThreads) {
        if (row < job.rows.rows()) job.start_field<Update::kWidth>(stage.group, row);
      }
    }
  }
}

}  // namespace

void UpdatePanel::on_gpu(Queue& queue) const {
  // Enough to have the next few groups' entries at hand. More would only poll.
  constexpr Index kBlocksAhead = 16;
  const Stages& stages = groups->stages(panel.width > 0 && panel.shape.form == PairForm::fields);
  const Index wanted = std::min(2 * stages.most_at_once + kBlocksAhead, stages.tasks);
  const unsigned blocks = strided_blocks(queue, wanted, 1);
  const Buffer<Counters> counters = zeros<Counters>(queue, 1);
  with_update(panel, [&](auto update) {
    using Update = decltype(update);
    using Moments = typename Update::Moments;
    using Change = typename Update::Change;
    const Buffer<Moments> partials(queue, stages.most_pieces);
    const Buffer<Change> changes(queue, stages.most_pieces);
    launch(queue, update_panel_kernel<Update>, {blocks, kColumnThreads}, *this, stages,
           counters.data(), Span<Moments>(partials), Span<Change>(changes));
  });
}

}  // namespace tare::kernels::fm
