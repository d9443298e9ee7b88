// Ordinary files that have a second, wrong reading.

#include "reading.hpp"

namespace tare::test {
namespace {

using Misreads = ReadingTest;

TEST_F(Misreads, AListInAnotherColumnDoesNotSetTheDecimalMarkUnseen) {
  EXPECT_EQ(log("user,item,rating,tags\nu,a,3.500,\"1,2\"\nv,a,4.250,\"3,4\"\n"),
            "u a 3.5 / v a 4.25");
  EXPECT_EQ(table("x\ty\n3.500\t1,2\n4.250\t3,4\n"), "x: 3500 4250 / y: 1.2 3.4");
  EXPECT_TRUE(contains(warnings, "--decimal point"));
}

TEST_F(Misreads, APointThatMayGroupThousandsIsReported) {
  EXPECT_EQ(table("pay\tn\n1.200\t1\n950\t2\n"), "pay: 1.2 950 / n: 1 2");
  EXPECT_TRUE(contains(warnings, "--decimal comma"));
  EXPECT_EQ(table("pay\tn\n1.200\t0.5\n950\t2\n"), "pay: 1.2 950 / n: 0.5 2");
  EXPECT_EQ(warnings, "");
}

TEST_F(Misreads, StrayQuotesThatJoinRowsAreReported) {
  table("title\tyear\nPop\t1977\n\"Heroes\t1977\nLow\t1977\nMix 12\"\t1979\n");
  EXPECT_TRUE(contains(warnings, "line 3: quotes join lines"));
  EXPECT_EQ(table("title,year\n\"two\nlines\",1977\n"), "title: [two\nlines] / year: 1977");
  EXPECT_EQ(warnings, "");
}

TEST_F(Misreads, ATwoDigitYearInTheFutureIsReported) {
  table("born,n\n1/31/68,1\n");
  EXPECT_TRUE(contains(warnings, "'1/31/68' is taken to be in 2068"));
  table("due,n\n1/31/2068,1\n1/31/20,2\n");
  EXPECT_EQ(warnings, "");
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

TEST_F(Misreads, RivalNamesAreReported) {
  EXPECT_EQ(log("userId,movie,movieId\n1,Hamlet,10\n2,Hamlet,11\n"), "1 10 / 2 11");
  EXPECT_TRUE(contains(warnings, "'movieId' as the item; --log-columns"));
  EXPECT_EQ(log("user,item,rating,date,time\nu,a,5,2020-01-01,120\n"), "u a 5 @1577836800");
  EXPECT_TRUE(contains(warnings, "'date' as the time; --log-columns"));
}

TEST_F(Misreads, JoinedFilesLoseTheirByteOrderMarks) {
  const std::string mark = "\xef\xbb\xbf";
  EXPECT_EQ(log(mark + "1,a,5\n2,a,4\n" + mark + "1,b,3\n"), "1 a 5 / 2 a 4 / 1 b 3");
}

TEST_F(Misreads, RsRowNamesNeedNoQuotesOrNumbers) {
  EXPECT_EQ(table("age\tsex\n1\t20\tM\n2\t30\tF\n"), "1: 1 2 / age: 20 30 / sex: [M] [F]");
  EXPECT_TRUE(contains(warnings, "one name short"));
  EXPECT_EQ(table("\"mpg\" \"cyl\"\n\"Fiat\" 32 4\n\"Volvo\" 21 4\n"),
            "1: [Fiat] [Volvo] / mpg: 32 21 / cyl: 4 4");
}

}  // namespace
}  // namespace tare::test
