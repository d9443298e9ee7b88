#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tare/adapt.hpp"

#include "flags.hpp"
#include "job.hpp"

namespace tare::cli {

/// The flags that spell a `LogWeighting`.
class RuleFlags {
 public:
  void declare(Flags& flags);
  /// Unset unless a flag spells a rule.
  std::optional<LogWeighting> rule(const Job& job) const;

 private:
  LogWeighting rule_;
  std::vector<std::string> names_;
};

/// The flags that give a rule, or "unweighted".
std::string as_flags(const LogWeighting& rule);

}  // namespace tare::cli
