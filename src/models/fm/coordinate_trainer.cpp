// ALS and Gibbs sampling. They make the same sweep: ALS moves each parameter to the mode of its
// conditional posterior, and Gibbs sampling draws from it.

#include <algorithm>
#include <cmath>

#include "models/fm/trainer.hpp"
#include "sparse/entries.hpp"

namespace tare::detail {
namespace {

// Coordinate 0 is w, and coordinate t + 1 is column t of V. Each has a prior for each block.
class CoordinateTrainer final : public FmTrainer {
 public:
  explicit CoordinateTrainer(const Problem& problem)
      : FmTrainer(problem),
        columns_(transposed(queue_, rows_, static_cast<std::int32_t>(shape_.features))),
        groups_(queue_, columns_.span(), rows_.rows(),
                masked() ? model_.space->field_bounds
                         : std::vector{0, static_cast<std::int32_t>(shape_.features)}),
        blocks_(model_.space->block_bounds()),
        block_bounds_(upload(queue_, blocks_)),
        priors_(upload(queue_, first_priors())),
        sums_(queue_, rows_.rows() * width_from(0)),
        noise_(queue_, sampling() ? kernels::round_up(shape_.size(), fm::DrawNormals::kBatch) : 0),
        kept_(kernels::zeros<float>(queue_, shape_.size() * samples_after(*options_.iterations))) {
    const std::vector<Index> offsets = download(queue_, columns_.offsets);
    draw_factors(offsets);
    shrink_large_features(offsets);
    if (sampling()) cut_runs();
  }

  void advance(int number) override {
    const kernels::Random random = random_.stream(number);
    start_sweep(random.stream(0));
    for_each(queue_, noise_.size() / fm::DrawNormals::kBatch,
             fm::DrawNormals{random.stream(1), noise_}, kBatchesPerTask);
    const bool joins = shape_.rank > 0 && shape_.form != fm::PairForm::diagonal;
    if (options_.linear && !joins) update(0, 0, /*linear=*/true);
    for (Index first = 0; first < shape_.rank; first += fm::Panel::kWidest) {
      update(first, width_from(first), options_.linear && joins && first == 0);
    }
    if (!sampling()) return;
    draw_priors(random.stream(2));
    const Index slot = samples_after(number);
    if (samples_after(number + 1) == slot) return;
    copy(queue_, parameters_, kept_.subspan(slot * shape_.size(), shape_.size()));
  }

  std::vector<Span<float>> parameters() const override {
    std::vector<Span<float>> arrays{parameters_,
                                    {reinterpret_cast<float*>(priors_.data()), 2 * priors_.size()}};
    // A kept sample never changes, so only a checkpoint has to go through them all.
    if (!options_.training.checkpoint.empty()) arrays.push_back(kept_);
    return arrays;
  }

  Span<const float> samples(int sweeps) const override {
    if (!sampling()) return parameters_;
    return kept_.subspan(0, samples_after(sweeps) * shape_.size());
  }

 private:
  static constexpr float kReach = 1.5F;  // Halfway from plain Gibbs sampling to a reflection.
  static constexpr Index kBatchesPerTask = 512;
  static constexpr Index kRunsPerTask = 512;

  bool masked() const { return shape_.form == fm::PairForm::fields; }
  Index block_count() const { return std::ssize(blocks_) - 1; }

  Index samples_after(int sweeps) const {
    if (!sampling()) return 0;
    return kernels::ceil_div(std::max(sweeps - *options_.burn_in, 0), sample_spacing(options_));
  }

  std::vector<fm::Prior> first_priors() const {
    std::vector<fm::Prior> priors((shape_.rank + 1) * block_count(),
                                  {static_cast<float>(factor_penalty())});
    for (Index block = 0; block < block_count(); ++block) {
      priors[block] = {static_cast<float>(linear_penalty(blocks_[block]))};
    }
    return priors;
  }

  // A feature in large units, such as an income, would start with pair terms far beyond the labels,
  // which one parameter at a time takes too long to undo.
  void shrink_large_features(const std::vector<Index>& offsets) {
    constexpr float kLargestUsual = 10;
    const std::vector<float> values = download(queue_, columns_.values);
    std::vector<float> start = download(queue_, parameters_);
    for (Index feature = 0; feature < shape_.features; ++feature) {
      float largest = 0;
      for (Index e = offsets[feature]; e < offsets[feature + 1]; ++e) {
        largest = std::max(largest, std::abs(values[e]));
      }
      if (largest <= kLargestUsual) continue;
      for (Index t = 0; t < shape_.rank; ++t) start[shape_.factor(feature) + t] /= largest;
    }
    upload(queue_, start, parameters_);
  }

  int width_from(Index first) const {
    return static_cast<int>(std::min<Index>(shape_.stride() - first, fm::Panel::kWidest));
  }

  void update(Index first, int width, bool linear) {
    const Span<float> sums = sums_.subspan(0, rows_.rows() * width);
    if (width > 0) {
      const MatrixSpan<const float> factors{parameters_.data() + first, shape_.features, width,
                                            shape_.stride()};
      for_each(queue_, rows_.rows(), fm::StartPanel{rows_, factors, as_matrix(sums, width)});
    }
    const fm::Panel panel{.columns = columns_.span(),
                          .states = states_,
                          .sums = sums,
                          .shape = shape_,
                          .parameters = parameters_,
                          .noise = noise_,
                          .block_bounds = block_bounds_,
                          .priors = as_matrix(priors_, block_count()),
                          .noise_precision = noise_precision_.data(),
                          .first = first,
                          .width = width,
                          .linear = linear,
                          .reach = sampling() ? kReach : 1};
    run(queue_, fm::UpdatePanel{panel, &groups_, rows_});
  }

  // A thread sums a run, and then one sums a block's runs, so both have about sqrt(features) terms.
  void cut_runs() {
    const auto length = static_cast<Index>(std::sqrt(shape_.features)) + 1;
    std::vector<std::int32_t> bounds;
    std::vector<Index> block_runs{0};
    for (Index block = 0; block < block_count(); ++block) {
      for (Index first = blocks_[block]; first < blocks_[block + 1]; first += length) {
        bounds.push_back(static_cast<std::int32_t>(first));
      }
      block_runs.push_back(std::ssize(bounds));
    }
    bounds.push_back(blocks_.back());
    run_bounds_ = upload(queue_, bounds);
    block_runs_ = upload(queue_, block_runs);
  }

  void draw_priors(kernels::Random random) {
    const Index coordinates = shape_.rank + 1;
    const Buffer<kernels::Sums<3>> sums(queue_, (run_bounds_.size() - 1) * coordinates);
    const MatrixSpan<kernels::Sums<3>> moments = as_matrix(sums, coordinates);
    for_each(queue_, sums.size(), fm::SumParameters{shape_, parameters_, run_bounds_, moments},
             kRunsPerTask);
    for_each(queue_, priors_.size(), fm::DrawPriors{moments, block_runs_, random, priors_});
  }

  SparseBuffers columns_;
  fm::ColumnGroups groups_;
  std::vector<std::int32_t> blocks_;
  Buffer<std::int32_t> block_bounds_;
  Buffer<std::int32_t> run_bounds_;
  Buffer<Index> block_runs_;
  Buffer<fm::Prior> priors_;
  Buffer<float> sums_;
  Buffer<float> noise_;
  Buffer<float> kept_;
};

}  // namespace

std::unique_ptr<FmTrainer> coordinate_trainer(const FmTrainer::Problem& problem) {
  return std::make_unique<CoordinateTrainer>(problem);
}

}  // namespace tare::detail
