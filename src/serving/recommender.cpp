#include "serving/recommender.hpp"

#include <algorithm>
#include <mutex>

#include "models/factorization/user_shares.hpp"
#include "ranking/ranking.hpp"
#include "topk/popular.hpp"
#include "topk/requests.hpp"
#include "topk/sketch.hpp"

namespace tare::detail {
namespace {

using kernels::kUsersPerTask;

// The second request makes the sketch, so that a program which makes only one never pays for it.
std::shared_ptr<const kernels::ItemSketch> sketch_of(const Queue& queue, const FactorSide& side,
                                                     MatrixSpan<const float> factors) {
  constexpr Index kMostCachedFloats = 1 << 17;
  if (queue.on_gpu() || side.factors.size() <= kMostCachedFloats) return nullptr;
  SketchCache& cache = *side.sketched;
  const std::scoped_lock lock(cache.lock);
  if (cache.factors.data() != side.factors.data()) {
    cache.factors = side.factors;
    cache.sketch = nullptr;
  } else if (!cache.sketch) {
    cache.sketch = std::make_shared<const kernels::ItemSketch>(factors, queue.threads());
  }
  return cache.sketch;
}

Buffer<std::uint8_t> mark_blank(Queue& queue, MatrixSpan<const float> factors,
                                Span<const float> biases) {
  Buffer<std::uint8_t> marks(queue, factors.rows);
  for_each(queue, marks.size(), kernels::MarkBlankUsers{factors, biases, marks});
  return marks;
}

std::int32_t checked_count(const RecommendOptions& options, const Ids& items) {
  check_fields(RecommendOptions{.count = options.count});  // The filters are too large to copy.
  return std::min(options.count, items.size());
}

}  // namespace

Index lists_in_a_batch(const Queue& queue, Index numbers) {
  constexpr std::size_t kBatchBytes = 128 << 20;
  constexpr Index kMostLists = 1 << 16;
  const auto room = static_cast<Index>(queue.workspace_bytes(2 * kBatchBytes) / 2 / sizeof(float));
  return std::clamp<Index>(room / numbers, 1, kMostLists);
}

Recommender::Recommender(Queue& queue, const FactorData& model, const RecommendOptions& options,
                         Warnings& warnings)
    : queue_(queue),
      model_(model),
      count_(checked_count(options, *model.items.ids)),
      include_seen_(options.include_seen),
      filter_(options.filter, options.prepared, model.items.ids, *model.users.ids, warnings),
      allowed_(queue, filter_.allowed()),
      users_(queue, model.users, model.rank),
      items_(queue, model.items, model.rank),
      popular_order_(queue, model.popularity.order),
      popular_counts_(queue, model.popularity.counts) {
  if (include_seen_) return;
  if (model.seen_offsets.empty()) {
    warnings.emplace_back(
        "the model did not keep its users' training items, so they are ranked too");
  }
  seen_offsets_ = {queue, model.seen_offsets};
  seen_items_ = {queue, model.seen_items};
}

Index Recommender::batch_size() const {
  const Index mean_seen = seen_items_.size() / std::max<Index>(seen_offsets_.size(), 1);
  return lists_in_a_batch(queue_, model_.rank + mean_seen + 2 * Index{count_} + 4);
}

UserBatch Recommender::gather(const Audience& audience) const {
  const Index size = audience.size();
  std::vector<Index> denied_offsets(filter_.has_pairs() ? 1 : 0);
  std::vector<std::int32_t> denied;
  for (Index i = 0; i < size; ++i) {
    const Index user = audience.users[i];
    if (user != kUnknown) require_held(model_, {user, user + 1});
    if (!filter_.has_pairs()) continue;
    const std::vector<std::int32_t> own = filter_.denied(audience.name(i, *model_.users.ids));
    denied.insert(denied.end(), own.begin(), own.end());
    denied_offsets.push_back(std::ssize(denied));
  }

  const Buffer<std::int32_t> users = upload(queue_, audience.users);
  const kernels::FactorSpan known = users_.span();
  const Index first = held_users(model_).first;
  UserBatch batch{kernels::zeros<float>(queue_, size * model_.rank),
                  kernels::zeros<float>(queue_, known.biases.empty() ? 0 : size),
                  {queue_, size + 1}};
  for_each(queue_, batch.factors.size(),
           kernels::CopyRows{known.factors, as_matrix(batch.factors, model_.rank), users, first});
  for_each(queue_, batch.biases.size(),
           kernels::CopyRows{as_matrix(known.biases, 1), as_matrix(batch.biases, 1), users, first});

  const Buffer<Index> offsets = upload(queue_, denied_offsets);
  const Buffer<std::int32_t> items = upload(queue_, denied);
  const kernels::Exclusions sets{users, {seen_offsets_, seen_items_}, {offsets, items}};
  for_each(queue_, size + 1, kernels::SizeExclusions{sets, batch.offsets});
  run(queue_, kernels::ExclusiveScan{batch.offsets});
  batch.excluded = {queue_, download_one(queue_, batch.offsets, size)};
  for_each(queue_, size, kernels::MergeExclusions{sets, batch.offsets, batch.excluded},
           kUsersPerTask);
  return batch;
}

Buffer<std::uint8_t> Recommender::blank_users() const {
  return mark_blank(queue_, users_.span().factors, users_.span().biases);
}

// The mean and a user's bias move all of that user's scores alike, so the search leaves them out.
kernels::Search Recommender::search(const UserBatch& batch) const {
  return {.queries = as_matrix(batch.factors, model_.rank),
          .items = items_.span().factors,
          .biases = items_.span().biases,
          .allowed = allowed_,
          .excluded = {batch.offsets, batch.excluded}};
}

void Recommender::rank_by_score(const UserBatch& batch, const ListSpans& lists) const {
  kernels::Search best = search(batch);
  const auto sketch =
      best.queries.rows == 1 ? sketch_of(queue_, model_.items, best.items) : nullptr;
  best.sketch = sketch.get();
  const Index size = best.queries.rows * count_;
  const Span<float> scores(lists.scores.data, size);
  run(queue_, kernels::TopK{best, count_, {lists.items.data, size}, scores});
  for_each(queue_, size,
           kernels::FinishRecommendations{count_, model_.objective.mean, batch.biases, model_.low,
                                          model_.high, scores});
}

void Recommender::rank_by_popularity(const UserBatch& batch, const ListSpans& lists,
                                     Span<const std::uint8_t> marked) const {
  const kernels::Search open = search(batch);
  const double total = model_.popularity.total;
  for_each(queue_, open.queries.rows,
           kernels::ListPopular{open, marked, popular_order_, popular_counts_,
                                total > 0 ? 1 / total : 0, lists.items, lists.scores},
           kUsersPerTask);
}

std::vector<std::uint8_t> Recommender::rank(const UserBatch& batch, const ListSpans& lists) const {
  const Buffer<std::uint8_t> marks =
      mark_blank(queue_, as_matrix(batch.factors, model_.rank), batch.biases);
  std::vector<std::uint8_t> blank = download(queue_, marks);
  const Index blanks = std::ranges::count(blank, 1);
  if (blanks < marks.size()) rank_by_score(batch, lists);
  if (blanks > 0) rank_by_popularity(batch, lists, marks);
  return blank;
}

}  // namespace tare::detail
