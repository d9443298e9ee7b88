#include <fmt/core.h>

#include "support/program.hpp"

namespace tare::test {
namespace {

class FmProgram : public ProgramTest {};
TARE_ON_EVERY_DEVICE(FmProgram);

TEST_P(FmProgram, LearnsExclusiveOrFromLibsvm) {
  folder.write("xor.svm", "0 1:1 3:1\n1 1:1 4:1\n1 2:1 3:1\n0 2:1 4:1\n");
  folder.write("w.csv", "weight\n50\n50\n50\n50\n");
  const auto fit = run_json(
      "fit fm xor.svm -o m.tare --rank 2 --l2 0.1 --iterations 8 --weights w.csv --validation "
      "xor.svm");
  EXPECT_EQ(fit["solver"], "als");
  EXPECT_EQ(fit["options"]["task"], "classification");
  const auto metrics = run_json("evaluate m.tare xor.svm");
  EXPECT_EQ(metrics["auc"], 1);
  EXPECT_EQ(metrics["log_loss"], fit["validation_error"]);

  folder.write("new.svm", "1:1 4:1 9:1\n");
  EXPECT_TRUE(contains(run("predict m.tare new.svm -o p.csv").err, "never saw, such as 9"));
  EXPECT_TRUE(contains(folder.read("p.csv"), "prediction\n0.9"));
  EXPECT_TRUE(refuses("fit fm new.svm -o n.tare", "new.svm has no labels"));
  EXPECT_TRUE(refuses("fit fm xor.svm -o n.tare --validation new.svm", "new.svm has no labels"));
  run_json("export m.tare -o out");
  EXPECT_EQ(folder.read("out/features.txt"), "1\n2\n3\n4\n");
  EXPECT_TRUE(refuses("recommend m.tare --user 1", "not trained on a log"));
  EXPECT_TRUE(refuses("fit fm xor.svm -o n.tare --item-features w.csv", "xor.svm is libsvm"));
  EXPECT_TRUE(refuses("fit fm xor.svm -o n.tare --target xor.svm", "--target needs a log"));
  folder.write("other.svm", "0 7:1\n1 8:1\n");
  EXPECT_TRUE(
      refuses("fit fm other.svm -o n.tare --rank 2 --warm-start m.tare", "shares no feature"));
}

TEST_P(FmProgram, ATablesColumnsGoByTheirNames) {
  folder.write("t.csv", "a,b,y\n2,0,1\n3,1,1\n0,2,0\n1,4,0\n");
  folder.write("swapped.csv", "y,b,a\n1,0,2\n1,1,3\n0,2,0\n0,4,1\n");
  folder.write("other.csv", "a,c,y\n2,0,1\n");
  const auto written = [&](const std::string& command, const std::string& table) {
    run_json(command + " " + table + " --label-column y -o out");
    return folder.read("out");
  };
  for (const std::string fit : {"fit pu-linear", "fit fm --rank 2 --iterations 2"}) {
    run_json(fit + " t.csv --label-column y -o m.tare");
    EXPECT_EQ(written("predict m.tare", "swapped.csv"), written("predict m.tare", "t.csv"));
    EXPECT_TRUE(refuses("predict m.tare other.csv --label-column y -o out", "lacks the column b"));
    run_json(fit + " swapped.csv --label-column y -o n.tare");
    const std::string test = " t.csv --label-column y";
    EXPECT_NEAR(run_json("evaluate m.tare" + test + " --against n.tare")["against"][0]["other"],
                run_json("evaluate n.tare" + test)["auc"], 1e-6);
  }
  const std::string warm = "fit fm --iterations 1 --warm-start m.tare";
  EXPECT_EQ(written(warm, "swapped.csv"), written(warm, "t.csv"));
  const std::string stop = "fit fm t.csv --label-column y --iterations 2 -o n.tare --validation ";
  EXPECT_EQ(run_json(stop + "swapped.csv")["validation_error"],
            run_json(stop + "t.csv")["validation_error"]);
  folder.write("more.csv", "id,b,a,y\nann,0,2,1\nbob,1,3,1\ncy,2,0,0\ndi,4,1,0\n");
  EXPECT_EQ(run_json(stop + "more.csv")["validation_error"],
            run_json(stop + "t.csv")["validation_error"]);
  EXPECT_TRUE(refuses(stop + "other.csv", "other.csv lacks the column b"));
}

TEST_P(FmProgram, RecommendsToANewUserFromATable) {
  std::string log = "user,item,rating\n";
  std::string users = "id,likes,age\n";
  for (int user = 0; user < 12; ++user) {
    const int cat = user % 2 == 0 ? 5 : 1;
    log += fmt::format("0{0},cat,{1}\n0{0},dog,{2}\n", user, cat, 6 - cat);
    users += fmt::format("0{},{},{}\n", user, cat == 5 ? "cats" : "dogs", user < 2 ? "" : "30");
  }
  folder.write("log.csv", log);
  folder.write("users.csv", users);
  folder.write("new.csv", "id,age,likes\nann,,dogs\nbob,30,cats\n");
  const auto fit =
      run_json("fit fm log.csv --user-features users.csv --rank 2 --iterations 12 -o m.tare");
  EXPECT_EQ(fit["solver"], "mcmc");
  EXPECT_EQ(fit["samples"], 10);
  EXPECT_TRUE(fit["warnings"].empty());
  const auto best =
      run_json("recommend m.tare --users ann,bob -k 1 --user-features new.csv")["items"];
  EXPECT_EQ(best[0]["id"], "dog");
  EXPECT_EQ(best[1]["id"], "cat");
  folder.write("test.csv", "user,item,rating\nann,dog,5\nbob,cat,5\n");
  const auto metrics = run_json("evaluate m.tare test.csv --user-features new.csv -k 1");
  EXPECT_LT(metrics["rmse"], 1.5);
  EXPECT_EQ(metrics["recall"], 1);

  folder.write("twice.csv", "id,likes\n00,cats\n00,dogs\n");
  EXPECT_TRUE(refuses("fit fm log.csv --user-features twice.csv -o n.tare",
                      "twice.csv: the id column 'id' has '00' in rows 1 and 2"));
  EXPECT_TRUE(refuses("predict m.tare test.csv --item-features new.csv -o p.csv",
                      "trained without item features"));
}

}  // namespace
}  // namespace tare::test
