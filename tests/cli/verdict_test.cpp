#include <cmath>
#include <random>

#include <fmt/core.h>

#include "tare/io.hpp"

#include "reference/ratings.hpp"
#include "support/program.hpp"

namespace tare::test {
namespace {

// y = x^2, and whether that is over 1: a line fits neither.
std::string curved_table(int rows, double shift) {
  std::mt19937 random(rows);
  std::normal_distribution<double> normal(shift);
  std::string text = "x,y,big\n";
  for (int row = 0; row < rows; ++row) {
    const double x = normal(random);
    text += fmt::format("{},{},{}\n", x, x * x, x * x > 1 ? "yes" : "no");
  }
  return text;
}

class VerdictCommands : public ProgramTest {
 protected:
  VerdictCommands() {
    RatingLog log = reference::planted_log(10, 8, 0.8, 0.3);
    for (int row = 0; row < log.size(); ++row)
      log.times.push_back(1'000'000'000 + row * 37 % 50 * 86400);
    write_ratings(folder / "all.csv", log);
    folder.write("source.csv", curved_table(201, 0));
    folder.write("target.csv", curved_table(200, 1));
  }

  void split() { run_json("split all.csv train.csv recent.csv --latest 2"); }

  const std::string small_model = " --rank 2 --iterations 2 --solver cg ";
};

TARE_ON_EVERY_DEVICE(VerdictCommands);

TEST_P(VerdictCommands, ModelsWithFeaturesTakeATargetToo) {
  split();
  run_json("weigh train.csv recent.csv --bins 3 -o w.csv");
  for (const char* model : {"fm", "imc"}) {
    const std::string fit = fmt::format("fit {} train.csv --rank 1 --iterations 1 ", model);
    run_json(fit + "--target recent.csv --bins 3 -o matched.tare");
    run_json(fit + "--weights w.csv -o weighted.tare");
    EXPECT_EQ(folder.read("matched.tare"), folder.read("weighted.tare"));
  }
}

TEST_P(VerdictCommands, DemoAgreesWithItsSteps) {
  split();
  const auto demo = run_json("demo train.csv recent.csv --repeats 1 --bins 3" + small_model);
  run_json("fit mf train.csv -o plain.tare" + small_model);
  run_json("fit mf train.csv --target recent.csv --bins 3 -o matched.tare" + small_model);
  run_json("weigh train.csv recent.csv --bins 3 -o w.csv");
  run_json("fit mf train.csv --weights w.csv -o weighted.tare" + small_model);
  EXPECT_EQ(folder.read("matched.tare"), folder.read("weighted.tare"));
  EXPECT_NEAR(demo["rmse_unweighted"], run_json("evaluate plain.tare recent.csv")["rmse"], 1e-5);
  EXPECT_NEAR(demo["rmse_weighted"], run_json("evaluate weighted.tare recent.csv")["rmse"], 1e-5);
  EXPECT_NE(demo["rmse_weighted"], demo["rmse_unweighted"]);
  EXPECT_EQ(demo["verdict"], "cannot tell");
  EXPECT_TRUE(refuses("demo train.csv", "both TRAIN and RECENT"));
  EXPECT_TRUE(refuses("fit mf train.csv --lambda 5 -o m.tare", "needs --target"));
}

TEST_P(VerdictCommands, DemoRunsOnAGeneratedLog) {
  if (TARE_EMULATED) GTEST_SKIP() << "too slow under sanitizers";
  const auto demo = run_json("demo");
  // The ratings' noise, with their rounding to stars, has a standard deviation near 0.65.
  EXPECT_GT(demo["rmse_unweighted"], 0.6);
  EXPECT_LT(demo["rmse_unweighted"], 0.85);
  EXPECT_EQ(demo["verdict"], "helps");
}

TEST_P(VerdictCommands, ValidateNamesFlagsThatReproduceItsWeights) {
  for (const std::string method : {"--strengths 10,100", "--method logistic --powers 0.5,1",
                                   "--method rake --means", "--means --lambda 30"}) {
    const auto result = run_json(
        "validate source.csv target.csv --label y --features x --columns x -o best.csv " + method);
    EXPECT_EQ(result["verdict"], "helps");
    EXPECT_EQ(result["candidates"].size(), method.find("--means") == std::string::npos ? 2 : 1);
    run_json("weigh source.csv target.csv -o again.csv " + result["best"].get<std::string>());
    const std::vector<float> again = read_weights(folder / "again.csv");
    EXPECT_TRUE(all_near(read_weights(folder / "best.csv"), {again.begin(), again.end()}, 1e-5));
  }
}

TEST_P(VerdictCommands, ValidateTrainsWithGraphsAndTuningAsFitDoes) {
  if (TARE_EMULATED) GTEST_SKIP() << "too slow under sanitizers";
  split();
  const Ids users = read_ratings(folder / "train.csv").user_ids;
  folder.write("friends.csv", fmt::format("from,to\n{},{}\n", users.name(0), users.name(1)));
  const std::string model = small_model + "--l2 0.5 ";
  const auto rmse = [&](const std::string& flags) {
    run_json("fit mf train.csv -o m.tare" + model + flags);
    return run_json("evaluate m.tare recent.csv")["rmse"].get<double>();
  };
  for (const std::string flags : {"--user-graph friends.csv --graph-strength 50", "--tune"}) {
    const auto result = run_json(
        fmt::format("validate train.csv recent.csv --lambda 100 --repeats 1{}{}", model, flags));
    EXPECT_NEAR(result["unweighted_error"], rmse(flags), 1e-5) << flags;
    EXPECT_GT(std::abs(rmse(flags) - rmse("")), 1e-4) << flags;
  }
}

TEST_P(VerdictCommands, ValidateTakesEveryLearner) {
  split();
  const std::string fixed = " --lambda 100 --repeats 1 ";
  for (const std::string learner : {"mf", "svdpp", "pu"}) {
    const auto result = run_json(
        fmt::format("validate train.csv recent.csv --learner {}{}{}", learner, fixed, small_model));
    EXPECT_EQ(result["learner"], learner);
    EXPECT_EQ(result["scored_rows"], 20);
    run_json("fit " + learner + " train.csv -o m.tare" + small_model);
    const auto errors = run_json("evaluate m.tare recent.csv");
    EXPECT_NEAR(result["unweighted_error"],
                learner == "pu" ? 1 - errors["ndcg"].get<double>() : errors["rmse"].get<double>(),
                1e-5);
  }
  const auto table =
      run_json("validate source.csv target.csv --label big --features x --columns x" + fixed);
  EXPECT_EQ(table["learner"], "logistic");
  EXPECT_EQ(table["verdict"], "helps");
}

TEST_P(VerdictCommands, ValidateCopiesIdsAndWarnsOfWeighingByTheLabel) {
  const Outcome outcome =
      run("validate source.csv target.csv --label y --columns y --lambda 10 --id big -o w.csv");
  EXPECT_TRUE(contains(outcome.err, "the weights see the target's labels"));
  EXPECT_TRUE(folder.read("w.csv").starts_with("big,weight\n"));
}

TEST_P(VerdictCommands, ValidateCapsDecayByAge) {
  split();
  const auto result = run_json(
      "validate train.csv recent.csv --method recency --half-life 10 --max-weight 1.1 --repeats 1" +
      small_model);
  // Weights of mean 1 under a cap have a mean square of at most the cap.
  const auto rows = static_cast<double>(read_ratings(folder / "train.csv").size());
  EXPECT_GE(result["candidates"][0]["effective_size"].get<double>(), rows / 1.1);
}

TEST_P(VerdictCommands, ValidateRefusesWhatItCannotDo) {
  const std::string start = "validate source.csv target.csv ";
  EXPECT_TRUE(refuses(start, "give --label"));
  EXPECT_TRUE(refuses(start + "--label price", "no column 'price'"));
  EXPECT_TRUE(refuses(start + "--label big --learner ridge", "'big' is text"));
  EXPECT_TRUE(refuses(start + "--label y --learner logistic", "two values"));
  EXPECT_TRUE(refuses(start + "--label y --sigma 1", "--sigma does not apply"));
  EXPECT_TRUE(
      refuses(start + "--label y --time-unit 60", "--time-unit applies to the coordinates"));
}

}  // namespace
}  // namespace tare::test
