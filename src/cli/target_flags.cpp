#include "target_flags.hpp"

#include "weigh_flags.hpp"

namespace tare::cli {

void TargetFlags::declare(Flags& flags) {
  flags.heading("Weighing in the same run");
  flags.input("--target", path_, "A sample of the rows to serve. The weighting is chosen for it, unless a flag below fixes a soft matching; any --weights are the base weights", Need::optional);
  for (const Field& field : fields(matching_)) {
    const bool shared_name = field.name == "solver" || field.name == "tolerance" || field.name == "max_passes";
    std::string& flag = matching_flags_.emplace_back((shared_name ? "--match-" : "--") + field.name);
    std::ranges::replace(flag, '_', '-');
    flags.add(nested("matching", {field}), {{"matching." + field.name, flag}});
  }
  flags.option("--edges", edges_, "Cut points in place of --bins, as in 't=100,200;us=5'");
  flags.stands_for("matching", "a flag of matching, such as --lambda,");
}

std::optional<TargetMatching> TargetFlags::matching(Job& job) {
  if (!job.given_any(matching_flags_)) return std::nullopt;
  if (!path_.empty()) job.note("The flags fix a soft matching, which is not checked and can hurt. Without them the weighting is chosen; 'tare validate' measures this one");
  matching_.binning.edges = parse_edges(edges_);
  return matching_;
}

}  // namespace tare::cli
