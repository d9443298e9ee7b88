#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tare/adapt.hpp"

#include "flags.hpp"
#include "job.hpp"

namespace tare::cli {

/// The flags that spell a `LogWeighting`, and `--adapt`, which chooses one.
class RuleFlags {
 public:
  void declare(Flags& flags);
  /// Follows `declare`, in a command that can choose.
  void declare_adapt(Flags& flags);
  static std::vector<std::string> names();

  /// Unset unless a flag spells a rule.
  std::optional<LogWeighting> rule(const Job& job) const;
  std::optional<Serve> serve() const { return adapt_; }

 private:
  LogWeighting rule_;
  std::optional<Serve> adapt_;
};

/// The flags that give a rule, or "unweighted".
std::string as_flags(const LogWeighting& rule);

}  // namespace tare::cli
