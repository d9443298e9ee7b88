#include "support/program.hpp"

#include <chrono>

namespace tare::test {
namespace {

using Program = ProgramTest;
TARE_ON_EVERY_DEVICE(Program);

TEST_P(Program, ListsDevices) {
  const auto result = run_json("devices");
  EXPECT_EQ(result["devices"][0]["name"], "cpu");
  EXPECT_GE(result["devices"].size(), 2);
  EXPECT_EQ(result["device"], context().device_name());
  EXPECT_TRUE(contains(run("devices").out, "description"));
}

TEST_P(Program, ReportsTheSecondsThatItRan) {
  const auto start = std::chrono::steady_clock::now();
  const double seconds = run_json("devices")["seconds"];
  EXPECT_GT(seconds, 0);
  EXPECT_LT(std::chrono::duration<double>(seconds), std::chrono::steady_clock::now() - start);
}

TEST_P(Program, NamesTheCommandNearestToAMisspeltOne) {
  EXPECT_TRUE(refuses("recomend m.tare --user 1",
                      "no such command: 'recomend'. The nearest is 'recommend'"));
  EXPECT_TRUE(refuses("fit svdp a.csv", "The nearest is 'svdpp'"));
  EXPECT_TRUE(refuses("fit forest a.csv", "There are mf, svdpp"));
}

TEST_P(Program, WritesAllItsFilesOrNone) {
  folder.write("s.csv", "g,x\na,1\na,2\na,3\nb,4\n");
  folder.write("t.csv", "g,x\na,1\nb,2\nb,3\nb,4\n");
  folder.write("w.csv", "old");
  const std::string weigh = "weigh s.csv t.csv --columns g --method rake ";
  EXPECT_TRUE(refuses(weigh + "-o w.csv --save /dev/full", "cannot write /dev/full", 1));
  EXPECT_TRUE(refuses(weigh + "-o w.csv --plot /dev/full", "cannot write /dev/full", 1));
  EXPECT_EQ(folder.read("w.csv"), "old");

  ASSERT_EQ(run(weigh + "-o w.csv").status, 0);
  const Outcome piped = run(weigh + "-o /dev/stdout");
  EXPECT_EQ(piped.out, folder.read("w.csv"));
  EXPECT_TRUE(contains(piped.err, "rake"));
}

TEST_P(Program, SaysHowManyCellsItMarkedForSpreadsheets) {
  folder.write("log.csv", "user,item,rating,time\n-abc,x,1,1\n-abc,@name,2,2\n-abc,y,3,3\n");
  const Outcome split = run("split log.csv a.csv b.csv --latest 1");
  EXPECT_TRUE(contains(split.err, "a.csv: 3 cells start with"));
  EXPECT_TRUE(contains(split.err, "b.csv: 1 cell starts with"));

  folder.write("plays.csv", "user,item\nann,x\nbob,x\nbob,@name\n");
  ASSERT_EQ(run("fit pu plays.csv --rank 2 --iterations 1 -o m.tare").status, 0);
  EXPECT_TRUE(contains(run("recommend m.tare --all -o c.csv").err, "c.csv: 1 cell starts with"));
}

TEST_P(Program, RefusesBadCommonFlags) {
  EXPECT_TRUE(refuses("devices --device tpu", "'tpu' is not auto, cpu, cuda or cuda:N"));
  EXPECT_TRUE(refuses("devices --threads many", "--threads: 'many' is not a whole number"));
  EXPECT_TRUE(refuses("devices --memory-limit 3X", "not a size"));
  EXPECT_TRUE(refuses("devices --colour", "--colour"));
  EXPECT_TRUE(refuses("devices --device cuda:99", "CUDA is unusable", 1));
  EXPECT_EQ(run("devices --memory-limit 1.5GiB").status, 0);
}

}  // namespace
}  // namespace tare::test
