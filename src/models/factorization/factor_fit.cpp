#include "models/factorization/factor_fit.hpp"

#include <algorithm>
#include <utility>

#include "core/checks.hpp"
#include "data/hold_out.hpp"
#include "data/log_checks.hpp"
#include "models/factorization/held_out.hpp"
#include "models/factorization/user_shares.hpp"

namespace tare::detail {
namespace {

// What keeps a fit from streaming its log or sharing it, if anything does.
std::string_view whole_log_work(const FactorOptions& options) {
  if (options.kind == "svdpp") return "SVD++";
  if (options.solver == Solver::sgd) return "the solver sgd";
  if (options.graph.any()) return "a fit with a graph";
  return options.sampled_zeros > 0 ? "a fit with `sampled_zeros`" : "";
}

ModelShape shape_of(const Team& team, const RatingsView& log, const FactorOptions& options) {
  const std::optional<RatingsView>& validation = options.training.validation;
  return {.users = log.user_count,
          .items = log.item_count,
          .rank = options.rank,
          .exact = options.solver == Solver::als,
          .positive_only = options.positive_only(),
          .validation_rows = team.sum(validation ? validation->size() : 0)};
}

class FactorFit final : public FitTask {
 public:
  FactorFit(Context& context, const RatingsView& log, FactorRequest request)
      : context_(context),
        request_(std::move(request)),
        placement_(place_log(context, log, given_)),
        graphs_(placement_.device(), log, given_.graph, request_.report.warnings),
        data_(given_.positive_only()
                  ? TrainingLog(placement_, log_, given_.weights, given_.objective.confidence,
                                request_.report.warnings)
                  : TrainingLog(placement_, log_, given_.weights)),
        owners_(user_owners(placement_.home(), placement_.team(), data_.entries)) {}

  FactorModel fit() && {
    if (!given_.graph.any())
      request_.settings.refuse({"graph"}, "needs `graph.users` or `graph.items`");
    FitPlan& plan = request_.plan;
    plan.fixed_length = given_.solver == Solver::sgd;
    plan.resumable = !plan.fixed_length;
    run_fit(context_, *this, plan, request_.settings, request_.report);
    // Each copy takes the room of what was freed before it.
    matrix_.by_item = {};
    FactorData model = trainer_->snapshot(users_of(log_), items_of(log_));
    trainer_.reset();
    if (given_.keep_seen) download_seen(placement_.device(), matrix_, model);
    model.item_power = data_.outline.item_power;
    return FactorModel(std::move(model));
  }

  Knobs knobs() override { return request_.knobs(data_, graphs_); }

  TrialRuns hold_out(bool tune) override {
    const Team& team = placement_.team();
    if (!tune && team.sum(data_.entries.size()) < kFewestEntriesToSearch) return {};
    validation(owners_);  // Bad rows are refused before the time is spent.
    if (request_.tuning_error) {
      return [this] {
        pick_solver();
        return Run{.error = request_.tuning_error};
      };
    }
    Queue& home = placement_.home();
    const auto split = TuningSplit::make(
        home, data_.entries,
        tuning_rows(home, data_.entries, given_.positive_only(), tune, given_.seed, team), tune,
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
    const FactorOptions used = request_.options();
    if (used.item_power != 0) data_.apply_item_power(placement_.home(), used.item_power);
    const bool sgd = used.solver == Solver::sgd;
    const std::string under = fmt::format("under the solver {}", name_of(used.solver));
    if (!sgd) request_.settings.ignore({"rate"}, under);
    // SVD++ always takes such steps, for its implicit factors.
    if (used.kind != "svdpp" && (sgd || used.solver == Solver::als))
      request_.settings.ignore({"cg_steps"}, under);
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
    const FactorModel& old = *given_.training.warm_start;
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

  std::pair<int, float> shape_of_rows() const {
    const FactorOptions used = request_.options();
    return {used.rank, used.item_power};
  }

  std::shared_ptr<TrialRows> trial_rows(const TuningSplit& split) const {
    Queue& home = placement_.home();
    auto rows = std::make_shared<TrialRows>();
    rows->made_for = shape_of_rows();
    Entries kept = split.kept.entries();
    if (const float exponent = rows->made_for.second; exponent != 0) {
      const ItemPower power(exponent, count_items(home, placement_.team(), kept));
      rows->weights = clone(home, kept.weights);
      scale_by_item(home, kept.items, power.scales(kept.item_count), rows->weights);
      kept.weights = rows->weights;
    }
    const RatingsView held = log_of(home, split.held_out.entries());
    rows->matrix = sorted(kept, placement_.team().sum(held.size()));
    // A positive's weight is its confidence, which says nothing of how much its user matters.
    const View<float> weights =
        given_.positive_only() ? View<float>() : view_of(home, split.held_out.weights);
    rows->scorer.emplace(placement_, held, weights, users_of(held), items_of(held),
                         given_.positive_only(), rows->matrix.by_user.cuts);
    return rows;
  }

  void pick_solver() {
    if (given_.solver != Solver::automatic) return;
    request_.solver =
        pick_als_solver(placement_.team().sum(data_.entries.size()),
                        Index{log_.user_count} + log_.item_count, request_.options().rank);
  }

  RatingMatrix sorted(const Entries& entries, Index more_rows_to_score = 0) const {
    ModelShape shape = shape_of(placement_.team(), log_, request_.options());
    shape.validation_rows += more_rows_to_score;
    shape.owners = owners_;
    return placement_.matrix(entries, shape);
  }

  std::optional<HeldOutScorer> validation(const RowCuts& user_blocks) const {
    return validation_scorer(placement_, given_.training, users_of(log_), items_of(log_),
                             given_.positive_only(), user_blocks);
  }

  // Reads the knobs as they stand.
  Recipe recipe() const {
    const FactorOptions used = request_.options();
    Recipe terms = used;
    terms.objective.mean = data_.outline.objective.mean;
    terms.deviation = data_.deviation;
    terms.low = data_.outline.low;
    terms.high = data_.outline.high;
    terms.graphs = graphs_.recipe(used.graph);
    return terms;
  }

  Context& context_;
  FactorRequest request_;
  const FactorOptions given_ = request_.options();  // Before any knob or solver is picked.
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

void match_warm_start(const FactorModel& start, std::string_view kind, std::optional<int>& rank) {
  if (!rank) rank = start.rank();
  require(start.kind() == kind, "the warm start is a model of kind '{}', not '{}'", start.kind(),
          kind);
  require(start.rank() == rank, "the warm start has rank {}, but `rank` is {}", start.rank(),
          *rank);
}

Placement place_log(Context& context, const RatingsView& log, const FactorOptions& options,
                    std::size_t more_bytes) {
  const bool sgd = options.solver == Solver::sgd;
  const bool graphed = options.graph.any();
  const bool sampled = options.sampled_zeros > 0;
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

MemoryNeed factor_need(Queue& queue, const RatingsView& log, const FactorOptions& options,
                       std::size_t more_bytes) {
  const GraphRegularization& graphs = options.graph;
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
  const double zeros = options.sampled_zeros;
  const double more_per_row = zeros > 0 ? 52 * (1 + zeros) : shuffled;
  // Rows that are solved together take the vectors of conjugate gradients.
  const Index more_factors = graphs.any()              ? 10 * std::max(shape.users, shape.items)
                             : options.kind == "svdpp" ? 2 * shape.users + 8 * shape.items
                                                       : 0;
  return {whole_log_work(options),
          bytes + more_per_row * static_cast<double>(log.size()) +
              4.0 * static_cast<double>(more_factors * kernels::padded_rank(shape.rank))};
}

FactorModel run_factor_fit(Context& context, const RatingsView& log, FactorRequest request) {
  return FactorFit(context, log, std::move(request)).fit();
}

}  // namespace tare::detail
