#include "models/imc/row_split.hpp"

#include <algorithm>

#include "core/host_arrays.hpp"
#include "imc/imc.hpp"

namespace tare::detail {
namespace {

// Sets this share of `count` scales to zero, and at least one. Empty scales are all 1.
void hold_out(std::vector<float>& scales, std::int32_t count, double share,
              const kernels::Random& random) {
  auto rows = count_up<std::int32_t>(count);
  const auto end = rows.begin() + std::max<Index>(static_cast<Index>(share * count), 1);
  std::ranges::nth_element(rows, end - 1, {}, [&](std::int32_t row) { return random.bits(row); });
  scales.resize(count, 1);
  for (auto row = rows.begin(); row != end; ++row) scales[*row] = 0;
}

RowMask entries_of_zero_rows(Queue& queue, const Entries& entries, const std::vector<float>& users,
                             const std::vector<float>& items) {
  RowMask mask(entries.size());
  const auto mark = [&](const std::vector<float>& scales, Span<const std::int32_t> rows) {
    if (scales.empty()) return;
    for (std::size_t e = 0; const std::int32_t row : download(queue, rows)) {
      mask[e++] |= scales[row] == 0 ? 1 : 0;
    }
  };
  mark(users, entries.users);
  mark(items, entries.items);
  return mask;
}

}  // namespace

RowSplit::RowSplit(Queue& queue, const Entries& entries, std::vector<float> scales,
                   InductiveSides sides, bool positive_only, std::uint64_t seed) {
  const double share = sides.users && sides.items ? 0.1 : 0.2;
  const kernels::Random random(seed);
  std::vector<float> other_scales;
  if (sides.users) hold_out(scales, entries.user_count, share, random.stream(0));
  if (sides.items) hold_out(other_scales, entries.item_count, share, random.stream(1));
  parts =
      sides.users || sides.items
          ? TuningSplit(queue, entries,
                        upload(queue, entries_of_zero_rows(queue, entries, scales, other_scales)))
          : TuningSplit(queue, entries, positive_only, seed);
  user_scales = upload(queue, scales);
  item_scales = upload(queue, other_scales);

  // A positive's weight is only its confidence. If it has a value, that is its user's scale.
  held_out_weights = clone(queue, positive_only ? parts.held_out.values : parts.held_out.weights);
  if (!positive_only) return;
  for_each(queue, held_out_weights.size(), kernels::SquareEach{held_out_weights, held_out_weights});
}

}  // namespace tare::detail
