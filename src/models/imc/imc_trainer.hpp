#pragma once

// Trains both sides' parameters, by alternating conjugate gradients or by mini-batch AdaGrad.

#include <cstdint>
#include <vector>

#include "tare/fit.hpp"

#include "models/factorization/rating_matrix.hpp"
#include "models/imc/equations.hpp"
#include "optim/cg.hpp"
#include "training/trainer.hpp"

namespace tare::detail {

/// The entries by user or by item, cut for `SumEntries`.
struct CutRows {
  CutRows(Queue& queue, Orientation sorted);

  Orientation rows;
  kernels::RowSegments segments;
};

struct SortedEntries {
  SortedEntries(Queue& queue, RatingMatrix matrix);

  CutRows by_user;
  CutRows by_item;
};

struct SideRecipe {
  Design design;
  float identity_l2 = 0;
  double square_length = 1;  ///< The mean of |x|^2, which the weights' sizes make up for.
};

/// The options with every default filled in.
struct ImcRecipe {
  SideRecipe users;
  SideRecipe items;
  bool constant = true;
  float mean = 0;
  float deviation = 1;  ///< Of the targets.
  float alpha = 0;
  float l2 = 0;
  float bias_l2 = 0;
  Solver solver = Solver::cg;
  CgOptions cg;
  float rate = 0;
  int batches = 1;
  std::uint64_t seed = 0;
};

class ImcTrainer final : public Trainer {
 public:
  /// Borrows `entries`, `sorted` (the same entries) and the designs' arrays.
  ImcTrainer(Queue& queue, const Entries& entries, const SortedEntries& sorted,
             const ImcRecipe& recipe);

  void sweep(int number) override;
  std::vector<Span<float>> parameters() const override;
  std::string divergence_cause() const override;
  double objective_value() const override;

  const LinearSide& users() const { return users_; }
  const LinearSide& items() const { return items_; }

 private:
  void draw(const LinearSide& side, const SideRecipe& terms, const CutRows& rows,
            const kernels::Random& random) const;
  void split_into_batches();
  NormalEquations equations(const LinearSide& side, const CutRows& rows, float share) const;
  void solve(const LinearSide& side, const CutRows& rows) const;
  void step(const LinearSide& side, const SideRecipe& terms, const CutRows& rows,
            Span<float> squares) const;

  Queue& queue_;
  Entries entries_;
  const SortedEntries& sorted_;
  ImcRecipe recipe_;
  LinearSide users_;
  LinearSide items_;
  // Only under SGD.
  std::vector<SortedEntries> batches_;
  Buffer<float> user_squares_;
  Buffer<float> item_squares_;
};

}  // namespace tare::detail
