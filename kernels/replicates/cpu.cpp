#include "replicates/replicates.hpp"
#include "runtime/simd.hpp"

namespace tare::kernels {
namespace {

template <int Width>
struct VectorLanes {
  using Pack = Floats<Width>;
  using Integers = Vector<std::int32_t, Width>;
  static constexpr int kWidth = Width;
  static constexpr int kPacks = kReplicateLanes / Width;

  static Pack widen(const std::uint8_t* counts) {
    Integers wide;
    for (int lane = 0; lane < Width; ++lane) wide[lane] = counts[lane];
    return __builtin_convertvector(wide, Pack);
  }
  static Integers lane_numbers() {
    Integers numbers;
    for (int lane = 0; lane < Width; ++lane) numbers[lane] = lane;
    return numbers;
  }
};

}  // namespace

template <class Body>
void InReplicateLanes<Body>::on_cpu(Queue& queue) const {
  parallel_tasks(queue.threads(), body.tasks(), [&](Index task, int /*worker*/) {
    with_simd(queue, [&](auto lanes) {
      const Body local = body;  // Stores cannot alias a local's fields.
      local.template in_lanes<VectorLanes<lanes>>(task, 0);
    });
  });
}

template void InReplicateLanes<SumReplicateTile>::on_cpu(Queue&) const;
template void InReplicateLanes<DrawClusters>::on_cpu(Queue&) const;
template void InReplicateLanes<WriteReplicateTile>::on_cpu(Queue&) const;

}  // namespace tare::kernels
