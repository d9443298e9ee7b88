#include "manual/manual.hpp"

#include <cstdlib>
#include <random>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace {

std::string people(int rows, int least_age) {
  std::mt19937 random(rows);
  std::string text = "age,region,income\n";
  for (int row = 0; row < rows; ++row) {
    const auto age = least_age + random() % (60 - least_age);
    text += fmt::format("{},r{},{}\n", age, random() % 6, age / 10 + random() % 4);
  }
  return text;
}

std::string ratings(int first_day, int days) {
  std::mt19937 random(first_day);
  std::string text = "user,item,rating,time\n";
  for (int row = 0; row < 40 * days; ++row) {
    const auto item = random() % 200;
    text += fmt::format("{},{},{},{}\n", 170 + row % 40, item, 1 + item % 4 + random() % 2,
                        1'600'000'000 + 86'400 * (first_day + row / 40));
  }
  return text;
}

#if TARE_HAS_MPI
class OneMpiProcess : public testing::Environment {
  void SetUp() override {
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);  // NOLINT(concurrency-mt-unsafe)
    MPI_Init(nullptr, nullptr);
  }
  void TearDown() override { MPI_Finalize(); }
};

const auto* const mpi = testing::AddGlobalTestEnvironment(new OneMpiProcess);
#endif

}  // namespace

Manual::Manual() {
  std::filesystem::current_path(folder_.path());
  log = tare::read_ratings(folder_.write("train.csv", ratings(0, 40)));
  recent = tare::read_ratings(folder_.write("recent.csv", ratings(40, 8)));
  source = tare::read_table(folder_.write("source.csv", people(600, 20)));
  target = new_rows = tare::read_table(folder_.write("target.csv", people(400, 26)));
  folder_.write("corpus.txt", fmt::format("{}", fmt::join(log.items, " ")));
  tare::fit_mf(context, log, {.rank = 4}).model.save("movies.tare");
  const std::string bytes = folder_.read("movies.tare");
  blob.assign(bytes.begin(), bytes.end());
}

Manual::~Manual() {
  std::error_code ignored;
  std::filesystem::current_path(start_, ignored);
}

void Manual::run(const std::function<void()>& block) {
  try {
    block();
  } catch (const tare::DeviceError& error) {
    if (tare::gpu_count() > 0) throw;
    GTEST_SKIP() << error.what();
  }
}
