#pragma once

// What comes before and after `TopK` when a batch of users is served.

#include <cmath>
#include <cstdint>

#include "topk/topk.hpp"

namespace tare::kernels {

/// What each user of a batch may not have: their seen items and their own deny list.
struct Exclusions {
  Span<const std::int32_t> users;  ///< Each one's row of `seen`, or -1 if they have none.
  ItemSets seen;
  ItemSets denied;  ///< A row for each of `users`.

  TARE_HOST_DEVICE Span<const std::int32_t> seen_by(Index i) const {
    return users[i] < 0 ? Span<const std::int32_t>() : seen[users[i]];
  }
};

/// Over the users and one more, who gets 0.
struct SizeExclusions {
  Exclusions sets;
  Span<Index> sizes;

  TARE_HOST_DEVICE void operator()(Index i) const {
    sizes[i] = i < sets.users.size() ? sets.seen_by(i).size() + sets.denied[i].size() : 0;
  }
};

/// Merges a user's two ascending sets, at the scanned sizes.
struct MergeExclusions {
  Exclusions sets;
  Span<const Index> offsets;
  Span<std::int32_t> items;

  TARE_HOST_DEVICE void operator()(Index i) const {
    const Span<const std::int32_t> seen = sets.seen_by(i);
    const Span<const std::int32_t> denied = sets.denied[i];
    Index s = 0;
    Index d = 0;
    for (Index at = offsets[i]; at < offsets[i + 1]; ++at) {
      const bool from_seen = d == denied.size() || (s < seen.size() && seen[s] < denied[d]);
      items[at] = from_seen ? seen[s++] : denied[d++];
    }
  }
};

/// Turns the scores of `TopK` into predictions, by adding what a user's items share and clipping.
struct FinishRecommendations {
  Index count;
  float mean;
  Span<const float> user_biases;  ///< May be empty.
  float low;
  float high;
  Span<float> scores;

  TARE_HOST_DEVICE void operator()(Index i) const {
    if (scores[i] == kNoScore) return;
    const float bias = user_biases.empty() ? 0 : user_biases[i / count];
    scores[i] = std::fmin(std::fmax(mean + bias + scores[i], low), high);
  }
};

/// Turns scores that are scaled by the items' `InverseLengths` into cosines.
struct FinishCosines {
  Index count;
  Span<const float> query_scales;
  Span<float> scores;

  TARE_HOST_DEVICE void operator()(Index i) const {
    if (scores[i] == kNoScore) return;
    scores[i] = std::fmin(std::fmax(scores[i] * query_scales[i / count], -1.0F), 1.0F);
  }
};

}  // namespace tare::kernels
