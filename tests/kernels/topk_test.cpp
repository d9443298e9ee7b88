#include "topk/topk.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/device.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using kernels::Buffer;
using kernels::Index;

/// A search on the host, with its naive answer.
struct TopKProblem {
  Index rank = 1;
  std::vector<float> queries;
  std::vector<float> items;
  std::vector<float> biases;
  std::vector<float> scales;
  std::vector<std::uint8_t> allowed;
  std::vector<Index> offsets;
  std::vector<std::int32_t> excluded;
  std::vector<std::int32_t> chosen;

  Index item_count() const { return std::ssize(items) / rank; }
  Index query_count() const {
    return chosen.empty() ? std::ssize(queries) / rank : std::ssize(chosen);
  }

  /// Every item's score, or -infinity where the query may not have it.
  std::vector<double> scores(Index query) const {
    const Index row = chosen.empty() ? query : chosen[query];
    std::vector<double> all(item_count());
    const float* q = queries.data() + row * rank;
    const float* x = items.data();
    for (Index j = 0; j < item_count(); ++j, x += rank) {
      double dot = 0;
      for (Index d = 0; d < rank; ++d) dot += double{q[d]} * x[d];
      all[j] = (scales.empty() ? 1 : scales[j]) * dot + (biases.empty() ? 0 : biases[j]);
      if (!allowed.empty() && allowed[j] == 0) all[j] = kernels::kNoScore;
    }
    if (offsets.empty()) return all;
    for (Index e = offsets[row]; e < offsets[row + 1]; ++e) all[excluded[e]] = kernels::kNoScore;
    return all;
  }
};

struct Answer {
  std::vector<std::int32_t> indices;
  std::vector<float> scores;
  bool operator==(const Answer&) const = default;
};

/// `shift` floats of padding come before the items, to take them off their alignment.
Answer solve(kernels::Queue& queue, const TopKProblem& problem, Index count, Index shift = 0) {
  const auto queries = upload(queue, problem.queries);
  const Buffer<float> padded(queue, shift + std::ssize(problem.items));
  const auto items = padded.subspan(shift, padded.size() - shift);
  upload(queue, problem.items, items);
  const Buffer<std::int32_t> indices(queue, problem.query_count() * count);
  const Buffer<float> scores(queue, indices.size());
  run(queue,
      kernels::TopK{{.queries = as_matrix(queries, problem.rank),
                     .items = as_matrix(items, problem.rank),
                     .biases = upload(queue, problem.biases),
                     .scales = upload(queue, problem.scales),
                     .allowed = upload(queue, problem.allowed),
                     .excluded = {upload(queue, problem.offsets), upload(queue, problem.excluded)},
                     .chosen = upload(queue, problem.chosen)},
                    count,
                    indices,
                    scores});
  return {download(queue, indices), download(queue, scores)};
}

/// With no tolerance the scores must be exact, and then so must the order of ties.
::testing::AssertionResult answers(const TopKProblem& problem, Index count, const Answer& answer,
                                   double tolerance = 0) {
  for (Index query = 0; query < problem.query_count(); ++query) {
    const std::vector<double> scores = problem.scores(query);
    std::vector<std::int32_t> order(scores.size());
    std::iota(order.begin(), order.end(), 0);
    const auto kept = order.begin() + std::min(count, problem.item_count());
    std::partial_sort(order.begin(), kept, order.end(), [s = scores.data()](int a, int b) {
      return s[a] != s[b] ? s[a] > s[b] : a < b;
    });
    for (Index place = 0; place < count; ++place) {
      const bool filled = place < problem.item_count() && std::isfinite(scores[order[place]]);
      const std::int32_t wanted = filled ? order[place] : -1;
      const std::int32_t item = answer.indices[query * count + place];
      const float score = answer.scores[query * count + place];
      const bool same_item = item == wanted || (tolerance > 0 && filled && item >= 0 &&
                                                scores[wanted] - scores[item] <= tolerance);
      if (!same_item ||
          (filled ? std::abs(score - scores[wanted]) > tolerance : score != kernels::kNoScore)) {
        return ::testing::AssertionFailure() << "query " << query << " has item " << item << " ("
                                             << score << ") at " << place << ", not " << wanted;
      }
    }
  }
  return ::testing::AssertionSuccess();
}

class TopK : public DeviceTest {
 protected:
  /// Small whole numbers, so that every score is exact and many tie.
  std::vector<float> whole(Index count, int limit = 3) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(below(2 * limit + 1) - limit);
    return values;
  }

  std::vector<float> normal(Index count, float deviation = 1, float mean = 0) {
    std::vector<float> values(count);
    std::normal_distribution<float> draw(mean, deviation);
    for (float& value : values) value = draw(random_);
    return values;
  }

  TopKProblem whole_problem(Index queries, Index items, Index rank) {
    return {rank, whole(queries * rank), whole(items * rank)};
  }

  /// Adds every optional part.
  TopKProblem restricted(TopKProblem problem) {
    const auto items = static_cast<int>(problem.item_count());
    problem.biases = whole(items);
    problem.scales = whole(items, 2);
    for (int j = 0; j < items; ++j) problem.allowed.push_back(below(4));
    problem.offsets = {0};
    const auto queries = static_cast<int>(problem.query_count());
    for (int q = 0; q < queries; ++q) {
      std::vector<std::int32_t> row(below(items));
      for (std::int32_t& item : row) item = below(items);
      std::ranges::sort(row);
      problem.excluded.insert(problem.excluded.end(), row.begin(), row.end());
      problem.offsets.push_back(std::ssize(problem.excluded));
    }
    for (int q = 0; q < queries; ++q) problem.chosen.push_back(below(queries));
    return problem;
  }

  ::testing::AssertionResult solves(const TopKProblem& problem, Index count, double tolerance = 0) {
    return answers(problem, count, solve(queue(), problem, count), tolerance);
  }

 private:
  int below(int bound) { return static_cast<int>(random_() % bound); }

  std::mt19937 random_{1};
};

TEST_P(TopK, FiveItemsWithThreeSeenGiveExactlyTwo) {
  const TopKProblem problem{
      .queries = {2}, .items = {1, 5, 3, 4, 2}, .offsets = {0, 4}, .excluded = {1, 1, 3, 4}};
  const Answer answer = solve(queue(), problem, 10);
  EXPECT_EQ(answer.indices, (std::vector{2, 0, -1, -1, -1, -1, -1, -1, -1, -1}));
  EXPECT_EQ(answer.scores[0], 6);
  EXPECT_EQ(answer.scores[1], 2);
}

TEST_P(TopK, TakesNoQueriesNoItemsAndNothingAllowed) {
  EXPECT_TRUE(solves(whole_problem(0, 5, 3), 2));
  EXPECT_TRUE(solves(whole_problem(9, 0, 3), 2));
  TopKProblem closed = whole_problem(9, 200, 16);
  closed.allowed.resize(200);
  EXPECT_TRUE(solves(closed, 2));
  closed.allowed[150] = 1;
  EXPECT_TRUE(solves(closed, 2));
}

TEST_P(TopK, BreaksTiesByIndexAtEveryRank) {
  for (const Index rank : {1, 3, 16, 33, 100}) {
    for (const Index queries : {1, 9}) {
      EXPECT_TRUE(solves(whole_problem(queries, 300, rank), 5)) << rank << " " << queries;
    }
  }
  for (const Index rank : {1025, 2048}) {
    EXPECT_TRUE(solves(whole_problem(1, 20, rank), 3)) << rank;
    EXPECT_TRUE(solves(whole_problem(8, 130, rank), 1)) << rank;
  }
}

TEST_P(TopK, HonoursBiasesScalesMasksAndExclusions) {
  EXPECT_TRUE(solves(restricted(whole_problem(3, 1500, 8)), 10));
  EXPECT_TRUE(solves(restricted(whole_problem(emulated() ? 70 : 270, 333, 20)), 7));
}

TEST_P(TopK, ScreensLongRoundsAndSeveralSlices) {
  EXPECT_TRUE(solves(restricted(whole_problem(9, 1300, 16)), 3));
  EXPECT_TRUE(solves(restricted(whole_problem(15, 1950, 2)), 450));
  if (GetParam().device == Device::cpu || emulated()) return;
  EXPECT_TRUE(solves(restricted(whole_problem(300, 20'000, 20)), 10));
  EXPECT_TRUE(solves(whole_problem(30'000, 300, 16), 2));
}

TEST_P(TopK, ReturnsLongLists) {
  EXPECT_TRUE(solves(restricted(whole_problem(1, 3000, 4)), 700));
  EXPECT_TRUE(solves(whole_problem(8, 900, 16), 200));
  EXPECT_TRUE(solves(whole_problem(9, 40, 4), 64));
}

TEST_P(TopK, FindsScoresThatRiseWithTheIndex) {
  TopKProblem problem = whole_problem(8, 700, 16);
  for (int j = 0; j < 700; ++j) problem.biases.push_back(static_cast<float>(1000 * j));
  EXPECT_TRUE(solves(problem, 4));
}

TEST_P(TopK, SeparatesScoresThatHalvesCannot) {
  // Nearly parallel rows: all scores agree to three digits.
  const TopKProblem problem{32, normal(Index{8} * 32, 1e-4F, 1), normal(Index{400} * 32, 1e-4F, 1)};
  EXPECT_TRUE(solves(problem, 5, 2e-5));
}

TEST_P(TopK, FindsScoresThatBytesRoundAway) {
  // Beside 127, each 31/64 has the code 0. Yet they give the best score, by one part in a thousand.
  constexpr Index kRank = 34;
  std::vector<float> fine(kRank, 31.0F / 64);
  std::vector<float> coarse(kRank, 127);
  fine[0] = 127;
  coarse[0] = 0;
  for (const bool fine_queries : {true, false}) {
    TopKProblem problem{kRank, {}, std::vector<float>(400 * kRank)};
    const std::vector<float>& query = fine_queries ? fine : coarse;
    for (int q = 0; q < 8; ++q)
      problem.queries.insert(problem.queries.end(), query.begin(), query.end());
    std::ranges::copy(fine_queries ? coarse : fine, problem.items.begin() + 300 * kRank);
    problem.biases.resize(400);
    problem.biases[0] = (kRank - 1) * 127 * fine[1] - 2;
    EXPECT_TRUE(solves(problem, 1));
  }
}

TEST_P(TopK, ScreensRowsOfAnyLength) {
  TopKProblem problem = whole_problem(70, emulated() ? 300 : 3000, 19);
  problem.queries = whole(std::ssize(problem.queries), 500);
  problem.items = whole(std::ssize(problem.items), 500);
  std::fill_n(problem.queries.begin(), 19, 0.0F);
  EXPECT_TRUE(solves(problem, 2));
  for (const float scale : {0x1p-90F, 0x1p90F}) {
    TopKProblem scaled = problem;
    for (Index i = 0; i < std::ssize(scaled.items); ++i) {
      scaled.items[i] *= scale < 1 || i / 19 % 50 == 0 ? scale : 1;
    }
    EXPECT_TRUE(solves(scaled, 2)) << scale;
  }
}

TEST_P(TopK, IsUnchangedByTheScaleOfItsInput) {
  const TopKProblem problem{24, normal(Index{10} * 24), normal(Index{400} * 24)};
  const Answer plain = solve(queue(), problem, 6);
  EXPECT_TRUE(answers(problem, 6, plain, 1e-5));
  TopKProblem scaled = problem;
  for (float& value : scaled.queries) value *= 0x1p40F;
  for (float& value : scaled.items) value *= 0x1p-40F;
  EXPECT_EQ(solve(queue(), scaled, 6), plain);
  EXPECT_EQ(solve(queue(), problem, 6, 1), plain);
}

TEST_P(TopK, FindsItemsWhoseScaledLengthOverflows) {
  TopKProblem problem = whole_problem(8, 200, 16);
  for (float& value : problem.queries) value = -0x1p-100F * (1 + std::abs(value));
  for (float& value : problem.items) value = 1 + std::abs(value);
  problem.scales.assign(200, 0x1p127F);
  EXPECT_TRUE(solves(problem, 3));
}

TEST_P(TopK, GivesTheSameBytesAtAnyThreadCountAndMemoryLimit) {
  for (const Index queries : {2, 130}) {
    const Index items = emulated() ? 400 : queries == 2 ? 40000 : 1000;
    const TopKProblem problem{16, normal(queries * 16), normal(items * 16)};
    ContextOptions tight = options();
    tight.threads = 1;
    tight.memory_limit = (queries * (16 + 2 * 20) + items * 16) * sizeof(float) + 40000;
    ContextOptions wide = options();
    wide.threads = 5;
    Context one(tight);
    Context five(wide);
    EXPECT_EQ(solve(detail::queue_of(one), problem, 20),
              solve(detail::queue_of(five), problem, 20));
  }
}

TEST_P(TopK, FindsTenThousandOfAMillionInBoundedWorkspace) {
  if (TARE_EMULATED || emulated()) GTEST_SKIP() << "too slow under the sanitizers";
  const TopKProblem problem{2, whole(2, 1000), whole(2'000'000, 1000)};
  ContextOptions limited = options();
  limited.memory_limit = problem.items.size() * sizeof(float) + (2 << 20);
  Context small(limited);
  const Answer answer = solve(detail::queue_of(small), problem, 10'000);
  EXPECT_TRUE(answers(problem, 10'000, answer));
  EXPECT_EQ(solve(queue(), problem, 10'000), answer);
}

TARE_ON_EVERY_KERNEL_SET(TopK);

}  // namespace
}  // namespace tare::test
