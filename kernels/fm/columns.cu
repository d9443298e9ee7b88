// One launch updates a coordinate, however many groups it has. A short column gets four lanes, a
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

constexpr int kThreads = Stage::kThreads;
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
template <Role Kind, int Step>
class ColumnShare {
 public:
  __device__ ColumnShare(const Coordinate& job, Index begin, Index end)
      : job_(job), begin_(begin), length_(static_cast<int>(end - begin)) {
    list();
  }

  __device__ Moments<Kind> sum(float value) {
    Moments<Kind> sums;
    for (;; first_ += kBatch, list()) {
      gather();
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        if (rows_[k] >= 0) Coordinate::add<Kind>(states_[k], xs_[k], value, sums);
      }
      if (first_ + kBatch >= length_) return sums;
    }
  }

  // Goes back from the batch that `sum` left in registers.
  __device__ void apply_summed(Change change) {
    for (scatter(change); first_ > 0; scatter(change)) {
      first_ -= kBatch;
      list();
      gather();
    }
  }

  __device__ void apply(Change change) {
    for (; first_ < length_; first_ += kBatch, list()) {
      gather();
      scatter(change);
    }
  }

 private:
  static constexpr int kBatch = kInFlight * Step;

  __device__ void list() {
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      const int e = first_ + k * Step;
      rows_[k] = e < length_ ? job_.columns.columns[begin_ + e] : -1;
      xs_[k] = e < length_ ? job_.columns.values[begin_ + e] : 0;
    }
  }

  __device__ void gather() {
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (rows_[k] >= 0) states_[k] = job_.states[rows_[k]];
    }
  }

  __device__ void scatter(Change change) {
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (rows_[k] < 0) continue;
      job_.states[rows_[k]] = Coordinate::changed<Kind>(states_[k], xs_[k], change);
    }
  }

  const Coordinate& job_;
  Index begin_;
  int length_;
  int first_ = 0;
  std::int32_t rows_[kInFlight];
  float xs_[kInFlight];
  RowState states_[kInFlight] = {};
};

// Task `index` of its stage.
template <Role Kind>
struct Task {
  const Coordinate& job;
  const Stage& stage;
  Index index;
  Gate& gate;
  Span<Moments<Kind>> partials;  // For each piece.
  Span<Change> changes;          // For each long column.

  template <int Lanes>
  __device__ void update_whole(Span<const std::int32_t> features) const {
    const int lane = lane_index() % Lanes;
    const Index i = (index * kThreads + threadIdx.x) / Lanes;
    // Lanes past the end stay for the collectives.
    const bool present = i < features.size();
    const std::int32_t feature = features[present ? i : 0];
    const Index begin = job.columns.offsets[feature] + lane;
    const Parameter old = present ? job.parameter(feature) : Parameter{};
    ColumnShare<Kind, Lanes> share(job, begin, present ? job.columns.offsets[feature + 1] : begin);
    gate.wait_for(stage.after);
    const Moments<Kind> sums = group_sum<Lanes>(share.sum(old.value));
    if (!present) return;
    const Change change = job.solve<Kind>(old, sums);
    share.apply_summed(change);
    if (lane == 0) job.values(feature, 0) = change.from + change.step;
  }

  __device__ Index pieces_of(Index column) const {
    return stage.group.piece_bounds[column + 1] - stage.group.piece_bounds[column];
  }

  __device__ void sum_piece() const {
    const Piece piece = stage.group.pieces[index];
    const std::int32_t feature = stage.group.long_columns[piece.owner];
    const bool whole = pieces_of(piece.owner) == 1;
    const Parameter old = job.parameter(feature);
    ColumnShare<Kind, kThreads> share(job, piece.begin + threadIdx.x, piece.end);
    gate.wait_for(stage.after);
    const Moments<Kind> sums = block_sum<kThreads>(share.sum(old.value));
    if (whole) {
      const Change change = job.solve<Kind>(old, sums);
      share.apply_summed(change);
      if (threadIdx.x == 0) job.values(feature, 0) = change.from + change.step;
    } else if (threadIdx.x == 0) {
      partials[index] = sums;
    }
  }

  __device__ void solve_long_column() const {
    const std::int32_t feature = stage.group.long_columns[index];
    const Index first = stage.group.piece_bounds[index];
    const Index pieces = pieces_of(index);
    const Parameter old = pieces > 1 ? job.parameter(feature) : Parameter{};
    gate.wait_for(stage.after);
    if (pieces == 1) return;
    Moments<Kind> sums;
    for (Index p = threadIdx.x; p < pieces; p += kThreads) sums = sums + partials[first + p];
    sums = block_sum<kThreads>(sums);
    if (threadIdx.x != 0) return;
    const Change change = changes[index] = job.solve<Kind>(old, sums);
    job.values(feature, 0) = change.from + change.step;
  }

  __device__ void apply_piece() const {
    const Piece piece = stage.group.pieces[index];
    const bool whole = pieces_of(piece.owner) == 1;
    ColumnShare<Kind, kThreads> share(job, piece.begin + threadIdx.x, piece.end);
    gate.wait_for(stage.after);
    if (!whole) share.apply(changes[piece.owner]);
  }
};

// Every task passes the gate before it counts as done. So once n are done, where n is the start of
// a group, they are the first n.
template <Role Kind>
__global__ void __launch_bounds__(kThreads, Kind == Role::diagonal ? 2 : 3)
    update_coordinate_kernel(const UpdateCoordinate job, const Stages stages, Counters* counters,
                             Span<Moments<Kind>> partials, Span<Change> changes) {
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
    const Task<Kind> task{job.coordinate, stage, number - first, gate, partials, changes};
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
    } else if constexpr (Kind == Role::fields) {
      gate.wait_for(stage.after);
      const Index begin = task.index * Stage::kFieldRows + threadIdx.x;
      for (Index row = begin; row < begin + Stage::kFieldRows; row += kThreads) {
        if (row < job.rows.rows()) job.start_field(stage.group.field, row);
      }
    }
  }
}

}  // namespace

void UpdateCoordinate::on_gpu(Queue& queue) const {
  // Enough to have the next few groups' entries at hand. More would only poll.
  constexpr Index kBlocksAhead = 16;
  const Stages& stages = groups->stages(role);
  const Index wanted = std::min(2 * stages.most_at_once + kBlocksAhead, stages.tasks);
  const unsigned blocks = strided_blocks(queue, wanted, 1);
  const Buffer<Counters> counters = zeros<Counters>(queue, 1);
  const Buffer<Change> changes(queue, stages.most_pieces);
  with_role(role, [&](auto kind) {
    constexpr Role kKind = decltype(kind)::value;
    const Buffer<Moments<kKind>> partials(queue, stages.most_pieces);
    launch(queue, update_coordinate_kernel<kKind>, {blocks, kThreads}, *this, stages,
           counters.data(), Span<Moments<kKind>>(partials), Span<Change>(changes));
  });
}

}  // namespace tare::kernels::fm
