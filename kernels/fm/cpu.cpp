#include <algorithm>
#include <utility>
#include <vector>

#include "fm/coordinate.hpp"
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

template <Role Kind>
Moments<Kind> sum_entries(const Coordinate& job, Index begin, Index end, float value) {
  Moments<Kind> sums;
  for (Index e = begin; e < end; ++e) {
    Coordinate::add<Kind>(job.states[job.columns.columns[e]], job.columns.values[e], value, sums);
  }
  return sums;
}

template <Role Kind>
void change_rows(const Coordinate& job, Index begin, Index end, Change change) {
  for (Index e = begin; e < end; ++e) {
    RowState& row = job.states[job.columns.columns[e]];
    row = Coordinate::changed<Kind>(row, job.columns.values[e], change);
  }
}

template <Role Kind>
void update_whole_columns(Queue& queue, const Coordinate& shared, const ColumnGroup& group) {
  const Index shorts = group.short_columns.size();
  const Index count = shorts + group.medium_columns.size();
  const Index grain = task_size(count, group.whole_entries);
  parallel_ranges(queue.threads(), count, grain, [&](Index first, Index last) {
    with_simd(queue, [&](auto /*lanes*/) {
      const Coordinate job = shared;
      for (Index i = first; i < last; ++i) {
        const std::int32_t feature =
            i < shorts ? group.short_columns[i] : group.medium_columns[i - shorts];
        const Index begin = job.columns.offsets[feature];
        const Index end = job.columns.offsets[feature + 1];
        const Parameter old = job.parameter(feature);
        const Change change = job.solve<Kind>(old, sum_entries<Kind>(job, begin, end, old.value));
        change_rows<Kind>(job, begin, end, change);
        job.values(feature, 0) += change.step;
      }
    });
  });
}

template <Role Kind>
void update_long_columns(Queue& queue, const Coordinate& shared, const ColumnGroup& group) {
  const auto for_pieces = [&](const auto& body) {
    constexpr Index kGrain = kEntriesPerTask / ColumnGroup::kPieceEntries;
    parallel_ranges(queue.threads(), group.pieces.size(), kGrain, [&](Index first, Index last) {
      with_simd(queue, [&](auto /*lanes*/) {
        const Coordinate job = shared;
        for (Index p = first; p < last; ++p) body(job, p, group.pieces[p]);
      });
    });
  };
  std::vector<Moments<Kind>> partials(group.pieces.size());
  for_pieces([&](const Coordinate& job, Index p, const Piece& piece) {
    const float value = job.values(group.long_columns[piece.owner], 0);
    partials[p] = sum_entries<Kind>(job, piece.begin, piece.end, value);
  });
  std::vector<Change> changes(group.long_columns.size());
  for (Index i = 0; i < group.long_columns.size(); ++i) {
    Moments<Kind> sums;
    for (Index p = group.piece_bounds[i]; p < group.piece_bounds[i + 1]; ++p) {
      sums = sums + partials[p];
    }
    changes[i] = shared.solve<Kind>(shared.parameter(group.long_columns[i]), sums);
    shared.values(group.long_columns[i], 0) += changes[i].step;
  }
  for_pieces([&](const Coordinate& job, Index /*p*/, const Piece& piece) {
    change_rows<Kind>(job, piece.begin, piece.end, changes[piece.owner]);
  });
}

}  // namespace

void ScoreRows::on_cpu(Queue& queue) const {
  const Index grain = task_size(scores.size(), rows.values.size());
  parallel_ranges(queue.threads(), scores.size(), grain, [&](Index begin, Index end) {
    with_row_type(queue, shape, [&]<class Row>(Row* /*type*/) {
      for (Index r = begin; r < end; ++r) {
        const Index ahead = std::min(r + kRowsAhead, end - 1);
        for (Index e = rows.offsets[ahead]; e < rows.offsets[ahead + 1]; ++e) {
          prefetch_parameters(shape, parameters.data(), rows.columns[e]);
        }
        const Row row{rows, shape, parameters.data(), rows.offsets[r], rows.offsets[r + 1]};
        scores[r] = parameters[shape.bias()] + row.partial_score();
      }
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

void UpdateCoordinate::on_cpu(Queue& queue) const {
  Index field = -1;
  for (const ColumnGroup& group : groups->groups()) {
    if (role == Role::fields && std::exchange(field, group.field) != group.field) {
      parallel_ranges(queue.threads(), rows.rows(), kElementsPerTask, [&](Index begin, Index end) {
        const UpdateCoordinate job = *this;
        for (Index row = begin; row < end; ++row) job.start_field(field, row);
      });
    }
    with_role(role, [&](auto kind) {
      update_whole_columns<kind>(queue, coordinate, group);
      update_long_columns<kind>(queue, coordinate, group);
    });
  }
}

}  // namespace tare::kernels::fm
