#include "tare/fields.hpp"

#include <limits>

#include "support/testing.hpp"

namespace tare::test {
namespace {

enum class Shade { light, dark, black };

Names<Shade> names_of(Shade /*tag*/) {
  return {{"light", Shade::light}, {"dark", Shade::dark}, {"black", Shade::black}};
}

struct PaintOptions {
  int coats = 2;
  std::optional<float> share;
  std::vector<double> limits;
  std::optional<Shade> shade;
  bool dries = true;
  std::uint64_t seed = 0;
};

Fields fields(PaintOptions& options) {
  return {Field("coats", &options.coats, "").between(1, 9),
          Field("share", &options.share, "").positive().below(1),
          Field("limits", &options.limits, "").at_least(0).or_infinite(),
          Field("shade", &options.shade, "").only({"light", "dark"}),
          Field("dries", &options.dries, ""),
          Field("seed", &options.seed, "")};
}

TEST(FieldTables, ReadWhatTheyShow) {
  PaintOptions given{7, 0.1F, {0.5, 1e300}, Shade::dark, false, ~std::uint64_t{0}};
  PaintOptions parsed;
  PaintOptions copied;
  for (const Field& field : fields(given)) {
    find_field(fields(parsed), field.name).parse(field.text());
    find_field(fields(copied), field.name).set(field.get());
  }
  EXPECT_EQ(changed_fields(parsed).size(), 6);
  EXPECT_TRUE(differing_fields(fields(given), fields(parsed)).empty());
  EXPECT_TRUE(differing_fields(fields(given), fields(copied)).empty());
  EXPECT_EQ(fields(given)[1].get(), FieldValue(0.1));

  PaintOptions defaults;
  for (const Field& field : fields(defaults))
    find_field(fields(copied), field.name).set(field.get());
  EXPECT_TRUE(changed_fields(copied).empty());
}

TEST(FieldTables, RefuseValuesOutOfRangeByName) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  check_fields(PaintOptions{.coats = 9, .limits = {0, kInfinity}});
  EXPECT_ERROR(InvalidInput, "`coats` is 10; it must be from 1 to 9",
               check_fields(PaintOptions{.coats = 10}));
  for (const float share : {0.0F, 1.0F, std::numeric_limits<float>::quiet_NaN()}) {
    EXPECT_ERROR(InvalidInput, "must be positive and below 1",
                 check_fields(PaintOptions{.share = share}));
  }
  EXPECT_ERROR(InvalidInput, "`limits` is -1", check_fields(PaintOptions{.limits = {1, -1}}));
  EXPECT_ERROR(InvalidInput, "one of light, dark",
               check_fields(PaintOptions{.shade = Shade::black}));
}

TEST(FieldTables, RefuseWhatAMemberCannotHold) {
  PaintOptions options;
  const Fields table = fields(options);
  EXPECT_ERROR(InvalidInput, "not a whole number", table[0].set(2.5));
  EXPECT_ERROR(InvalidInput, "out of range", table[0].set(std::int64_t{1} << 40));
  EXPECT_ERROR(InvalidInput, "needs a value", table[0].set({}));
  EXPECT_ERROR(InvalidInput, "not one of light|dark", table[3].parse("black"));
  EXPECT_ERROR(InvalidInput, "the nearest is `coats`", find_field(table, "coat"));
  EXPECT_TRUE(changed_fields(options).empty());
}

}  // namespace
}  // namespace tare::test
