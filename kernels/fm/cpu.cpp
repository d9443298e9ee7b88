#include <algorithm>

#include "fm/row.hpp"
#include "runtime/dots.hpp"
#include "runtime/simd.hpp"

namespace tare::kernels::fm {
namespace {

// Waking a thread costs about as much as this many entries.
constexpr Index kEntriesPerTask = 1 << 15;

// How many of `count` rows or columns make a task.
Index task_size(Index count, Index entries) {
  return std::max<Index>(1, count / ceil_div(std::max<Index>(entries, 1), kEntriesPerTask));
}

// Calls `body` with a null pointer to the type of row that has the widest packs that fit.
template <class Body>
void with_row_type(const Queue& queue, const MachineShape& shape, const Body& body) {
  with_simd(queue, [&](auto lanes) {
    constexpr int kWide = std::min<int>(lanes, 8);
    const auto pick = [&]<int Width>() {
      if (shape.form == PairForm::fields) {
        body(static_cast<MachineRow<Width, true, PlainAccess>*>(nullptr));
      } else {
        body(static_cast<MachineRow<Width, false, PlainAccess>*>(nullptr));
      }
    };
    if (shape.stride() % kWide == 0) return pick.template operator()<kWide>();
    pick.template operator()<MachineShape::kPadding>();
  });
}

// A row's addresses come in a chain: its offset, its entries, their parameters. Each link is asked
// for this many rows before the next is.
constexpr Index kRowsAhead = 4;

// Left as functions, GCC finds that these have no effect and drops the calls.
[[gnu::always_inline]] inline void prefetch_parameters(const MachineShape& shape,
                                                       const float* parameters,
                                                       std::int32_t feature) {
  prefetch_floats(parameters + shape.factor(feature), shape.stride());
  prefetch_floats(parameters + shape.linear(feature), 1);
}

[[gnu::always_inline]] inline void prefetch_steps_after(const AdaGradSteps& job, Index step) {
  const SparseSpan& rows = job.rows;
  const Index far = job.order[step + 3 * kRowsAhead];
  __builtin_prefetch(&rows.offsets[far]);
  __builtin_prefetch(&job.labels.labels[far]);
  if (!job.labels.weights.empty()) __builtin_prefetch(&job.labels.weights[far]);

  const Index first_entry = rows.offsets[job.order[step + 2 * kRowsAhead]];
  __builtin_prefetch(rows.columns.data() + first_entry);
  __builtin_prefetch(rows.values.data() + first_entry);

  const Index near = job.order[step + kRowsAhead];
  for (Index e = rows.offsets[near]; e < rows.offsets[near + 1]; ++e) {
    prefetch_parameters(job.shape, job.parameters.data(), rows.columns[e]);
    prefetch_parameters(job.shape, job.squares.data(), rows.columns[e]);
    __builtin_prefetch(&job.decays[rows.columns[e]]);
  }
}

// `MachineRow::partial_score` without the field mask, in vectors. On so few entries the compiler
// finds none by itself.
template <int Lanes>
float unmasked_score(const ScoreRows& job, Index begin, Index end) {
  const MachineShape& shape = job.shape;
  Floats<Lanes> pairs{};
  for (Index column = 0; column < shape.stride(); column += Lanes) {
    Floats<Lanes> sum{};
    Floats<Lanes> products{};
    for (Index e = begin; e < end; ++e) {
      const float* factor = &job.parameters[shape.factor(job.rows.columns[e]) + column];
      const Floats<Lanes> term = job.rows.values[e] * load<Lanes>(factor);
      products += term * sum;
      sum += term;
    }
    pairs += shape.form == PairForm::diagonal ? sum * sum : products;
  }
  float score = sum_of_lanes<Lanes>(pairs);
  for (Index e = begin; e < end; ++e) {
    score += job.rows.values[e] * job.parameters[shape.linear(job.rows.columns[e])];
  }
  return score;
}

template <class Score>
void score_range(const ScoreRows& job, Index begin, Index end, const Score& score) {
  constexpr Index kCachedFloats = 1 << 16;
  const SparseSpan& rows = job.rows;
  const bool cached = job.shape.size() <= kCachedFloats;
  const float bias = job.parameters[job.shape.bias()];
  for (Index r = begin; r < end; ++r) {
    const Index ahead = std::min(r + kRowsAhead, end - 1);
    for (Index e = rows.offsets[ahead]; !cached && e < rows.offsets[ahead + 1]; ++e) {
      prefetch_parameters(job.shape, job.parameters.data(), rows.columns[e]);
    }
    job.scores[r] = bias + score(rows.offsets[r], rows.offsets[r + 1]);
  }
}

}  // namespace

void ScoreRows::on_cpu(Queue& queue) const {
  const Index grain = task_size(scores.size(), rows.values.size());
  parallel_ranges(queue.threads(), scores.size(), grain, [&](Index begin, Index end) {
    with_row_type(
        queue, shape,
        [&]<int Width, bool Masked>(MachineRow<Width, Masked, PlainAccess>* /*type*/) {
          const ScoreRows job = *this;
          score_range(job, begin, end, [&](Index first, Index last) {
            if constexpr (Masked) {
              using Row = MachineRow<Width, true, PlainAccess>;
              return Row{job.rows, job.shape, job.parameters.data(), first, last}.partial_score();
            } else {
              return unmasked_score<Width>(job, first, last);
            }
          });
        });
  });
}

void AdaGradSteps::on_cpu(Queue& queue) const {
  const auto threads = static_cast<int>(std::min<Index>(queue.threads(), rows_at_once));
  const Index grain = task_size(order.rows, rows.values.size());
  parallel_ranges(threads, last - first, grain, [&](Index begin, Index end) {
    with_row_type(queue, shape, [&]<class Row>(Row* /*type*/) {
      for (Index step = first + begin; step < first + end; ++step) {
        prefetch_steps_after(*this, step);
        const Index r = order[step];
        const Row row{rows, shape, parameters.data(), rows.offsets[r], rows.offsets[r + 1]};
        const float score = parameters[shape.bias()] + row.partial_score();
        row.step(*this, static_cast<float>(labels.at(r, score).slope));
      }
    });
  });
}

}  // namespace tare::kernels::fm
