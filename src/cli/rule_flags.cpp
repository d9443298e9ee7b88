#include "rule_flags.hpp"

#include <algorithm>

namespace tare::cli {

const Names<Serve>& serve_names() {
  static const Names<Serve> names{{"next", Serve::next}, {"future", Serve::future}};
  return names;
}

void RuleFlags::declare(Flags& flags) {
  flags.heading("Weights for a side of a factorization");
  flags.option("--user-half-life", rule_.users.half_life,
               "On the users' side, a row counts half at this many rows from the end of its user's "
               "history; 0 for no decay");
  flags.option("--user-floor", rule_.users.floor, "Added to that weight");
  flags.option("--item-half-life", rule_.items.half_life,
               "On the items' side, a row counts half at this age in days; 0 for no decay");
  flags.option("--item-floor", rule_.items.floor, "Added to that weight");
  flags.option("--value-weights", rule_.value_weights,
               "On both sides, a weight for each range of ratings");
  flags.option("--value-edges", rule_.value_edges, "The ratings at which the next range starts");
}

void RuleFlags::declare_adapt(Flags& flags) {
  flags.choice("--adapt", adapt_,
               Names<std::string>{{"next", "next"}, {"future", "future"}, {"none", "none"}},
               "Choose those weights for each user's next rows, or for the time after the log. "
               "none drops those of a warm start");
}

std::vector<std::string> RuleFlags::names() {
  return {"--user-half-life", "--user-floor",    "--item-half-life",
          "--item-floor",     "--value-weights", "--value-edges"};
}

std::optional<LogWeighting> RuleFlags::rule(const Job& job) const {
  if (adapt_ == "none") job.refuse(names(), "does not go with --adapt none");
  if (!job.given("--user-half-life")) job.refuse({"--user-floor"}, "needs --user-half-life");
  if (!job.given("--item-half-life")) job.refuse({"--item-floor"}, "needs --item-half-life");
  if (adapt_ != "none" && !job.given_any(names())) return std::nullopt;
  return rule_;
}

std::optional<Serve> RuleFlags::serve() const {
  const auto found = std::ranges::find(serve_names(), adapt_, &Names<Serve>::value_type::first);
  return found == serve_names().end() ? std::nullopt : std::optional(found->second);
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
