#include "data/device_ratings.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

#include "core/checks.hpp"
#include "data/log_checks.hpp"
#include "vector/vector.hpp"

namespace tare {
namespace detail {
namespace {

Resident<std::int32_t> checked_indices(Queue& queue, View<std::int32_t> column,
                                       const IdSpace& space, std::string_view what) {
  Resident<std::int32_t> indices(queue, column);
  const auto bad = reduce(queue, indices.size(),
                          kernels::FindOutside<std::int32_t>{indices, 0, space.count - 1});
  if (bad.found()) refuse_index(bad.index, download_one(queue, indices, bad.index), space, what);
  return indices;
}

void renumber(Queue& queue, Resident<std::int32_t>& indices, const IdSpace& from,
              const IdSpace& to) {
  const auto table = joining_table(from, to);
  if (!table) return;
  Buffer<std::int32_t> renumbered(queue, indices.size());
  for_each(queue, indices.size(), kernels::Translate{indices, upload(queue, *table), renumbered});
  indices = Resident(std::move(renumbered));
}

}  // namespace

Ids ids_of(const IdSpace& space) {
  return space.ids != nullptr ? *space.ids : Ids::numbered(space.count);
}

DeviceRatings::DeviceRatings(Queue& queue, const RatingsView& log)
    : user_count(log.user_count), item_count(log.item_count) {
  check_shape(log);
  users = checked_indices(queue, log.users, users_of(log), "user");
  items = checked_indices(queue, log.items, items_of(log), "item");
  values = Resident(queue, log.values);
  require_finite(queue, values, "value");
}

DeviceRatings::DeviceRatings(Queue& queue, const RatingsView& log, const IdSpace& user_space,
                             const IdSpace& item_space)
    : DeviceRatings(queue, log) {
  renumber(queue, users, users_of(log), user_space);
  renumber(queue, items, items_of(log), item_space);
  user_count = user_space.count;
  item_count = item_space.count;
}

}  // namespace detail

RatingLog::operator RatingsView() && {
  const auto kept = std::make_shared<const RatingLog>(std::move(*this));
  RatingsView view = *kept;
  view.users = {view.users, kept};
  view.items = {view.items, kept};
  view.values = {view.values, kept};
  view.times = {view.times, kept};
  view.nanoseconds = {view.nanoseconds, kept};
  return view;
}

ResidentRatings::ResidentRatings(Context& context, const RatingsView& log) : view_(log) {
  struct Columns {
    detail::DeviceRatings rows;
    detail::Resident<std::int64_t> times;
    RatingsView borrowed;
  };
  detail::Queue& queue = detail::queue_of(context);
  const auto columns = detail::keep_with(queue, Columns{{queue, log}, {queue, log.times}, log});
  queue.wait();
  view_.users = {detail::view_of(queue, columns->rows.users), columns};
  view_.items = {detail::view_of(queue, columns->rows.items), columns};
  view_.values = {detail::view_of(queue, columns->rows.values), columns};
  view_.times = {detail::view_of(queue, columns->times), columns};
}

}  // namespace tare
