#pragma once

// The values behind a log's coordinates. Every call is collective.

#include <cstdint>
#include <string>
#include <utility>

#include "data/device_ratings.hpp"
#include "weighting/row_stream.hpp"

namespace tare::detail {

inline constexpr std::string_view kValueCoordinate = "value";

/// The earliest and the latest of all shares' times. Throws `InvalidInput` for one beyond 2^53,
/// which cannot be in seconds.
std::pair<std::int64_t, std::int64_t> time_range(const RowStream& rows,
                                                 const Array<std::int64_t>& times);

/// A checked share of a log. Its times and ratings stay where they are until they are needed.
struct LogRows : RowStream {
  /// Numbers the users and items as `numbering` does; `kUnknown` marks those that it lacks. Throws
  /// `InvalidInput`, which calls the log `what`, if it is empty or malformed.
  LogRows(Context& context, const RatingsView& log, const RatingsView& numbering,
          std::string_view what);

  Array<std::int32_t> users;
  Array<std::int32_t> items;
  View<std::int64_t> times;
  View<float> values;
  bool timed;
  Array<std::int32_t> days;  ///< Found on first use.
};

/// Works out the coordinates of a log and of other rows, both from the log's statistics.
class LogValues {
 public:
  struct Values {
    Array<std::int32_t> log;
    Array<std::int32_t> others;
  };

  /// The views' arrays must outlive this object.
  LogValues(Context& context, const RatingsView& log, const RatingsView& others,
            std::int64_t time_unit);

  const LogRows& log() const { return log_; }
  const LogRows& others() const { return others_; }

  /// Any coordinate but the rating. Throws `InvalidInput` for an unknown name, or one that needs
  /// times where there are none.
  Values of(const std::string& name);
  /// The coordinate `kValueCoordinate` of `log()` or `others()`. Throws `InvalidInput` unless they
  /// have finite ratings.
  Array<double> ratings(const LogRows& rows) const;

 private:
  using Keys = Array<std::int32_t> LogRows::*;

  void find_days();
  Values counts(Keys keys, std::int32_t key_count) const;
  Values ages(Keys keys, std::int32_t key_count) const;
  Values days_before_end() const;
  Values places() const;

  IdSpace users_;
  IdSpace items_;
  std::int64_t time_unit_;
  LogRows log_;
  LogRows others_;
  std::int64_t last_day_ = -1;  // Until the days are found.
};

}  // namespace tare::detail
