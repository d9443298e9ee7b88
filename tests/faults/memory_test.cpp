// Runs out of device memory at each allocation of each family of calls, one after another.

#include <limits>
#include <memory>
#include <optional>

#include "core/device.hpp"
#include "emulator/rehearsal.hpp"
#include "fixtures/fixtures.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using Floats = std::vector<float>;

// Lends the memory of another context, but for one allocation.
class FailingAllocator final : public Allocator {
 public:
  static constexpr int kNever = std::numeric_limits<int>::max();

  explicit FailingAllocator(const ContextOptions& options) : lender_(options) {}

  void fail_after(int allocations) { countdown_ = allocations; }
  int allocations() const { return kNever - countdown_; }  ///< Until `fail_after`.
  std::size_t held_bytes() const { return held_bytes_; }

  void* allocate(std::size_t bytes, CUstream_st* /*stream*/) override {
    if (countdown_-- == 0) return nullptr;
    held_bytes_ += bytes;
    return detail::queue_of(lender_).allocate(bytes);
  }

  void deallocate(void* memory, std::size_t bytes, CUstream_st* /*stream*/) noexcept override {
    held_bytes_ -= bytes;
    detail::queue_of(lender_).release(memory, bytes);
  }

 private:
  Context lender_;
  int countdown_ = kNever;
  std::size_t held_bytes_ = 0;
};

#if TARE_EMULATED
using emulator::Rehearsal;
#else
// A real device is fast enough to run each call again in full.
struct Rehearsal {
  void replay() {}
};
#endif

class NoRoom : public DeviceTest {
 protected:
  using Call = std::function<Floats(Context&)>;

  /// Fails the first allocation of `call`, then its second, and so on to its last. The context
  /// that has been through all that must then give what it gave before.
  void survives(const std::string& name, const Call& call, double tolerance = 1e-5) {
    SCOPED_TRACE(name);
    ContextOptions settings = options();
    settings.threads = 1;
    settings.stream = nullptr;  // The lender and the borrower share CUDA's default stream.
    const auto allocator = std::make_shared<FailingAllocator>(settings);
    settings.allocator = allocator;
    Context starved(settings);

    std::optional<Rehearsal> rehearsal(std::in_place);
    const Floats expected = call(starved);
    const int allocations = allocator->allocations();
    RecordProperty(name, allocations);
    for (int allocation = 0; allocation < allocations; ++allocation) {
      rehearsal->replay();
      allocator->fail_after(allocation);
      ASSERT_THROW(call(starved), OutOfMemory) << "at allocation " << allocation;
      ASSERT_EQ(allocator->held_bytes(), 0) << "allocation " << allocation << " leaves a leak";
    }
    rehearsal.reset();

    allocator->fail_after(FailingAllocator::kNever);
    EXPECT_TRUE(all_near(call(starved), {expected.begin(), expected.end()}, tolerance, tolerance));
    EXPECT_EQ(allocator->held_bytes(), 0);
  }

  /// For a trainer of factor models. Lock-free SGD does not repeat exactly on a GPU.
  template <class Options, class Fit>
  void survives_fit(const std::string& name, Options options, const Fit& fit) {
    options.rank = 2;
    options.iterations = 1;
    const auto call = [&](Context& context) {
      return fit(context, options).model.item_factors().values.to_vector();
    };
    survives(name, call, options.solver == Solver::sgd ? 0.1 : 1e-5);
  }

  const TinyInputs& in = tiny();
  const Floats log_weights = uneven_weights(in.log.size());
  const Floats source_weights = uneven_weights(in.source.rows());
  const Floats target_weights = uneven_weights(in.target.rows());
  /// Inputs that are not under test are made here, on the host.
  Context host{{.device = Device::cpu, .threads = 1}};
};
TARE_ON_EVERY_DEVICE(NoRoom);

Floats shares_of(const Coordinates& coordinates) {
  Floats shares;
  for (const Coordinate& coordinate : coordinates) {
    const std::vector<double>& own = coordinate.target_shares();
    shares.insert(shares.end(), own.begin(), own.end());
  }
  return shares;
}

Floats single(double value) { return {static_cast<float>(value)}; }

TEST_P(NoRoom, InCoordinates) {
  survives("log", [&](Context& context) {
    const ResidentRatings log(context, in.log);
    return shares_of(rating_coordinates(
        context, log, in.recent, {"t", "dt*ms", "un", "age", "place", "value"}, {.bins = 2}));
  });
  survives("table", [&](Context& context) {
    return shares_of(table_coordinates(context, in.source, in.target, {"y*group"},
                                       {.bins = 2, .target_weights = target_weights}));
  });
  survives("margins", [&](Context& context) {
    return shares_of(margin_coordinates(context, in.source, {{"x", "<0", 1}, {"x", ">=0", 2}}));
  });
  survives("own bins", [&](Context& context) {
    return shares_of({make_coordinate(context, "own", in.bins, {1, 2, 3})});
  });
}

TEST_P(NoRoom, InMatching) {
  const Coordinates coordinates =
      table_coordinates(host, in.source, in.target, {"x", "group"}, {.bins = 2});
  const auto matches = [&](const std::string& name, const auto& match, MatchOptions settings) {
    settings.max_passes = 3;
    survives(name, [&](Context& context) {
      return match(context, coordinates, settings).weights.to_vector();
    });
  };
  matches("soft", soft_match, {.base_weights = source_weights, .max_weight = 2});
  matches("hard", hard_match, {.solver = MatchSolver::newton});
  matches("rake", rake, {.solver = MatchSolver::gauss_seidel});
  matches("slack", slack_match, {.limit = {1e-4}});
  matches("ks", ks_match, {.limit = {0.01}});
  matches("probabilistic", probabilistic_match, {.limit = {0.1}});
  survives("means", [&](Context& context) {
    return match_means(context, in.source, in.target, {.max_passes = 2}, {.columns = {"x"}},
                       target_weights)
        .weights.to_vector();
  });
  survives("replicates", [&](Context& context) {
    const EstimateOptions settings{.replicates = ReplicateMethod::bootstrap, .replicate_count = 2};
    return estimate(context, in.source, settings).replicates->weights.values.to_vector();
  });
  survives("recency", [&](Context& context) {
    return recency_weights(context, in.log.times, {.base_weights = log_weights})
        .weights.to_vector();
  });
}

TEST_P(NoRoom, InDensityRatios) {
  using enum RatioMethod;
  for (RatioOptions settings : std::vector<RatioOptions>{
           {.method = kde, .base_weights = source_weights, .target_weights = target_weights},
           {.method = logistic},
           {.method = kmm},
           {.method = kliep, .sigma = 1, .centers = 3},
           {.method = lsif, .sigma = 1, .centers = 3},
           {.method = ulsif, .sigma = 1, .centers = 3},
           {.method = rulsif, .sigma = 1, .lambda = 0.1, .centers = 3},
           {.method = discrepancy}}) {
    settings.max_passes = 1;
    survives(name_of(settings.method), [&](Context& context) {
      return estimate_ratio(context, in.source_matrix, in.target_matrix, settings)
          .weights.to_vector();
    });
  }
  const Coordinates coordinates = table_coordinates(host, in.source, in.target, {"group"});
  survives("binned", [&](Context& context) {
    return estimate_ratio(context, coordinates, {.method = kde}).weights.to_vector();
  });
  survives("gaussian", [&](Context& context) {
    const Array<float> gram = gaussian_gram(context, in.source_matrix, in.target_matrix, 1);
    return gaussian_product(context, in.target_matrix, in.source_matrix,
                            {gram, in.source.rows(), static_cast<std::int32_t>(in.target.rows())},
                            1)
        .to_vector();
  });
}

TEST_P(NoRoom, InAdapting) {
  const LogWeighting rule{.users = {2}, .items = {10}};
  survives("weights", [&](Context& context) {
    return tare::log_weights(context, in.log, {rule.users, rule.items, {2, 1}, {3}})
        .user_weights.to_vector();
  });
  survives_fit("sides", SvdppOptions{.weighting = rule}, [&](Context& context, const auto& used) {
    return fit_svdpp(context, in.log, used);
  });
  const FactorModel model = fit_mf(host, in.log, {.rank = 2, .weighting = rule}).model;
  survives("folding in", [&](Context& context) {
    return fold_in_users(context, model, in.log).model.user_factors().values.to_vector();
  });
  survives("updating", [&](Context& context) {
    return update(context, model, in.recent, {.iterations = 1})
        .model.user_factors()
        .values.to_vector();
  });
  const FactorModel inductive = fit_imc(host, in.log, {in.users}, {.rank = 2}).model;
  survives("folding in with features", [&](Context& context) {
    return fold_in_users(context, inductive, in.log).model.user_factors().values.to_vector();
  });
  // The search repeats the same few calls for each candidate, which sanitizers have no time for.
  if (TARE_EMULATED || emulated()) return;
  survives_fit("next", MfOptions{.adapt = Serve::next},
               [&](Context& context, const auto& used) { return fit_mf(context, in.log, used); });
  survives_fit("future", PuOptions{.adapt = Serve::future},
               [&](Context& context, const auto& used) { return fit_pu(context, in.log, used); });
}

TEST_P(NoRoom, InDiagnosticsAndTheVerdict) {
  const Coordinates coordinates = table_coordinates(host, in.source, in.target, {"group"});
  survives("tables", [&](Context& context) {
    return single(
        diagnose(context, in.source, in.target, source_weights, {.columns = {"x", "group"}})
            .balance.at(0)
            .distance_after);
  });
  survives("coordinates", [&](Context& context) {
    return single(diagnose(context, coordinates, source_weights).balance.at(0).distance_after);
  });
  survives("adjust", [&](Context& context) {
    const AdjustOptions adjust{.flatten = 0.5, .clip_quantile = 0.9, .max_weight = 1.2};
    return adjust_weights(context, source_weights, adjust).weights.to_vector();
  });
  survives("weigh", [&](Context& context) {
    const WeighOptions job{.method = Method::soft, .columns = {"group"}, .flatten = 0.5};
    return weigh(context, in.source, in.target, job)
        .model.value()
        .apply(context, in.target)
        .weights.to_vector();
  });
  survives("mean", [&](Context& context) {
    return single(weighted_mean(context, in.source.at("y").numbers, source_weights).mean);
  });
  survives("validate", [&](Context& context) {
    const Learner learner = ridge_learner(context, in.source, in.target,
                                          {.label = "label", .features = {.columns = {"x"}}});
    const Candidates candidates =
        matching_candidates(context, coordinates, {.strengths = {10}, .match = {.max_passes = 2}});
    return single(validate(context, coordinates, learner, candidates).candidates.at(0).error);
  });
}

TEST_P(NoRoom, InFactorizations) {
  const auto mf = [&](Context& context, const MfOptions& settings) {
    return fit_mf(context, in.log, settings);
  };
  const auto pu = [&](Context& context, const PuOptions& settings) {
    return fit_pu(context, in.log, settings);
  };
  for (const Solver solver : {Solver::als, Solver::cg, Solver::cd, Solver::sgd}) {
    const std::string number = std::to_string(static_cast<int>(solver));
    survives_fit("mf, solver " + number, MfOptions{.weights = log_weights, .solver = solver}, mf);
    survives_fit("pu, solver " + number, PuOptions{.solver = solver}, pu);
  }
  survives_fit("mf with a graph", MfOptions{.graph = {.users = &in.friends, .cg_steps = 1}}, mf);
  survives_fit("mf with validation", MfOptions{.training = {.validation = in.recent}}, mf);
  survives_fit("pu with sampled zeros", PuOptions{.sampled_zeros = 1}, pu);
  survives_fit("svdpp", SvdppOptions{.cg_steps = 1},
               [&](Context& context, const SvdppOptions& settings) {
                 return fit_svdpp(context, in.log, settings);
               });
}

TEST_P(NoRoom, InInductiveModels) {
  const auto imc = [&](Context& context, const ImcOptions& settings) {
    return fit_imc(context, in.log, {in.users}, settings);
  };
  survives_fit("imc", ImcOptions{.users = {.map = {MapKind::nystroem, 3}}, .cg_steps = 1}, imc);
  survives_fit("imc by sgd", ImcOptions{.solver = Solver::sgd, .batches = 1}, imc);
  survives_fit("multilabel", ImcOptions{.cg_steps = 1},
               [&](Context& context, const ImcOptions& settings) {
                 return fit_multilabel(context, in.examples, settings);
               });
  survives("feature map", [&](Context& context) {
    const FeatureMap map = fit_feature_map(context, in.source_matrix, {MapKind::fourier, 3});
    return map_features(context, map, in.target_matrix).to_vector();
  });
}

TEST_P(NoRoom, InMachinesAndLinearModels) {
  const auto linear_of = [](const auto& fitted) { return fitted.model.parameters().linear; };
  survives("fm by als", [&](Context& context) {
    return linear_of(fit_fm(context, in.rows.features, in.rows.labels,
                            {.form = FmForm::polynomial, .solver = Solver::als, .iterations = 1}));
  });
  survives("fm by mcmc", [&](Context& context) {
    return linear_of(fit_fm(context, in.log, {.rank = 1, .solver = Solver::mcmc, .iterations = 1}));
  });
  const auto by_sgd = [&](Context& context) {
    return linear_of(fit_fm(context, in.rows.features, in.rows.labels,
                            {.rank = 1, .solver = Solver::sgd, .iterations = 1}));
  };
  survives("fm by sgd", by_sgd, 0.3);
  for (const PuMethod method : {PuMethod::biased, PuMethod::bagging}) {
    survives(method == PuMethod::biased ? "pu-linear" : "bagging", [&](Context& context) {
      const auto fitted = fit_pu_linear(context, in.rows.features, in.rows.labels,
                                        {.method = method, .bags = 1, .iterations = 1});
      return single(fitted.model.intercept());
    });
  }
}

TEST_P(NoRoom, InEmbeddingsAndGraphs) {
  const auto vectors_of = [](const auto& fitted) {
    return fitted.model.words.matrix().values.to_vector();
  };
  const Ids& words = in.corpus.words();
  const SparseMatrix counts = count_cooccurrences(host, in.corpus);
  survives("skip-gram", [&](Context& context) {
    return vectors_of(fit_skipgram(context, in.corpus,
                                   {.size = 2, .negative = 1, .iterations = 1, .concurrency = 1}));
  });
  survives("counts",
           [&](Context& context) { return count_cooccurrences(context, in.corpus).values; });
  survives("count sgd", [&](Context& context) {
    return vectors_of(fit_count_sgd(context, words, counts,
                                    {.size = 2, .iterations = 1, .concurrency = 1, .draws = 8}));
  });
  survives("softmax", [&](Context& context) {
    return vectors_of(fit_softmax(context, words, counts, {.size = 2, .iterations = 1}));
  });
  survives("pmi", [&](Context& context) {
    return vectors_of(fit_pmi(context, words, counts, {.size = 2, .iterations = 1}));
  });
  survives("nearest neighbors", [&](Context& context) {
    return build_graph(context, in.target_matrix, {.neighbors = 2}).graph.edges.values;
  });
  survives("threshold", [&](Context& context) {
    const GraphOptions settings{.threshold = 0.9F, .similarity = Similarity::cosine};
    return build_graph(context, in.target_matrix, settings).graph.edges.values;
  });
}

TEST_P(NoRoom, InServing) {
  for (const char* file :
       {"svdpp.tare", "pu-logarithmic.tare", "imc-maps.tare", "multilabel.tare",
        "fm-log-no-identity.tare", "fm-polynomial.tare", "pu-linear.tare", "matching-table.tare",
        "matching-log.tare", "matching-means.tare", "matching-bins.tare", "ratio-kde.tare",
        "ratio-logistic.tare", "words-text.vec"}) {
    const std::filesystem::path path = fixtures_folder() / "models" / file;
    for (const auto& recorded : recorded_scores(path)) {
      // Loaded each time, since a model caches work that allocates.
      survives(std::string(file) + " " + recorded.first,
               [&](Context& context) { return uses_of_fixture(path).at(recorded.first)(context); });
    }
  }
}

TEST_P(NoRoom, InMetrics) {
  const std::filesystem::path models = fixtures_folder() / "models";
  const FactorModel mf = FactorModel::load(models / "mf.tare");
  const FactorModel multilabel = FactorModel::load(models / "multilabel.tare");
  const FmModel fm = FmModel::load(models / "fm-classifier.tare");
  const WordVectors words = read_word_vectors(models / "words-text.vec");
  survives("ratings", [&](Context& context) {
    return single(evaluate_ratings(context, mf.on_device(context), in.log, log_weights).rmse);
  });
  survives("ranking", [&](Context& context) {
    return single(evaluate_ranking(context, mf, in.recent, {.count = 2}).ndcg);
  });
  survives("labels", [&](Context& context) {
    return single(evaluate_multilabel(context, multilabel, in.examples, {.count = 2}).ndcg);
  });
  survives("classes", [&](Context& context) {
    return single(
        evaluate_fm(context, fm.on_device(context), in.rows.features, in.rows.labels).auc.value());
  });
  survives("words", [&](Context& context) {
    const WordVectors resident = words.on_device(context);
    const std::vector<WordPair> pairs{{"cat", "dog", 9}, {"cat", "sun", 1}, {"sun", "sky", 8}};
    return single(evaluate_word_pairs(context, resident, pairs).score +
                  evaluate_analogies(context, resident, {{"cat", "dog", "sun", "sky"}}).score);
  });
}

}  // namespace
}  // namespace tare::test
