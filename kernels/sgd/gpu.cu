// A group of lanes takes one run at a time, with four columns of each factor in every lane. It
// holds the user's row in registers through the run, so a visit moves only the item's row through
// L2.

#include <algorithm>

#include "device/elementwise.cuh"
#include "device/shared_rows.cuh"
#include "sgd/sgd.hpp"

namespace tare::kernels {
namespace {

constexpr int kSgdThreads = 128;

// As many as leave each thread the registers that it needs.
template <bool Wide>
constexpr int kBlocksPerMultiprocessor = Wide ? 4 : 8;

__device__ float4 change(const Move& move, float4 own, float4 other) {
  return {move.change(own.x, other.x), move.change(own.y, other.y), move.change(own.z, other.z),
          move.change(own.w, other.w)};
}

// All that a visit needs besides the rows.
struct Plan {
  std::int32_t item;
  float curvature;
  float pull;
  float user_shrink;
  float item_shrink;
  float user_bias_shrink;
  float item_bias_shrink;
};

__device__ Plan plan_of(const SgdSweep& job, const Sample& sample, float weight) {
  const Decay user = job.users.decays[sample.user];
  const Decay item = job.items.decays[sample.item];
  return {sample.item,
          sample.curvature,
          sample.pull,
          Move::shrink_of(job.step, weight * user.factor),
          Move::shrink_of(job.step, weight * item.factor),
          Move::shrink_of(job.bias_step, weight * user.bias),
          Move::shrink_of(job.bias_step, weight * item.bias)};
}

// The plan of lane `source` in the group.
template <int Lanes, bool Biased>
__device__ Plan plan_from(const Plan& own, int source) {
  const auto theirs = [&](auto value) { return __shfl_sync(kAllLanes, value, source, Lanes); };
  return {theirs(own.item),
          theirs(own.curvature),
          theirs(own.pull),
          theirs(own.user_shrink),
          theirs(own.item_shrink),
          Biased ? theirs(own.user_bias_shrink) : 0,
          Biased ? theirs(own.item_bias_shrink) : 0};
}

// One user's visits. Only a `Wide` row has more than one slice. The others are not held, and are
// read a second time for the update.
template <int Lanes, bool Wide, bool Biased>
class HeldUser {
 public:
  /// A group that is not `active` changes nothing.
  __device__ HeldUser(const SgdSweep& job, std::int32_t user, bool active)
      : job_(job),
        user_(user),
        width_(active ? static_cast<int>(job.users.factors.columns) : 0),
        writes_biases_(Biased && active && threadIdx.x % Lanes == 0),
        as_read_(slice(job.users).read(user)),
        bias_as_read_(Biased ? __ldcg(&job.users.biases[user]) : 0) {}

  /// A warp collective.
  __device__ void visit(const Plan& plan) {
    const std::int32_t item = plan.item;
    const float4 y = slice(job_.items).read(item);
    const float item_bias = Biased ? __ldcg(&job_.items.biases[item]) : 0;
    const float4 x = as_read_ + moved_;
    const float bias = bias_as_read_ + bias_moved_;

    float product = dot(x, y);
    for (int first = kSlice; Wide && first < width_; first += kSlice) {
      product += dot(slice(job_.users, first).read(user_), slice(job_.items, first).read(item));
    }
    const float score = group_sum<Lanes>(product) + (Biased ? bias + item_bias : 0);
    const float descent = plan.pull - plan.curvature * score;

    const Move user_move{job_.step * descent, plan.user_shrink};
    const Move item_move{job_.step * descent, plan.item_shrink};
    slice(job_.items).add(item, change(item_move, y, x));
    add_scaled(user_move.along, y, moved_);
    add_scaled(-user_move.shrink, x, moved_);
    for (int first = kSlice; Wide && first < width_; first += kSlice) {
      const float4 user_part = slice(job_.users, first).read(user_);
      const float4 item_part = slice(job_.items, first).read(item);
      slice(job_.users, first).add(user_, change(user_move, user_part, item_part));
      slice(job_.items, first).add(item, change(item_move, item_part, user_part));
    }
    if constexpr (Biased) {
      const float along = job_.bias_step * descent;
      bias_moved_ += Move{along, plan.user_bias_shrink}.change(bias, 1);
      const float moved = Move{along, plan.item_bias_shrink}.change(item_bias, 1);
      if (writes_biases_) atomicAdd(&job_.items.biases[item], moved);
    }
  }

  __device__ void write_back() const {
    slice(job_.users).add(user_, moved_);
    if (writes_biases_) atomicAdd(&job_.users.biases[user_], bias_moved_);
  }

 private:
  static constexpr int kSlice = 4 * Lanes;

  __device__ LaneColumns<Lanes> slice(const SgdSide& side, int first = 0) const {
    return {side.factors, first, width_};
  }

  const SgdSweep& job_;
  std::int32_t user_;
  int width_;
  bool writes_biases_;
  float4 as_read_;
  float bias_as_read_;
  float4 moved_ = {};
  float bias_moved_ = 0;
};

template <int Lanes, bool Wide, bool Biased>
__global__ void __launch_bounds__(kSgdThreads, kBlocksPerMultiprocessor<Wide>)
    sgd_kernel(const SgdSweep job, int groups) {
  static_assert(Lanes >= SgdSweep::kLongestRun);
  using User = HeldUser<Lanes, Wide, Biased>;
  const auto group = static_cast<int>(global_thread() / Lanes);
  // Whole warps go round together, since the sum is a warp collective.
  const int place_in_warp = lane_index() / Lanes;
  if (group - place_in_warp >= groups) return;
  const int length = job.run_length;
  const Index step = Index{groups} * length;
  const auto has_turn = [&](Index first) { return group < groups && first < job.samples.size(); };
  // Lane v plans visit v of a run, from a sample that it loads a turn ahead.
  const int own = std::min(lane_index() % Lanes, length - 1);
  const auto sample_at = [&](Index first) {
    return has_turn(first) ? job.samples[first + own] : Sample{};
  };
  Index first = Index{group} * length;
  for (Sample next = sample_at(first); first - place_in_warp * length < job.samples.size();
       first += step) {
    const Sample sample = next;
    next = sample_at(first + step);
    User user(job, sample.user, has_turn(first));
    const Plan plan = plan_of(job, sample, Biased ? sample.curvature : sample.pull);
#pragma unroll 1
    for (int v = 0; v < length; ++v) user.visit(plan_from<Lanes, Biased>(plan, v));
    user.write_back();
#pragma unroll 1
    for (int cell = 0; !Biased && cell < job.cells_per_sample; ++cell) {
      const Sample drawn = job.random_visit(first, cell).sample;
      User drawn_user(job, drawn.user, has_turn(first));
      drawn_user.visit(plan_of(job, drawn, job.cell_weight));
      drawn_user.write_back();
    }
  }
}

template <int Lanes, bool Wide = false>
void launch_sweep(Queue& queue, const SgdSweep& job) {
  constexpr Index kGroupsPerBlock = kSgdThreads / Lanes;
  const Index resident =
      kGroupsPerBlock * kBlocksPerMultiprocessor<Wide> * queue.gpu().multiprocessors;
  const Index groups =
      std::min({resident, job.most_in_flight, job.samples.size() / job.run_length});
  const auto blocks = static_cast<unsigned>(ceil_div(groups, kGroupsPerBlock));
  launch(queue, job.biased() ? sgd_kernel<Lanes, Wide, true> : sgd_kernel<Lanes, Wide, false>,
         {blocks, kSgdThreads}, job, static_cast<int>(groups));
}

}  // namespace

void SgdSweep::on_gpu(Queue& queue) const {
  if (samples.empty()) return;
  const Index rank = users.factors.columns;
  if (rank <= 32) return launch_sweep<8>(queue, *this);
  if (rank <= 64) return launch_sweep<16>(queue, *this);
  if (rank <= 128) return launch_sweep<kWarpSize>(queue, *this);
  launch_sweep<kWarpSize, true>(queue, *this);
}

template struct GpuForEach<CountParts>;
template struct GpuForEach<CountRuns>;
template struct GpuForEach<DrawKeys>;
template struct GpuForEach<WriteSamples>;
template struct GpuForEach<SpreadPenalties>;

}  // namespace tare::kernels
