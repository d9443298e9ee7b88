#include <cmath>

#include "dense/dense.hpp"
#include "models/embeddings/negative_sampling.hpp"
#include "models/embeddings/text_stream.hpp"
#include "parallel/team.hpp"

namespace tare {
namespace {

using namespace detail;

Buffer<float> with_mean_one(Queue& queue, Span<const float> weights) {
  if (weights.empty()) return {};
  Buffer<float> scaled(queue, weights.size());
  const double total = reduce(queue, weights.size(), kernels::Total<float>{weights});
  const double scale = static_cast<double>(weights.size()) / total;
  for_each(queue, weights.size(), kernels::Rescale<float>{weights, scaled, scale});
  return scaled;
}

}  // namespace

Fitted<Embeddings, SkipGramOptions> fit_skipgram(Context& context, const Corpus& corpus,
                                                 const SkipGramOptions& options) {
  detail::team_of(context).require_alone("training embeddings");
  check_fields(options);
  Queue& queue = queue_of(context);
  const Buffer<float> weights =
      with_mean_one(queue, sentence_weights(queue, corpus, options.weights));
  const Subsampling subsampling(corpus.counts(), options.sample);
  const TextStream stream(queue, corpus, subsampling, options.window);
  const std::vector<double> counts(corpus.counts().begin(), corpus.counts().end());
  NegativeSampling trainer(queue,
                           {.inputs = subsampling.kept_counts,
                            .centres = subsampling.kept_counts,
                            .noise = noise_shares(counts, options.noise),
                            .pairs_per_window = options.window + 1.0},
                           options);

  const std::int64_t all_tokens = corpus.tokens() * options.iterations;
  for (int epoch = 0; epoch < options.iterations; ++epoch) {
    const auto progress = [&](double share) { return (epoch + share) / options.iterations; };
    const auto train = [&](const kernels::Text& text, double begin, double end) {
      kernels::TrainWindows windows = trainer.operation(progress(begin), progress(end));
      windows.text = text;
      windows.weights = weights;
      windows.window = options.window;
      run(queue, windows);
      const std::int64_t done = std::llround(progress(end) * static_cast<double>(all_tokens));
      report(context, {"training", done, all_tokens});
    };
    stream.for_each_text(kernels::Random(options.seed).stream(epoch), 0, train);
    trainer.check();
  }

  SkipGramOptions used = options;
  used.sample = subsampling.sample;
  used.weights = {};
  used.concurrency = trainer.concurrency();
  return trainer.finish(corpus.words(), used);
}

}  // namespace tare
