// Parquet and Arrow files that Tare writes itself. parquet_test.py has those of other programs.

#include "tare/arrow.hpp"
#include "tare/shares.hpp"
#include "tare/split.hpp"

#include "io/reading.hpp"
#include "support/processes.hpp"

namespace tare::test {
namespace {

using ParquetFiles = ReadingTest;

#if TARE_HAS_ARROW

TEST_F(ParquetFiles, WhatIsWrittenReadsBack) {
  const RatingLog rows =
      file("user,item,rating,time\n7,007,0.1,1600000000.5\n-2,=b,3,5\n").ratings();
  const Table cells = file("a,b\n1.5,\n,x y\n2,z\n").table();
  for (const std::string name : {"out.parquet", "out.feather", "OUT.ARROW", "out.parquet.gz"}) {
    write_ratings(folder / name, rows);
    const DataFile back(folder / name);
    EXPECT_EQ(spelled(back.ratings()), "7 007 0.1 @1600000000 / -2 =b 3 @5");
    EXPECT_EQ(back.ratings().nanoseconds, rows.nanoseconds);
    EXPECT_TRUE(back.holds_integers("user") && !back.holds_integers("item"));
    write_table(folder / name, cells);
    EXPECT_EQ(spelled(read_table(folder / name)), "a: 1.5 nan 2 / b: nan [x y] [z]");
    write_column(folder / name, "weight", rows.values);
    EXPECT_EQ(read_weights(folder / name), rows.values);
    write_ids(folder / name, rows.item_ids);
    EXPECT_EQ(read_ids(folder / name), rows.item_ids);
    write_ids(folder / name, Ids());
    EXPECT_TRUE(read_ids(folder / name).empty());
    EXPECT_ERROR(InvalidInput, "has no rows", read_table(folder / name));
  }
  EXPECT_TRUE(folder.read("out.parquet").starts_with("PAR1"));
  EXPECT_TRUE(folder.read("out.feather").starts_with("ARROW1"));
}

TEST_F(ParquetFiles, ADamagedFileIsRefused) {
  for (const std::string name : {"out.parquet", "out.arrow"}) {
    write_ratings(folder / name, file("a,x,1\nb,y,2\n").ratings());
    const std::string bytes = folder.read(name);
    EXPECT_ERROR(InvalidInput, "in.csv as", log(bytes.substr(0, bytes.size() - 9)));
    EXPECT_EQ(log(bytes), "a x 1 / b y 2");
  }
}

TEST_F(ParquetFiles, AFolderIsOneTable) {
  const auto add = [&](const std::string& name, std::string_view text) {
    std::filesystem::create_directories((folder / name).parent_path());
    write_table(folder / name, file(text).table());
  };
  add("t/year=2020/zip=02139/part-0.parquet", "a,b\n1,x\n2,y\n");
  add("t/year=2020/zip=__HIVE_DEFAULT_PARTITION__/part-0.parquet", "b,a\nz,3\n");
  add("t/year=2021/zip=a%2Fb/part-0.arrow", "a,b\n4,x\n");
  add("t/_temporary/part-0.parquet", "a,b\n9,q\n");
  folder.write("t/_SUCCESS", "");
  folder.write("t/year=2020/zip=02139/.part-0.parquet.crc", "crc");
  EXPECT_EQ(spelled(read_table(folder / "t/")),
            "a: 1 2 3 4 / b: [x] [y] [z] [x] / year: 2020 2020 2020 2021 / zip: [02139] [02139] "
            "nan [a/b]");
  EXPECT_EQ(spelled(read_ratings(folder / "t/year=2021", {.log_columns = {"zip", "b"}})), "a/b x");
  EXPECT_ERROR(InvalidInput, "row 3, column 'zip': the id is missing",
               read_ratings(folder / "t", {.log_columns = {"year", "zip"}}));

  add("t/year=2021/zip=c/part-0.parquet", "a,c\n4,x\n");
  EXPECT_ERROR(InvalidInput, "lacks the column 'b'", read_table(folder / "t"));
  add("t/year=2021/zip=c/part-0.parquet", "a,b,c\n4,x,1\n");
  EXPECT_ERROR(InvalidInput, "more columns", read_table(folder / "t"));
  add("t/year=2021/zip=c/part-0.parquet", "a,b\n4,5\n");
  EXPECT_ERROR(InvalidInput, "zip=c/part-0.parquet", read_table(folder / "t"));
  add("t/year=2022/part-0.parquet", "a,b\n4,x\n");
  EXPECT_ERROR(InvalidInput, "name different columns", read_table(folder / "t"));
  folder.write("t/notes.txt", "a,b\n");
  EXPECT_ERROR(InvalidInput, "notes.txt in it is no Parquet", read_table(folder / "t"));
  std::filesystem::create_directory(folder / "t/_delta_log");
  EXPECT_ERROR(InvalidInput, "Delta", read_table(folder / "t"));
}

TEST_F(ParquetFiles, SeveralProcessesReadAndWriteWhatOneWould) {
  std::filesystem::create_directory(folder / "parts");
  write_ratings(folder / "parts/0.parquet", file("a,x,1\nb,y,2\nc,x,3\n").ratings());
  write_ratings(folder / "parts/1.parquet", file("a,z,4\n").ratings());
  for (const int processes : {2, 5}) {
    on_processes(processes, {.device = Device::cpu}, [&](Context& context) {
      const RatingLog share =
          read_ratings(folder / "parts", {.threads = 1, .communicator = context.communicator()});
      EXPECT_LE(share.size(), 2);
      EXPECT_EQ(share.item_ids.size(), 3);
      write_ratings(context, folder / "all.parquet", share);
    });
    EXPECT_EQ(spelled(read_ratings(folder / "all.parquet")), "a x 1 / b y 2 / c x 3 / a z 4");
  }
}

TEST_F(ParquetFiles, ASplitOfTextGetsTypes) {
  file(
      "user;item;rating;date;zip;price\n7.0;a;1,5;13/04/2020;02139;NA\n8;NA.;2;03/04/"
      "2020;10001;2.5\n")
      .write_split(RowMask{0, 1}, folder / "train.parquet", folder / "test.arrow");
  const DataFile train(folder / "train.parquet");
  EXPECT_EQ(spelled(train.table()),
            "user: 7 / item: [a] / rating: 1.5 / date: 1586736000 / zip: [02139] / price: nan");
  EXPECT_EQ(spelled(read_table(folder / "test.arrow")),
            "user: 8 / item: [NA.] / rating: 2 / date: 1585872000 / zip: [10001] / price: 2.5");
  train.write_split(RowMask{1}, folder / "none.parquet", folder / "all.csv");
  EXPECT_EQ(folder.read("all.csv"),
            "user,item,rating,date,zip,price\n7,a,1.5,2020-04-13T00:00:00Z,02139,NA\n");
  EXPECT_ERROR(InvalidInput, "has no rows", read_ratings(folder / "none.parquet"));
  EXPECT_ERROR(InvalidInput, "2 marks for the 1 rows",
               train.write_split(RowMask(2), folder / "a.arrow", folder / "b.arrow"));
}

#else

TEST_F(ParquetFiles, AreRefusedWithTheWayToGetArrow) {
  const Table cells = file("a\n1\n").table();
  EXPECT_ERROR(InvalidInput, "Install Tare with pip", log("PAR1\x15\x04more"));
  EXPECT_ERROR(InvalidInput, "Install Tare with pip", write_table(folder / "out.arrow", cells));
  EXPECT_ERROR(InvalidInput, "Install Tare with pip", check_output_format("out.parquet"));
  EXPECT_NO_THROW(check_output_format("out.csv.gz"));
  EXPECT_EQ(folder.list(), std::vector<std::string>{"in.csv"});
}

#endif

}  // namespace
}  // namespace tare::test
