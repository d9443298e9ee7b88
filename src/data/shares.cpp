#include "data/shares.hpp"

#include <algorithm>
#include <numeric>
#include <string>

#include "tare/shares.hpp"

#include "core/checks.hpp"
#include "runtime/parallel.hpp"

namespace tare {
namespace detail {
namespace {

void require_codes(std::span<const std::int32_t> codes, std::int32_t least, const Ids& ids,
                   std::string_view what) {
  const auto bad = std::ranges::find_if(
      codes, [&](std::int32_t code) { return code < least || code >= ids.size(); });
  if (bad == codes.end()) return;
  refuse("{} has the index {} in row {} of a share, which has {} ids", what, *bad,
         bad - codes.begin(), ids.size());
}

}  // namespace

void unify(const Team& team, int threads, Ids& ids, std::span<std::int32_t> codes) {
  if (team.alone()) return;
  Ids all;
  std::vector<std::int32_t> renumbered(ids.size(), kUnknown);
  for (int owner = 0; owner < team.count(); ++owner) {
    const std::int32_t known = all.size();
    std::vector<std::string_view> fresh;
    for (std::int32_t index = 0; owner == team.index() && index < ids.size(); ++index) {
      if (renumbered[index] != kUnknown) continue;
      renumbered[index] = known + static_cast<std::int32_t>(fresh.size());
      fresh.push_back(ids.name(index));
    }
    team.add_names(fresh, all);
    // Those whose turn is still to come all look for the new ids at once, so that none waits.
    for (std::int32_t index = known; owner < team.index() && index < all.size(); ++index) {
      if (const std::int32_t own = ids.find(all.name(index)); own != kUnknown) {
        renumbered[own] = index;
      }
    }
  }
  ids = std::move(all);
  kernels::parallel_ranges(threads, std::ssize(codes), 1 << 16, [&](Index begin, Index end) {
    for (std::int32_t& code : codes.subspan(begin, end - begin)) {
      if (code != kUnknown) code = renumbered[code];
    }
  });
}

void require_same_columns(const Team& team, const Table& share) {
  std::string columns;
  for (const Column& column : share.columns) {
    columns += fmt::format("{}{} ({})", columns.empty() ? "" : ", ", column.name,
                           column.type == ColumnType::text ? "text" : "numbers");
  }
  const std::vector<std::string> kinds = team.merge({columns});
  require(kinds.size() == 1, "one share of the table has the columns [{}], and another [{}]",
          kinds.front(), kinds.back());
}

std::vector<float> reshare(const Team& team, View<float> share, std::int64_t rows) {
  require(rows >= 0, "a share cannot have {} rows", rows);
  const Share held = team.share(share.size());
  const std::vector<std::int64_t> wanted = team.gather_each(rows);
  const std::int64_t total = std::reduce(wanted.begin(), wanted.end());
  require(held.total == total, "there are {} values for {} rows", held.total, total);

  const std::vector<float> values = share.to_vector();
  const auto place = [&](std::int64_t row) {
    return values.begin() + std::clamp<std::int64_t>(row - held.first, 0, held.size);
  };
  std::vector<std::span<const float>> pieces(team.count());
  for (std::int64_t process = 0, first = 0; process < team.count(); first += wanted[process++]) {
    pieces[process] = {place(first), place(first + wanted[process])};
  }
  return team.exchange(pieces);
}

}  // namespace detail

SharePlace locate_share(Context& context, std::int64_t rows) {
  const detail::Share share = detail::team_of(context).share(rows);
  return {share.first, share.total};
}

void unify_ids(Context& context, RatingLog& share) {
  const detail::Team team = detail::team_of(context);
  const int threads = detail::queue_of(context).threads();
  team.together([&] {
    detail::require_codes(share.users, 0, share.user_ids, "the user");
    detail::require_codes(share.items, 0, share.item_ids, "the item");
    detail::unify(team, threads, share.user_ids, share.users);
    detail::unify(team, threads, share.item_ids, share.items);
  });
}

void unify_levels(Context& context, Table& share) {
  const detail::Team team = detail::team_of(context);
  team.together([&] {
    detail::require_same_columns(team, share);
    for (Column& column : share.columns) {
      if (column.type != ColumnType::text) continue;
      detail::require_codes(column.codes, kUnknown, column.levels, "column " + column.name);
      detail::unify(team, detail::queue_of(context).threads(), column.levels, column.codes);
    }
  });
}

std::vector<float> reshare(Context& context, View<float> share, std::int64_t rows) {
  const detail::Team team = detail::team_of(context);
  return team.together([&] { return detail::reshare(team, share, rows); });
}

}  // namespace tare
