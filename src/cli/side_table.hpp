#pragma once

#include <optional>
#include <string>
#include <utility>

#include "tare/side_features.hpp"

#include "inputs.hpp"

namespace tare::cli {

/// Reads a file of features. A table follows `encoder`, or if that is null `options`.
SideFeatures read_side_features(Job& job, const Inputs& inputs, const std::string& path,
                                const SideFeatureOptions& options,
                                const FeatureEncoder* encoder = nullptr);

/// The flags of one feature table: --user-features and its companions, or those for items.
class SideTable {
 public:
  /// `side` is "user" or "item".
  explicit SideTable(std::string side) : side_(std::move(side)) {}

  /// The table and its id column, for a command that uses a model.
  void declare(Flags& flags);
  /// Those two and how to encode the columns, for a command that trains one.
  void declare_for_training(Flags& flags);
  /// Throws `InvalidInput` if one of those describes a table that was not given.
  void refuse_unused_flags(const Job& job) const;

  bool given() const { return !path_.empty(); }
  const std::string& side() const { return side_; }
  const std::string& path() const { return path_; }
  /// Reads a table and learns its encoding, or reads libsvm rows that start with their ids. Unless
  /// a flag says how to encode it, a table follows `inherited`. Nothing if no file was given.
  std::optional<SideFeatures> fit(Job& job, const Inputs& inputs,
                                  const FeatureEncoder& inherited = {}) const;
  /// Likewise under a model's encoding.
  std::optional<SideFeatures> encode(Job& job, const Inputs& inputs,
                                     const FeatureEncoder& encoder) const;

 private:
  std::vector<std::string> encoding_flags() const;

  std::string side_;
  std::string path_;
  SideFeatureOptions options_;
};

/// The tables that give a trained model new users and items.
struct SideTables {
  SideTable users{"user"};
  SideTable items{"item"};

  /// Declares the flags under a heading of their own.
  void declare(Flags& flags) {
    flags.heading("For a model that was trained on feature tables: new or changed rows");
    users.declare(flags);
    items.declare(flags);
  }
  bool given() const { return users.given() || items.given(); }
};

}  // namespace tare::cli
