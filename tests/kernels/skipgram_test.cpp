#include "skipgram/skipgram.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "models/embeddings/negative_sampling.hpp"
#include "reference/skipgram.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace kernels;

constexpr int kWords = 12;

/// A text of a few sentences, with the operation that trains on it, on the host.
struct SkipgramProblem {
  SkipgramProblem(int size, Index length, bool tied = false)
      : stride(round_up(size, 16)),
        first_output(tied ? 0 : kWords),
        table((first_output + kWords) * stride),
        noise(detail::alias_table(std::vector(kWords, 1.0 / kWords))) {
    const Random random(size);
    for (Index i = 0; i < length; ++i) {
      words.push_back(static_cast<std::int32_t>(random.below(i, kWords)));
      sentences.push_back(i / 11);
    }
    for (Index i = 0; i < std::ssize(table); ++i) {
      if (i % stride < size) table[i] = static_cast<float>(random.normal(i) / std::pow(size, 0.25));
    }
  }

  template <class T>
  static Span<T> span_of(std::vector<T>& values) {
    return {values.data(), std::ssize(values)};
  }

  std::vector<Pass> passes() {
    op.text = {span_of(words), span_of(sentences), op.text.first};
    op.weights = span_of(weights);
    op.noise = span_of(noise);
    std::vector<Pass> all;
    for (Index turn = 0; turn < op.stretches(); ++turn) {
      op.for_each_pass(turn, [&](const Pass& pass) { all.push_back(pass); });
    }
    return all;
  }

  /// Trains `table` on the device.
  LossTotals train(Queue& queue, LossTotals start = {}) {
    const auto on_device = upload(queue, table);
    const auto device_words = upload(queue, words);
    const auto device_sentences = upload(queue, sentences);
    const auto device_weights = upload(queue, weights);
    const auto device_noise = upload(queue, noise);
    const auto totals = upload(queue, std::vector{start});
    op.text = {device_words, device_sentences, op.text.first};
    op.weights = device_weights;
    op.noise = device_noise;
    op.inputs = as_matrix(on_device, stride).row_range(0, kWords);
    op.outputs = as_matrix(on_device, stride).row_range(first_output, kWords);
    op.totals = totals;
    run(queue, op);
    table = download(queue, on_device);
    return download_one(queue, totals);
  }

  Index stride;
  int first_output;
  std::vector<float> table;
  std::vector<AliasSlot> noise;
  std::vector<std::int32_t> words;
  std::vector<std::uint32_t> sentences;
  std::vector<float> weights;
  TrainWindows op{.window = 3, .first_rate = 0.01F, .last_rate = 0.005F, .random = Random(7)};
};

class SkipGramKernel : public DeviceTest {
 protected:
  void expect_reference(SkipgramProblem problem) {
    reference::SkipGram exact{static_cast<int>(problem.stride),
                              {problem.table.begin(), problem.table.end()},
                              problem.first_output};
    double loss = 0;
    double pairs = 0;
    for (const Pass& pass : problem.passes()) {
      reference::SkipGram::Window window{.positives = pass.has_centre ? 1 : 0, .rate = pass.rate};
      for (Index j = pass.low; j <= pass.high; ++j) {
        if (j != pass.centre) window.inputs.push_back(problem.words[j]);
      }
      for (int t = 0; t < pass.targets; ++t)
        window.targets.push_back(problem.op.target_word(pass, t));
      loss += pass.weight * exact.train(window);
      pairs += pass.weight * static_cast<double>(window.positives * window.inputs.size());
    }
    const LossTotals totals = problem.train(queue());
    EXPECT_TRUE(all_near(problem.table, exact.table, 2e-5));
    EXPECT_NEAR(totals.loss / double{LossTotals::kScale}, loss, 2e-5 * loss);
    EXPECT_NEAR(totals.pairs / double{LossTotals::kScale}, pairs, 2e-5 * pairs);
  }
};

TEST_P(SkipGramKernel, MatchesTheReferenceAtEveryWidth) {
  for (const int size : {1, 33, 128, 200, 300, 1025, 2048}) {
    SCOPED_TRACE(size);
    expect_reference({size, size <= 128 ? 70 : 12});
  }
}

TEST_P(SkipGramKernel, MatchesTheReferenceForAnyCountOfNegatives) {
  for (const int negatives : {1, 6, 15}) {
    SkipgramProblem problem(20, 25);
    problem.op.negatives = negatives;
    expect_reference(problem);
  }
}

TEST_P(SkipGramKernel, MatchesTheReferenceWithTiedTablesAndWeights) {
  SkipgramProblem problem(20, 44, true);
  problem.weights = {0.5F, 0, 2.5F, 1};
  expect_reference(problem);
}

TEST_P(SkipGramKernel, CountsALossPast2To27AndPairsPast2To31) {
  const LossTotals alone = SkipgramProblem(8, 20).train(queue());
  const auto scale = static_cast<std::int64_t>(LossTotals::kScale);
  const LossTotals start{scale << 40, scale << 33};
  const LossTotals added = SkipgramProblem(8, 20).train(queue(), start);
  EXPECT_GT(alone.loss, 0);
  EXPECT_EQ(added.loss - start.loss, alone.loss);
  EXPECT_EQ(added.pairs - start.pairs, alone.pairs);
}

TEST_P(SkipGramKernel, ManyWorkersTakeEachStretchOnce) {
  SkipgramProblem serial(4, 5 * kStretchLength + 3);
  serial.op.window = 1;
  serial.op.first_rate = serial.op.last_rate = 0;
  SkipgramProblem parallel = serial;
  parallel.op.concurrency = 4;
  const LossTotals expected = serial.train(queue());
  const LossTotals totals = parallel.train(queue());
  EXPECT_EQ(totals.loss, expected.loss);
  EXPECT_EQ(totals.pairs, expected.pairs);
}

TARE_ON_EVERY_KERNEL_SET(SkipGramKernel);

TEST(SkipGramWindows, CoverEveryWordOnceAndStayInTheirSentence) {
  SkipgramProblem problem(1, 1100);
  problem.op.text.first = 2;
  std::vector<int> visits(1100);
  std::vector<int> reaches(4);
  float last_rate = 1;
  for (const Pass& pass : problem.passes()) {
    ++visits[pass.centre];
    EXPECT_EQ(pass.low / 11, pass.high / 11);
    EXPECT_EQ(pass.targets, 6);
    EXPECT_LE(pass.rate, std::exchange(last_rate, pass.rate));
    if (pass.centre % 11 < 3 || pass.centre % 11 > 7) continue;
    EXPECT_EQ(pass.centre - pass.low, pass.high - pass.centre);
    ++reaches.at(pass.high - pass.centre);
  }
  EXPECT_EQ(std::count(visits.begin() + 2, visits.end(), 1), 1098);
  EXPECT_EQ(visits[0] + visits[1], 0);
  for (const int reach : {1, 2, 3}) EXPECT_NEAR(reaches[reach], 500 / 3.0, 45);
}

TEST(SkipGramWindows, SpendAWeightInStepsNoLongerThanTheRate) {
  SkipgramProblem problem(1, 33);
  problem.weights = {0.25F, 0, 2.5F};
  std::vector<double> spent(3);
  for (const Pass& pass : problem.passes()) {
    EXPECT_LE(pass.rate, problem.op.first_rate);
    spent[pass.centre / 11] += pass.rate / problem.op.first_rate / 11;
  }
  EXPECT_TRUE(all_near(spent, {0.25, 0, 2.5}, 1e-6));
}

TEST(SkipGramNoise, FollowsEachDistribution) {
  const std::vector<double> counts = {81, 16, 1, 0};
  const std::vector<std::pair<Noise, std::vector<double>>> cases = {
      {Noise::uniform, {0.25, 0.25, 0.25, 0.25}},
      {Noise::unigram, {81 / 98.0, 16 / 98.0, 1 / 98.0, 0}},
      {Noise::smoothed, {27 / 36.0, 8 / 36.0, 1 / 36.0, 0}}};
  for (const auto& [noise, expected] : cases) {
    auto table = detail::alias_table(detail::noise_shares(counts, noise));
    constexpr int kDraws = 40'000;
    std::vector<double> shares(4);
    for (int i = 0; i < kDraws; ++i) {
      shares[draw_word(SkipgramProblem::span_of(table), Random(1).bits(i))] += 1.0 / kDraws;
    }
    EXPECT_TRUE(all_near(shares, expected, 0.002, 0.03));
  }
}

TEST(SkipGramText, DrawsAfreshPast2To32Tokens) {
  std::vector<Token> tokens(2000);
  std::vector<WordRule> rules = {{0, 0.5F}};
  const TokenFilter early{SkipgramProblem::span_of(tokens), SkipgramProblem::span_of(rules), 0,
                          Random(1)};
  TokenFilter late = early;
  late.position = Index{1} << 32;
  int kept = 0;
  int agreeing = 0;
  for (Index i = 0; i < 2000; ++i) {
    kept += late.word_at(i) == 0 ? 1 : 0;
    agreeing += late.word_at(i) == early.word_at(i) ? 1 : 0;
  }
  EXPECT_NEAR(kept, 1000, 100);
  EXPECT_NEAR(agreeing, 1000, 100);
}

/// The last loss of a pair after training with `delay` windows in flight, all reads stale by that
/// many. Words have the given shares. A window mostly holds the odd words or the even, and word 0.
double loss_with_stale_reads(const detail::Traffic& traffic, bool tied, Index delay) {
  constexpr int kWindows = 4000;
  constexpr int kSize = 8;
  const int words = static_cast<int>(traffic.noise.size());
  std::vector<std::discrete_distribution<int>> topics;
  for (const int parity : {0, 1}) {
    std::vector<double> shares = traffic.inputs;
    for (int word = 1; word < words; ++word) shares[word] *= word % 2 == parity ? 1.9 : 0.1;
    topics.emplace_back(shares.begin(), shares.end());
  }
  std::discrete_distribution<int> noise(traffic.noise.begin(), traffic.noise.end());
  std::mt19937 random(1);
  reference::SkipGram model{kSize, std::vector<double>(2 * words * kSize), tied ? 0 : words,
                            static_cast<std::size_t>(delay)};
  for (int i = 0; i < words * kSize; ++i) model.table[i] = (2 * Random(2).uniform(i) - 1) / kSize;

  double loss = 0;
  double pairs = 0;
  for (int i = 0; i < kWindows; ++i) {
    auto& topic = topics[random() % 2];
    reference::SkipGram::Window window{.targets = {topic(random)}};
    for (int k = 0; k < 5; ++k) window.targets.push_back(noise(random));
    window.inputs.resize(2 * (1 + random() % 5));
    for (std::int32_t& word : window.inputs) word = topic(random);
    window.rate = 0.025 * (1 - static_cast<double>(i) / kWindows);
    const double window_loss = model.train(window);
    if (i < kWindows * 9 / 10) continue;
    loss += window_loss;
    pairs += static_cast<double>(window.inputs.size());
  }
  return loss / pairs;
}

void expect_stable_at_the_bound(const std::vector<double>& counts, bool tied) {
  const detail::Traffic traffic{counts, counts, detail::noise_shares(counts, Noise::smoothed), 6};
  const Index bound = detail::stable_concurrency(traffic, {.tied = tied});
  const double serial = loss_with_stale_reads(traffic, tied, 0);
  EXPECT_NEAR(loss_with_stale_reads(traffic, tied, bound), serial, 0.02 * serial);
  // The bound is needed, and not idly low.
  EXPECT_FALSE(loss_with_stale_reads(traffic, tied, 10 * bound) < 1.1 * serial);
}

TEST(StaleReads, TenWordsAreStableAtTheBound) {
  expect_stable_at_the_bound(std::vector(10, 1.0), false);
  expect_stable_at_the_bound(std::vector(10, 1.0), true);
}

TEST(StaleReads, AWordThatIsHalfTheCorpusIsStableAtTheBound) {
  std::vector counts(101, 1.0);
  counts[0] = 100;
  expect_stable_at_the_bound(counts, false);
}

TEST(StaleReads, ALargeVocabularyMayFillAGpu) {
  std::vector<double> counts(100'000);
  for (int word = 0; word < 100'000; ++word) counts[word] = 1.0 / (word + 1);
  std::vector<double> kept = counts;
  for (double& count : kept) count = std::min(count, std::sqrt(1e-3 * count) + 1e-3);
  EXPECT_GT(detail::stable_concurrency(
                {kept, kept, detail::noise_shares(counts, Noise::smoothed), 6}, {}),
            2000);
}

}  // namespace
}  // namespace tare::test
