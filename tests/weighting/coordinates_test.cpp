// Bins of tables, margins and rating logs.

#include "tare/coordinates.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "tare/matching.hpp"

#include "support/columns.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using Doubles = std::vector<double>;
using Ints = std::vector<int>;

constexpr std::int64_t kDay = 86400;
const std::vector<std::string> all_six{"t", "dt", "us", "ms", "ut", "un"};

Ints ints(View<std::uint16_t> bins) {
  const std::vector<std::uint16_t> values = bins.to_vector();
  return {values.begin(), values.end()};
}

Ints source_counts(const Coordinate& coordinate) {
  Ints counts(coordinate.bin_count());
  for (const int bin : ints(coordinate.source_bins())) ++counts.at(bin);
  return counts;
}

Doubles repeated(const std::vector<std::pair<double, int>>& runs) {
  Doubles values;
  for (const auto& [value, count] : runs) values.insert(values.end(), count, value);
  return values;
}

struct Row {
  int user;
  int item;
  std::int64_t time;
};

RatingLog log_of(const std::vector<Row>& rows) {
  RatingLog log;
  for (const Row& row : rows) {
    log.users.push_back(log.user_ids.add(std::to_string(row.user)));
    log.items.push_back(log.item_ids.add(std::to_string(row.item)));
    log.times.push_back(row.time);
  }
  return log;
}

// The six values of `row`, by their definitions.
Ints naive_values(const std::vector<Row>& log, const Row& row) {
  const auto day = [](const Row& some) {
    return static_cast<int>(std::floor(some.time / 86400.0));
  };
  Ints values(6);
  for (const Row& other : log) {
    const int age = day(row) - day(other);
    values[0] = std::max(values[0], age);
    if (other.item == row.item) {
      values[1] = std::max(values[1], age);
      ++values[3];
    }
    if (other.user == row.user) {
      ++values[2];
      values[4] = std::max(values[4], age);
      values[5] += age > 0 || (age == 0 && other.item < row.item) ? 1 : 0;
    }
  }
  return values;
}

class CoordinatesTest : public DeviceTest {
 protected:
  Coordinate bin(const Doubles& source, const CoordinateOptions& given = {}) {
    return bin(numbers("x", source), numbers("x", source), given);
  }
  Coordinate bin(const Column& source, const Column& target, const CoordinateOptions& given = {}) {
    return table_coordinates(context(), {{source}}, {{target}}, {}, given).front();
  }

  // With an edge at every whole number, a bin is its value.
  Coordinates unbinned(const std::vector<Row>& log, const std::vector<Row>& recent) {
    Doubles edges(200);
    std::iota(edges.begin(), edges.end(), 1);
    CoordinateOptions given;
    for (const std::string& name : all_six) given.edges[name] = edges;
    return rating_coordinates(context(), log_of(log), log_of(recent), all_six, given);
  }
};

TEST_P(CoordinatesTest, QuantileBinsHoldEqualCounts) {
  Doubles values(1000);
  std::iota(values.begin(), values.end(), -500);
  std::ranges::shuffle(values, std::mt19937(1));
  const Coordinate coordinate = bin(values);
  EXPECT_EQ(source_counts(coordinate), Ints(20, 50));
  EXPECT_EQ(coordinate.label(0), "(-inf, -450)");
  EXPECT_EQ(coordinate.label(10), "[0, 50)");
  EXPECT_TRUE(all_near(coordinate.target_shares(), Doubles(20, .05), 1e-12));
  EXPECT_EQ(coordinate.target_size(), 1000);
  EXPECT_TRUE(coordinate.ordered());
  EXPECT_TRUE(coordinate.warnings().empty());
}

TEST_P(CoordinatesTest, TiesNeitherMergeRareValuesNorWasteBins) {
  EXPECT_EQ(source_counts(bin(repeated({{0, 1}, {1, 2}, {2, 97}}))), (Ints{1, 2, 97}));
  EXPECT_EQ(source_counts(bin(repeated({{0, 500}, {-0.0, 499}, {1, 1}}), {.bins = 2})),
            (Ints{999, 1}));
  EXPECT_EQ(source_counts(bin(repeated({{7, 30}}))), Ints{30});
  EXPECT_EQ(source_counts(bin({1, 2, 3}, {.bins = 1})), Ints{3});

  Doubles zero_inflated(900, 0);
  Doubles top_coded(900, 1000);
  for (int value = 1; value <= 100; ++value) {
    zero_inflated.push_back(value);
    top_coded.push_back(value);
  }
  EXPECT_EQ(source_counts(bin(zero_inflated, {.bins = 5})), (Ints{900, 25, 25, 25, 25}));
  EXPECT_EQ(source_counts(bin(top_coded, {.bins = 5})), (Ints{25, 25, 25, 25, 900}));
  std::ranges::replace(top_coded, 1000, 50.5);
  EXPECT_EQ(source_counts(bin(top_coded, {.bins = 5})), (Ints{25, 25, 900, 25, 25}));
}

TEST_P(CoordinatesTest, UniformAndGivenEdges) {
  const Doubles values{0, 1, 2.5, 7.4, 10};
  EXPECT_EQ(ints(bin(values, {.bins = 4, .binning = Binning::uniform}).source_bins()),
            (Ints{0, 0, 1, 2, 3}));
  EXPECT_EQ(ints(bin(values, {.edges = {{"x", {1, 5, 20}}}}).source_bins()), (Ints{0, 1, 1, 2, 2}));
  EXPECT_ERROR(InvalidInput, "ascending", bin(values, {.edges = {{"x", {1, 1}}}}));
  EXPECT_ERROR(InvalidInput, "`bins` is 0", bin(values, {.bins = 0}));
  EXPECT_ERROR(InvalidInput, "infinity", bin({1, INFINITY}));
}

TEST_P(CoordinatesTest, MissingCellsHaveTheirOwnBin) {
  const Coordinate some = bin(numbers("x", {2, NAN, 1}), numbers("x", {NAN, 2}));
  EXPECT_EQ(ints(some.source_bins()), (Ints{1, 2, 0}));
  EXPECT_EQ(some.target_shares(), (Doubles{0, .5, .5}));
  EXPECT_EQ(some.label(2), "missing");
  EXPECT_EQ(source_counts(bin({NAN, NAN})), (Ints{0, 2}));
}

TEST_P(CoordinatesTest, JoinsColumnsByNameAndLevelsByText) {
  const Table source{{text("town", {"b", "a", "", "b"}), numbers("kids", {2, 10, 2, 2}),
                      numbers("own", {1, 2, 3, 4})}};
  const Table target{{text("kids", {"10", "3+", "2"}), text("Town", {"c", "b", "b"})}};
  const std::vector<float> weights{2, 1, 1};
  const Coordinates joined = table_coordinates(context(), source, target, {},
                                               {.categorical = {"2"}, .target_weights = weights});
  ASSERT_EQ(joined.size(), 2);
  EXPECT_EQ(ints(joined[0].source_bins()), (Ints{1, 0, 3, 1}));
  EXPECT_TRUE(all_near(joined[0].target_shares(), {0, .5, .5, 0}, 1e-12));
  EXPECT_NEAR(joined[0].target_size(), 16. / 6, 1e-12);
  EXPECT_FALSE(joined[0].ordered());
  EXPECT_EQ(ints(joined[1].source_bins()), (Ints{1, 0, 1, 1}));
  EXPECT_EQ(ints(joined[1].target_bins()), (Ints{0, 2, 1}));

  const auto with = [&](const std::vector<std::string>& columns) {
    table_coordinates(context(), source, target, columns);
  };
  EXPECT_ERROR(InvalidInput, "'kids' holds text in the target", with({"kids"}));
  EXPECT_ERROR(InvalidInput, "the target has no column 'own'", with({"own"}));
  EXPECT_ERROR(InvalidInput, "no column 'age'", with({"town*age"}));
  EXPECT_ERROR(InvalidInput, "named twice", with({"town", "1"}));
}

TEST_P(CoordinatesTest, CrossedColumnsMatchTheJointDistribution) {
  const Table source{{text("a", {"x", "x", "y", "y"}), numbers("b", {0, 1, 0, 1})}};
  const Table target{{text("a", {"x", "y", "y", "x"}), numbers("b", {0, 1, 1, 0})}};
  const Coordinates crossed = table_coordinates(context(), source, target, {"a*b"});
  EXPECT_EQ(crossed[0].name(), "a*b");
  EXPECT_EQ(crossed[0].label(3), "y*[1, inf)");
  EXPECT_TRUE(all_near(hard_match(context(), crossed).weights, {2, 0, 0, 2}, 1e-5));
  const Coordinates apart = table_coordinates(context(), source, target);
  EXPECT_TRUE(all_near(hard_match(context(), apart).weights, {1, 1, 1, 1}, 1e-5));
  EXPECT_ERROR(InvalidInput, "more than 65535 bins", cross(context(), Coordinates(16, apart[0])));
}

TEST_P(CoordinatesTest, WarnsOfSamplesThatDoNotOverlap) {
  const Coordinate apart = bin(numbers("x", {0, 1, 2, 3}), numbers("x", {100, 101}));
  EXPECT_TRUE(contains(soft_match(context(), {apart}).warnings.at(0), "overlap poorly in 'x'"));
  const Coordinate levels = bin(text("x", {"a"}), text("x", {"b"}));
  EXPECT_TRUE(contains(soft_match(context(), {levels}).warnings.at(0), "do not overlap in 'x'"));
}

TEST_P(CoordinatesTest, MarginsTakeLevelsValuesAndIntervals) {
  const Table source{{numbers("age", {17, 18, 29, 30, 64.5, 65, NAN}),
                      text("sex", {"F", "M", "F", "M", "F", "M", "X"})}};
  const auto with = [&](const std::vector<Margin>& margins) {
    return margin_coordinates(context(), source, margins);
  };
  const auto shares_of_rows = [](const Coordinate& coordinate) {
    Doubles shares;
    for (const int row : ints(coordinate.source_bins()))
      shares.push_back(coordinate.target_shares()[row]);
    return shares;
  };
  const Coordinates both = with({{"age", "<18", 5},
                                 {"age", "18-29", 10},
                                 {"sex", "M", 50},
                                 {"age", "30", 15},
                                 {"age", "(30, 65)", 20},
                                 {"age", "65+", 24},
                                 {"age", "", 26},
                                 {"sex", "F", 51}});
  EXPECT_TRUE(all_near(shares_of_rows(both[0]), {.05, .1, .1, .15, .2, .24, .26}, 1e-12));
  EXPECT_TRUE(both[0].warnings().empty());
  EXPECT_TRUE(all_near(both[1].target_shares(), {51. / 101, 50. / 101, 0}, 1e-12));
  EXPECT_TRUE(contains(both[1].warnings().at(0), "do not list, such as 'X'"));
  EXPECT_TRUE(contains(both[1].warnings().at(1), "'sex' total 101, and were normalised"));

  const Coordinates crossed = with({{"sex*age", "F*<=29", .5}, {"sex*age", "M*>29", .5}});
  EXPECT_TRUE(
      all_near(shares_of_rows(crossed[0]), {3. / 7, 0, 3. / 7, 3. / 7, 0, 3. / 7, 1. / 7}, 1e-12));

  EXPECT_ERROR(InvalidInput, "overlaps", with({{"age", "[0,30]", 1}, {"age", "[30,99]", 1}}));
  EXPECT_ERROR(InvalidInput, "listed twice", with({{"age", "1", 1}, {"age", "1.0", 1}}));
  EXPECT_ERROR(InvalidInput, "'young' is not a number", with({{"age", "young", 1}}));
  EXPECT_ERROR(InvalidInput, "share -1", with({{"sex", "F", 2}, {"sex", "M", -1}}));
  EXPECT_ERROR(Infeasible, "'sex' = 'f'",
               rake(context(), with({{"sex", "f", 1}, {"sex", "M", 1}})));
}

TEST_P(CoordinatesTest, RatingCoordinatesOfTheWorkedExample) {
  const Coordinates values = unbinned({{0, 0, 10 * kDay},
                                       {0, 1, 12 * kDay},
                                       {1, 0, 11 * kDay},
                                       {0, 2, 12 * kDay},
                                       {1, 1, 15 * kDay}},
                                      {{1, 2, 20 * kDay}, {9, 9, 13 * kDay}});
  const std::vector<Ints> source{{0, 2, 1, 2, 5}, {0, 0, 1, 0, 3}, {3, 3, 2, 3, 2},
                                 {2, 2, 2, 1, 2}, {0, 2, 0, 2, 4}, {0, 1, 0, 2, 1}};
  const std::vector<Ints> target{{10, 3}, {8, 0}, {2, 0}, {1, 0}, {9, 0}, {2, 0}};
  for (int c = 0; c < 6; ++c) {
    EXPECT_EQ(ints(values[c].source_bins()), source[c]) << all_six[c];
    EXPECT_EQ(ints(values[c].target_bins()), target[c]) << all_six[c];
  }
}

TEST_P(CoordinatesTest, RatingCoordinatesFollowTheirDefinitions) {
  std::mt19937 engine(2);
  const auto draw = [&](int count, int users, int days) {
    std::vector<Row> rows(count);
    for (Row& row : rows) {
      row = {static_cast<int>(engine() % users), static_cast<int>(engine() % 12),
             static_cast<std::int64_t>(engine() % (days * kDay)) - days / 2 * kDay};
    }
    return rows;
  };
  const std::vector<Row> log = draw(500, 15, 20);
  const std::vector<Row> recent = draw(100, 20, 30);
  const Coordinates values = unbinned(log, recent);
  for (int c = 0; c < 6; ++c) {
    const auto expected = [&](const std::vector<Row>& rows) {
      Ints column;
      for (const Row& row : rows) column.push_back(naive_values(log, row)[c]);
      return column;
    };
    EXPECT_EQ(ints(values[c].source_bins()), expected(log)) << all_six[c];
    EXPECT_EQ(ints(values[c].target_bins()), expected(recent)) << all_six[c];

    // Counting and sorting find the same quantiles.
    const Ints column = expected(log);
    const Coordinates binned =
        rating_coordinates(context(), log_of(log), log_of(recent), {all_six[c]}, {.bins = 6});
    EXPECT_EQ(ints(binned[0].source_bins()),
              ints(bin({column.begin(), column.end()}, {.bins = 6}).source_bins()));
  }
}

TEST_P(CoordinatesTest, AgePlaceAndValueOfAWorkedExample) {
  // The first user has a row a second before three of one time, whose places 1 to 3 average 2.
  RatingLog log = log_of({{1, 1, 3 * kDay},
                          {1, 2, kDay + 1},
                          {2, 1, 0},
                          {1, 3, kDay},
                          {1, 4, kDay + 1},
                          {1, 5, kDay + 1}});
  RatingLog recent = log_of({{1, 6, 9 * kDay}, {1, 7, 2 * kDay}, {3, 1, kDay}});
  log.values = {5, 1, 3, 5, 5, 3};
  const CoordinateOptions steps{.edges = {{"age", {1, 2, 3}}, {"place", {1, 2, 3, 4}}}};
  const Coordinates both = rating_coordinates(context(), log, recent, {"age", "place"}, steps);
  EXPECT_EQ(ints(both[0].source_bins()), (Ints{0, 2, 3, 2, 2, 2}));
  EXPECT_EQ(ints(both[0].target_bins()), (Ints{0, 1, 2}));
  EXPECT_EQ(ints(both[1].source_bins()), (Ints{0, 2, 0, 4, 2, 2}));
  EXPECT_EQ(ints(both[1].target_bins()), (Ints{0, 1, 0}));

  EXPECT_ERROR(InvalidInput, "the target has none",
               rating_coordinates(context(), log, recent, {"value"}));
  recent.values = {1, 3, 5};
  const Matching matching =
      hard_match(context(), rating_coordinates(context(), log, recent, {"value"}));
  EXPECT_TRUE(all_near(matching.weights, {2. / 3, 2, 1, 2. / 3, 2. / 3, 1}, 1e-4));
  EXPECT_TRUE(all_near(matching.model.apply(context(), log, recent).weights, {2, 1, 2. / 3}, 1e-4));
}

TEST_P(CoordinatesTest, ALogWithoutTimesHasNoTimeCoordinates) {
  const RatingLog timed = log_of({{0, 0, 0}, {0, 1, kDay}});
  RatingLog timeless = timed;
  timeless.times.clear();
  EXPECT_EQ(rating_coordinates(context(), timed, timed).at(0).name(), "t");
  EXPECT_EQ(rating_coordinates(context(), timed, timeless).size(), 2);
  EXPECT_EQ(rating_coordinates(context(), timed, timed, {"t*us"}).at(0).bin_count(), 2);
  EXPECT_ERROR(InvalidInput, "'un' needs times, and the log has none",
               rating_coordinates(context(), timeless, timed, {"un"}));
  EXPECT_ERROR(InvalidInput, "no coordinate 'x'",
               rating_coordinates(context(), timed, timed, {"x"}));
  EXPECT_ERROR(InvalidInput, "target has no rows",
               rating_coordinates(context(), timed, RatingLog()));
}

TARE_ON_EVERY_DEVICE(CoordinatesTest);

}  // namespace
}  // namespace tare::test
