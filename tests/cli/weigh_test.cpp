// `tare weigh` with the matching methods, as a user runs it.

#include <cmath>
#include <numeric>
#include <tuple>

#include <fmt/core.h>

#include "tare/io.hpp"

#include "support/program.hpp"

namespace tare::test {
namespace {

class WeighTest : public ProgramTest {
 protected:
  void SetUp() override {
    ProgramTest::SetUp();
    folder.write("cells.csv", "id,a,b,w\n007,0,0,1\n7,0,1,1\nx,1,0,1\ny,1,1,1\n");
    folder.write("target.csv", "b,id,a,n\n0,1,0,1\n1,2,1,9\n");
    folder.write("log.csv",
                 "user,item,rating,time\nu,a,4,1000000000\nu,b,3,1000086400\n"
                 "u,c,5,1000172800\nv,a,2,1000172800\n");
    folder.write("recent.csv", "user,item,rating,time\nu,d,4,1000172800\nv,b,3,1000172800\n");
  }

  std::vector<float> weights() const { return read_weights(folder / "w.csv"); }

  // `case_id` and `n` are row ids. `visit_id` is distinct within each half of the rows only.
  void write_people(const std::string& name, int rows, double shift) const {
    std::string text = "case_id,n,visit_id,x,town,w,y\n";
    for (int row = 0; row < rows; ++row) {
      text += fmt::format("{},{},{},{:.3f},{},{},{}\n", 9999 - row, row + 1, row % (rows / 2),
                          std::sin(row) + shift * (row % 3), row % 7 < 3 + 9 * shift ? "a" : "b",
                          1 + row % 4, row % 11);
    }
    folder.write(name, text);
  }

  void write_log(const std::string& name, int rows, int first_day) const {
    std::string text = "user,item,rating,time\n";
    for (int row = 0; row < rows; ++row) {
      text += fmt::format("u{},i{},3,{}\n", row * row % 97, row * row % 61,
                          1000000000 + 86400 * (first_day + row * 13 % (90 - first_day)));
    }
    folder.write(name, text);
  }

  // Runs a job plainly, then on `count` processes with more flags. Both must write `w.csv`.
  void expect_the_same(const std::string& job, int count, const std::string& flags = "") {
    SCOPED_TRACE(job);
    processes = 1;
    const nlohmann::json expected = run_json(job).flatten();
    const Table plain = read_table(folder / "w.csv");
    std::filesystem::remove(folder / "w.csv");
    processes = count;
    nlohmann::json report = run_json(job + " " + flags);
    EXPECT_EQ(report.erase("bytes_sent") + report.erase("bytes_received"), count > 1 ? 2 : 0);
    report.erase("gpu_transport");
    const nlohmann::json found = report.flatten();
    const Table other = read_table(folder / "w.csv");
    for (const Column& column : plain.columns) {
      EXPECT_TRUE(all_near(other.at(column.name).numbers, column.numbers, 3e-6, 3e-6));
    }
    EXPECT_EQ(found.size(), expected.size());
    for (const auto& [key, value] : expected.items()) {
      if (key == "/seconds") continue;
      if (value.is_number_float()) {
        EXPECT_NEAR(found.at(key), value, 3e-6 * (1 + std::abs(value.get<double>()))) << key;
      } else {
        EXPECT_EQ(found.at(key), value) << key;
      }
    }
  }
};

TEST_P(WeighTest, MatchesTablesAndReportsTheBalance) {
  const Outcome outcome =
      run("weigh cells.csv target.csv --target-weights n --method hard -o w.csv --json");
  EXPECT_TRUE(contains(outcome.err, "weighing by a, b; leaving out the row ids in id"));
  EXPECT_TRUE(all_near(weights(), {0, .4, .4, 3.2}, 1e-5));
  const auto report = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(report["status"], "converged");
  EXPECT_EQ(report["rows"], 4);
  EXPECT_NEAR(report["effective_size"], 16 / 10.56, 1e-4);
  EXPECT_NEAR(report["max_weight"], 3.2, 1e-5);
  EXPECT_EQ(report["balance"][1]["column"], "b");
  EXPECT_NEAR(report["balance"][1]["before"], .4, 1e-6);
  EXPECT_NEAR(report["balance"][1]["after"], 0, 1e-5);
}

TEST_P(WeighTest, RakesToMarginsOrMeansAndCopiesIds) {
  folder.write("margins.csv", "column,level,share\na,0,10\na,1,90\nb,<1,0.1\nb,\"[1,2)\",0.9\n");
  run_json("weigh cells.csv --margins margins.csv --method rake --base-weights w --id id -o w.csv");
  EXPECT_TRUE(all_near(weights(), {.04, .36, .36, 3.24}, 1e-5));
  EXPECT_TRUE(folder.read("w.csv").starts_with("id,weight\n007,"));

  folder.write("means.csv", "column,level,share\na,mean,0.9\nb,mean,0.9\n");
  run_json("weigh cells.csv --margins means.csv --means --method hard -o w.csv");
  EXPECT_TRUE(all_near(weights(), {0, .4, .4, 3.2}, 1e-5));
}

TEST_P(WeighTest, MatchesLogsAndWeighsNewRowsByASavedModel) {
  const auto report = run_json("weigh log.csv recent.csv --method soft -o w.csv");
  EXPECT_EQ(report["balance"][0]["column"], "t");
  run_json("weigh log.csv recent.csv --coordinates us --lambda inf --save m.tare -o w.csv");
  EXPECT_TRUE(all_near(weights(), {2. / 3, 2. / 3, 2. / 3, 2}, 1e-5));
  run_json("weigh recent.csv --load m.tare --history log.csv -o w.csv");
  EXPECT_TRUE(all_near(weights(), {2. / 3, 2}, 1e-5));
  run_json("weigh log.csv --method recency --half-life 1 --raw -o w.csv");
  EXPECT_TRUE(all_near(weights(), {.25, .5, 1, 1}, 1e-7));
}

TEST_P(WeighTest, ASavedWeightingNeedsNoFlags) {
  folder.write("a.csv", "g\na\na\na\nb\n");
  folder.write("b.csv", "g\na\nb\nb\nb\n");
  for (const char* job : {"b.csv --method rake --clip-quantile 0.75 --save m.tare", "--load m.tare",
                          "--load m.tare --clip-quantile 0.75"}) {
    run_json(fmt::format("weigh a.csv {} --header -o w.csv", job));
    EXPECT_TRUE(all_near(weights(), {2. / 3, 2. / 3, 2. / 3, 2}, 1e-5)) << job;
  }
}

TEST_P(WeighTest, InfeasibleAndUnfinishedRunsExitWithThree) {
  const std::string hard = "weigh cells.csv target.csv --target-weights n --method hard -o w.csv ";
  EXPECT_TRUE(refuses(hard + "--max-weight 1.5", "cap of 1.5", 3));
  const Outcome unfinished = run(hard + "--max-passes 2 --json");
  EXPECT_EQ(unfinished.status, 3);
  EXPECT_EQ(nlohmann::json::parse(unfinished.out)["status"], "max_passes");
}

TEST_P(WeighTest, RefusesFlagsThatWouldBeIgnored) {
  const std::string both = "weigh cells.csv target.csv -o w.csv ";
  EXPECT_TRUE(refuses("weigh cells.csv -o w.csv", "either a TARGET file or --margins"));
  EXPECT_TRUE(refuses(both + "--half-life 3", "--half-life does not apply to --method soft"));
  EXPECT_TRUE(refuses(both + "--means --bins 5", "--bins does not apply to --means"));
  EXPECT_TRUE(refuses(both + "--time-unit 60", "--time-unit applies to the coordinates"));
  EXPECT_TRUE(refuses(both + "--base-weights n", "cells.csv: there is no column 'n'"));
  EXPECT_TRUE(refuses(both + "--edges a", "--edges"));
}

TEST_P(WeighTest, PairsWhatPandasWroteWithAPlainFile) {
  folder.write("pandas.csv", ",group,note\n0,1.0,a\n4,2.0,a\n7,2.0,b\n");
  folder.write("plain.csv", ",group\n0,1\n1,2\n");
  const auto done = run("weigh pandas.csv plain.csv --categorical group --method hard -o w.csv");
  EXPECT_TRUE(contains(done.err, "weighing by group; leaving out the row ids in 1"));
  EXPECT_TRUE(contains(done.err, "plain.csv has no column note"));
  EXPECT_TRUE(all_near(read_weights(folder / "w.csv"), {1.5, 0.75, 0.75}, 1e-5));
}

TEST_P(WeighTest, SeveralProcessesWriteWhatOneDoes) {
  TARE_SKIP_WITHOUT_MPI();
  write_people("from.csv", 400, 0);
  write_people("to.csv", 400, .2);
  expect_the_same(
      "weigh from.csv to.csv --base-weights w --target-weights w --outcome y --bins 5 -o w.csv", 3,
      "--plot p.svg --save m.tare");
  EXPECT_TRUE(contains(folder.read("p.svg"), "visit_id"));
  if (emulated()) return;
  expect_the_same("weigh to.csv --load m.tare --base-weights w --id case_id -o w.csv", 2);
  expect_the_same("weigh log.csv recent.csv --coordinates t,un,us -o w.csv", 3);
  folder.write("margins.csv", "column,level,share\ntown,a,1\ntown,b,1\nx,<0,2\nx,>=0,3\n");
  expect_the_same("weigh from.csv --margins margins.csv --method rake -o w.csv", 3);

  folder.write("bad.csv", folder.read("from.csv") + "1,401,0,0.5,a,-2,3\n");
  EXPECT_TRUE(refuses("weigh bad.csv to.csv --base-weights w -o new.csv", "bad.csv: row 401 has"));
  folder.write("bad.csv", folder.read("from.csv") + "1,401\n");
  EXPECT_TRUE(refuses("weigh bad.csv to.csv -o new.csv", "line 402"));
}

TEST_P(WeighTest, RowsFarBeyondTheMemoryLimitGetTheSameWeights) {
  write_people("from.csv", 3000, 0);
  write_people("to.csv", 300, .2);
  expect_the_same(
      "weigh from.csv to.csv --columns x,town --base-weights w --outcome y --clip-quantile 0.99 "
      "--bins 5 -o w.csv",
      1, "--memory-limit 8K");
  write_log("many.csv", 3000, 0);
  write_log("late.csv", 300, 60);
  expect_the_same("weigh many.csv late.csv --bins 5 -o w.csv", 1, "--memory-limit 8K");
}

// The effect of job training on 1978 earnings, by entropy balancing and by calibration.
TEST_P(WeighTest, BalancesLaLondesControls) {
  TARE_SKIP_WITHOUT_DATA();
  const std::filesystem::path controls = data_folder() / "lalonde/cps_controls.txt";
  const std::filesystem::path treated = data_folder() / "lalonde/nswre74_treated.txt";
  const std::vector<double> earned = read_table(treated).at("10").numbers;
  const std::vector<double> others = read_table(controls).at("10").numbers;
  for (const auto& [method, effect, size] :
       {std::tuple("rake", 1270.73, 417.68), std::tuple("hard", 1146.64, 526.86)}) {
    const auto report = run_json(
        fmt::format("weigh '{}' '{}' --means --columns 2,3,4,5,6,7,8,9 --method {} -o w.csv",
                    controls.string(), treated.string(), method));
    const std::vector<float> found = weights();
    const double difference =
        std::accumulate(earned.begin(), earned.end(), 0.0) / earned.size() -
        std::inner_product(others.begin(), others.end(), found.begin(), 0.0) / others.size();
    EXPECT_NEAR(difference, effect, 0.02);
    EXPECT_NEAR(report["effective_size"], size, 0.01);
  }
}

TARE_ON_EVERY_DEVICE(WeighTest);

}  // namespace
}  // namespace tare::test
