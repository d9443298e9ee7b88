#include "tare/features.hpp"

#include <cmath>

#include "data/features/encoder_file.hpp"
#include "data/features/side_features.hpp"
#include "support/columns.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

TEST(Features, MixedColumnsAreEncodedOnThePooledRows) {
  const Table source{{numbers("t", {1.7e9 + 1, 1.7e9 + 1, NAN}), text("c", {"b", "a", ""}),
                      numbers("same", {7, 7, 7}), numbers("y", {1, 2, 3})}};
  const Table target{
      {text("c", {"a", "a"}), numbers("same", {7, 7}), numbers("t", {1.7e9 + 3, 1.7e9 + 3})}};
  const FeatureEncoder encoder = fit_encoder({source, target});
  EXPECT_EQ(encoder.names(),
            (std::vector<std::string>{"t", "t is missing", "c=a", "c=b", "c is missing"}));
  EXPECT_TRUE(all_near(encode(encoder, source).values,
                       {-1, 0, 0, 1, 0, -1, 0, 1, 0, 0, 0, 1, 0, 0, 1}, 1e-6));

  const TemporaryFolder folder;
  detail::ModelWriter writer(folder / "m.tare", "fm");
  put_encoder(writer, "features", encoder);
  writer.commit();
  const auto loaded = get_encoder(detail::ModelReader(folder / "m.tare"), "features");
  const FeatureMatrix fresh = encode(loaded, Table{{numbers("t", {1.7e9}), text("c", {"new"})}});
  EXPECT_TRUE(all_near(fresh.values, {-2, 0, 0, 0, 0}, 1e-6));
  ASSERT_EQ(fresh.warnings.size(), 1);
  EXPECT_TRUE(contains(fresh.warnings[0], "column 'c' has 1 cells with a level"));
}

TEST(Features, BadColumnsAreNamed) {
  const Table digits{{numbers("x", {1, 2})}};
  const Table words{{text("x", {"1", "two"})}};
  const Table other{{numbers("z", {1, INFINITY})}};
  EXPECT_ERROR(InvalidInput, "'x' has text in one table", fit_encoder({digits, words}));
  EXPECT_EQ(fit_encoder({digits, words}, {.categorical = {"x"}}).names(),
            (std::vector<std::string>{"x=1", "x=2", "x=two"}));
  EXPECT_ERROR(InvalidInput, "no column in common", fit_encoder({digits, other}));
  EXPECT_ERROR(InvalidInput, "'z' is infinite in row 2", fit_encoder({other}));
  EXPECT_ERROR(InvalidInput, "'x' has 2 levels", fit_encoder({words}, {.max_levels = 1}));
  EXPECT_ERROR(InvalidInput, "'x' has text where", encode(fit_encoder({digits}), words));
}

TEST(SideFeatures, NewRowsAreEncodedAsTheSavedOnesWere) {
  const Table table{{text("user", {"007", "7"}), numbers("age", {20, 40}), numbers("paid", {0, 1}),
                     text("job", {"cook", ""})}};
  const TemporaryFolder folder;
  detail::ModelWriter writer(folder / "m.tare", "fm");
  put_side_features(writer, "users", fit_side_features(table));
  writer.commit();
  const SideFeatures kept = get_side_features(detail::ModelReader(folder / "m.tare"), "users");
  EXPECT_TRUE(all_near(kept.matrix.values, {-1, 0, 1, 0, 1, 1, 0, 1}, 1e-6));

  const Table fresh{{text("job", {"cook", "cook"}), numbers("id", {1e16, 7}),
                     numbers("age", {50, 30}), numbers("paid", {1, 0})}};
  const SideFeatures merged =
      detail::merge_side_features(kept, encode_side_features(kept.encoder, fresh, "id"), "user");
  EXPECT_EQ(merged.ids.name(2), "10000000000000000");
  EXPECT_TRUE(all_near(merged.matrix.values, {-1, 0, 1, 0, 0, 0, 1, 0, 2, 1, 1, 0}, 1e-6));
}

TEST(SideFeatures, EachValueInACellIsAFeature) {
  const Table table{{text("film", {"1", "2", "3", "4"}),
                     text("genres", {"Action|Comedy", "Comedy", "War | Action|", "War"}),
                     text("tags", {"a, b", "b,a", "a", "b"}),
                     text("city", {"Paris, TX", "Paris, TX", "Bend, OR", "Bend, OR"})}};
  const TemporaryFolder folder;
  detail::ModelWriter writer(folder / "m.tare", "fm");
  put_side_features(writer, "items", fit_side_features(table));
  writer.commit();
  const SideFeatures kept = get_side_features(detail::ModelReader(folder / "m.tare"), "items");
  EXPECT_EQ(kept.encoder.names(),
            (std::vector<std::string>{"genres=Action", "genres=Comedy", "genres=War", "tags=a",
                                      "tags=b", "city=Bend, OR", "city=Paris, TX"}));
  const Table fresh{{text("film", {"5"}), text("genres", {"War|Noir|Comedy"}), text("tags", {"b"}),
                     text("city", {"Bend, OR"})}};
  const FeatureMatrix row = encode_side_features(kept.encoder, fresh).matrix;
  EXPECT_EQ(row.values, (std::vector<float>{0, 1, 1, 0, 1, 1, 0}));
  EXPECT_TRUE(contains(row.warnings.at(0), "'genres' has 1 cells"));

  EXPECT_EQ(fit_side_features(table, {.value_separator = "none"}).matrix.columns, 10);
  EXPECT_EQ(fit_encoder({table}, {.columns = {"genres"}}).width(), 4);
}

TEST(SideFeatures, BadIdsAndWidthsAreNamed) {
  const Column ages = numbers("age", {1, 2, 3});
  EXPECT_ERROR(InvalidInput, "'a' in rows 1 and 3",
               fit_side_features({{text("id", {"a", "b", "a"}), ages}}));
  EXPECT_ERROR(InvalidInput, "'id' is empty in row 2",
               fit_side_features({{text("id", {"a", "", "c"}), ages}}));

  const SideFeatures features = fit_side_features({{numbers("id", {2, 0, 9}), ages}});
  std::vector<std::string> warnings;
  EXPECT_EQ(detail::feature_rows(Ids::numbered(3), features, "item", warnings),
            (std::vector<std::int32_t>{1, kUnknown, 0}));
  EXPECT_TRUE(contains(warnings.at(0), "no row for 1 of the 3 items, such as '1'"));

  const SideFeatures wide{Ids::numbered(1), {{1, 2}, 1, 2}};
  EXPECT_ERROR(InvalidInput, "width 2, but the model was trained on width 1",
               detail::merge_side_features(features, wide, "item"));
  EXPECT_ERROR(InvalidInput, "feature 2 of item '0' is nan",
               detail::check_side_features({Ids::numbered(1), {{1, NAN}, 1, 2}}, "item"));
}

}  // namespace
}  // namespace tare::test
