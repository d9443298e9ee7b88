#pragma once

#include <span>

#include "tare/diagnostics.hpp"

#include "parallel/team.hpp"

namespace tare::detail {

/// A value for each of the three distributions that diagnostics compare.
template <class T>
struct Three {
  T source{};
  T weighted{};
  T target{};

  friend Three operator+(const Three& a, const Three& b) {
    return {a.source + b.source, a.weighted + b.weighted, a.target + b.target};
  }
};

/// One value, or NaN for the missing cells, and its share of each distribution.
struct Atom {
  double value;
  Three<double> shares;
};

/// Raises the balance's Kolmogorov-Smirnov distances to those of ascending atoms, and likewise its
/// standardised mean differences, where those are larger. With a team, each of its processes has
/// the atoms of one range of values, and the ranges ascend.
void note_distances(std::span<const Atom> atoms, ColumnBalance& balance, const Team& team = Team());
void note_mean_differences(std::span<const Atom> atoms, ColumnBalance& balance,
                           const Team& team = Team());

/// The exact balance of a number column, from each process's share. Empty weights are all 1.
ColumnBalance number_balance(Queue& queue, const Team& team, const Column& source,
                             const Column& target, const Three<std::span<const float>>& weights);

/// The least of 1, 2 and 5 times a power of ten that is at least `step`.
double round_step(double step);

}  // namespace tare::detail
