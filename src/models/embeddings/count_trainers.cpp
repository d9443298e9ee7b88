// The three ways to train from a matrix of counts.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cooccurrence/objectives.hpp"
#include "core/arrays.hpp"
#include "dense/dense.hpp"
#include "models/embeddings/count_matrix.hpp"
#include "models/embeddings/negative_sampling.hpp"
#include "models/factorization/als.hpp"
#include "models/factorization/pu_defaults.hpp"
#include "parallel/team.hpp"

namespace tare {
namespace {

using namespace detail;

// Writes the gradient of the softmax loss, laid out as the tables are, and returns the loss. With
// E the loss's gradient in the scores W C', that is E C for the words and E'W for the contexts.
double softmax_gradient(Queue& queue, const kernels::Counts& counts, const Tables& tables,
                        Span<float> gradient) {
  using Product = kernels::MatrixProduct<float>;
  const auto gradient_of = [&](MatrixSpan<float> table) {
    table.data = gradient.data() + (table.data - tables.storage.data());
    return table;
  };
  const Index words = tables.words.rows;
  const Buffer<double> losses(queue, words);
  const Index tile_rows = std::min(slice_size(queue, 4 * words, 256 << 20), words);
  const Buffer<float> tile(queue, tile_rows * words);
  zero(queue, gradient);
  for (Index first = 0; first < words; first += tile_rows) {
    const Index rows = std::min(tile_rows, words - first);
    const MatrixSpan<float> scores = as_matrix(tile, words).row_range(0, rows);
    const MatrixSpan<float> some_words = tables.words.row_range(first, rows);
    run(queue, Product{some_words, tables.contexts, scores, false, true});
    run(queue, kernels::SoftmaxGradient{counts, first, scores, losses});
    run(queue,
        Product{
            .left = scores, .right = tables.contexts, .out = gradient_of(some_words), .keep = 1});
    run(queue, Product{.left = scores,
                       .right = some_words,
                       .out = gradient_of(tables.contexts),
                       .transpose_left = true,
                       .keep = 1});
  }
  return reduce(queue, words, kernels::Total<double>{losses});
}

}  // namespace

Fitted<Embeddings, CountSgdOptions> fit_count_sgd(Context& context, const Ids& words,
                                                  const SparseView& counts,
                                                  const CountSgdOptions& options) {
  detail::team_of(context).require_alone("training embeddings");
  check_fields(options);
  Queue& queue = queue_of(context);
  const CountMatrix matrix = checked_counts(queue, words, counts);
  const Margins margins(queue, matrix.span());
  const double total = std::reduce(margins.rows.begin(), margins.rows.end());
  constexpr double kMostDraws = 1e15;
  const Index draws = options.draws.value_or(
      std::max<Index>(std::llround(std::min(total, 2 * kMostDraws)), matrix.keys.size()));
  require(static_cast<double>(draws) * options.iterations <= kMostDraws,
          "`draws` is {}; it must be at most {} over all iterations", draws, kMostDraws);
  NegativeSampling trainer(
      queue, {margins.rows, margins.columns, noise_shares(margins.columns, options.noise)},
      {.size = options.size,
       .negative = options.negative,
       .rate = options.rate,
       .tied = options.tied,
       .concurrency = options.concurrency,
       .seed = options.seed});

  constexpr Index kBytesPerDraw = 16;
  const Index batch = std::min(slice_size(queue, kBytesPerDraw, 64 << 20), draws);
  const Buffer<std::int32_t> pairs(queue, 2 * batch);
  const Buffer<std::uint32_t> sentences(queue, 2 * batch);
  const Index all_draws = draws * options.iterations;
  const auto share = [&](Index done) {
    return static_cast<double>(done) / static_cast<double>(all_draws);
  };
  for (Index done = 0; done < all_draws;) {
    const Index size = std::min(batch, draws - done % draws);
    const kernels::Random random = kernels::Random(options.seed).stream(done);
    for_each(queue, size, kernels::DrawPairs{matrix.span(), random, pairs, sentences});
    kernels::TrainWindows windows = trainer.operation(share(done), share(done + size));
    windows.text = {pairs.subspan(0, 2 * size), sentences};
    windows.window = 1;
    windows.ordered_pairs = true;
    run(queue, windows);
    done += size;
    if (done % draws == 0) trainer.check();
    queue.wait();
    report(context, {"training", done, all_draws});
  }

  CountSgdOptions used = options;
  used.concurrency = trainer.concurrency();
  used.draws = draws;
  return trainer.finish(words, used);
}

Fitted<Embeddings, SoftmaxOptions> fit_softmax(Context& context, const Ids& words,
                                               const SparseView& counts,
                                               const SoftmaxOptions& options) {
  detail::team_of(context).require_alone("training embeddings");
  using kernels::AdamStep;
  check_fields(options);
  require(words.size() <= kMostSoftmaxWords,
          "the full softmax takes at most {} words, and there are {}; raise `min_count`, or use "
          "negative sampling",
          kMostSoftmaxWords, words.size());
  Queue& queue = queue_of(context);
  const CountMatrix matrix = checked_counts(queue, words, counts);
  const Tables tables(queue, words.size(), options.size, options.tied, options.seed);
  const Index size = tables.storage.size();
  const Buffer<float> gradient(queue, size);
  const Buffer<float> means = kernels::zeros<float>(queue, size);
  const Buffer<float> squares = kernels::zeros<float>(queue, size);

  double loss = softmax_gradient(queue, matrix.span(), tables, gradient);
  for (int step = 1; step <= options.iterations && std::isfinite(loss); ++step) {
    const auto unbiased = static_cast<float>(std::sqrt(1 - std::pow(AdamStep::kSquareDecay, step)) /
                                             (1 - std::pow(AdamStep::kMeanDecay, step)));
    const float rate = decayed_rate(options.rate, (step - 1.0) / options.iterations);
    for_each(queue, size, AdamStep{gradient, means, squares, tables.storage, rate * unbiased});
    loss = softmax_gradient(queue, matrix.span(), tables, gradient);
    report(context, {"training", step, options.iterations});
  }
  require_stable(queue, tables.storage, loss);
  return {download_embeddings(queue, words, tables.words, tables.contexts),
          {{.iterations = options.iterations,
            .objective = loss,
            .warnings = warn_if_loss_rose(std::log(words.size()), loss)},
           options}};
}

Fitted<Embeddings, PmiOptions> fit_pmi(Context& context, const Ids& words, const SparseView& counts,
                                       const PmiOptions& options) {
  detail::team_of(context).require_alone("training embeddings");
  check_fields(options);
  Queue& queue = queue_of(context);
  CountMatrix matrix = checked_counts(queue, words, counts);
  const Margins margins(queue, matrix.span());
  const Index size = matrix.keys.size();
  // Where most cells are empty, that they are is most of what is known of a word. Their target of 0
  // is below those of the counts only if these are not shifted down.
  const auto side = static_cast<double>(words.size());
  const bool weighs_empty =
      options.alpha ? *options.alpha > 0 : 2 * static_cast<double>(size) < side * side;
  FitReport<PmiOptions> summary{{.iterations = options.iterations}, options};
  if (!options.negative) summary.chosen.emplace_back("negative");
  if (!options.alpha) summary.chosen.emplace_back("alpha");
  const int negative =
      summary.options.negative.emplace(options.negative.value_or(weighs_empty ? 1 : 5));
  const Buffer<std::int32_t> rows(queue, size);
  const Buffer<std::int32_t> columns(queue, size);
  const Buffer<float> targets(queue, size);
  const Buffer<float> weights(queue, size);
  for_each(queue, size,
           kernels::ShiftedPmi{matrix.span(), upload(queue, margins.rows),
                               upload(queue, noise_shares(margins.columns, options.noise)),
                               negative, rows, columns, targets, weights});
  matrix = {};

  const Entries entries{rows, columns, targets, weights, words.size(), words.size()};
  const auto cells = static_cast<double>(size);
  const PairStatistics shape{side, side, cells, total_weight(queue, entries) / cells};
  const auto usual_alpha = static_cast<float>(weighs_empty ? std::min(shape.alpha(), 1.0) : 0);
  const float alpha = summary.options.alpha.emplace(options.alpha.value_or(usual_alpha));
  const RatingMatrix both_ways(queue, entries);
  Factorization model(queue, both_ways, {.biased = false, .alpha = alpha, .l2 = options.l2},
                      options.size, 0.1F, options.seed);
  // Weights span as many orders of magnitude as the counts do, which is too many for halves.
  const Solver solver = pick_als_solver(size, Index{2} * words.size(), options.size);
  const AlsSettings settings{.exact = solver == Solver::als, .full_precision = true};
  for (int sweep = 1; sweep <= options.iterations; ++sweep) {
    als_sweep(model, settings);
    queue.wait();
    report(context, {"training", sweep, options.iterations});
  }
  summary.objective = model.objective_value();
  return {download_embeddings(queue, words, model.users.factors, model.items.factors),
          std::move(summary)};
}

}  // namespace tare
