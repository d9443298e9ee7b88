#include "weighting/binning/logs.hpp"

#include <algorithm>
#include <limits>
#include <memory>
#include <vector>

#include "binning/binning.hpp"
#include "binning/log.hpp"
#include "core/checks.hpp"
#include "data/log_checks.hpp"
#include "histogram/tally.hpp"
#include "parallel/device_arrays.hpp"
#include "weighting/binning/coordinate.hpp"
#include "weighting/binning/earlier.hpp"
#include "weighting/binning/timeline.hpp"

namespace tare {
namespace detail {
namespace {

Array<std::int32_t> joined_keys(const RowStream& rows, View<std::int32_t> column,
                                const IdSpace& from, const IdSpace& to, std::string_view what) {
  Array<std::int32_t> keys = rows.place(column);
  const auto bad = rows.find_outside(keys, 0, from.count - 1);
  if (bad.row.found()) refuse_index(bad.row.index, bad.value, from, what);
  const auto table = joining_table(from, to);
  if (!table) return keys;
  const Buffer<std::int32_t> device_table = upload(rows.queue, *table);
  return rows.map<std::int32_t>({keys}, [&](const RowChunk& chunk, Span<std::int32_t> joined) {
    return kernels::Translate{chunk[keys], device_table, joined};
  });
}

}  // namespace

std::pair<std::int64_t, std::int64_t> time_range(const RowStream& rows,
                                                 const Array<std::int64_t>& times) {
  const auto describe = [&](const RowChunk& chunk) {
    return kernels::SummarizeValues<std::int64_t>{chunk[times], {}};
  };
  return whole_seconds(rows.sum({times}, describe).extent);
}

LogRows::LogRows(Context& context, const RatingsView& log, const RatingsView& numbering,
                 std::string_view what)
    : RowStream(context, log.size()),
      times(log.times),
      values(log.values),
      timed(team.any(!times.empty())) {
  require(total() > 0, "the {} has no rows", what);
  check_shape(log);
  require(!timed || times.size() == size(), "only some shares of the {} have times", what);
  users = joined_keys(*this, log.users, users_of(log), users_of(numbering), "user");
  items = joined_keys(*this, log.items, items_of(log), items_of(numbering), "item");
}

LogValues::LogValues(Context& context, const RatingsView& log, const RatingsView& others,
                     std::int64_t time_unit)
    : users_(users_of(log)),
      items_(items_of(log)),
      time_unit_(time_unit),
      log_(context, log, log, "log"),
      others_(context, others, log, "target") {}

LogValues::Values LogValues::of(const std::string& name) {
  if (name == "us") return counts(&LogRows::users, users_.count);
  if (name == "ms") return counts(&LogRows::items, items_.count);
  require(name == "t" || name == "dt" || name == "ut" || name == "un" || name == "age" ||
              name == "place",
          "there is no coordinate '{}'; a log has t, dt, us, ms, ut, un, age, place and value",
          name);
  require(log_.timed && others_.timed, "the coordinate '{}' needs times, and the {} has none", name,
          log_.timed ? "target" : "log");
  if (name == "place") return places();
  if (last_day_ < 0) find_days();
  if (name == "age") return days_before_end();
  if (name == "dt") return ages(&LogRows::items, items_.count);
  if (name == "ut") return ages(&LogRows::users, users_.count);
  if (name == "un") return earlier_ratings(log_, others_, users_.count, items_, last_day_);
  return {log_.days, others_.days};
}

Array<double> LogValues::ratings(const LogRows& rows) const {
  const std::string_view what = &rows == &log_ ? "log" : "target";
  require(!rows.team.any(rows.values.size() != rows.size()),
          "the coordinate 'value' needs ratings, and the {} has none", what);
  const Array<float> values = rows.place(rows.values);
  constexpr float kGreatest = std::numeric_limits<float>::max();
  const auto bad = rows.find_outside(values, -kGreatest, kGreatest);
  if (bad.row.found()) {
    refuse("the value of row {} of the {} is {}", bad.row.index + 1, what, bad.value);
  }
  return rows.map<double>({values}, [&](const RowChunk& chunk, Span<double> out) {
    return kernels::WidenRatings{chunk[values], out};
  });
}

LogValues::Values LogValues::days_before_end() const {
  const auto of_rows = [&](const LogRows& rows) {
    return rows.map<std::int32_t>({rows.days}, [&](const RowChunk& chunk, Span<std::int32_t> out) {
      return kernels::WriteDaysBefore{chunk[rows.days], static_cast<std::int32_t>(last_day_), out};
    });
  };
  return {of_rows(log_), of_rows(others_)};
}

// The sort needs all rows at once, so it runs on the host if the device has no room, or if they
// pass through the host anyway on their way to other processes.
LogValues::Values LogValues::places() const {
  constexpr Index kBytesPerRow = 44;
  const Index bytes = kBytesPerRow * (log_.size() + others_.size()) + Index{8} * users_.count;
  const std::shared_ptr<Queue> sorter =
      log_.team.alone() && log_.queue.has_room(bytes)
          ? log_.queue.shared_from_this()
          : kernels::open_cpu_queue({.threads = log_.queue.threads()});
  Queue& queue = *sorter;
  const AgeScale scale(queue, log_.team, Resident(queue, log_.times));
  const auto sorted = [&](const LogRows& rows) {
    return Timelines(queue, Resident<std::int32_t>(queue, rows.users),
                     scale.ages(queue, Resident(queue, rows.times)), users_.count, scale);
  };
  const Timelines history = sorted(log_);
  const auto of_rows = [&](const LogRows& rows, const Timelines& timelines) {
    const Buffer<std::int32_t> places(queue, rows.size());
    for_each(queue, places.size(),
             kernels::RoundPlacesDown{history.places_of(queue, log_.team, timelines), places});
    queue.wait();
    return rows.keep(view_of(queue, places));
  };
  return {of_rows(log_, history), of_rows(others_, sorted(others_))};
}

void LogValues::find_days() {
  const Array<std::int64_t> log_times = log_.place(log_.times);
  const auto [earliest, latest] = time_range(log_, log_times);
  const std::int64_t first_day = kernels::day_of(earliest, time_unit_);
  last_day_ = kernels::day_of(latest, time_unit_) - first_day;
  require(last_day_ < kernels::kMostDays,
          "the log's times span {} steps of {} seconds, and the most is {}; raise `time_unit`",
          last_day_, time_unit_, kernels::kMostDays);
  const auto days_of = [&](const RowStream& rows, const Array<std::int64_t>& times) {
    return rows.map<std::int32_t>({times}, [&](const RowChunk& chunk, Span<std::int32_t> days) {
      return kernels::WriteDays{chunk[times], time_unit_, first_day, days};
    });
  };
  log_.days = days_of(log_, log_times);
  others_.days = days_of(others_, others_.place(others_.times));
}

LogValues::Values LogValues::counts(Keys keys, std::int32_t key_count) const {
  Queue& queue = log_.queue;
  const auto totals = kernels::zeros<Index>(queue, key_count);
  log_.in_chunks({log_.*keys}, [&](const RowChunk& chunk) {
    run(queue, kernels::Tally<kernels::Occurrences>{chunk.size(), {chunk[log_.*keys]}, totals});
  });
  sum_everywhere(log_.team, queue, totals);
  const auto look_up = [&](const LogRows& rows) {
    return rows.map<std::int32_t>({rows.*keys}, [&](const RowChunk& chunk, Span<std::int32_t> out) {
      return kernels::WriteCounts{chunk[rows.*keys], totals, out};
    });
  };
  return {look_up(log_), look_up(others_)};
}

LogValues::Values LogValues::ages(Keys keys, std::int32_t key_count) const {
  Queue& queue = log_.queue;
  // A key with no rows stays at the last day of all, which makes its ages 0.
  const Buffer<std::int32_t> first_days(queue, key_count);
  for_each(queue, key_count, kernels::Fill<std::int32_t>{first_days, kernels::kMostDays});
  log_.in_chunks({log_.*keys, log_.days}, [&](const RowChunk& chunk) {
    for_each(queue, chunk.size(),
             kernels::FindFirstDays{chunk[log_.*keys], chunk[log_.days], first_days});
  });
  join_everywhere(log_.team, queue, first_days, kernels::Join::least);
  const auto look_up = [&](const LogRows& rows) {
    const auto write = [&](const RowChunk& chunk, Span<std::int32_t> out) {
      return kernels::WriteAges{chunk[rows.*keys], chunk[rows.days], first_days, out};
    };
    return rows.map<std::int32_t>({rows.*keys, rows.days}, write);
  };
  return {look_up(log_), look_up(others_)};
}

}  // namespace detail

Coordinates rating_coordinates(Context& context, const RatingsView& log, const RatingsView& recent,
                               const std::vector<std::string>& names,
                               const CoordinateOptions& options) {
  using namespace detail;
  return team_of(context).together([&] {
    require(options.categorical.empty(), "a log's coordinates cannot be `categorical`");
    LogValues values(context, log, recent, options.time_unit);
    std::vector<std::string> chosen = names;
    if (names.empty()) {
      chosen = {"us", "ms"};
      if (values.log().timed && values.others().timed) chosen.insert(chosen.begin(), "t");
    }
    const CoordinateState common{.kind = RowKind::log,
                                 .time_unit = options.time_unit,
                                 .rows = log.size(),
                                 .target = target_sample(values.others(), options.target_weights)};
    return make_coordinates(context, chosen, options, split_crossed, [&](const std::string& name) {
      if (name == kValueCoordinate) {
        return counted_coordinate(
            values.others(), common,
            bin_numeric<double>(name, {values.log(), values.ratings(values.log())},
                                {values.others(), values.ratings(values.others())}, options));
      }
      const auto [source, target] = values.of(name);
      return counted_coordinate(values.others(), common,
                                bin_numeric<std::int32_t>(name, {values.log(), source},
                                                          {values.others(), target}, options));
    });
  });
}

}  // namespace tare
