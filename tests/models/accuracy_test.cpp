// Test errors on public data sets, with the default options or tuned on the training part alone.

#include <fmt/core.h>
#include <zlib.h>

#include "tare/io.hpp"
#include "tare/metrics.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/svdpp.hpp"

#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

class FactorAccuracy : public DeviceTest {
 protected:
  void SetUp() override {
    TARE_SKIP_WITHOUT_DATA();
    if (TARE_EMULATED) GTEST_SKIP() << "too slow under sanitizers";
    DeviceTest::SetUp();
  }

  template <class Fit, class Options>
  double movielens_rmse(const Fit& fit, const Options& settings) {
    const auto folder = data_folder() / "ml-100k";
    const FactorModel model = fit(context(), read_ratings(folder / "u1.base"), settings).model;
    return evaluate_ratings(context(), model, read_ratings(folder / "u1.test")).rmse;
  }

  // Adds the rows of `log` to a training and a test part; a hash of each pair holds out a fifth.
  static void split_by_hash(const RatingLog& log, RatingLog (&parts)[2]) {
    for (std::int64_t row = 0; row < log.size(); ++row) {
      const std::string_view user = log.user_ids.name(log.users[row]);
      const std::string_view item = log.item_ids.name(log.items[row]);
      const std::string pair = fmt::format("{},{}", user, item);
      const auto hash = crc32_z(0, reinterpret_cast<const Bytef*>(pair.data()), pair.size());
      RatingLog& part = parts[hash % 5 == 0 ? 1 : 0];
      part.users.push_back(part.user_ids.add(user));
      part.items.push_back(part.item_ids.add(item));
      if (!log.values.empty()) part.values.push_back(log.values[row]);
    }
  }

  // Who listened to whom, without the counts.
  RankingMetrics lastfm_metrics(const PuOptions& settings) {
    RatingLog parts[2];
    split_by_hash(
        read_ratings(data_folder() / "lastfm-2k/user_artists.dat", {.ignore_values = true}), parts);
    return evaluate_ranking(context(), fit_pu(context(), parts[0], settings).model, parts[1]);
  }
};

TARE_ON_EVERY_DEVICE(FactorAccuracy);

TEST_P(FactorAccuracy, MovieLensUntuned) {
  EXPECT_LE(movielens_rmse(fit_mf, MfOptions{}), 0.930);
  EXPECT_LE(movielens_rmse(fit_mf, MfOptions{.solver = Solver::sgd}), 0.930);
}

TEST_P(FactorAccuracy, MovieLensTuned) {
  EXPECT_LE(movielens_rmse(fit_mf, MfOptions{.tune = true}), 0.922);
}

TEST_P(FactorAccuracy, MovieLensBySvdppTuned) {
  EXPECT_LE(movielens_rmse(fit_svdpp, SvdppOptions{.tune = true}), 0.922);
}

TEST_P(FactorAccuracy, FilmTrustGainsFromItsGraph) {
  const auto films = data_folder() / "filmtrust";
  RatingLog parts[2];
  for (int file = 0; file < 4; ++file) {
    split_by_hash(read_ratings(films / fmt::format("ratings_{}.txt", file)), parts);
  }
  const Graph trust = read_graph(films / "trust.txt");
  const auto rmse = [&](const MfOptions& settings) {
    return evaluate_ratings(context(), fit_mf(context(), parts[0], settings).model, parts[1]).rmse;
  };
  const auto gain = [&](MfOptions settings, std::optional<float> strength) {
    const double without = rmse(settings);
    settings.graph = {.users = &trust, .strength = strength};
    return without - rmse(settings);
  };
  EXPECT_GE(gain({.rank = 8, .l2 = 5, .l2_exponent = 0}, 5), 0.01);
  EXPECT_GE(gain({.rank = 8}, {}), -0.002);
}

TEST_P(FactorAccuracy, LastFmUntuned) {
  const RankingMetrics metrics = lastfm_metrics({});
  EXPECT_GE(metrics.recall, 0.283);
  EXPECT_GE(metrics.ndcg, 0.283);
  const Graph friends = read_graph(data_folder() / "lastfm-2k/user_friends.dat");
  EXPECT_GE(lastfm_metrics({.graph = {.users = &friends}}).ndcg, metrics.ndcg);
  EXPECT_LT(lastfm_metrics({.sampled_zeros = 1}).recall, metrics.recall);
}

TEST_P(FactorAccuracy, LastFmTuned) {
  const RankingMetrics metrics =
      lastfm_metrics({.rank = 64, .l2_exponent = 1, .item_power = -0.25F, .tune = true});
  EXPECT_GE(metrics.recall, 0.283);
  EXPECT_GE(metrics.ndcg, 0.278);
}

}  // namespace
}  // namespace tare::test
