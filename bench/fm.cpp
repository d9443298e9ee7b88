// Factorization machines on rows of one-hot fields: scoring, and one sweep of each solver. Rows of
// many small fields, as in a census or a bag of words, leave little that can run at once.

#include <cmath>
#include <limits>
#include <memory>
#include <numeric>

#include "harness.hpp"
#include "models/fm/trainer.hpp"

namespace tare::bench {
namespace {

using namespace detail;

struct Fields {
  Index rows;
  std::vector<std::int32_t> sizes;
};

Fields few_fields() { return {sized(50'000'000, 500'000), {480'000, 18'000, 2'000, 20}}; }
Fields many_fields() {
  return {std::max<Index>(sized(20'000, 20'000), 10'000), std::vector(64, 12)};
}

// Each field has a long tail. A label is the product of a sign for each of two small fields, which
// no linear model predicts.
struct Data {
  Data(const Fields& fields, int rank) {
    const kernels::Random random(1);
    const Index width = std::ssize(fields.sizes);
    SparseMatrix matrix{.offsets = std::vector<Index>(fields.rows + 1),
                        .columns = std::vector<std::int32_t>(fields.rows * width),
                        .column_count = std::reduce(fields.sizes.begin(), fields.sizes.end())};
    std::vector<float> signs(fields.rows);
    kernels::parallel_ranges(queue().threads(), fields.rows, 4096, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        Index e = row * width;
        for (std::int32_t first = 0; const std::int32_t size : fields.sizes) {
          const double draw = random.uniform(e);
          matrix.columns[e++] = first + static_cast<std::int32_t>(draw * draw * size);
          first += size;
        }
        matrix.offsets[row + 1] = e;
        signs[row] = (matrix.columns[e - 1] + matrix.columns[e - 2]) % 2 == 0 ? 1 : -1;
      }
    });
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
  const Fields fields = few_fields();
  const Index width = std::ssize(fields.sizes);
  const Data data(fields, rank);
  const fm::MachineShape shape = data.model.shape();
  std::vector<float> host(shape.size());
  for (Index i = 0; i < shape.size(); ++i) host[i] = static_cast<float>(i % 7 - 3) / 4;
  const Buffer<float> parameters = upload(queue(), host);
  const Buffer<float> scores(queue(), data.labels.size());
  const fm::ScoreRows job{data.rows.span(), shape, parameters, scores};
  run(queue(), job);

  const Index last = scores.size() - 1;
  const auto features = download(queue(), data.rows.columns.subspan(last * width, width));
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

void sweep(benchmark::State& state, Solver solver, const Fields& fields) {
  constexpr int kRank = 8;
  constexpr int kWarmSweeps = 8;
  const Data data(fields, kRank);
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
  verify(trainer->objective_value() < 0.2 * static_cast<double>(data.labels.size()),
         "the planted pairs were not learned");
  measure(state, [&] { trainer->sweep(trainer->sweeps()); }, {.bytes = data.bytes(kRank)});
  report_rate(state, "entries", static_cast<double>(data.rows.columns.size()));
}

const Case fm_cases[] = {
    {"fm/score/8", [](benchmark::State& state) { score(state, 8); }},
    {"fm/score/64", [](benchmark::State& state) { score(state, 64); }},
    {"fm/als", [](benchmark::State& state) { sweep(state, Solver::als, few_fields()); }},
    {"fm/mcmc", [](benchmark::State& state) { sweep(state, Solver::mcmc, few_fields()); }},
    {"fm/sgd", [](benchmark::State& state) { sweep(state, Solver::sgd, few_fields()); }},
    {"fm/many/als", [](benchmark::State& state) { sweep(state, Solver::als, many_fields()); }},
    {"fm/many/mcmc", [](benchmark::State& state) { sweep(state, Solver::mcmc, many_fields()); }},
    {"fm/many/sgd", [](benchmark::State& state) { sweep(state, Solver::sgd, many_fields()); }},
};

}  // namespace
}  // namespace tare::bench
