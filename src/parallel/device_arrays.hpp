#pragma once

// Sums over all processes of arrays in a queue's memory, in place. They are collective, and take
// float, double and signed integers. They add in the order of the processes, so the bits are the
// same on all, with NCCL or without.

#include "parallel/team.hpp"
#include "vector/join.hpp"

namespace tare::detail {

/// A reduce-scatter and an all-gather: a process receives less than twice the array, however many
/// there are. Scratch memory shrinks to the room that is left.
template <class T>
void join_everywhere(const Team& team, Queue& queue, Span<T> values, kernels::Join join);

template <class T>
void sum_everywhere(const Team& team, Queue& queue, Span<T> values) {
  join_everywhere(team, queue, values, kernels::Join::sum);
}

}  // namespace tare::detail
