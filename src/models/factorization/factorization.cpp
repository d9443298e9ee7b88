#include "models/factorization/factorization.hpp"

#include <future>
#include <utility>
#include <vector>

#include "core/arrays.hpp"
#include "core/checks.hpp"
#include "core/host_memory.hpp"
#include "dense/dense.hpp"
#include "models/factorization/evidence.hpp"
#include "pooling/pooling.hpp"

namespace tare::detail {
namespace {

// `errors` are the sums of `ErrorTerms` over the observed cells.
double loss_of(Queue& queue, const kernels::Sums<4>& errors, const kernels::FactorSpan& users,
               const kernels::FactorSpan& items, float alpha) {
  if (alpha == 0) return errors[1];
  // The squares of all cells sum to <X'X, Y'Y>; take the observed ones back out.
  const Buffer<float> user_gram = scaled_gram(queue, users.factors, 1);
  const Buffer<float> item_gram = scaled_gram(queue, items.factors, 1);
  const double all_cells = kernels::dot<float>(queue, user_gram, item_gram);
  return errors[1] + alpha * (all_cells - errors[3]);
}

kernels::Sums<4> errors_of(const Factorization& model, const RowBlock& block) {
  Queue& queue = model.queue;
  const kernels::WeightedRows& rows = block.rows;
  const kernels::FactorSpan users{model.users.factors.row_range(block.first, rows.rows()),
                                  part_of(model.users.biases, block.first, rows.rows())};
  kernels::Sums<4> errors;
  in_small_slices(queue, rows.columns.size(), 8, [&](Index first, Index count) {
    const Buffer<std::int32_t> entry_users(queue, count);
    run(queue, kernels::ListEntryRows{rows.offsets, entry_users, first});
    const Entries slice{entry_users, rows.columns.subspan(first, count),
                        part_of(rows.values, first, count), part_of(rows.weights, first, count)};
    errors = errors + error_sums(queue, slice, {users, model.items.span(), model.objective.mean});
  });
  return errors;
}

}  // namespace

void download_seen(Queue& queue, const RatingMatrix& matrix, FactorData& model) {
  const Orientation& rows = matrix.by_user;
  std::vector<Index> offsets(rows.first + 1);
  const Index users = rows.cuts.starts.back();
  offsets.reserve(users + 1);
  const Index entries = rows.columns.size() + std::ssize(rows.streamed.columns);
  model.seen_items = filled_array<std::int32_t>(queue.threads(), entries, [&](std::int32_t* items) {
    rows.for_each_block(queue, [&](const RowBlock& block) {
      const Index start = offsets.back();
      queue.download(items + start, block.rows.columns.data(), block.rows.columns.bytes());
      const Span<const Index> ends = block.rows.offsets.subspan(1, block.rows.rows());
      for (const Index end : download(queue, ends)) offsets.push_back(start + end);
    });
  });
  offsets.resize(users + 1, entries);
  model.seen_offsets = Array(std::move(offsets));
  model.evidence = download_evidence(queue, rows);
}

FactorSide download_side(Queue& queue, const Side& side, const IdSpace& space) {
  return {std::make_shared<const Ids>(ids_of(space)), download_factors(queue, side.factors),
          Array(download(queue, side.biases))};
}

Side::Side(Queue& queue, Index rows, int rank, bool biased)
    : storage(kernels::zeros<float>(queue, rows * kernels::padded_rank(rank))),
      factors{storage.data(), rows, rank, kernels::padded_rank(rank)},
      biases(kernels::zeros<float>(queue, biased ? rows : 0)),
      penalties(queue, rows) {}

Side::Side(Queue& queue, const Orientation& rows, Index other_count, int rank,
           const Objective& objective)
    : Side(queue, rows.totals.size(), rank, objective.biased) {
  set_penalties(queue, rows, other_count, objective);
}

void Side::set_penalties(Queue& queue, const Orientation& rows, Index other_count,
                         const Objective& objective) const {
  const float unobserved = objective.alpha * static_cast<float>(other_count);
  for_each(queue, penalties.size(),
           kernels::ScalePenalties{rows.totals, objective.l2, objective.l2_exponent, unobserved,
                                   penalties});
}

bool is_finite(Queue& queue, const Side& side) {
  return !find_not_finite(queue, side.storage).found() &&
         !find_not_finite(queue, side.biases).found();
}

void copy_rows(Queue& queue, View<float> from, MatrixSpan<float> to,
               Span<const std::int32_t> sources) {
  const Index width = to.columns;
  in_slices(queue, from.size() / width, 4 * width, [&](Index first, Index count) {
    const Resident<float> rows(queue, part_of(from, first * width, count * width));
    for_each(queue, to.rows * width, kernels::CopyRows{as_matrix(rows, width), to, sources, first});
  });
}

Buffer<float> scaled_gram(Queue& queue, MatrixSpan<const float> factors, float scale) {
  if (scale == 0) return {};
  if (factors.rows == 0) return kernels::zeros<float>(queue, factors.stride * factors.stride);
  factors.columns = factors.stride;
  Buffer<float> gram(queue, factors.stride * factors.stride);
  run(queue, kernels::MatrixProduct<float>{.left = factors,
                                           .right = factors,
                                           .out = as_matrix(gram, factors.stride),
                                           .transpose_left = true,
                                           .scale = scale});
  return gram;
}

void sum_over_cells(Queue& queue, const kernels::SumEntries& sums, Span<const float> background) {
  run(queue, sums);
  if (sums.term != kernels::EntryTerm::product || background.empty()) return;
  run(queue, kernels::MatrixProduct<float>{.left = sums.vectors,
                                           .right = as_matrix(background, sums.out.stride),
                                           .out = sums.out,
                                           .keep = 1});
}

Array<float> download_factors(Queue& queue, MatrixSpan<const float> factors) {
  return filled_array<float>(queue.threads(), factors.rows * factors.columns, [&](float* host) {
    if (factors.columns == factors.stride) {
      return queue.download(host, factors.data, sizeof(float) * factors.rows * factors.columns);
    }
    in_small_slices(queue, factors.rows, 4 * factors.columns, [&](Index first, Index count) {
      const Buffer<float> unpadded(queue, count * factors.columns);
      for_each(queue, unpadded.size(),
               kernels::CopyRows{
                   factors.row_range(first, count), as_matrix(unpadded, factors.columns), {}});
      queue.download(host + first * factors.columns, unpadded.data(), unpadded.bytes());
    });
  });
}

Factorization::Factorization(Queue& device, const RatingMatrix& data, const Objective& terms,
                             int rank, float spread, std::uint64_t seed)
    : queue(device),
      matrix(data),
      objective(terms),
      users(queue, data.by_user, data.by_item.totals.size(), rank, terms),
      items(queue, data.by_item, data.team.sum(data.by_user.totals.size()), rank, terms) {
  for_each(queue, items.parameters(),
           kernels::DrawFactors{items.factors, data.by_item.totals, spread, kernels::Random(seed)});
}

kernels::Sums<4> error_sums(Queue& queue, const Entries& entries, const ScoredFactors& model) {
  const Buffer<float> scores(queue, entries.size());
  run(queue, kernels::ScorePairs{entries.users, entries.items, model.users, model.items, scores,
                                 model.mean, model.low, model.high});
  return reduce(queue, scores.size(), kernels::ErrorTerms{scores, entries.values, entries.weights});
}

double squared_loss(Queue& queue, const Entries& entries, const kernels::FactorSpan& users,
                    const kernels::FactorSpan& items, float mean, float alpha) {
  return loss_of(queue, error_sums(queue, entries, {users, items, mean}), users, items, alpha);
}

double Factorization::loss() const {
  kernels::Sums<4> errors;
  matrix.by_user.for_each_block(
      queue, [&](const RowBlock& block) { errors = errors + errors_of(*this, block); });
  return matrix.team.sum(loss_of(queue, errors, users.span(), items.span(), objective.alpha));
}

double Factorization::penalty(const Side& side) const {
  return reduce(queue, side.parameters(),
                kernels::PenaltyTerm{side.span(), side.penalties, objective.bias_l2});
}

FactorData Factorization::snapshot(const IdSpace& user_space, const IdSpace& item_space) const {
  // Many ids take one thread as long as the arrays take all the others.
  constexpr std::int32_t kManyIds = 100'000;
  const bool beside = queue.threads() > 1 && user_space.count >= kManyIds;
  auto user_ids =
      std::async(beside ? std::launch::async | std::launch::deferred : std::launch::deferred,
                 [&] { return std::make_shared<const Ids>(ids_of(user_space)); });
  FactorData data{.rank = static_cast<int>(users.factors.columns),
                  .objective = objective,
                  .users = download_side(queue, users, {}),
                  .items = download_side(queue, items, item_space)};
  if (const Index first = matrix.by_user.first; !matrix.team.alone()) {
    data.own_users = {first, first + users.factors.rows};
  }
  data.users.ids = user_ids.get();
  return data;
}

}  // namespace tare::detail
