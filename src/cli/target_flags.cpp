#include "target_flags.hpp"

#include <utility>

namespace tare::cli {

void TargetFlags::declare(Flags& flags) {
  flags.heading("Weighing in the same run");
  flags.input("--target", path_,
              "Recent rows to match TRAIN to; any --weights are the base weights", Need::optional);
  matching_.declare(flags, "match-");
}

Array<float> TargetFlags::weights(Job& job, const Inputs& inputs, const RatingsView& log,
                                  std::vector<float> given, Report& report) {
  if (path_.empty()) {
    constexpr std::string_view kReason = "shapes the matching, so it needs --target";
    job.refuse(MatchingFlags::bin_flags(), kReason);
    job.refuse({"--lambda", "--max-weight", "--min-weight", "--keep-total", "--drop-unreachable",
                "--distance", "--match-solver", "--match-tolerance", "--match-max-passes"},
               kReason);
    return Array(std::move(given));
  }
  if (log.user_count == 0) throw InvalidInput("--target needs a log; with libsvm, give --weights");
  matching_.options.base_weights = given;
  const Matching matching =
      matching_.match(job, matching_.coordinates(job, log, inputs.pairs(job, path_)));
  report["effective_size"] = matching.effective_size;
  report["balance"] = balance_report(matching);
  return matching.weights;
}

}  // namespace tare::cli
