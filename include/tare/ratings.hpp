#pragma once

#include <cstdint>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/ids.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// A log of (user, item) rows as columns in host or GPU memory. Repeated pairs are separate rows.
///
/// When a call gets two logs, or a log and a model, rows are joined by text id if both sides have
/// ids. Otherwise the indices are taken to be shared, and one past the other side's count is an
/// unknown user or item.
struct RatingsView {
  View<std::int32_t> users;  ///< Each row's user, in [0, user_count).
  View<std::int32_t> items;  ///< Each row's item, in [0, item_count).
  View<float> values;        ///< Each row's rating or count; empty if the log has none.
  View<std::int64_t> times;  ///< Each row's Unix time in seconds; empty if the log has none.
  std::int32_t user_count = 0;
  std::int32_t item_count = 0;
  const Ids* user_ids = nullptr;  ///< Optional: the text id of each user.
  const Ids* item_ids = nullptr;  ///< Optional: the text id of each item.
  /// Optional: each time's part of a second, which orders a user's rows within that second.
  View<std::int32_t> nanoseconds;

  std::int64_t size() const { return users.size(); }
  /// `nanoseconds`, or none if they do not line up with the times, as when rows were added.
  View<std::int32_t> parts_of_seconds() const {
    return nanoseconds.size() == times.size() ? nanoseconds : View<std::int32_t>();
  }
};

/// A log that owns its rows, on the host. The columns mean what they do in `RatingsView`.
struct RatingLog {
  std::vector<std::int32_t> users;
  std::vector<std::int32_t> items;
  std::vector<float> values;
  std::vector<std::int64_t> times;
  Ids user_ids;
  Ids item_ids;
  std::vector<std::int32_t> nanoseconds;

  std::int64_t size() const { return static_cast<std::int64_t>(users.size()); }

  operator RatingsView() const& {
    return {users,           items,     values,    times,      user_ids.size(),
            item_ids.size(), &user_ids, &item_ids, nanoseconds};
  }
  /// The view of a temporary log takes it over.
  operator RatingsView() &&;
  operator RatingsView() const&& { return RatingLog(*this); }
};

/// A log on a context's device, so that several calls share one upload.
class ResidentRatings {
 public:
  /// Copies the columns that are not on the device yet, and borrows the others and the ids, as
  /// `log` does. Throws `InvalidInput` if the log is malformed.
  ResidentRatings(Context& context, const RatingsView& log);

  std::int64_t size() const { return view_.size(); }
  operator RatingsView() const { return view_; }

 private:
  RatingsView view_;
};

}  // namespace tare
