#include "models/fm/trainer.hpp"

#include "dense/dense.hpp"
#include "factors/factors.hpp"

namespace tare::detail {

int sample_spacing(const FmOptions& options) {
  return static_cast<int>(
      kernels::ceil_div(*options.iterations - *options.burn_in, *options.max_samples));
}

FmTrainer::FmTrainer(const Problem& problem)
    : queue_(problem.queue),
      model_(problem.model),
      options_(problem.options),
      rows_(problem.rows),
      labels_(problem.labels),
      field_bounds_(upload(queue_, model_.space->field_bounds)),
      shape_(model_.shape(field_bounds_)),
      random_(options_.seed),
      parameters_(kernels::zeros<float>(queue_, shape_.size())),
      scores_(queue_, rows_.rows()),
      states_(queue_, rows_.rows()),
      // The sum of squares in an objective has no half, and that in a log density has.
      noise_precision_(upload(queue_, std::vector{sampling() ? 2.0 : 1.0})) {}

std::string FmTrainer::divergence_cause() const {
  return options_.solver == Solver::sgd
             ? "the rate, the features or the weights are too large; lower or rescale them"
             : "the features or the weights are too large for single precision; rescale them";
}

void FmTrainer::draw_factors(const std::vector<Index>& column_offsets) {
  constexpr float kSpread = 0.1F;
  std::vector<float> counts(shape_.features);
  for (Index feature = 0; feature < shape_.features; ++feature) {
    counts[feature] = static_cast<float>(column_offsets[feature + 1] - column_offsets[feature]);
  }
  for_each(queue_, shape_.features * shape_.rank,
           kernels::DrawFactors{{parameters_.data(), shape_.features, shape_.rank, shape_.stride()},
                                upload(queue_, counts),
                                kSpread,
                                random_});
}

void FmTrainer::start_sweep(kernels::Random random) {
  const Index rows = rows_.rows();
  run(queue_, fm::ScoreRows{rows_, shape_, parameters_, scores_});
  for_each(queue_, rows, fm::StartRows{labels_, scores_, sampling(), random.stream(0), states_});
  const Buffer<kernels::Sums<4>> errors(queue_, 1);
  reduce_into(queue_, rows, fm::ErrorMoments{states_}, errors);
  if (sampling() && labels_.loss == kernels::Loss::squared) {
    for_each(queue_, 1,
             fm::DrawNoisePrecision{errors.data(), random.stream(1), noise_precision_.data()});
  }
  if (!options_.bias) return;
  const Buffer<float> step(queue_, 1);
  for_each(queue_, 1,
           fm::UpdateBias{errors.data(), noise_precision_.data(), sampling() ? random.normal(0) : 0,
                          parameters_.data() + shape_.bias(), step.data()});
  for_each(queue_, rows, fm::ShiftErrors{step.data(), states_});
}

double FmTrainer::linear_penalty(Index feature) const {
  return feature < model_.space->plain_features() ? *options_.linear_l2 : *options_.l2;
}

double FmTrainer::objective_value() const {
  run(queue_, fm::ScoreRows{rows_, shape_, parameters_, scores_});
  double value = reduce(queue_, rows_.rows(), fm::TotalLoss{labels_, scores_});
  const auto squares = [&](Index begin, Index end) {
    const Span<const float> part = parameters_.subspan(begin, end - begin);
    return kernels::dot(queue_, part, part);
  };
  if (!sampling()) {
    const Index first_pair = shape_.linear(model_.space->plain_features());
    value += factor_penalty() * squares(0, shape_.linear(0)) +
             *options_.linear_l2 * squares(shape_.linear(0), first_pair) +
             *options_.l2 * squares(first_pair, shape_.bias());
  }
  return value * model_.labels.scale * model_.labels.scale;
}

}  // namespace tare::detail
