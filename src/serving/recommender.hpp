#pragma once

// A model in a queue's memory, which ranks its items for one batch of users at a time.

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "tare/recommend.hpp"

#include "models/factorization/factor_data.hpp"
#include "serving/filter.hpp"
#include "topk/topk.hpp"

namespace tare::detail {

/// Users by their index in a model, which may be `kUnknown`.
struct Audience {
  std::span<const std::int32_t> users;
  std::span<const std::string> names;  ///< Empty if the model's own ids will do.

  Index size() const { return std::ssize(users); }
  Audience part(Index first, Index count) const {
    return {users.subspan(first, count), names.empty() ? names : names.subspan(first, count)};
  }
  /// Empty for an unknown user who has none.
  std::string_view name(Index i, const Ids& known) const {
    if (!names.empty()) return names[i];
    return users[i] == kUnknown ? std::string_view() : known.name(users[i]);
  }
};

/// A batch of users as queries. One whom the model does not know has a zero factor and bias.
struct UserBatch {
  Buffer<float> factors;
  Buffer<float> biases;
  Buffer<Index> offsets;
  Buffer<std::int32_t> excluded;
};

/// Room for a list for each user or item of a batch.
struct ListSpans {
  MatrixSpan<std::int32_t> items;
  MatrixSpan<float> scores;

  ListSpans part(Index first, Index count) const {
    return {items.row_range(first, count), scores.row_range(first, count)};
  }
};

struct ListBuffers {
  ListBuffers(Queue& queue, Index lists, Index length)
      : items(queue, lists * length),
        scores(queue, lists * length),
        spans{as_matrix(items, length), as_matrix(scores, length)} {}

  /// Hands the lists to the caller.
  Rankings published(Queue& queue) && {
    return {static_cast<std::int32_t>(spans.items.columns), publish(queue, std::move(items)),
            publish(queue, std::move(scores))};
  }

  Buffer<std::int32_t> items;
  Buffer<float> scores;
  ListSpans spans;
};

/// How many lists to make at a time, if each needs `numbers` of 4 bytes.
Index lists_in_a_batch(const Queue& queue, Index numbers);

class Recommender {
 public:
  /// Borrows `model`.
  Recommender(Queue& queue, const FactorData& model, const RecommendOptions& options,
              Warnings& warnings);

  /// The length of a list.
  std::int32_t count() const { return count_; }
  Index batch_size() const;
  const RequestFilter& filter() const { return filter_; }

  /// Throws `InvalidInput` for a user whom another process holds.
  UserBatch gather(const Audience& audience) const;
  /// 1 for each user that the model holds, of whom it knows nothing.
  Buffer<std::uint8_t> blank_users() const;

  void rank_by_score(const UserBatch& batch, const ListSpans& lists) const;
  /// Only the lists of the `marked` users, or all if that is empty.
  void rank_by_popularity(const UserBatch& batch, const ListSpans& lists,
                          Span<const std::uint8_t> marked = {}) const;
  /// By score, or for blank users by popularity. Says which users those are.
  std::vector<std::uint8_t> rank(const UserBatch& batch, const ListSpans& lists) const;

 private:
  kernels::Search search(const UserBatch& batch) const;

  Queue& queue_;
  const FactorData& model_;
  std::int32_t count_;
  bool include_seen_;
  RequestFilter filter_;
  Resident<std::uint8_t> allowed_;
  ResidentSide users_;
  ResidentSide items_;
  Resident<Index> seen_offsets_;
  Resident<std::int32_t> seen_items_;
  Resident<std::int32_t> popular_order_;
  Resident<float> popular_counts_;
};

}  // namespace tare::detail
