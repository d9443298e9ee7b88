#include "tare/recommend.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/arrays.hpp"
#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "models/factorization/user_shares.hpp"
#include "serving/list_file.hpp"

namespace tare {
namespace {

using namespace detail;

std::vector<std::int32_t> find_users(const FactorModel& model,
                                     const std::vector<std::string>& names) {
  std::vector<std::int32_t> users(names.size());
  std::ranges::transform(names, users.begin(),
                         [&](const std::string& name) { return model.user_ids().find(name); });
  return users;
}

void require_users(const FactorModel& model) {
  require(!model.user_ids().empty() || model.data().users.projection == nullptr,
          "the model has no users of its own; give examples as `user_features`");
}

void warn_of_blank_users(const Audience& audience, const FactorModel& model,
                         const std::vector<std::uint8_t>& blank, Warnings& warnings) {
  const auto first = std::ranges::find(blank, 1);
  if (first == blank.end()) return;
  const std::string_view name = audience.name(first - blank.begin(), model.user_ids());
  const std::string named = name.empty() ? "the user" : fmt::format("the user '{}'", name);
  const auto others = std::ranges::count(blank, 1) - 1;
  const char* lack =
      model.data().folded_in
          ? "the new users take the place of the model's own, and their log has no known item of"
          : "the model has no history of";
  warnings.push_back(fmt::format("{} {}{}, so they get the popular items", lack, named,
                                 others > 0 ? fmt::format(" or of {} more", others) : ""));
}

Rankings rank_for(Queue& queue, const FactorModel& model, const Audience& audience,
                  const RecommendOptions& options) {
  require_users(model);
  Warnings warnings;
  const Recommender recommender(queue, model.data(), options, warnings);
  ListBuffers lists(queue, audience.size(), recommender.count());
  std::vector<std::uint8_t> blank;
  const Index batch = recommender.batch_size();
  for (Index first = 0; first < audience.size(); first += batch) {
    const Index size = std::min(batch, audience.size() - first);
    const auto marks = recommender.rank(recommender.gather(audience.part(first, size)),
                                        lists.spans.part(first, size));
    blank.insert(blank.end(), marks.begin(), marks.end());
  }
  warn_of_blank_users(audience, model, blank, warnings);
  Rankings result = std::move(lists).published(queue);
  result.warnings = std::move(warnings);
  result.popular.assign(blank.begin(), blank.end());
  return result;
}

WrittenLists write_for(Context& context, const ListOutput& output, const FactorModel& model,
                       const std::optional<std::vector<std::string>>& names,
                       std::optional<UserRange> held, const RecommendOptions& options) {
  if (!held) require_whole(model.data());
  require_users(model);
  const std::vector<std::int32_t> users =
      names ? find_users(model, *names) : count_up<std::int32_t>(model.user_ids().size());
  const Audience audience = names ? Audience{users, *names} : Audience{users};
  Queue& queue = queue_of(context);
  WrittenLists written{.lists = audience.size()};
  const Recommender recommender(queue, model.data(), options, written.warnings);
  ListFile file{.header = {"user", "rank", "item", "score"},
                .owners = audience,
                .owner_ids = model.user_ids(),
                .listed_ids = model.item_ids(),
                .length = recommender.count(),
                .batch = recommender.batch_size(),
                .held = held};
  std::vector<std::uint8_t> blank = download(queue, recommender.blank_users());
  if (held) blank = team_of(context).gather(blank);
  for (const std::int32_t user : audience.users) {
    file.marks.push_back(user == kUnknown ? 1 : blank[user]);
  }
  warn_of_blank_users(audience, model, file.marks, written.warnings);
  if (std::ranges::count(file.marks, 1) > 0) {
    file.header.emplace_back("popular");
  } else {
    file.marks.clear();
  }
  written.rows = deliver_lists(context, output, file, [&](Index first, const ListSpans& lists) {
    recommender.rank(recommender.gather(audience.part(first, lists.items.rows)), lists);
  });
  return written;
}

}  // namespace

std::vector<Scored> Rankings::row(std::int64_t index, const Ids& ids) const {
  require(index >= 0 && (index + 1) * count <= items.size(), "there is no row {}", index);
  const std::vector<std::int32_t> listed = part_of(items, index * count, count).to_vector();
  const std::vector<float> values = part_of(scores, index * count, count).to_vector();
  std::vector<Scored> list;
  for (std::size_t i = 0; i < listed.size() && listed[i] != kUnknown; ++i) {
    list.push_back({std::string(ids.name(listed[i])), listed[i], values[i]});
  }
  return list;
}

Ranking recommend(Context& context, const FactorModel& model, std::string_view user,
                  const RecommendOptions& options) {
  Rankings one = recommend_to(context, model, {std::string(user)}, options);
  return {one.row(0, model.item_ids()), std::move(one.warnings), one.popular.front()};
}

Ranking recommend(Context& context, const FactorModel& model, const UserHistory& history,
                  const RecommendOptions& options) {
  const FoldedIn folded = fold_in_user(context, model, history);
  Ranking ranking = recommend(context, folded.model, history.user, options);
  ranking.warnings.insert(ranking.warnings.begin(), folded.warnings.begin(), folded.warnings.end());
  return ranking;
}

Ranking recommend(Context& context, const FactorModel& model, View<float> factor,
                  const RecommendOptions& options) {
  require(factor.size() == model.rank(), "the factor has {} numbers, but the model's rank is {}",
          factor.size(), model.rank());
  Queue& queue = queue_of(context);
  require_finite(queue, Resident(queue, factor), "number of the factor");
  Ids only;
  only.add("");
  FactorData data = model.data();
  data.users = {std::make_shared<const Ids>(std::move(only)), Array<float>(factor, nullptr)};
  data.seen_offsets = Array(std::vector<Index>{0, 0});
  data.seen_items = {};
  data.own_users.reset();
  return recommend(context, FactorModel(std::move(data)), "", options);
}

Rankings recommend_to(Context& context, const FactorModel& model,
                      const std::vector<std::string>& users, const RecommendOptions& options) {
  return rank_for(queue_of(context), model, {find_users(model, users), users}, options);
}

Rankings recommend_many(Context& context, const FactorModel& model, View<std::int32_t> users,
                        const RecommendOptions& options) {
  const std::vector<std::int32_t> chosen = users.to_vector();
  const std::int32_t known = model.user_ids().size();
  for (const std::int32_t user : chosen) {
    require(user >= kUnknown && user < known,
            "the user index {} is out of range: the model has {} users", user, known);
  }
  return rank_for(queue_of(context), model, {chosen}, options);
}

Rankings recommend_all(Context& context, const FactorModel& model,
                       const RecommendOptions& options) {
  const Team team = team_of(context);
  return team.together([&] {
    const UserRange own = own_range(team, split_users(team, model.data()));
    std::vector<std::int32_t> users(own.end - own.first);
    std::iota(users.begin(), users.end(), static_cast<std::int32_t>(own.first));
    Rankings result = rank_for(queue_of(context), model, {users}, options);
    result.first_user = static_cast<std::int32_t>(own.first);
    return result;
  });
}

WrittenLists for_each_recommendation(Context& context, const FactorModel& model,
                                     const ListTaker& take,
                                     const std::optional<std::vector<std::string>>& users,
                                     const RecommendOptions& options) {
  return write_for(context, take, model, users, {}, options);
}

WrittenLists write_recommendations(Context& context, const std::filesystem::path& path,
                                   const FactorModel& model,
                                   const std::optional<std::vector<std::string>>& users,
                                   const RecommendOptions& options) {
  const Team team = team_of(context);
  return team.together([&] {
    std::optional<UserRange> held;
    if (!users && team.any(model.data().own_users.has_value())) {
      held = own_range(team, split_users(team, model.data()));
    }
    return write_for(context, path, model, users, held, options);
  });
}

}  // namespace tare
