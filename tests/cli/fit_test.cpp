#include <cmath>

#include "tare/io.hpp"

#include "reference/ratings.hpp"
#include "support/program.hpp"
#include "support/same_model.hpp"

namespace tare::test {
namespace {

class FitCommand : public ProgramTest {
 protected:
  FitCommand() {
    folder.write("train.csv", "user,item,rating\na,x,5\na,y,1\nb,x,4\nb,y,2\nc,x,3\n");
  }
};

TARE_ON_EVERY_DEVICE(FitCommand);

TEST_P(FitCommand, FitsPredictsAndEvaluates) {
  const auto fit = run_json("fit mf train.csv --rank 2 --iterations 3 --l2 0.1 -o m.tare");
  EXPECT_EQ(fit["solver"], "als");
  EXPECT_EQ(fit["iterations"], 3);
  EXPECT_EQ(fit["options"]["l2"], 0.1);
  EXPECT_GT(fit["objective"], 0);

  folder.write("pairs.csv", "item,user\ny,a\nnew,nobody\n");
  EXPECT_EQ(run_json("predict m.tare pairs.csv -o p.csv")["rows"], 2);
  const std::vector<double> predicted = read_table(folder / "p.csv").at("prediction").numbers;
  EXPECT_NEAR(predicted.at(0), 1, 0.2);
  EXPECT_EQ(predicted.at(1), 3);

  folder.write("test.csv", "a\ty\t2\nnobody\tnew\t5\n");
  const double miss = 2 - predicted[0];
  const auto errors = run_json("evaluate m.tare test.csv");
  EXPECT_NEAR(errors["rmse"], std::sqrt((miss * miss + 4) / 2), 1e-6);
  EXPECT_NEAR(errors["mae"], (miss + 2) / 2, 1e-6);
  folder.write("w.csv", "weight\n0\n1\n");
  EXPECT_NEAR(run_json("evaluate m.tare test.csv --weights w.csv")["rmse"], 2, 1e-6);
}

TEST_P(FitCommand, PredictsToARedirectedStandardOutput) {
  run_json("fit mf train.csv --rank 1 --iterations 1 -o m.tare");
  folder.write("pairs.csv", "user,item\nnobody,new\n");
  EXPECT_EQ(run("predict m.tare pairs.csv -o /dev/stdout").out, "prediction\n3\n");
}

TEST_P(FitCommand, WarnsOfSettingsThatChangeNothing) {
  const std::string fit = "fit mf train.csv --rank 1 --iterations 1 --rate 0.01 -o m.tare ";
  const std::string said =
      run(fit + "--solver als --cg-steps 9 --patience 1 --checkpoint-every 2").err;
  for (const std::string flag : {"--rate", "--cg-steps", "--patience", "--checkpoint-every"}) {
    EXPECT_TRUE(contains(said, flag + " has no effect"));
  }
  EXPECT_FALSE(contains(run(fit + "--solver sgd").err, "no effect"));
}

TEST_P(FitCommand, TakesWeights) {
  folder.write("w.csv", "weight\n1\n0\n1\n0\n0\n");
  run_json("fit mf train.csv --rank 1 --iterations 1 --weights w.csv -o m.tare");
  folder.write("pairs.csv", "user,item\nnobody,new\n");
  run_json("predict m.tare pairs.csv -o p.csv");
  EXPECT_EQ(folder.read("p.csv"), "prediction\n4.5\n");
}

TEST_P(FitCommand, RefusesBadInputAndLeavesNoOutput) {
  folder.write("bad.csv", "user,item,rating\na,x,5\nb,x,4\nb,y,four\n");
  folder.write("clicks.csv", "user,item\na,x\n");
  folder.write("short.csv", "weight\n1\n2\n");
  EXPECT_TRUE(refuses("fit mf bad.csv -o m.tare", "bad.csv, line 4"));
  EXPECT_TRUE(refuses("fit mf clicks.csv -o m.tare", "clicks.csv has no rating column"));
  EXPECT_TRUE(refuses("fit mf absent.csv -o m.tare", "absent.csv"));
  EXPECT_TRUE(refuses("fit mf train.csv --weights short.csv -o m.tare", "short.csv"));
  EXPECT_TRUE(refuses("fit mf train.csv --rank 0 -o m.tare", "rank is 0"));
  EXPECT_TRUE(refuses("fit mf train.csv -o nowhere/m.tare", "no folder"));
  EXPECT_TRUE(refuses("fit mf train.csv -o -", "name a file"));
  EXPECT_TRUE(refuses("fit mf train.csv -o ./train.csv", "both an input and an output"));
  EXPECT_TRUE(refuses("fit mf train.csv --memory-limit 100 -o m.tare", "memory limit", 1));
}

TEST_P(FitCommand, TunesAndPrintsFlagsThatGiveTheSameModel) {
  write_ratings(folder / "log.csv", reference::planted_log(8, 6, 0.9, 0.2));
  const std::string command = "fit mf log.csv --rank 2 --iterations 2 --bias-l2 2 --l2-exponent 0 ";
  const auto fit = run_json(command + "--tune -o tuned.tare");
  EXPECT_EQ(fit["options"]["bias_l2"], 2);
  EXPECT_TRUE(contains(fit["tuned"].get<std::string>(), "--l2 "));
  run_json(command + fit["tuned"].get<std::string>() + " -o again.tare");
  EXPECT_EQ(folder.read("again.tare"), folder.read("tuned.tare"));
}

TEST_P(FitCommand, PrintsItsDefaultsAsFlagsAndKeepsToATimeLimit) {
  const std::string command = "fit pu train.csv --rank 2 --iterations 2 ";
  const std::string flags = run_json(command + "-o first.tare")["chosen"];
  EXPECT_FALSE(run_json(command + flags + " -o again.tare").contains("chosen"));
  EXPECT_TRUE(bytes_without_rule_marks(FactorModel::load(folder / "again.tare")) ==
              bytes_without_rule_marks(FactorModel::load(folder / "first.tare")));
  EXPECT_EQ(run_json(command + "--time-limit 1e-9 -o m.tare")["iterations"], 1);
  EXPECT_TRUE(refuses(command + "--item-power -2 -o no.tare", "--item-power"));
}

TEST_P(FitCommand, ValidatesResumesAndStartsWarm) {
  folder.write("test.csv", "user,item,rating\nc,y,2\n");
  const std::string command = "fit svdpp train.csv --rank 2 --iterations 2 -o m.tare ";
  const auto fit = run_json(command + "--validation test.csv --checkpoint c");
  EXPECT_NEAR(fit["validation_error"], run_json("evaluate m.tare test.csv")["rmse"], 1e-6);
  EXPECT_EQ(run_json(command + "--validation test.csv --checkpoint c")["resumed_after"], 2);
  EXPECT_TRUE(refuses(command + "--checkpoint c", "other data"));
  EXPECT_LT(run_json(command + "--warm-start m.tare")["objective"], fit["objective"]);
  EXPECT_TRUE(refuses("fit pu train.csv --warm-start m.tare -o p.tare", "kind 'svdpp', not 'pu'"));
}

TEST_P(FitCommand, FitsClicksAndNamesDivergence) {
  folder.write("clicks.csv", "user,item\na,x\na,y\nb,x\n");
  const auto fit =
      run_json("fit pu clicks.csv --rank 2 --iterations 1 --solver cd --alpha 0.25 -o m.tare");
  EXPECT_EQ(fit["solver"], "cd");
  EXPECT_EQ(fit["options"]["alpha"], 0.25);
  EXPECT_EQ(fit["options"]["confidence"], "linear");
  EXPECT_TRUE(refuses("fit mf train.csv --solver sgd --rate 5000 -o d.tare", "rate 5000", 3));
}

TEST_P(FitCommand, RefusesADamagedModel) {
  run_json("fit mf train.csv --rank 1 --iterations 1 -o m.tare");
  std::string bytes = folder.read("m.tare");
  bytes[bytes.size() / 2] ^= 1;
  folder.write("m.tare", bytes);
  EXPECT_TRUE(refuses("predict m.tare train.csv -o p.csv", "m.tare is damaged"));
  EXPECT_TRUE(refuses("evaluate train.csv train.csv", "train.csv is not a Tare model"));
}

}  // namespace
}  // namespace tare::test
