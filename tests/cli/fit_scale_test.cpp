// Fitting and recommending under mpirun and under a memory limit.

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <fmt/core.h>

#include "tare/io.hpp"

#include "reference/ratings.hpp"
#include "support/program.hpp"
#include "support/same_model.hpp"

namespace tare::test {
namespace {

class FitAtScale : public ProgramTest {
 protected:
  // Ratings from 1 to 5, with times, and with weights.
  void write_logs(int users, int items) {
    for (const auto& [name, density] : {std::pair{"train.csv", 0.7}, {"recent.csv", 0.2}}) {
      RatingLog log = reference::planted_log(users, items, density, 0.2, density > 0.5 ? 1 : 2);
      for (std::int64_t row = 0; row < log.size(); ++row) {
        log.values[row] = std::clamp(std::round(log.values[row]), 1.0F, 5.0F);
        log.times.push_back(1'600'000'000 + row * 7919 % 400 * 86'400);
      }
      write_ratings(folder / name, log);
      if (density > 0.5) write_column(folder / "w.csv", "weight", reference::cyclic_weights(log));
    }
  }

  std::vector<float> factors(std::string_view name) const {
    return FactorModel::load(folder / name).item_factors().values.to_vector();
  }

  void expect_near(std::string_view name, std::string_view expected_name) const {
    const std::vector<float> expected = factors(expected_name);
    EXPECT_TRUE(all_near(factors(name), {expected.begin(), expected.end()}, 1e-3));
  }
};

TARE_ON_EVERY_DEVICE(FitAtScale);

TEST_P(FitAtScale, ProcessesWriteTheFilesOfOne) {
  TARE_SKIP_WITHOUT_MPI();
  write_logs(12, 9);
  const std::string fit =
      " train.csv --weights w.csv --validation recent.csv --rank 2 "
      "--iterations 2 --solver cg -o ";
  for (const auto& [model, count] : {std::pair{"fit mf", 2}, {"fit pu", 3}}) {
    processes = 1;
    const auto alone = run_json(model + fit + "one.tare");
    processes = count;
    const auto shared = run_json(model + fit + "several.tare");
    expect_same_model(folder / "several.tare", folder / "one.tare");
    for (const char* key : {"rows", "users", "options"}) EXPECT_EQ(shared[key], alone[key]);
  }
  const auto shared = run_json("recommend one.tare --all -k 3 -o several.csv");
  processes = 1;
  const auto alone = run_json("recommend one.tare --all -k 3 -o one.csv");
  EXPECT_EQ(folder.read("several.csv"), folder.read("one.csv"));
  for (const char* key : {"rows", "users"}) EXPECT_EQ(shared[key], alone[key]);
}

TEST_P(FitAtScale, AnEmptyShareChangesNothingAndABadLineStopsAll) {
  TARE_SKIP_WITHOUT_MPI();
  folder.write("two.csv", "user,item,rating\na,x,5\nb,y,1\n");
  run_json("fit mf two.csv --rank 1 --iterations 1 -o one.tare");
  processes = 3;
  run_json("fit mf two.csv --rank 1 --iterations 1 -o several.tare");
  expect_same_model(folder / "several.tare", folder / "one.tare");
  write_logs(12, 9);
  const std::string rows = folder.read("train.csv");
  folder.write("bad.csv", rows + "u1,i1,four,1600000000\n");
  EXPECT_TRUE(refuses("fit mf bad.csv -o m.tare",
                      fmt::format("bad.csv, line {}", std::ranges::count(rows, '\n') + 1)));
  folder.write("negative.csv", rows + "u1,i1,-3,1600000000\n");
  EXPECT_TRUE(refuses("fit pu negative.csv -o m.tare",
                      fmt::format("row {} is -3", std::ranges::count(rows, '\n'))));
}

TEST_P(FitAtScale, AKilledJobResumesOnOtherProcesses) {
  TARE_SKIP_WITHOUT_MPI();
  if (GetParam().device != Device::cpu) GTEST_SKIP() << "the device makes no difference";
  write_logs(12, 9);
  const std::string fit = "fit mf train.csv --rank 2 --solver cg --device cpu ";
  // Each process notes its id. The job could not end by itself, and loses its last process.
  processes = 2;
  std::string launch = program();
  launch.insert(launch.rfind(" '"), R"( sh -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec "$@"' sh)");
  const std::string script = fmt::format(
      "cd '{}'; {} {} --iterations 2000000000 --checkpoint c -o never.tare >/dev/null 2>&1 & "
      "until [ -e c ] || ! kill -0 $!; do sleep 0.01; done; kill -KILL $(cat pid1); wait $!",
      folder.path().string(), launch, fit);
  EXPECT_NE(std::system(script.c_str()), 0);  // NOLINT(bugprone-command-processor)
  EXPECT_FALSE(std::filesystem::exists(folder / "never.tare"));

  processes = 1;
  const std::string refusal = run(fit + "--iterations 1 --checkpoint c -o m.tare").err;
  const int done = std::stoi(refusal.substr(refusal.find("run with ") + 9));
  const std::string longer = fmt::format("{} --iterations {} ", fit, done + 2);
  run_json(longer + "-o unbroken.tare");
  processes = 3;
  EXPECT_EQ(run_json(longer + "--checkpoint c -o resumed.tare")["resumed_after"], done);
  // Over the many sweeps before the kill, rounding may turn the factors, but not their products.
  Context host({.device = Device::cpu});
  const RatingLog log = read_ratings(folder / "train.csv");
  expect_same_to_rounding(FactorModel::load(folder / "resumed.tare").predict(host, log).values,
                          FactorModel::load(folder / "unbroken.tare").predict(host, log).values);
}

TEST_P(FitAtScale, MatchesAndTrainsUnderALimitThatTheLogExceeds) {
  if (emulated()) GTEST_SKIP() << "the ratings must outweigh the factors";
  write_logs(400, 300);
  const std::string fit =
      "fit mf train.csv --weights w.csv --target recent.csv --lambda 100 --rank 2 --iterations 2 "
      "-o ";
  run_json(fit + "whole.tare");
  run_json(fit + "limited.tare --memory-limit 600K");
  expect_near("limited.tare", "whole.tare");
  EXPECT_TRUE(refuses("fit pu train.csv --memory-limit 100K -o m.tare", "needs at least", 1));
  TARE_SKIP_WITHOUT_MPI();
  processes = 2;
  run_json(fit + "shared.tare --memory-limit 600K");
  expect_near("shared.tare", "whole.tare");
}

}  // namespace
}  // namespace tare::test
