// Several processes read, and write, what one would.

#include "tare/shares.hpp"

#include <random>

#include "io/reading.hpp"
#include "parallel/team.hpp"
#include "support/processes.hpp"

namespace tare::test {
namespace {

using namespace std::string_literals;

template <class T>
void append_to(std::vector<T>& whole, const std::vector<T>& part) {
  whole.insert(whole.end(), part.begin(), part.end());
}

// Cells, the numbering of ids, and warnings or an error: all that a reader gives.
class Shares : public ReadingTest {
 protected:
  template <class Read>
  auto read_shares(int processes, const Read& read) {
    std::vector<std::invoke_result_t<Read, DataFile>> shares(processes);
    std::vector<std::string> said(processes);
    on_processes(processes, {.device = Device::cpu}, [&](Context& context) {
      std::string& own = said[context.process_index()];
      ReadOptions options = {.threads = 1, .quotes = true, .communicator = context.communicator()};
      options.on_warning = [&](const std::string& message) { own += message + '\n'; };
      try {
        shares[context.process_index()] = read(DataFile(folder / "in.csv", options));
      } catch (const InvalidInput& error) {
        const std::string message = error.what();
        own = "error: " + message.substr(0, message.find(" (on process"));
      }
    });
    for (const std::string& own : said) EXPECT_EQ(own, said[0]);
    warnings = said[0];
    return shares;
  }

  std::string joined_log(int processes) {
    const auto shares = read_shares(processes, [](const DataFile& in) { return in.ratings(); });
    RatingLog whole{.user_ids = shares[0].user_ids, .item_ids = shares[0].item_ids};
    for (const RatingLog& share : shares) {
      EXPECT_TRUE(share.user_ids == whole.user_ids && share.item_ids == whole.item_ids);
      append_to(whole.users, share.users);
      append_to(whole.items, share.items);
      append_to(whole.values, share.values);
      append_to(whole.times, share.times);
      append_to(whole.nanoseconds, share.nanoseconds);
    }
    return fmt::format("{}{} {} {} {}", warnings, spelled(whole), fmt::join(whole.users, ","),
                       fmt::join(whole.items, ","), fmt::join(whole.nanoseconds, ","));
  }

  std::string joined_table(int processes) {
    const auto shares = read_shares(processes, [](const DataFile& in) { return in.table(); });
    Table whole = shares[0];
    std::string codes;
    for (std::size_t at = 0; at < whole.columns.size(); ++at) {
      Column& column = whole.columns[at];
      for (const Table& share : std::span(shares).subspan(1)) {
        const Column& part = share.columns.at(at);
        EXPECT_TRUE(part.name == column.name && part.type == column.type &&
                    part.levels == column.levels);
        append_to(column.numbers, part.numbers);
        append_to(column.codes, part.codes);
      }
      codes += fmt::format(" {}", fmt::join(column.codes, ","));
    }
    return warnings + spelled(whole) + codes;
  }

  // `part` is in what one process gives for the log or the table.
  void expect_as_one(const std::string& content, std::string_view part = "") {
    std::filesystem::remove(folder / "in.csv");
    folder.write("in.csv", content);
    const std::string one_log = joined_log(1);
    const std::string one_table = joined_table(1);
    EXPECT_TRUE(contains(one_log + one_table, part));
    for (const int processes : {2, 3, 7}) {
      EXPECT_TRUE(joined_log(processes) == one_log) << processes << ": " << content.substr(0, 200);
      EXPECT_TRUE(joined_table(processes) == one_table)
          << processes << ": " << content.substr(0, 200);
    }
  }
};

TEST_F(Shares, AFewRowsInEveryDialect) {
  expect_as_one("user,item,rating\nu,a,1", "u a 1");
  expect_as_one("Title\n\nuser;item;rating\r\nb;7;1,5\r\n7;b;2\r\nb;b;3\r\n", "b 7 1.5");
  expect_as_one("1::2::3::43912\n2::1::3::43913\n", "day numbers");
  expect_as_one("1::2::3::43912\n2::1::3::1.5\n", "0,500000000");
  expect_as_one("user,item\na,b\nc,d\ne,f\nZo\xeb,a\n", "line 5: this is not UTF-8");
  expect_as_one("user,item\néééé,€€€\n€€,éé\n", "€€ éé");
  expect_as_one(
      "\xff\xfeu\0,\0"
      "1\0\n\0v\0,\0"
      "2\0\n\0"s,
      "u 1 / v 2");
  expect_as_one("user,item,rating\na,b,\nc,d,NA\n", "a b / c d");
  expect_as_one("x\n1\n2\n3\n\n4\n\n5\n", "x: 1 2 3 nan 4 nan 5");
  expect_as_one("1:\n9,3,2005-09-06\n2:\n8,5,1970-01-02\n", "8 2 5");
}

TEST_F(Shares, ALateCellSettlesEveryShare) {
  std::string rows = "user,item,time,x\n";
  for (int row = 0; row < 1500; ++row) rows += fmt::format("{},a,03/04/2020,0{}\n", row % 9, row);
  expect_as_one(rows + "u,a,04/13/2020,1\n", "@1583280000");
  expect_as_one(rows + "1,a,04/13/2020,x\n", "[01499] [x]");
  expect_as_one(rows, "line 2, column 'time': '03/04/2020' may have");
}

TEST_F(Shares, ABadLineStopsAllWithItsNumber) {
  const std::string rows = "user,item,rating\n1,2,3\n1,3,3\n1,4,3\n1,5,3\n";
  expect_as_one(rows + "1,2\n1,2,3\n1\n", "line 6: the row has 2 cells");
  expect_as_one(rows + "1,2,x\n", "line 6, column 'rating': 'x' is not a number");
  expect_as_one(rows + "1,2,NA\n", "line 6, column 'rating': the value is missing");
  expect_as_one(rows + "1,\"2,3\n1,2,3\n", "line 6: a quote opens");
  expect_as_one(rows + "1,2,\0"s, "line 6: this is not UTF-8 text");
  expect_as_one(rows + "1,2,$3\n1,2,3%\n", "line 7, column 'rating': '3%' has another unit");
  expect_as_one("user,item\n", "has a header and no rows");
}

// Inside the quotes are lines that look like rows, and some cells are longer than a share.
TEST_F(Shares, CutsFallBetweenTrueRows) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 12; ++trial) {
    std::string content = "user,item,rating\n";
    for (int row = 0; row < (trial == 0 ? 3000 : 2 + trial); ++row) {
      content += fmt::format("{},\"", random() % 50);
      for (auto line = random() % (row == 1 ? 40 : 3); line > 0; --line) {
        content += random() % 2 == 0 ? "1,2,3\n" : "1,\"\"2\"\",\n";
      }
      content += "x\",4\n";
    }
    expect_as_one(content, "x 4");
  }
}

TEST_F(Shares, WeightsLineUpWithAnyShares) {
  const std::vector<float> weights = {0.125, 1, 2, 3, 4, 5, 6};
  const std::vector<std::int64_t> bounds = {0, 5, 5, 7};
  write_column(folder / "w.csv.gz", "weight", weights);
  on_processes(3, {.device = Device::cpu}, [&](Context& context) {
    const ReadOptions options = {.communicator = context.communicator()};
    const std::vector<float> read = read_weights(folder / "w.csv.gz", options);
    const std::vector<float> expected = share_of(context, weights, bounds);
    EXPECT_LE(read.size(), 4);
    EXPECT_EQ(reshare(context, read, std::ssize(expected)), expected);
    EXPECT_ERROR(InvalidInput, "7 values for 6 rows", reshare(context, read, 2));
  });
}

TEST_F(Shares, AHostsSharesAreUnifiedAndWrittenInOrder) {
  const std::vector<std::string> names = {"b", "a", "b", "c", "a", "d"};
  on_processes(4, {.device = Device::cpu}, [&](Context& context) {
    const std::vector<std::int64_t> bounds = {0, 0, 2, 5, 6};
    RatingLog share;
    for (const std::string& name : share_of(context, names, bounds)) {
      share.users.push_back(share.user_ids.add(name));
      share.items.push_back(share.item_ids.add("i"));
      share.values.push_back(static_cast<float>(context.process_index()));
    }
    Table rows{{{"who", ColumnType::text, {}, share.users, share.user_ids}}};
    unify_ids(context, share);
    unify_levels(context, rows);
    EXPECT_EQ(share.users, share_of<std::int32_t>(context, {0, 1, 0, 2, 1, 3}, bounds));
    EXPECT_EQ(share.user_ids.size(), 4);
    EXPECT_TRUE(rows.columns[0].codes == share.users && rows.columns[0].levels == share.user_ids);
    write_ratings(context, folder / "log", share);
    write_column(context, folder / "column", "x", share.values);
    write_table(context, folder / "table", rows);

    if (context.process_index() == 3) rows.columns[0].codes[0] = share.users[0] = 9;
    EXPECT_ERROR(InvalidInput, "the user has the index 9", unify_ids(context, share));
    EXPECT_ERROR(InvalidInput, "no id 9", write_table(context, folder / "table", rows));
    if (context.process_index() == 0) rows.columns[0].type = ColumnType::number;
    EXPECT_ERROR(InvalidInput, "[who (numbers)], and another", unify_levels(context, rows));
  });
  EXPECT_EQ(folder.read("log"), "user,item,rating\nb,i,1\na,i,1\nb,i,2\nc,i,2\na,i,2\nd,i,3\n");
  EXPECT_EQ(folder.read("column"), "x\n1\n1\n2\n2\n2\n3\n");
  EXPECT_EQ(folder.read("table"), "who\nb\na\nb\nc\na\nd\n");
}

TEST_F(Shares, WhatCannotBeSharedIsRefused) {
  folder.write("0", "1 1:1\n");
  folder.write("1", "1 1:10\n");
  on_processes(2, {.device = Device::cpu}, [&](Context& context) {
    const ReadOptions options = {.communicator = context.communicator()};
    const int index = context.process_index();
    EXPECT_ERROR(InvalidInput, "cannot share standard input", read_table("-", options));
    EXPECT_ERROR(InvalidInput, "one process only", read_libsvm(folder / "0", options));
    EXPECT_ERROR(InvalidInput, "not the same file",
                 read_table(folder / std::to_string(index), options));
    EXPECT_ERROR(InvalidInput, "No such file",
                 read_table(folder / std::to_string(index + 1), options));
  });
}

}  // namespace
}  // namespace tare::test
