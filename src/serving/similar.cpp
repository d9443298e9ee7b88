// The nearest items or users, by the cosine of their factors.

#include <algorithm>
#include <utility>

#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "models/factorization/user_shares.hpp"
#include "parallel/team.hpp"
#include "serving/list_file.hpp"
#include "topk/requests.hpp"

namespace tare {
namespace {

using namespace detail;

/// One side of a model in a queue's memory, and which of its rows are asked about.
class Neighbours {
 public:
  /// Of `id`, or of every row if that is unset.
  Neighbours(Queue& queue, const FactorModel& model, ModelSide side,
             std::optional<std::string_view> id, const SimilarOptions& options)
      : queue_(queue),
        side_(side == ModelSide::users ? model.data().users : model.data().items),
        values_(queue, side_.factors),
        factors_(as_matrix(values_, model.rank())),
        scales_(queue, factors_.rows),
        count_(std::min(options.count, ids().size())) {
    if (side == ModelSide::users) require_whole(model.data());
    check_fields(SimilarOptions{.count = options.count});
    const RequestFilter filter(options.filter, options.prepared, side_.ids, ids(), warnings);
    require(!filter.has_pairs(), "`deny_pairs` applies to recommendations only");
    allowed_ = upload(queue, filter.allowed());
    for_each(queue, scales_.size(), kernels::InverseLengths{factors_, scales_});

    const std::string_view what = side == ModelSide::users ? "user" : "item";
    asked = id ? std::vector{ids().find(*id)} : count_up<std::int32_t>(ids().size());
    require(!asked.empty(), "the model has no {}s", what);
    require(asked.front() != kUnknown, "the model has no {} '{}'", what, id.value_or(""));
    const auto scales = download(queue, scales_.subspan(asked.front(), std::ssize(asked)));
    if (const auto zero = std::ranges::find(scales, 0.0F); zero != scales.end()) {
      warnings.push_back(fmt::format("the {} '{}' has a zero factor, so nothing is similar to it",
                                     what, ids().name(asked[zero - scales.begin()])));
    }
  }

  const Ids& ids() const { return *side_.ids; }
  std::int32_t count() const { return count_; }

  /// The lists of `asked[first]` and of those that follow it.
  void rank(Index first, const ListSpans& lists) const {
    const Index rows = lists.items.rows;
    const Span<float> scores(lists.scores.data, rows * count_);
    const auto offsets = upload(queue_, count_up<Index>(rows + 1));
    const auto themselves = upload(queue_, std::span(asked).subspan(first, rows));
    run(queue_, kernels::TopK{{.queries = factors_.row_range(asked[first], rows),
                               .items = factors_,
                               .scales = scales_,
                               .allowed = allowed_,
                               .excluded = {offsets, themselves}},
                              count_,
                              {lists.items.data, scores.size()},
                              scores});
    for_each(queue_, scores.size(),
             kernels::FinishCosines{count_, scales_.subspan(asked[first], rows), scores});
  }

  Rankings rank_all() const {
    ListBuffers lists(queue_, std::ssize(asked), count_);
    rank(0, lists.spans);
    Rankings result = std::move(lists).published(queue_);
    result.warnings = warnings;
    result.popular.resize(asked.size());
    return result;
  }

  std::vector<std::int32_t> asked;  ///< Consecutive rows.
  Warnings warnings;

 private:
  Queue& queue_;
  const FactorSide& side_;
  Resident<float> values_;
  MatrixSpan<const float> factors_;
  Buffer<float> scales_;
  std::int32_t count_;
  Buffer<std::uint8_t> allowed_;
};

Ranking nearest(Context& context, const FactorModel& model, ModelSide side, std::string_view id,
                const SimilarOptions& options) {
  const Neighbours neighbours(queue_of(context), model, side, id, options);
  return {neighbours.rank_all().row(0, neighbours.ids()), neighbours.warnings};
}

WrittenLists deliver_similar(Context& context, const ListOutput& output, const FactorModel& model,
                             const std::optional<std::string>& id, const SimilarOptions& options,
                             ModelSide side) {
  Queue& queue = queue_of(context);
  const Neighbours neighbours(queue, model, side, id, options);
  const ListFile file{.header = {"id", "rank", "similar", "score"},
                      .owners = {neighbours.asked},
                      .owner_ids = neighbours.ids(),
                      .listed_ids = neighbours.ids(),
                      .length = neighbours.count(),
                      .batch = lists_in_a_batch(queue, 2 * Index{neighbours.count()} + 3)};
  const Index rows = deliver_lists(context, output, file, [&](Index first, const ListSpans& lists) {
    neighbours.rank(first, lists);
  });
  return WrittenLists{file.owners.size(), rows, neighbours.warnings};
}

}  // namespace

Ranking similar_items(Context& context, const FactorModel& model, std::string_view item,
                      const SimilarOptions& options) {
  return nearest(context, model, ModelSide::items, item, options);
}

Ranking similar_users(Context& context, const FactorModel& model, std::string_view user,
                      const SimilarOptions& options) {
  return nearest(context, model, ModelSide::users, user, options);
}

Rankings similar_all(Context& context, const FactorModel& model, const SimilarOptions& options,
                     ModelSide side) {
  return Neighbours(queue_of(context), model, side, std::nullopt, options).rank_all();
}

WrittenLists write_similar(Context& context, const std::filesystem::path& path,
                           const FactorModel& model, const std::optional<std::string>& id,
                           const SimilarOptions& options, ModelSide side) {
  return team_of(context).together(
      [&] { return deliver_similar(context, path, model, id, options, side); });
}

WrittenLists for_each_similar(Context& context, const FactorModel& model, const ListTaker& take,
                              const SimilarOptions& options, ModelSide side) {
  return deliver_similar(context, take, model, std::nullopt, options, side);
}

}  // namespace tare
