#include "weighting/binning/rule.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "binning/binning.hpp"
#include "core/checks.hpp"
#include "data/columns.hpp"
#include "weighting/binning/quantiles.hpp"

namespace tare::detail {
namespace {

using kernels::Extent;
using kernels::ValueSummary;

BinRule finish(BinRule rule) {
  if (rule.has_missing) rule.labels.emplace_back("missing");
  require(rule.labels.size() <= kMostBins,
          "'{}' has {} bins, and a coordinate takes at most {}; is it an id?", rule.column,
          rule.labels.size(), kMostBins);
  return rule;
}

template <class T>
ValueSummary summarize(const SampleValues<T>& sample, const Extent& range) {
  return sample.rows.sum({sample.values}, [&](const RowChunk& chunk) {
    return kernels::SummarizeValues<T>{chunk[sample.values], range};
  });
}

std::vector<double> uniform_edges(const Extent& extent, int bins) {
  std::vector<double> edges;
  for (int k = 1; k < bins; ++k) {
    const double edge = std::lerp(extent.low, extent.high, static_cast<double>(k) / bins);
    if (edge > (edges.empty() ? extent.low : edges.back())) edges.push_back(edge);
  }
  return edges;
}

// The bin of each whole number from -1 to the last edge, which spares each row a search. Empty if
// that would not pay, or if negative numbers differ in their bins.
std::vector<Bin> bins_of_counts(const std::vector<double>& edges, Index rows) {
  const auto most = static_cast<double>(std::min<Index>(rows, 1 << 18));
  if (edges.empty() || !(edges.front() >= 0 && edges.back() <= most)) return {};
  std::vector<Bin> table;
  for (Bin bin = 0; const double edge : edges) {
    table.resize(static_cast<std::size_t>(std::ceil(edge)) + 1, bin++);
  }
  table.push_back(static_cast<Bin>(edges.size()));
  return table;
}

void require_bounded(const Extent& extent, const std::string& name, std::string_view sample) {
  require(extent.low > extent.high || (std::isfinite(extent.low) && std::isfinite(extent.high)),
          "the {}'s column '{}' holds an infinity", sample, name);
}

}  // namespace

BinRule numeric_rule(std::string column, std::vector<double> edges, bool has_missing) {
  BinRule rule{.column = std::move(column), .edges = std::move(edges), .has_missing = has_missing};
  std::string start = "(-inf";
  for (const double edge : rule.edges) {
    rule.labels.push_back(fmt::format("{}, {})", start, edge));
    start = fmt::format("[{}", edge);
  }
  rule.labels.push_back(start + ", inf)");
  return finish(std::move(rule));
}

BinRule categorical_rule(std::string column, Ids levels, bool has_missing) {
  BinRule rule{.column = std::move(column),
               .categorical = true,
               .levels = std::move(levels),
               .has_missing = has_missing};
  for (int level = 0; level < rule.levels.size(); ++level) {
    rule.labels.emplace_back(rule.levels.name(level));
  }
  return finish(std::move(rule));
}

void check_options(const CoordinateOptions& options, const std::vector<std::string>& columns) {
  check_fields(options);
  const std::set<std::string_view> binned(columns.begin(), columns.end());
  for (const auto& [name, edges] : options.edges) {
    require(binned.contains(name),
            "there are `edges` for '{}', which is not among the binned columns: {}", name,
            fmt::join(columns, ", "));
    require(std::ranges::all_of(edges, [](double edge) { return std::isfinite(edge); }) &&
                std::ranges::adjacent_find(edges, std::greater_equal{}) == edges.end(),
            "the edges of '{}' must be finite and ascending", name);
  }
}

template <class T>
Array<Bin> bin_numbers(const RowStream& rows, const BinRule& rule, const Array<T>& values) {
  if constexpr (std::is_integral_v<T>) {
    if (const std::vector<Bin> table = bins_of_counts(rule.edges, rows.size()); !table.empty()) {
      const Buffer<Bin> device_table = upload(rows.queue, table);
      return rows.map<Bin>({values}, [&](const RowChunk& chunk, Span<Bin> bins) {
        return kernels::BinByCount{chunk[values], device_table, bins};
      });
    }
  }
  const Buffer<double> edges = upload(rows.queue, rule.edges);
  return rows.map<Bin>({values}, [&](const RowChunk& chunk, Span<Bin> bins) {
    return kernels::BinByEdges<T>{chunk[values], edges, rule.missing_bin(), bins};
  });
}

Array<Bin> bin_codes(const RowStream& rows, const Array<std::int32_t>& codes,
                     const std::vector<Bin>& table, Bin missing) {
  const Buffer<Bin> device_table = upload(rows.queue, table);
  return rows.map<Bin>({codes}, [&](const RowChunk& chunk, Span<Bin> bins) {
    return kernels::BinByCode{chunk[codes], device_table, missing, bins};
  });
}

Array<Bin> bin_column(const RowStream& rows, const BinRule& rule, const Column& column) {
  if (column.type == ColumnType::number) {
    if (rule.categorical) return bin_column(rows, rule, as_levels(column));
    return bin_numbers(rows, rule, rows.place<double>(column.numbers));
  }
  require(rule.categorical, "the column '{}' holds text, but it was binned as numbers",
          column.name);
  std::vector<Bin> table;
  for (std::int32_t code = 0; code < column.levels.size(); ++code) {
    const std::int32_t level = rule.levels.find(plain_level(column.levels.name(code)));
    table.push_back(level == kUnknown ? kernels::kNoBin : static_cast<Bin>(level));
  }
  const Array<std::int32_t> codes = rows.place<std::int32_t>(column.codes);
  const kernels::FirstIndex bad = rows.find_outside(codes, kUnknown, column.levels.size() - 1).row;
  if (bad.found()) refuse("row {} of the column '{}' has no level", bad.index + 1, column.name);
  return bin_codes(rows, codes, table, rule.missing_bin());
}

template <class T>
BinnedColumn bin_numeric(const std::string& name, const SampleValues<T>& source,
                         const SampleValues<T>& target, const CoordinateOptions& options) {
  const ValueSummary from = summarize(source, {});
  const ValueSummary to = summarize(target, from.extent);
  require_bounded(from.extent, name, "source");
  require_bounded(to.extent, name, "target");

  std::vector<double> edges;
  const bool given = options.edges.contains(name);
  const bool varies = from.extent.low < from.extent.high;
  if (given) {
    edges = options.edges.at(name);
  } else if (varies) {
    edges = options.binning == Binning::uniform
                ? uniform_edges(from.extent, options.bins)
                : quantile_edges(source.rows, source.values, from, options.bins);
  }
  BinnedColumn binned{numeric_rule(name, std::move(edges), from.missing + to.missing > 0)};
  binned.source = bin_numbers(source.rows, binned.rule, source.values);
  binned.target = bin_numbers(target.rows, binned.rule, target.values);

  // With no shift, 2 / (rows + 1) of the target is expected outside the source's range.
  const double outside = static_cast<double>(to.outside) / static_cast<double>(target.rows.total());
  const double by_chance = std::min(0.8, 4 / static_cast<double>(source.rows.total() + 1));
  if (!given && from.missing < source.rows.total() && outside > 0.1 + by_chance) {
    binned.warnings.push_back(fmt::format(
        "the samples overlap poorly in '{}': {:.0f}% of the target lies outside the source's range "
        "of {} to {}, and counts towards its outermost bins",
        name, 100 * outside, from.extent.low, from.extent.high));
  }
  return binned;
}

template Array<Bin> bin_numbers(const RowStream&, const BinRule&, const Array<std::int32_t>&);
template BinnedColumn bin_numeric(const std::string&, const SampleValues<double>&,
                                  const SampleValues<double>&, const CoordinateOptions&);
template BinnedColumn bin_numeric(const std::string&, const SampleValues<std::int32_t>&,
                                  const SampleValues<std::int32_t>&, const CoordinateOptions&);

}  // namespace tare::detail
