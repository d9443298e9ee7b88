#include "weighting/binning/coordinate.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "binning/binning.hpp"
#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "weighting/binning/shares.hpp"

namespace tare {
namespace detail {
namespace {

Coordinate finish(CoordinateState state) {
  return Coordinate(std::make_shared<const CoordinateState>(std::move(state)));
}

// Sets the target's shares and size from its bins.
Coordinate count_target(const RowStream& target, CoordinateState state) {
  state.name = crossed_name(state.rules);
  const WeightedRows rows(target, state.target.weights, "target weight");
  state.target_shares = bin_shares(rows, state.target_bins, crossed_count(state.rules));
  state.target_size = rows.effective_size;
  return finish(std::move(state));
}

Array<Bin> cross_two(const RowStream& rows, const Array<Bin>& bins, const Array<Bin>& further,
                     int count) {
  return rows.map<Bin>({bins, further}, [&](const RowChunk& chunk, Span<Bin> crossed) {
    return kernels::CrossBins{chunk[bins], chunk[further], count, crossed};
  });
}

Array<Bin> cross_parts(const RowStream& rows, const Coordinates& parts,
                       Array<Bin> CoordinateState::* side) {
  Array<Bin> bins = rows.place(parts.front().state().*side);
  for (const Coordinate& part : std::span(parts).subspan(1)) {
    bins = cross_two(rows, bins, rows.place(part.state().*side), part.bin_count());
  }
  return bins;
}

}  // namespace

TargetSample target_sample(const RowStream& rows, View<float> weights) {
  return {rows.size(), rows.total(), rows.keep(WeightedRows(rows, weights, "target weight").base)};
}

Coordinate counted_coordinate(const RowStream& target, CoordinateState state, BinnedColumn binned) {
  state.ordered = !binned.rule.categorical;
  state.rules = {std::move(binned.rule)};
  state.warnings = std::move(binned.warnings);
  state.source_bins = std::move(binned.source);
  state.target_bins = std::move(binned.target);
  return count_target(target, std::move(state));
}

Coordinate given_coordinate(CoordinateState state, std::vector<double> shares, double target_size) {
  require(target_size == 0 || (target_size >= 1 && std::isfinite(target_size)),
          "`target_size` is {}; it must be at least 1, or 0 for exact shares", target_size);
  for (const double share : shares) {
    require(share >= 0 && std::isfinite(share),
            "'{}' has the target share {}; shares must be finite and not negative", state.name,
            share);
  }
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  require(total > 0 && std::isfinite(total), "the target shares of '{}' total {}", state.name,
          total);
  for (double& share : shares) share /= total;
  state.target_shares = std::move(shares);
  state.target_size = target_size;
  return finish(std::move(state));
}

int crossed_count(const std::vector<BinRule>& rules) {
  Index count = 1;
  for (const BinRule& rule : rules) {
    count *= rule.count();
    require(count <= kMostBins, "crossing '{}' with '{}' gives more than {} bins; use fewer bins",
            rules.front().column, rule.column, kMostBins);
  }
  return static_cast<int>(count);
}

std::string crossed_name(const std::vector<BinRule>& rules) {
  std::string name = rules.front().column;
  for (const BinRule& rule : std::span(rules).subspan(1)) name += "*" + rule.column;
  return name;
}

std::string crossed_label(const std::vector<BinRule>& rules, int bin) {
  std::vector<std::string_view> parts;
  int step = crossed_count(rules);
  for (const BinRule& rule : rules) {
    step /= rule.count();
    parts.emplace_back(rule.labels[bin / step % rule.count()]);
  }
  return fmt::format("{}", fmt::join(parts, "*"));
}

Array<Bin> crossed_bins(const RowStream& rows, const std::vector<BinRule>& rules,
                        const std::function<Array<Bin>(const BinRule&)>& bins_under) {
  Array<Bin> bins = bins_under(rules.front());
  for (const BinRule& rule : std::span(rules).subspan(1)) {
    bins = cross_two(rows, bins, bins_under(rule), rule.count());
  }
  return bins;
}

Array<Bin> checked_bins(const RowStream& rows, const BinRule& rule, View<std::int32_t> bins) {
  const Array<std::int32_t> codes = rows.place(bins);
  const auto bad = rows.find_outside(codes, 0, rule.count() - 1);
  if (bad.row.found()) {
    refuse("row {} is in bin {} of '{}', which has {} bins", bad.row.index + 1, bad.value,
           rule.column, rule.count());
  }
  auto same = count_up<Bin>(rule.count());
  return bin_codes(rows, codes, same, kernels::kNoBin);
}

std::vector<std::string> split_crossed(const std::string& name) {
  std::vector<std::string> parts(1);
  for (const char letter : name) {
    if (letter == '*') {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

Coordinates make_coordinates(
    Context& context, const std::vector<std::string>& names, const CoordinateOptions& options,
    const std::function<std::vector<std::string>(const std::string&)>& parts_of,
    const std::function<Coordinate(const std::string&)>& bin) {
  std::vector<std::string> columns;
  std::set<std::vector<std::string>> seen;
  for (const std::string& name : names) {
    const std::vector<std::string> parts = parts_of(name);
    require(seen.insert(parts).second, "the coordinate '{}' is named twice", name);
    columns.insert(columns.end(), parts.begin(), parts.end());
  }
  check_options(options, columns);

  std::map<std::string, Coordinate> binned;
  Coordinates coordinates;
  for (const std::string& name : names) {
    report(context, {"binning", std::ssize(coordinates), std::ssize(names)});
    Coordinates parts;
    for (const std::string& column : parts_of(name)) {
      if (!binned.contains(column)) binned.emplace(column, bin(column));
      parts.push_back(binned.at(column));
    }
    coordinates.push_back(cross(context, parts));
  }
  return coordinates;
}

}  // namespace detail

Coordinate::Coordinate(std::shared_ptr<const detail::CoordinateState> state)
    : state_(std::move(state)) {}

const std::string& Coordinate::name() const { return state_->name; }
int Coordinate::bin_count() const { return static_cast<int>(state_->target_shares.size()); }
bool Coordinate::ordered() const { return state_->ordered; }
const std::vector<double>& Coordinate::target_shares() const { return state_->target_shares; }
double Coordinate::target_size() const { return state_->target_size; }
const std::vector<std::string>& Coordinate::warnings() const { return state_->warnings; }

View<std::uint16_t> Coordinate::source_bins() const { return state_->source_bins; }
View<std::uint16_t> Coordinate::target_bins() const { return state_->target_bins; }

std::string Coordinate::label(int bin) const {
  detail::require(bin >= 0 && bin < bin_count(), "'{}' has no bin {}", name(), bin);
  return detail::crossed_label(state_->rules, bin);
}

Coordinate make_coordinate(Context& context, const std::string& name, View<std::int32_t> bins,
                           const std::vector<double>& target_shares,
                           const GivenBinsOptions& options) {
  using namespace detail;
  return team_of(context).together([&] {
    const RowStream rows(context, bins.size());
    require(rows.total() > 0, "'{}' has no rows", name);
    require(options.labels.empty() || options.labels.size() == target_shares.size(),
            "'{}' has {} labels for {} bins", name, options.labels.size(), target_shares.size());
    BinRule rule = categorical_rule(
        name, Ids::numbered(static_cast<std::int32_t>(target_shares.size())), false);
    if (!options.labels.empty()) rule.labels = options.labels;
    return given_coordinate({.name = name,
                             .kind = RowKind::bins,
                             .rules = {rule},
                             .ordered = options.ordered,
                             .rows = bins.size(),
                             .source_bins = checked_bins(rows, rule, bins)},
                            target_shares, options.target_size);
  });
}

Coordinate cross(Context& context, const Coordinates& parts) {
  using namespace detail;
  return team_of(context).together([&] {
    require(!parts.empty(), "there are no coordinates to cross");
    if (parts.size() == 1) return parts.front();
    const CoordinateState& first = parts.front().state();
    CoordinateState state{.kind = first.kind,
                          .time_unit = first.time_unit,
                          .rows = first.rows,
                          .target = first.target};
    for (const Coordinate& part : parts) {
      const CoordinateState& next = part.state();
      require(next.target.total > 0,
              "'{}' has target shares but no target rows, so it cannot be crossed", next.name);
      require(next.kind == first.kind && next.time_unit == first.time_unit &&
                  next.rows == first.rows && next.target.rows == first.target.rows &&
                  next.target_size == first.target_size,
              "'{}' and '{}' were not binned from the same rows", first.name, next.name);
      state.rules.insert(state.rules.end(), next.rules.begin(), next.rules.end());
      state.warnings.insert(state.warnings.end(), next.warnings.begin(), next.warnings.end());
    }
    const RowStream target(context, state.target.rows);
    state.source_bins = cross_parts({context, state.rows}, parts, &CoordinateState::source_bins);
    state.target_bins = cross_parts(target, parts, &CoordinateState::target_bins);
    return count_target(target, std::move(state));
  });
}

}  // namespace tare
