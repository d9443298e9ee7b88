#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tare/side_features.hpp"

#include "inputs.hpp"

namespace tare::cli {

/// The flags of one feature table: --user-features and its companions, or those for items.
class SideTable {
 public:
  /// `side` is "user" or "item".
  explicit SideTable(std::string side) : side_(std::move(side)) {}

  /// The table, its id column and how to encode the others.
  void declare_for_training(Flags& flags);
  /// Throws `InvalidInput` if one of those describes a table that was not given.
  void refuse_unused_flags(const Job& job) const;

  bool given() const { return !path_.empty(); }
  const std::string& side() const { return side_; }
  /// Reads a table and learns its encoding, or reads libsvm rows that start with their ids. Unless
  /// a flag says how to encode it, a table follows `inherited`. Nothing if no file was given.
  std::optional<SideFeatures> fit(Job& job, const Inputs& inputs,
                                  const FeatureEncoder& inherited = {}) const;

 private:
  std::string side_;
  std::string path_;
  SideFeatureOptions options_;
  std::vector<std::string> companions_;
};

}  // namespace tare::cli
