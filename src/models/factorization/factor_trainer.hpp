#pragma once

// The trainers of factor models.

#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>

#include "models/factorization/als.hpp"
#include "training/trainer.hpp"

namespace tare::detail {

/// The options of any factor model, with every default filled in.
struct Recipe {
  std::string_view kind;
  int rank = 0;
  Solver solver = Solver::cg;
  int sweeps = 0;
  int cg_steps = 3;
  bool full_precision = false;
  std::uint64_t seed = 0;
  Objective objective;
  float deviation = 1;  ///< Of the targets. Factors scale with its square root.
  /// Predictions are clipped to this range.
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  float rate = 0;
  float implicit_l2 = 0;
  float sampled_zeros = 0;
  GraphRecipe graphs;

  AlsSettings als() const {
    return {solver == Solver::als, cg_steps, full_precision, solver == Solver::cd, graphs};
  }
};

/// For each of this process's users and each item, its row in another model, or `kUnknown`.
struct RowSources {
  Span<const std::int32_t> users;
  Span<const std::int32_t> items;
};

/// Alternates over the users and the items, unless a subclass sweeps in another way.
class FactorTrainer : public Trainer {
 public:
  /// Borrows `matrix`.
  FactorTrainer(Queue& queue, const RatingMatrix& matrix, const Recipe& recipe);

  void sweep(int number) override;
  std::vector<Span<float>> parameters() const override;
  std::size_t split_parameters() const override { return 2; }
  double objective_value() const override;
  /// Copies the rows that `start`, of the same kind and rank, has.
  virtual void start_from(const FactorData& start, const RowSources& sources);
  virtual FactorData snapshot(const IdSpace& users, const IdSpace& items) const;

  const Factorization& model() const { return model_; }
  const Recipe& recipe() const { return recipe_; }

 protected:
  Queue& queue_;
  Recipe recipe_;
  Factorization model_;
};

/// The trainer that `recipe` calls for.
std::unique_ptr<FactorTrainer> make_trainer(Queue& queue, const RatingMatrix& matrix,
                                            const Recipe& recipe);

// Each is defined in the file of its name.
std::unique_ptr<FactorTrainer> sgd_trainer(Queue& queue, const RatingMatrix& matrix,
                                           const Recipe& recipe);
std::unique_ptr<FactorTrainer> svdpp_trainer(Queue& queue, const RatingMatrix& matrix,
                                             const Recipe& recipe);
std::unique_ptr<FactorTrainer> sampled_trainer(Queue& queue, const RatingMatrix& matrix,
                                               const Recipe& recipe);

}  // namespace tare::detail
