#include <algorithm>

#include "tare/io.hpp"

#include "support/program.hpp"
#include "support/survey.hpp"

namespace tare::test {
namespace {

class EstimateCommandTest : public ProgramTest {
 protected:
  void SetUp() override {
    ProgramTest::SetUp();
    write_table(folder / "s.csv", small_survey());
    folder.write("m.csv", "column,level,share\ng,p,180\ng,q,180\ng,r,140\nx,mean,12\n");
  }

  const std::string design = " s.csv --base-weights w --strata s --cluster c --fpc N ";
};

TEST_P(EstimateCommandTest, WeighGivesTheSameFigures) {
  const std::string flags = design + "--margins m.csv --method hard --outcome y,z --by s";
  const auto report = run_json("estimate" + flags);
  const auto& y = report["estimates"][0];
  EXPECT_EQ(y["column"], "y");
  EXPECT_NEAR(y["total"], 19093.6683, 0.05);
  EXPECT_NEAR(y["total_standard_error"], 208.989678, 1e-3);
  EXPECT_NEAR(report["estimates"][1]["mean"], 37.5669047, 1e-4);
  EXPECT_NEAR(report["estimates"][1]["standard_error"], 0.50111655, 1e-5);
  EXPECT_EQ(report["estimates"][2]["group"], "a");
  const auto weighed = run_json("weigh" + flags + " -o w.csv");
  EXPECT_EQ(weighed["estimates"], report["estimates"]);
  EXPECT_EQ(weighed["outcome"], y);
  EXPECT_EQ(weighed["balance"].size(), 2);
}

TEST_P(EstimateCommandTest, WritesReplicatesWithTheirScales) {
  const auto report = run_json("estimate" + design +
                               "--margins m.csv --outcome z --replicates jackknife --id g -o r.csv "
                               "--scales scales.csv");
  EXPECT_NEAR(report["estimates"][0]["standard_error"], 0.543160531, 5e-5);
  EXPECT_TRUE(folder.read("r.csv").starts_with("g,weight,rep1,rep2,"));
  const Table weights = read_table(folder / "r.csv");
  EXPECT_EQ(weights.rows(), 60);
  EXPECT_EQ(std::ranges::count(weights.at("rep15").numbers, 0), 4);
  EXPECT_EQ(report["rscales"], read_table(folder / "scales.csv").at("rscale").numbers);
}

TEST_P(EstimateCommandTest, ReportsAnEffect) {
  const auto report = run_json(
      "estimate s.csv --treatment t --effect ate --outcome x --columns x --means --method hard");
  EXPECT_NEAR(report["effect"], 0, 1e-4);
  EXPECT_NEAR(report["standard_error"], 0, 1e-4);
  EXPECT_GT(report["estimates"][0]["effect_before"], 1);
}

TEST_P(EstimateCommandTest, RefusesWhatItWouldIgnore) {
  EXPECT_TRUE(refuses("estimate s.csv", "name the --outcome"));
  EXPECT_TRUE(refuses("estimate s.csv --outcome y --max-ratio 2", "--max-ratio does not apply"));
  EXPECT_TRUE(refuses("estimate s.csv --outcome y --scales a.csv", "needs --replicates"));
  EXPECT_TRUE(refuses("weigh s.csv --margins m.csv --cluster c -o w.csv", "needs --outcome"));
}

TARE_ON_EVERY_DEVICE(EstimateCommandTest);

}  // namespace
}  // namespace tare::test
