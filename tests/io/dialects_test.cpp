// Files as people have them: each gives the clean file's result, or a message with the cause.

#include <map>

#include <zlib.h>

#include "io/reading.hpp"

namespace tare::test {
namespace {

using namespace std::string_literals;
using Dialects = ReadingTest;

constexpr std::string_view kClean =
    "user,item,rating,time\n007,a,4.5,1580428800\n7,b,3,1580515200\n";
constexpr std::string_view kRows = "007 a 4.5 @1580428800 / 7 b 3 @1580515200";

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char byte : text) byte == from ? result += to : result += byte;
  return result;
}

TEST_F(Dialects, SeparatorsLineEndsAndPaddingChangeNothing) {
  for (const char* separator : {",", "\t", ";", "|", "::", " ", "   ", " \t", " , ", "; "}) {
    for (const char* line_end : {"\n", "\r\n", "\r", "\n\n", " \n"}) {
      for (const std::string_view rows : {kClean, kClean.substr(kClean.find('\n') + 1)}) {
        const std::string text = replaced(replaced(rows, ',', separator), '\n', line_end);
        EXPECT_EQ(log(text), kRows) << text;
        EXPECT_EQ(warnings, "") << text;
      }
    }
  }
  EXPECT_EQ(log(kClean.substr(0, kClean.size() - 1)), kRows);
  EXPECT_EQ(log(replaced(kClean, '\n', ",\n") + ",,,,\n"), kRows);
  EXPECT_EQ(log("sep=~\n" + replaced(kClean, ',', "~")), kRows);
  EXPECT_EQ(log(replaced(kClean, ',', "<>"), {.separator = "<>"}), kRows);
}

TEST_F(Dialects, TitlesAndCommentsAreSkipped) {
  for (const char* top : {"# made by us\n#\n", "Ratings of 2020\n\n", "Ratings,,,\n,,,\n",
                          "#note\n", "Report\nMade on,Monday\n"}) {
    EXPECT_EQ(log(top + std::string(kClean) + "# the end\n"), kRows) << top;
  }
  EXPECT_EQ(log("Our ratings\nu,a,5\nv,a,4\n"), "u a 5 / v a 4");
  EXPECT_ERROR(InvalidInput, "line 1: this is a title or a damaged row", log("w\nu,a,5\nv,a,4\n"));
  EXPECT_EQ(log("1,2,3,4\n" + std::string(kClean), {.skip_lines = 1}), kRows);
  EXPECT_EQ(log("# item,user\na,b\nc,d\n"), "b a / d c");
  EXPECT_EQ(log("#tag,a,1\n#tag,b,2\n"), "#tag a 1 / #tag b 2");
}

TEST_F(Dialects, ColumnsAreFoundByNameOrPosition) {
  EXPECT_EQ(log("Timestamp,Movie ID,note,RATING,user_id\n9,a,x,4,u\n"), "u a 4 @9");
  EXPECT_EQ(log(",userId,movieId,rating\n0,u,a,4\n1,v,a,2\n"), "u a 4 / v a 2");
  EXPECT_EQ(log("item_id:token\tuser_id:token\n1\t2\n"), "2 1");
  EXPECT_EQ(log("user,item,time\nu,a,5\n"), "u a @5");
  EXPECT_EQ(log("user,item,rating,votes\nu,a,5,3\n"), "u a 5");
  EXPECT_EQ(log("user,item\nu,a\n"), "u a");
  EXPECT_EQ(log("user,item,rating\nu,a,\nv,b,?\n"), "u a / v b");
  EXPECT_EQ(warnings, "");
  EXPECT_EQ(log("who,what,stuff\nu,a,5\n"), "u a 5");
  EXPECT_ERROR(InvalidInput, "`log_columns`", log("shop,who,what,stuff\ns,u,a,5\n"));
  EXPECT_ERROR(InvalidInput, "`log_columns`", log("user,item,age,spent\nu,a,30,5\n"));
  EXPECT_EQ(log("1,2,1580428800\n"), "1 2 @1580428800");
  EXPECT_EQ(log("1,2,3,43912\n", {.times_in = TimesIn::seconds}), "1 2 3 @43912");
  EXPECT_EQ(log("1,2,3,43861.5\n", {.times_in = TimesIn::days}), "1 2 3 @1580472000");
  EXPECT_ERROR(InvalidInput, "line 1, column 4: the time is infinite",
               log("1,2,3,1e308\n", {.times_in = TimesIn::days}));
  EXPECT_ERROR(InvalidInput, "`times_in=days`", log("1,2,3,43861\n"));
  EXPECT_EQ(log("a,b,c,d\n1,2,3,4\n", {.log_columns = {"d", "1", "", "B"}}), "4 1 @2");
  EXPECT_EQ(log("user,item,rating\nu,a,\nv,b,3\n", {.ignore_values = true}), "u a / v b");
  EXPECT_TRUE(file("a,ItemID,user\n1,2,3\n").is_rating_log());
  EXPECT_FALSE(file("user,age\n1,2\n").is_rating_log());
}

TEST_F(Dialects, QuotesHoldSeparatorsAndLineBreaks) {
  EXPECT_EQ(log("\"user\",\"item\",\"rating\"\n\"a,b\", \"c\n\"\"d\"\"\" ,\"4\"\n"),
            "a,b c\n\"d\" 4");
  EXPECT_EQ(log("user\titem\n\"Al\" Y\t12\" mix\nb\t\"c\n"), "\"Al\" Y 12\" mix / b \"c");
  EXPECT_ERROR(InvalidInput, "line 3: a quote opens", log("user,item\na,b\nc,\"d\ne,f\n"));
}

TEST_F(Dialects, EncodingsGiveUtf8) {
  const std::string latin = "user,item\nZo\xeb,a\n";
  std::string little;
  std::string big;
  for (const char byte : latin) {
    little += {byte, '\0'};
    big += {'\0', byte};
  }
  for (const std::string& text :
       {"\xef\xbb\xbfuser,item\nZoë,a\n"s, "\xff\xfe" + little, "\xfe\xff" + big}) {
    EXPECT_EQ(log(text), "Zoë a");
  }
  EXPECT_EQ(log(latin, {.encoding = "windows-1252"}), "Zoë a");
  EXPECT_EQ(log(latin, {.encoding = "cp1251"}), "Zoл a");
  EXPECT_EQ(log(little, {.encoding = "utf-16le"}), "Zoë a");
  EXPECT_EQ(log("\xfe\xff" + big, {.encoding = "cp1251"}), "Zoë a");
  EXPECT_ERROR(InvalidInput, "line 2: this is not UTF-8 text; name its `encoding`", log(latin));
  EXPECT_ERROR(InvalidInput, "`encoding`", log(little));
  EXPECT_ERROR(InvalidInput, "knows no `encoding` 'runes'", log(latin, {.encoding = "runes"}));
}

TEST_F(Dialects, OtherFormatsAreRefusedByName) {
  for (const auto& [start, name] : std::map<std::string, std::string>{{"PAR1\x15\x04", "Parquet"},
                                                                      {"ARROW1\0\0"s, "Feather"},
                                                                      {"PK\3\4", "zip"},
                                                                      {"\x28\xb5\x2f\xfd", "zstd"},
                                                                      {"BZh91AY&SY\x9a", "bzip2"},
                                                                      {"\xfd\x37zXZ", "xz"}}) {
    EXPECT_ERROR(InvalidInput, name, log(start + "more"));
  }
  EXPECT_EQ(table("PAR1,PAR2\n1,2\n"), "PAR1: 1 / PAR2: 2");
}

TEST_F(Dialects, GzipMayHaveSeveralMembersButNoDamage) {
  for (const std::string_view member : {kClean.substr(0, 30), kClean.substr(30)}) {
    gzFile packed = gzopen((folder / "packed").c_str(), "ab");
    gzwrite(packed, member.data(), member.size());
    gzclose(packed);
  }
  std::string bytes = folder.read("packed");
  EXPECT_EQ(log(bytes), kRows);
  EXPECT_ERROR(InvalidInput, "cut short", log(bytes.substr(0, bytes.size() - 3)));
  bytes[bytes.size() - 6] ^= 1;
  EXPECT_ERROR(InvalidInput, "damaged", log(bytes));
}

TEST_F(Dialects, NumbersInEverySpelling) {
  EXPECT_EQ(table("x\n1e3\n+2\n-.5\n5.\n1E-2\n"), "x: 1000 2 -0.5 5 0.01");
  EXPECT_EQ(table("x;y\n1,5;1.234\n1.234,5;2\n"), "x: 1.5 1234.5 / y: 1234 2");
  EXPECT_EQ(table("x,y\n\"1,234.5\",\"1,234\"\n−2,3\n"), "x: 1234.5 -2 / y: 1234 3");
  EXPECT_EQ(table("x;y\n1 234,5;1'000\n2;3\n"), "x: 1234.5 2 / y: 1000 3");
  EXPECT_EQ(table("x;y\n1,00,000;\u00a05\n2;6\u00a0\n"), "x: 100000 2 / y: 5 6");
  EXPECT_EQ(table("weight\n1,5\n2,25\n"), "weight: 1.5 2.25");
  EXPECT_EQ(log("1;2;3,5\n1;3;4,5\n"), "1 2 3.5 / 1 3 4.5");

  const std::string twofold = "x;y\n2;a\n1,234;a\n";
  EXPECT_ERROR(InvalidInput, "line 3, column 'x': '1,234' may have a decimal mark", table(twofold));
  EXPECT_EQ(table(twofold, {.decimal = DecimalMark::comma}), "x: 2 1.234 / y: [a] [a]");
  EXPECT_EQ(table(twofold, {.decimal = DecimalMark::point}), "x: 2 1234 / y: [a] [a]");
}

TEST_F(Dialects, MoneyAndPercentagesAreNumbers) {
  EXPECT_EQ(table("pay,y\n\"$1,200\",1\n-$5,1\n$-6,1\n($7.50),1\n0,1\n"),
            "pay: 1200 -5 -6 -7.5 0 / y: 1 1 1 1 1");
  EXPECT_EQ(table("pay;rate\n1.200,50 €;12,3 %\n3\u00a0€;0,5\n"),
            "pay: 1200.5 3 / rate: 0.123 0.5");
  EXPECT_EQ(log("user,item,rating\nu,a,80%\n"), "u a 0.8");
  EXPECT_EQ(table("x,y\n$,(1)\n$$,(2)\n", {.header = true}), "x: [$] [$$] / y: [(1)] [(2)]");
  EXPECT_EQ(table("x,y\n5%,1\n", {.text_columns = {"x"}}), "x: [5%] / y: 1");
  EXPECT_ERROR(InvalidInput, "line 4, column 'x': '£3' has another unit than '$1'",
               table("x\n$1\n2\n£3\n"));
}

TEST_F(Dialects, TimesInEverySpelling) {
  const std::map<std::int64_t, std::vector<std::string>> spellings = {
      {1580428800,
       {"2020-01-31", "2020/1/31", "31.01.2020", "31/01/2020", "1/31/20", "31-Jan-2020", "20200131",
        "January 31st, 2020", "31 jan 2020", "1580428800000", "1580428800000000000",
        "1.5804288e9"}},
      {1580478330,
       {"2020-01-31T13:45:30Z", "2020-01-31 13:45:30", "2020-01-31 13:45:30.75",
        "2020-01-31T15:15:30+01:30", "2020-01-31 08:45:30 -0500", "1/31/2020 1:45:30 PM",
        "Fri, 31 Jan 2020 13:45:30 GMT", "20200131T134530Z", "20200131134530",
        "Fri Jan 31 13:45:30 2020", "Fri Jan 31 14:45:30 +0100 2020",
        "31/Jan/2020:13:45:30 +0000"}},
      {-1, {"1969-12-31T23:59:59.5"}}};
  for (const auto& [time, texts] : spellings) {
    for (const std::string& text : texts) {
      EXPECT_EQ(parse_time(text), time) << text;
      EXPECT_EQ(log("user\titem\ttime\nu\ta\t" + text), fmt::format("u a @{}", time)) << text;
    }
  }
  for (const char* text : {"2021-02-29", "2020-13-01", "2020-01-31 25:00", "2020-01-31T10:60:00Z",
                           "2020-01-31 10:00 PST", ""}) {
    EXPECT_ERROR(InvalidInput, "not a date", parse_time(text)) << text;
  }
  EXPECT_ERROR(InvalidInput, "`date_order`", parse_time("03/04/2020"));
  const std::string twofold = "user,item,time\nu,a,31-01-20\n";
  EXPECT_ERROR(InvalidInput, "'31-01-20' may start or end with its year", log(twofold));
  EXPECT_EQ(log(twofold, {.date_order = DateOrder::day_first}), "u a @1580428800");
}

TEST_F(Dialects, OneLateCellSettlesAWholeColumn) {
  std::string dates = "user,item,time\n";
  std::string numbers = "user;item;rating\n";
  for (int row = 0; row < 8000; ++row) {
    dates += "u,a,03/04/2020\n";
    numbers += "u;a;1.234\n";
  }
  EXPECT_ERROR(
      InvalidInput,
      "line 2, column 'time': '03/04/2020' may have the day or the month first; give `date_order",
      log(dates));
  EXPECT_EQ(file(dates + "u,a,13/04/2020").ratings().times[0], 1585872000);
  EXPECT_EQ(file(dates + "u,a,04/13/2020").ratings().times[0], 1583280000);
  EXPECT_EQ(file(dates, {.date_order = DateOrder::month_first}).ratings().times[0], 1583280000);
  EXPECT_EQ(file(numbers + "u;a;0,5").ratings().values[0], 1234);
  EXPECT_ERROR(InvalidInput, "`decimal=comma` or `decimal=point`", log(numbers));
  EXPECT_EQ(file(numbers, {.decimal = DecimalMark::point}).ratings().values[0], 1.234F);
}

TEST_F(Dialects, AFirstRowInDoubtIsRefused) {
  EXPECT_EQ(table("sex,town\nM,Ulm\nF,Ulm\n"), "sex: [M] [F] / town: [Ulm] [Ulm]");
  EXPECT_EQ(log("u1,i1\nu2,i2\n"), "u1 i1 / u2 i2");
  EXPECT_EQ(table("ok\nTRUE\nFALSE\n"), "ok: [TRUE] [FALSE]");
  EXPECT_EQ(table("id,2019,2020\n1,5,7\n"), "id: 1 / 2019: 5 / 2020: 7");
  for (const char* text : {"ann,up\nbob,jaws\n", "g\na\na\nb\n", "land,2019,2020\nUS,5,7\n"}) {
    EXPECT_ERROR(InvalidInput, "`header=true` or `header=false`", table(text)) << text;
  }
  EXPECT_ERROR(InvalidInput, "`header=true` or `header=false`", log("ann,up\nbob,jaws\n"));
  EXPECT_EQ(log("ann,up\nbob,jaws\n", {.header = false}), "ann up / bob jaws");
  EXPECT_EQ(table("M,Ulm\nF,Ulm\n"), "1: [M] [F] / 2: [Ulm] [Ulm]");
  EXPECT_EQ(table("1,2\n3,4\n", {.header = true}), "1: 3 / 2: 4");
  EXPECT_EQ(table("town\nNew York\nSan Jose\n", {.header = true}), "town: [New York] [San Jose]");
  EXPECT_ERROR(InvalidInput, "line 1: 'x' is not a number", log("1,2,x\n1,3,4\n"));
  EXPECT_ERROR(InvalidInput, "line 1: 'x' is not a number", log("u,a,x\nu,b,4\n"));
}

TEST_F(Dialects, AHeaderThatRepeatsIsRefused) {
  EXPECT_ERROR(InvalidInput, "the header occurs again", log("user,item\n1,2\nuser,item\n1,3\n"));
  const std::string joined = "sex,town\nM,Ulm\nsex,town\nF,Ulm\n";
  EXPECT_ERROR(InvalidInput, "`header=true`", table(joined));
  EXPECT_ERROR(InvalidInput, "the header occurs again", table(joined, {.header = true}));
}

TEST_F(Dialects, WhatROrPandasWritesByDefault) {
  EXPECT_EQ(table("\"a\" \"b\"\n\"1\" 5 \"x\"\n\"2\" NA \"y\"\n"),
            "1: 1 2 / a: 5 nan / b: [x] [y]");
  EXPECT_EQ(log("\"user\",\"item\"\n\"1\",7,8\n\"2\",9,8\n"), "7 8 / 9 8");
  for (const char* text :
       {",0\n0,0.5\n1,2\n", "\"x\"\n\"1\" 0.5\n\"2\" 2\n", "\"\",\"x\"\n\"1\",0.5\n\"2\",2\n"}) {
    EXPECT_EQ(file(text).weights(), (std::vector<float>{0.5, 2})) << text;
  }
}

TEST_F(Dialects, MissingCellsAreNeverZero) {
  EXPECT_EQ(table("x,y\n1,NA\n,a\nNaN,?\n?,b\n"), "x: 1 nan nan nan / y: nan [a] nan [b]");
  EXPECT_ERROR(InvalidInput, "line 3, column 'rating': the value is missing",
               log("user,item,rating\nu,a,1\nu,b,NA\n"));
  EXPECT_ERROR(InvalidInput, "line 2, column 'item': the id is missing",
               log("user,item,rating\nu,,1\n"));
  EXPECT_ERROR(InvalidInput, "`literal_na=true` if 'NA' is one", log("user,item\nNA,a\n"));
  EXPECT_EQ(log("user,item\nNA,a\n", {.literal_na = true}), "NA a");
  EXPECT_EQ(table("land,n\nNA,NA\n,1\nDE,2\n", {.literal_na = true}),
            "land: [NA] nan [DE] / n: nan 1 2");
  EXPECT_EQ(table("x\n1\n\"\"\n2\n\n"), "x: 1 nan 2");
  EXPECT_EQ(warnings, "");
}

TEST_F(Dialects, AStrayWordDoesNotMakeAColumnText) {
  const std::string text = "age,y\n31,1\n4O,1\n25,1\n";
  EXPECT_ERROR(
      InvalidInput,
      "in.csv, line 3, column 'age': '4O' is not a number; mend it, or give `text_columns=age`",
      table(text));
  EXPECT_ERROR(InvalidInput, "line 2, column 'x'", table("x\nabc\n1\n2\n"));
  EXPECT_EQ(table(text, {.text_columns = {"AGE", "absent"}}), "age: [31] [4O] [25] / y: 1 1 1");
  EXPECT_EQ(table("zip,y\n02139,1\nT8H1N,1\n94043,1\n"), "zip: [02139] [T8H1N] [94043] / y: 1 1 1");
  EXPECT_ERROR(InvalidInput, "'none' is not a number", table("age\n1\nnone\n2\nnone\n3\n"));
  EXPECT_EQ(table("seat\n1\nA2\n2\nB7\n3\n"), "seat: [1] [A2] [2] [B7] [3]");
}

TEST_F(Dialects, DamageIsRefusedWithItsPlace) {
  EXPECT_ERROR(InvalidInput, "line 3: the row has 2 cells, but the header has 3",
               log("user,item,rating\n1,2,3\n1,2\n1,2,3\n"));
  EXPECT_ERROR(InvalidInput, "line 2: the row has 4 cells",
               log("user,item,rating\n1,2,3,5\n1,3,4,5\n"));
  EXPECT_ERROR(InvalidInput, "line 2: the row has 3 cells", log("1,2\n1,2,3\n1,3,4\n"));
  EXPECT_ERROR(InvalidInput, "line 2, column 3: 'inf' is not a number",
               log("1,2,3\n1,2,inf\n1,2,3\n"));
  EXPECT_ERROR(InvalidInput, "too large", log("1,2,3\n1,2,1e39\n1,2,3\n"));
  EXPECT_ERROR(InvalidInput, "has no item column", log("user,rating\n1,2\n"));
  EXPECT_ERROR(InvalidInput, "has a header and no rows", log("user,item\n"));
  EXPECT_ERROR(InvalidInput, "is JSON", log("{\"user\":1,\"item\":2}\n"));
  EXPECT_ERROR(InvalidInput, "is empty", log("\n \n"));
  EXPECT_ERROR(InvalidInput, "is a libsvm file", log("1 2:1 3:1\n"));
  EXPECT_ERROR(InvalidInput, "is a libsvm file", log("nan 2:1\n1 3:1\n"));
  EXPECT_ERROR(InvalidInput, "No such file", read_table(folder / "absent"));
  EXPECT_ERROR(InvalidInput, "it is a folder", read_table(folder.path()));
  EXPECT_ERROR(InvalidInput, "the limit is 1000000", table(std::string(1'000'000, ',') + "1"));
}

TEST_F(Dialects, WeightsAreTheirColumnOrTheOnlyOne) {
  const std::vector<float> expected = {0.5, 2};
  EXPECT_EQ(file("id,Weight\na,0.5\nb,2\n").weights(), expected);
  EXPECT_EQ(file("0.5\n2\n").weights(), expected);
  EXPECT_ERROR(InvalidInput, "has no column 'weight'", file("a,b\n1,2\n").weights());
  EXPECT_ERROR(InvalidInput, "line 3, column 'w': the weight is negative",
               file("w\n1\n-1\n").weights());
  EXPECT_ERROR(InvalidInput, "the weight is missing", file("w\n1\nNA\n").weights());
}

TEST(PublicData, EveryTableLoadsAsItLies) {
  TARE_SKIP_WITHOUT_DATA();
  // Rows, and a letter for each of the first columns: n for numbers and t for text.
  const std::vector<std::tuple<std::string, std::int64_t, std::string>> tables = {
      {"abalone/abalone.csv", 4177, "tnnnnnnnn"},
      {"adult/adult-test.csv", 16281, "ntntntttttnnntt"},
      {"adult/adult-train.csv", 32561, "ntntntttttnnntt"},
      {"bibtex/bibtex-test.arff", 2515, "nnn"},
      {"bibtex/bibtex-train.arff", 4880, "nnn"},
      {"filmtrust/ratings_0.txt", 10435, "nnn"},
      {"filmtrust/ratings_1.txt", 188, "nnn"},
      {"filmtrust/ratings_2.txt", 17925, "nnn"},
      {"filmtrust/ratings_3.txt", 6949, "nnn"},
      {"filmtrust/trust.txt", 1853, "nnn"},
      {"lalonde/cps_controls.txt", 15992, "nnnnnnnnnnnn"},
      {"lalonde/nswre74_controls.txt", 260, "nnnnnnnnnnnn"},
      {"lalonde/nswre74_treated.txt", 185, "nnnnnnnnnnnn"},
      {"lastfm-2k/user_artists.dat", 92834, "nnn"},
      {"lastfm-2k/user_friends.dat", 25434, "nn"},
      {"ml-100k/u.data", 100000, "nnnn"},
      {"ml-100k/u.genre", 19, "tn"},
      {"ml-100k/u.item", 1682, "ntnntn"},
      {"ml-100k/u.user", 943, "nnttt"},
      {"ml-100k/u1.base", 80000, "nnnn"},
      {"ml-100k/u1.test", 20000, "nnnn"},
      {"ml-latest-small/movies.csv", 9742, "ntt"},
      {"ml-latest-small/ratings.csv", 100836, "nnnn"},
      {"wine-quality/winequality-red.csv", 1599, "nnnnnnnnnnnn"},
      {"wine-quality/winequality-white.csv", 4898, "nnnnnnnnnnnn"},
      {"word-eval/simlex999.txt", 999, "ttn"},
      {"word-eval/wordsim353.tsv", 353, "ttn"}};
  for (const auto& [name, rows, types] : tables) {
    if (TARE_EMULATED && name.ends_with(".arff")) continue;  // Five million cells.
    const Table table =
        read_table(data_folder() / name, {.encoding = name.ends_with("u.item") ? "latin1" : ""});
    std::string found;
    for (const Column& column : table.columns) found += column.type == ColumnType::text ? 't' : 'n';
    EXPECT_EQ(table.rows(), rows) << name;
    EXPECT_EQ(found.substr(0, types.size()), types) << name;
  }
  const RatingLog log = read_ratings(data_folder() / "ml-100k/u.data");
  EXPECT_EQ(log.user_ids.size(), 943);
  EXPECT_EQ(log.item_ids.size(), 1682);
}

}  // namespace
}  // namespace tare::test
