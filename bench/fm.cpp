// Factorization machines on rows of one-hot fields: scoring, and one sweep of each solver.

#include <cmath>
#include <limits>
#include <memory>

#include "harness.hpp"
#include "models/fm/trainer.hpp"

namespace tare::bench {
namespace {

using namespace detail;

constexpr std::int32_t kFieldSizes[] = {480'000, 18'000, 2'000, 20};
constexpr Index kFields = std::size(kFieldSizes);

// Each field has a long tail. A label is the product of a sign for each of two small fields, which
// no linear model predicts.
struct Data {
  explicit Data(int rank) {
    const Index count = sized(50'000'000, 500'000);
    const kernels::Random random(1);
    SparseMatrix matrix;
    std::vector<float> signs;
    for (Index row = 0; row < count; ++row) {
      matrix.column_count = 0;
      for (const std::int32_t size : kFieldSizes) {
        const double draw = random.uniform(matrix.columns.size());
        matrix.columns.push_back(matrix.column_count +
                                 static_cast<std::int32_t>(draw * draw * size));
        matrix.column_count += size;
      }
      matrix.offsets.push_back(std::ssize(matrix.columns));
      signs.push_back((matrix.columns.end()[-1] + matrix.columns.end()[-2]) % 2 == 0 ? 1 : -1);
    }
    matrix.values.assign(matrix.columns.size(), 1);
    const DeviceSparse given(queue(), matrix);
    model = {.rank = rank,
             .space = std::make_shared<const FmSpace>(space_of_rows(queue(), given.span(), {}))};
    rows = plain_rows(queue(), *model.space, given.span());
    labels = upload(queue(), signs);
  }

  // Each entry's column and value, and the factor that it gathers.
  double bytes(int rank) const { return static_cast<double>(rows.columns.size()) * (8 + 4 * rank); }

  FmData model;
  SparseBuffers rows;
  Buffer<float> labels;
};

void score(benchmark::State& state, int rank) {
  const Data data(rank);
  const fm::MachineShape shape = data.model.shape();
  std::vector<float> host(shape.size());
  for (Index i = 0; i < shape.size(); ++i) host[i] = static_cast<float>(i % 7 - 3) / 4;
  const Buffer<float> parameters = upload(queue(), host);
  const Buffer<float> scores(queue(), data.labels.size());
  const fm::ScoreRows job{data.rows.span(), shape, parameters, scores};
  run(queue(), job);

  const Index last = scores.size() - 1;
  const auto features = download(queue(), data.rows.columns.subspan(last * kFields, kFields));
  double expected = host[shape.bias()];
  for (const std::int32_t a : features) {
    expected += host[shape.linear(a)];
    for (const std::int32_t b : features) {
      for (int t = 0; t < rank && a < b; ++t) {
        expected += host[shape.factor(a) + t] * host[shape.factor(b) + t];
      }
    }
  }
  verify(std::fabs(download_one(queue(), scores, last) - expected) < 1e-3, "a score is wrong");
  measure(state, [&] { run(queue(), job); }, {.bytes = data.bytes(rank)});
}

void sweep(benchmark::State& state, Solver solver) {
  constexpr int kRank = 8;
  constexpr int kWarmSweeps = 8;
  const Data data(kRank);
  // The burn-in never ends, so no sample is stored.
  constexpr int kEndless = std::numeric_limits<int>::max();
  const FmOptions options{.solver = solver,
                          .iterations = kEndless,
                          .l2 = 10,
                          .linear_l2 = 10,
                          .rate = 0.1F,
                          .burn_in = kEndless - 1,
                          .max_samples = 1};
  const FmTrainer::Problem problem{
      queue(), data.model, data.rows.span(), {kernels::Loss::squared, data.labels}, options};
  const auto trainer =
      solver == Solver::sgd ? adagrad_trainer(problem) : coordinate_trainer(problem);
  while (trainer->sweeps() < kWarmSweeps) trainer->sweep(trainer->sweeps());
  verify(trainer->objective() < 0.2 * static_cast<double>(data.labels.size()),
         "the planted pairs were not learned");
  measure(state, [&] { trainer->sweep(trainer->sweeps()); }, {.bytes = data.bytes(kRank)});
  report_rate(state, "entries", static_cast<double>(data.rows.columns.size()));
}

const Case cases[] = {
    {"fm/score/8", [](benchmark::State& state) { score(state, 8); }},
    {"fm/score/64", [](benchmark::State& state) { score(state, 64); }},
    {"fm/als", [](benchmark::State& state) { sweep(state, Solver::als); }},
    {"fm/mcmc", [](benchmark::State& state) { sweep(state, Solver::mcmc); }},
    {"fm/sgd", [](benchmark::State& state) { sweep(state, Solver::sgd); }},
};

}  // namespace
}  // namespace tare::bench
