#pragma once

// What fit_imc and fit_multilabel share: from entries and features to a tuned and trained model.

#include <vector>

#include "tare/imc.hpp"

#include "core/memory_need.hpp"
#include "data/entries.hpp"
#include "models/factorization/factor_data.hpp"

namespace tare::detail {

struct ImcTask {
  IdSpace users;
  IdSpace items;
  Entries entries;
  ImcFeatures features;
  /// `Design::scales` for the users. The entries' values are scaled already.
  std::vector<float> user_scales;
  /// The model's kind, range, mean and confidence rule, and whether it predicts ratings.
  FactorData outline;
  float deviation = 1;                ///< Of the targets.
  std::vector<std::string> warnings;  ///< Those so far.
};

Fitted<FactorModel, ImcOptions> fit_inductive(Context& context, const ImcTask& task,
                                              const ImcOptions& options);

/// Only the sizes of `log` are read.
MemoryNeed inductive_need(const RatingsView& log, const ImcFeatures& features,
                          const ImcOptions& options);

/// `fit_imc`, but for the options' target.
Fitted<FactorModel, ImcOptions> train_inductive(Context& context, const RatingsView& log,
                                                const ImcFeatures& features,
                                                const ImcOptions& options);

}  // namespace tare::detail
