// ALS and Gibbs sampling on the CPU. A vector holds the columns of a panel.

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "fm/coordinate.hpp"
#include "runtime/simd.hpp"

namespace tare::kernels::fm {
namespace {

// Waking a thread costs about as much as this many entries.
constexpr Index kPanelEntriesPerTask = 1 << 13;

// The passes down the columns of one panel. `Widest` is the processor's floats per vector.
template <class Update, int Widest>
class ColumnPasses {
 public:
  using Moments = Update::Moments;
  using Change = Update::Change;

  explicit ColumnPasses(const Panel& panel)
      : panel_(panel), last_entry_(panel.columns.columns.size() - 1) {}

  void update(std::int32_t feature) const {
    const Index begin = panel_.columns.offsets[feature];
    const Index end = panel_.columns.offsets[feature + 1];
    const Moments sums = sum(feature, begin, end);
    const Change change = Update::solve(panel_, Update::start(panel_, feature), sums);
    apply(begin, end, change);
    Update::commit(panel_, feature, change);
  }

  // The terms go through a tile, since a load spreads a float over a vector for free.
  Moments sum(std::int32_t feature, Index begin, Index end) const {
    Part products[kWidth + 2][std::max(kParts, 1)] = {};
    float squares = 0;
    float pull = 0;
    for (Index first = begin; first < end; first += kTileEntries) {
      const Index count = std::min(kTileEntries, end - first);
      Terms tile[kTileEntries];
      gather(panel_.factors(feature), first, count, tile);
      for (const Terms& entry : std::span(tile, count)) {
        const float weighted_extra = entry.weight * entry.z[Update::kExtra];
        squares += weighted_extra * entry.z[Update::kExtra];
        pull += weighted_extra * entry.z[Update::kError];
        TARE_UNROLLED
        for (int p = 0; p < kParts; ++p) {
          const Part weighted = entry.weight * load<kLanes>(entry.z + p * kLanes);
          TARE_UNROLLED
          for (int j = p * kLanes; j < kWidth + 2; ++j) products[j][p] += weighted * entry.z[j];
        }
      }
    }
    // What a vector holds past the diagonal is overwritten by the next column.
    Moments sums;
    TARE_UNROLLED
    for (int j = 0; j < kWidth + 2; ++j) {
      TARE_UNROLLED
      for (int p = 0; p < kParts; ++p) {
        if (p * kLanes <= j) store(sums.terms + Moments::place(p * kLanes, j), products[j][p]);
      }
    }
    sums.terms[Moments::place(Update::kExtra, Update::kExtra)] = squares;
    sums.terms[Moments::place(Update::kExtra, Update::kError)] = pull;
    return sums;
  }

  void apply(Index begin, Index end, const Change change) const {
    const Panel job = panel_;
    for (Index e = begin; e < end; ++e) {
      const Index row = job.columns.columns[e];
      const float x = job.columns.values[e];
      float moved = change.extra * Update::extra_slope(x);
      if constexpr (kWidth > 0) {
        Part terms{};
        TARE_UNROLLED
        for (int t = 0; t < kWidth; t += kLanes) {
          const Part sum = load<kLanes>(&job.sums[row * kWidth + t]);
          const Part steps = load<kLanes>(change.steps.at + t);
          const Part term = steps * Update::slope(sum, x, load<kLanes>(change.from.at + t));
          terms = t == 0 ? term : terms + term;
          if (Update::kForm != PairForm::fields)
            store(&job.sums[row * kWidth + t], sum + x * steps);
        }
        moved += sum_of_lanes<kLanes>(terms);
      }
      job.states[row].error += moved;
    }
  }

 private:
  static constexpr int kWidth = Update::kWidth;
  static constexpr int kLanes = std::clamp(kWidth, 4, Widest);
  static constexpr int kParts = kWidth / kLanes;
  static constexpr Index kTileEntries = 128;
  static constexpr Index kEntriesAhead = 32;
  using Part = Floats<kLanes>;

  struct alignas(sizeof(Part)) Terms {
    float z[kWidth + 2];
    float weight;
  };

  void gather(const float* values, Index first, Index count, Terms* __restrict tile) const {
    const Panel job = panel_;
    for (Index i = 0; i < count; ++i) {
      const Index ahead = job.columns.columns[std::min(first + i + kEntriesAhead, last_entry_)];
      __builtin_prefetch(&job.states[ahead]);
      if (kWidth > 0) __builtin_prefetch(&job.sums[ahead * kWidth]);
      const Index row = job.columns.columns[first + i];
      const float x = job.columns.values[first + i];
      TARE_UNROLLED
      for (int t = 0; t < kWidth; t += kLanes) {
        store(tile[i].z + t, Update::slope(load<kLanes>(&job.sums[row * kWidth + t]), x,
                                           load<kLanes>(values + t)));
      }
      tile[i].z[Update::kExtra] = Update::extra_slope(x);
      tile[i].z[Update::kError] = job.states[row].error;
      tile[i].weight = job.states[row].weight;
    }
  }

  const Panel panel_;
  const Index last_entry_;
};

// Calls `body(passes, i)` for each i in [0, count), where all of them read about `entries` entries.
template <class Update, class Body>
void with_passes(Queue& queue, const Panel& panel, Index count, Index entries, const Body& body) {
  const Index tasks = ceil_div(std::max<Index>(entries, 1), kPanelEntriesPerTask);
  const Index grain = std::max<Index>(1, count / tasks);
  parallel_ranges(queue.threads(), count, grain, [&](Index first, Index last) {
    with_simd(queue, [&](auto lanes) {
      const ColumnPasses<Update, lanes> passes(panel);
      for (Index i = first; i < last; ++i) body(passes, i);
    });
  });
}

template <class Update>
void update_whole_columns(Queue& queue, const Panel& panel, const ColumnGroup& group) {
  const Index shorts = group.short_columns.size();
  const auto update = [&](const auto& passes, Index i) {
    passes.update(i < shorts ? group.short_columns[i] : group.medium_columns[i - shorts]);
  };
  with_passes<Update>(queue, panel, shorts + group.medium_columns.size(), group.whole_entries,
                      update);
}

template <class Update>
void update_long_columns(Queue& queue, const Panel& panel, const ColumnGroup& group) {
  const Index pieces = group.pieces.size();
  const Index entries = pieces * ColumnGroup::kPieceEntries;
  std::vector<typename Update::Moments> partials(pieces);
  with_passes<Update>(queue, panel, pieces, entries, [&](const auto& passes, Index p) {
    const Piece& piece = group.pieces[p];
    partials[p] = passes.sum(group.long_columns[piece.owner], piece.begin, piece.end);
  });
  std::vector<typename Update::Change> changes(group.long_columns.size());
  for (Index i = 0; i < group.long_columns.size(); ++i) {
    typename Update::Moments sums;
    for (Index p = group.piece_bounds[i]; p < group.piece_bounds[i + 1]; ++p) {
      sums = sums + partials[p];
    }
    changes[i] = Update::solve(panel, Update::start(panel, group.long_columns[i]), sums);
    Update::commit(panel, group.long_columns[i], changes[i]);
  }
  // Backwards, since the last pieces' rows are still in the cache.
  with_passes<Update>(queue, panel, pieces, entries, [&](const auto& passes, Index p) {
    const Piece& piece = group.pieces[pieces - 1 - p];
    passes.apply(piece.begin, piece.end, changes[piece.owner]);
  });
}

}  // namespace

void UpdatePanel::on_cpu(Queue& queue) const {
  with_update(panel, [&]<class Update>(Update /*type*/) {
    [[maybe_unused]] Index field = -1;
    for (const ColumnGroup& group : groups->groups()) {
      if constexpr (Update::kForm == PairForm::fields) {
        const Index count = std::exchange(field, group.field) != group.field ? rows.rows() : 0;
        parallel_ranges(queue.threads(), count, kElementsPerTask, [&](Index begin, Index end) {
          const UpdatePanel job = *this;
          for (Index row = begin; row < end; ++row) job.start_field<Update::kWidth>(group, row);
        });
      }
      update_whole_columns<Update>(queue, panel, group);
      update_long_columns<Update>(queue, panel, group);
    }
  });
}

}  // namespace tare::kernels::fm
