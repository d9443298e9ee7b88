#include "models/fm/fit_fm.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "core/checks.hpp"
#include "data/hold_out.hpp"
#include "dense/dense.hpp"
#include "fingerprint/fingerprint.hpp"
#include "models/factorization/warm_start.hpp"
#include "models/fm/fm_options.hpp"
#include "models/fm/trainer.hpp"
#include "models/metrics.hpp"
#include "parallel/team.hpp"
#include "vector/vector.hpp"

namespace tare {
namespace {

using namespace detail;

// Rows of the model's features, with labels from `task_labels`. Weights may be empty.
struct FmRows {
  SparseSpan rows;
  Span<const float> labels;
  Span<const float> weights;
};

FmTask pick_task(Queue& queue, Span<const float> labels) {
  if (reduce(queue, labels.size(), fm::FindNonBinary{labels}).found()) {
    return FmTask::regression;
  }
  const auto signs = reduce(queue, labels.size(), fm::CountSigns{labels});
  const bool two_classes = signs[2] > 0 && (signs[0] > 0) != (signs[1] > 0);
  return two_classes ? FmTask::classification : FmTask::regression;
}

LabelScale measure_labels(Queue& queue, const FmRows& data, const FmOptions& options) {
  const Index rows = data.labels.size();
  kernels::WeightedMoments moments{data.labels, data.weights};
  const auto raw = reduce(queue, rows, moments);
  moments.centre = raw[1] / raw[0];
  const double deviation = std::sqrt(reduce(queue, rows, moments)[2] / raw[0]);
  if (options.task == FmTask::classification) {
    require(deviation > 0, "every training row with a weight is of one class");
    return {};
  }
  const auto range = reduce(queue, rows, kernels::FindExtent<float>{data.labels});
  LabelScale scale{.center = options.bias ? moments.centre : 0,
                   .scale = deviation > 0 && range.low < range.high ? deviation : 1};
  if (options.clip) {
    scale.low = static_cast<float>(range.low);
    scale.high = static_cast<float>(range.high);
  }
  return scale;
}

// One call of fit_fm. It is loaded with rows of plain features once its options are settled.
class FmFit final : public FitTask {
 public:
  FmFit(Context& context, const FmOptions& options, bool on_log)
      : context_(context), queue_(queue_of(context)), report_{.options = options} {
    team_of(context).require_alone("training a factorization machine");
    settle_options(used_, on_log, settings_, report_.warnings);
  }

  void load(FmSpace space, SparseBuffers rows, View<float> labels) {
    require(used_.form != FmForm::fields || space.field_bounds.size() > 2,
            "`form=fields` needs features in at least two fields; set `field_starts`");
    const Index count = rows.span().rows();
    if (used_.task == FmTask::automatic) {
      used_.task = pick_task(queue_, task_labels(queue_, FmTask::regression, labels, count));
    }
    labels_ = task_labels(queue_, used_.task, labels, count);
    weights_ = checked_weights(queue_, used_.weights, count);
    if (used_.form == FmForm::polynomial) {
      space.pairs = pairs_of(queue_, rows.span(), space.plain_features());
    }
    rows_ = with_pairs(queue_, space, std::move(rows));
    model_ = {.task = used_.task,
              .form = used_.form,
              .rank = used_.rank,
              .labels = measure_labels(queue_, training_rows(), used_),
              .space = std::make_shared<const FmSpace>(std::move(space))};
    scale_targets();
    read_validation();
  }

  FmData& model() { return model_; }

  std::vector<std::string>& warnings() { return report_.warnings; }

  Fitted<FmModel, FmOptions> fit() && {
    FitPlan plan("fm", used_);
    plan.fixed_length = used_.solver == Solver::mcmc;
    const Index spacing = used_.solver == Solver::mcmc ? sample_spacing(used_) : 1;
    plan.fewest_sweeps = used_.burn_in.value_or(0) + static_cast<int>(spacing);
    Schedule& schedule = plan.schedule;
    schedule.patience =
        static_cast<int>(std::min<Index>(schedule.patience * spacing, schedule.sweeps));
    run_fit(context_, *this, plan, settings_, report_);
    model_.l2 = *used_.l2;
    model_.linear_l2 = *used_.linear_l2;
    model_.parameters = Array(download(queue_, trainer_->samples(report_.iterations)));
    model_.column_names = used_.column_names;
    // A note of rows may name their label, which need not be this fit's.
    const auto& start = used_.training.warm_start;
    if (start && start->trained_on_log()) model_.note = start->data().note;
    drop_arrays(used_);
    used_.user_features = used_.item_features = nullptr;
    model_.settings = settings_to_store(fields(used_), report_);
    return {FmModel(std::move(model_)), std::move(report_)};
  }

  Knobs knobs() override {
    // Labels k times as large want factors sqrt(k) times as large, and so k times the penalty.
    const bool polynomial = used_.form == FmForm::polynomial;
    const Knob l2{"l2", &used_.l2,
                  [=, this] { return 12 * (polynomial ? 1 : model_.labels.scale); }};
    const Knob linear_l2{"linear_l2", &used_.linear_l2, [] { return 3.0; }, 3};
    Knobs active;
    Knobs idle;
    (polynomial || used_.rank > 0 ? active : idle).push_back(l2);
    (used_.linear ? active : idle).push_back(linear_l2);
    if (used_.solver == Solver::sgd) active.push_back({"rate", &used_.rate, [] { return 0.1; }});
    fill_defaults(idle);
    return active;
  }

  TrialRuns hold_out(bool /*tune*/) override {
    const HoldOut choice = HoldOut::at_random(queue_, labels_.size(), 0.2, used_.seed);
    Buffer<float> kept = choice.weights(weights_, Part::kept);
    Buffer<float> held = choice.weights(weights_, Part::held_out);
    for (const auto part : {Span<const float>(kept), Span<const float>(held)}) {
      require(reduce(queue_, part.size(), kernels::Total<float>{part}) > 0,
              "{} rows are too few to tune on", part.size());
    }
    const auto parts = std::make_shared<const std::pair<Buffer<float>, Buffer<float>>>(
        std::move(kept), std::move(held));
    return [this, parts] {
      return run_on(make_trainer(parts->first), {rows_.span(), labels_, parts->second});
    };
  }

  Run start() override {
    trainer_ = make_trainer(weights_);
    return validation_labels_.empty() ? Run{trainer_} : run_on(trainer_, validation_rows());
  }

  void start_warm() override {
    const FmModel& old = *used_.training.warm_start;
    require(old.task() == model_.task && old.form() == model_.form && old.rank() == model_.rank,
            "the model to start from must have this one's task, form and rank ({}); its rank is {}",
            model_.rank, old.rank());
    std::unordered_map<std::string, Index> places;
    for (Index place = 0; std::string& name : old.feature_names()) {
      places.emplace(std::move(name), place++);
    }
    const FmParameters from = old.parameters(old.samples() - 1);
    const fm::MachineShape shape = model_.shape();
    const double scale = model_.labels.scale;
    std::vector<float> to = download(queue_, trainer_->current());
    if (used_.bias)
      to[shape.bias()] = static_cast<float>((from.bias - model_.labels.center) / scale);
    const std::vector<std::string> names = model_.space->names();
    require(
        std::ranges::any_of(names, [&](const std::string& name) { return places.contains(name); }),
        "the model to start from shares no feature with the training rows");
    for (Index feature = 0; feature < shape.features; ++feature) {
      const auto found = places.find(names[feature]);
      if (found == places.end()) continue;
      if (used_.linear) {
        to[shape.linear(feature)] = static_cast<float>(from.linear[found->second] / scale);
      }
      for (Index column = 0; column < shape.rank; ++column) {
        const float element = from.factors[found->second * shape.rank + column];
        to[shape.factor(feature) + column] = static_cast<float>(element / std::sqrt(scale));
      }
    }
    upload(queue_, to, trainer_->current());
  }

  std::uint64_t fingerprint() const override {
    std::uint64_t print = 0;
    for (const FmRows& data : {training_rows(), validation_rows()}) {
      const Span<const std::int32_t> offset_halves(
          reinterpret_cast<const std::int32_t*>(data.rows.offsets.data()),
          2 * data.rows.offsets.size());
      for (const auto array : {offset_halves, data.rows.columns})
        print = kernels::fingerprint(queue_, array, print);
      for (const auto array : {data.rows.values, data.labels, data.weights})
        print = kernels::fingerprint(queue_, array, print);
    }
    return print;
  }

 private:
  bool classifier() const { return used_.task == FmTask::classification; }
  FmRows training_rows() const { return {rows_.span(), labels_, weights_}; }
  FmRows validation_rows() const {
    return {validation_rows_.span(), validation_labels_, validation_weights_};
  }

  // To -1 and 1, or to the scale of training.
  void scale_targets() {
    const double scale = classifier() ? 2 : 1 / model_.labels.scale;
    const double shift = classifier() ? -1 : -model_.labels.center * scale;
    targets_ = {queue_, labels_.size()};
    for_each(queue_, targets_.size(), kernels::Rescale<float>{labels_, targets_, scale, shift});
  }

  void read_validation() {
    const FmTraining& given = used_.training;
    if (!given.validation && !given.validation_rows) return;
    const FmSpace& space = *model_.space;
    Predictions unknown;
    try {
      validation_rows_ = with_pairs(
          queue_, space,
          given.validation
              ? plain_rows(queue_, space, *given.validation, &unknown)
              : plain_rows(queue_, space, ordered_rows(queue_, *given.validation_rows).span(),
                           &unknown));
      const Index count = validation_rows_.span().rows();
      validation_labels_ =
          task_labels(queue_, used_.task,
                      given.validation ? given.validation->values : given.validation_labels, count);
      validation_weights_ = checked_weights(queue_, given.validation_weights, count);
    } catch (const InvalidInput& error) {
      refuse("validation: {}", error.what());
    }
    for (const std::string& warning : unknown.warnings)
      report_.warnings.push_back("validation: " + warning);
  }

  std::shared_ptr<FmTrainer> make_trainer(Span<const float> weights) const {
    const kernels::Loss loss = classifier() ? kernels::Loss::logistic : kernels::Loss::squared;
    const FmTrainer::Problem problem{
        queue_, model_, rows_.span(), {loss, targets_, weights}, used_};
    return used_.solver == Solver::sgd ? adagrad_trainer(problem) : coordinate_trainer(problem);
  }

  // The error is the RMSE, or a classifier's log loss, of the samples' mean prediction.
  Run run_on(const std::shared_ptr<FmTrainer>& trainer, const FmRows& held_out) const {
    const auto sums = std::make_shared<Buffer<double>>(queue_, held_out.labels.size());
    const auto summed = std::make_shared<Index>(0);  // The floats of the samples that they have.
    const auto error = [=, this] {
      const Span<const float> samples = trainer->samples(trainer->sweeps());
      // The burn-in has no model yet: each sweep beats the last, and loses to any sample.
      if (samples.empty()) return std::numeric_limits<double>::max() / trainer->sweeps();
      const Index first = used_.solver == Solver::mcmc ? std::exchange(*summed, samples.size()) : 0;
      if (first == 0) zero(queue_, *sums);
      add_over_samples(queue_, model_, samples.subspan(first, samples.size() - first),
                       held_out.rows, classifier(), *sums);
      const Buffer<float> predictions =
          finish_predictions(queue_, model_, *sums, samples.size() / model_.shape().size());
      const FmMetrics errors =
          prediction_errors(queue_, model_.task, predictions, held_out.labels, held_out.weights);
      return errors.log_loss.value_or(errors.rmse);
    };
    return {trainer, error};
  }

  Context& context_;
  Queue& queue_;
  FitReport<FmOptions> report_;
  FmOptions& used_ = report_.options;
  Settings settings_{report_};
  FmData model_;
  SparseBuffers rows_;
  Resident<float> labels_;
  Resident<float> weights_;
  Buffer<float> targets_;
  SparseBuffers validation_rows_;
  Resident<float> validation_labels_;
  Resident<float> validation_weights_;
  std::shared_ptr<FmTrainer> trainer_;
};

FmOptions with_inherited_settings(FmOptions options) {
  if (const auto start = options.training.warm_start) {
    inherit_settings(options, settings_of(start->data()));
    const Ids& known = start->column_names();
    if (options.column_names.empty()) options.column_names = known;
    for (std::int32_t i = 0; i < known.size(); ++i) {
      require(options.column_names.find(known.name(i)) == i,
              "the warm start has the column {} in another place", known.name(i));
    }
  }
  return options;
}

}  // namespace

Fitted<FmModel, FmOptions> fit_fm(Context& context, const SparseView& rows, View<float> labels,
                                  const FmOptions& given_options) {
  const FmOptions options = with_inherited_settings(given_options);
  const auto need = [&] { return machine_need(rows, options); };
  return stating_need(context, need, [&] {
    FmFit task(context, options, /*on_log=*/false);
    Queue& queue = queue_of(context);
    FmSpace space;
    SparseBuffers plain;
    {
      const DeviceSparse given = ordered_rows(queue, rows);  // Its copy is gone before training.
      space = space_of_rows(queue, given.span(), options);
      plain = plain_rows(queue, space, given.span());
    }
    task.load(std::move(space), std::move(plain), labels);
    return std::move(task).fit();
  });
}

Fitted<FmModel, FmOptions> detail::train_machine(Context& context, const RatingsView& given_log,
                                                 const FmOptions& given_options) {
  FmOptions options = with_inherited_settings(given_options);
  const std::optional<FmModel>& start = given_options.training.warm_start;
  const bool drop = options.training.drop_absent;
  const std::optional old =
      start && start->trained_on_log() ? std::optional(stored_log(context, *start)) : std::nullopt;
  const ExtendedLog extended(Team(), old ? &*old : nullptr, given_log, options.weights,
                             drop ? ExtendedLog::Rows::none : ExtendedLog::Rows::absent);
  const RatingsView& log = extended.log();
  options.weights = extended.weights();
  const auto extend = [&](const SideFeatures*& table, const FactorSide& side, const IdSpace& ids,
                          std::optional<SideFeatures>& all) {
    all = extended_features(side.features.get(), table != nullptr ? *table : FeaturesView(), ids,
                            drop);
    if (all) table = &*all;
  };
  std::optional<SideFeatures> users;
  std::optional<SideFeatures> items;
  if (old) extend(options.user_features, old->users, users_of(given_log), users);
  if (old) extend(options.item_features, old->items, items_of(given_log), items);

  FmFit task(context, options, /*on_log=*/true);
  require(log.size() > 0, "the training log has no rows");
  require(!log.values.empty(), "the training log has no rating or label column");
  Queue& queue = queue_of(context);
  const ResidentRatings resident(context, log);
  const RatingsView rows = resident;
  FmSpace space = space_of_log(rows, options, task.warnings());
  if (old) {
    task.warnings().insert(task.warnings().end(), extended.warnings().begin(),
                           extended.warnings().end());
    const auto lost = [](const FactorSide& side, const FmSide& now) {
      return std::ranges::count(side.ids->indices_in(now.ids), kUnknown);
    };
    const Index users_lost = lost(old->users, space.sides[0]);
    const Index items_lost = lost(old->items, space.sides[1]);
    if (users_lost + items_lost > 0) {
      task.warnings().push_back(fmt::format(
          "{} users and {} items of the warm start have no rows, and so are not in the model",
          users_lost, items_lost));
    }
  }
  SparseBuffers plain = plain_rows(queue, space, rows);
  task.load(std::move(space), std::move(plain), rows.values);
  task.model().popularity = count_popularity(context, rows, options.weights, items_of(rows));
  if (options.keep_seen) {
    const Orientation seen =
        sorted_by_user(queue, {Resident(queue, rows.users), Resident(queue, rows.items),
                               Resident(queue, rows.values), Resident(queue, options.weights),
                               rows.user_count, rows.item_count});
    task.model().seen_offsets = Array(download(queue, seen.offsets));
    task.model().seen_items = Array(download(queue, seen.columns));
    task.model().evidence = download_evidence(queue, seen);
  }
  return std::move(task).fit();
}

}  // namespace tare
