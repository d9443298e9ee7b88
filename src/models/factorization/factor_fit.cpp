#include "models/factorization/factor_fit.hpp"

#include <algorithm>
#include <utility>

#include "core/checks.hpp"
#include "data/hold_out.hpp"
#include "data/log_checks.hpp"
#include "models/factorization/factor_defaults.hpp"
#include "models/factorization/graph_terms.hpp"
#include "models/factorization/held_out.hpp"
#include "models/factorization/user_shares.hpp"
#include "training/fit_driver.hpp"

namespace tare::detail {
namespace {

template <class Options>
float sampled_zeros_of(const Options& options) {
  if constexpr (kPositiveOnly<Options>) return options.sampled_zeros;
  return 0;
}

// What keeps a fit from streaming its log or sharing it, if anything does.
template <class Options>
std::string_view whole_log_work(const Options& options) {
  if (kKindOf<Options> == "svdpp") return "SVD++";
  if (options.solver == Solver::sgd) return "the solver sgd";
  if (graph_of(options).any()) return "a fit with a graph";
  return sampled_zeros_of(options) > 0 ? "a fit with `sampled_zeros`" : "";
}

template <class Options>
ModelShape shape_of(const Team& team, const RatingsView& log, const Options& options) {
  const std::optional<RatingsView>& validation = options.training.validation;
  return {.users = log.user_count,
          .items = log.item_count,
          .rank = options.rank,
          .exact = options.solver == Solver::als,
          .positive_only = kPositiveOnly<Options>,
          .validation_rows = team.sum(validation ? validation->size() : 0)};
}

template <class Options>
class FactorFit final : public FitTask {
 public:
  FactorFit(Context& context, const RatingsView& log, const Options& options,
            TrialError<Options> tuning_error)
      : context_(context),
        report_{.options = options},
        tuning_error_(std::move(tuning_error)),
        placement_(place_log(context, log, options)),
        graphs_(placement_.device(), log, graph_of(options), report_.warnings),
        data_(load()),
        owners_(user_owners(placement_.home(), placement_.team(), data_.entries)) {
    if (!graph_of(used_).any()) settings_.refuse({"graph"}, "needs `graph.users` or `graph.items`");
    if (const auto& old = used_.training.warm_start) {
      if (!used_.rank.given) used_.rank = old->rank();
      check_warm_start(*old, kKindOf<Options>, used_.rank);
    }
    used_.iterations = used_.iterations.value_or(used_.solver == Solver::sgd ? 50 : 15);
  }

  Fitted<FactorModel, Options> fit() && {
    FitPlan plan(kKindOf<Options>, used_);
    plan.fixed_length = used_.solver == Solver::sgd;
    plan.resumable = !plan.fixed_length;
    run_fit(context_, *this, plan, settings_, report_);
    // Each copy takes the room of what was freed before it.
    matrix_.by_item = {};
    FactorData model = trainer_->snapshot(users_of(log_), items_of(log_), /*keep_seen=*/false);
    trainer_.reset();
    if (used_.keep_seen) download_seen(placement_.device(), matrix_, model);
    model.item_power = data_.outline.item_power;
    drop_arrays(used_);
    if constexpr (requires { used_.graph; }) used_.graph.users = used_.graph.items = nullptr;
    return {FactorModel(std::move(model)), std::move(report_)};
  }

  Knobs knobs() override { return knobs_of(used_, data_, graphs_); }

  TrialRuns hold_out(bool tune) override {
    const Team& team = placement_.team();
    if (!tune && team.sum(data_.entries.size()) < kFewestEntriesToSearch) return {};
    validation(owners_);  // Bad rows are refused before the time is spent.
    if (tuning_error_) {
      return [this] {
        pick_solver();
        return Run{.error = [this] { return tuning_error_(used_); }};
      };
    }
    Queue& home = placement_.home();
    const auto split = TuningSplit::make(
        home, data_.entries,
        tuning_rows(home, data_.entries, kPositiveOnly<Options>, tune, used_.seed, team), tune,
        team);
    if (!split) return {};
    return [this, split, rows = std::shared_ptr<TrialRows>()]() mutable {
      pick_solver();
      if (!rows || rows->made_for != shape_of_rows()) {
        rows.reset();
        rows = trial_rows(*split);
      }
      const std::shared_ptr trainer = make_trainer(placement_.device(), rows->matrix, recipe());
      return Run{trainer, [trainer, rows] { return rows->scorer->error(*trainer); }};
    };
  }

  void follow_knobs() override {
    pick_solver();
    if (item_power() != 0) data_.apply_item_power(placement_.home(), item_power());
    const bool sgd = used_.solver == Solver::sgd;
    const std::string under = fmt::format("under the solver {}", name_of(used_.solver));
    if (!sgd) settings_.ignore({"rate"}, under);
    // SVD++ always takes such steps, for its implicit factors.
    if (kKindOf<Options> != "svdpp" && (sgd || used_.solver == Solver::als))
      settings_.ignore({"cg_steps"}, under);
  }

  Run start() override {
    matrix_ = sorted(data_.entries);
    validation_ = validation(matrix_.by_user.cuts);
    trainer_ = make_trainer(placement_.device(), matrix_, recipe());
    if (!validation_) return {trainer_};
    return {trainer_, [this] { return validation_->error(*trainer_); }};
  }

  void start_warm() override {
    Queue& queue = placement_.device();
    const FactorModel& old = *used_.training.warm_start;
    const Team& team = placement_.team();
    const std::vector<std::int32_t> all_users = places_in(users_of(log_), space_of(old.user_ids()));
    const auto [first, end] = own_range(team, owners_);
    std::span<const std::int32_t> users = std::span(all_users).first(end).subspan(first);
    FactorData start = old.data();
    if (start.own_users) start.users = fetch_users(team, start, std::exchange(users, {}));
    trainer_->start_from(
        start,
        {upload(queue, users), upload(queue, places_in(items_of(log_), space_of(old.item_ids())))});
  }

  std::uint64_t fingerprint() const override {
    Queue& home = placement_.home();
    std::uint64_t print = fingerprint_of(home, data_.entries, 0, placement_.team());
    if (validation_) print = fingerprint_of(home, validation_->entries(), print, placement_.team());
    return graphs_.fingerprint(home, print);
  }

 private:
  // A split's rows, sorted for one rank and item power.
  struct TrialRows {
    std::pair<int, float> made_for;
    Buffer<float> weights;
    RatingMatrix matrix;
    std::optional<HeldOutScorer> scorer;
  };

  float item_power() const {
    if constexpr (kPositiveOnly<Options>) return used_.item_power.value_or(0);
    return 0;
  }

  std::pair<int, float> shape_of_rows() const { return {used_.rank, item_power()}; }

  std::shared_ptr<TrialRows> trial_rows(const TuningSplit& split) const {
    Queue& home = placement_.home();
    auto rows = std::make_shared<TrialRows>();
    rows->made_for = shape_of_rows();
    Entries kept = split.kept.entries();
    if (item_power() != 0) {
      const ItemPower power(item_power(), count_items(home, placement_.team(), kept));
      rows->weights = clone(home, kept.weights);
      scale_by_item(home, kept.items, power.scales(kept.item_count), rows->weights);
      kept.weights = rows->weights;
    }
    const RatingsView held = log_of(home, split.held_out.entries());
    rows->matrix = sorted(kept, placement_.team().sum(held.size()));
    // A positive's weight is its confidence, which says nothing of how much its user matters.
    const View<float> weights =
        kPositiveOnly<Options> ? View<float>() : view_of(home, split.held_out.weights);
    rows->scorer.emplace(placement_, held, weights, users_of(held), items_of(held),
                         kPositiveOnly<Options>, rows->matrix.by_user.cuts);
    return rows;
  }

  void pick_solver() {
    if (!picks_solver_) return;
    used_.solver = pick_als_solver(placement_.team().sum(data_.entries.size()),
                                   Index{log_.user_count} + log_.item_count, used_.rank);
  }

  TrainingLog load() {
    if constexpr (kPositiveOnly<Options>) {
      TrainingLog pairs(
          placement_, log_, used_.weights,
          {used_.confidence, used_.confidence_base, used_.confidence_scale, used_.count_unit},
          report_.warnings);
      used_.confidence = pairs.outline.objective.confidence.form;
      return pairs;
    }
    return {placement_, log_, used_.weights};
  }

  RatingMatrix sorted(const Entries& entries, Index more_rows_to_score = 0) const {
    ModelShape shape = shape_of(placement_.team(), log_, used_);
    shape.validation_rows += more_rows_to_score;
    shape.owners = owners_;
    return placement_.matrix(entries, shape);
  }

  std::optional<HeldOutScorer> validation(const RowCuts& user_blocks) const {
    return validation_scorer(placement_, used_.training, users_of(log_), items_of(log_),
                             kPositiveOnly<Options>, user_blocks);
  }

  // Reads the knobs as they stand.
  Recipe recipe() const {
    Recipe terms{.kind = kKindOf<Options>,
                 .rank = used_.rank,
                 .solver = used_.solver,
                 .sweeps = used_.iterations.value_or(0),
                 .cg_steps = used_.cg_steps,
                 .full_precision = used_.full_precision,
                 .seed = used_.seed,
                 .objective = data_.outline.objective,
                 .deviation = data_.deviation,
                 .low = data_.outline.low,
                 .high = data_.outline.high,
                 .sampled_zeros = sampled_zeros_of(used_),
                 .graphs = graphs_.recipe(graph_of(used_))};
    terms.objective.l2 = used_.l2.value_or(0);
    terms.objective.l2_exponent = used_.l2_exponent.value_or(0);
    if constexpr (kPositiveOnly<Options>) {
      terms.objective.alpha = used_.alpha.value_or(0);
    } else {
      terms.objective.bias_l2 = used_.bias_l2.value_or(0);
    }
    if constexpr (requires { used_.rate; }) {
      terms.rate = used_.rate;
    } else {
      terms.implicit_l2 = used_.implicit_l2.value_or(0);
    }
    return terms;
  }

  Context& context_;
  FitReport<Options> report_;
  Options& used_ = report_.options;
  Settings settings_{report_};
  bool picks_solver_ = used_.solver == Solver::automatic;
  TrialError<Options> tuning_error_;
  Placement placement_;
  GraphTerms graphs_;
  const RatingsView& log_ = graphs_.log();
  TrainingLog data_;
  RowCuts owners_;  // The same for trials, so that the fit can go on from one.
  RatingMatrix matrix_;
  std::optional<HeldOutScorer> validation_;
  std::shared_ptr<FactorTrainer> trainer_;
};

}  // namespace

void check_warm_start(const FactorModel& start, std::string_view kind, int rank) {
  require(start.kind() == kind, "the warm start is a model of kind '{}', not '{}'", start.kind(),
          kind);
  require(start.rank() == rank, "the warm start has rank {}, but `rank` is {}", start.rank(), rank);
}

template <class Options>
Placement place_log(Context& context, const RatingsView& log, const Options& options,
                    std::size_t more_bytes) {
  const bool sgd = options.solver == Solver::sgd;
  const bool graphed = graph_of(options).any();
  const bool sampled = sampled_zeros_of(options) > 0;
  require(!graphed || !sgd, "a graph needs the solver als, cg or cd, not sgd");
  require(!sampled || !sgd,
          "`sampled_zeros` does not go with `solver=sgd`, which draws its own cells");
  require(!sampled || !graphed, "`sampled_zeros` does not go with a graph");

  Queue& queue = queue_of(context);
  const Team team = team_of(context);
  if (const std::string_view work = whole_log_work(options); !work.empty()) {
    team.require_alone(work);
    return queue;
  }
  const ModelShape shape = shape_of(team, log, options);
  return {queue, team, Placement::whole_bytes(queue, log.size(), shape, options.tune) + more_bytes};
}

template <class Options>
MemoryNeed factor_need(Queue& queue, const RatingsView& log, const Options& options,
                       std::size_t more_bytes) {
  const GraphRegularization graphs = graph_of(options);
  ModelShape shape = shape_of(Team(), log, options);
  double bytes = static_cast<double>(more_bytes);
  for (auto [graph, rows] : {std::pair{graphs.users, &shape.users}, {graphs.items, &shape.items}}) {
    if (graph == nullptr) continue;
    *rows = std::max(*rows, graph->edges.rows());
    bytes += 48.0 * static_cast<double>(graph->edges.columns.size());
  }
  bytes += static_cast<double>(Placement::whole_bytes(queue, log.size(), shape, options.tune));
  // SGD shuffles a copy of each row, and two of a heavy one. Sampled zeros are sorted anew.
  const double shuffled = options.solver != Solver::sgd ? 0 : options.weights.empty() ? 8 : 40;
  const double zeros = sampled_zeros_of(options);
  const double more_per_row = zeros > 0 ? 52 * (1 + zeros) : shuffled;
  // Rows that are solved together take the vectors of conjugate gradients.
  const Index more_factors = graphs.any()                  ? 10 * std::max(shape.users, shape.items)
                             : kKindOf<Options> == "svdpp" ? 2 * shape.users + 8 * shape.items
                                                           : 0;
  return {whole_log_work(options),
          bytes + more_per_row * static_cast<double>(log.size()) +
              4.0 * static_cast<double>(more_factors * kernels::padded_rank(shape.rank))};
}

template <class Options>
Fitted<FactorModel, Options> train_factors(Context& context, const RatingsView& log,
                                           const Options& options,
                                           const TrialError<Options>& tuning_error) {
  return FactorFit<Options>(context, log, options, tuning_error).fit();
}

template Placement place_log(Context&, const RatingsView&, const MfOptions&, std::size_t);
template Placement place_log(Context&, const RatingsView&, const SvdppOptions&, std::size_t);
template Placement place_log(Context&, const RatingsView&, const PuOptions&, std::size_t);
template MemoryNeed factor_need(Queue&, const RatingsView&, const MfOptions&, std::size_t);
template MemoryNeed factor_need(Queue&, const RatingsView&, const SvdppOptions&, std::size_t);
template MemoryNeed factor_need(Queue&, const RatingsView&, const PuOptions&, std::size_t);
template Fitted<FactorModel, MfOptions> train_factors(Context&, const RatingsView&,
                                                      const MfOptions&,
                                                      const TrialError<MfOptions>&);
template Fitted<FactorModel, SvdppOptions> train_factors(Context&, const RatingsView&,
                                                         const SvdppOptions&,
                                                         const TrialError<SvdppOptions>&);
template Fitted<FactorModel, PuOptions> train_factors(Context&, const RatingsView&,
                                                      const PuOptions&,
                                                      const TrialError<PuOptions>&);

}  // namespace tare::detail
