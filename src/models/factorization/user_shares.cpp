#include "models/factorization/user_shares.hpp"

#include <algorithm>

#include "core/arrays.hpp"
#include "core/checks.hpp"
#include "models/factorization/row_owners.hpp"
#include "parallel/shared_sections.hpp"

namespace tare::detail {
namespace {

// The `wanted` users' rows of a table, a bounded number at a time.
Array<float> fetch_rows(const Team& team, const RowCuts& owners, const View<float>& table,
                        Index width, std::span<const std::int32_t> wanted) {
  const View<float> own = host_view(table);
  const Index step = std::max<Index>(kSectionPieceBytes / 4 / width, 1);
  const Index most = std::ranges::max(team.gather_each(std::ssize(wanted)));
  std::vector<float> rows(wanted.size() * width);
  for (Index next = 0; next < most; next += step) {
    const Index first = std::min(next, std::ssize(wanted));
    const ToOwners route(team, owners,
                         {wanted.data() + first, std::min(step, std::ssize(wanted) - first)});
    const std::vector<std::int32_t> asked = route.users();
    std::vector<float> answers(asked.size() * width);
    for (Index i = 0; i < std::ssize(asked); ++i) {
      if (asked[i] != kUnknown)
        std::copy_n(own.data() + asked[i] * width, width, &answers[i * width]);
    }
    std::ranges::copy(route.reply(answers, width), rows.begin() + first * width);
  }
  return Array(std::move(rows));
}

}  // namespace

UserRange held_users(const FactorData& model) {
  return model.own_users.value_or(UserRange{0, model.users.ids->size()});
}

UserRange own_range(const Team& team, const RowCuts& owners) {
  return {owners.first_row(team.index()), owners.first_row(team.index() + 1)};
}

void require_held(const FactorData& model, const UserRange& users) {
  if (!model.own_users) return;
  const auto [first, end] = *model.own_users;
  require(users.first >= first && users.end <= end,
          "several processes share this model, and this one holds only {} of its users, from index "
          "{}; have all of them call save(context, path), and load the file",
          end - first, first);
}

void require_whole(const FactorData& model) { require_held(model, {0, model.users.ids->size()}); }

RowCuts split_users(const Team& team, const FactorData& model) {
  const Index users = model.users.ids->size();
  const Index even = users * team.index() / team.count();
  RowCuts owners{team.gather_each(model.own_users ? model.own_users->first : even)};
  owners.starts.front() = 0;
  owners.starts.push_back(users);
  require(std::ranges::is_sorted(owners.starts), "the processes hold different models");
  require_held(model, own_range(team, owners));
  return owners;
}

FactorSide fetch_users(const Team& team, const FactorData& model,
                       std::span<const std::int32_t> wanted) {
  const Team holders = model.own_users ? team : Team();
  const RowCuts owners = split_users(holders, model);
  FactorSide side{.factors = fetch_rows(holders, owners, model.users.factors, model.rank, wanted)};
  if (model.objective.biased)
    side.biases = fetch_rows(holders, owners, model.users.biases, 1, wanted);
  return side;
}

}  // namespace tare::detail
