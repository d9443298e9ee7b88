// The matching pass as one kernel. A thread takes 8 rows at a time, with one 16-byte load for each
// coordinate. It looks their terms up in shared memory, clips, and adds the weights to the block's
// fixed-point histogram (counters.cuh). No weight ever reaches global memory.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "histogram/block_histogram.cuh"
#include "histogram/histogram.hpp"

namespace tare::kernels {
namespace {

// The coordinates whose bins stay in registers from the look-up to the addition. Any further ones
// are read twice, the second time from the cache.
constexpr int kHeldColumns = 6;

// What a kernel leaves out, to keep its loop short.
enum class Form {
  plain,    // As `whole`, with no base weights and no coordinates but those held.
  whole,    // All terms and sums are in shared memory, and only weights have bounds.
  windows,  // Anything.
  ratios,   // As `whole`, and bounds the multipliers too, for two more instructions a row.
};

// As many as the registers hold without spills.
template <class Real, Form kForm>
constexpr int kPassThreads = sizeof(Real) == sizeof(double) ? 512
                             : kForm == Form::windows       ? 768
                                                            : 1024;

template <class Real>
struct PassArguments {
  BinColumn held[kHeldColumns];
  Span<const BinColumn> columns;  // All of them, the held ones first.
  int held_count;
  Index rows;
  BinLayout layout;
  const Real* terms;
  Real start;
  const float* base;  // Null for ones.
  Real base_scale;
  Real floor;
  Real cap;
  MultiplierRange<Real> range;  // Without base weights, the floor and the cap are in it.
  Real scale;                   // Fixed-point units in a weight of 1.
  Counter* sums;                // A counter for each bin, then those of the fractions.
  Counter* block_duals;         // The bits of a double for each block of the first window.
};

// The base weights of the `count` rows from `first` on, and zeros for the rest of their pack.
__device__ void load_base(const float* base, Index first, int count,
                          float (&weights)[kRowsPerLoad]) {
  if (base != nullptr && count == kRowsPerLoad &&
      reinterpret_cast<std::uintptr_t>(base) % sizeof(float4) == 0) {
    const auto* quads = reinterpret_cast<const float4*>(base + first);
    const float4 both[] = {__ldg(quads), __ldg(quads + 1)};
    memcpy(weights, both, sizeof both);
    return;
  }
#pragma unroll
  for (int j = 0; j < kRowsPerLoad; ++j) weights[j] = j < count ? 1 : 0;
  if (base == nullptr) return;
#pragma unroll
  for (int j = 0; j < kRowsPerLoad; ++j) {
    if (j < count) weights[j] = __ldg(base + first + j);
  }
}

// A division in float would be a subroutine, and 2 ulp are within the pass's error.
__device__ float inverse_of(float base) { return base > 0 ? __fdividef(1, base) : 0; }
__device__ double inverse_of(double base) { return base == 1 || base == 0 ? base : 1 / base; }

template <class Real, Link kLink, Form kForm>
__global__ void __launch_bounds__((kPassThreads<Real, kForm>), 1)
    matching_pass(PassArguments<Real> pass) {
  using Amount = typename Precision<Real>::Amount;
  constexpr bool kPlain = kForm == Form::plain;
  const BlockHistogram<Real, kForm != Form::windows> histogram(pass.layout, pass.terms, pass.sums);
  double dual = 0;

  for (Index pack = global_thread(); pack * kRowsPerLoad < pass.rows; pack += grid_threads()) {
    const Index rows_left = pass.rows - pack * kRowsPerLoad;
    const int count = rows_left < kRowsPerLoad ? static_cast<int>(rows_left) : kRowsPerLoad;
    BinPack held[kHeldColumns];
#pragma unroll
    for (int c = 0; c < kHeldColumns; ++c) {
      if (c < pass.held_count) held[c] = BinPack::load(pass.held[c], pack);
    }
    float base[kRowsPerLoad];
    if constexpr (!kPlain) load_base(pass.base, pack * kRowsPerLoad, count, base);
    const auto column_count = kPlain ? 0 : static_cast<int>(pass.columns.size());

    Real values[kRowsPerLoad];
#pragma unroll
    for (Real& value : values) value = pass.start;
#pragma unroll
    for (int c = 0; c < kHeldColumns; ++c) {
      if (c < pass.held_count) histogram.template look_up<kLink>(pass.held[c], held[c], values);
    }
#pragma unroll 1
    for (int c = kHeldColumns; c < column_count; ++c) {
      const BinColumn column = pass.columns[c];
      histogram.template look_up<kLink>(column, BinPack::load(column, pack), values);
    }
    Real pack_dual = 0;
#pragma unroll
    for (int j = 0; j < kRowsPerLoad; ++j) {
      // A row of base weight a is a times a row of weight 1, whose bounds are divided by a.
      const Real a = kPlain ? 1 : base[j] * pass.base_scale;
      const Real inverse = kPlain ? 1 : inverse_of(a);
      MultiplierRange<Real> range{pass.floor * inverse, pass.cap * inverse};
      if (kForm != Form::whole)
        range = kPlain ? pass.range : pass.range.within(pass.floor, pass.cap, inverse);
      const RowWeight<Real> row = weigh_row<kLink, Real>(values[j], 1, range);
      const bool padding = kPlain && j >= count;
      values[j] = padding ? 0 : a * row.weight;
      if (!padding) pack_dual += a * row.dual;
    }
    dual += pack_dual;

    Amount amounts[kRowsPerLoad];
    Amount total = 0;
#pragma unroll
    for (int j = 0; j < kRowsPerLoad; ++j) {
      amounts[j] = Precision<Real>::to_amount(values[j] * pass.scale);
      total += amounts[j];
    }
    std::uint64_t wrapped = 0;
#pragma unroll
    for (int c = 0; c < kHeldColumns; ++c) {
      if (c >= pass.held_count) break;
      wrapped |= std::uint64_t{histogram.add(pass.held[c], held[c], amounts, total)}
                 << kRowsPerLoad * c;
    }
    histogram.carry(pass.columns.data(), pack, wrapped);
#pragma unroll 1
    for (int c = kHeldColumns; c < column_count; ++c) {
      const BinColumn column = pass.columns[c];
      histogram.carry(&pass.columns[c], pack,
                      histogram.add(column, BinPack::load(column, pack), amounts, total));
    }
  }

  histogram.flush();
  dual = block_sum<kPassThreads<Real, kForm>>(dual);
  if (threadIdx.x == 0 && blockIdx.y == 0)
    memcpy(&pass.block_duals[blockIdx.x], &dual, sizeof dual);
}

struct FixedPoint {
  double scale;
  double error;  // In a multiplier, from the arithmetic and from rounding to the scale.
};

// Picks the scale from a bound on the weights, so that no pass can overflow.
template <class Real>
FixedPoint choose_fixed_point(const MatchingPass& pass) {
  // A weight of 1 carries once in 1,024 additions, and a pack's total fits a word twice over.
  constexpr double kFinestScale = 0x1p22;
  constexpr double kLargestAmount = 0x1p28;
  constexpr double kEpsilon = std::numeric_limits<Real>::epsilon();

  double highest = pass.duals.back();
  double magnitude = std::abs(highest);
  for (const BinColumn& column : pass.columns) {
    const auto duals = pass.duals.subspan(column.first, column.count);
    double largest = 0;
    for (const double dual : duals) {
      if (dual > kExcluded) largest = std::max(largest, std::abs(dual));
    }
    highest += *std::ranges::max_element(duals);
    magnitude += largest;
  }

  const WeightRule& rule = pass.rule;
  const bool linear = rule.link == Link::linear;
  const double free = std::max({linear ? 1 + highest : std::exp(highest), 1.0, rule.ratios.low});
  const bool overflows = !linear && magnitude > std::log(std::numeric_limits<Real>::max());
  const double steps = static_cast<double>(pass.columns.size());
  const double error = overflows ? std::numeric_limits<double>::infinity()
                                 : kEpsilon * (linear ? 1 + magnitude : steps * free);
  const double bound = std::clamp((free + steps * error) * rule.largest_base, rule.floor, rule.cap);
  const double scale = std::min(kFinestScale, std::exp2(std::ilogb(kLargestAmount / bound)));
  return {scale, error + 0.5 / (scale * rule.least_base)};
}

template <class Real>
BinLayout choose_layout(const Queue& queue, int bins, Index rows_per_block) {
  constexpr Index kStaticShared = 1024;
  constexpr Index kBankBytes = 128;  // Of all the banks together.
  constexpr Index kSumBytes = Precision<Real>::kWords * sizeof(unsigned);
  constexpr Index kTermBytes = sizeof(Real);
  const Index room =
      static_cast<Index>(queue.gpu().shared_bytes) - kStaticShared - kSpareWords * kSumBytes;

  const Index fitting = room / (bins * (kTermBytes + kSumBytes));
  if (fitting >= 1) {
    // A copy is worth clearing and flushing only if rows land in it.
    const Index useful =
        std::clamp<Index>(std::min(fitting, rows_per_block / bins), 1, kBankBytes / kTermBytes);
    return {bins, bins, static_cast<int>(std::bit_floor(static_cast<unsigned>(useful))), true};
  }
  const bool terms_in_shared = bins * kTermBytes <= room * 3 / 4;
  const Index widest = (room - (terms_in_shared ? bins * kTermBytes : 0)) / kSumBytes;
  return {bins, static_cast<int>(ceil_div(bins, ceil_div(bins, widest))), 1, terms_in_shared};
}

template <class Real, Link kLink>
void launch_pass(Queue& queue, unsigned blocks, const PassArguments<Real>& arguments,
                 const MultiplierRange<double>& ratios) {
  const BinLayout& layout = arguments.layout;
  const auto windows = static_cast<unsigned>(ceil_div(layout.bins, layout.window));
  const bool whole = windows == 1 && layout.terms_in_shared;
  const std::size_t term_bytes = layout.terms_in_shared ? layout.bins * sizeof(Real) : 0;
  const std::size_t sum_bytes =
      (layout.window + (whole ? 0 : kSpareWords)) * Precision<Real>::kWords * sizeof(unsigned);
  const auto launch_form = [&](auto kernel, unsigned threads) {
    launch(queue, kernel,
           {dim3(blocks, windows), threads, (term_bytes + sum_bytes) * layout.copies}, arguments);
  };
  if (!whole) {
    launch_form(matching_pass<Real, kLink, Form::windows>, kPassThreads<Real, Form::windows>);
  } else if (arguments.base == nullptr && arguments.columns.size() <= kHeldColumns) {
    launch_form(matching_pass<Real, kLink, Form::plain>, kPassThreads<Real, Form::plain>);
  } else if (ratios.low > 0 || ratios.high < std::numeric_limits<float>::max()) {
    launch_form(matching_pass<Real, kLink, Form::ratios>, kPassThreads<Real, Form::ratios>);
  } else {
    launch_form(matching_pass<Real, kLink, Form::whole>, kPassThreads<Real, Form::whole>);
  }
}

template <class Real>
PassSums run_pass(Queue& queue, const MatchingPass& pass, double scale) {
  constexpr int kWords = Precision<Real>::kWords;
  const int bins = pass.bin_count();
  const auto blocks = static_cast<unsigned>(
      std::min<Index>(ceil_div(pass.rows, kPassThreads<Real, Form::whole> * kRowsPerLoad),
                      queue.gpu().multiprocessors));
  const std::size_t held = std::min<std::size_t>(pass.columns.size(), kHeldColumns);

  const std::vector<Real> table = pass.terms<Real>();
  const Buffer<Real> terms = upload(queue, table);
  const Buffer<BinColumn> columns = upload(queue, pass.columns);
  // The blocks' duals follow the counters, so that one download brings both.
  const Index counter_count = Index{kWords} * bins;
  const Buffer<Counter> sums = zeros<Counter>(queue, counter_count + blocks);
  const bool based = !pass.rule.base.empty();
  const auto [low, high] = based ? pass.rule.ratios : pass.rule.range_of(1);
  PassArguments<Real> arguments{.columns = columns,
                                .held_count = static_cast<int>(held),
                                .rows = pass.rows,
                                .layout = choose_layout<Real>(queue, bins, pass.rows / blocks),
                                .terms = terms.data(),
                                .start = table.back(),
                                .base = based ? pass.rule.base.data() : nullptr,
                                .base_scale = static_cast<Real>(based ? pass.rule.base_scale : 1),
                                .floor = static_cast<Real>(pass.rule.floor),
                                .cap = static_cast<Real>(pass.rule.cap),
                                .range = {static_cast<Real>(low), static_cast<Real>(high)},
                                .scale = static_cast<Real>(scale),
                                .sums = sums.data(),
                                .block_duals = sums.data() + counter_count};
  std::copy_n(pass.columns.begin(), held, arguments.held);
  if (pass.rule.link == Link::linear) {
    launch_pass<Real, Link::linear>(queue, blocks, arguments, pass.rule.ratios);
  } else {
    launch_pass<Real, Link::exponential>(queue, blocks, arguments, pass.rule.ratios);
  }

  const std::vector<Counter> counters = download(queue, sums);
  PassSums result{std::vector<double>(bins)};
  for (const Counter bits : std::span(counters).subspan(counter_count)) {
    result.dual += std::bit_cast<double>(bits);
  }
  const double unit = 1 / scale;
  for (int bin = 0; bin < bins; ++bin) {
    const double fraction = kWords == 2 ? static_cast<double>(counters[bins + bin]) * 0x1p-32 : 0;
    result.weights[bin] = (static_cast<double>(counters[bin]) + fraction) * unit;
  }
  return result;
}

}  // namespace

PassSums MatchingPass::on_gpu(Queue& queue) const {
  constexpr double kUselessError = 1e-3;
  if (coarse) {
    const FixedPoint fixed = choose_fixed_point<float>(*this);
    if (fixed.error < kUselessError) {
      PassSums sums = run_pass<float>(queue, *this, fixed.scale);
      sums.error = fixed.error;
      return sums;
    }
  }
  return run_pass<double>(queue, *this, choose_fixed_point<double>(*this).scale);
}

}  // namespace tare::kernels
