#include "rule_flags.hpp"

namespace tare::cli {

void RuleFlags::declare(Flags& flags) {
  flags.heading("Weights for a side of a factorization");
  names_ = flags.add(fields(rule_));
  flags.stands_for("weighting", "a flag for half-lives or ratings");
}

std::optional<LogWeighting> RuleFlags::rule(const Job& job) const {
  return job.given_any(names_) ? std::optional(rule_) : std::nullopt;
}

std::string as_flags(const LogWeighting& rule) {
  std::vector<std::string> flags;
  for (const auto& [side, decay] : {std::pair{"user", rule.users}, {"item", rule.items}}) {
    if (!decay.any()) continue;
    flags.push_back(
        fmt::format("--{0}-half-life {1} --{0}-floor {2}", side, decay.half_life, decay.floor));
  }
  if (!rule.value_weights.empty()) {
    flags.push_back(fmt::format("--value-weights {}", fmt::join(rule.value_weights, ",")));
  }
  if (!rule.value_edges.empty()) {
    flags.push_back(fmt::format("--value-edges {}", fmt::join(rule.value_edges, ",")));
  }
  return flags.empty() ? "unweighted" : fmt::format("{}", fmt::join(flags, " "));
}

}  // namespace tare::cli
