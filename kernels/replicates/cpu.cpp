#include "replicates/replicates.hpp"
#include "runtime/simd.hpp"

namespace tare::kernels {

template <class Body>
void InReplicateLanes<Body>::on_cpu(Queue& queue) const {
  parallel_tasks(queue.threads(), body.tiles.tasks(), [&](Index task, int /*worker*/) {
    with_simd(queue, [&](auto /*lanes*/) {
      const Body local = body;  // Stores cannot alias a local's fields.
      local.template in_lanes<kReplicateLanes>(task, 0);
    });
  });
}

template void InReplicateLanes<SumReplicateTile>::on_cpu(Queue&) const;
template void InReplicateLanes<WriteReplicateTile>::on_cpu(Queue&) const;

}  // namespace tare::kernels
