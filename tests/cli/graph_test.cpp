#include "tare/io.hpp"

#include "support/program.hpp"

namespace tare::test {
namespace {

using GraphCommand = ProgramTest;
TARE_ON_EVERY_DEVICE(GraphCommand);

TEST_P(GraphCommand, BuildsAGraphThatFitTrainsOn) {
  folder.write("people.csv", "user,age\nann,0\nbob,1\ncat,9\ndan,10\n");
  EXPECT_EQ(
      run_json("graph people.csv --neighbors 1 --gamma 0.1 --no-standardize -o edges.csv")["edges"],
      4);
  EXPECT_TRUE(contains(folder.read("edges.csv"), "source,target,weight\nann,bob,0.90483"));
  EXPECT_TRUE(refuses("graph people.csv --neighbors 1 --threshold 0.5 -o e.csv", "not both"));
  EXPECT_TRUE(contains(run("graph people.csv --threshold 1 -o e.csv").err,
                       "4 of the 4 rows, such as 'ann'"));

  folder.write("train.csv", "user,item,rating\nann,x,5\nann,y,1\ncat,x,1\ncat,y,5\n");
  const auto fit = run_json(
      "fit mf train.csv --rank 1 --iterations 6 --l2 0.1 --user-graph edges.csv -o m.tare");
  EXPECT_EQ(fit["options"]["graph_strength"], 2);
  folder.write("pairs.csv", "user,item\nbob,x\ndan,x\n");
  run_json("predict m.tare pairs.csv -o p.csv");
  EXPECT_TRUE(all_near(read_table(folder / "p.csv").at("prediction").numbers, {5, 1}, 0.5));
  EXPECT_TRUE(refuses("fit mf train.csv --graph-penalty average -o n.tare", "needs --user-graph"));
}

TEST_P(GraphCommand, ListsAndSparseRowsGiveTheSameGraph) {
  folder.write("films.csv", "id,genres\n7,Action|Comedy\n8,Comedy\n9,Drama|War\n10,War\n");
  folder.write("films.svm", "7 1:1 2:1\n8 2:1\n9 3:1 2000000000:1\n10 2000000000:1\n");
  for (const std::string file : {"films.csv", "films.svm"}) {
    run_json("graph " + file + " --similarity cosine -o e.csv");
    EXPECT_EQ(folder.read("e.csv"),
              "source,target,weight\n7,8,0.7071067690849304\n8,7,0.7071067690849304\n9,10,0."
              "7071067690849304\n"
              "10,9,0.7071067690849304\n");
  }
  EXPECT_EQ(run_json("graph films.csv --value-separator none --similarity cosine -o e")["edges"],
            0);
}

}  // namespace
}  // namespace tare::test
