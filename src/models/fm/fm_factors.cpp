// A machine on a log is a biased factorization. With p and q the sums x_a v_a of the user's and the
// item's features, the pairs across the two sides give p.q (twice that in the diagonal form). The
// rest of the score depends on one side alone. Samples are laid side by side.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/checks.hpp"
#include "dense/dense.hpp"
#include "models/factorization/factor_data.hpp"
#include "models/fm/fm_data.hpp"

namespace tare {
namespace {

using namespace detail;

// The mean of w0 over the samples.
double mean_bias(Queue& queue, const FmData& model, Span<const float> samples) {
  const SparseBuffers empty_row{kernels::zeros<Index>(queue, 2)};
  return download_one(queue, sum_over_samples(queue, model, samples, empty_row.span(), false)) /
         static_cast<double>(model.samples());
}

FactorSide factor_side(Queue& queue, const FmData& model, Span<const float> samples, int side,
                       double bias, Index width) {
  const SparseBuffers stored = side_rows(queue, *model.space, side);
  const SparseSpan rows = stored.span();
  const fm::MachineShape shape = model.shape();
  const Buffer<float> factors = kernels::zeros<float>(queue, rows.rows() * width);
  for (Index sample = 0; sample < model.samples() && model.rank > 0; ++sample) {
    run(queue, kernels::SparseProduct{
                   rows,
                   {&samples[sample * shape.size()], shape.features, shape.rank, shape.stride()},
                   {&factors[sample * shape.rank], rows.rows(), shape.rank, width}});
  }
  const double share = model.labels.scale / static_cast<double>(model.samples());
  const double pair_share = model.form == FmForm::diagonal ? 2 * share : share;
  for_each(queue, factors.size(), kernels::Rescale<float>{factors, factors, std::sqrt(pair_share)});

  const Buffer<float> biases(queue, rows.rows());
  for_each(queue, biases.size(),
           kernels::Rescale<double, float>{sum_over_samples(queue, model, samples, rows, false),
                                           biases, share, -model.labels.scale * bias});
  const Ids& ids = model.space->sides[side].ids;
  return {std::shared_ptr<const Ids>(model.space, &ids),
          Array(download(queue, factors.subspan(0, ids.size() * width))),
          Array(download(queue, biases.subspan(0, ids.size())))};
}

}  // namespace

FactorModel FmModel::as_factor_model(Context& context) const {
  require(trained_on_log(), "the model has no users and items, since it was not trained on a log");
  require(form() != FmForm::polynomial, "a polynomial has no factors to rank items by");
  Queue& queue = queue_of(context);
  const FmData& model = *data_;
  const Resident<float> samples(queue, model.parameters);
  const double bias = mean_bias(queue, model, samples);
  const Index width = std::max<Index>(model.rank * model.samples(), 1);
  FactorData data{
      .kind = "mf",
      .rank = static_cast<int>(width),
      .objective = {.mean = static_cast<float>(model.labels.center + model.labels.scale * bias),
                    .l2 = model.l2,
                    .bias_l2 = model.linear_l2},
      .low = model.labels.low,
      .high = model.labels.high,
      .users = factor_side(queue, model, samples, 0, bias, width),
      .items = factor_side(queue, model, samples, 1, bias, width),
      .seen_offsets = model.seen_offsets,
      .seen_items = model.seen_items};
  data.users.first_untrained = model.space->sides[0].trained;
  data.items.first_untrained = model.space->sides[1].trained;
  if (model.task == FmTask::regression) data.evidence = model.evidence;
  pad_seen_offsets(data);
  data.popularity = model.popularity.counts.empty() ? guess_popularity(data) : model.popularity;
  return FactorModel(std::move(data));
}

}  // namespace tare
