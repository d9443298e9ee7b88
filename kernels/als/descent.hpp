#pragma once

// Cyclic coordinate descent on the row problems of als/als.hpp.

#include "als/als.hpp"

namespace tare::kernels {

/// Sets each row's bias, and then each element of its factor in turn, to its best value: O(rank)
/// for each entry, and O(rank^2) for each row if there is a background. Holds a float an entry.
struct DescendRows {
  RowProblems problems;
  const RowOrder* order = nullptr;

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

}  // namespace tare::kernels
