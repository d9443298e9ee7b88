#pragma once

// Serving a factor model. No call here changes the model or needs a GPU, so many threads may share
// one, each with its own context. On a GPU, pass `model.on_device(context)` to upload it only once.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/ratings.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// Which ids a result may hold. Ids that the model does not know are counted in a warning.
struct Filter {
  /// If set, only these. An empty list allows nothing.
  std::optional<std::vector<std::string>> allow;
  /// Never these, even if they are allowed.
  std::vector<std::string> deny;
};

/// How many items to recommend, and from which.
struct RecommendOptions {
  /// The most items for each user. At least 1.
  std::int32_t count = 10;
  Filter filter;
  /// Keeps the items that a user was trained on.
  bool include_seen = false;
};

/// One list of items, best first.
struct Ranking {
  /// Best first, and ties in the model's order. Shorter than asked for if too few are allowed.
  std::vector<Scored> items;
  std::vector<std::string> warnings;
};

/// One user's best items, in O(items x rank). A score is what `predict` gives, to float rounding;
/// the order is that of the scores before a rating model clips them.
/// Throws `InvalidInput` if the model does not know the user: see `fold_in_users`.
Ranking recommend(Context& context, const FactorModel& model, std::string_view user,
                  const RecommendOptions& options = {});

/// A row of `count` items for each user, best first, on the context's device. A row with fewer ends
/// in `kUnknown` items, whose score is -infinity.
struct Rankings {
  std::int32_t count = 0;     ///< As asked for, or the model's number of items if that is less.
  Array<std::int32_t> items;  ///< Indices into the model's items.
  Array<float> scores;
  std::vector<std::string> warnings;
  std::int32_t first_user = 0;  ///< From `recommend_all`: the user of the first row.
};

/// As `recommend` for the users at these indices, and much faster than a call for each. Scores are
/// never stored: the workspace stays under 256 MB. Throws `InvalidInput` for an index out of range.
/// It involves no other process, so it refuses a user whose seen items another process holds.
Rankings recommend_many(Context& context, const FactorModel& model, View<std::int32_t> users,
                        const RecommendOptions& options = {});

/// As `recommend_many` for every user, in the model's order. Several processes split the users:
/// each gets the rows of a range of them, which may be empty, in the order of the processes.
Rankings recommend_all(Context& context, const FactorModel& model,
                       const RecommendOptions& options = {});

/// How many similar items to find, and how.
struct SimilarOptions {
  /// The most results. At least 1.
  std::int32_t count = 10;
  Filter filter;
};

/// The other items whose factors have the greatest cosine with this one's, in O(items x rank).
/// A zero factor has the cosine 0 with everything. Throws `InvalidInput` for an unknown item.
Ranking similar_items(Context& context, const FactorModel& model, std::string_view item,
                      const SimilarOptions& options = {});

/// As `similar_items`, among the users.
Ranking similar_users(Context& context, const FactorModel& model, std::string_view user,
                      const SimilarOptions& options = {});

/// Options of folding in.
struct FoldInOptions {
  /// One for each row of the history, as in training; all 1 if empty.
  View<float> weights;
};

/// A model of the users or items that were folded in.
struct FoldedIn {
  FactorModel model;
  std::int64_t rows = 0;  ///< The rows of the history that were used.
  std::vector<std::string> warnings;
};

/// A model of the users in `history` alone, which shares the items of `model`. Each gets the factor
/// and bias that minimise the training objective for their rows, in O(rows x rank^2 + rank^3).
///
/// Rows of unknown items are counted in a warning. If a rating model gets no values, every row
/// counts as the highest rating. Throws `InvalidInput` if no row has a known item, or if there are
/// several processes.
FoldedIn fold_in_users(Context& context, const FactorModel& model, const RatingsView& history,
                       const FoldInOptions& options = {});

/// `model` with the items that are new in `history` after its own, solved for as in
/// `fold_in_users`. Their users have seen them. It shares the user factors, and copies the rest.
///
/// Rows of known items or unknown users are counted in a warning. Throws `InvalidInput` if no other
/// row is left, or if there are several processes.
FoldedIn fold_in_items(Context& context, const FactorModel& model, const RatingsView& history,
                       const FoldInOptions& options = {});

}  // namespace tare
