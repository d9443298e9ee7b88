// The trainers of embeddings share most settings, so each is described once.

#include "tare/embeddings.hpp"

#include "als/als.hpp"

namespace tare {
namespace {

template <class Options>
Fields embedding_fields(Options& options) {
  Fields table;
  if constexpr (requires { options.size; }) {
    table.push_back(
        Field("size", &options.size, "Dimensions of a vector").between(1, kernels::kHighestRank));
    table.push_back(Field("iterations", &options.iterations, "Passes over the data")
                        .at_least(1)
                        .by_default("5, or 200 for softmax and 10 for pmi"));
  }
  if constexpr (requires { options.window; }) {
    table.push_back(
        Field("window", &options.window, "Words of context on each side").between(1, 10'000));
    table.push_back(
        Field("sample", &options.sample, "Thin the words above this share of the text; 0 keeps all")
            .between(0, 1)
            .by_default("1e-4, or more for a small vocabulary"));
  }
  if constexpr (requires { options.negative; }) {
    table.push_back(Field("negative", &options.negative, "Negatives for each pair")
                        .between(1, 10'000)
                        .by_default("5, or 1 where pmi weighs empty cells"));
    table.emplace_back("noise", &options.noise, "How negatives are drawn; smoothed is count^0.75");
  }
  if constexpr (requires { options.rate; }) {
    table.push_back(Field("rate", &options.rate, "The first step size, which falls to nearly 0")
                        .positive()
                        .by_default("0.025, or 0.05 for softmax"));
    table.emplace_back("tied", &options.tied, "One table for words and contexts");
  }
  if constexpr (requires { options.concurrency; }) {
    table.push_back(
        Field("concurrency", &options.concurrency, "Most windows trained at once; 1 is repeatable")
            .at_least(1)
            .by_default("as many as are stable for the vocabulary"));
  }
  if constexpr (requires { options.draws; }) {
    table.push_back(Field("draws", &options.draws, "Pairs in each pass of the counts method")
                        .at_least(1)
                        .by_default("the sum of the counts, but no fewer than the entries"));
  }
  if constexpr (requires { options.l2; }) {
    table.push_back(Field("l2", &options.l2, "The penalty of the pmi method, in units of one count")
                        .positive()
                        .by_default("1"));
    table.push_back(
        Field("alpha", &options.alpha, "The weight with which pmi pulls empty cells to 0")
            .between(0, 1)
            .by_default("from the density; 0 if most cells have a count"));
  }
  table.emplace_back("seed", &options.seed, "Seeds the random draws");
  // What an unset value means is said only of those that start unset.
  for (Field& field : table) {
    if (!field.text().empty()) field.unset_means.clear();
  }
  return table;
}

}  // namespace

Fields fields(EmbedOptions& options) {
  return Fields{Field("method", &options.method,
                      "Train on the text (skipgram), or on its co-occurrence counts")} +
         embedding_fields(options);
}

Fields fields(SkipGramOptions& options) { return embedding_fields(options); }
Fields fields(CooccurrenceOptions& options) { return embedding_fields(options); }
Fields fields(CountSgdOptions& options) { return embedding_fields(options); }
Fields fields(SoftmaxOptions& options) { return embedding_fields(options); }
Fields fields(PmiOptions& options) { return embedding_fields(options); }

}  // namespace tare
