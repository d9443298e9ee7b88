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

  /// Unset unless a flag spells a rule, or `--adapt none` asks for the empty one. Throws
  /// `InvalidInput` for a flag that would be ignored.
  std::optional<LogWeighting> rule(const Job& job) const;
  std::optional<Serve> serve() const;

 private:
  LogWeighting rule_;
  std::string adapt_;
};

const Names<Serve>& serve_names();

/// The flags that give a rule, or "unweighted".
std::string as_flags(const LogWeighting& rule);

}  // namespace tare::cli
