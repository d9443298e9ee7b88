#include "weighting/diagnostics/numbers.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "binning/sorted.hpp"
#include "core/arrays.hpp"
#include "core/checks.hpp"
#include "core/moments.hpp"
#include "parallel/distributor.hpp"
#include "weighting/row_stream.hpp"

namespace tare::detail {
namespace {

constexpr int kMostHistogramBins = 24;

std::uint64_t key_of(const Atom& atom) { return kernels::sort_key(atom.value); }

// Sorts the atoms, and joins those of one value.
void join_atoms(std::vector<Atom>& atoms) {
  std::vector<Atom> parts = std::exchange(atoms, {});
  std::ranges::stable_sort(parts, {}, key_of);
  for (const Atom& part : parts) {
    if (atoms.empty() || key_of(atoms.back()) != key_of(part)) atoms.push_back({part.value});
    atoms.back().shares = atoms.back().shares + part.shares;
  }
}

// Sorts keys on the device, and returns where each came from.
std::vector<kernels::Position> sort_in_place(Queue& queue, std::span<std::uint64_t> keys) {
  const Buffer<std::uint64_t> sorted = upload(queue, keys);
  const Buffer<kernels::Position> order = sort_rows(queue, sorted, 64);
  queue.download(keys.data(), sorted.data(), sorted.bytes());
  return download(queue, order);
}

// The values of both columns, ascending, with the missing ones last. Their shares are of all
// processes' weights.
std::vector<Atom> atoms_of(Queue& queue, const Team& team, const Column& source,
                           const Column& target, const Three<std::span<const float>>& weights) {
  std::vector<std::uint64_t> keys;
  keys.reserve(source.numbers.size() + target.numbers.size());
  for (const Column* column : {&source, &target}) {
    for (const double value : column->numbers) {
      if (std::isinf(value)) refuse("column '{}' has an infinite cell", column->name);
      keys.push_back(kernels::sort_key(value));
    }
  }

  const auto at = [](std::span<const float> all, Index row) {
    return all.empty() ? 1.0 : all[row];
  };
  std::vector<Atom> atoms;
  Three<double> totals;
  bool chunked = false;
  const auto add_chunk = [&](const RowChunk& chunk) {
    chunked = chunk.first() > 0;
    const auto some = std::span(keys).subspan(chunk.first(), chunk.size());
    const std::vector<kernels::Position> order = sort_in_place(queue, some);
    for (std::size_t rank = 0; rank < order.size(); ++rank) {
      const Index row = chunk.first() + order[rank];
      const Index target_row = row - source.size();
      if (rank == 0 || some[rank] != some[rank - 1]) {
        atoms.push_back({target_row < 0 ? source.numbers[row] : target.numbers[target_row]});
      }
      const Three<double> mass =
          target_row < 0 ? Three<double>{at(weights.source, row), at(weights.weighted, row)}
                         : Three<double>{.target = at(weights.target, target_row)};
      atoms.back().shares = atoms.back().shares + mass;
      totals = totals + mass;
    }
  };
  constexpr std::size_t kSortBytes = 2 * (sizeof(std::uint64_t) + sizeof(kernels::Position));
  RowStream(queue, Team(), std::ssize(keys)).in_chunks({}, add_chunk, kSortBytes);
  if (chunked) join_atoms(atoms);
  totals = team.sum(totals);
  for (auto& [value, shares] : atoms) {
    shares = {shares.source / totals.source, shares.weighted / totals.weighted,
              shares.target / totals.target};
  }
  return atoms;
}

// Leaves each process with the atoms of one range of values, each value once.
void sort_across(const Team& team, std::vector<Atom>& atoms) {
  if (team.alone()) return;
  std::vector<std::uint64_t> keys(atoms.size());
  std::ranges::transform(atoms, keys.begin(), key_of);
  atoms = Distributor::by_ranges(team, keys).send(atoms);
  join_atoms(atoms);
}

// The shares of the values below and above this process's range.
struct Flanks {
  Flanks(const Team& team, std::span<const Atom> atoms) {
    Three<double> own;
    for (const Atom& atom : atoms) own = own + atom.shares;
    const std::vector<Three<double>> all = team.gather_each(own);
    below = std::accumulate(all.begin(), all.begin() + team.index(), below);
    above = std::accumulate(all.begin() + team.index() + 1, all.end(), above);
  }

  Three<double> below;
  Three<double> above;
};

// The first value at which the two samples' shares, with those `outside`, pass `tail`; if any.
template <class Iterator>
kernels::Extent past_tail(Iterator atom, const Iterator& end, const Three<double>& outside,
                          double tail) {
  for (double mass = outside.source + outside.target; atom != end; ++atom) {
    mass += atom->shares.source + atom->shares.target;
    if (mass > tail) return {atom->value, atom->value};
  }
  return {};
}

// Round edges over all but the outer half percent of the two samples.
std::vector<double> round_edges(const Team& team, std::span<const Atom> atoms) {
  // Of the two samples' shares together. A count of rows can make exactly 1%, and rounding must not
  // then decide.
  constexpr double kTail = 0.01 + 1e-12;
  const Flanks flanks(team, atoms);
  double low = team.sum(past_tail(atoms.begin(), atoms.end(), flanks.below, kTail)).low;
  double high = team.sum(past_tail(atoms.rbegin(), atoms.rend(), flanks.above, kTail)).high;
  if (low >= high) {
    const kernels::Extent all =
        team.sum(atoms.empty() ? kernels::Extent{}
                               : kernels::Extent{atoms.front().value, atoms.back().value});
    low = all.low;
    high = all.high;
  }
  const double step = round_step(high / kMostHistogramBins - low / kMostHistogramBins);
  const double first = std::floor(low / step);
  std::vector<double> edges{first * step};
  for (int bin = 1; bin <= kMostHistogramBins + 2 && edges.back() <= high; ++bin) {
    edges.push_back((first + bin) * step);
  }
  return edges;
}

// The outer bins take the values beyond them.
std::vector<Three<double>> shares_between(const std::vector<double>& edges,
                                          std::span<const Atom> atoms) {
  std::vector<Three<double>> shares(edges.size() - 1);
  auto atom = atoms.begin();
  for (std::size_t bin = 0; bin < shares.size(); ++bin) {
    // An edge such as 3 x 0.1 may lie a rounding above the value that it stands for.
    const double end = edges[bin + 1] - 1e-9 * (edges[1] - edges[0]);
    for (; atom != atoms.end() && (atom->value < end || bin + 1 == shares.size()); ++atom) {
      shares[bin] = shares[bin] + atom->shares;
    }
  }
  return shares;
}

Histograms histograms_of(const Team& team, std::span<const Atom> present,
                         const std::optional<Three<double>>& missing) {
  Histograms result;
  const auto append = [&](std::string label, const Three<double>& shares) {
    result.labels.push_back(std::move(label));
    result.source.push_back(shares.source);
    result.weighted.push_back(shares.weighted);
    result.target.push_back(shares.target);
  };
  if (team.sum(std::ssize(present)) <= kMostHistogramBins) {
    for (const Atom& atom : team.gather(present))
      append(fmt::format("{}", atom.value), atom.shares);
  } else {
    const std::vector<double>& edges = result.edges = round_edges(team, present);
    std::vector<Three<double>> shares = shares_between(edges, present);
    team.sum_each(shares);
    for (std::size_t bin = 0; bin < shares.size(); ++bin) {
      append(fmt::format("[{:.12g}, {:.12g})", edges[bin], edges[bin + 1]), shares[bin]);
    }
  }
  if (missing) append("missing", *missing);
  return result;
}

// The target's share of the values outside the source's range.
double share_beyond(const Team& team, std::span<const Atom> atoms) {
  kernels::Extent reach;
  for (const auto& [value, shares] : atoms) {
    if (shares.source > 0) reach = reach + kernels::Extent{value, value};
  }
  reach = team.sum(reach);
  double beyond = 0;
  for (const auto& [value, shares] : atoms) {
    if (value < reach.low || value > reach.high) beyond += shares.target;
  }
  return team.sum(beyond);
}

}  // namespace

double round_step(double step) {
  const double power = std::pow(10, std::floor(std::log10(step)));
  const double digit = step / power;
  return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

void note_distances(std::span<const Atom> atoms, ColumnBalance& balance, const Team& team) {
  Three<double> below = Flanks(team, atoms).below;
  double largest[] = {balance.distance_before, balance.distance_after};
  for (const Atom& atom : atoms) {
    below = below + atom.shares;
    largest[0] = std::max(largest[0], std::abs(below.source - below.target));
    largest[1] = std::max(largest[1], std::abs(below.weighted - below.target));
  }
  team.combine(std::span<double>(largest), std::ranges::max);
  balance.distance_before = largest[0];
  balance.distance_after = largest[1];
}

void note_mean_differences(std::span<const Atom> atoms, ColumnBalance& balance, const Team& team) {
  Three<RunningMoments> moments;
  for (const auto& [value, shares] : atoms) {
    moments.source.add(value, shares.source);
    moments.weighted.add(value, shares.weighted);
    moments.target.add(value, shares.target);
  }
  moments = team.sum(moments);
  if (moments.source.empty() || moments.target.empty()) return;
  const double deviation = std::sqrt((moments.source.variance() + moments.target.variance()) / 2);
  const auto note = [&](const RunningMoments& side, double& largest) {
    const double difference = side.mean() - moments.target.mean();
    // Two levels differ by equally much, and rounding must not pick the sign.
    if (!side.empty() && std::abs(difference / deviation) > std::abs(largest) + 1e-11) {
      largest = difference / deviation;
    }
  };
  note(moments.source, balance.smd_before);
  note(moments.weighted, balance.smd_after);
}

ColumnBalance number_balance(Queue& queue, const Team& team, const Column& source,
                             const Column& target, const Three<std::span<const float>>& weights) {
  std::vector<Atom> atoms = atoms_of(queue, team, source, target, weights);
  const bool gaps = !atoms.empty() && std::isnan(atoms.back().value);
  std::optional<Three<double>> missing;
  if (team.any(gaps)) missing = team.sum(gaps ? atoms.back().shares : Three<double>{});
  if (gaps) atoms.pop_back();
  sort_across(team, atoms);

  ColumnBalance balance{.name = source.name,
                        .ordered = true,
                        .unreachable = share_beyond(team, atoms),
                        .histograms = histograms_of(team, atoms, missing)};
  if (missing && missing->source == 0) balance.unreachable += missing->target;
  note_distances(atoms, balance, team);
  note_mean_differences(atoms, balance, team);
  return balance;
}

}  // namespace tare::detail
