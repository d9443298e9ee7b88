#include "ratio_flags.hpp"

namespace tare::cli {

const Names<RatioMethod>& ratio_method_names() {
  static const Names<RatioMethod> names = names_of(RatioMethod{});
  return names;
}

void RatioFlags::declare(Flags& flags) {
  flags.heading("Density ratios (they also take --lambda as their penalty)");
  flags.option("--sigma", given_.sigma,
               "The kernel's bandwidth, in standard deviations; by default chosen from the data");
  flags.option("--target-sigma", given_.target_sigma, "kde: another bandwidth for the target");
  flags.option("--beta", given_.beta,
               "rulsif: the source's share of the denominator; by default 0.9");
  flags.option("--centers", given_.centers,
               "kliep, lsif, ulsif, rulsif: the target rows that get a Gaussian; by default 100");
  flags.option("--ridge", given_.ridge, "kmm: how strongly to keep weights near 1; by default 3");
  flags.option("--epsilon", given_.epsilon, "kmm: how far the raw weights' mean may be from 1");
  flags.flag("--no-standardize", given_.features.standardize,
             "Use number columns in their own units", false);
  flags.option("--max-levels", given_.features.max_levels,
               "The most levels of a categorical column");
}

std::vector<std::string> RatioFlags::names() {
  return {"--sigma", "--target-sigma", "--beta",           "--centers",
          "--ridge", "--epsilon",      "--no-standardize", "--max-levels"};
}

RatioOptions RatioFlags::options(const Job& job, RatioMethod method, const MatchingFlags& shared,
                                 const std::string& prefix) const {
  const MatchOptions& common = shared.options;
  RatioOptions result = given_;
  result.method = method;
  result.seed = job.seed();
  result.raw = common.raw;
  if (common.lambda.size() > 1) {
    throw InvalidInput(fmt::format("{} takes one value of --lambda", name_of(method)));
  }
  if (!common.lambda.empty()) result.lambda = common.lambda.front();
  if (job.given("--" + prefix + "tolerance")) result.tolerance = common.tolerance;
  if (job.given("--" + prefix + "max-passes")) result.max_passes = common.max_passes;
  if (method == RatioMethod::kmm && job.given("--max-weight"))
    result.max_weight = common.max_weight;
  return result;
}

Report ratio_report(const RatioWeighting& result) {
  Report report = Report::object();
  if (result.sigma > 0) report["sigma"] = result.sigma;
  if (result.lambda > 0) report["lambda"] = result.lambda;
  if (result.objective != 0) report["objective"] = result.objective;
  if (result.passes > 0) report.update({{"passes", result.passes}, {"residual", result.residual}});
  return report;
}

}  // namespace tare::cli
