// The baseline for positive-only data: the unobserved cells are stood in for by a sample of them.

#include <algorithm>
#include <cmath>

#include "core/arrays.hpp"
#include "models/factorization/factor_trainer.hpp"
#include "positives/positives.hpp"

namespace tare::detail {
namespace {

// The positives with the value 1, then the sample with the value 0.
EntryBuffers with_zeros(Queue& queue, const RatingMatrix& matrix, const Recipe& recipe) {
  const Entries& positives = matrix.entries;
  const Index first = positives.size();
  const double wanted = std::ceil(recipe.sampled_zeros * static_cast<double>(first));
  require(wanted <= static_cast<double>(kernels::kMostSortedRows - first),
          "`sampled_zeros` is {}, which makes more entries than the {} that one device takes",
          recipe.sampled_zeros, kernels::kMostSortedRows);
  const auto zeros = static_cast<Index>(wanted);
  const Index size = first + zeros;
  EntryBuffers all{{queue, size},     {queue, size},        kernels::zeros<float>(queue, size),
                   ones(queue, size), positives.user_count, positives.item_count};
  copy(queue, positives.users, all.users);
  copy(queue, positives.items, all.items);
  for_each(queue, first, kernels::Fill<float>{all.values, 1});
  if (!positives.weights.empty()) copy(queue, positives.weights, all.weights);

  const double cells = static_cast<double>(all.user_count) * all.item_count;
  for_each(queue, zeros,
           kernels::DrawZeros{{matrix.by_user.offsets, matrix.by_user.columns},
                              all.item_count,
                              static_cast<float>(recipe.objective.alpha * cells / wanted),
                              kernels::Random(recipe.seed).stream(0),
                              all.users.subspan(first, zeros),
                              all.items.subspan(first, zeros),
                              all.weights.subspan(first, zeros)});
  return all;
}

class SampledTrainer : public FactorTrainer {
 public:
  SampledTrainer(Queue& queue, const RatingMatrix& matrix, const Recipe& recipe)
      : FactorTrainer(queue, matrix, recipe),
        entries_(with_zeros(queue, matrix, recipe)),
        sampled_(queue, entries_.entries()) {}

  void sweep(int /*number*/) override {
    Objective objective = recipe_.objective;
    objective.alpha = 0;
    update_side(queue_, objective, sampled_.by_user, sampled_.weight_range, model_.items.span(),
                model_.users, recipe_.als());
    update_side(queue_, objective, sampled_.by_item, sampled_.weight_range, model_.users.span(),
                model_.items, recipe_.als());
  }

 private:
  EntryBuffers entries_;
  RatingMatrix sampled_;
};

}  // namespace

std::unique_ptr<FactorTrainer> sampled_trainer(Queue& queue, const RatingMatrix& matrix,
                                               const Recipe& recipe) {
  return std::make_unique<SampledTrainer>(queue, matrix, recipe);
}

}  // namespace tare::detail
