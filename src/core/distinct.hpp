#pragma once

#include <string>
#include <unordered_set>
#include <vector>

namespace tare::detail {

/// Appends those of `more` that `all` lacks, each once and in order. A wide table can have a
/// warning for each column, so this takes linear time.
inline void append_distinct(const std::vector<std::string>& more, std::vector<std::string>& all) {
  std::unordered_set<std::string> known(all.begin(), all.end());
  for (const std::string& text : more) {
    if (known.insert(text).second) all.push_back(text);
  }
}

}  // namespace tare::detail
