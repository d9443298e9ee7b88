#pragma once

// Trainers of word and item vectors. docs/embeddings.md compares them.
//
// Each throws `InvalidInput`, `OutOfMemory`, `Diverged` or `Cancelled`. A report's objective is the
// mean loss of a (word, context) pair in the last iteration, unless the trainer says otherwise.

#include <cstdint>
#include <optional>

#include "tare/corpus.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/fit.hpp"
#include "tare/sparse.hpp"
#include "tare/word_vectors.hpp"

namespace TARE_API tare {

/// Word i and context j score words[i] . contexts[j]. Applications usually want `words` alone.
struct Embeddings {
  WordVectors words;
  WordVectors contexts;  ///< The same as `words` if the tables were tied.
};

/// The distribution that negatives are drawn from.
enum class Noise {
  uniform,
  unigram,   ///< In proportion to a word's count.
  smoothed,  ///< In proportion to its count to the power 3/4.
};

inline Names<Noise> names_of(Noise /*tag*/) {
  return {{"uniform", Noise::uniform}, {"unigram", Noise::unigram}, {"smoothed", Noise::smoothed}};
}

/// Which trainer `embed` uses. All but the first train on co-occurrence counts.
enum class EmbedMethod { skipgram, counts, softmax, pmi };

inline Names<EmbedMethod> names_of(EmbedMethod /*tag*/) {
  return {{"skipgram", EmbedMethod::skipgram},
          {"counts", EmbedMethod::counts},
          {"softmax", EmbedMethod::softmax},
          {"pmi", EmbedMethod::pmi}};
}

/// Options of `embed`. Each means what it does in the trainer's own options below, and one that is
/// unset has that trainer's default.
struct EmbedOptions {
  EmbedMethod method = EmbedMethod::skipgram;
  int size = 128;
  int window = 5;
  std::optional<int> negative;
  Noise noise = Noise::smoothed;
  std::optional<double> sample;
  std::optional<int> iterations;
  std::optional<float> rate;
  bool tied = false;
  View<float> weights;
  std::optional<std::int64_t> concurrency;
  std::optional<std::int64_t> draws;
  std::optional<float> l2;
  std::optional<float> alpha;
  std::uint64_t seed = 0;
};

Fields fields(EmbedOptions& options);

/// Trains vectors on a corpus by any method, counting co-occurrences first if it needs them. Throws
/// `InvalidInput` for a setting that the method lacks.
Fitted<Embeddings, EmbedOptions> embed(Context& context, const Corpus& corpus,
                                       const EmbedOptions& options = {});

/// Options of skip-gram with negative sampling.
struct SkipGramOptions {
  int size = 128;
  /// Each window reaches a random 1 to `window` words each way, within its sentence.
  int window = 5;
  /// The pairs of a window share their negatives.
  int negative = 5;
  Noise noise = Noise::smoothed;
  /// A word that is a share f of the corpus is kept with chance sqrt(sample / f) + sample / f. The
  /// default is the first of 1e-4, 1e-3, ... that keeps a third of the corpus.
  std::optional<double> sample;
  int iterations = 5;
  float rate = 0.025F;
  bool tied = false;
  /// One for each sentence; all 1 if empty. They are scaled to mean 1, and weigh a sentence's
  /// pairs.
  View<float> weights;
  /// With 1, the same seed, device and build give the same bytes.
  std::optional<std::int64_t> concurrency;
  std::uint64_t seed = 0;
};

Fields fields(SkipGramOptions& options);

/// Skip-gram with negative sampling, by lock-free SGD. An iteration costs O(tokens x window x
/// negative x size). The device holds the tables and a piece of the corpus, under 100 MB.
Fitted<Embeddings, SkipGramOptions> fit_skipgram(Context& context, const Corpus& corpus,
                                                 const SkipGramOptions& options = {});

/// Which pairs of words count as occurring together.
struct CooccurrenceOptions {
  int window = 5;
  /// As in `SkipGramOptions`, but the default keeps every word.
  std::optional<double> sample = 0;
  /// One for each sentence; all 1 if empty. Each pair of a sentence counts as its weight.
  View<float> weights;
  std::uint64_t seed = 0;
};

Fields fields(CooccurrenceOptions& options);

/// The symmetric matrix of how often each of `corpus.words()` has each other one as its context,
/// with ascending columns. It is sorted and summed on the device, in O(tokens x window) time and
/// about 100 bytes for each entry.
SparseMatrix count_cooccurrences(Context& context, const Corpus& corpus,
                                 const CooccurrenceOptions& options = {});

// The trainers below take such counts A, or the caller's own: square, with a row for each of
// `words`, finite and not negative. Repeated entries add up. With A_i the sum of row i, K the
// number of negatives and P the noise (from the column sums), B_ij = K A_i P_j.

/// Options of negative sampling on counts.
struct CountSgdOptions {
  int size = 128;
  int negative = 5;
  Noise noise = Noise::smoothed;
  int iterations = 5;
  float rate = 0.025F;
  bool tied = false;
  std::optional<std::int64_t> concurrency;
  std::optional<std::int64_t> draws;
  std::uint64_t seed = 0;
};

Fields fields(CountSgdOptions& options);

/// Negative sampling on pairs drawn in proportion to A. Untied and at full rank, scores converge to
/// ln(A_ij / B_ij), which is PMI - ln K under `Noise::unigram`. A draw costs O(negative x size).
Fitted<Embeddings, CountSgdOptions> fit_count_sgd(Context& context, const Ids& words,
                                                  const SparseView& counts,
                                                  const CountSgdOptions& options = {});

/// The largest vocabulary that `fit_softmax` takes.
inline constexpr std::int32_t kMostSoftmaxWords = 32'768;

/// Options of the full softmax on counts.
struct SoftmaxOptions {
  int size = 128;
  /// Steps of Adam, each on the whole gradient.
  int iterations = 200;
  float rate = 0.05F;
  bool tied = false;
  std::uint64_t seed = 0;
};

Fields fields(SoftmaxOptions& options);

/// Minimises -sum A_ij ln softmax_j(score_ij), with no sampling. An iteration is three dense
/// products, O(words^2 x size), in tiles of at most 256 MB. The same seed, device and build give
/// the same bytes.
Fitted<Embeddings, SoftmaxOptions> fit_softmax(Context& context, const Ids& words,
                                               const SparseView& counts,
                                               const SoftmaxOptions& options = {});

/// Options of the factorization of shifted PMI.
struct PmiOptions {
  int size = 128;
  /// K and P, which shift the targets and set the weights.
  std::optional<int> negative;
  Noise noise = Noise::smoothed;
  /// Sweeps of alternating least squares.
  int iterations = 10;
  /// The penalty on each vector's squared length, in units of one count. Positive.
  float l2 = 1;
  /// The weight of each empty cell, whose target is 0. At 0, pairs that never occur say nothing.
  std::optional<float> alpha;
  std::uint64_t seed = 0;
};

Fields fields(PmiOptions& options);

/// Fits the shifted PMI, ln(A_ij / B_ij), by least squares over the entries of A, each weighted by
/// the curvature of negative sampling's loss there, A_ij B_ij / (A_ij + B_ij). The objective is
/// that sum plus the penalty. A sweep costs O(entries x size). The same seed, device and build give
/// the same bytes.
Fitted<Embeddings, PmiOptions> fit_pmi(Context& context, const Ids& words, const SparseView& counts,
                                       const PmiOptions& options = {});

}  // namespace tare
