#pragma once

#include <string>

#include <fmt/format.h>

#include "tare/validate.hpp"

namespace tare::detail {

/// A candidate in words, as in "soft t at lambda 10".
inline std::string label_text(const CandidateLabel& label) {
  std::string name = label.method;
  for (const std::string& coordinate : label.coordinates) name += " " + coordinate;
  for (const char* joint = " at"; const auto& [option, values] : label.settings) {
    name += fmt::format("{} {} {}", joint, option, fmt::join(values, ","));
    joint = ",";
  }
  return name;
}

}  // namespace tare::detail
