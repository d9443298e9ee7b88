#include <algorithm>
#include <cmath>

#include "core/arrays.hpp"
#include "models/factorization/factor_trainer.hpp"
#include "sgd/sgd.hpp"

namespace tare::detail {
namespace {

using kernels::Position;
using kernels::Random;

Buffer<Position> random_permutation(Queue& queue, Index count, const Random& random) {
  const Buffer<std::uint32_t> keys(queue, count);
  for_each(queue, count, kernels::DrawKeys{random, keys});
  return sort_rows(queue, keys, 32, "samples for SGD");
}

// The runs are shuffled once, so that every sweep streams them from memory.
Buffer<kernels::Sample> shuffled_samples(Queue& queue, const Orientation& by_user, int run_length,
                                         double mean_weight, const Recipe& recipe) {
  Buffer<Index> starts;
  if (!by_user.weights.empty()) {
    starts = {queue, by_user.weights.size() + 1};
    for_each(queue, starts.size(), kernels::CountParts{by_user.weights, mean_weight, starts});
    run(queue, kernels::ExclusiveScan{starts});
  }
  const kernels::UserParts parts{by_user.offsets, starts};
  const Buffer<Index> first_runs(queue, by_user.offsets.size());
  for_each(queue, first_runs.size(), kernels::CountRuns{parts, run_length, first_runs});
  run(queue, kernels::ExclusiveScan{first_runs});
  const Index runs = download_one(queue, first_runs, first_runs.size() - 1);
  const Buffer<Position> places = random_permutation(queue, runs, Random(recipe.seed).stream(0));
  Buffer<kernels::Sample> samples(queue, runs * run_length);
  for_each(queue, runs,
           kernels::WriteSamples{parts, by_user.columns, by_user.values, by_user.weights,
                                 first_runs, places, run_length, recipe.objective.mean,
                                 recipe.objective.alpha, mean_weight, samples});
  return samples;
}

class SgdTrainer : public FactorTrainer {
 public:
  SgdTrainer(Queue& queue, const RatingMatrix& matrix, const Recipe& recipe)
      : FactorTrainer(queue, matrix, recipe),
        mean_weight_(total_weight(queue, matrix.entries) /
                     static_cast<double>(matrix.entries.size())),
        users_(spread(model_.users, matrix.by_user, matrix.entries.item_count)),
        items_(spread(model_.items, matrix.by_item, matrix.entries.user_count)),
        run_length_(run_length(matrix.entries)),
        samples_(shuffled_samples(queue, matrix.by_user, run_length_, mean_weight_, recipe)) {
    // The random cells together weigh alpha for each cell of the matrix. Enough are drawn for each
    // to weigh about as much as a sample, up to a limit that keeps a sweep linear in the samples.
    constexpr double kMostCells = 32;
    const double cells = static_cast<double>(matrix.entries.user_count) * matrix.entries.item_count;
    const double per_sample =
        recipe.objective.alpha * cells / mean_weight_ / static_cast<double>(samples_.size());
    cells_per_sample_ = static_cast<int>(std::min(std::ceil(per_sample), kMostCells));
    cell_weight_ = cells_per_sample_ > 0 ? per_sample / cells_per_sample_ : 0;
  }

  void sweep(int number) override {
    const double remaining = 1 - static_cast<double>(number) / recipe_.sweeps;
    const double step = recipe_.rate * remaining / std::max(cell_weight_ / 2, 1.0);
    run(queue_,
        kernels::SgdSweep{.samples = samples_,
                          .users = {model_.users.factors, model_.users.biases, users_.decays},
                          .items = {model_.items.factors, model_.items.biases, items_.decays},
                          .step = static_cast<float>(step / recipe_.deviation),
                          .bias_step = static_cast<float>(step),
                          .cells_per_sample = cells_per_sample_,
                          .cell_weight = static_cast<float>(cell_weight_),
                          .random = Random(recipe_.seed).stream(number + 1),
                          .most_in_flight = most_in_flight(step),
                          .run_length = run_length_});
  }

  std::string divergence_cause() const override {
    return fmt::format("the step size (rate {}) is too large; lower it", recipe_.rate);
  }

 private:
  struct Spread {
    Buffer<kernels::Decay> decays;
    double heaviest;  // The greatest total weight of a row, in units of the mean weight.
  };

  Spread spread(const Side& side, const Orientation& rows, Index other_count) const {
    const float unobserved = recipe_.objective.alpha * static_cast<float>(other_count);
    Buffer<kernels::Decay> decays(queue_, rows.totals.size());
    for_each(queue_, decays.size(),
             kernels::SpreadPenalties{rows.totals, side.penalties, recipe_.objective.bias_l2,
                                      unobserved, decays});
    const auto totals = reduce(queue_, decays.size(), kernels::FindExtent<float>{rows.totals});
    return {std::move(decays), (totals.high + unobserved) / mean_weight_};
  }

  // A run reads and writes its user's row once. Runs are kept short where padding them would cost
  // more, and where the heaviest user's would leave too few visits in flight to fill a GPU.
  int run_length(const Entries& entries) const {
    constexpr double kFewestRunsPerUser = 8;
    constexpr double kHarmlessShare = 1.0 / 400;
    if (recipe_.objective.alpha > 0) return 1;
    const auto count = static_cast<double>(entries.size());
    const double longest =
        std::min(count / entries.user_count / kFewestRunsPerUser,
                 std::max(items_.heaviest, kHarmlessShare * count) / users_.heaviest);
    return static_cast<int>(std::clamp<double>(longest, 1, kernels::SgdSweep::kLongestRun));
  }

  // Visits in flight all correct the same error. On the heaviest row, their steps together must not
  // correct more than all of it, or it swings ever wider.
  Index most_in_flight(double step) const {
    const double visits = static_cast<double>(samples_.size()) * (1 + cells_per_sample_);
    const double heaviest = std::max(run_length_ * users_.heaviest, items_.heaviest);
    const double steps_per_visit = step * heaviest / visits;
    return static_cast<Index>(std::clamp(0.75 / steps_per_visit, 1.0, visits));
  }

  double mean_weight_;
  Spread users_;
  Spread items_;
  int run_length_;
  Buffer<kernels::Sample> samples_;
  int cells_per_sample_ = 0;
  double cell_weight_ = 0;
};

}  // namespace

std::unique_ptr<FactorTrainer> sgd_trainer(Queue& queue, const RatingMatrix& matrix,
                                           const Recipe& recipe) {
  return std::make_unique<SgdTrainer>(queue, matrix, recipe);
}

}  // namespace tare::detail
