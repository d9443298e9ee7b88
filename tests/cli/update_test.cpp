#include "support/program.hpp"

namespace tare::test {
namespace {

class DailyCommands : public ProgramTest {
 protected:
  DailyCommands() {
    folder.write("old.csv", "user,item,rating\na,1,5\na,2,1\nb,1,4\nb,3,2\nc,2,5\nc,3,4\n");
    folder.write("new.csv", "user,item,rating\na,3,2\nd,4,5\n");
  }
};

TARE_ON_EVERY_DEVICE(DailyCommands);

TEST_P(DailyCommands, AWarmStartOverTheOldModelLosesNothing) {
  const auto first =
      run_json("fit pu old.csv --rank 2 --iterations 2 --alpha 0.002 --l2 0.02 --seed 4 -o m.tare");
  auto inherited = run_json("fit pu new.csv --warm-start m.tare -o m.tare")["options"];
  inherited.erase("drop_absent");
  EXPECT_EQ(inherited, first["options"]);
  EXPECT_EQ(run_json("recommend m.tare --user c")["items"].size(), 2);
  EXPECT_EQ(run_json("fit pu new.csv --warm-start m.tare --seed 0 -o n.tare")["options"]["seed"],
            0);
  EXPECT_TRUE(refuses("fit pu new.csv --warm-start m.tare --rank 64 -o o.tare", "has rank 2"));
  EXPECT_TRUE(contains(run("fit pu new.csv --warm-start m.tare --drop-absent -o n.tare").err,
                       "2 of the warm start's 4 users"));
}

TEST_P(DailyCommands, UpdateAddsUsersAndItemsWithTheirFeatures) {
  folder.write("films.csv", "film,genres,year\n1,Action|War,1990\n2,Drama,2000\n3,War,2010\n");
  folder.write("more.csv", "film,genres\n4,Drama|War\n");
  for (const std::string kind : {"imc", "fm"}) {
    run_json("fit " + kind +
             " old.csv --item-features films.csv --item-columns genres --rank 1 --iterations 2 -o "
             "m.tare");
    const auto report = run_json("update m.tare new.csv --item-features more.csv -o m.tare");
    EXPECT_EQ(report["new_users"], 1);
    EXPECT_EQ(report["new_items"], 1);
    EXPECT_TRUE(report["warnings"].empty()) << report["warnings"];
    EXPECT_EQ(run_json("recommend m.tare --user a")["items"][0]["id"], "4");
    run_json("fit " + kind + " old.csv --warm-start m.tare --item-features more.csv -o n.tare");
    EXPECT_EQ(run_json("recommend n.tare --user d")["items"].size(), 3);
    // Yesterday's flags keep yesterday's encoding, whatever levels today's table has.
    run_json(
        "fit " + kind +
        " old.csv --warm-start m.tare --item-features more.csv --item-columns genres -o o.tare");
    EXPECT_EQ(run_json("recommend o.tare --user d")["items"],
              run_json("recommend n.tare --user d")["items"]);
  }
}

TEST_P(DailyCommands, UpdateSaysWhatItCannotDo) {
  run_json("fit mf old.csv --rank 1 --iterations 1 -o m.tare");
  folder.write("clicks.csv", "user,item\na,3\n");
  EXPECT_TRUE(refuses("update m.tare clicks.csv -o n.tare", "no rating column"));
  folder.write("rows.svm", "1 1:1\n0 2:1\n");
  run_json("fit pu-linear rows.svm -o linear.tare");
  EXPECT_TRUE(refuses("update linear.tare new.csv -o n.tare", "fit it again"));
}

TEST_P(DailyCommands, ADayWithNoRowsGivesTheSameModel) {
  folder.write("header.csv", "user,item,rating\n");
  folder.write("nothing.csv", "");
  for (const std::string kind : {"mf", "fm"}) {
    run_json("fit " + kind + " old.csv --rank 1 --iterations 2 -o m.tare");
    for (const std::string day : {"header.csv", "nothing.csv"}) {
      EXPECT_EQ(run_json("update m.tare " + day + " -o n.tare")["iterations"], 0);
      EXPECT_EQ(folder.read("n.tare"), folder.read("m.tare"));
    }
  }
  EXPECT_TRUE(refuses("fit mf header.csv -o o.tare", "no rows"));

  folder.write("films.csv", "film,genre\n1,War\n2,Drama\n3,War\n");
  folder.write("more.csv", "film,genre\n4,Drama\n");
  run_json("fit imc old.csv --item-features films.csv --rank 1 --iterations 2 -o m.tare");
  run_json("update m.tare header.csv --item-features more.csv -o m.tare");
  EXPECT_EQ(run_json("recommend m.tare --user a")["items"].size(), 2);
}

TEST_P(DailyCommands, DefaultsFollowTheLogAndGivenSettingsStay) {
  folder.write("all.csv", folder.read("old.csv") + "a,3,2\nd,4,5\n");
  const std::string flags = " --rank 1 --iterations 1 --l2-exponent 0.5 -o ";
  const auto first = run_json("fit pu old.csv" + flags + "m.tare")["options"];
  const auto afresh = run_json("fit pu all.csv" + flags + "n.tare")["options"];
  run_json("update m.tare new.csv -o m.tare");
  const std::string stored = folder.read("m.tare");
  const auto warm = run_json("fit pu all.csv --warm-start m.tare -o m.tare")["options"];
  for (const std::string name : {"alpha", "l2"}) {
    EXPECT_NE(first[name], afresh[name]);
    EXPECT_EQ(warm[name], afresh[name]);
    EXPECT_TRUE(contains(stored, name + "=" + afresh[name].dump() + "\n"));
  }
  EXPECT_EQ(warm["l2_exponent"], 0.5);
}

}  // namespace
}  // namespace tare::test
