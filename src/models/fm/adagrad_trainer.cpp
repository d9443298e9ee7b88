// Lock-free SGD with AdaGrad's steps. w0 is in every row, so all steps would queue at it; it is
// solved for between epochs.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/arrays.hpp"
#include "models/fm/trainer.hpp"
#include "pooling/pooling.hpp"
#include "sparse/sparse.hpp"

namespace tare::detail {
namespace {

// A stride of a third to two thirds of the rows puts rows that are neighbours in the file far
// apart.
fm::RowOrder draw_order(kernels::Random random, Index rows) {
  Index stride = rows / 3 + random.below(1, rows / 3 + 1);
  while (std::gcd(stride, rows) != 1) ++stride;
  return {rows, random.below(0, rows), stride};
}

class AdaGradTrainer final : public FmTrainer {
 public:
  explicit AdaGradTrainer(const Problem& problem)
      : FmTrainer(problem), squares_(ones(queue_, shape_.size())) {
    const std::vector<Index> offsets = download(
        queue_,
        group_by(queue_, rows_.columns, static_cast<std::int32_t>(shape_.features)).offsets);
    draw_factors(offsets);
    const std::vector<float> per_unit = choose_units(offsets);
    scale_parameters(per_unit_);
    std::vector<fm::Decay> decays(shape_.features);
    for (Index feature = 0; feature < shape_.features; ++feature) {
      const auto count = static_cast<double>(offsets[feature + 1] - offsets[feature]);
      const double scale = per_unit[feature];
      const double share = 2 * scale * scale / std::max(count, 1.0);
      decays[feature] = {static_cast<float>(share * linear_penalty(feature)),
                         static_cast<float>(share * factor_penalty())};
      crowding_ += std::pow(count / static_cast<double>(rows_.rows()), 1.5);
    }
    decays_ = upload(queue_, decays);
  }

  void advance(int number) override {
    const kernels::Random random = random_.stream(number);
    start_sweep(random.stream(0));
    const Index rows = rows_.rows();
    SparseSpan in_units = rows_;
    if (!units_.empty()) in_units.values = scaled_values_;
    scale_parameters(units_);
    fm::AdaGradSteps steps{.rows = in_units,
                           .labels = labels_,
                           .shape = shape_,
                           .parameters = parameters_,
                           .squares = squares_,
                           .decays = decays_,
                           .rate = *options_.rate,
                           .linear = options_.linear,
                           .order = draw_order(random.stream(1), rows)};
    // Each stage doubles the steps so far, so only the first epoch has more than one.
    for (; steps.first < rows; steps.first = steps.last) {
      const Index taken = std::max(number * rows + steps.first, kFirstStage);
      steps.last = std::min(steps.first + taken, rows);
      steps.rows_at_once = rows_at_once(taken);
      run(queue_, steps);
    }
    scale_parameters(per_unit_);
  }

  std::vector<Span<float>> parameters() const override { return {parameters_, squares_}; }

 private:
  static constexpr Index kFirstStage = 256;

  // A step is about the rate whatever a feature's size, which for an income is far too long. So
  // the steps see such a feature in a unit near its root mean square: a power of 2, which rounds
  // nothing. Returns 1 / each feature's unit.
  std::vector<float> choose_units(const std::vector<Index>& offsets) {
    constexpr double kLargestUsualSize = 4;
    std::vector<float> per_unit(shape_.features, 1.0F);
    const auto range =
        reduce(queue_, rows_.values.size(), kernels::FindExtent<float>{rows_.values});
    if (std::max(-range.low, range.high) <= kLargestUsualSize) return per_unit;
    const std::vector<std::int32_t> columns = download(queue_, rows_.columns);
    std::vector<float> values = download(queue_, rows_.values);
    std::vector<double> totals(shape_.features);
    for (Index e = 0; e < std::ssize(values); ++e) {
      const double value = values[e];
      totals[columns[e]] += value * value;
    }
    std::vector<float> units = per_unit;
    for (Index feature = 0; feature < shape_.features; ++feature) {
      const auto count = static_cast<double>(offsets[feature + 1] - offsets[feature]);
      const double size = std::sqrt(totals[feature] / std::max(count, 1.0));
      if (size <= kLargestUsualSize) continue;
      units[feature] = std::ldexp(1.0F, std::ilogb(size));
      per_unit[feature] = 1 / units[feature];
    }
    if (units == per_unit) return per_unit;
    for (Index e = 0; e < std::ssize(values); ++e) values[e] *= per_unit[columns[e]];
    scaled_values_ = upload(queue_, values);
    units_ = upload(queue_, units);
    per_unit_ = upload(queue_, per_unit);
    return per_unit;
  }

  // Multiplies each feature's factor and weight by its scale, if there are any.
  void scale_parameters(Span<const float> scales) {
    if (scales.empty()) return;
    const Span<float> factors = parameters_.subspan(0, shape_.linear(0));
    const Span<float> weights = parameters_.subspan(shape_.linear(0), shape_.features);
    for_each(queue_, factors.size(), kernels::ScaleRows{factors, scales, shape_.stride(), factors});
    for_each(queue_, weights.size(), kernels::ScaleRows{weights, scales, 1, weights});
  }

  // After n steps, a feature in a share p of the rows has the step rate / sqrt(n p), and is in N p
  // of N rows that do not see each other. Together they move a row's score by about N rate crowding
  // / sqrt(n) times its error, which has to stay well under 1.
  Index rows_at_once(Index taken) const {
    constexpr double kSafeGain = 0.25;
    const double rows = kSafeGain * std::sqrt(taken) / (*options_.rate * crowding_);
    return static_cast<Index>(std::clamp(rows, 1.0, static_cast<double>(taken)));
  }

  Buffer<float> squares_;
  Buffer<fm::Decay> decays_;
  // These three are empty unless some feature is large.
  Buffer<float> scaled_values_;
  Buffer<float> units_;
  Buffer<float> per_unit_;
  double crowding_ = 0;  // The mean over rows of the sum of their features' sqrt(p).
};

}  // namespace

std::unique_ptr<FmTrainer> adagrad_trainer(const FmTrainer::Problem& problem) {
  return std::make_unique<AdaGradTrainer>(problem);
}

}  // namespace tare::detail
