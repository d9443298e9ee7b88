#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "core/checks.hpp"
#include "core/numbers.hpp"
#include "data/columns.hpp"
#include "weighting/binning/coordinate.hpp"
#include "weighting/binning/shares.hpp"

namespace tare {
namespace detail {
namespace {

// [low, high). A closed end becomes an open one at the next double.
struct Interval {
  double low = -kInfinity;
  double high = kInfinity;
};

double after(double value) { return std::nextafter(value, kInfinity); }

// Reads a level from left to right. Each method moves on only if it succeeds.
class Scanner {
 public:
  explicit Scanner(std::string text) : text_(std::move(text)) { std::erase(text_, ' '); }

  bool take(std::string_view word) {
    if (text_.compare(at_, word.size(), word) != 0) return false;
    at_ += word.size();
    return true;
  }

  bool take(double& number) {
    const auto [end, error] =
        std::from_chars(text_.data() + at_, text_.data() + text_.size(), number);
    if (error != std::errc() || std::isnan(number)) return false;
    at_ = end - text_.data();
    return true;
  }

  bool done() const { return at_ == text_.size(); }

 private:
  std::string text_;
  std::size_t at_ = 0;
};

std::optional<Interval> scan_interval(Scanner& text) {
  double a = 0;
  double b = 0;
  const auto when = [](bool read, const auto& interval) {
    return read ? std::optional<Interval>(interval()) : std::nullopt;
  };
  if (text.take("<=")) return when(text.take(b), [&] { return Interval{.high = after(b)}; });
  if (text.take("<")) return when(text.take(b), [&] { return Interval{.high = b}; });
  if (text.take(">=")) return when(text.take(a), [&] { return Interval{.low = a}; });
  if (text.take(">")) return when(text.take(a), [&] { return Interval{.low = after(a)}; });
  if (const bool closed = text.take("["); closed || text.take("(")) {
    if (!text.take(a) || !(text.take(",") || text.take(";")) || !text.take(b)) return std::nullopt;
    const double low = closed || std::isinf(a) ? a : after(a);
    if (text.take("]")) return Interval{low, after(b)};
    return when(text.take(")"), [&] { return Interval{low, b}; });
  }
  if (!text.take(a)) return std::nullopt;
  if (text.take("+")) return Interval{.low = a};
  if (text.take("-")) return when(text.take(b), [&] { return Interval{a, after(b)}; });
  return Interval{a, after(a)};
}

Interval parse_interval(const std::string& column, const std::string& level) {
  Scanner text(level);
  const std::optional<Interval> interval = scan_interval(text);
  require(interval && text.done() && interval->low < interval->high,
          "'{}' holds numbers, but its level '{}' is not a number or an interval such as [18,30)",
          column, level);
  return *interval;
}

Index bin_of(const std::vector<double>& edges, double value) {
  return std::ranges::upper_bound(edges, value) - edges.begin();
}

// Every interval is one bin, and so is every gap between them.
BinRule interval_rule(const Column& column, const std::set<std::string>& levels, bool has_missing) {
  std::set<double> ends;
  for (const std::string& level : levels) {
    const Interval interval = parse_interval(column.name, level);
    ends.insert({interval.low, interval.high});
  }
  std::erase_if(ends, [](double end) { return std::isinf(end); });
  BinRule rule = numeric_rule(column.name, {ends.begin(), ends.end()}, has_missing);
  for (const std::string& level : levels) {
    const Interval interval = parse_interval(column.name, level);
    const Index bin = bin_of(rule.edges, interval.low);
    require(bin == std::ssize(rule.edges) || rule.edges[bin] == interval.high,
            "the level '{}' of '{}' overlaps another", level, column.name);
    rule.labels[bin] = level;
  }
  return rule;
}

BinRule margin_rule(const Team& team, const Column& column, std::set<std::string> levels) {
  const bool has_missing =
      team.any(levels.erase("") > 0 || std::ranges::count(column.codes, kUnknown) > 0 ||
               std::ranges::any_of(column.numbers, [](double x) { return std::isnan(x); }));
  if (column.type == ColumnType::number) return interval_rule(column, levels, has_missing);
  std::set<std::string> plain;
  for (const std::string& level : levels) plain.emplace(plain_level(level));
  for (int level = 0; level < column.levels.size(); ++level) {
    plain.emplace(plain_level(column.levels.name(level)));
  }
  return categorical_rule(column.name, sorted_levels(team, plain), has_missing);
}

Index bin_of_level(const BinRule& rule, const std::string& level) {
  if (level.empty()) return rule.missing_bin();
  return rule.categorical ? rule.levels.find(plain_level(level))
                          : bin_of(rule.edges, parse_interval(rule.column, level).low);
}

// The margins of one coordinate.
struct MarginGroup {
  std::vector<std::string> columns;
  std::vector<const Margin*> margins;
  double total = 0;

  std::vector<std::string> levels_of(const Margin& margin) const {
    std::vector parts =
        columns.size() == 1 ? std::vector{margin.level} : split_crossed(margin.level);
    require(parts.size() == columns.size(), "the level '{}' of '{}' must have {} parts, as in x*y",
            margin.level, margin.column, columns.size());
    return parts;
  }
};

std::vector<MarginGroup> group_margins(const ColumnIndex& source,
                                       const std::vector<Margin>& margins) {
  std::vector<MarginGroup> groups;
  std::map<std::vector<std::string>, std::size_t> places;
  for (const Margin& margin : margins) {
    require(margin.share >= 0 && std::isfinite(margin.share),
            "'{}' has the target share {}; shares must be finite and not negative", margin.column,
            margin.share);
    const std::vector<std::string> columns = columns_named(source, margin.column);
    const auto [place, is_new] = places.try_emplace(columns, groups.size());
    MarginGroup& group = is_new ? groups.emplace_back(MarginGroup{columns}) : groups[place->second];
    group.margins.push_back(&margin);
    group.total += margin.share;
  }
  return groups;
}

bool are_counts(const MarginGroup& group) {
  return group.total > 1.5 && std::abs(group.total - 100) > 5;
}

// A note, unless the shares are fractions or percentages, or counts with the first counts' total.
std::optional<std::string> total_note(const std::string& name, const MarginGroup& group,
                                      const MarginGroup& first) {
  const auto near = [&](double total) { return std::abs(group.total - total) <= 1e-9 * total; };
  if (near(1) || near(100) || (are_counts(first) && near(first.total))) return std::nullopt;
  return fmt::format("the margins of '{}' total {:.10g}, and were normalised", name, group.total);
}

bool has_missing_part(const std::vector<BinRule>& rules, int bin) {
  for (auto rule = rules.rbegin(); rule != rules.rend(); bin /= rule++->count()) {
    if (bin % rule->count() == rule->missing_bin()) return true;
  }
  return false;
}

// Known shares say nothing of missing cells, so those that are not listed keep their share of the
// source. Any other level that is not listed gets none.
void place_unlisted(std::vector<double> unlisted, double total, std::vector<double>& shares,
                    CoordinateState& state) {
  std::vector<double> missing(shares.size());
  for (int bin = 0; bin < std::ssize(shares); ++bin) {
    if (has_missing_part(state.rules, bin)) missing[bin] = std::exchange(unlisted[bin], 0);
  }
  const double gaps = std::accumulate(missing.begin(), missing.end(), 0.0);
  require(gaps < 1 - 1e-9, "'{}' has margins, but is missing in every row", state.name);
  for (int bin = 0; bin < std::ssize(shares); ++bin)
    shares[bin] += total * missing[bin] / (1 - gaps);
  if (gaps > 0) {
    state.warnings.push_back(fmt::format(
        "{:.3g}% of the source has no '{}', and keeps that share; the margins apply to the rest",
        100 * gaps, state.name));
  }
  if (const double share = std::accumulate(unlisted.begin(), unlisted.end(), 0.0); share > 0) {
    const auto largest = static_cast<int>(std::ranges::max_element(unlisted) - unlisted.begin());
    state.warnings.push_back(fmt::format(
        "{:.3g}% of the source is at levels of '{}' that the margins do not list, such as '{}'; "
        "their target share is 0",
        100 * share, state.name, crossed_label(state.rules, largest)));
  }
}

Coordinate margin_coordinate(const WeightedRows& rows, const ColumnIndex& source,
                             const MarginGroup& group, const MarginGroup& first,
                             double target_size) {
  CoordinateState state{.rows = rows.size()};
  for (std::size_t part = 0; part < group.columns.size(); ++part) {
    std::set<std::string> levels;
    for (const Margin* margin : group.margins) levels.insert(group.levels_of(*margin)[part]);
    state.rules.push_back(
        margin_rule(rows.team, source.at(group.columns[part]), std::move(levels)));
  }
  state.name = crossed_name(state.rules);
  state.ordered = state.rules.size() == 1 && !state.rules.front().categorical;

  const int count = crossed_count(state.rules);
  std::vector<double> shares(count);
  std::vector<bool> listed(count);
  for (const Margin* margin : group.margins) {
    const std::vector<std::string> levels = group.levels_of(*margin);
    Index bin = 0;
    for (std::size_t part = 0; part < levels.size(); ++part) {
      bin = bin * state.rules[part].count() + bin_of_level(state.rules[part], levels[part]);
    }
    require(!listed[bin], "the level '{}' of '{}' is listed twice", margin->level, state.name);
    listed[bin] = true;
    shares[bin] = margin->share;
  }

  state.source_bins = crossed_bins(rows, state.rules, [&](const BinRule& rule) {
    return bin_column(rows, rule, source.at(rule.column));
  });
  std::vector<double> unlisted = bin_shares(rows, state.source_bins, count);
  for (int bin = 0; bin < count; ++bin) unlisted[bin] *= listed[bin] ? 0 : 1;
  place_unlisted(std::move(unlisted), group.total, shares, state);
  if (const auto note = total_note(state.name, group, first)) state.warnings.push_back(*note);
  return given_coordinate(std::move(state), std::move(shares), target_size);
}

}  // namespace

std::optional<double> counted_population(const Table& source, const std::vector<Margin>& margins) {
  const std::vector<MarginGroup> groups = group_margins(ColumnIndex(source), margins);
  const auto counts = std::ranges::find_if(groups, are_counts);
  return counts == groups.end() ? std::nullopt : std::optional(counts->total);
}

}  // namespace detail

Coordinates margin_coordinates(Context& context, const Table& source,
                               const std::vector<Margin>& margins, double target_size,
                               View<float> base_weights) {
  using namespace detail;
  return team_of(context).together([&] {
    const WeightedRows rows(checked_rows(context, source, "source"), base_weights, "base weight");
    require(!margins.empty(), "there are no margins");
    const ColumnIndex index(source);
    const std::vector<MarginGroup> groups = group_margins(index, margins);
    const auto counts = std::ranges::find_if(groups, are_counts);
    const MarginGroup& first = counts == groups.end() ? groups.front() : *counts;
    Coordinates coordinates;
    for (const MarginGroup& group : groups) {
      report(context, {"binning", std::ssize(coordinates), std::ssize(groups)});
      coordinates.push_back(margin_coordinate(rows, index, group, first, target_size));
    }
    return coordinates;
  });
}

}  // namespace tare
