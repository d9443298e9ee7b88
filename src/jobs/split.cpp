#include "tare/split.hpp"

#include <algorithm>
#include <array>

#include "core/checks.hpp"

namespace tare {

using detail::require;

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

}  // namespace tare
