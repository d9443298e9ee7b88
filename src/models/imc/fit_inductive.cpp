#include "models/imc/fit_inductive.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "data/hold_out.hpp"
#include "imc/imc.hpp"
#include "models/factorization/evidence.hpp"
#include "models/factorization/factor_fit.hpp"
#include "models/factorization/held_out.hpp"
#include "models/factorization/projection_file.hpp"
#include "models/factorization/pu_defaults.hpp"
#include "models/imc/imc_trainer.hpp"
#include "models/imc/side_inputs.hpp"
#include "training/fit_driver.hpp"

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

// Sets this share of `count` scales to zero, and at least one, and marks the entries of the rows
// whose scale is zero. Empty scales are all 1.
void hold_out_rows(std::vector<float>& scales, std::int32_t count, double share,
                   const kernels::Random& random, const std::vector<std::int32_t>& entry_rows,
                   RowMask& marks) {
  auto rows = count_up<std::int32_t>(count);
  const auto end = rows.begin() + std::max<Index>(static_cast<Index>(share * count), 1);
  std::ranges::nth_element(rows, end - 1, {}, [&](std::int32_t row) { return random.bits(row); });
  scales.resize(count, 1);
  for (auto row = rows.begin(); row != end; ++row) scales[*row] = 0;
  for (std::size_t e = 0; e < marks.size(); ++e) marks[e] |= scales[entry_rows[e]] == 0 ? 1 : 0;
}

// Of the users with held-out entries, keeps about `most`. The others' are left out of both parts.
void score_fewer_users(const std::vector<std::int32_t>& entry_users, std::int32_t count, Index most,
                       const kernels::Random& random, RowMask& marks) {
  std::vector<bool> held(count);
  for (std::size_t e = 0; e < marks.size(); ++e) {
    if (marks[e] == 1) held[entry_users[e]] = true;
  }
  const Index users = std::ranges::count(held, true);
  for (std::size_t e = 0; e < marks.size(); ++e) {
    if (marks[e] == 1 && random.below(entry_users[e], users) >= most) marks[e] = 2;
  }
}

// The entries that a run trains on, and the rows that score it.
struct InductiveRows {
  InductiveRows(Queue& queue, const Entries& trained, const std::vector<float>& of_users,
                const std::vector<float>& of_items)
      : entries(trained),
        sorted(queue, RatingMatrix(queue, trained)),
        user_scales(upload(queue, of_users)),
        item_scales(upload(queue, of_items)) {}

  Entries entries;
  SortedEntries sorted;
  Buffer<float> user_scales;
  Buffer<float> item_scales;
};

class InductiveFit final : public FitTask {
 public:
  InductiveFit(Context& context, const ImcTask& task, const ImcOptions& options)
      : context_(context),
        queue_(queue_of(context)),
        task_(task),
        report_{{.warnings = task.warnings}, options},
        users_(queue_, task.features.users, task.users, used_.users, options.seed, "user",
               report_.warnings),
        items_(queue_, task.features.items, task.items, used_.items, ~options.seed, "item",
               report_.warnings) {
    used_.positive_only = !task.outline.objective.biased;
    drop_idle_settings();
    if (used_.solver == Solver::automatic) used_.solver = Solver::cg;
    used_.iterations = used_.iterations.value_or(used_.solver == Solver::sgd ? 50 : 10);
    if (used_.positive_only) used_.confidence = task.outline.objective.confidence.form;
    if (const auto& old = used_.training.warm_start) {
      match_warm_start(*old, task.outline.kind, used_.rank.given);
      require(old->predicts_ratings() != used_.positive_only,
              "only one of the warm start and the log is positive-only");
      users_.take_map(old->data().users);
      items_.take_map(old->data().items);
    }
    validation_ = validation_scorer(queue_, used_.training, space_of(users_.ids()),
                                    space_of(items_.ids()), used_.positive_only);
  }

  Fitted<FactorModel, ImcOptions> fit() && {
    FitPlan plan(task_.outline.kind, used_);
    plan.resumable = used_.solver == Solver::cg;
    run_fit(context_, *this, plan, settings_, report_);
    FactorModel model(snapshot(*trainer_, rows_->sorted));
    drop_arrays(used_);
    return {std::move(model), std::move(report_)};
  }

  Knobs knobs() override {
    // Ranking suffers less from noise in the scores than the squared error does.
    const double share_of_noise = used_.positive_only ? 0.3 : 0.6;
    const Entries& entries = task_.entries;
    const double weight = total_weight(queue_, entries);
    const double level = noise_level(users_.scale(), items_.scale());
    const double l2 = share_of_noise * task_.deviation * std::sqrt(weight) * level;
    Knobs all{{.name = "l2",
               .value = &used_.l2,
               .start = [=] { return l2; },
               .step = 0.5,
               .searched = true,
               .follows_rank = true}};
    if (used_.positive_only) {
      const auto pairs = static_cast<double>(entries.size());
      const PairStatistics log{static_cast<double>(entries.user_count),
                               static_cast<double>(entries.item_count), pairs, weight / pairs};
      all.push_back({.name = "alpha",
                     .value = &used_.alpha,
                     .start = [=] { return log.alpha(); },
                     .step = 2.5,
                     .searched = true});
    }
    // A pattern pays the geometric mean of its two sides' penalties, and so the square.
    const auto add_side = [&](const SideInputs& side, ImcSideOptions& options,
                              double identity_level, std::string_view identity_name,
                              std::string_view gamma_name) {
      if (side.has_features() && options.identity) {
        const double ratio = std::pow(identity_level / level, 2);
        all.push_back({.name = identity_name,
                       .value = &options.identity_l2,
                       .start = [=, this] { return *used_.l2 * ratio; },
                       .searched = true});
      }
      if (options.map.kind != MapKind::none && !options.map.gamma) {
        all.push_back({gamma_name, &options.map.gamma,
                       [gamma = side.default_gamma()] { return gamma; }, 3, Knob::Scale::ratio,
                       kLeastGamma, kGreatestGamma});
      }
    };
    add_side(users_, used_.users, noise_level(users_.identity_scale(), items_.scale()),
             "users.identity_l2", "users.map.gamma");
    add_side(items_, used_.items, noise_level(users_.scale(), items_.identity_scale()),
             "items.identity_l2", "items.map.gamma");
    // A label's factor is free, and few labels have no use for more columns than there are of them.
    const int usual = task_.outline.kind == "multilabel" ? std::clamp(entries.item_count, 32, 128)
                                                         : int{used_.rank};
    all.push_back(
        rank_knob(used_.rank.given, usual, std::min(entries.user_count, entries.item_count)));
    return all;
  }

  // Holds out whole rows of the sides whose factors come from features alone, because entries held
  // out at random would reward a model for telling known rows apart. Their scales become 0, or they
  // would count as all unobserved.
  TrialRuns hold_out(bool tune) override {
    const Entries& all = task_.entries;
    if (!tune && all.size() < kFewestEntriesToSearch) return {};
    const bool by_user = !users_.has_identities();
    const bool by_item = !items_.has_identities();
    const double share = by_user && by_item ? 0.1 : 0.2;
    const kernels::Random random(used_.seed);
    std::vector<float> user_scales = task_.user_scales;
    std::vector<float> item_scales;
    RowMask marks(all.size());
    if (by_user)
      hold_out_rows(user_scales, all.user_count, share, random.stream(0),
                    download(queue_, all.users), marks);
    if (by_item)
      hold_out_rows(item_scales, all.item_count, share, random.stream(1),
                    download(queue_, all.items), marks);
    if (used_.positive_only && (by_user || by_item)) {
      score_fewer_users(download(queue_, all.users), all.user_count, most_ranked_users(all, tune),
                        random.stream(2), marks);
    }
    const auto split = TuningSplit::make(
        queue_, all,
        by_user || by_item ? HoldOut(queue_, upload(queue_, marks))
                           : tuning_rows(queue_, all, used_.positive_only, tune, used_.seed),
        tune);
    if (!split) return {};

    EntryBuffers& held = split->held_out;
    if (used_.positive_only) {
      // A positive's weight is only its confidence. If it has a value, that is its user's scale.
      held.weights = {queue_, held.values.size()};
      for_each(queue_, held.values.size(), kernels::SquareEach{held.values, held.weights});
    }
    const auto rows = std::make_shared<const InductiveRows>(queue_, split->kept.entries(),
                                                            user_scales, item_scales);
    const auto scorer = std::make_shared<const HeldOutScorer>(
        queue_, log_of(queue_, held.entries()), view_of(queue_, held.weights),
        IdSpace{nullptr, users_.ids().size()}, IdSpace{nullptr, items_.ids().size()},
        used_.positive_only);
    return [this, split, rows, scorer] {
      const auto trainer = trainer_of(*rows);
      return Run{trainer, [=, this] { return error(*trainer, rows->sorted, *scorer); }};
    };
  }

  Run start() override {
    trainer_ =
        trainer_of(rows_.emplace(queue_, task_.entries, task_.user_scales, std::vector<float>()));
    if (!validation_) return {trainer_};
    return {trainer_, [this] { return error(*trainer_, rows_->sorted, *validation_); }};
  }

  void start_warm() override {
    const FactorData& old = used_.training.warm_start->data();
    users_.start_from(old.users, trainer_->users());
    items_.start_from(old.items, trainer_->items());
    const Span<float> place =
        intercept(items_.has_features() ? trainer_->items() : trainer_->users());
    const float shift = old.objective.mean - task_.outline.objective.mean;
    upload(queue_, std::vector<float>(place.size(), shift), place);
  }

  std::uint64_t fingerprint() const override {
    std::uint64_t print = fingerprint_of(queue_, task_.entries, 0);
    if (validation_) print = fingerprint_of(queue_, validation_->entries(), print);
    return items_.fingerprint(users_.fingerprint(print));
  }

 private:
  Columns columns() const { return {used_.rank, used_.biases && !used_.positive_only}; }

  void drop_idle_settings() {
    if (used_.solver == Solver::automatic)
      settings_.refuse({"rate", "batches"}, "needs `solver=sgd`");
    if (used_.solver == Solver::cg) settings_.ignore({"rate", "batches"}, "under the solver cg");
    if (used_.solver == Solver::sgd)
      settings_.ignore({"cg_steps", "cg_tolerance"}, "under the solver sgd");
    if (used_.users.map.kind == MapKind::none)
      settings_.refuse({"users.map"}, "needs `users.map.kind`");
    if (used_.items.map.kind == MapKind::none)
      settings_.refuse({"items.map"}, "needs `items.map.kind`");
    if (!used_.biases) settings_.refuse({"bias_l2"}, "does not go with `biases=false`");
    if (used_.positive_only) {
      settings_.ignore({"bias_l2"}, "on positive-only data");
    } else {
      settings_.refuse({"confidence"}, "is for positive-only data");
    }
  }

  std::shared_ptr<ImcTrainer> trainer_of(const InductiveRows& rows) {
    return std::make_shared<ImcTrainer>(queue_, rows.entries, rows.sorted,
                                        recipe(rows.user_scales, rows.item_scales));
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

  double error(const ImcTrainer& trainer, const SortedEntries& sorted,
               const HeldOutScorer& rows) const {
    const FactorData& outline = task_.outline;
    const Buffer<Index> offsets = upload(queue_, seen_offsets(queue_, sorted, users_.ids().size()));
    return rows.error(
        {users_.embed_all(trainer.users()).span(), items_.embed_all(trainer.items()).span(),
         outline.objective.mean, outline.low, outline.high},
        {offsets, sorted.by_user.rows.columns});
  }

  // The bias of a side's constant feature. A finished model has it in its mean instead, so that it
  // reaches ids that have no features too.
  Span<float> intercept(const LinearSide& side) const {
    const Index width = side.design.features.columns;
    const bool present = columns().biased && width > 0;
    return side.parameters.subspan(present ? width * columns().stride() + used_.rank : 0,
                                   present ? 1 : 0);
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
      data.evidence = download_evidence(queue_, sorted.by_user.rows);
    }
    return data;
  }

  Context& context_;
  Queue& queue_;
  const ImcTask& task_;
  FitReport<ImcOptions> report_;
  ImcOptions& used_ = report_.options;
  Settings settings_{report_};
  SideInputs users_;
  SideInputs items_;
  std::optional<HeldOutScorer> validation_;
  std::optional<InductiveRows> rows_;
  std::shared_ptr<ImcTrainer> trainer_;
};

// The features with their transpose or their map, the factors, and the parameters with the vectors
// of conjugate gradients.
double inductive_side_bytes(double rows, const FeaturesView& features, const ImcSideOptions& side,
                            int rank) {
  double width = 0;
  double bytes = 0;
  if (features.dense) {
    rows = std::max(rows, static_cast<double>(features.dense->rows));
    width = features.dense->columns;
    bytes = 12 * rows * width;
  } else if (features.sparse) {
    const auto entries = static_cast<double>(features.sparse->columns.size());
    rows = std::max(rows, static_cast<double>(features.sparse->rows()));
    width = std::min<double>(features.sparse->column_count, entries);
    bytes = 32 * entries;
  }
  if (side.map.kind != MapKind::none) {
    width = side.map.size;
    bytes += 8 * rows * width;
  }
  const double parameters = width + (features.empty() || side.identity ? rows : 0);
  return bytes + 48 * rows +
         4 * static_cast<double>(Columns{rank, true}.stride()) * (3 * rows + 8 * parameters);
}

}  // namespace

MemoryNeed inductive_need(const RatingsView& log, const ImcFeatures& features,
                          const ImcOptions& options) {
  const Index rows = log.size() + options.training.validation.value_or(RatingsView()).size();
  const bool searches = options.tune || !options.l2;  // That holds a split too.
  return {"inductive completion",
          (searches ? 112.0 : 60.0) * static_cast<double>(rows) +
              inductive_side_bytes(log.user_count, features.users, options.users, options.rank) +
              inductive_side_bytes(log.item_count, features.items, options.items, options.rank)};
}

Fitted<FactorModel, ImcOptions> fit_inductive(Context& context, const ImcTask& task,
                                              const ImcOptions& options) {
  return InductiveFit(context, task, options).fit();
}

}  // namespace tare::detail
