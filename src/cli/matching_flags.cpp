#include "matching_flags.hpp"

#include <algorithm>

#include "weigh_flags.hpp"

namespace tare::cli {

void MatchingFlags::declare(Flags& flags) {
  flags.heading("A soft matching, in place of the weighting that would be chosen");
  for (const Field& field : fields(matching_)) {
    const bool shared =
        field.name == "solver" || field.name == "tolerance" || field.name == "max_passes";
    std::string& flag = names_.emplace_back((shared ? "--match-" : "--") + field.name);
    std::ranges::replace(flag, '_', '-');
    flags.add(nested("matching", {field}), {{"matching." + field.name, flag}});
  }
  flags.option("--edges", &edges_, "Cut points in place of --bins, as in 't=100,200;us=5'");
  flags.stands_for("matching", "a flag of matching, such as --lambda,");
}

std::optional<TargetMatching> MatchingFlags::read(const Job& job) {
  matching_.binning.edges = parse_edges(edges_);
  matching_.match.seed = job.seed();
  return job.given_any(names_) ? std::optional(matching_) : std::nullopt;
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
