#include <fmt/core.h>

#include "tare/io.hpp"

#include "reference/ratings.hpp"
#include "support/program.hpp"

namespace tare::test {
namespace {

// The library's tests take the search through the emulator.
class AdaptCommands : public ProgramTest {
 protected:
  void SetUp() override {
    ProgramTest::SetUp();
    if (IsSkipped()) return;
    if (TARE_EMULATED || emulated()) GTEST_SKIP() << "too slow under sanitizers";
    write_ratings(folder / "all.csv", reference::drifting_log(60, 30, 24, 4));
    run_json("split all.csv train.csv recent.csv --latest 2");
  }

  double rmse(const std::string& model) {
    return run_json("evaluate " + model + " recent.csv")["rmse"];
  }

  const std::string small = " --rank 2 --iterations 3 --l2 0.5 ";
  const std::string fit = "fit mf train.csv" + small;
};
TARE_ON_EVERY_DEVICE(AdaptCommands);

TEST_P(AdaptCommands, FitReportsItsChoiceAsFlagsThatRepeatIt) {
  EXPECT_FALSE(run_json(fit + "-o plain.tare").contains("weighting"));
  const auto report = run_json(fit + "--adapt next -o adapted.tare");
  EXPECT_EQ(report["verdict"], "helps");
  EXPECT_GT(report["gain"].get<double>(), 2 * report["standard_error"].get<double>());
  EXPECT_LT(rmse("adapted.tare"), 0.85 * rmse("plain.tare"));
  run_json(fit + "-o again.tare " + report["weighting"].get<std::string>());
  EXPECT_EQ(folder.read("again.tare"), folder.read("adapted.tare"));
  // A target this small leaves the choice to the log's own rows.
  EXPECT_EQ(run_json(fit + "--target recent.csv -o target.tare")["verdict"], "helps");

  const std::string warm = fit + "--warm-start adapted.tare -o warm.tare";
  EXPECT_EQ(run_json(warm)["weighting"], report["weighting"]);
  EXPECT_FALSE(run_json(warm + " --adapt none").contains("weighting"));
}

TEST_P(AdaptCommands, AHistorysOrderCounts) {
  run_json(fit + "--user-half-life 1 -o m.tare");
  const auto best = [&](const std::string& history) {
    return run_json("recommend m.tare -k 1 --history " + history)["items"][0]["score"];
  };
  EXPECT_GT(best("1:1,2:1,3:5,4:5").get<double>(), best("3:5,4:5,1:1,2:1").get<double>());
}

TEST_P(AdaptCommands, TheGainSurvivesAFile) {
  run_json(fit + "-o plain.tare");
  for (const std::string& command :
       {std::string("weigh train.csv recent.csv"), std::string("weigh train.csv --adapt next"),
        "validate train.csv recent.csv --repeats 1 --strengths 1 --plot p.svg" + small}) {
    const auto report = run_json(command + " -o w.csv");
    EXPECT_EQ(report["verdict"], "helps") << command;
    EXPECT_TRUE(folder.read("w.csv").starts_with("weight,user_weight,item_weight\n"));
    run_json(fit + "--weights w.csv -o filed.tare");
    EXPECT_LT(rmse("filed.tare"), 0.85 * rmse("plain.tare")) << command;
    const std::string flags = report[report.contains("best") ? "best" : "weighting"];
    run_json(fmt::format("weigh train.csv recent.csv -o again.csv {}", flags));
    run_json(fit + "--weights again.csv -o again.tare");
    EXPECT_NEAR(rmse("again.tare"), rmse("filed.tare"), 1e-5) << flags;
  }
  EXPECT_TRUE(contains(folder.read("p.svg"), "decay place at user_half_life 4"));
  EXPECT_TRUE(contains(run("fit fm train.csv --weights w.csv --iterations 1 -o fm.tare").err,
                       "uses only its column 'weight'"));
}

TEST_P(AdaptCommands, ValidateReportsOneFixedRule) {
  const std::string rule = " --user-half-life 4 --item-half-life 30";
  const auto report = run_json("validate train.csv recent.csv --repeats 1" + small + rule);
  ASSERT_EQ(report["candidates"].size(), 1);
  run_json(fit + "-o plain.tare");
  run_json(fit + "-o ruled.tare" + rule);
  EXPECT_NEAR(report["gain"], 1e4 * (1 - rmse("ruled.tare") / rmse("plain.tare")), 0.1);
}

TEST_P(AdaptCommands, DemoChoosesWithoutTheRatingsThatScoreIt) {
  const auto demo = run_json("demo train.csv recent.csv --repeats 1" + small);
  EXPECT_EQ(demo["weighting"], run_json(fit + "--adapt next -o m.tare")["weighting"]);
  EXPECT_NEAR(demo["rmse_weighted"], rmse("m.tare"), 1e-5);
  EXPECT_EQ(demo["verdict"], "helps");
}

TEST_P(AdaptCommands, ModelsWithoutSidesCheckTheirMatching) {
  for (const char* model : {"fm", "imc"}) {
    const std::string start = fmt::format("fit {} train.csv --rank 1 --iterations 2 ", model);
    run_json(start + "-o plain.tare");
    const auto report = run_json(start + "--target train.csv -o checked.tare");
    EXPECT_EQ(report["weighting"], "unweighted");
    EXPECT_EQ(folder.read("checked.tare"), folder.read("plain.tare"));
  }
}

TEST_P(AdaptCommands, RefuseWhatWouldBeIgnored) {
  folder.write("undated.csv", "user,item,rating\na,x,1\nb,y,2\n");
  EXPECT_TRUE(refuses("fit mf undated.csv --adapt next -o m.tare", "give as --target"));
  EXPECT_TRUE(refuses(fit + "--adapt next --user-half-life 2 -o m.tare", "--adapt would choose"));
  EXPECT_TRUE(refuses(fit + "--user-floor 0.2 -o m.tare", "needs --user-half-life"));
  EXPECT_TRUE(refuses(fit + "--adapt next --target recent.csv -o m.tare", "not both"));
  EXPECT_TRUE(refuses("weigh train.csv recent.csv --adapt next --lambda 3 -o w.csv", "--adapt"));
}

}  // namespace
}  // namespace tare::test
