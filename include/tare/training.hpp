#pragma once

#include <filesystem>
#include <optional>

#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/ratings.hpp"

namespace TARE_API tare {

/// How a factorization's training starts, stops and survives an interruption.
struct Training {
  /// Held-out rows, scored after every sweep; the best sweep's model is returned. The error is the
  /// RMSE, or 1 - NDCG at 20 for positive-only data.
  std::optional<RatingsView> validation;
  /// One for each validation row; all 1 if empty.
  View<float> validation_weights;
  /// Stops once this many sweeps in a row have not lowered the validation error. At least 1.
  int patience = 3;
  /// A model of the same kind and rank to start from, joined by text id. New users and items start
  /// as usual. Those that the log lacks are left out of the result, with a warning.
  std::optional<FactorModel> warm_start;
  /// A file that holds the state of training, and is replaced atomically. If it exists, training
  /// resumes from it and, except under `Solver::sgd`, gives the bytes of an unbroken run. One that
  /// was written for other data or options is refused with `InvalidInput`. It is never removed.
  /// Only process 0 reads and writes it, and any number of processes can resume it.
  std::filesystem::path checkpoint;
  /// Sweeps between checkpoints; the last sweep writes one too. At least 1.
  int checkpoint_every = 5;
};

}  // namespace tare
