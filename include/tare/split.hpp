#pragma once

// Splits of a log into rows to train on and rows to hold out. They run on the host, in time linear
// in the rows, and throw `InvalidInput` for a malformed log or an argument out of range.

#include <cstdint>
#include <optional>
#include <vector>

#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/ratings.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// One entry a row: 1 if it is held out, and 0 if it is kept.
using RowMask = std::vector<std::uint8_t>;

/// Options of every split.
struct SplitOptions {
  std::uint64_t seed = 0;
  /// 0 uses every core. The result does not depend on it.
  int threads = 0;
};

inline Fields fields(SplitOptions& options) {
  return {Field("seed", &options.seed, "Seeds the random choices"),
          Field("threads", &options.threads, "0 uses every core").at_least(0)};
}

/// Which rows `split` holds out. Set one of the first three.
struct SplitRule {
  std::optional<std::int64_t> latest;
  std::optional<std::int64_t> after;
  std::optional<double> fraction;
  bool per_user = false;
};

inline Fields fields(SplitRule& rule) {
  return {
      Field("latest", &rule.latest, "Hold out each user's latest N rows, but at most half")
          .at_least(1),
      Field("after", &rule.after, "Hold out the rows at or after this Unix time"),
      Field("fraction", &rule.fraction, "Hold out this share of the rows, at random")
          .positive()
          .below(1),
      Field("per_user", &rule.per_user, "Take the fraction of each user's rows, but never all")};
}

/// Throws `InvalidInput` unless `rule` names one split. It needs no log, so it can come first.
void check_rule(const SplitRule& rule);

/// The one of the splits below that `rule` names. It also refuses to leave a part empty.
RowMask split(const RatingsView& log, const SplitRule& rule, const SplitOptions& options = {});

/// Holds out each user's latest `count` rows, but never more than half of them. Ties in time are
/// broken by a seeded hash of the user and the item, not by the order of the rows. Needs times.
RowMask split_latest(const RatingsView& log, std::int64_t count, const SplitOptions& options = {});

/// Holds out the rows at or after a Unix time in seconds. Needs times.
RowMask split_after(const RatingsView& log, std::int64_t time);

/// Holds out `fraction` of the rows, rounded to the nearest, at random. `fraction` is in (0, 1).
RowMask split_fraction(const RatingsView& log, double fraction, const SplitOptions& options = {});

/// Holds out `fraction` of each user's rows at random, but never all of them. The count is rounded
/// up or down at random, so that short histories give their share. `fraction` is in (0, 1).
RowMask split_per_user(const RatingsView& log, double fraction, const SplitOptions& options = {});

/// The side of a split to select.
enum class Part { kept, held_out };

/// The rows of one part, in order. Users and items keep their indices, even those left with no row,
/// so both parts share them. A log with no text ids gets "0", "1", ...
RatingLog select_rows(const RatingsView& log, View<std::uint8_t> held_out, Part part);

/// The values, such as weights, of one part's rows. No values give none.
std::vector<float> select_rows(View<float> values, View<std::uint8_t> held_out, Part part);

}  // namespace tare
