// The ratio methods of `tare weigh`, and what follows every method.

#include <cmath>

#include "tare/io.hpp"

#include "support/program.hpp"

namespace tare::test {
namespace {

class WeighRatios : public ProgramTest {
 protected:
  WeighRatios() {
    folder.write("x.csv", "x,y\n0,10\n1,20\n2,30\n3,40\n");
    folder.write("z.csv", "x\n1\n2.5\n3\n");
  }

  std::vector<float> weights() const { return read_weights(folder / "w.csv"); }
};
TARE_ON_EVERY_DEVICE(WeighRatios);

TEST_P(WeighRatios, EveryMethodImprovesTheBalance) {
  for (const std::string method :
       {"kde", "logistic", "kmm", "kliep", "lsif", "ulsif --sigma 1 --lambda .1",
        "rulsif --sigma 1 --lambda .1", "discrepancy --tolerance .1"}) {
    SCOPED_TRACE(method);
    const auto report = run_json("weigh x.csv z.csv -o w.csv --method " + method);
    EXPECT_EQ(report["status"], "converged");
    EXPECT_EQ(report["quantiles"]["100%"], report["max_weight"]);
    const auto& x = report["balance"][0];
    EXPECT_LT(std::abs(x["smd_after"].get<double>()), std::abs(x["smd_before"].get<double>()));
  }
}

// The target's 3 rows and the source's 4 leave some of the 3 processes little or nothing.
TEST_P(WeighRatios, SeveralProcessesWriteWhatOneDoes) {
  TARE_SKIP_WITHOUT_MPI();
  for (const std::string method : {"kmm", "ulsif --sigma 1 --save ratio.tare"}) {
    const std::string job = "weigh x.csv z.csv -o w.csv --method " + method;
    processes = 1;
    run_json(job);
    const std::vector<float> expected = weights();
    std::filesystem::remove(folder / "w.csv");
    processes = 3;
    EXPECT_EQ(run_json(job)["rows"], 4);
    EXPECT_TRUE(all_near(weights(), {expected.begin(), expected.end()}, 1e-5)) << method;
  }
}

TEST_P(WeighRatios, FlagsReachTheMethodAndASavedRatioWeighsNewRows) {
  run_json(
      "weigh x.csv z.csv -o w.csv --method lsif --sigma 1 --lambda .1 --raw --no-standardize "
      "--save ratio.tare");
  EXPECT_TRUE(all_near(weights(), {.177072, .522435, 1.175857, 1.504579}, 1e-5));
  folder.write("new.csv", "a,x\n2,3\n1,0\n");
  run_json("weigh new.csv --load ratio.tare -o w.csv --base-weights a --max-weight 3");
  EXPECT_TRUE(all_near(weights(), {3, .177072}, 1e-5));
}

TEST_P(WeighRatios, AdjustsReportsAnOutcomeAndPlots) {
  const auto flat = run_json(
      "weigh x.csv z.csv -o w.csv --flatten 0 --outcome y --target-kind population --plot p.svg");
  EXPECT_NEAR(flat["outcome"]["mean"], 25, 1e-6);
  EXPECT_NEAR(flat["outcome"]["standard_error"], std::sqrt(500.0 / 3 / 4), 1e-6);
  EXPECT_EQ(flat["balance"][0]["before"], flat["balance"][0]["after"]);
  EXPECT_TRUE(contains(folder.read("p.svg"), "x.csv weighted to z.csv"));
  const auto capped = run_json("weigh x.csv z.csv -o w.csv --method logistic --max-weight 1.25");
  EXPECT_NEAR(capped["max_weight"], 1.25, 1e-6);
}

TEST_P(WeighRatios, WeighsALogByItsCoordinates) {
  folder.write("log.csv", "user,item,rating\na,1,3\na,2,4\na,3,5\nb,1,2\n");
  folder.write("recent.csv", "user,item,rating\nb,2,3\nb,3,3\na,4,1\n");
  const auto report =
      run_json("weigh log.csv recent.csv -o w.csv --method logistic --coordinates us --plot p.svg");
  EXPECT_LT(report["balance"][0]["after"], .01);
  EXPECT_TRUE(all_near(weights(), {4.0 / 9, 4.0 / 9, 4.0 / 9, 8.0 / 3}, .03));
}

TEST_P(WeighRatios, RefusesWhatAMethodCannotDo) {
  const std::string start = "weigh x.csv z.csv -o w.csv ";
  EXPECT_TRUE(refuses(start + "--sigma 1", "--sigma does not apply"));
  EXPECT_TRUE(refuses(start + "--method logistic --sigma 1", "logistic does not take --sigma"));
  EXPECT_TRUE(refuses(start + "--method kde --bins 5", "--bins does not apply"));
  EXPECT_TRUE(refuses(start + "--method kmm --save m.tare", "cannot weigh new rows"));
  EXPECT_TRUE(refuses(start + "--method kmm --max-weight .5", "raise --max-weight", 3));
  EXPECT_TRUE(refuses(start + "--outcome nothing", "no column 'nothing'"));
  EXPECT_TRUE(refuses("weigh x.csv -o w.csv --method kde", "needs a TARGET"));
}

}  // namespace
}  // namespace tare::test
