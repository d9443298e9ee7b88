#include "models/fm/feature_space.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "core/checks.hpp"
#include "data/features/side_features.hpp"
#include "models/unknown_rows.hpp"
#include "runtime/sort.hpp"

namespace tare::detail {
namespace {

constexpr Index kMostIndices = std::numeric_limits<std::int32_t>::max();
constexpr Index kRowsPerTask = 1024;

template <class Source>
Buffer<Index> offsets_of(Queue& queue, Index rows, const Source& source) {
  Buffer<Index> offsets = kernels::zeros<Index>(queue, rows + 1);
  for_each(queue, rows, fm::CountEntries<Source>{source, offsets}, kRowsPerTask);
  run(queue, kernels::ExclusiveScan{offsets});
  return offsets;
}

template <class Source>
SparseBuffers write_rows(Queue& queue, Index rows, const Source& source) {
  Buffer<Index> offsets = offsets_of(queue, rows, source);
  Buffer<std::int32_t> columns(queue, download_one(queue, offsets, rows));
  Buffer<float> values(queue, columns.size());
  for_each(queue, rows, fm::WriteEntries<Source>{source, {offsets, columns, values}}, kRowsPerTask);
  return {std::move(offsets), std::move(columns), std::move(values)};
}

void drop_repeats(std::vector<std::int32_t>& ascending) {
  ascending.erase(std::unique(ascending.begin(), ascending.end()), ascending.end());
}

FmSide side_of(const IdSpace& ids, const SideFeatures* table, bool identity, std::string_view what,
               std::vector<std::string>& warnings) {
  FmSide side{.ids = ids_of(ids), .trained = ids.count, .identity = identity || table == nullptr};
  if (table == nullptr) return side;
  check_side_features(*table, what);
  feature_rows(side.ids, *table, what, warnings);
  side.set_features(*table);
  return side;
}

}  // namespace

DeviceSparse ordered_rows(Queue& queue, const SparseView& matrix) {
  require(matrix.rows() <= kMostIndices, "there are {} rows, and the most is {}", matrix.rows(),
          kMostIndices);
  DeviceSparse rows(queue, matrix);
  const auto bad = reduce(queue, matrix.rows(), fm::FindUnorderedRow{rows.span()}, kRowsPerTask);
  if (bad.found()) refuse("the columns of row {} must ascend, with none repeated", bad.index + 1);
  return rows;
}

void FmSide::set_features(SideFeatures table) {
  features = std::move(table);
  for (std::int32_t row = 0; row < features.ids.size(); ++row) ids.add(features.ids.name(row));
}

std::vector<std::int32_t> FmSpace::block_bounds() const {
  std::vector<std::int32_t> bounds = field_bounds;
  for (std::size_t side = 0; side < sides.size(); ++side) {
    bounds.push_back(field_bounds[side] + sides[side].id_columns());
  }
  bounds.push_back(static_cast<std::int32_t>(features()));
  std::ranges::sort(bounds);
  drop_repeats(bounds);
  return bounds;
}

std::vector<std::string> FmSpace::names() const {
  std::vector<std::string> all;
  all.reserve(features());
  for (const std::int32_t column : columns) all.push_back(std::to_string(column));
  for (std::size_t index = 0; index < sides.size(); ++index) {
    const FmSide& side = sides[index];
    const std::string_view what = kSideNames[index];
    for (std::int32_t id = 0; id < side.id_columns(); ++id) {
      all.push_back(id < side.trained ? fmt::format("{}={}", what, side.ids.name(id))
                                      : fmt::format("{} is new", what));
    }
    const std::vector<std::string> encoded = side.features.encoder.names();
    for (std::int32_t column = 0; column < side.features.matrix.columns; ++column) {
      all.push_back(
          fmt::format("{}.{}", what, encoded.empty() ? std::to_string(column) : encoded[column]));
    }
  }
  for (const fm::PairKey pair : pairs) {
    all.push_back(all[pair / plain_features()] + "*" + all[pair % plain_features()]);
  }
  return all;
}

FmSpace space_of_rows(Queue& queue, const SparseSpan& rows, const FmOptions& options) {
  require(!rows.columns.empty(), "the training rows have no features");
  FmSpace space{.columns = download(queue, distinct_columns(queue, rows.columns)),
                .field_bounds = {0}};
  for (const std::int32_t start : options.field_starts) {
    const auto next = std::ranges::lower_bound(space.columns, start);
    require(next != space.columns.end(), "`field_starts` has {}, but the last column in use is {}",
            start, space.columns.back());
    space.field_bounds.push_back(static_cast<std::int32_t>(next - space.columns.begin()));
  }
  space.field_bounds.push_back(static_cast<std::int32_t>(space.columns.size()));
  drop_repeats(space.field_bounds);
  return space;
}

FmSpace space_of_log(const RatingsView& log, const FmOptions& options,
                     std::vector<std::string>& warnings) {
  FmSpace space;
  space.sides.push_back(
      side_of(users_of(log), options.user_features, options.identity, kSideNames[0], warnings));
  space.sides.push_back(
      side_of(items_of(log), options.item_features, options.identity, kSideNames[1], warnings));
  const Index features = Index{space.sides[0].width()} + space.sides[1].width();
  require(features <= kMostIndices, "there are {} features, and the most is {}", features,
          kMostIndices);
  space.field_bounds = {0, space.sides[0].width(), static_cast<std::int32_t>(features)};
  return space;
}

std::vector<fm::PairKey> pairs_of(Queue& queue, const SparseSpan& rows,
                                  std::int32_t plain_features) {
  const fm::PairKeys source{rows, plain_features};
  const Buffer<Index> offsets = offsets_of(queue, rows.rows(), source);
  const Index count = download_one(queue, offsets, rows.rows());
  require(count <= kernels::kMostSortedRows - rows.columns.size(),
          "the rows have {} pairs, too many for a polynomial", count);
  const Buffer<fm::PairKey> keys(queue, count);
  for_each(queue, rows.rows(), fm::WritePairKeys{source, offsets, keys}, kRowsPerTask);
  const auto bits = static_cast<int>(2 * std::bit_width(static_cast<unsigned>(plain_features)));
  std::vector<fm::PairKey> pairs = download(queue, distinct_keys(queue, keys, bits));
  require(std::ssize(pairs) <= kMostIndices - plain_features,
          "the rows have {} distinct pairs, too many for a polynomial", pairs.size());
  return pairs;
}

SparseBuffers plain_rows(Queue& queue, const FmSpace& space, const SparseSpan& rows,
                         Predictions* unknown) {
  require(space.sides.empty(), "the model was trained on a log, and needs rows of user and item");
  Buffer<std::int32_t> columns(queue, rows.columns.size());
  Buffer<float> values(queue, columns.size());
  const auto lost = reduce(
      queue, columns.size(),
      fm::RenumberColumns{rows, upload(queue, space.columns), {rows.offsets, columns, values}});
  if (unknown != nullptr && lost.count > 0) {
    note_unknown_features(lost.count, columns.size(),
                          download_one(queue, rows.columns, lost.first.index), *unknown);
  }
  return {clone(queue, rows.offsets), std::move(columns), std::move(values)};
}

SparseBuffers plain_rows(Queue& queue, const FmSpace& space, const RatingsView& log,
                         Predictions* unknown) {
  require(!space.sides.empty(), "the model was trained on sparse rows (libsvm), and not on a log");
  const DeviceRatings rows(queue, log, space_of(space.sides[0].ids), space_of(space.sides[1].ids));
  if (unknown != nullptr) note_unknown_ids(queue, rows, *unknown);
  const SparseBuffers user_side = side_rows(queue, space, 0);
  const SparseBuffers item_side = side_rows(queue, space, 1);
  return write_rows(queue, rows.size(),
                    fm::LogRows{rows.users, rows.items, user_side.span(), item_side.span()});
}

SparseBuffers with_pairs(Queue& queue, const FmSpace& space, SparseBuffers rows) {
  if (space.pairs.empty()) return rows;
  return write_rows(
      queue, rows.span().rows(),
      fm::PolynomialRows{{rows.span(), space.plain_features()}, upload(queue, space.pairs)});
}

SparseBuffers side_rows(Queue& queue, const FmSpace& space, int side) {
  const FmSide& own = space.sides[side];
  const FeatureMatrix& table = own.features.matrix;
  std::vector<std::int32_t> table_rows = own.ids.indices_in(own.features.ids);
  table_rows.push_back(kUnknown);
  SparseMatrix rows;
  const auto add = [&](std::int32_t feature, float value) {
    rows.columns.push_back(space.field_bounds[side] + feature);
    rows.values.push_back(value);
  };
  for (std::int32_t id = 0; id < std::ssize(table_rows); ++id) {
    if (own.identity) add(std::min(id, own.trained), 1);
    for (std::int32_t column = 0; table_rows[id] != kUnknown && column < table.columns; ++column) {
      const float value = table.values[Index{table_rows[id]} * table.columns + column];
      if (value != 0) add(own.id_columns() + column, value);
    }
    rows.offsets.push_back(std::ssize(rows.columns));
  }
  return {upload(queue, rows.offsets), upload(queue, rows.columns), upload(queue, rows.values)};
}

}  // namespace tare::detail
