#include "tare/factor_arrays.hpp"

#include <cmath>
#include <vector>

#include "support/testing.hpp"

namespace tare::test {
namespace {

class FactorArrays : public DeviceTest {
 protected:
  FactorModel small_model() {
    return model_of_factors(context(), {std::vector<float>{1, 0}, 1, 2},
                            {std::vector<float>{1, 0, 4, 3, 0, 2, -1, 0}, 4, 2}, 0.5F, 2);
  }
};

TEST_P(FactorArrays, SearchesByProductOrCosineUnderBothFilters) {
  const FactorModel model = small_model();
  ItemQueries queries{.vectors = {std::vector<float>{2, 0, 0, 1}, 2, 2}, .count = 3};
  EXPECT_EQ(search_items(context(), model, queries).items.to_vector(),
            (std::vector{1, 0, 2, 1, 2, 0}));

  queries.cosine = true;
  queries.allowed = std::vector<std::uint8_t>{1, 1, 1, 0};
  queries.excluded = SparseMatrix{{0, 0, 1}, {2}, {1}, 4};
  const Rankings found = search_items(context(), model, queries);
  EXPECT_EQ(found.items.to_vector(), (std::vector{0, 1, 2, 1, 0, kUnknown}));
  EXPECT_NEAR(found.scores.to_vector()[1], 0.8, 1e-6);
  EXPECT_NEAR(found.scores.to_vector()[3], 0.6, 1e-6);

  queries.excluded = SparseMatrix{{0, 2, 2}, {2, 1}, {1, 1}, 4};
  EXPECT_ERROR(InvalidInput, "must ascend", search_items(context(), model, queries));
  queries.excluded = SparseMatrix{{0, 0}, {}, {}, 4};
  EXPECT_ERROR(InvalidInput, "1 rows for 2 queries", search_items(context(), model, queries));
}

TEST_P(FactorArrays, FoldsInAndSurvivesItsFile) {
  const FactorModel model = FactorModel::load(small_model().bytes());
  // Item 0 weighs 2 x 3. A = Y'Y + 0.5 I + 5 y0 y0' = [23.5 12; 12 13.5], and b = (6, 0).
  const auto factor =
      fold_in_user(context(), model, {"new", {"0"}, {3}}).model.user_factors().values.to_vector();
  EXPECT_NEAR(factor.at(0), 6 * 13.5 / 173.25, 1e-5);
  EXPECT_NEAR(factor.at(1), -6 * 12 / 173.25, 1e-5);
  const MatrixView broken{std::vector<float>{1, NAN}, 1, 2};
  EXPECT_ERROR(InvalidInput, "item factors",
               model_of_factors(context(), model.user_factors(), broken, 1));
}

TARE_ON_EVERY_DEVICE(FactorArrays);

}  // namespace
}  // namespace tare::test
