// The diagnostics page. Each section draws itself from a given height, and returns where it ends.

#include <algorithm>
#include <cmath>

#include "tare/diagnostics.hpp"

#include "core/atomic_file.hpp"
#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "weighting/diagnostics/numbers.hpp"
#include "weighting/diagnostics/svg.hpp"

namespace tare {
namespace {

using namespace detail;
using Columns = std::vector<const ColumnBalance*>;

constexpr std::string_view kSource = "#c9ced4";
constexpr std::string_view kWeighted = kBlue;
constexpr std::string_view kTarget = kOrange;
constexpr TextStyle kHeading{.size = 14, .colour = "#111", .bold = true};

std::string with_commas(double count) {
  const std::int64_t whole = std::llround(count);
  if (whole < 1000) return fmt::format("{}", whole);
  return fmt::format("{},{:03}", with_commas(std::floor(whole / 1000.0)), whole % 1000);
}

// The `most` columns that began furthest from the target, in that order.
Columns furthest(const Diagnostics& diagnostics, std::size_t most) {
  Columns columns;
  for (const ColumnBalance& column : diagnostics.balance) columns.push_back(&column);
  std::ranges::stable_sort(columns, std::greater{}, &ColumnBalance::distance_before);
  columns.resize(std::min(columns.size(), most));
  return columns;
}

void draw_heading(Svg& svg, double top, std::string_view name, std::size_t shown, std::size_t all) {
  svg.text({kMargin, top},
           shown == all
               ? std::string(name)
               : fmt::format("{}: the {} of {} columns furthest from the target", name, shown, all),
           kHeading);
}

using Measure = double ColumnBalance::*;

void draw_dots(Svg& svg, const Frame& frame, const Columns& columns, Measure before, Measure after,
               std::string_view caption, std::optional<double> threshold) {
  double largest = threshold.value_or(0);
  for (const ColumnBalance* column : columns) {
    for (const double value : {column->*before, column->*after}) {
      if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
    }
  }
  const Axis axis(0, largest, 6);
  axis.draw_across(svg, frame, false);
  svg.text({frame.x(0.5), frame.bottom + 31}, caption, {.anchor = "middle"});
  if (threshold) {
    const double x = frame.x(axis.fraction(*threshold));
    svg.line({{x, frame.top}, {x, frame.bottom}}, kRule, 1, true);
  }
  for (std::size_t row = 0; row < columns.size(); ++row) {
    const double y = frame.y(1 - (row + 0.5) / columns.size());
    const Point from{frame.x(axis.fraction(std::abs(columns[row]->*before))), y};
    const Point to{frame.x(axis.fraction(std::abs(columns[row]->*after))), y};
    svg.line({from, to}, kSource, 2);
    svg.circle(from, kSource, kRule);
    svg.circle(to, kWeighted, kWeighted);
  }
}

double draw_balance(Svg& svg, double top, const Diagnostics& diagnostics) {
  constexpr double kRowHeight = 18;
  const Columns columns = furthest(diagnostics, 40);
  draw_heading(svg, top, "Balance", columns.size(), diagnostics.balance.size());
  svg.circle({700, top - 4}, kSource, kRule);
  svg.text({709, top}, "before weighting");
  svg.circle({830, top - 4}, kWeighted, kWeighted);
  svg.text({839, top}, "after weighting");
  const Frame left{190, top + 14, 535, top + 14 + kRowHeight * columns.size()};
  const Frame right{580, left.top, 925, left.bottom};
  for (std::size_t row = 0; row < columns.size(); ++row) {
    svg.text({left.left - 10, left.top + kRowHeight * (row + 0.5) + 4},
             shortened(columns[row]->name, 26), {.anchor = "end"});
  }
  draw_dots(svg, left, columns, &ColumnBalance::smd_before, &ColumnBalance::smd_after,
            "Absolute standardised mean difference (dashed: 0.1)", 0.1);
  draw_dots(svg, right, columns, &ColumnBalance::distance_before, &ColumnBalance::distance_after,
            "Kolmogorov\u2013Smirnov distance (levels: total variation)", std::nullopt);
  return left.bottom + 70;
}

double largest_share(const Histograms& all, std::size_t bin) {
  return std::max({all.source[bin], all.weighted[bin], all.target[bin]});
}

Axis share_axis(const Histograms& all) {
  return {0, std::max({std::ranges::max(all.source), std::ranges::max(all.weighted),
                       std::ranges::max(all.target)})};
}

// Under the bins, as many edges or labels as have room.
void label_bins(Svg& svg, const Frame& frame, const Histograms& all) {
  constexpr double kCharacterWidth = 6;
  const auto bins = static_cast<double>(all.labels.size());
  std::vector<std::string> labels;
  labels.reserve(all.labels.size() + 1);
  for (const double edge : all.edges) labels.push_back(fmt::format("{:.12g}", edge));
  for (std::size_t bin = 0; all.edges.empty() && bin < all.labels.size(); ++bin) {
    labels.push_back(shortened(all.labels[bin], 16));
  }
  const double widest =
      kCharacterWidth * std::ranges::max(labels, {}, &std::string::size).size() + 10;
  const double every = round_step(std::max(widest * bins / (frame.right - frame.left), 1.0));
  const bool has_missing = all.labels.size() == all.edges.size();
  const double first_rank =
      all.edges.empty() ? 0 : std::round(all.edges[0] / (all.edges[1] - all.edges[0]));
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (std::fmod(first_rank + i, every) != 0 || (has_missing && i + every > bins)) continue;
    const double x = frame.x((i + (all.edges.empty() ? 0.5 : 0)) / bins);
    svg.line({{x, frame.bottom}, {x, frame.bottom + 3}}, kRule);
    svg.text({x, frame.bottom + 14}, labels[i], kCentred);
  }
  if (has_missing) svg.text({frame.x(1 - 0.5 / bins), frame.bottom + 14}, "NA", kCentred);
}

void draw_ordered(Svg& svg, Frame frame, const Histograms& all) {
  frame.left += 34;
  const std::size_t bins = all.labels.size();
  const Axis axis = share_axis(all);
  axis.draw_up(svg, frame);
  std::vector<Point> weighted;
  std::vector<Point> target;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    const double from = frame.x(static_cast<double>(bin) / bins);
    const double to = frame.x((bin + 1.0) / bins);
    const double gap = (to - from) / 20;
    svg.rectangle({from + gap, frame.bottom}, {to - gap, frame.y(axis.fraction(all.source[bin]))},
                  kSource);
    for (const double x : {from, to}) {
      weighted.push_back({x, frame.y(axis.fraction(all.weighted[bin]))});
      target.push_back({x, frame.y(axis.fraction(all.target[bin]))});
    }
  }
  svg.line(weighted, kWeighted, 2);
  svg.line(target, kTarget, 1.5, true);
  label_bins(svg, frame, all);
}

// The commonest levels, and the others as one.
Histograms commonest(const Histograms& all) {
  constexpr std::size_t kMostRows = 8;
  auto order = count_up<std::size_t>(std::ssize(all.labels));
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t bin) { return largest_share(all, bin); });
  const std::size_t rows = std::min(order.size(), kMostRows);
  const std::vector<double> zeros(rows);
  Histograms kept{std::vector<std::string>(rows), {}, zeros, zeros, zeros};
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    const std::size_t row = std::min(rank, rows - 1);
    kept.labels[row] =
        rank == row ? all.labels[order[rank]] : fmt::format("{} others", rank - row + 1);
    kept.source[row] += all.source[order[rank]];
    kept.weighted[row] += all.weighted[order[rank]];
    kept.target[row] += all.target[order[rank]];
  }
  return kept;
}

void draw_levels(Svg& svg, Frame frame, const Histograms& all) {
  frame.left += 100;
  const std::size_t rows = all.labels.size();
  const Axis axis = share_axis(all);
  axis.draw_across(svg, frame, true);
  for (std::size_t row = 0; row < rows; ++row) {
    const double y = frame.y(1 - (row + 0.5) / rows);
    const double target = frame.x(axis.fraction(all.target[row]));
    svg.text({frame.left - 6, y + 3.5}, shortened(all.labels[row], 17), kRightAligned);
    svg.rectangle({frame.left, y - 5}, {frame.x(axis.fraction(all.source[row])), y + 5}, kSource);
    svg.circle({frame.x(axis.fraction(all.weighted[row])), y}, kWeighted, kWeighted);
    svg.line({{target, y - 7}, {target, y + 7}}, kTarget, 1.5);
  }
}

double draw_histograms(Svg& svg, double top, const Diagnostics& diagnostics) {
  constexpr std::size_t kPerRow = 3;
  constexpr double kCellWidth = 307;
  constexpr double kCellHeight = 175;
  const Columns columns = furthest(diagnostics, 12);
  draw_heading(svg, top, "Distributions", columns.size(), diagnostics.balance.size());
  svg.rectangle({660, top - 9}, {678, top + 1}, kSource);
  svg.text({684, top}, "source");
  svg.line({{735, top - 4}, {755, top - 4}}, kWeighted, 2);
  svg.text({761, top}, "weighted source");
  svg.line({{862, top - 4}, {884, top - 4}}, kTarget, 1.5, true);
  svg.text({890, top}, "target");
  double bottom = top;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::size_t row = i / kPerRow;
    const Point corner{kMargin + kCellWidth * (i % kPerRow), top + 28 + kCellHeight * row};
    const Frame frame{corner.x, corner.y + 14, corner.x + kCellWidth - 26, corner.y + 134};
    svg.text(corner, shortened(columns[i]->name, 40), {.size = 12, .colour = "#111", .bold = true});
    if (columns[i]->ordered) {
      draw_ordered(svg, frame, columns[i]->histograms);
    } else {
      draw_levels(svg, frame, commonest(columns[i]->histograms));
    }
    bottom = frame.bottom;
  }
  return bottom + 56;
}

double draw_weights(Svg& svg, double top, const WeightSummary& weights) {
  svg.text({kMargin, top}, "Weights", kHeading);
  const Frame frame{kMargin + 34, top + 20, 680, top + 160};
  const Axis axis(0, std::ranges::max(weights.shares));
  axis.draw_up(svg, frame);
  const double low = weights.edges.front();
  const double decades = std::log10(weights.edges.back() / low);
  const auto x_of = [&](double weight) { return frame.x(std::log10(weight / low) / decades); };
  for (std::size_t bin = 0; bin < weights.shares.size(); ++bin) {
    svg.rectangle({x_of(weights.edges[bin]) + 0.5, frame.bottom},
                  {x_of(weights.edges[bin + 1]) - 0.5, frame.y(axis.fraction(weights.shares[bin]))},
                  kWeighted);
  }
  for (double tick = round_step(low); tick <= weights.edges.back();) {
    svg.line({{x_of(tick), frame.bottom}, {x_of(tick), frame.bottom + 3}}, kRule);
    svg.text({x_of(tick), frame.bottom + 14}, fmt::format("{:g}", tick), kCentred);
    tick = round_step(tick * (decades > 6 ? 9.9 : 1.1));
  }
  std::string caption = "Share of rows by weight, on a logarithmic scale";
  if (weights.zeros > 0)
    caption += fmt::format("; {} rows have weight 0", with_commas(weights.zeros));
  svg.text({frame.x(0.5), frame.bottom + 31}, caption, {.anchor = "middle"});

  double y = frame.top;
  svg.text({810, y}, "quantile", {.anchor = "end", .bold = true});
  svg.text({890, y}, "weight", {.anchor = "end", .bold = true});
  for (const auto& [level, weight] : weights.quantiles) {
    y += 16;
    svg.text({810, y},
             level == 0   ? "least"
             : level == 1 ? "greatest"
                          : fmt::format("{:g}%", 100 * level),
             {.anchor = "end"});
    svg.text({890, y}, fmt::format("{:.4g}", weight), {.anchor = "end"});
  }
  return frame.bottom + 55;
}

void check_shapes(const Diagnostics& diagnostics) {
  const WeightSummary& weights = diagnostics.weights;
  bool valid = !weights.shares.empty() && weights.edges.size() == weights.shares.size() + 1 &&
               weights.edges.front() > 0 && std::isfinite(weights.edges.back());
  for (const ColumnBalance& column : diagnostics.balance) {
    const Histograms& all = column.histograms;
    const std::size_t bins = all.labels.size();
    valid = valid && bins > 0 && all.source.size() == bins && all.weighted.size() == bins &&
            all.target.size() == bins && all.edges.size() != 1;
  }
  require(valid, "the diagnostics lack the histograms that diagnose() gives");
}

}  // namespace

std::string diagnostics_svg(const Diagnostics& diagnostics, const std::string& title) {
  check_shapes(diagnostics);
  const WeightSummary& weights = diagnostics.weights;
  Svg svg(title, fmt::format("{} rows, with an effective size of {} ({:.3g}%)",
                             with_commas(weights.rows), with_commas(weights.effective_size),
                             100 * weights.effective_size / weights.rows));
  double top = 60;
  for (const std::string& warning : diagnostics.warnings) {
    top += 17;
    svg.text({kMargin, top}, shortened(fmt::format("Warning: {}", warning), 160),
             {.colour = "#a33f00"});
  }
  top += 38;
  if (!diagnostics.balance.empty()) {
    top = draw_histograms(svg, draw_balance(svg, top, diagnostics), diagnostics);
  }
  return svg.document(draw_weights(svg, top, weights));
}

void write_diagnostics_svg(const std::filesystem::path& path, const Diagnostics& diagnostics,
                           const std::string& title) {
  AtomicFile file(path);
  file.write(diagnostics_svg(diagnostics, title));
  file.commit();
}

}  // namespace tare
