#include "tare/io.hpp"

#include "support/program.hpp"

namespace tare::test {
namespace {

// Ann likes comedies, and Bob likes dramas.
class ImcCommand : public ProgramTest {
 protected:
  ImcCommand() {
    folder.write("train.csv",
                 "user,item,rating\nann,1,5\nann,2,1\nann,3,5\nbob,1,1\nbob,2,5\nbob,4,5\n");
    folder.write("films.csv",
                 "film,genre,year\n1,comedy,1990\n2,drama,1990\n3,comedy,2000\n"
                 "4,drama,2000\n5,drama,\n");
  }
};

TARE_ON_EVERY_DEVICE(ImcCommand);

TEST_P(ImcCommand, ServesItemsThatItNeverSaw) {
  const auto fit = run_json(
      "fit imc train.csv --item-features films.csv --rank 2 --iterations 3 --l2 0.1 -o m.tare");
  EXPECT_EQ(fit["solver"], "cg");
  EXPECT_EQ(fit["options"]["l2"], 0.1);

  // Film 5 was in the table, and film 6 comes later, with the columns in another order.
  folder.write("new.csv", "film,year,genre\n6,1995,comedy\n");
  folder.write("test.csv", "user,item,rating\nann,5,1\nbob,5,5\nann,6,5\nbob,6,1\n");
  EXPECT_LT(run_json("evaluate m.tare test.csv --item-features new.csv")["rmse"], 0.5);
  EXPECT_TRUE(contains(run("predict m.tare test.csv -o p.csv").err, "2 an item"));
  EXPECT_EQ(run_json("recommend m.tare --user ann -k 1 --item-features new.csv")["items"][0]["id"],
            "6");
  EXPECT_EQ(run_json("recommend m.tare --history 2:5,1:1 -k 1 --deny 4")["items"][0]["id"], "5");

  folder.write("narrow.csv", "film,year\n6,1995\n");
  EXPECT_TRUE(refuses("evaluate m.tare test.csv --item-features narrow.csv", "genre"));
  EXPECT_TRUE(refuses("evaluate m.tare test.csv --user-features new.csv", "without user features"));
}

TEST_P(ImcCommand, ReadsSparseFeaturesByIdAndNamesAMissingOne) {
  folder.write("films.svm", "1 7:1\n2 2000000000:1\n3 7:1\n16777217 7:1\n");
  const Outcome fit = run(
      "fit imc train.csv --item-features films.svm --alpha 0.1 --rank 2 --iterations 1 -o m.tare");
  EXPECT_EQ(fit.status, 0);
  EXPECT_TRUE(contains(fit.err, "no row for 1 of the 4 items, such as '4'"));
  EXPECT_EQ(run_json("similar m.tare 1 -k 1 --deny 3")["items"][0]["id"], "16777217");
  folder.write("twice.svm", "1 7:1\n1 8:1\n");
  EXPECT_TRUE(refuses("fit imc train.csv --item-features twice.svm -o x.tare", "rows 1 and 2"));
  EXPECT_TRUE(refuses("fit imc train.csv --item-map fourier -o x.tare", "needs item features"));
  EXPECT_TRUE(refuses("fit imc train.csv --user-columns age -o x.tare", "needs --user-features"));
  EXPECT_TRUE(refuses("fit imc train.csv --rate 0.1 -o x.tare", "needs --solver sgd"));
}

TEST_P(ImcCommand, ClassifiesWithManyLabels) {
  folder.write("train.svm", "3,17 0:1\n3 0:1\n8 5:1\n8 5:1 6:1\n 6:1\n");
  const auto fit = run_json("fit imc train.svm --rank 3 --iterations 3 --l2 0.1 -o m.tare");
  EXPECT_EQ(fit["labels"], 3);
  EXPECT_EQ(fit["options"]["alpha"], 0.577);  // The root of the density, 1/3.

  folder.write("test.svm", "8 5:1 99:1\n3,40 0:1\n");
  const auto metrics = run_json("evaluate m.tare test.svm -k 1");
  EXPECT_EQ(metrics["precision"], 1);
  EXPECT_EQ(metrics["recall"], 0.75);
  EXPECT_TRUE(contains(run("predict m.tare test.svm -o p.csv").err, "1 of the 3"));
  EXPECT_EQ(folder.read("p.csv"), "prediction\n8\n3\n");
  EXPECT_EQ(run_json("recommend m.tare --user-features test.svm --user 1 -k 2")["items"][1]["id"],
            "17");
  EXPECT_TRUE(refuses("recommend m.tare --all", "--user-features"));
  run_json("export m.tare -o arrays");
  EXPECT_EQ(folder.read("arrays/user_columns.txt"), "0\n5\n6\n");
}

}  // namespace
}  // namespace tare::test
