#include "tare/split.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <tuple>

#include "core/arrays.hpp"
#include "core/checks.hpp"
#include "data/device_ratings.hpp"
#include "data/hold_out.hpp"
#include "runtime/parallel.hpp"
#include "sparse/held_rows.hpp"

namespace tare {
namespace {

using detail::host_view;
using detail::require;
using kernels::Index;
using kernels::Random;
using kernels::SplitDraws;

View<std::int32_t> checked_indices(View<std::int32_t> view, Index rows, std::int32_t count,
                                   std::string_view what) {
  require(view.size() == rows, "there are {} {}s for {} rows", view.size(), what, rows);
  View<std::int32_t> host = host_view(view);
  for (Index row = 0; row < rows; ++row) {
    const std::int32_t index = host.data()[row];
    require(index >= 0 && index < count, "the {} of row {} is {}; it must be in [0, {})", what,
            row + 1, index, count);
  }
  return host;
}

View<std::int64_t> checked_times(const RatingsView& log) {
  require(!log.times.empty() || log.size() == 0, "the log has no times to split by");
  require(log.times.size() == log.size(), "there are {} times for {} rows", log.times.size(),
          log.size());
  return host_view(log.times);
}

// A hash of each id's text, which unlike its index does not depend on the order of the rows.
std::vector<std::uint64_t> hashes_of(const detail::IdSpace& space, const Random& random) {
  std::vector<std::uint64_t> hashes(space.count);
  for (std::int32_t index = 0; index < space.count; ++index) {
    const std::string text(space.ids != nullptr ? space.ids->name(index) : std::to_string(index));
    for (const unsigned char byte : text) hashes[index] = random.bits(hashes[index] + byte);
  }
  return hashes;
}

template <class T>
std::vector<T> select(View<T> column, View<std::uint8_t> held_out, Part part) {
  require(column.empty() || column.size() == held_out.size(), "there are {} marks for {} rows",
          held_out.size(), column.size());
  const View<T> values = host_view(column);
  const View<std::uint8_t> marks = host_view(held_out);
  std::vector<T> selected;
  for (Index row = 0; row < column.size(); ++row) {
    if ((marks.data()[row] != 0) == (part == Part::held_out))
      selected.push_back(values.data()[row]);
  }
  return selected;
}

}  // namespace

void check_rule(const SplitRule& rule) {
  check_fields(rule);
  const std::array set = {rule.latest.has_value(), rule.after.has_value(),
                          rule.fraction.has_value()};
  require(std::ranges::count(set, true) == 1, "give one of `latest`, `after` and `fraction`");
  require(!rule.per_user || rule.fraction, "`per_user` goes with `fraction`");
}

RowMask split(const RatingsView& log, const SplitRule& rule, const SplitOptions& options) {
  check_rule(rule);
  check_fields(options);
  require(!log.times.empty() || rule.fraction,
          "the log has no time column; use `fraction`, or name it in `log_columns`");
  RowMask held_out = rule.latest     ? split_latest(log, *rule.latest, options)
                     : rule.after    ? split_after(log, *rule.after)
                     : rule.per_user ? split_per_user(log, *rule.fraction, options)
                                     : split_fraction(log, *rule.fraction, options);
  const std::int64_t held = std::ranges::count(held_out, 1);
  require(held > 0 && held < log.size(),
          "that holds out {} of the log's {} rows, so the part to {} would be empty",
          held == 0 ? "none" : "all", log.size(), held == 0 ? "test" : "train on");
  return held_out;
}

RowMask split_latest(const RatingsView& log, std::int64_t count, const SplitOptions& options) {
  check_fields(SplitRule{.latest = count});
  const View<std::int64_t> times = checked_times(log);
  const View<std::int32_t> items = checked_indices(log.items, log.size(), log.item_count, "item");
  const View<std::int32_t> nanoseconds = host_view(log.parts_of_seconds());
  const Random random = SplitDraws(options.seed).ties;
  const std::vector<std::uint64_t> user_hashes = hashes_of(detail::users_of(log), random);
  const std::vector<std::uint64_t> item_hashes = hashes_of(detail::items_of(log), random);
  const View<std::int32_t> users = checked_indices(log.users, log.size(), log.user_count, "user");
  std::vector<Index> starts(Index{log.user_count} + 1);
  for (Index row = 0; row < log.size(); ++row) ++starts[users.data()[row]];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> rows(log.size());
  for (Index row = 0; row < log.size(); ++row) rows[--starts[users.data()[row]]] = row;

  constexpr Index kUsersPerTask = 256;
  RowMask held_out(log.size());
  const int threads = kernels::resolve_threads(options.threads);
  kernels::parallel_ranges(threads, log.user_count, kUsersPerTask, [&](Index first, Index last) {
    std::vector<std::tuple<std::int64_t, std::int32_t, std::uint64_t, std::uint64_t, Index>> keyed;
    for (Index user = first; user < last; ++user) {
      keyed.clear();
      for (const Index row :
           std::span(rows.begin() + starts[user], rows.begin() + starts[user + 1])) {
        const std::uint64_t pair = random.bits(user_hashes[user]) + item_hashes[items.data()[row]];
        keyed.emplace_back(times.data()[row], nanoseconds.empty() ? 0 : nanoseconds.data()[row],
                           random.bits(pair), random.bits(row), row);
      }
      const auto cut = keyed.end() - std::min<Index>(count, std::ssize(keyed) / 2);
      std::ranges::nth_element(keyed, cut);
      for (const auto& key : std::span(cut, keyed.end())) held_out[std::get<4>(key)] = 1;
    }
  });
  return held_out;
}

RowMask split_after(const RatingsView& log, std::int64_t time) {
  const View<std::int64_t> times = checked_times(log);
  RowMask held_out(log.size());
  for (Index row = 0; row < log.size(); ++row) held_out[row] = times.data()[row] >= time ? 1 : 0;
  return held_out;
}

RowMask split_fraction(const RatingsView& log, double fraction, const SplitOptions& options) {
  check_fields(SplitRule{.fraction = fraction});
  const auto host = kernels::open_cpu_queue({.threads = options.threads});
  return detail::HoldOut::at_random(*host, log.size(), fraction, options.seed).mask();
}

RowMask split_per_user(const RatingsView& log, double fraction, const SplitOptions& options) {
  check_fields(SplitRule{.fraction = fraction});
  const auto host = kernels::open_cpu_queue({.threads = options.threads});
  const View<std::int32_t> users = checked_indices(log.users, log.size(), log.user_count, "user");
  const detail::Entries rows{.users = {users.data(), users.size()}, .user_count = log.user_count};
  return detail::HoldOut::per_user(*host, rows, fraction, options.seed).mask();
}

RatingLog select_rows(const RatingsView& log, View<std::uint8_t> held_out, Part part) {
  return {select(log.users, held_out, part),
          select(log.items, held_out, part),
          select(log.values, held_out, part),
          select(log.times, held_out, part),
          detail::ids_of(detail::users_of(log)),
          detail::ids_of(detail::items_of(log)),
          select(log.parts_of_seconds(), held_out, part)};
}

std::vector<float> select_rows(View<float> values, View<std::uint8_t> held_out, Part part) {
  return select(values, held_out, part);
}

}  // namespace tare
