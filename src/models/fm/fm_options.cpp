#include "models/fm/fm_options.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "core/model_sections.hpp"

namespace tare::detail {
namespace {

constexpr int kSamplingSweeps = 120;
constexpr int kUsualMaxSamples = 200;

void check_input_kind(const FmOptions& options, bool on_log, Settings& settings) {
  const FmTraining& training = options.training;
  const bool tables = options.user_features != nullptr || options.item_features != nullptr;
  require(options.identity || tables, "`identity=false` needs a feature table");
  if (on_log) {
    settings.refuse({"field_starts"},
                    "is for sparse rows; a log's fields are its user and its item");
    require(!training.validation_rows, "training on a log needs a log for validation");
  } else {
    require(!tables,
            "`user_features` and `item_features` need a log of users and items, not sparse rows");
    require(!options.target && !options.matching,
            "`target` needs a log; give sparse rows `weights`");
    require(!training.validation, "training on sparse rows needs sparse rows for validation");
    settings.omit({"identity", "keep_seen"});
  }
}

Solver pick_solver(const FmOptions& options) {
  if (options.solver != Solver::automatic) return options.solver;
  if (options.rate) return Solver::sgd;
  if (options.burn_in || options.max_samples) return Solver::mcmc;
  const bool penalised = options.l2 || options.linear_l2 || options.tune;
  return penalised || options.form == FmForm::diagonal ? Solver::als : Solver::mcmc;
}

MemoryNeed need_of_machine(double rows, double entries, double features, const FmOptions& options) {
  if (options.form == FmForm::polynomial) {
    entries *= (entries / std::max(rows, 1.0) + 3) / 2;
    features = std::min(entries, features * (features + 3) / 2);
  }
  const int samples = pick_solver(options) == Solver::mcmc
                          ? std::min(options.iterations.value_or(kSamplingSweeps),
                                     options.max_samples.value_or(kUsualMaxSamples))
                          : 0;
  // A row has its label, weight and state. An entry is held by row and by column, and sorted.
  const double floats = options.form == FmForm::polynomial ? 1 : options.rank + 4.0;
  return {"a factorization machine",
          64 * rows + 40 * entries + features * (64 + 4 * floats * (samples + 4))};
}

}  // namespace

void settle_options(FmOptions& used, bool on_log, Settings& settings,
                    std::vector<std::string>& warnings) {
  require(ascends_strictly(used.field_starts), "`field_starts` must ascend");
  require(used.linear || (used.rank > 0 && used.form != FmForm::polynomial),
          "a polynomial, or a model of rank 0, needs its linear part");
  check_input_kind(used, on_log, settings);
  used.solver = pick_solver(used);
  const bool sampling = used.solver == Solver::mcmc;
  if (used.solver != Solver::sgd) settings.refuse({"rate"}, "needs `solver=sgd`");
  if (used.form == FmForm::polynomial) used.rank = 0;
  used.iterations = used.iterations.value_or(sampling ? kSamplingSweeps : 30);
  used.training.patience = used.training.patience.value_or(sampling ? 20 : 3);
  if (!sampling) return settings.refuse({"burn_in", "max_samples"}, "needs `solver=mcmc`");

  require(used.form != FmForm::diagonal, "mcmc cannot train the diagonal form; use als or sgd");
  used.max_samples = used.max_samples.value_or(kUsualMaxSamples);
  used.burn_in = used.burn_in.value_or(std::min(*used.iterations / 6, 20));
  require(*used.burn_in < *used.iterations,
          "`burn_in` is {}; it must be from 0 to {}, to leave a sample", *used.burn_in,
          *used.iterations - 1);
  if (used.l2 || used.linear_l2) {
    warnings.emplace_back("mcmc learns its own penalties, and only starts from those given");
  } else {
    settings.omit({"l2", "linear_l2"});
  }
  if (used.tune) warnings.emplace_back("mcmc learns its own penalties, so nothing is tuned");
  used.tune = false;
}

MemoryNeed machine_need(const SparseView& rows, const FmOptions& options) {
  const SparseView validation = options.training.validation_rows.value_or(SparseView());
  return need_of_machine(
      static_cast<double>(rows.rows() + validation.rows()),
      static_cast<double>(rows.columns.size() + validation.columns.size()),
      static_cast<double>(std::min<Index>(rows.column_count, rows.columns.size())), options);
}

MemoryNeed machine_need(const RatingsView& log, const FmOptions& options) {
  double row_length = options.identity ? 2 : 0;
  double features = options.identity ? 2.0 + log.user_count + log.item_count : 0;
  for (const SideFeatures* side : {options.user_features, options.item_features}) {
    if (side == nullptr || side->matrix.rows == 0) continue;
    const std::vector<float>& cells = side->matrix.values;
    const auto filled = static_cast<double>(std::ssize(cells) - std::ranges::count(cells, 0.0F));
    row_length += filled / static_cast<double>(side->matrix.rows);
    features += side->matrix.columns;
  }
  const auto rows =
      static_cast<double>(log.size() + options.training.validation.value_or(RatingsView()).size());
  return need_of_machine(rows, rows * row_length, features, options);
}

}  // namespace tare::detail
