#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tare/fit.hpp"

#include "inputs.hpp"

namespace tare::cli {

/// `fit --target`, with the flags that fix its weighting to a soft matching.
class TargetFlags {
 public:
  void declare(Flags& flags);

  template <class Options>
  void read(Job& job, const Inputs& inputs, Options& options) {
    options.matching = matching(job);
    if (path_.empty()) return;
    // A target's ratings may be missing where nothing reads them.
    const bool unrated = options.matching && !options.tune && std::ranges::none_of(matching_.coordinates, [](const std::string& name) { return name.find("value") != std::string::npos; });
    options.target = unrated ? inputs.pairs(job, path_) : inputs.ratings(job, path_);
  }

 private:
  std::optional<TargetMatching> matching(Job& job);

  std::string path_;
  std::string edges_;
  TargetMatching matching_;
  std::vector<std::string> matching_flags_{"--edges"};
};

}  // namespace tare::cli
