#include "models/factorization/user_shares.hpp"

#include <algorithm>
#include <vector>

#include "core/checks.hpp"
#include "models/factorization/evidence.hpp"
#include "models/factorization/slices.hpp"

namespace tare::detail {

UserRange own_range(const Team& team, const RowCuts& owners) {
  return {owners.first_row(team.index()), owners.first_row(team.index() + 1)};
}

void require_seen_items(const FactorData& model, const UserRange& users) {
  if (!model.seen_users) return;
  const auto [first, end] = *model.seen_users;
  require(users.first >= first && users.end <= end,
          "several processes trained this model, and this one holds the seen items of only {} "
          "users, from index {}; have all of them call save(context, path), and load the file",
          end - first, first);
}

RowCuts split_users(const Team& team, const FactorData& model, bool needed) {
  const Index users = model.users.ids->size();
  const Index even = users * team.index() / team.count();
  const bool held = needed && model.seen_users && !team.alone();
  RowCuts owners{team.gather_each(held ? model.seen_users->first : even)};
  owners.starts.front() = 0;
  owners.starts.push_back(users);
  require(std::ranges::is_sorted(owners.starts), "the processes hold different models");
  if (needed) require_seen_items(model, own_range(team, owners));
  return owners;
}

void put_shared_seen(const Team& team, const FactorData& model, ModelWriter* file) {
  const UserRange own = own_range(team, split_users(team, model, /*needed=*/true));
  std::vector<Index> offsets =
      part_of(model.seen_offsets, own.first, own.end - own.first + 1).to_vector();
  const Index start = offsets.front();
  const Share share = team.share(offsets.back() - start);
  for (Index& offset : offsets) offset += share.first - start;
  if (!team.leads()) offsets.erase(offsets.begin());
  offsets = team.gather_on_leader<Index>(offsets);
  if (file != nullptr) {
    file->put("seen.offsets", offsets);
    file->open_section<std::int32_t>("seen.items", share.total);
  }
  constexpr Index kPiece = 1 << 20;
  for (Index first = 0; first < share.total; first += kPiece) {
    const Index begin = std::clamp<Index>(first - share.first, 0, share.size);
    const Index end = std::clamp<Index>(first + kPiece - share.first, 0, share.size);
    const auto piece = team.gather_on_leader<std::int32_t>(
        part_of(model.seen_items, start + begin, end - begin).to_vector());
    if (file != nullptr) file->append(piece);
  }
  put_evidence(team, file, model);
}

}  // namespace tare::detail
