#include "tare/embeddings.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "support/testing.hpp"

namespace tare::test {
namespace {

struct Sequences {
  Corpus corpus(std::int32_t ids, CorpusOptions options = {.min_count = 1}) const {
    return make_corpus(Ids::numbered(ids), tokens, offsets, options);
  }

  std::vector<std::int32_t> tokens;
  std::vector<std::int64_t> offsets = {0};
};

/// Sentences of eight words: by turns from 0 to 4, and from 5 to 9.
Sequences two_topics(int sentences) {
  std::mt19937 random(1);
  Sequences text;
  for (int s = 0; s < sentences; ++s) {
    for (int i = 0; i < 8; ++i) text.tokens.push_back(s % 2 * 5 + static_cast<int>(random() % 5));
    text.offsets.push_back(std::ssize(text.tokens));
  }
  return text;
}

std::vector<float> values_of(const WordVectors& vectors) {
  return vectors.matrix().values.to_vector();
}

std::vector<double> scores_of(const Embeddings& model) {
  const std::vector<float> words = values_of(model.words);
  const std::vector<float> contexts = values_of(model.contexts);
  const std::size_t size = model.words.dimensions();
  std::vector<double> scores;
  for (std::size_t i = 0; i < words.size(); i += size) {
    for (std::size_t j = 0; j < words.size(); j += size) {
      scores.push_back(std::inner_product(&words[i], &words[i] + size, &contexts[j], 0.0));
    }
  }
  return scores;
}

std::vector<double> dense(const SparseMatrix& matrix) {
  std::vector<double> cells(matrix.rows() * matrix.column_count);
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    for (std::int64_t e = matrix.offsets[row]; e < matrix.offsets[row + 1]; ++e) {
      EXPECT_TRUE(e == matrix.offsets[row] || matrix.columns[e - 1] < matrix.columns[e]);
      EXPECT_GT(matrix.values[e], 0);
      cells[row * matrix.column_count + matrix.columns[e]] = matrix.values[e];
    }
  }
  return cells;
}

/// [4 1; 1 2], out of order and with one cell in two entries.
const SparseMatrix worked_counts{{0, 3, 5}, {1, 0, 0, 0, 1}, {1, 3, 1, 1, 2}, 2};
/// Its PMI - ln 2.
const std::vector<double> worked_scores = {-0.446287, -1.321756, -1.321756, -0.117783};

class Embedding : public DeviceTest {
 protected:
  void expect_two_topics(const WordVectors& vectors) {
    for (int word = 0; word < 10; ++word) {
      for (const Scored& near : nearest_words(context(), vectors, {std::to_string(word)}, {}, 3)) {
        EXPECT_EQ(std::stoi(near.id) / 5, word / 5) << word << " is near " << near.id;
      }
    }
  }

  static Context with_memory(std::size_t bytes) {
    ContextOptions limited = options();
    limited.memory_limit = bytes;
    return Context(limited);
  }
};

TEST_P(Embedding, SkipGramSeparatesTheTopicsOfTenWords) {
  const Corpus corpus = two_topics(emulated() ? 60 : 20'000).corpus(10);
  for (const bool tied : {false, true}) {
    const auto [model, report] = fit_skipgram(
        context(), corpus, {.size = 16, .window = 2, .sample = 0, .iterations = 2, .tied = tied});
    expect_two_topics(model.words);
    EXPECT_LT(report.objective, 6 * std::log(2) + (tied ? 0.05 : -0.5));
    EXPECT_LT(*report.options.concurrency, 50);
    EXPECT_EQ(values_of(model.words) == values_of(model.contexts), tied);
  }
}

TEST_P(Embedding, SkipGramIsStableWhenOneTokenIsHalfTheCorpus) {
  Sequences text = two_topics(emulated() ? 600 : 20'000);
  for (std::size_t i = 0; i < text.tokens.size(); i += 2) text.tokens[i] = 10;
  const auto [model, report] = fit_skipgram(
      context(), text.corpus(11), {.size = 16, .window = 2, .sample = 0, .iterations = 2});
  expect_two_topics(model.words);
  EXPECT_LT(report.objective, 3);
}

TEST_P(Embedding, ACorpusOfOneLineTrainsEveryToken) {
  const std::int32_t length = emulated() ? 300 : 30'000;
  Sequences line{std::vector<std::int32_t>(length), {}};
  std::iota(line.tokens.begin(), line.tokens.end(), 0);
  const auto [model, report] = fit_skipgram(context(), line.corpus(length),
                                            {.size = 4, .window = 1, .sample = 0, .iterations = 1});
  // Contexts start at zero, and negatives alone would miss about one in 150.
  const std::vector<float> contexts = values_of(model.contexts);
  EXPECT_EQ(std::ranges::count(contexts, 0.0F), 0);
}

TEST_P(Embedding, ASentenceOfWeightZeroTeachesNothing) {
  const Corpus corpus = two_topics(6).corpus(10);
  const std::vector<float> weights = {3, 0, 3, 0, 3, 0};
  const auto train = [&](float rate) {
    const SkipGramOptions options{
        .size = 1, .sample = 0, .iterations = 1, .rate = rate, .weights = weights};
    return values_of(fit_skipgram(context(), corpus, options).model.words);
  };
  const std::vector<float> start = train(1e-30F);
  const std::vector<float> trained = train(0.025F);
  for (std::int32_t row = 0; row < corpus.words().size(); ++row) {
    EXPECT_EQ(start[row] == trained[row], corpus.words().name(row) >= "5");
  }
}

TEST_P(Embedding, OneWindowInFlightRepeatsAndAgreesWithTheCpu) {
  const Sequences text = two_topics(20);
  const SkipGramOptions serial{.size = 5, .iterations = 2, .concurrency = 1, .seed = 3};
  const auto first = fit_skipgram(context(), text.corpus(10), serial);
  const Corpus on_file = text.corpus(10, {.min_count = 1, .resident_bytes = 0});
  EXPECT_EQ(values_of(fit_skipgram(context(), on_file, serial).model.words),
            values_of(first.model.words));
  Context cpu({.device = Device::cpu});
  const std::vector<float> expected = values_of(fit_skipgram(cpu, on_file, serial).model.words);
  EXPECT_TRUE(all_near(values_of(first.model.words), {expected.begin(), expected.end()}, 1e-4));
  EXPECT_EQ(first.report.options.sample, 1e-2);  // 1e-3 would keep only 11%.
}

TEST_P(Embedding, ACorpusLargerThanTheDevicesMemoryStreams) {
  const int sentences = emulated() ? 1000 : 100'000;
  Context small = with_memory(sentences * 24);
  std::vector<std::int64_t> done;
  small.set_monitor([&](const Progress& progress) {
    done.push_back(progress.done);
    return true;
  });
  const Corpus corpus = two_topics(sentences).corpus(10, {.resident_bytes = 1000});
  fit_skipgram(small, corpus, {.size = 8, .window = 1, .sample = 1e-3, .iterations = 1});
  EXPECT_GT(done.size(), 10);
  EXPECT_TRUE(std::ranges::is_sorted(done));
  EXPECT_EQ(done.back(), corpus.tokens());
}

TEST_P(Embedding, TheJobIsItsSteps) {
  const Corpus corpus = two_topics(4).corpus(10);
  EmbedOptions options{.method = EmbedMethod::softmax, .size = 2, .window = 1, .sample = 0};
  options.iterations = 2;
  const auto [vectors, report] = embed(context(), corpus, options);
  const auto steps =
      fit_softmax(context(), corpus.words(), count_cooccurrences(context(), corpus, {.window = 1}),
                  {.size = 2, .iterations = 2});
  EXPECT_EQ(vectors.words.matrix().values.to_vector(),
            steps.model.words.matrix().values.to_vector());
  EXPECT_EQ(report.options.rate, SoftmaxOptions().rate);
  options.draws = 9;
  EXPECT_ERROR(InvalidInput, "`draws` does not apply to `method=softmax`",
               embed(context(), corpus, options));
}

TEST_P(Embedding, RefusesWhatCannotBeTrained) {
  const Corpus corpus = two_topics(4).corpus(10);
  const auto fit = [&](const SkipGramOptions& options) {
    fit_skipgram(context(), corpus, options);
  };
  EXPECT_ERROR(InvalidInput, "`size` is 0", fit({.size = 0}));
  EXPECT_ERROR(InvalidInput, "`window` is 0", fit({.window = 0}));
  EXPECT_ERROR(InvalidInput, "`negative` is 0", fit({.negative = 0}));
  EXPECT_ERROR(InvalidInput, "`sample` is -1", fit({.sample = -1}));
  EXPECT_ERROR(InvalidInput, "`rate` is nan", fit({.rate = NAN}));
  EXPECT_ERROR(InvalidInput, "`concurrency` is 0", fit({.concurrency = 0}));
  EXPECT_ERROR(InvalidInput, "3 weights for 4 sentences", fit({.weights = std::vector(3, 1.0F)}));
  EXPECT_ERROR(Diverged, "lower `rate`", fit({.size = 4, .sample = 0, .rate = 1e6}));
  const Corpus lone_words = Sequences{{0, 1}, {0, 1, 2}}.corpus(2);
  EXPECT_ERROR(InvalidInput, "no sentence has two words", fit_skipgram(context(), lone_words));
  context().set_monitor([](const Progress&) { return false; });
  EXPECT_THROW(fit({}), Cancelled);
}

TEST_P(Embedding, CountsMatchADirectCountHoweverTheCorpusIsCut) {
  std::mt19937 random(2);
  Sequences text;
  std::vector<float> weights;
  for (int s = 0; s < 40; ++s) {
    for (auto length = random() % 5 * 6; length > 0; --length) {
      text.tokens.push_back(
          static_cast<int>(random() % 50 == 0 ? 8 + random() % 20 : random() % 8));
    }
    text.offsets.push_back(std::ssize(text.tokens));
    weights.push_back(static_cast<float>(random() % 4) / 2);
  }
  const Corpus corpus = text.corpus(28, {.min_count = 5, .resident_bytes = 404});
  ASSERT_EQ(corpus.words().size(), 8);

  std::vector<double> expected(64);
  for (int s = 0; s < 40; ++s) {
    std::vector<std::int32_t> words;
    for (auto i = text.offsets[s]; i < text.offsets[s + 1]; ++i) {
      if (text.tokens[i] < 8) words.push_back(corpus.words().find(std::to_string(text.tokens[i])));
    }
    for (int i = 0; i < std::ssize(words); ++i) {
      for (int j = 0; j < std::ssize(words); ++j) {
        if (i != j && std::abs(i - j) <= 3) expected[words[i] * 8 + words[j]] += weights[s];
      }
    }
  }
  Context small = with_memory(20'000);
  for (Context* device : {&context(), &small}) {
    EXPECT_EQ(dense(count_cooccurrences(*device, corpus, {.window = 3, .weights = weights})),
              expected);
  }
}

TEST_P(Embedding, SubsamplingKeepsTheStatedShare) {
  const Corpus corpus = Sequences{std::vector(10'000, 0), {}}.corpus(1);
  const SparseMatrix counts = count_cooccurrences(context(), corpus, {.window = 1, .sample = 0.04});
  EXPECT_NEAR(counts.values.at(0) / 2, 10'000 * (0.2 + 0.04), 150);
}

TEST_P(Embedding, SgdOnCountsConvergesToShiftedPmi) {
  const auto [model, report] = fit_count_sgd(context(), Ids::numbered(2), worked_counts,
                                             {.size = 4,
                                              .negative = 2,
                                              .noise = Noise::unigram,
                                              .iterations = 2,
                                              .rate = emulated() ? 0.05F : 0.005F,
                                              .concurrency = 1,
                                              .draws = emulated() ? 2'500 : 200'000});
  EXPECT_TRUE(all_near(scores_of(model), worked_scores, emulated() ? 0.25 : 0.04));
  EXPECT_NEAR(report.objective, 14.683508 / 8, emulated() ? 0.05 : 0.005);
}

TEST_P(Embedding, PmiFactorizationIsExactAtFullRank) {
  const PmiOptions options{
      .size = 2, .negative = 2, .noise = Noise::unigram, .iterations = 30, .l2 = 1e-5F};
  const auto [model, report] = fit_pmi(context(), Ids::numbered(2), worked_counts, options);
  EXPECT_TRUE(all_near(scores_of(model), worked_scores, 1e-3));
}

TEST_P(Embedding, PmiFactorizationWeighsEmptyCellsIfMostAre) {
  // Each of the four cells has A = 4 and B = 1, and so the weight 0.8. The density is 1/4.
  const SparseMatrix diagonal{{0, 1, 2, 3, 4}, {0, 1, 2, 3}, {4, 4, 4, 4}, 4};
  const auto used = [&](const SparseMatrix& counts) {
    return fit_pmi(context(), Ids::numbered(counts.column_count), counts,
                   {.size = 1, .iterations = 1})
        .report.options;
  };
  EXPECT_EQ(used(diagonal).alpha, 0.4F);
  EXPECT_EQ(used(diagonal).negative, 1);
  EXPECT_EQ(used(worked_counts).alpha, 0);
  EXPECT_EQ(used(worked_counts).negative, 5);
}

TEST_P(Embedding, PmiFactorizationWeighsCellsByTheirCurvature) {
  // One cell with A = 6 and B = 12 has weight 4 and target -ln 2. The two penalties cost 2 l2 |x|.
  const SparseMatrix cell{{0, 1}, {0}, {6}, 1};
  const auto [model, report] = fit_pmi(context(), Ids::numbered(1), cell,
                                       {.size = 1, .negative = 2, .iterations = 30, .l2 = 1});
  EXPECT_TRUE(all_near(scores_of(model), {-std::log(2) + 0.25}, 1e-4));
}

TEST_P(Embedding, PmiFactorizationPullsEmptyCellsToZero) {
  // A = 6 and B = 6 x 4 / 2 on the diagonal.
  const SparseMatrix diagonal{{0, 1, 2}, {0, 1}, {6, 6}, 2};
  const PmiOptions options{.size = 2, .negative = 4, .iterations = 30, .l2 = 1e-5F, .alpha = 0.5F};
  const auto [model, report] = fit_pmi(context(), Ids::numbered(2), diagonal, options);
  EXPECT_TRUE(all_near(scores_of(model), {-std::log(2), 0, 0, -std::log(2)}, 1e-3));
}

TEST_P(Embedding, SoftmaxRecoversEachRowsDistribution) {
  const SparseMatrix lopsided{{0, 2, 4}, {0, 1, 0, 1}, {4, 1, 3, 6}, 2};
  const double entropy =
      -(4 * std::log(0.8) + std::log(0.2) + 3 * std::log(1 / 3.0) + 6 * std::log(2 / 3.0)) / 14;
  for (const bool tied : {false, true}) {
    const auto [model, report] = fit_softmax(context(), Ids::numbered(2), lopsided,
                                             {.size = 2, .iterations = 150, .tied = tied});
    const std::vector<double> x = scores_of(model);
    EXPECT_TRUE(all_near(std::vector{x[0] - x[1], x[3] - x[2]}, {std::log(4), std::log(2)}, 0.01));
    EXPECT_NEAR(report.objective, entropy, 1e-4);
  }
}

TEST_P(Embedding, SoftmaxInTilesGivesTheSameLossAsADirectSum) {
  const std::int32_t words = 300;
  SparseMatrix counts{.column_count = words};
  for (std::int32_t row = 0; row < words; ++row) {
    for (std::int32_t column = row % 7; column < words && row % 10 != 0; column += row) {
      counts.columns.push_back(column);
      counts.values.push_back(static_cast<float>(1 + column % 3));
    }
    counts.offsets.push_back(std::ssize(counts.columns));
  }
  const SoftmaxOptions options{.size = 3, .iterations = 2, .rate = 0.5F};
  Context small = with_memory(500'000);
  const auto [model, report] = fit_softmax(small, Ids::numbered(words), counts, options);
  const std::vector<double> scores = scores_of(model);
  const std::vector<double> cells = dense(counts);
  double loss = 0;
  for (int i = 0; i < words * words; i += words) {
    double total = 0;
    for (int j = i; j < i + words; ++j) total += std::exp(scores[j]);
    for (int j = i; j < i + words; ++j) loss += cells[j] * (std::log(total) - scores[j]);
  }
  EXPECT_NEAR(report.objective, loss / std::reduce(cells.begin(), cells.end()), 1e-5);
  Context cpu({.device = Device::cpu});
  EXPECT_NEAR(report.objective,
              fit_softmax(cpu, Ids::numbered(words), counts, options).report.objective, 1e-4);
}

TEST_P(Embedding, RefusesBadCounts) {
  const auto fit = [&](const SparseMatrix& counts) {
    fit_pmi(context(), Ids::numbered(2), counts);
  };
  EXPECT_ERROR(InvalidInput, "1 x 2", fit({{0, 1}, {0}, {1}, 2}));
  EXPECT_ERROR(InvalidInput, "empty", fit({{0, 0, 0}, {}, {}, 2}));
  EXPECT_ERROR(InvalidInput, "offsets", fit({{0, 2, 1}, {0}, {1}, 2}));
  EXPECT_ERROR(InvalidInput, "row 1 has the column 2", fit({{0, 1, 1}, {2}, {1}, 2}));
  EXPECT_ERROR(InvalidInput, "not negative", fit({{0, 1, 1}, {0}, {-1}, 2}));
  EXPECT_ERROR(InvalidInput, "every count is 0", fit({{0, 1, 1}, {0}, {0}, 2}));
  EXPECT_ERROR(InvalidInput, "at most 32768 words",
               fit_softmax(context(), Ids::numbered(kMostSoftmaxWords + 1), worked_counts));
}

/// Points on a plane, at these angles in degrees, and each longer than the last.
WordVectors at_angles(const std::vector<std::pair<std::string, double>>& points) {
  Ids words;
  std::vector<float> values;
  for (const auto& [word, degrees] : points) {
    const double length = words.add(word) + 1;
    values.push_back(static_cast<float>(length * std::cos(degrees * M_PI / 180)));
    values.push_back(static_cast<float>(length * std::sin(degrees * M_PI / 180)));
  }
  return {words, values};
}

TEST_P(Embedding, NearestWordsGoByCosine) {
  const WordVectors vectors =
      at_angles({{"a", 0}, {"b", 60}, {"c", 90}, {"d", 180}}).on_device(context());
  const std::vector<Scored> near = nearest_words(context(), vectors, {"a"});
  ASSERT_EQ(near.size(), 3);
  EXPECT_EQ(near[0].id + near[1].id + near[2].id, "bcd");
  EXPECT_TRUE(
      all_near(std::vector{near[0].score, near[1].score, near[2].score}, {0.5, 0, -1}, 1e-6));
  // c - a points to 135 degrees.
  const Scored analogy = nearest_words(context(), vectors, {"c"}, {"a"}, 1).at(0);
  EXPECT_EQ(analogy.id, "d");
  EXPECT_NEAR(analogy.score, std::sqrt(0.5), 1e-6);
  EXPECT_ERROR(InvalidInput, "'e'", nearest_words(context(), vectors, {"e"}));
}

TEST_P(Embedding, PairsAreRankedWithTiesAndWithoutCase) {
  const WordVectors vectors =
      at_angles({{"Élan", 0}, {"b", 10}, {"c", 20}, {"d", 30}, {"e", 40}, {"B", 170}});
  // The ranks are (4, 3, 2, 1) and (4, 2.5, 2.5, 1).
  const WordTestScore test = evaluate_word_pairs(
      context(), vectors,
      {{"élan", "B", 9}, {"ÉLAN", "c", 5}, {"élan", "d", 5}, {"élan", "e", 1}, {"b", "z", 3}});
  EXPECT_NEAR(test.score, 4.5 / std::sqrt(5 * 4.5), 1e-12);
  EXPECT_EQ(test.used, 4);
  EXPECT_EQ(test.coverage, 0.8);
  EXPECT_ERROR(InvalidInput, "0 of the 1 pairs",
               evaluate_word_pairs(context(), vectors, {{"y", "z", 1}}));
}

TEST_P(Embedding, AnalogiesLeaveOutEverySpellingOfTheirWords) {
  // b - a + c points to 110 degrees, where C lies.
  const WordVectors vectors =
      at_angles({{"a", 0}, {"b", 60}, {"c", 90}, {"C", 110}, {"d", 130}, {"e", 200}});
  const WordTestScore test = evaluate_analogies(
      context(), vectors, {{"A", "b", "c", "D"}, {"a", "b", "c", "e"}, {"a", "b", "c", "z"}});
  EXPECT_EQ(test.score, 0.5);
  EXPECT_EQ(test.used, 2);
}

TARE_ON_EVERY_DEVICE(Embedding);

}  // namespace
}  // namespace tare::test
