// The formats of the field, the writers, and seeded properties of writing and then reading.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <random>

#include "io/reading.hpp"

namespace tare::test {
namespace {

using namespace std::string_literals;
using Formats = ReadingTest;
using RoundTrip = ReadingTest;

TEST_F(Formats, LibsvmKeepsIndicesAsWritten) {
  const DataFile svm = file("# top\n+1 qid:3 4:.5 0:-2 # note\r\n\n-1.5\tqid:9\n0 qid:9 7:1e2");
  const LibsvmRows rows = svm.libsvm();
  EXPECT_TRUE(svm.is_libsvm());
  EXPECT_EQ(rows.labels, (std::vector<float>{1, -1.5, 0}));
  EXPECT_EQ(rows.queries, (std::vector<std::int64_t>{3, 9, 9}));
  EXPECT_EQ(rows.features.offsets, (std::vector<std::int64_t>{0, 2, 2, 3}));
  EXPECT_EQ(rows.features.columns, (std::vector<std::int32_t>{0, 4, 7}));
  EXPECT_EQ(rows.features.values, (std::vector<float>{-2, 0.5, 100}));
  EXPECT_EQ(rows.features.column_count, 8);
  EXPECT_TRUE(file("1:1 2:1\n3:1\n").libsvm().labels.empty());
  EXPECT_FALSE(file("1,2,3,2020-01-31 10:30\n").is_libsvm());
  EXPECT_FALSE(file("1::2::3\n").is_libsvm());

  EXPECT_ERROR(InvalidInput, "line 2: the row has no label", file("1 1:1\n2:1\n").libsvm());
  EXPECT_ERROR(InvalidInput, "line 1: feature 2 is given twice", file("1 2:1 2:3\n").libsvm());
  EXPECT_ERROR(InvalidInput, "from 0 to 2147483646", file("1 2147483647:1\n").libsvm());
  EXPECT_ERROR(InvalidInput, "the feature value 'nan'", file("1 2:nan\n").libsvm());
  EXPECT_TRUE(file("nan 1:1\n-inf 2:1\n").is_libsvm());
  EXPECT_ERROR(InvalidInput, "line 1: the label 'nan'", file("nan 1:1\n").libsvm());
  EXPECT_ERROR(InvalidInput, "'7' is not index:value", file("1 2:1 7\n").libsvm());
}

TEST_F(Formats, MultilabelRowsMayHaveNoLabels) {
  const MultilabelRows rows = file("3 6 18\n17,3 0:1 5:.5\n 2:1\n1, 2 0:1\n").multilabel();
  EXPECT_EQ(rows.labels.offsets, (std::vector<std::int64_t>{0, 2, 2, 4}));
  EXPECT_EQ(rows.labels.columns, (std::vector<std::int32_t>{3, 17, 1, 2}));
  EXPECT_EQ(rows.labels.column_count, 18);
  EXPECT_EQ(rows.features.columns, (std::vector<std::int32_t>{0, 5, 2, 0}));
}

TEST_F(Formats, MatrixMarket) {
  const auto matrix = [](const char* rest) { return "%%MatrixMarket matrix "s + rest; };
  EXPECT_EQ(log(matrix("coordinate REAL general\n% c\n\n2 3 2\n1 3 .5\n2 1 -2\n")),
            "1 3 0.5 / 2 1 -2");
  EXPECT_EQ(log(matrix("coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n")), "1 1 / 2 1 / 1 2");
  EXPECT_EQ(log(matrix("coordinate integer skew-symmetric\n2 2 1\n2 1 3\n")), "2 1 3 / 1 2 -3");
  EXPECT_EQ(table(matrix("array real general\n2 2\n1\n2\n3\n4\n")), "1: 1 2 / 2: 3 4");
  EXPECT_EQ(table(matrix("array real symmetric\n3 3\n1\n2\n3\n4\n5\n6\n")),
            "1: 1 2 3 / 2: 2 4 5 / 3: 3 5 6");
  EXPECT_EQ(table(matrix("array real skew-symmetric\n3 3\n1\n2\n3\n")),
            "1: 0 1 2 / 2: -1 0 3 / 3: -2 -3 0");

  EXPECT_ERROR(InvalidInput, "announces 1000000000 entries, and ends after 1",
               log(matrix("coordinate real general\n1000000000 9 1000000000\n1 1 1\n")));
  EXPECT_ERROR(InvalidInput, "line 3: the row '3'",
               log(matrix("coordinate real general\n2 2 1\n3 1 1\n")));
  EXPECT_ERROR(InvalidInput, "line 4: there are more",
               log(matrix("coordinate pattern general\n2 2 1\n1 1\n1 2\n")));
  EXPECT_ERROR(InvalidInput, "'complex'",
               log(matrix("coordinate complex general\n1 1 1\n1 1 1 1\n")));
}

TEST_F(Formats, NetflixLayout) {
  EXPECT_EQ(log("1:\n9,3,2005-09-06\n2:\n3:\n8,5,1970-01-02\n"),
            "9 1 3 @1125964800 / 8 3 5 @86400");
  EXPECT_EQ(log("1:\r\n9,1970-01-02\r\n"), "9 1 @86400");
  EXPECT_EQ(log("1:\n9\n8\n"), "9 1 / 8 1");
  EXPECT_ERROR(InvalidInput, "line 4, column 'rating'",
               log("1:\n9,3,2005-09-06\n2:\n8,x,2005-09-06\n"));
}

TEST_F(Formats, Arff) {
  const std::string top =
      "% c\n@RELATION r\n@attribute 'a b' numeric\n@attribute c {no, yes}\n@data\n";
  EXPECT_EQ(table(top + "1.5, 'yes'\n% c\n?,no\n{1 yes}\n{0 2}\n"),
            "a b: 1.5 nan 0 2 / c: [yes] [no] [yes] [no]");
  EXPECT_ERROR(InvalidInput, "line 7: the row has 1 cell", table(top + "1,no\n2\n"));
  EXPECT_ERROR(InvalidInput, "line 6: '2' is not the index", table(top + "{2 1}\n"));
}

std::string npy(const std::string& dictionary, const std::string& elements) {
  return "\x93NUMPY\1\0"s + static_cast<char>(dictionary.size()) + '\0' + dictionary + elements;
}

TEST_F(Formats, Npy) {
  const std::vector<float> values = {1, 2, 3, 4, 5, 0.1F};
  write_npy(folder / "m.npy", MatrixView{values, 2, 3});
  std::string dictionary = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }";
  dictionary.resize(117, ' ');  // What numpy.save writes.
  EXPECT_EQ(folder.read("m.npy"),
            npy(dictionary + '\n', {reinterpret_cast<const char*>(values.data()), 24}));
  EXPECT_EQ(table(folder.read("m.npy")), "1: 1 4 / 2: 2 5 / 3: 3 0.10000000149011612");
  write_npy(folder / "v.npy", values);
  EXPECT_EQ(read_weights(folder / "v.npy"), values);

  EXPECT_EQ(table(npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2)}",
                      "\0\1\0\2\1\0\xff\xff"s)),
            "1: 1 2 / 2: 256 -1");
  const std::array<std::int64_t, 6> ids = {(1LL << 60) + 1, 7, 4, (1LL << 60) + 2, 7, 5};
  const std::string pairs = npy("{'descr': '<i8', 'shape': (2, 3)}",
                                {reinterpret_cast<const char*>(ids.data()), sizeof ids});
  EXPECT_EQ(log(pairs), "1152921504606846977 7 4 / 1152921504606846978 7 5");
  file(pairs).write_split(std::vector<std::uint8_t>{0, 1}, folder / "kept", folder / "held");
  EXPECT_EQ(folder.read("held"), "user,item,rating\n1152921504606846978,7,5\n");
  EXPECT_ERROR(InvalidInput, "announces 1000000000 x 1",
               table(npy("{'descr': '<f8', 'shape': (1000000000,)}", "12345678")));
  EXPECT_ERROR(InvalidInput, "'|O'", table(npy("{'descr': '|O', 'shape': (1,)}", "1")));
  EXPECT_ERROR(InvalidInput, "the shape is",
               table(npy("{'descr': '|u1', 'shape': (1, 1, 1)}", "1")));
}

TEST_F(Formats, WrittenTextIsNeverAFormula) {
  RatingLog rows;
  for (const char* id : {"=1+1", "@a", "-5", "-x", "'=a", "it's", "a,\"b\""}) {
    rows.users.push_back(rows.user_ids.add(id));
    rows.items.push_back(rows.item_ids.add("i"));
  }
  write_ratings(folder / "out", rows);
  EXPECT_EQ(folder.read("out"),
            "user,item\n\"'=1+1\",i\n\"'@a\",i\n-5,i\n\"'-x\",i\n\"''=a\",i\nit's,i\n\"a,"
            "\"\"b\"\"\",i\n");
  EXPECT_EQ(read_ratings(folder / "out").user_ids, rows.user_ids);

  write_column(folder / "out", "weight", std::vector<float>{0.1F, 1e6, NAN});
  EXPECT_EQ(folder.read("out"), "weight\n0.1\n1000000\nNA\n");
  write_ids(folder / "out", Ids::numbered(2));
  EXPECT_EQ(folder.read("out"), "0\n1\n");
  rows.user_ids.add("a\nb");
  EXPECT_ERROR(InvalidInput, "line break", write_ids(folder / "out", rows.user_ids));
  rows.values = {1};
  EXPECT_ERROR(InvalidInput, "1 ratings for 7 rows", write_ratings(folder / "out", rows));
  EXPECT_EQ(folder.read("out"), "0\n1\n");
}

TEST_F(Formats, ANameThatEndsInGzIsCompressed) {
  std::vector<float> values(200'000);
  std::iota(values.begin(), values.end(), 0.5F);
  write_column(folder / "w.csv.gz", "weight", values);
  write_npy(folder / "w.npy.GZ", values);
  for (const char* name : {"w.csv.gz", "w.npy.GZ"}) {
    EXPECT_TRUE(folder.read(name).starts_with("\x1f\x8b")) << name;
    EXPECT_TRUE(read_weights(folder / name) == values) << name;
  }
}

std::string random_text(std::mt19937_64& random, std::string_view alphabet, std::size_t longest) {
  std::string text(1 + random() % longest, ' ');
  for (char& byte : text) byte = alphabet[random() % alphabet.size()];
  return text;
}

// The files span many blocks, so line breaks inside quotes fall on the cuts between them.
TEST_F(RoundTrip, LogsAtAnyThreadCount) {
  std::mt19937_64 random(1);
  for (const char* alphabet : {"0123456789", "ab01,;|:\t \"'\n\n\n\r=-#", "ab0"}) {
    RatingLog written;
    for (int row = 0; row < 15000; ++row) {
      written.users.push_back(written.user_ids.add(random_text(random, alphabet, 4)));
      written.items.push_back(written.item_ids.add(random_text(random, alphabet, 12)));
      written.values.push_back(
          std::bit_cast<float>(static_cast<std::uint32_t>(random()) & 0xbfffffff));
      written.times.push_back(static_cast<std::int64_t>(random() % 4'000'000'000) - 1'000'000'000);
    }
    write_ratings(folder / "log", written);
    for (const int threads : {1, 3}) {
      const RatingLog read = read_ratings(folder / "log", {.threads = threads});
      EXPECT_TRUE(read.users == written.users && read.user_ids == written.user_ids) << alphabet;
      EXPECT_TRUE(read.items == written.items && read.item_ids == written.item_ids) << alphabet;
      EXPECT_TRUE(read.values == written.values && read.times == written.times) << alphabet;
    }
  }
}

// One way to write a log's cells, drawn at random.
class Dialect {
 public:
  explicit Dialect(std::mt19937_64& random)
      : separator_(std::array{",", "\t", ";", "|", "::", " ", "  "}[random() % 7]),
        line_end_(std::array{"\n", "\r\n", "\r"}[random() % 3]),
        top_(std::array{"", "\xef\xbb\xbf", "# a comment"}[random() % 3]),
        quote_(random() % 3 == 0 ? "\"" : ""),
        padding_(random() % 3 == 0 ? " " : ""),
        trailing_(random() % 4 == 0),
        decimal_comma_(separator_ != "," && random() % 2 == 0),
        empty_rows_(random() % 4 == 0) {
    std::ranges::shuffle(order_, random);
  }

  std::string text(const std::vector<std::array<std::string, 4>>& rows) const {
    std::string all = top_ + (top_.starts_with('#') ? line_end_ : "");
    all += line({"UserID", "movie_id", "Rating", "timestamp"});
    for (std::size_t row = 0; row < rows.size(); ++row) {
      all += line(rows[row]) + (empty_rows_ && row % 900 == 0 ? line_end_ : "");
    }
    return all;
  }

 private:
  std::string line(std::array<std::string, 4> cells) const {
    if (decimal_comma_) std::ranges::replace(cells[2], '.', ',');
    std::string row;
    for (const int column : order_) {
      row += quote_ + cells[column] + quote_ + padding_;
      if (column != order_.back() || trailing_) row += separator_;
    }
    return row + line_end_;
  }

  std::string separator_, line_end_, top_, quote_, padding_;
  bool trailing_, decimal_comma_, empty_rows_;
  std::array<int, 4> order_ = {0, 1, 2, 3};
};

TEST_F(RoundTrip, ShuffledRowsInAnyDialectKeepTheirCells) {
  std::mt19937_64 random(5);
  std::vector<std::array<std::string, 4>> rows(1500);
  for (std::array<std::string, 4>& row : rows) {
    row = {random_text(random, "0123456789", 4), "m" + random_text(random, "ab0:", 1) + "x",
           fmt::format("{}", static_cast<double>(random() % 41) / 4 - 5),
           std::to_string(random() % 2'000'000'000)};
  }
  for (int trial = 0; trial < (TARE_EMULATED ? 30 : 200); ++trial) {
    std::ranges::shuffle(rows, random);
    std::string expected;
    for (const auto& [user, item, value, time] : rows) {
      expected +=
          fmt::format("{}{} {} {} @{}", expected.empty() ? "" : " / ", user, item, value, time);
    }
    const std::string text = Dialect(random).text(rows);
    EXPECT_TRUE(log(text) == expected) << text.substr(0, 200);
    EXPECT_EQ(warnings, "") << text.substr(0, 200);
  }
}

TEST_F(RoundTrip, TablesWithMissingCells) {
  std::mt19937_64 random(2);
  Table written{{{.name = "=x, y"}, {.name = "kind", .type = ColumnType::text}}};
  for (int row = 0; row < 8000; ++row) {
    written.columns[0].numbers.push_back(row % 7 == 0 ? NAN : std::bit_cast<double>(random() >> 2));
    Column& kind = written.columns[1];
    kind.codes.push_back(row % 5 == 0 ? kUnknown
                                      : kind.levels.add(random_text(random, "ab ,\"\n", 5)));
  }
  write_table(folder / "table", written);
  EXPECT_TRUE(spelled(read_table(folder / "table", {.threads = 3})) == spelled(written));
}

TEST_F(RoundTrip, EveryShortCellAgreesWithStrtod) {
  std::mt19937_64 random(3);
  std::string text = "x\n";
  std::vector<double> expected;
  for (int trial = 0; trial < 30000; ++trial) {
    const std::string cell =
        random_text(random, "01234567890123456789..-", trial % 2 == 0 ? 5 : 18);
    char* stop = nullptr;
    const double number = std::strtod(cell.c_str(), &stop);
    if (*stop == 0) {
      text += cell + '\n';
      expected.push_back(number);
    } else if (trial < 600) {
      const ReadOptions options = {.header = true, .decimal = DecimalMark::point};
      EXPECT_ERROR(InvalidInput, "is not a number", file("x\n1\n" + cell + '\n', options).weights())
          << cell;
    }
  }
  EXPECT_TRUE(file(text).table().columns[0].numbers == expected);

  // Columns of short cells, and of whole numbers, have readers of their own.
  for (const bool whole : {false, true}) {
    text = "x\n";
    expected.clear();
    for (int row = 0; row < 10000; ++row) {
      std::string cell = random_text(random, "0123456789", whole ? 15 : 6);
      if (!whole && row % 3 > 0) cell.insert(random() % (cell.size() + 1), ".");
      if (!whole && row % 2 > 0) cell.insert(0, "-");
      text += cell + '\n';
      expected.push_back(std::strtod(cell.c_str(), nullptr));
    }
    EXPECT_TRUE(file(text).table().columns[0].numbers == expected);
  }
}

TEST_F(RoundTrip, EmptyLinesLeaveNoGapsAndTheFirstFaultIsNamed) {
  std::string text;
  for (int row = 0; row < 30000; ++row)
    text += fmt::format("{},a,1\n{}", row, row % 1000 == 0 ? "\n" : "");
  EXPECT_EQ(file(text, {.threads = 3}).ratings().user_ids, Ids::numbered(30000));
  EXPECT_ERROR(InvalidInput, "line 30031, column 3: 'x'",
               log(text + "1,a,x\n" + text + "1,a,y\n", {.threads = 3}));
}

// Any bytes give a result or a typed error; the sanitizers watch for the rest.
TEST_F(RoundTrip, DamagedFilesNeverCrash) {
  std::mt19937_64 random(4);
  const std::vector<std::string> seeds = {
      "# c\nuser;item;rating;time\n\"a\";1;1,5;31/01/2020 10:00\nb;2;3;01/02/2020\n",
      "1 2 3\n4 5 6\n",
      "1,2 qid:1 3:1 4:.5\n",
      "1:\n2,3,2005-09-06\n",
      "%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n3\n",
      "@relation r\n@attribute a {x,y}\n@data\n{0 y}\n'x'\n",
      npy("{'descr': '<i2', 'fortran_order': True, 'shape': (2, 2)}", "12345678")};
  for (int trial = 0; trial < 1500; ++trial) {
    std::string text = seeds[trial % seeds.size()];
    for (int edit = 0; edit <= trial % 3 && !text.empty(); ++edit) {
      text.replace(random() % text.size(), random() % 9,
                   random_text(random, "019a,;: \t\r\n\"'#{}.-\xe9", 3));
    }
    try {
      const DataFile damaged = file(text);
      if (trial % 4 < 2) spelled(damaged.ratings());
      if (trial % 4 == 2) spelled(damaged.table());
      if (trial % 4 == 3) damaged.multilabel();
    } catch (const InvalidInput& error) {
      EXPECT_TRUE(contains(error.what(), "in.csv")) << text;
    }
  }
}

}  // namespace
}  // namespace tare::test
