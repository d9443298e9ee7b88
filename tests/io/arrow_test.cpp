// Arrow C streams that are built by hand, against the same rows as CSV.

#include "tare/arrow.hpp"

#include <cerrno>
#include <cmath>
#include <cstring>
#include <deque>
#include <random>

#include "tare/arrow_abi.hpp"

#include "io/reading.hpp"

namespace tare::test {
namespace {

// An array with its type. `buffers` are those after the validity bits.
struct TestArray {
  std::string name;
  std::string format;
  std::int64_t length = 0;
  std::vector<std::string> buffers;
  std::vector<std::int64_t> nulls;
  std::int64_t offset = 0;
  std::vector<TestArray> children;
  std::vector<TestArray> dictionary;
};

template <class T>
std::string buffer_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
TestArray fixed_array(std::string name, std::string format, const std::vector<T>& values,
                      std::vector<std::int64_t> nulls = {}) {
  return {std::move(name),
          std::move(format),
          std::ssize(values),
          {buffer_of(values)},
          std::move(nulls)};
}

TestArray int_array(std::string name, const std::vector<std::int64_t>& values,
                    std::vector<std::int64_t> nulls = {}) {
  return fixed_array(std::move(name), "l", values, std::move(nulls));
}

template <class Offset = std::int32_t>
TestArray text_array(std::string name, const std::vector<std::string>& values,
                     std::vector<std::int64_t> nulls = {}) {
  std::vector<Offset> offsets = {0};
  std::string text;
  for (const std::string& value : values)
    offsets.push_back(static_cast<Offset>(text.append(value).size()));
  return {std::move(name),
          sizeof(Offset) == 4 ? "u" : "U",
          std::ssize(values),
          {buffer_of(offsets), text},
          std::move(nulls)};
}

TestArray view_array(std::string name, const std::vector<std::string>& values) {
  std::vector<std::array<std::int32_t, 4>> views;
  std::string text;
  for (const std::string& value : values) {
    views.push_back(
        {static_cast<std::int32_t>(value.size()), 0, 0, static_cast<std::int32_t>(text.size())});
    std::memcpy(&views.back()[1], value.data(), value.size() <= 12 ? value.size() : 4);
    text += value;
  }
  return {std::move(name),
          "vu",
          std::ssize(values),
          {buffer_of(views), text, buffer_of(std::vector{std::ssize(text)})}};
}

TestArray category_array(std::string name, const std::vector<std::int8_t>& indices,
                         TestArray levels, std::vector<std::int64_t> nulls = {}) {
  TestArray array = fixed_array(std::move(name), "c", indices, std::move(nulls));
  array.dictionary = {std::move(levels)};
  return array;
}

TestArray batch_of(std::vector<TestArray> columns) {
  return {.format = "+s", .length = columns[0].length, .children = std::move(columns)};
}

// Counts the structs that it has handed out and that are not yet released.
struct Producer {
  std::vector<TestArray> batches;
  std::string failure;  // Instead of the end.
  std::size_t next = 0;
  int held = 0;
  std::deque<ArrowSchema> schemas;
  std::deque<ArrowArray> arrays;
  std::deque<std::vector<ArrowSchema*>> schema_lists;
  std::deque<std::vector<ArrowArray*>> array_lists;
  std::deque<std::vector<const void*>> buffer_lists;
  std::deque<std::vector<char>> blocks;  // Of exact sizes, for ASan.

  template <class Struct>
  Struct hand_out(Struct value) {
    ++held;
    value.private_data = this;
    value.release = [](Struct* self) {
      --static_cast<Producer*>(self->private_data)->held;
      self->release = nullptr;
    };
    return value;
  }

  ArrowSchema* schema_of(const TestArray& array) {
    std::vector<ArrowSchema*>& children = schema_lists.emplace_back();
    for (const TestArray& child : array.children) children.push_back(schema_of(child));
    ArrowSchema* levels = array.dictionary.empty() ? nullptr : schema_of(array.dictionary[0]);
    return &schemas.emplace_back(ArrowSchema{array.format.c_str(), array.name.c_str(), nullptr, 0,
                                             std::ssize(children), children.data(), levels});
  }

  ArrowArray* array_of(const TestArray& array) {
    std::vector<ArrowArray*>& children = array_lists.emplace_back();
    for (const TestArray& child : array.children) children.push_back(array_of(child));
    ArrowArray* levels = array.dictionary.empty() ? nullptr : array_of(array.dictionary[0]);
    std::vector<char>& valid = blocks.emplace_back((array.offset + array.length + 7) / 8, '\xff');
    for (const std::int64_t at : array.nulls)
      valid[at / 8] = static_cast<char>(valid[at / 8] ^ 1 << at % 8);
    std::vector<const void*>& buffers =
        buffer_lists.emplace_back(1, array.nulls.empty() ? nullptr : valid.data());
    for (const std::string& bytes : array.buffers)
      buffers.push_back(blocks.emplace_back(bytes.begin(), bytes.end()).data());
    return &arrays.emplace_back(ArrowArray{array.length, array.nulls.empty() ? 0 : -1, array.offset,
                                           std::ssize(buffers), std::ssize(children),
                                           buffers.data(), children.data(), levels});
  }

  static Producer& of(ArrowArrayStream* stream) {
    return *static_cast<Producer*>(stream->private_data);
  }

  ArrowArrayStream stream() {
    return hand_out(ArrowArrayStream{
        [](ArrowArrayStream* self, ArrowSchema* out) {
          *out = of(self).hand_out(*of(self).schema_of(of(self).batches[0]));
          return 0;
        },
        [](ArrowArrayStream* self, ArrowArray* out) {
          Producer& own = of(self);
          const bool ended = own.next == own.batches.size();
          *out = ended ? ArrowArray{} : own.hand_out(*own.array_of(own.batches[own.next++]));
          return ended && !own.failure.empty() ? EIO : 0;
        },
        [](ArrowArrayStream* self) { return of(self).failure.c_str(); }});
  }
};

class ArrowStreams : public ReadingTest {
 protected:
  void TearDown() override {
    for (const Producer& producer : producers_) EXPECT_EQ(producer.held, 0);
  }

  DataFile stream(std::vector<TestArray> batches, ReadOptions options = {},
                  std::string failure = "") {
    options.on_warning = [this](const std::string& message) { warnings += message; };
    ArrowArrayStream own =
        producers_.emplace_back(Producer{std::move(batches), std::move(failure)}).stream();
    return {&own, "frame", options};
  }

  DataFile frame(std::vector<TestArray> columns, ReadOptions options = {}) {
    return stream({batch_of(std::move(columns))}, std::move(options));
  }

  std::string cells(TestArray column, bool as_text = false) {
    ReadOptions options;
    if (as_text) options.text_columns = {"1"};
    return spelled(frame({std::move(column)}, options).table());
  }

  // Of a log with two rows.
  RatingLog log_with(TestArray column, ReadOptions options = {}) {
    return frame({int_array("user", {1, 2}), int_array("item", {3, 4}), std::move(column)},
                 std::move(options))
        .ratings();
  }

 private:
  std::deque<Producer> producers_;
};

TEST_F(ArrowStreams, EveryKindOfNumber) {
  EXPECT_EQ(cells(fixed_array<std::int8_t>("x", "c", {-128, 7, 1}, {1})), "x: -128 nan 1");
  EXPECT_EQ(cells(fixed_array<std::uint8_t>("x", "C", {255})), "x: 255");
  EXPECT_EQ(cells(fixed_array<std::int16_t>("x", "s", {-300})), "x: -300");
  EXPECT_EQ(cells(fixed_array<std::uint16_t>("x", "S", {65535})), "x: 65535");
  EXPECT_EQ(cells(fixed_array<std::int32_t>("x", "i", {-70000})), "x: -70000");
  EXPECT_EQ(cells(fixed_array<std::uint32_t>("x", "I", {4'000'000'000})), "x: 4000000000");
  EXPECT_EQ(cells(fixed_array<std::uint64_t>("x", "L", {~0ULL, 0}), true),
            "x: [18446744073709551615] [0]");
  EXPECT_EQ(cells(fixed_array<std::uint16_t>("x", "e", {0x3e00, 0xc500, 0x0001, 0x7e00})),
            "x: 1.5 -5 5.960464477539063e-08 nan");
  EXPECT_EQ(cells(fixed_array<float>("x", "f", {0.1F, 7, NAN, -3}), true), "x: [0.1] [7] nan [-3]");
  EXPECT_EQ(cells({"x", "b", 3, {"\x0a"}, {2}, 1}), "x: [true] nan [true]");
  EXPECT_EQ(cells({"x", "n", 2}), "x: nan nan");
  using Wide = std::array<std::int64_t, 2>;
  const TestArray decimals =
      fixed_array<Wide>("x", "d:38,2", {{-1250, -1}, {5, 0}, {0, 1}, {0, 0}});
  EXPECT_EQ(cells(decimals), "x: -12.5 0.05 1.8446744073709552e+17 0");
  EXPECT_EQ(cells(decimals, true), "x: [-12.5] [0.05] [184467440737095516.16] [0]");
  EXPECT_EQ(cells(fixed_array<std::int32_t>("x", "d:5,-2,32", {-3})), "x: -300");
  EXPECT_ERROR(InvalidInput, "frame, row 2, column 'x': infinity",
               cells(fixed_array<double>("x", "g", {1, INFINITY})));
}

TEST_F(ArrowStreams, TextIsParsedOnlyWhereItCannotBeCodes) {
  EXPECT_EQ(cells(text_array<std::int64_t>("x", {"NA", "", "b", "b"}, {2})), "x: [NA] nan nan [b]");
  EXPECT_EQ(cells(view_array("x", {"longer than twelve", "twelve bytes", "longer than thirteen"})),
            "x: [longer than twelve] [twelve bytes] [longer than thirteen]");
  EXPECT_EQ(cells({"x", "w:2", 2, {"abcd"}}), "x: [ab] [cd]");
  EXPECT_EQ(cells(text_array("x", {"02139", "7"})), "x: [02139] [7]");
  EXPECT_EQ(cells(text_array("x", {"1.5", "NA", "7"})), "x: 1.5 nan 7");
  EXPECT_EQ(cells(text_array("x", {"1970-01-02"})), "x: 86400");
  EXPECT_EQ(cells(category_array("x", {1, 0}, fixed_array<double>("", "g", {0.5, 3}))),
            "x: [3] [0.5]");
  EXPECT_EQ(spelled(log_with(text_array("rating", {"4", "3.5"}))), "1 3 4 / 2 4 3.5");
  EXPECT_ERROR(InvalidInput, "row 2, column 'rating': 'good' is not a number",
               log_with(text_array("rating", {"4", "good"})));
  const TestArray dates = text_array("time", {"01/01/1970", "01/02/1970"});
  EXPECT_ERROR(InvalidInput, "row 2, column 'time': '01/02/1970' may have the day",
               log_with(dates));
  EXPECT_EQ(log_with(dates, {.date_order = DateOrder::month_first}).times[1], 86'400);
}

TEST_F(ArrowStreams, DictionariesDifferBetweenBatches) {
  const TestArray first = batch_of(
      {category_array("x", {2, 99, 0, 3}, text_array("", {"a", "unused", "c", "d"}, {3}), {1})});
  const TestArray none = batch_of({category_array("x", {}, text_array("", {}))});
  const TestArray second =
      batch_of({category_array("x", {0, 1, 2}, text_array("", {"e", "c", "e"}))});
  const Table read = stream({first, none, second}).table();
  EXPECT_EQ(spelled(read), "x: [c] nan [a] nan [e] [c] [e]");
  EXPECT_EQ(read.columns[0].codes, (std::vector{0, kUnknown, 1, kUnknown, 2, 0, 2}));
  EXPECT_ERROR(InvalidInput, "'x' is not a valid Arrow array",
               cells(category_array("x", {1}, text_array("", {"a"}))));
}

TEST_F(ArrowStreams, TimesInEveryUnit) {
  const auto times = [&](TestArray column) {
    const RatingLog log = log_with(std::move(column));
    return fmt::format("{} +{}", fmt::join(log.times, " "), fmt::join(log.nanoseconds, " "));
  };
  using Counts = std::vector<std::int64_t>;
  EXPECT_EQ(times(fixed_array("time", "tss:", Counts{40'000, -1})), "40000 -1 +");
  EXPECT_EQ(times(fixed_array("time", "tsm:Asia/Tokyo", Counts{2000, -1})), "2 -1 +0 999000000");
  EXPECT_EQ(times(fixed_array("time", "tsu:UTC", Counts{2'000'001, 0})), "2 0 +1000 0");
  EXPECT_EQ(times(fixed_array("time", "tsn:", Counts{1'600'000'000'000'000'001, 0})),
            "1600000000 0 +1 0");
  EXPECT_EQ(times(fixed_array<std::int32_t>("time", "tdD", {1, -1})), "86400 -86400 +");
  EXPECT_EQ(times(fixed_array("time", "tdm", Counts{86'400'000, 0})), "86400 0 +");
  EXPECT_EQ(times(int_array("time", {1'600'000'000'250, 1'600'000'001'000})),
            "1600000000 1600000001 +250000000 0");
  EXPECT_EQ(times(int_array("time", {20200131, 20200201})), "1580428800 1580515200 +");
  EXPECT_ERROR(InvalidInput, "day numbers", times(int_array("time", {43861, 43862})));
  EXPECT_EQ(cells(fixed_array("x", "tDm", Counts{1500})), "x: 1.5");
  EXPECT_EQ(cells(fixed_array("x", "tsm:", Counts{1500, 1}), true),
            "x: [1970-01-01T00:00:01.5Z] [1970-01-01T00:00:00.001Z]");
  EXPECT_EQ(spelled(frame({int_array("user", {1}), int_array("item", {2}),
                           fixed_array<std::int32_t>("date", "tdD", {1}),
                           fixed_array<std::int32_t>("hour", "tts", {61})})
                        .ratings()),
            "1 2 @86461");
}

TEST_F(ArrowStreams, ALogIsTheSameAsItsCsv) {
  std::mt19937_64 random(1);
  std::string csv = "rating,movieId,userId,timestamp\n";
  std::vector<TestArray> batches;
  for (const int rows : {5000, 0, 1, 4200}) {
    std::vector<float> values;
    std::vector<std::string> items;
    std::vector<std::int64_t> users;
    std::vector<std::int64_t> times;
    for (int row = -3; row < rows; ++row) {
      values.push_back(static_cast<float>(random() % 10) / 2);
      items.push_back(fmt::format("item {}", random() % 3000));
      // Small, negative, of 7 bytes, and too large for a double.
      users.push_back(std::array{0LL, -500LL, 1LL << 50, 1LL << 62}[random() % 4] +
                      static_cast<int>(random() % 400));
      times.push_back(1'600'000'000 + static_cast<int>(random() % 1000));
      if (row >= 0)
        csv +=
            fmt::format("{},{},{},{}\n", values.back(), items.back(), users.back(), times.back());
    }
    // Both the batch and its columns are slices.
    TestArray& batch = batches.emplace_back(
        batch_of({fixed_array("rating", "f", values, {0, 2}), text_array("movieId", items, {1}),
                  int_array("userId", users), fixed_array("timestamp", "tss:", times)}));
    batch.offset = 1;
    batch.length = rows;
    for (TestArray& column : batch.children) column.length -= column.offset = 2;
  }
  const RatingLog expected = file(csv).ratings();
  for (const int threads : {1, 3}) {
    const DataFile source = stream(batches, {.threads = threads});
    const RatingLog log = source.ratings();
    EXPECT_TRUE(log.users == expected.users && log.user_ids == expected.user_ids);
    EXPECT_TRUE(log.items == expected.items && log.item_ids == expected.item_ids);
    EXPECT_TRUE(log.values == expected.values && log.times == expected.times);
    EXPECT_EQ(source.log_columns(),
              (std::vector<std::string>{"userId", "movieId", "rating", "timestamp"}));
    EXPECT_TRUE(source.holds_integers("userId") && !source.holds_integers("movieId") &&
                !source.holds_integers("timestamp"));
  }
}

TEST_F(ArrowStreams, ErrorsNameTheColumnAndTheRow) {
  const TestArray whole = batch_of({int_array("user", {1, 2}), int_array("item", {3, 4})});
  EXPECT_ERROR(
      InvalidInput, "frame, row 4, column 'item': the id is missing",
      stream({whole, batch_of({int_array("user", {1, 2}), int_array("item", {3, 4}, {1})})})
          .ratings());
  EXPECT_ERROR(InvalidInput, "row 2, column 'rating': the value is missing",
               log_with(fixed_array<double>("rating", "g", {1, NAN})));
  EXPECT_ERROR(InvalidInput, "row 1, column 'rating': the value is too large",
               log_with(fixed_array<double>("rating", "g", {1e300, 1})));
  EXPECT_ERROR(InvalidInput, "row 1, column 'time': the time is missing",
               log_with(int_array("time", {1, 2}, {0})));
  EXPECT_EQ(spelled(log_with({"rating", "n", 2})), "1 3 / 2 4");
  EXPECT_ERROR(InvalidInput, "row 2, column 1: the weight is negative",
               stream({int_array("", {1, -1})}).weights());
  EXPECT_ERROR(InvalidInput, "cannot read frame: the disk is gone",
               stream({whole}, {}, "the disk is gone"));
  EXPECT_ERROR(InvalidInput, "frame has no rows", cells(int_array("x", {})));
}

TEST_F(ArrowStreams, ANestedColumnIsRefusedOnlyIfItIsNeeded) {
  TestArray lists = {.name = "tags", .format = "+l", .length = 2};
  EXPECT_EQ(spelled(log_with(lists)), "1 3 / 2 4");
  EXPECT_ERROR(InvalidInput, "'tags' holds lists",
               log_with(lists, {.log_columns = {"user", "tags"}}));
  EXPECT_EQ(spelled(frame({lists, int_array("x", {1, 2})}).table()), "x: 1 2");
  EXPECT_NE(warnings.find("'tags' holds lists"), std::string::npos);
  EXPECT_ERROR(InvalidInput, "'tags' holds lists",
               frame({lists, int_array("x", {1, 2})}, {.label_column = "x"}).libsvm());
}

TEST_F(ArrowStreams, EveryOtherKindOfInput) {
  const TestArray index = int_array("__index_level_0__", {9, 4});
  EXPECT_EQ(frame({int_array("w", {2, 3}), index}).weights(), (std::vector<float>{2, 3}));
  EXPECT_EQ(stream({text_array("", {"b", "a", "b"})}).ids().name(1), "a");
  const LibsvmRows rows =
      frame({int_array("a", {0, 5}), {"y", "b", 2, {"\2"}}, index}, {.label_column = "y"}).libsvm();
  EXPECT_EQ(rows.labels, (std::vector<float>{0, 1}));
  EXPECT_EQ(rows.features.values, std::vector<float>{5});
  EXPECT_EQ(
      read_graph(frame({text_array("to", {"a", "b"}), text_array("from", {"c", "a"})})).ids.name(0),
      "c");
  const std::vector<Margin> margins =
      read_margins(frame({text_array("column", {"age"}), int_array("level", {30}),
                          fixed_array<double>("share", "g", {0.5})}));
  EXPECT_EQ(margins[0].level, "30");
  const SideFeatures features = read_side_features(
      frame({int_array("id", {(1LL << 60) + 1, 1LL << 60}), int_array("x", {1, 2}), index}));
  EXPECT_EQ(features.ids.name(0), "1152921504606846977");
}

TEST_F(ArrowStreams, WhatIsExportedReadsBack) {
  const RatingLog log = file("user,item,rating,time\n7,007,0.1,1600000000.5\n-2,b,3,5\n").ratings();
  ArrowArrayStream out{};
  to_arrow(log, &out, {"user", "item"});
  const DataFile back(&out, "log");
  EXPECT_EQ(spelled(back.ratings()), spelled(log));
  EXPECT_EQ(back.ratings().nanoseconds, log.nanoseconds);
  EXPECT_TRUE(back.holds_integers("user") && !back.holds_integers("item"));
  to_arrow(file("a,b\n1.5,\n,x\n2,y\n").table(), &out);
  EXPECT_EQ(spelled(DataFile(&out, "table").table()), "a: 1.5 nan 2 / b: nan [x] [y]");
  EXPECT_ERROR(InvalidInput, "read already", DataFile(&out, "table"));
}

}  // namespace
}  // namespace tare::test
