// Ordinary files that have a second, wrong reading.

#include "tare/features.hpp"
#include "tare/graph.hpp"
#include "tare/side_features.hpp"
#include "tare/split.hpp"

#include "data/columns.hpp"
#include "reading.hpp"

namespace tare::test {
namespace {

class Misreads : public ReadingTest {
 protected:
  // As "from to weight", joined by " / ".
  std::string edges(std::string_view content) {
    const Graph graph = read_graph(folder.write("edges.csv", content));
    std::vector<std::string> rows;
    for (std::int32_t from = 0; from < graph.ids.size(); ++from) {
      for (auto at = graph.edges.offsets[from]; at < graph.edges.offsets[from + 1]; ++at) {
        rows.push_back(fmt::format("{} {} {}", graph.ids.name(from),
                                   graph.ids.name(graph.edges.columns[at]),
                                   graph.edges.values[at]));
      }
    }
    return fmt::format("{}", fmt::join(rows, " / "));
  }

  static std::string joined(const Ids& ids) {
    std::string text;
    for (std::int32_t at = 0; at < ids.size(); ++at) text += fmt::format("[{}]", ids.name(at));
    return text;
  }

  std::string ids(std::string_view content) {
    return joined(read_ids(folder.write("ids", content)));
  }
};

TEST_F(Misreads, DecimalCommasAreNoSeparators) {
  for (const char separator : {';', '\t', '|', ' '}) {
    const auto with = [&](std::string text) {
      std::ranges::replace(text, ';', separator);
      return text;
    };
    for (const char* header : {"user;item;rating\n", ""}) {
      EXPECT_EQ(
          log(with(header +
                   std::string("a;x;1,5\na;y;2,5\nb;x;3,5\nb;z;4,0\nc;y;1,0\nc;z;2,5\nd;x;3,0\n"))),
          "a x 1.5 / a y 2.5 / b x 3.5 / b z 4 / c y 1 / c z 2.5 / d x 3");
    }
    EXPECT_EQ(table(with("sex;M;0,4\nsex;F;0,6\n")), "1: [sex] [sex] / 2: [M] [F] / 3: 0.4 0.6");
    EXPECT_EQ(table(with("1,5;2,5\n3,5;4,25\n")), "1: 1.5 3.5 / 2: 2.5 4.25");
    EXPECT_EQ(edges(with("a;b;0,5\nb;c;1,5\n")), "a b 0.5 / b c 1.5");
  }
}

TEST_F(Misreads, TwoSeparatorsThatFitAreRefused) {
  for (const char* text : {"a,b;c\nd,e;f\n", "id,tags\n1,3;4\n2,5;6\n", "20,5\n31,5\n",
                           "full name\nAnn Lee\n", "Report\n1,2,3\n4,5,6\n"}) {
    EXPECT_ERROR(InvalidInput, "can be cut in two ways; give `separator=", table(text)) << text;
  }
  EXPECT_EQ(table("20,5\n31,5\n", {.separator = "none"}), "1: 20.5 31.5");
  EXPECT_EQ(table("20,5\n31,5\n", {.separator = "comma"}), "1: 20 31 / 2: 5 5");
  EXPECT_EQ(table("id,tags\nu,a|b\nv,c|d\n", {.header = true}), "id: [u] [v] / tags: [a|b] [c|d]");
  EXPECT_EQ(log("New York,a,5\nSan Jose,b,4\n"), "New York a 5 / San Jose b 4");
}

TEST_F(Misreads, AnIndexIsSkippedOrRefused) {
  EXPECT_EQ(edges(",source,target\n0,1,2\n1,2,0\n"), "1 2 1 / 2 0 1");
  EXPECT_EQ(edges("\"a\" \"b\" \"w\"\n\"1\" 7 8 0.5\n"), "7 8 0.5");
  EXPECT_EQ(edges("weight,to,from\n2,a,b\n"), "b a 2");
  EXPECT_ERROR(InvalidInput, "column 1 counts the rows", edges("0,5,2\n1,2,0\n"));
  EXPECT_EQ(log("Unnamed: 0,buyer,sku\n0,a,x\n1,a,y\n2,b,x\n"), "a x / a y / b x");
  EXPECT_EQ(log(",Unnamed: 0,who,what\n0,4,a,x\n1,9,a,y\n"), "a x / a y");
  const std::string bare = "0,1,10,5\n1,1,20,3\n2,2,10,4\n3,2,30,1\n";
  EXPECT_ERROR(InvalidInput, "column 1 counts the rows; give `log_columns=2,3,4`", log(bare));
  EXPECT_EQ(file(bare, {.log_columns = {"2", "3", "4"}}).ratings().user_ids.size(), 2);
  EXPECT_EQ(file("0,0.5\n1,2.0\n").weights(), (std::vector<float>{0.5, 2}));
}

TEST_F(Misreads, AFeatureTablesIndexIsNeitherItsIdsNorAFeature) {
  const auto features = [&](const char* text, const std::string& id = "1") {
    const SideFeatures side =
        fit_side_features(file(text, {.text_columns = {id}}).table(), {.id_column = id});
    return fmt::format("{} {}", joined(side.ids), side.matrix.columns);
  };
  EXPECT_EQ(features(",item,year\n0,007,1990\n1,8,1995\n"), "[007][8] 1");
  EXPECT_EQ(features("Unnamed: 0,item,year\n4,a,1990\n2,b,1995\n"), "[a][b] 1");
  EXPECT_EQ(features(",item,year\n0,a,1990\n1,b,1995\n", "2"), "[a][b] 1");
  EXPECT_EQ(features(",mpg,cyl\nFiat,32,4\nVolvo,21,6\n"), "[Fiat][Volvo] 2");
  EXPECT_EQ(features(",x,y\n0,0.5,1\n1,1.5,2\n"), "[0][1] 2");
  EXPECT_EQ(features(",x,y\n0,5,1\n1,6,2\n", "index"), "[0][1] 2");
}

TEST_F(Misreads, PandasNumbersForColumnsAreNoData) {
  const std::string text = "0,1\n20,5.5\n30,6.5\n40,7.5\n";
  EXPECT_ERROR(InvalidInput, "`header=true`", table(text));
  EXPECT_EQ(file(text, {.header = true}).table().rows(), 3);
  EXPECT_EQ(log("0,1\na,x\nb,y\n"), "a x / b y");
  EXPECT_EQ(edges("0 1\n1 2\n"), "0 1 1 / 1 2 1");
}

TEST_F(Misreads, IdsThatLookLikeNamesAreData) {
  EXPECT_EQ(log("user:1,item:5\nuser:2,item:6\n"), "user:1 item:5 / user:2 item:6");
  EXPECT_EQ(ids("item:1\nitem:2\n"), "[item:1][item:2]");
  EXPECT_EQ(edges("a,b\nb,c\n"), "a b 1 / b c 1");
  EXPECT_ERROR(InvalidInput, "'id' counts the rows", log("id,who,what\n1,7,8\n2,7,9\n"));
}

TEST_F(Misreads, WholeIdsAreTheSameHoweverTheyWereWritten) {
  EXPECT_EQ(log("user,item\n7.0,1e+05\n8.0,2.000000000000000000e+00\n"), "7 100000 / 8 2");
  EXPECT_EQ(log("user,item\n1.10,12e3\n07.0,1.5e+00\n"), "1.10 12e3 / 07.0 1.5e+00");
  EXPECT_EQ(ids("7.0\n8.0\n"), "[7][8]");
  const auto path = folder.write("side.csv", "id,x\n7.0,1\n8.0,2\n");
  EXPECT_EQ(joined(read_side_features(path, {.id_column = "1"}).ids), "[7][8]");
  EXPECT_EQ(joined(read_side_features(path, {.id_column = "1"}, {.text_columns = {"id"}}).ids),
            "[7.0][8.0]");
  const std::string both = "user,item\n7,a\n7.0,b\n";
  EXPECT_ERROR(InvalidInput, "`text_columns=user` if they are two", log(both));
  EXPECT_EQ(log(both, {.text_columns = {"user"}}), "7 a / 7.0 b");
}

TEST_F(Misreads, ALogsTruthValuesAreOneAndZero) {
  EXPECT_EQ(log("user,item,clicked\na,x,TRUE\na,y,FALSE\n"), "a x 1 / a y 0");
  EXPECT_EQ(log("a,x,t\na,y,f\n"), "a x 1 / a y 0");
  EXPECT_ERROR(InvalidInput, "'t' is not a number", log("user,item,rating\na,x,4\na,y,t\nb,y,3\n"));
}

TEST_F(Misreads, KeysAndTimesAreNoIdsOrWeights) {
  EXPECT_EQ(edges("id,user_id,friend_id\n1,5,6\n2,6,7\n"), "5 6 1 / 6 7 1");
  EXPECT_EQ(edges("source,target,time\n1,2,1445714994\n"), "1 2 1");
  EXPECT_EQ(edges("id,next,trade\n1,5,3\n2,5,0.5\n"), "1 5 3 / 2 5 0.5");
  EXPECT_EQ(ids("0,17\n1,4\n"), "[17][4]");
  EXPECT_ERROR(InvalidInput, "column 1 counts the rows",
               log("1,7,80\n2,7,31\n3,8,80\n4,9,12\n5,9,31\n"));
}

TEST_F(Misreads, SmallFilesNeedNoFlag) {
  EXPECT_EQ(table("gender\nmale\nfemale\n"), "gender: [male] [female]");
  EXPECT_EQ(table("id,genre\na,drama\nb,comedy\n"), "id: [a] [b] / genre: [drama] [comedy]");
  EXPECT_EQ(log(",0,1,2\n17,5,6,3\n4,5,7,4\n"), "5 6 3 / 5 7 4");
  EXPECT_ERROR(InvalidInput, "`header=true`", table("low_income\nhigh_income\n"));
  EXPECT_EQ(file("0\n0.5\n2\n").weights(2, "data"), (std::vector<float>{0.5, 2}));
  EXPECT_EQ(file("0\n0.5\n2\n").weights(3, "data"), (std::vector<float>{0, 0.5, 2}));
  EXPECT_EQ(edges("user1,user2\nu1,u2\nu2,u3\n"), "u1 u2 1 / u2 u3 1");
  EXPECT_EQ(edges("0,1\n0,2\n1,0\n2,0\n"), "0 1 1 / 0 2 1 / 1 0 1 / 2 0 1");
  EXPECT_EQ(edges("0 1\n0 2\n1 2\n"), "0 1 1 / 0 2 1 / 1 2 1");
  EXPECT_ERROR(InvalidInput, "pandas", edges("0,1\n0,2\n1,2\n"));
  EXPECT_ERROR(InvalidInput, "pandas", edges("0,1\n1,7\n5,3\n"));
  EXPECT_ERROR(InvalidInput, "`header=true`", edges("0,1\n0,1\n1,2\n"));
}

TEST_F(Misreads, MarkdownIsNoData) {
  EXPECT_ERROR(InvalidInput, "Markdown fence", ids("```\na\nb\n```\n"));
  EXPECT_ERROR(InvalidInput, "a rule under", log("| user | item |\n|---|---|\n| a | x |\n"));
}

TEST_F(Misreads, ADenseTableIsNoLog) {
  const std::string text = "0,2,2,5,1,0\n1,1,1,7,0,3\n0,5,4,9,1,2\n";
  EXPECT_ERROR(InvalidInput,
               "`log_columns=1,2,3` if it is a log of user, item and value, or `label_column=1`",
               log(text));
  EXPECT_ERROR(InvalidInput, "`label_column`", log("y,a,b,c,d,e\n" + text));
  const DataFile dense = file(text, {.label_column = "1"});
  EXPECT_TRUE(dense.is_libsvm());
  const LibsvmRows rows = dense.libsvm();
  EXPECT_EQ(rows.labels, (std::vector<float>{0, 1, 0}));
  EXPECT_EQ(rows.features.offsets, (std::vector<std::int64_t>{0, 4, 8, 13}));
  EXPECT_EQ(rows.features.columns,
            (std::vector<std::int32_t>{0, 1, 2, 3, 0, 1, 2, 4, 0, 1, 2, 3, 4}));
  EXPECT_EQ(rows.features.values[6], 7);
}

TEST_F(Misreads, NearLibsvmIsRefusedAsWhatItIs) {
  for (const auto& [text, message] : {std::pair("1 0:0:1 1:2:1\n", "line 1: '0:0:1' is libffm"),
                                      {"cat 1:1 2:1\n1 3:1\n", "line 1: the label 'cat'"}}) {
    EXPECT_TRUE(file(text).is_libsvm()) << text;
    EXPECT_ERROR(InvalidInput, message, file(text).libsvm());
  }
  EXPECT_EQ(log("u\t1:2\t5\n"), "u 1:2 5");
}

TEST_F(Misreads, TimesKeepTheirOrderWithinASecond) {
  for (const auto& [early, late] : {std::pair("1700000000100", "1700000000900"),
                                    {"1700000000000001", "1700000000000002"},
                                    {"1700000000999999998", "1700000000999999999"},
                                    {"1700000000", "1700000000.5"},
                                    {"2023-11-14 22:13:20.25", "2023-11-14 22:13:20.250001"}}) {
    const RatingLog rows =
        file(fmt::format("user,item,rating,timestamp\nu,b,3,{}\nu,a,3,{}\n", late, early))
            .ratings();
    EXPECT_EQ(spelled(rows), "u b 3 @1700000000 / u a 3 @1700000000");
    for (std::uint64_t seed = 0; seed < 8; ++seed)
      EXPECT_EQ(split_latest(rows, 1, {.seed = seed}), (RowMask{1, 0})) << late;
  }
  const RatingLog rows = file("u,a,3,1700000000125\n").ratings();
  write_ratings(folder / "again", select_rows(rows, RowMask{0}, Part::kept));
  EXPECT_EQ(read_ratings(folder / "again").nanoseconds, std::vector{125'000'000});
  EXPECT_TRUE(file("u,a,3,1700000000000\n").ratings().nanoseconds.empty());
}

TEST_F(Misreads, TruthValuesAreOneLevelInAnyCase) {
  const Table source = file("ok\nTRUE\nFALSE\ntrue\n").table();
  const FeatureEncoder encoder = fit_encoder({source}, {});
  EXPECT_EQ(encode(encoder, file("ok\nFalse\nTrue\n").table()).values,
            (std::vector<float>{1, 0, 0, 1}));
  EXPECT_EQ(joined(detail::respelled(source.columns[0].levels)), "[TRUE][false][true]");
}

TEST_F(Misreads, AnEmptyRowOfATableIsMissingCells) {
  EXPECT_EQ(table("age\n20\n\n50\n\n \n"), "age: 20 nan 50");
  EXPECT_EQ(table("age\r\n\r\n20\r\n"), "age: nan 20");
  EXPECT_EQ(table("age\n20\n\n50\n", {.empty_rows = false}), "age: 20 50");
  EXPECT_ERROR(InvalidInput, "line 3, column 'weight': the weight is missing",
               file("weight\n1\n\n2\n").weights());
  const std::string text = "a,b\n1,2\n\n,\n3,4\n,\n";
  EXPECT_ERROR(InvalidInput, "line 4: the row is empty; give `empty_rows=true`", table(text));
  EXPECT_EQ(table(text, {.empty_rows = true}), "a: 1 nan 3 / b: 2 nan 4");
  EXPECT_EQ(table(text, {.empty_rows = false}), "a: 1 3 / b: 2 4");
}

TEST_F(Misreads, AListOfIdsIsReadLikeAnyFile) {
  using namespace std::string_literals;
  for (const std::string& text :
       {"a\n07\n"s, "a\r\r07"s, "\xff\xfe\x61\0\n\0\x30\0\x37\0"s, "movieId\na\n07\na\n"s,
        ",0\n0,a\n1,07\n"s, "\"\",\"x\"\n\"1\",\"a\"\n\"2\",\"07\"\n"s,
        "\"x\"\n\"1\" \"a\"\n\"2\" \"07\"\n"s, "title;item\nA;a\nB;07\n"s}) {
    EXPECT_EQ(ids(text), "[a][07]") << text;
  }
  EXPECT_EQ(ids("Matrix, The\nThing, The\n"), "[Matrix, The][Thing, The]");
  EXPECT_EQ(ids("Toy Story\n1917\n300\n"), "[Toy Story][1917][300]");
  EXPECT_EQ(ids("\n"), "");
}

TEST_F(Misreads, SparkPutsABackslashBeforeAQuote) {
  EXPECT_EQ(log("u,\"say \\\"hi\\\", Al\",5\nv,\"c:\\\",4\n"), "u say \"hi\", Al 5 / v c:\\ 4");
}

TEST_F(Misreads, AListInAnotherColumnDoesNotSetTheDecimalMarkUnseen) {
  EXPECT_EQ(log("user,item,rating,tags\nu,a,3.500,\"1,2\"\nv,a,4.250,\"3,4\"\n"),
            "u a 3.5 / v a 4.25");
  EXPECT_ERROR(InvalidInput, "`decimal=point`", table("x\ty\n3.500\t1,2\n4.250\t3,4\n"));
}

TEST_F(Misreads, APointThatMayGroupThousandsIsRefused) {
  EXPECT_ERROR(InvalidInput, "`decimal=comma`", table("pay\tn\n1.200\t1\n950\t2\n"));
  EXPECT_ERROR(InvalidInput, "`decimal=comma`", table("pay\n1.200\n950\n"));
  EXPECT_EQ(table("pay\tn\n1.200\t0.5\n950\t2\n"), "pay: 1.2 950 / n: 0.5 2");
  EXPECT_EQ(table("weight\n1.125\n2\n"), "weight: 1.125 2");
}

TEST_F(Misreads, StrayQuotesThatJoinRowsAreRefused) {
  const std::string text = "title\tyear\nPop\t1977\n\"Heroes\t1977\nMix 12\"\t1979\n";
  EXPECT_ERROR(InvalidInput, "line 3: quotes join lines", table(text));
  EXPECT_EQ(table(text, {.quotes = false}),
            "title: [Pop] [\"Heroes] [Mix 12\"] / year: 1977 1977 1979");
  EXPECT_EQ(file(text, {.quotes = true}).table().rows(), 2);
  EXPECT_EQ(table("title,year\n\"two\nlines\",1977\n"), "title: [two\nlines] / year: 1977");
}

TEST_F(Misreads, ATwoDigitYearOfEitherCenturyIsRefused) {
  EXPECT_ERROR(InvalidInput, "'1/31/68' may be in either century", table("born,n\n1/31/68,1\n"));
  EXPECT_EQ(table("due,n\n1/31/2068,1\n1/31/20,2\n"), "due: 3095193600 1580428800 / n: 1 2");
}

TEST_F(Misreads, ANameMayStartLikeAComment) {
  EXPECT_EQ(table("# of kids,age\n1,30\n"), "# of kids: 1 / age: 30");
  EXPECT_EQ(table("% change,age\n1,30\n"), "% change: 1 / age: 30");
  EXPECT_EQ(table("# kids,age\n1,30\n"), "kids: 1 / age: 30");
  EXPECT_EQ(log("# movie_id, user_id, rating\n10\t1\t3\n11\t1\t4\n"), "1 10 3 / 1 11 4");
}

TEST_F(Misreads, ATimeOfDayInItsOwnColumnJoinsTheDate) {
  for (const char* text :
       {"u a 5 2020-01-01 23:00:00\nu b 4 2020-01-01 01:00:00\n",
        "user,item,rating,date,time\nu,a,5,1 Jan 2020,11:00 PM\nu,b,4,1 Jan 2020,01:00\n"}) {
    const std::string expected = "u a 5 @1577919600 / u b 4 @1577840400";
    EXPECT_EQ(log(text), expected) << text;
    EXPECT_EQ(warnings, "");
    file(text).write_split(std::vector<std::uint8_t>(2), folder / "kept.csv", folder / "held.csv");
    EXPECT_EQ(spelled(read_ratings(folder / "kept.csv")), expected) << text;
  }
  EXPECT_ERROR(
      InvalidInput, "line 4, column 'time': 'noon' is not a time of day",
      log("user,item,date,time\nu,a,2020-01-01,1:00\nu,b,2020-01-01,2:00\nu,c,2020-01-01,noon\n"));
}

TEST_F(Misreads, RivalNamesAreSettledOrRefused) {
  EXPECT_EQ(log("userId,movie,movieId\n1,Hamlet,10\n2,Hamlet,11\n"), "1 10 / 2 11");
  EXPECT_EQ(log("user,item,rating,date,time\nu,a,5,2020-01-01,120\n"), "u a 5 @1577836800");
  EXPECT_EQ(log("user,item,weight,rating\nu,a,2,5\n"), "u a 5");
  EXPECT_ERROR(InvalidInput, "'artist' or 'track'; give `log_columns`",
               log("user,artist,track\nu,a,t\n"));
}

TEST_F(Misreads, JoinedFilesLoseTheirByteOrderMarks) {
  const std::string mark = "\xef\xbb\xbf";
  EXPECT_EQ(log(mark + "1,a,5\n2,a,4\n" + mark + "1,b,3\n"), "1 a 5 / 2 a 4 / 1 b 3");
}

TEST_F(Misreads, RsRowNamesNeedNoQuotesOrNumbers) {
  EXPECT_EQ(table("age\tsex\n1\t20\tM\n2\t30\tF\n"), "1: 1 2 / age: 20 30 / sex: [M] [F]");
  EXPECT_EQ(table("\"mpg\" \"cyl\"\n\"Fiat\" 32 4\n\"Volvo\" 21 4\n"),
            "1: [Fiat] [Volvo] / mpg: 32 21 / cyl: 4 4");
}

}  // namespace
}  // namespace tare::test
