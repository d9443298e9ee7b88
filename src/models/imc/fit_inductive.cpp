#include "models/imc/fit_inductive.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/option_checks.hpp"
#include "models/factorization/fit_factors.hpp"
#include "models/factorization/held_out.hpp"
#include "models/imc/feature_map.hpp"
#include "models/imc/imc_trainer.hpp"
#include "models/imc/row_split.hpp"
#include "models/imc/side_inputs.hpp"

namespace tare::detail {
namespace {

// The largest singular value of X'NY, for noise N of variance 1 in one cell at random and features
// that are uncorrelated. A penalty above it leaves the noise out of the model.
double noise_level(FeatureScale users, FeatureScale items) {
  return std::sqrt(users.square_length * items.square_length) *
         (1 / std::sqrt(users.width) + 1 / std::sqrt(items.width));
}

// Where each of `users` users' entries start. Those past the log's have none.
std::vector<Index> seen_offsets(Queue& queue, const SortedEntries& sorted, Index users) {
  std::vector<Index> offsets = download(queue, sorted.by_user.rows.offsets);
  offsets.resize(users + 1, sorted.by_user.rows.columns.size());
  return offsets;
}

// What the parameters depend on, but for the data and the features after their map.
std::string describe(const ImcRecipe& recipe) {
  const auto side = [](const SideRecipe& terms) {
    return fmt::format("{} features and {} identities at {}", terms.design.features.columns,
                       terms.design.identities, terms.identity_l2);
  };
  const std::string solver =
      recipe.solver == Solver::sgd
          ? fmt::format("rate {}, batches {}", recipe.rate, recipe.batches)
          : fmt::format("cg_steps {}, cg_tolerance {:g}", recipe.cg.max_steps, recipe.cg.tolerance);
  return fmt::format(
      "imc, rank {}, seed {}, l2 {}, biases {}, bias_l2 {}, alpha {}, users with {}, items with "
      "{}, {}",
      recipe.users.design.columns.rank, recipe.seed, recipe.l2, recipe.constant, recipe.bias_l2,
      recipe.alpha, side(recipe.users), side(recipe.items), solver);
}

class InductiveFit {
 public:
  InductiveFit(Context& context, const ImcTask& task, const ImcOptions& options)
      : context_(context),
        queue_(queue_of(context)),
        task_(task),
        used_(options),
        users_(queue_, task.features.users, task.users, used_.users, options.seed, "user",
               warnings_),
        items_(queue_, task.features.items, task.items, used_.items, ~options.seed, "item",
               warnings_) {
    if (used_.solver == Solver::automatic) used_.solver = Solver::cg;
    used_.iterations = used_.iterations.value_or(used_.solver == Solver::sgd ? 50 : 10);
    used_.positive_only = !task.outline.objective.biased;
  }

  Fitted<FactorModel, ImcOptions> run() {
    // Bad input is refused before the time goes into tuning.
    const Training& training = used_.training;
    if (training.warm_start) check_warm_start(*training.warm_start);
    const std::optional<HeldOut> validation = held_out_rows(
        queue_, training, space_of(users_.ids()), space_of(items_.ids()), used_.positive_only);
    const Knobs all_knobs = knobs();
    Tuning tuning = used_.tune ? tune_on_split(all_knobs) : Tuning();
    fill_defaults(all_knobs);

    const SortedEntries sorted(queue_, RatingMatrix(queue_, task_.entries));
    const Buffer<float> user_scales = upload(queue_, task_.user_scales);
    const ImcRecipe terms = recipe(user_scales, {});
    ImcTrainer trainer(queue_, task_.entries, sorted, terms);
    if (training.warm_start) start_from(training.warm_start->data(), trainer);
    Schedule schedule{.sweeps = *used_.iterations,
                      .patience = training.patience,
                      .checkpoint = checkpointing(terms, validation)};
    if (validation) schedule.validation_error = [&] { return error(trainer, sorted, *validation); };
    const Trained trained = train(context_, trainer, schedule);
    const double objective = trainer.objective_value();
    if (!std::isfinite(objective)) trainer.diverge(trained.sweeps);

    FactorModel model(snapshot(trainer, sorted));
    drop_arrays(used_);
    return {std::move(model),
            {used_, trained.sweeps, objective, std::move(warnings_), trained.validation_error,
             trained.resumed_iterations, std::move(tuning)}};
  }

 private:
  Columns columns() const { return {used_.rank, used_.biases && !used_.positive_only}; }

  Knobs knobs() {
    constexpr double kShareOfNoise = 0.6;
    const double weight = total_weight(queue_, task_.entries);
    const double level = noise_level(users_.scale(), items_.scale());
    const double l2 = kShareOfNoise * task_.deviation * std::sqrt(weight) * level;
    Knobs all{{"l2", &used_.l2, [=] { return l2; }, 2}};
    if (used_.positive_only) {
      all.push_back({"alpha", &used_.alpha, [this] { return task_.usual_alpha; }, 0.4});
    }
    // A pattern pays the geometric mean of its two sides' penalties, and so the square.
    const auto add_side = [&](const SideInputs& side, ImcSideOptions& options,
                              double identity_level, std::string_view identity_name,
                              std::string_view gamma_name) {
      if (side.has_features() && options.identity) {
        const double ratio = std::pow(identity_level / level, 2);
        all.push_back(
            {identity_name, &options.identity_l2, [=, this] { return *used_.l2 * ratio; }});
      }
      if (options.map.kind != MapKind::none && !options.map.gamma) {
        all.push_back({gamma_name, &options.map.gamma,
                       [gamma = side.default_gamma()] { return gamma; }, 3, Knob::Scale::ratio,
                       kLeastGamma, kGreatestGamma});
      }
    };
    add_side(users_, used_.users, noise_level(users_.identity_scale(), items_.scale()),
             "user_identity_l2", "user_gamma");
    add_side(items_, used_.items, noise_level(users_.scale(), items_.identity_scale()),
             "item_identity_l2", "item_gamma");
    return all;
  }

  // Reads the knobs as they stand.
  ImcRecipe recipe(Span<const float> user_scales, Span<const float> item_scales) {
    const auto side = [&](SideInputs& inputs, const ImcSideOptions& options,
                          Span<const float> scales) {
      return SideRecipe{inputs.training_design(columns(), scales),
                        options.identity_l2.value_or(*used_.l2), inputs.scale().square_length};
    };
    return {.users = side(users_, used_.users, user_scales),
            .items = side(items_, used_.items, item_scales),
            .constant = used_.biases,
            .mean = task_.outline.objective.mean,
            .deviation = used_.positive_only ? 1 : task_.deviation,
            .alpha = used_.alpha.value_or(0),
            .l2 = *used_.l2,
            .bias_l2 = used_.bias_l2,
            .solver = used_.solver,
            .cg = {used_.cg_steps, used_.cg_tolerance, /*warm_start=*/true},
            .rate = used_.rate,
            .batches = used_.batches,
            .seed = used_.seed};
  }

  double error(const ImcTrainer& trainer, const SortedEntries& sorted, const HeldOut& rows) const {
    const FactorData& outline = task_.outline;
    const Buffer<Index> offsets = upload(queue_, seen_offsets(queue_, sorted, users_.ids().size()));
    return rows.error({users_.embed_all(trainer.users()).span(),
                       items_.embed_all(trainer.items()).span(),
                       {offsets, sorted.by_user.rows.columns},
                       outline.objective.mean,
                       outline.low,
                       outline.high});
  }

  Tuning tune_on_split(const Knobs& all_knobs) {
    const RowSplit split(queue_, task_.entries, task_.user_scales,
                         {!users_.has_identities(), !items_.has_identities()}, used_.positive_only,
                         used_.seed);
    const Entries kept = split.parts.kept.entries();
    const SortedEntries sorted(queue_, RatingMatrix(queue_, kept));
    const HeldOut held_out(queue_, log_of(queue_, split.parts.held_out.entries()),
                           view_of(queue_, split.held_out_weights), {nullptr, users_.ids().size()},
                           {nullptr, items_.ids().size()}, used_.positive_only);
    return tune(context_, all_knobs, [&] {
      ImcTrainer trainer(queue_, kept, sorted, recipe(split.user_scales, split.item_scales));
      train(context_, trainer, {.sweeps = *used_.iterations, .report_progress = false});
      return error(trainer, sorted, held_out);
    });
  }

  void check_warm_start(const FactorModel& start) const {
    detail::check_warm_start(start, task_.outline.kind, used_.rank);
    require(start.predicts_ratings() != used_.positive_only,
            "only one of the warm start and the log is positive-only");
  }

  // The bias of a side's constant feature. A finished model has it in its mean instead, so that it
  // reaches ids that have no features too.
  Span<float> intercept(const LinearSide& side) const {
    const Index width = side.design.features.columns;
    const bool present = columns().biased && width > 0;
    return side.parameters.subspan(present ? width * columns().stride() + used_.rank : 0,
                                   present ? 1 : 0);
  }

  void start_from(const FactorData& start, const ImcTrainer& trainer) const {
    users_.start_from(start.users, trainer.users());
    items_.start_from(start.items, trainer.items());
    const Span<float> place = intercept(items_.has_features() ? trainer.items() : trainer.users());
    const float shift = start.objective.mean - task_.outline.objective.mean;
    upload(queue_, std::vector<float>(place.size(), shift), place);
  }

  Checkpointing checkpointing(const ImcRecipe& terms,
                              const std::optional<HeldOut>& validation) const {
    const Training& training = used_.training;
    if (training.checkpoint.empty()) return {};
    std::uint64_t data = fingerprint_of(queue_, task_.entries, 0);
    if (validation) data = fingerprint_of(queue_, validation->entries(), data);
    return {training.checkpoint, training.checkpoint_every, describe(terms),
            items_.fingerprint(users_.fingerprint(data))};
  }

  // Takes the intercepts out of the trainer.
  FactorData snapshot(const ImcTrainer& trainer, const SortedEntries& sorted) const {
    // Folding in always solves for a bias; this penalty holds it at zero.
    constexpr float kNoBias = 1e20F;
    FactorData data = task_.outline;
    data.rank = used_.rank;
    data.objective.alpha = used_.alpha.value_or(0);
    data.objective.l2 = *used_.l2;
    data.objective.bias_l2 = used_.biases ? used_.bias_l2 : kNoBias;
    for (const LinearSide* side : {&trainer.users(), &trainer.items()}) {
      for (const float value : download(queue_, intercept(*side))) data.objective.mean += value;
      zero(queue_, intercept(*side));
    }
    data.users = users_.snapshot(trainer.users(), data.objective.biased);
    data.items = items_.snapshot(trainer.items(), data.objective.biased);
    if (used_.keep_seen) {
      data.seen_offsets = Array(seen_offsets(queue_, sorted, users_.ids().size()));
      data.seen_items = Array(download(queue_, sorted.by_user.rows.columns));
    }
    return data;
  }

  Context& context_;
  Queue& queue_;
  const ImcTask& task_;
  ImcOptions used_;
  std::vector<std::string> warnings_;
  SideInputs users_;
  SideInputs items_;
};

}  // namespace

void check_imc_options(const ImcOptions& options) {
  require(options.solver == Solver::automatic || options.solver == Solver::cg ||
              options.solver == Solver::sgd,
          "the solver of inductive completion must be cg or sgd");
  check_factor_options(options);
  require_count("batches", options.batches);
  require(options.cg_tolerance >= 0 && options.cg_tolerance < 1,
          "cg_tolerance is {}; it must be at least 0 and below 1", options.cg_tolerance);
  require_not_negative("bias_l2", options.bias_l2);
  require_positive("alpha", options.alpha);
  require_positive("rate", options.rate);
  require_positive("the users' identity_l2", options.users.identity_l2);
  require_positive("the items' identity_l2", options.items.identity_l2);
}

Fitted<FactorModel, ImcOptions> fit_inductive(Context& context, const ImcTask& task,
                                              const ImcOptions& options) {
  return InductiveFit(context, task, options).run();
}

}  // namespace tare::detail
