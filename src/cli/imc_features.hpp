#pragma once

// The feature files of inductive completion: tables, or libsvm with each row's id for its label.

#include <optional>
#include <string>

#include "tare/imc.hpp"

#include "side_table.hpp"

namespace tare::cli {

/// One side's features, if a file was given.
struct FeatureFile {
  std::optional<SideFeatures> table;
  std::optional<SparseMatrix> sparse;

  FeaturesView view() const;
};

FeatureFile read_training_features(Job& job, const SideTable& file, const Inputs& inputs);

/// Loads a factor model, and gives it the users and items of the feature files.
FactorModel model_with_features(Job& job, const std::string& path, const SideTables& tables,
                                const Inputs& inputs);

}  // namespace tare::cli
