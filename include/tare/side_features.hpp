#pragma once

#include <string>

#include "tare/export.hpp"
#include "tare/features.hpp"
#include "tare/ids.hpp"
#include "tare/table.hpp"

namespace TARE_API tare {

/// What is known of each user, or of each item, apart from ratings: row i of `matrix` describes the
/// id at index i. Make one from a table, or fill in `ids` and `matrix` yourself.
struct SideFeatures {
  Ids ids;
  FeatureMatrix matrix;
  /// How a table became `matrix`; it has no columns if there was no table. Models store it.
  FeatureEncoder encoder;
};

/// How a table of users or of items becomes features.
struct SideFeatureOptions {
  /// The column of ids, by name or number from 1. Read it as text (`ReadOptions::text_columns`), or
  /// else "007" has become "7".
  std::string id_column = "1";
  /// By default, every other column is used.
  FeatureOptions features;
};

/// Learns an encoding from a table with one row for each id, and applies it. A column of only 0
/// and 1 is never standardised. Takes O(rows x features). Throws `InvalidInput` for an id that is
/// missing or repeated, if no column varies, and as `fit_encoder` does.
SideFeatures fit_side_features(const Table& table, const SideFeatureOptions& options = {});

/// Encodes new rows as a model's own were. Throws `InvalidInput` for an id that is missing or
/// repeated, for an encoder with no columns, and as `encode` does.
SideFeatures encode_side_features(const FeatureEncoder& encoder, const Table& table,
                                  const std::string& id_column = "1");

}  // namespace tare
