// The emulator's build runs these under ASan, which catches a view that dangles.

#include "tare/tare.hpp"

#include "support/testing.hpp"

namespace tare::test {
namespace {

std::vector<float> three_values() { return {1, 2, 3}; }

RatingLog one_row_log() {
  RatingLog log{.users = {0}, .items = {0}, .values = {4}};
  log.user_ids.add("a user whose id is long");
  log.item_ids.add("x");
  return log;
}

TEST(Views, BorrowNamedContainers) {
  const std::vector<float> values = three_values();
  EXPECT_EQ(View<float>(values).data(), values.data());
  EXPECT_EQ(View<float>(std::span(values)).data(), values.data());
  const RatingLog log = one_row_log();
  EXPECT_EQ(RatingsView(log).user_ids, &log.user_ids);
}

TEST(Views, KeepTemporariesAlive) {
  const MfOptions options{
      .weights = three_values(),
      .training = {.validation = one_row_log(), .validation_weights = Array(three_values())}};
  const View<float> array = std::array<float, 3>{1, 2, 3};
  const SparseView sparse = SparseMatrix{{0, 3}, {0, 1, 2}, three_values(), 3};
  const MatrixView dense = FeatureMatrix{three_values(), 1, 3};
  const FeaturesView side =
      SideFeatures{.ids = one_row_log().user_ids, .matrix = {three_values(), 1, 3}};
  const std::vector<std::vector<float>> reuse(8, {7, 8, 9});

  for (const View<float>& view : {options.weights, options.training.validation_weights, array,
                                  sparse.values, dense.values, side.dense->values}) {
    EXPECT_EQ(view.to_vector(), three_values());
  }
  EXPECT_EQ(options.training.validation->user_ids->name(0), "a user whose id is long");
  EXPECT_EQ(side.ids->name(0), "a user whose id is long");
}

TEST(Views, OfAResidentLogOrAModelOutliveIt) {
  Context context({.device = Device::cpu});
  const RatingsView log = ResidentRatings(context, one_row_log());
  EXPECT_EQ(log.values.to_vector(), std::vector<float>{4});
  EXPECT_EQ(log.item_ids->name(0), "x");

  const MatrixView factors = fit_pu(context, log, {.rank = 2}).model.item_factors();
  const FactorModel model = fit_pu(context, log, {.rank = 2}).model;
  EXPECT_EQ(factors.values.to_vector(), model.item_factors().values.to_vector());
}

}  // namespace
}  // namespace tare::test
