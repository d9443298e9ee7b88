#include "matching_flags.hpp"

#include "weigh_flags.hpp"

namespace tare::cli {

void MatchingFlags::declare(Flags& flags) {
  flags.heading("A soft matching, in place of the weighting that would be chosen");
  names_ = flags.add(nested("matching", fields(matching_)));
  flags.option("--edges", &edges_, "Cut points in place of --bins, as in 't=100,200;us=5'");
  flags.stands_for("matching", "a flag of matching, such as --lambda,");
}

std::optional<TargetMatching> MatchingFlags::read(const Job& job) {
  matching_.binning.edges = parse_edges(edges_);
  matching_.match.seed = job.seed();
  return job.given_any(names_) || job.given("--edges") ? std::optional(matching_) : std::nullopt;
}

Report matching_report(const Matching& matching) {
  Report rows = Report::array();
  for (const Mismatch& mismatch : matching.balance) {
    rows.push_back({{"column", mismatch.name},
                    {"measure", "total variation"},
                    {"before", mismatch.before},
                    {"after", mismatch.after},
                    {"unreachable", mismatch.unreachable}});
  }
  return {{"effective_size", matching.effective_size}, {"balance", rows}};
}

}  // namespace tare::cli
