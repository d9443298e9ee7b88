#include <algorithm>

#include "ratio_flags.hpp"
#include "weigh/family.hpp"

namespace tare::cli {
namespace {

class RatioMethods final : public MethodFamily {
 public:
  std::vector<std::string> methods() const override {
    std::vector<std::string> names;
    for (const auto& [name, method] : ratio_method_names()) names.emplace_back(name);
    return names;
  }

  std::vector<std::string> flags() const override {
    std::vector<std::string> names = RatioFlags::names();
    for (const std::string& flag : MatchingFlags::bin_flags()) names.push_back(flag);
    names.insert(names.end(), {"--lambda", "--max-weight", "--min-weight", "--tolerance",
                               "--max-passes", "--columns", "--target-weights"});
    return names;
  }

  void declare(Flags& flags) override { ratio_.declare(flags); }

  Weighed weigh(const WeighRequest& request) override {
    const RatioMethod method = std::ranges::find(ratio_method_names(), request.method,
                                                 &Names<RatioMethod>::value_type::first)
                                   ->second;
    RatioOptions options = ratio_.options(request.job, method, request.matching);
    options.base_weights = request.samples.base_weights;
    const Coordinates coordinates =
        request.samples.are_logs(request.job) ? log_coordinates(request) : Coordinates{};
    const RatioWeighting result = coordinates.empty()
                                      ? weigh_tables(request, options)
                                      : estimate_ratio(request.job.context(), coordinates, options);
    Weighed weighed{.weighting = result,
                    .details = ratio_report(result),
                    .coordinates = coordinates,
                    .bounded = options.max_weight && !request.job.given("--min-weight")};
    if (result.ratio) {
      weighed.save = [ratio = *result.ratio](const std::string& path) { ratio.save(path); };
    }
    return weighed;
  }

 private:
  static RatioWeighting weigh_tables(const WeighRequest& request, RatioOptions options) {
    request.job.refuse(MatchingFlags::bin_flags(),
                       fmt::format("does not apply to --method {} on a table", request.method));
    Samples& samples = request.samples;
    options.features.columns = samples.columns(request.job);
    options.features.categorical = samples.categorical;
    options.target_weights = samples.target_weights;
    return estimate_ratio(request.job.context(), samples.source().table(), samples.target().table(),
                          options);
  }

  RatioFlags ratio_;
};

class SavedRatio final : public SavedWeighting {
 public:
  explicit SavedRatio(const std::string& path) : ratio_(DensityRatio::load(path)) {}

  std::vector<std::string> categorical_columns() const override {
    std::vector<std::string> names;
    for (const EncodedColumn& column : ratio_.encoder().columns) {
      if (column.categorical) names.push_back(column.name);
    }
    return names;
  }

  Weighting apply(const WeighRequest& request) const override {
    if (request.samples.has_target()) {
      throw InvalidInput("--history applies to a matching of rating logs only");
    }
    return ratio_.apply(request.job.context(), request.samples.source().table(),
                        request.samples.base_weights);
  }

 private:
  DensityRatio ratio_;
};

}  // namespace

std::unique_ptr<MethodFamily> ratio_methods() { return std::make_unique<RatioMethods>(); }

std::unique_ptr<SavedWeighting> saved_ratio(const std::string& path) {
  return std::make_unique<SavedRatio>(path);
}

}  // namespace tare::cli
