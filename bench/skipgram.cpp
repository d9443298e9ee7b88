// Skip-gram from a corpus in host memory to vectors in host memory, subsampling included, and the
// count of co-occurrences.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "tare/embeddings.hpp"

#include "harness.hpp"
#include "runtime/random.hpp"

namespace tare::bench {
namespace {

constexpr std::int32_t kWords = 50'000;
constexpr std::int32_t kTopics = 10;
constexpr Index kSentenceLength = 40;

/// Words follow Zipf's law. A sentence draws only the words that equal its topic modulo `kTopics`.
Corpus topical_corpus(Index sentences) {
  const kernels::Random random(1);
  std::vector<std::int32_t> tokens(sentences * kSentenceLength);
  for (Index i = 0; i < std::ssize(tokens); ++i) {
    const auto rank = static_cast<Index>(std::pow(kWords / kTopics + 1, random.uniform(i))) - 1;
    tokens[i] = static_cast<std::int32_t>(rank * kTopics + i / kSentenceLength % kTopics);
  }
  std::vector<Index> offsets(sentences + 1);
  for (Index s = 0; s <= sentences; ++s) offsets[s] = s * kSentenceLength;
  return make_corpus(Ids::numbered(kWords), tokens, offsets, {.min_count = 1});
}

void skipgram(benchmark::State& state, int size) {
  const Corpus corpus = topical_corpus(sized(1'000'000, 50'000));
  const SkipGramOptions options{.size = size, .sample = 1e-4, .iterations = on_gpu() ? 5 : 1};
  // A small corpus takes more epochs to show its topics.
  SkipGramOptions checked = options;
  checked.iterations =
      std::max(options.iterations, static_cast<int>(kernels::ceil_div(50'000, corpus.sentences())));
  const WordVectors vectors = fit_skipgram(context(), corpus, checked).model.words;
  for (std::int32_t topic = 0; topic < kTopics; ++topic) {
    const Scored nearest = nearest_words(context(), vectors, {std::to_string(topic)}, {}, 1)[0];
    verify(std::stoi(nearest.id) % kTopics == topic, "a word's neighbour is of another topic");
  }
  measure(state, [&] { fit_skipgram(context(), corpus, options); });
  report_rate(state, "words", static_cast<double>(corpus.tokens() * options.iterations));
}

const Case narrow("skipgram/128", [](benchmark::State& state) { skipgram(state, 128); });
const Case wide("skipgram/300", [](benchmark::State& state) { skipgram(state, 300); });

const Case counting("skipgram/cooccurrences", [](benchmark::State& state) {
  const Corpus corpus = topical_corpus(sized(1'000'000, 25'000));
  const std::vector<float> counts = count_cooccurrences(context(), corpus).values;
  const Index pairs = corpus.sentences() * 2 * (5 * kSentenceLength - 15);
  verify(std::accumulate(counts.begin(), counts.end(), 0.0) == static_cast<double>(pairs),
         "pairs were lost");
  measure(state, [&] { count_cooccurrences(context(), corpus); },
          {.bytes = static_cast<double>(corpus.tokens() * 4 + counts.size() * 8)});
  report_rate(state, "words", static_cast<double>(corpus.tokens()));
});

}  // namespace
}  // namespace tare::bench
