#include "als/descent.hpp"

#include "als/descend_row.hpp"
#include "runtime/simd.hpp"

namespace tare::kernels {
namespace {

struct LoneThread {
  static constexpr int kThreads = 1;
  static int thread() { return 0; }
  static void synchronise() {}
  template <class T>
  static T sum(const T& value) {
    return value;
  }
};

}  // namespace

void DescendRows::on_cpu(Queue& queue) const {
  constexpr Index kRowsPerTask = 16;
  const Buffer<float> slopes(queue, problems.entries.columns.size());
  parallel_ranges(queue.threads(), problems.entries.rows(), kRowsPerTask,
                  [&](Index begin, Index end) {
                    with_simd(queue, [&](auto /*lanes*/) {
                      for (Index row = begin; row < end; ++row)
                        RowDescent<LoneThread>(problems, row, slopes).run();
                    });
                  });
}

}  // namespace tare::kernels
