#include "data/log_checks.hpp"

#include "core/checks.hpp"
#include "core/host_arrays.hpp"

namespace tare::detail {
namespace {

void check_id_count(const IdSpace& space, std::string_view what) {
  require(space.count >= 0, "the {} count {} is negative", what, space.count);
  if (space.ids != nullptr) {
    require(space.ids->size() == space.count, "the log has {} {}s, but {} {} ids", space.count,
            what, space.ids->size(), what);
  }
}

}  // namespace

void check_shape(const RatingsView& log) {
  const Index rows = log.size();
  require(log.items.size() == rows && (log.values.empty() || log.values.size() == rows) &&
              (log.times.empty() || log.times.size() == rows),
          "the log's columns differ in length: {} users, {} items, {} values and {} times", rows,
          log.items.size(), log.values.size(), log.times.size());
  check_id_count(users_of(log), "user");
  check_id_count(items_of(log), "item");
}

void refuse_index(Index row, std::int32_t index, const IdSpace& space, std::string_view what) {
  refuse("row {} has the {} index {}, but the log has {} {}s", row + 1, what, index, space.count,
         what);
}

std::optional<std::vector<std::int32_t>> joining_table(const IdSpace& from, const IdSpace& to) {
  if (from.ids != nullptr && to.ids != nullptr && from.ids != to.ids) {
    return from.ids->indices_in(*to.ids);
  }
  if (from.count <= to.count) return std::nullopt;
  return count_up<std::int32_t>(to.count);
}

std::vector<std::int32_t> places_in(const IdSpace& from, const IdSpace& to) {
  auto places = joining_table(from, to);
  if (!places) return count_up<std::int32_t>(from.count);
  places->resize(from.count, kUnknown);
  return *std::move(places);
}

}  // namespace tare::detail
