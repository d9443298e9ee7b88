#include "models/embeddings/count_matrix.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "tare/embeddings.hpp"

#include "core/arrays.hpp"
#include "data/device_matrix.hpp"
#include "dense/dense.hpp"
#include "models/embeddings/text_stream.hpp"
#include "parallel/team.hpp"

namespace tare {
namespace detail {
namespace {

using kernels::CountCoding;
using kernels::Terms;

/// The finest unit in which any sum up to `total` fits 63 bits.
CountCoding coding_for(std::int32_t words, double total) {
  return {words, static_cast<int>(std::bit_width(static_cast<std::uint32_t>(words - 1))),
          std::ldexp(1.0, std::ilogb(total) - 61)};
}

/// Sums `size` terms, which `list` writes, by cell.
template <class List>
CountMatrix sum_terms(Queue& queue, const CountCoding& coding, Index size, const List& list) {
  const Buffer<std::uint64_t> keys(queue, size);
  Buffer<Index> units(queue, size);
  const Terms terms{coding, keys, units};
  list(terms);
  const Buffer<kernels::Position> order =
      sort_rows(queue, keys, static_cast<int>(std::bit_width(coding.no_key())), "counts");

  const Buffer<Index> earlier_units = kernels::zeros<Index>(queue, size + 1);
  const Buffer<Index> earlier_runs = kernels::zeros<Index>(queue, size + 1);
  for_each(queue, size, kernels::MarkRuns{terms, order, earlier_units, earlier_runs});
  units = {};
  run(queue, kernels::ExclusiveScan{earlier_units});
  run(queue, kernels::ExclusiveScan{earlier_runs});
  const Index entries = download_one(queue, earlier_runs, size);
  CountMatrix sums{coding, {queue, entries}, {queue, entries + 1}};
  for_each(queue, size,
           kernels::WriteRuns{keys, earlier_units, earlier_runs, sums.keys, sums.before});
  copy(queue, earlier_units.subspan(size, 1), sums.before.subspan(entries, 1));
  return sums;
}

Index entries_of(const std::vector<CountMatrix>& parts) {
  Index entries = 0;
  for (const CountMatrix& part : parts) entries += part.keys.size();
  return entries;
}

/// The sum of `parts`, plus its transpose if `mirrored`.
CountMatrix add_up(Queue& queue, std::vector<CountMatrix> parts, bool mirrored) {
  const CountCoding coding = parts.front().coding;
  const int sides = mirrored ? 2 : 1;
  return sum_terms(queue, coding, sides * entries_of(parts), [&](const Terms& terms) {
    Index listed = 0;
    for (const CountMatrix& part : std::exchange(parts, {})) {
      const Index size = part.keys.size();
      for (int side = 0; side < sides; ++side, listed += size) {
        for_each(queue, size,
                 kernels::ListCounts{part.span(), side == 1, terms.subspan(listed, size)});
      }
    }
  });
}

SparseMatrix download_counts(Queue& queue, const kernels::Counts& counts) {
  const Buffer<Index> offsets(queue, Index{counts.coding.words} + 1);
  const Buffer<std::int32_t> columns(queue, counts.entries());
  const Buffer<float> values(queue, counts.entries());
  for_each(queue, offsets.size(), kernels::WriteRowOffsets{counts, offsets});
  for_each(queue, counts.entries(), kernels::WriteEntries{counts, columns, values});
  return {download(queue, offsets), download(queue, columns), download(queue, values),
          counts.coding.words};
}

}  // namespace

CountMatrix checked_counts(Queue& queue, const Ids& words, const SparseView& counts) {
  require(counts.rows() == words.size() && counts.column_count == words.size(),
          "the counts are {} x {}, and there are {} words", counts.rows(), counts.column_count,
          words.size());
  const Index size = counts.columns.size();
  require(size > 0, "the counts are empty: no two words occur together");
  const DeviceSparse matrix(queue, counts);
  const Span<const float> values = matrix.values;
  const auto bad = reduce(
      queue, size, kernels::FindOutside<float>{values, 0, std::numeric_limits<float>::max()});
  require(!bad.found(), "entry {} of the counts must be finite and not negative", bad.index);
  const double total = reduce(queue, size, kernels::Total<float>{values});
  require(total > 0, "every count is 0");
  return sum_terms(queue, coding_for(words.size(), total), size, [&](const Terms& terms) {
    for_each(queue, size, kernels::ListSparse{matrix.offsets, matrix.columns, values, terms});
  });
}

Margins::Margins(Queue& queue, const kernels::Counts& counts) {
  const Buffer<Index> row_units = kernels::zeros<Index>(queue, counts.coding.words);
  const Buffer<Index> column_units = kernels::zeros<Index>(queue, counts.coding.words);
  for_each(queue, counts.entries(), kernels::AddMargins{counts, row_units, column_units});
  const auto in_counts = [&](Span<const Index> units) {
    std::vector<double> sums;
    for (const Index sum : download(queue, units)) {
      sums.push_back(static_cast<double>(sum) * counts.coding.unit);
    }
    return sums;
  };
  rows = in_counts(row_units);
  columns = in_counts(column_units);
}

}  // namespace detail

SparseMatrix count_cooccurrences(Context& context, const Corpus& corpus,
                                 const CooccurrenceOptions& options) {
  detail::team_of(context).require_alone("counting co-occurrences");
  using namespace detail;
  check_fields(options);
  Queue& queue = queue_of(context);
  const Resident<float> weights = sentence_weights(queue, corpus, options.weights);
  const TextStream stream(queue, corpus, {corpus.counts(), options.sample}, options.window);
  const double heaviest =
      weights.empty() ? 1 : reduce(queue, weights.size(), kernels::FindExtent<float>{weights}).high;
  const auto tokens = static_cast<double>(corpus.tokens());
  const CountCoding coding =
      coding_for(corpus.words().size(), 2 * tokens * options.window * heaviest);

  std::vector<CountMatrix> parts;
  const auto count = [&](const kernels::Text& text, double /*begin*/, double end) {
    const Index pairs = (text.words.size() - text.first) * options.window;
    parts.push_back(sum_terms(queue, coding, pairs, [&](const Terms& terms) {
      for_each(queue, pairs, kernels::ListWindowPairs{text, weights, options.window, terms});
    }));
    // Adding up only once the new parts match the old in size keeps the total work linear.
    if (parts.size() > 1 && entries_of(parts) >= 2 * parts.front().keys.size()) {
      CountMatrix sum = add_up(queue, std::exchange(parts, {}), false);
      parts.push_back(std::move(sum));
    }
    report(context, {"counting", std::llround(end * tokens), corpus.tokens()});
  };
  constexpr Index kBytesPerTerm = 64;
  stream.for_each_text(kernels::Random(options.seed), kBytesPerTerm * options.window, count);
  return download_counts(queue, add_up(queue, std::move(parts), true).span());
}

}  // namespace tare
