#include "models/fm/fm_options.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "als/als.hpp"
#include "core/checks.hpp"
#include "core/option_checks.hpp"

namespace tare::detail {
namespace {

void check_ranges(const FmOptions& options) {
  require(options.rank >= 0 && options.rank <= kernels::kHighestRank,
          "rank is {}; it must be from 0 to {}", options.rank, kernels::kHighestRank);
  require(options.task >= FmTask::automatic && options.task <= FmTask::classification,
          "the task must be regression or classification");
  require(options.form >= FmForm::standard && options.form <= FmForm::polynomial,
          "the form must be standard, diagonal, fields or polynomial");
  require_count("iterations", options.iterations);
  require_count("max_samples", options.max_samples);
  require_count("patience", options.training.patience);
  require_count("checkpoint_every", options.training.checkpoint_every);
  require_positive("l2", options.l2);
  require_positive("linear_l2", options.linear_l2);
  require_positive("rate", options.rate);
  const std::vector<std::int32_t>& starts = options.field_starts;
  require(
      starts.empty() || (starts.front() >= 0 &&
                         std::ranges::adjacent_find(starts, std::greater_equal()) == starts.end()),
      "field_starts must ascend, from 0 or more");
  require(options.linear || (options.rank > 0 && options.form != FmForm::polynomial),
          "a polynomial, or a model of rank 0, needs its linear part");
}

void check_input_kind(const FmOptions& options, bool on_log) {
  const FmTraining& training = options.training;
  const bool tables = options.user_features != nullptr || options.item_features != nullptr;
  require(options.identity || tables, "identity can be switched off only with a feature table");
  require(training.validation_weights.empty() || training.validation || training.validation_rows,
          "there are validation weights, but no validation rows");
  if (on_log) {
    require(options.field_starts.empty(),
            "field_starts is for sparse rows; a log's fields are its user and its item");
    require(!training.validation_rows, "training on a log needs a log for validation");
  } else {
    require(!tables, "user and item features need a log of users and items, not sparse rows");
    require(!training.validation, "training on sparse rows needs sparse rows for validation");
  }
}

Solver pick_solver(const FmOptions& options) {
  if (options.solver != Solver::automatic) return options.solver;
  if (options.rate) return Solver::sgd;
  if (options.burn_in || options.max_samples) return Solver::mcmc;
  const bool penalised = options.l2 || options.linear_l2 || options.tune;
  return penalised || options.form == FmForm::diagonal ? Solver::als : Solver::mcmc;
}

}  // namespace

FmOptions settled_options(const FmOptions& given, bool on_log, std::vector<std::string>& warnings) {
  check_ranges(given);
  check_input_kind(given, on_log);
  FmOptions used = given;
  used.solver = pick_solver(given);
  const bool sampling = used.solver == Solver::mcmc;
  require(sampling || used.solver == Solver::als || used.solver == Solver::sgd,
          "the solver of a factorization machine must be als, sgd or mcmc");
  require(!given.rate || used.solver == Solver::sgd, "rate is for the solver sgd");
  require(!given.burn_in || sampling, "burn_in is for the solver mcmc");
  require(!given.max_samples || sampling, "max_samples is for the solver mcmc");
  if (used.form == FmForm::polynomial) used.rank = 0;
  used.iterations = given.iterations.value_or(sampling ? 120 : 30);
  used.training.patience = given.training.patience.value_or(sampling ? 20 : 3);
  if (!sampling) return used;

  require(used.form != FmForm::diagonal, "mcmc cannot train the diagonal form; use als or sgd");
  used.max_samples = given.max_samples.value_or(200);
  used.burn_in = given.burn_in.value_or(std::min(*used.iterations / 6, 20));
  require(*used.burn_in >= 0 && *used.burn_in < *used.iterations,
          "burn_in is {}; it must be from 0 to {}, to leave a sample", *used.burn_in,
          *used.iterations - 1);
  if (given.l2 || given.linear_l2) {
    warnings.emplace_back("mcmc learns its own penalties, and only starts from those given");
  }
  if (given.tune) warnings.emplace_back("mcmc learns its own penalties, so nothing is tuned");
  used.tune = false;
  return used;
}

std::string describe_sweeps(const FmOptions& options) {
  std::string words = fmt::format(
      "task {}, form {}, rank {}, l2 {}, linear_l2 {}, bias {}, linear {}, field_starts [{}], "
      "seed {}, ",
      static_cast<int>(options.task), static_cast<int>(options.form), options.rank, *options.l2,
      *options.linear_l2, options.bias, options.linear, fmt::join(options.field_starts, ","),
      options.seed);
  if (options.solver == Solver::als) return words + "als";
  if (options.solver == Solver::sgd) return words + fmt::format("sgd at rate {}", *options.rate);
  return words + fmt::format("mcmc for {} sweeps with burn_in {} and max_samples {}",
                             *options.iterations, *options.burn_in, *options.max_samples);
}

}  // namespace tare::detail
