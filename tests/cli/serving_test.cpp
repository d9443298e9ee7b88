#include <algorithm>
#include <cstring>

#include "tare/io.hpp"

#include "support/program.hpp"

namespace tare::test {
namespace {

using Names = std::vector<std::string>;

/// The numbers of a .npy file of floats.
std::vector<float> npy_values(const std::string& bytes) {
  const std::size_t start = bytes.find('\n', 10) + 1;
  std::vector<float> values((bytes.size() - start) / sizeof(float));
  std::memcpy(values.data(), bytes.data() + start, values.size() * sizeof(float));
  return values;
}

/// Users a and b like x:1 and x:2; c and d like y1 and y2. Each has rated three of the four.
class ServingCommands : public ProgramTest {
 protected:
  void SetUp() override {
    ProgramTest::SetUp();
    if (IsSkipped()) return;
    folder.write("train.csv",
                 "user,item,rating\na,x:1,5\na,y1,1\na,y2,1\nb,x:1,5\nb,x:2,5\nb,y1,1\n"
                 "c,y1,5\nc,x:1,1\nc,x:2,1\nd,y1,5\nd,y2,5\nd,x:2,1\n");
    run_json("fit mf train.csv --rank 1 --l2 0.1 -o m.tare --device cpu");
  }

  Names ids(const std::string& arguments) const {
    Names found;
    const nlohmann::json result = run_json(arguments);
    for (const auto& item : result["items"]) found.push_back(item["id"]);
    return found;
  }
};

TARE_ON_EVERY_DEVICE(ServingCommands);

TEST_P(ServingCommands, RecommendsToOneUserSomeOrAll) {
  EXPECT_EQ(ids("recommend m.tare --user a"), Names{"x:2"});
  EXPECT_EQ(ids("recommend m.tare --users d,b"), (Names{"x:1", "y2"}));
  EXPECT_EQ(run_json("recommend m.tare --all --include-seen -k 2 -o top.csv")["rows"], 8);
  const Table top = read_table(folder / "top.csv");
  EXPECT_EQ(top.at("rank").numbers, (std::vector<double>{1, 2, 1, 2, 1, 2, 1, 2}));
  EXPECT_EQ(top.at("user").codes, (std::vector{0, 0, 1, 1, 2, 2, 3, 3}));
  EXPECT_EQ(top.at("item").levels.name(top.at("item").codes.at(7)).front(), 'y');
  EXPECT_GT(top.at("score").numbers.at(7), 4);
}

TEST_P(ServingCommands, TakesListsFromFlagsAndFiles) {
  folder.write("stock.txt", "\xef\xbb\xbfy2\r\n\r\nx:1\r\n");
  EXPECT_EQ(
      ids("recommend m.tare --user a --include-seen --allow-file stock.txt --allow y1 --deny y1"),
      (Names{"x:1", "y2"}));
  folder.write("none.txt", "");
  EXPECT_EQ(ids("recommend m.tare --user a --allow-file none.txt"), Names{});
}

TEST_P(ServingCommands, GivesEveryoneAList) {
  const auto lists = run_json("recommend m.tare --users a,nobody,d -k 1");
  ASSERT_EQ(lists["items"].size(), 3U);
  EXPECT_EQ(lists["items"][0]["popular"], false);
  EXPECT_EQ(lists["items"][1]["popular"], true);
  EXPECT_TRUE(contains(lists["warnings"][0].get<std::string>(), "'nobody'"));
  EXPECT_EQ(ids("recommend m.tare --history unheard -k 1"), Names{"y1"});
  folder.write("users.csv", "user,item,rating\ne,unheard,1\n");
  folder.write("hidden.csv", "user,item\ne,y1\n");
  run_json("recommend m.tare --new-users users.csv --all --deny-pairs hidden.csv -k 1 -o top.csv");
  EXPECT_EQ(folder.read("top.csv"), "user,rank,item,score,popular\ne,1,x:1,0.25,1\n");
  run_json("recommend m.tare --user a -o top.csv");
  EXPECT_TRUE(folder.read("top.csv").starts_with("user,rank,item,score\na,1,x:2,"));
}

TEST_P(ServingCommands, FoldsInNewUsersAndItems) {
  EXPECT_EQ(ids("recommend m.tare --history x:1,unheard -k 1"), Names{"x:2"});
  EXPECT_EQ(ids("recommend m.tare --history x:1:1,y1:5"), (Names{"y2", "x:2"}));
  folder.write("items.csv", "user,item,rating\nb,x:3,5\nd,x:3,1\n");
  folder.write("users.csv", "user,item,rating\ne,x:3,1\nf,x:3,5\n");
  const Names firsts =
      ids("recommend m.tare --new-items items.csv --new-users users.csv --all -k 1");
  EXPECT_EQ(firsts.at(0).front(), 'y');
  EXPECT_EQ(firsts.at(1).front(), 'x');
}

TEST_P(ServingCommands, AddsTodaysItemsToAUsersPastAndExplainsTheScore) {
  EXPECT_EQ(ids("recommend m.tare --user a --history x:2"), Names{});
  const auto found = run_json("explain m.tare --user a --item x:2");
  EXPECT_NEAR(found["score"], run_json("recommend m.tare --user a")["items"][0]["score"], 1e-5);
  ASSERT_EQ(found["history"].size(), 3U);
  double total = found["base"];
  for (const auto& own : found["history"]) total += own["part"].get<double>();
  EXPECT_NEAR(total, found["score"], 1e-5);
  EXPECT_TRUE(refuses("explain m.tare --item y1", "give --user"));
}

TEST_P(ServingCommands, ListsSimilarItemsAndUsers) {
  EXPECT_EQ(ids("similar m.tare y1 -k 1"), Names{"y2"});
  EXPECT_EQ(ids("similar m.tare a --users -k 1"), Names{"b"});
  EXPECT_EQ(ids("similar m.tare --all -k 1"), (Names{"x:2", "y2", "y1", "x:1"}));
  EXPECT_EQ(run_json("similar m.tare --all --users -k 1 -o near.csv")["rows"], 4);
  EXPECT_TRUE(folder.read("near.csv").starts_with("id,rank,similar,score\na,1,b,"));
  EXPECT_EQ(ids("similar - y1 -k 1 < m.tare"), Names{"y2"});
}

TEST_P(ServingCommands, ExportsWhatReproducesAScore) {
  run_json("export m.tare -o out");
  EXPECT_EQ(folder.read("out/item_ids.txt"), "x:1\ny1\ny2\nx:2\n");
  const auto at = [&](const std::string& name, int index) {
    return npy_values(folder.read("out/" + name + ".npy")).at(index);
  };
  const float score = at("mean", 0) + at("user_biases", 1) + at("item_biases", 2) +
                      at("user_factors", 1) * at("item_factors", 2);
  EXPECT_NEAR(run_json("recommend m.tare --user b")["items"][0]["score"], std::max(score, 1.0F),
              1e-5);
}

TEST_P(ServingCommands, EvaluatesRankingsWhenAsked) {
  folder.write("test.csv", "user,item,rating\na,x:2,5\nb,unheard,2\n");
  EXPECT_FALSE(run_json("evaluate m.tare test.csv").contains("recall"));
  const auto metrics = run_json("evaluate m.tare test.csv -k 10");
  EXPECT_TRUE(metrics.contains("rmse"));
  EXPECT_NEAR(metrics["precision"], 0.05, 1e-7);
  EXPECT_EQ(metrics["recall"], 0.5);
  EXPECT_EQ(run_json("evaluate m.tare test.csv --min-value 4")["ndcg"], 1);
  folder.write("w.csv", "weight\n3\n1\n");
  EXPECT_EQ(run_json("evaluate m.tare test.csv -k 1 --weights w.csv")["map"], 0.75);
}

TEST_P(ServingCommands, EvaluatesForALaunch) {
  folder.write("test.csv", "user,item,rating\na,x:2,5\nb,unheard,2\n");
  run_json("fit mf train.csv --rank 1 --l2 9 -o other.tare --device cpu");
  const auto found =
      run_json("evaluate m.tare test.csv -k 1 --against other.tare --per-user u.csv");
  EXPECT_EQ(found["standard_errors"]["recall"], 0.5);
  EXPECT_EQ(found["baseline"]["recall"], 0.5);
  EXPECT_EQ(found["coverage"], 0.5);
  EXPECT_EQ(found["against"][0]["metric"], "rmse");
  EXPECT_NEAR(found["against"][0]["other"], run_json("evaluate other.tare test.csv")["rmse"], 1e-6);
  EXPECT_EQ(read_table(folder / "u.csv").at("ndcg").numbers, (std::vector<double>{1, 0}));
  folder.write("cold.txt", "x:2\n");
  EXPECT_EQ(run_json("evaluate m.tare test.csv --allow-file cold.txt")["recall"], 1);
}

TEST_P(ServingCommands, RefusesBadRequests) {
  EXPECT_TRUE(refuses("recommend m.tare --all --history y1 -o top.csv", "exactly one of"));
  EXPECT_TRUE(refuses("recommend m.tare", "exactly one of"));
  EXPECT_TRUE(refuses("recommend m.tare --all -k 0", "at least 1"));
  EXPECT_TRUE(refuses("recommend m.tare --history y1:5,y2", "every item or for none"));
  EXPECT_TRUE(refuses("similar m.tare y1 --all", "exactly one of"));
  EXPECT_TRUE(refuses("recommend m.tare --all --deny-file missing.txt", "cannot read missing.txt"));
  EXPECT_TRUE(refuses("similar m.tare z", "no item 'z'"));
  EXPECT_TRUE(refuses("export m.tare -o train.csv", "cannot make the folder"));
}

class PuLinearCommand : public ProgramTest {
 protected:
  PuLinearCommand() { folder.write("train.svm", "+1 4:2\n+1 4:1\n-1 4:1.5\n-1\n0 4:-1\n0 4:-2\n"); }
};

TARE_ON_EVERY_DEVICE(PuLinearCommand);

TEST_P(PuLinearCommand, FitsPredictsEvaluatesAndExports) {
  EXPECT_EQ(run_json("fit pu-linear train.svm --l2 0.1 -o m.tare")["options"]["alpha"], 0.5);
  folder.write("new.svm", "4:1 9:3\n2:1\n");
  EXPECT_TRUE(
      contains(run("predict m.tare new.svm -o p.csv").err, "2 of 3 entries have a feature"));
  EXPECT_TRUE(all_near(read_table(folder / "p.csv").at("prediction").numbers,
                       {1.294154 - 0.932127, -0.932127}, 1e-5));
  EXPECT_NEAR(run_json("evaluate m.tare train.svm")["auc"], 7.0 / 8, 1e-12);
  run_json("export m.tare -o out");
  EXPECT_EQ(folder.read("out/columns.txt"), "4\n");
  EXPECT_TRUE(all_near(npy_values(folder.read("out/coefficients.npy")), {1.294154}, 1e-5));
  EXPECT_TRUE(refuses("evaluate m.tare new.svm", "new.svm has no labels"));
  EXPECT_TRUE(refuses("recommend m.tare --all", "pu-linear"));
}

TEST_P(PuLinearCommand, BagsWhenGivenBags) {
  const auto options = run_json("fit pu-linear train.svm --bags 2 -o m.tare")["options"];
  EXPECT_EQ(options["method"], "bagging");
  EXPECT_EQ(options["bag_size"], 2);
  EXPECT_TRUE(contains(run("fit pu-linear train.svm --bags 2 --method biased -o n.tare").err,
                       "--bags has no effect"));
}

TEST_P(ServingCommands, ListsOfSeveralBatchesArePrintedWhole) {
  constexpr int kUsers = 1100;
  std::string users = "a";
  for (int user = 1; user < kUsers; ++user) users += user + 1 < kUsers ? ",b" : ",nobody";
  const std::string request = "recommend m.tare --device cpu --include-seen --users " + users;
  const auto report = run_json(request);
  run_json(request + " -o top.csv");
  const Table top = read_table(folder / "top.csv");
  ASSERT_EQ(report["items"].size(), 4 * kUsers);
  for (int row = 0; row < 4 * kUsers; row += 53) {
    EXPECT_EQ(report["items"][row]["id"], top.at("item").text(row));
    EXPECT_EQ(report["items"][row]["score"], top.at("score").numbers[row]);
  }
  EXPECT_EQ(report["items"].front()["popular"], false);
  EXPECT_EQ(report["items"].back()["popular"], true);
  EXPECT_EQ(report["warnings"].size(), 1);
  EXPECT_EQ(std::ranges::count(run(request).out, '\n'), 4 * kUsers + 2);
}

TEST_P(ServingCommands, NewUsersAreSaidToReplaceTheOthers) {
  folder.write("signups.csv", "user,item,rating\nn,y1,5\n");
  EXPECT_TRUE(contains(run("recommend m.tare --new-users signups.csv --user a").err,
                       "their log has no known item of the user 'a'"));
  EXPECT_TRUE(refuses("explain m.tare --new-users signups.csv --user a --item y1", "log lacks"));
}

}  // namespace
}  // namespace tare::test
