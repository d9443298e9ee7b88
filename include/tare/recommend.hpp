#pragma once

// Serving a factor model. No call here changes the model or needs a GPU, so many threads may share
// one, each with its own context. On a GPU, pass `model.on_device(context)` to upload it only once.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/fields.hpp"
#include "tare/filter.hpp"
#include "tare/ratings.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// How many items to recommend, and from which. An item must pass both filters.
struct RecommendOptions {
  std::int32_t count = 10;
  Filter filter;
  bool include_seen = false;
  PreparedFilter prepared;
};

inline Fields fields(RecommendOptions& options) {
  return {Field("count", &options.count, "The most items for each user").at_least(1),
          Field("include_seen", &options.include_seen, "Keep the items that a user has had")};
}

/// One list of items, best first.
struct Ranking {
  /// Ties are in the model's order. Shorter than asked for if too few are allowed.
  std::vector<Scored> items;
  std::vector<std::string> warnings;
  /// The model knows nothing of the user, so these are the items that are popular now. A score is
  /// then the item's share of the training rows, among which recent ones count more.
  bool popular = false;
};

/// One user's best items, in O(items x rank). A score is what `predict` gives, to float rounding;
/// the order is that of the scores before a rating model clips them.
Ranking recommend(Context& context, const FactorModel& model, std::string_view user,
                  const RecommendOptions& options = {});

/// What one user has done since the model was trained.
struct UserHistory {
  /// If the model knows this user, their earlier rows count too.
  std::string user;
  std::vector<std::string> items;  ///< The latest last.
  std::vector<float> values;       ///< A rating or count for each item, or none.
};

/// Reads entries of ITEM or ITEM:VALUE. One that is an id of the model, colons and all, is that id.
/// Throws `InvalidInput` if only some have a value.
UserHistory parse_history(const FactorModel& model, const std::vector<std::string>& entries);

/// As `recommend` after `fold_in_user`.
Ranking recommend(Context& context, const FactorModel& model, const UserHistory& history,
                  const RecommendOptions& options = {});

/// As `recommend` for a user with this factor, no bias and no seen items.
/// Throws `InvalidInput` unless it has `rank()` finite numbers.
Ranking recommend(Context& context, const FactorModel& model, View<float> factor,
                  const RecommendOptions& options = {});

/// A score, split among the items of the user's history.
struct Explanation {
  float score = 0;  ///< As `recommend` gives it: `base` and all the parts.
  /// What is not the history's: the mean, the item's bias, clipping, and the user's features or
  /// neighbours in a graph. It is 0 for a plain positive-only model.
  float base = 0;
  std::vector<Scored> parts;  ///< Largest first.
  std::vector<std::string> warnings;
};

/// Explains an item's score for a user, as in `explain(context, model, {"196"}, "50")`, in
/// O(history x rank^2 + rank^3) on the host. Throws `InvalidInput` for an unknown item, or if
/// neither the model nor `history` has items of the user.
Explanation explain(Context& context, const FactorModel& model, const UserHistory& history,
                    std::string_view item);

/// A row of `count` items for each user, best first, on the context's device. A row with fewer ends
/// in `kUnknown` items, whose score is -infinity.
struct Rankings {
  std::int32_t count = 0;     ///< As asked for, or the model's number of items if that is less.
  Array<std::int32_t> items;  ///< Indices into the model's items.
  Array<float> scores;
  std::vector<std::string> warnings;
  std::int32_t first_user = 0;  ///< From `recommend_all`: the user of the first row.
  std::vector<bool> popular;    ///< For each row, as in `Ranking`.

  /// Copies a row to the host, with its items named by `ids`.
  std::vector<Scored> row(std::int64_t index, const Ids& ids) const;
};

/// As `recommend` for each of these users, and much faster than a call for each. The matrix of all
/// scores is never stored. It involves no other process, so it refuses a user whose seen items
/// another process holds.
Rankings recommend_to(Context& context, const FactorModel& model,
                      const std::vector<std::string>& users, const RecommendOptions& options = {});

/// As `recommend_to` for the users at these indices, of which `kUnknown` is one.
/// Throws `InvalidInput` for any other that is out of range.
Rankings recommend_many(Context& context, const FactorModel& model, View<std::int32_t> users,
                        const RecommendOptions& options = {});

/// As `recommend_many` for every user, in the model's order. Several processes split the users:
/// each gets the rows of a range of them, which may be empty, in the order of the processes.
Rankings recommend_all(Context& context, const FactorModel& model,
                       const RecommendOptions& options = {});

/// What a file of lists holds.
struct WrittenLists {
  std::int64_t lists = 0;
  std::int64_t rows = 0;
  std::vector<std::string> warnings;
};

/// Writes CSV of user,rank,item,score for `users`, or for all if that is unset. If any user gets
/// the popular items, a fifth column `popular` marks their rows with 1. It holds one batch of lists
/// at a time, and the file appears whole or not at all. Several processes share the work.
WrittenLists write_recommendations(Context& context, const std::filesystem::path& path,
                                   const FactorModel& model,
                                   const std::optional<std::vector<std::string>>& users = {},
                                   const RecommendOptions& options = {});

/// One of many lists, as it is handed to a `ListTaker`.
struct OwnedList {
  std::string_view owner;  ///< The user, or the item that these are similar to.
  std::vector<Scored> items;
  /// As in `Ranking`. It is unset in all lists if none has the popular items.
  std::optional<bool> popular;
};

/// Gets lists in order, on the calling thread. They last only for the call.
using ListTaker = std::function<void(const OwnedList&)>;

/// As `recommend_to` for `users`, or for all if that is unset, but holds one batch at a time.
WrittenLists for_each_recommendation(Context& context, const FactorModel& model,
                                     const ListTaker& take,
                                     const std::optional<std::vector<std::string>>& users = {},
                                     const RecommendOptions& options = {});

/// How many similar items to find, and among which. An item must pass both filters.
struct SimilarOptions {
  std::int32_t count = 10;
  Filter filter;
  PreparedFilter prepared;
};

inline Fields fields(SimilarOptions& options) {
  return {Field("count", &options.count, "The most neighbours to list").at_least(1)};
}

/// The other items whose factors have the greatest cosine with this one's, in O(items x rank).
/// A zero factor has the cosine 0 with everything. Throws `InvalidInput` for an unknown item.
Ranking similar_items(Context& context, const FactorModel& model, std::string_view item,
                      const SimilarOptions& options = {});

/// As `similar_items`, among the users.
Ranking similar_users(Context& context, const FactorModel& model, std::string_view user,
                      const SimilarOptions& options = {});

/// The items of a model, or its users.
enum class ModelSide { items, users };

/// The neighbours of every item, or of every user, in the model's order.
Rankings similar_all(Context& context, const FactorModel& model, const SimilarOptions& options = {},
                     ModelSide side = ModelSide::items);

/// Writes those as CSV of id,rank,similar,score, as `write_recommendations` does. With `id`, only
/// its neighbours.
WrittenLists write_similar(Context& context, const std::filesystem::path& path,
                           const FactorModel& model, const std::optional<std::string>& id = {},
                           const SimilarOptions& options = {}, ModelSide side = ModelSide::items);

/// As `similar_all`, but holds one batch of lists at a time.
WrittenLists for_each_similar(Context& context, const FactorModel& model, const ListTaker& take,
                              const SimilarOptions& options = {},
                              ModelSide side = ModelSide::items);

/// Options of folding in.
struct FoldInOptions {
  /// One for each row of the history, as in training; all 1 if empty.
  View<float> weights;
  bool keep_past = false;  ///< For `fold_in_users`.
};

inline Fields fields(FoldInOptions& options) {
  return {Field("keep_past", &options.keep_past,
                "A user whom the model knows also has the rows that it was trained on")};
}

/// A model of the users or items that were folded in.
struct FoldedIn {
  FactorModel model;
  std::int64_t rows = 0;  ///< The rows of the history that were used.
  std::vector<std::string> warnings;
};

/// A model of the users in `history` alone, which shares the items of `model`. Each gets the factor
/// and bias that minimise the training objective for their rows, in O(rows x rank^2 + rank^3).
/// That includes the pull toward their neighbours in the model's graph, or toward the factor that
/// their features give.
///
/// Rows of unknown items are counted in a warning. If a rating model gets no values, every row
/// counts as the highest rating. Throws `InvalidInput` if no row has a known item, or if there are
/// several processes.
FoldedIn fold_in_users(Context& context, const FactorModel& model, const RatingsView& history,
                       const FoldInOptions& options = {});

/// As `fold_in_users` for one user, whom the result knows as `history.user`. If the history has no
/// item that the model knows, the result is `model` itself.
FoldedIn fold_in_user(Context& context, const FactorModel& model, const UserHistory& history);

/// `model` with the items that are new in `history` after its own, solved for as in
/// `fold_in_users`. So are its items that only a graph or features know. Their users have seen
/// them. It shares the user factors, and copies the rest.
///
/// Rows of known items or unknown users are counted in a warning. Throws `InvalidInput` if no other
/// row is left, or if there are several processes.
FoldedIn fold_in_items(Context& context, const FactorModel& model, const RatingsView& history,
                       const FoldInOptions& options = {});

}  // namespace tare
