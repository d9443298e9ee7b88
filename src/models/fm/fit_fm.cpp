#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "core/checks.hpp"
#include "dense/dense.hpp"
#include "fingerprint/fingerprint.hpp"
#include "models/fm/fm_options.hpp"
#include "models/fm/held_out_rows.hpp"
#include "models/fm/trainer.hpp"
#include "models/metrics.hpp"
#include "parallel/team.hpp"
#include "training/tuning.hpp"
#include "vector/vector.hpp"

namespace tare {
namespace {

using namespace detail;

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

// One call of fit_fm, from rows of plain features.
class FmFit {
 public:
  FmFit(Context& context, FitReport<FmOptions> report, FmSpace space, SparseBuffers rows,
        View<float> labels)
      : context_(context), queue_(queue_of(context)), report_(std::move(report)) {
    require(used_.form != FmForm::fields || space.field_bounds.size() > 2,
            "the form 'fields' needs features in at least two fields; set field_starts");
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

  Fitted<FmModel, FmOptions> run() {
    settle_knobs();
    const std::unique_ptr<FmTrainer> trainer = make_trainer(weights_);
    if (used_.training.warm_start) start_from(*used_.training.warm_start, *trainer);
    std::optional<FmHeldOut> held_out;
    Schedule schedule{.sweeps = *used_.iterations, .checkpoint = checkpointing()};
    if (!validation_labels_.empty()) {
      held_out.emplace(queue_, model_,
                       FmRows{validation_rows_.span(), validation_labels_, validation_weights_});
      schedule.validation_error = [&] { return validation_error(*trainer, *held_out); };
      const Index spacing = used_.solver == Solver::mcmc ? sample_spacing(used_) : 1;
      schedule.patience =
          static_cast<int>(std::min<Index>(*used_.training.patience * spacing, schedule.sweeps));
    }
    const Trained trained = train(context_, *trainer, schedule);

    report_.objective = trainer->objective();
    if (!std::isfinite(report_.objective)) trainer->diverge(trained.sweeps);
    report_.iterations = trained.sweeps;
    report_.resumed_iterations = trained.resumed_iterations;
    report_.validation_error = trained.validation_error;
    model_.l2 = *used_.l2;
    model_.linear_l2 = *used_.linear_l2;
    model_.parameters = Array(download(queue_, trainer->samples(trained.sweeps)));
    used_.weights = {};
    used_.user_features = used_.item_features = nullptr;
    used_.training = {.patience = used_.training.patience,
                      .checkpoint = used_.training.checkpoint,
                      .checkpoint_every = used_.training.checkpoint_every};
    return {FmModel(std::move(model_)), std::move(report_)};
  }

 private:
  bool classifier() const { return used_.task == FmTask::classification; }
  FmRows training_rows() const { return {rows_.span(), labels_, weights_}; }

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

  std::unique_ptr<FmTrainer> make_trainer(Span<const float> weights) const {
    const kernels::Loss loss = classifier() ? kernels::Loss::logistic : kernels::Loss::squared;
    const FmTrainer::Problem problem{
        queue_, model_, rows_.span(), {loss, targets_, weights}, used_};
    return used_.solver == Solver::sgd ? adagrad_trainer(problem) : coordinate_trainer(problem);
  }

  // Tunes the options that are unset, or gives them their defaults.
  void settle_knobs() {
    // Labels k times as large want factors sqrt(k) times as large, and so k times the penalty.
    const bool polynomial = used_.form == FmForm::polynomial;
    const Knob l2{"l2", &used_.l2, [&] { return 12 * (polynomial ? 1 : model_.labels.scale); }};
    const Knob linear_l2{"linear_l2", &used_.linear_l2, [] { return 3.0; }, 3};
    Knobs knobs;
    Knobs idle;
    (polynomial || used_.rank > 0 ? knobs : idle).push_back(l2);
    (used_.linear ? knobs : idle).push_back(linear_l2);
    if (used_.solver == Solver::sgd) knobs.push_back({"rate", &used_.rate, [] { return 0.1; }});
    fill_defaults(idle);
    if (used_.tune) tune_on_split(knobs);
    fill_defaults(knobs);
  }

  // A row is held out by moving its weight, so no row is copied.
  void tune_on_split(const Knobs& knobs) {
    constexpr double kHeldOutShare = 0.2;
    const Index rows = labels_.size();
    const Buffer<float> kept(queue_, rows);
    const Buffer<float> moved(queue_, rows);
    const kernels::Random random = kernels::Random(used_.seed).stream(~0U);
    const auto totals =
        reduce(queue_, rows, fm::SplitWeights{weights_, kHeldOutShare, random, kept, moved});
    require(totals[0] > 0 && totals[1] > 0, "{} rows are too few to tune on", rows);
    FmHeldOut held_out(queue_, model_, {rows_.span(), labels_, moved});
    report_.tuning = tune(context_, knobs, [&] {
      const std::unique_ptr<FmTrainer> trainer = make_trainer(kept);
      train(context_, *trainer, {.sweeps = *used_.iterations, .report_progress = false});
      held_out.replace(trainer->current());
      return held_out.error();
    });
  }

  double validation_error(const FmTrainer& trainer, FmHeldOut& held_out) const {
    const Span<const float> samples = trainer.samples(trainer.sweeps());
    // The burn-in has no model yet: each sweep beats the last, and loses to any sample.
    if (samples.empty()) return std::numeric_limits<double>::max() / trainer.sweeps();
    if (used_.solver == Solver::mcmc) {
      held_out.extend(samples);
    } else {
      held_out.replace(samples);
    }
    return held_out.error();
  }

  void start_from(const FmModel& start, const FmTrainer& trainer) const {
    require(
        start.task() == model_.task && start.form() == model_.form && start.rank() == model_.rank,
        "the model to start from must have this one's task, form and rank ({}); its rank is {}",
        model_.rank, start.rank());
    std::unordered_map<std::string, Index> places;
    for (Index place = 0; std::string& name : start.feature_names()) {
      places.emplace(std::move(name), place++);
    }
    const FmParameters from = start.parameters(start.samples() - 1);
    const fm::MachineShape shape = model_.shape();
    const double scale = model_.labels.scale;
    std::vector<float> to = download(queue_, trainer.current());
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
    upload(queue_, to, trainer.current());
  }

  Checkpointing checkpointing() const {
    const FmTraining& training = used_.training;
    if (training.checkpoint.empty()) return {};
    std::uint64_t print = 0;
    for (const FmRows& data :
         {training_rows(), {validation_rows_.span(), validation_labels_, validation_weights_}}) {
      const Span<const std::int32_t> offset_halves(
          reinterpret_cast<const std::int32_t*>(data.rows.offsets.data()),
          2 * data.rows.offsets.size());
      for (const auto array : {offset_halves, data.rows.columns}) {
        print = fingerprint(queue_, array, print);
      }
      for (const auto array : {data.rows.values, data.labels, data.weights}) {
        print = fingerprint(queue_, array, print);
      }
    }
    return {training.checkpoint, training.checkpoint_every, describe_sweeps(used_), print};
  }

  Context& context_;
  Queue& queue_;
  FitReport<FmOptions> report_;
  FmOptions& used_ = report_.options;
  FmData model_;
  SparseBuffers rows_;
  Resident<float> labels_;
  Resident<float> weights_;
  Buffer<float> targets_;
  SparseBuffers validation_rows_;
  Resident<float> validation_labels_;
  Resident<float> validation_weights_;
};

}  // namespace

Fitted<FmModel, FmOptions> fit_fm(Context& context, const SparseView& rows, View<float> labels,
                                  const FmOptions& options) {
  detail::team_of(context).require_alone("training a factorization machine");
  FitReport<FmOptions> report;
  report.options = settled_options(options, false, report.warnings);
  Queue& queue = queue_of(context);
  FmSpace space;
  SparseBuffers plain;
  {
    const DeviceSparse given = ordered_rows(queue, rows);  // Its copy is gone before training.
    space = space_of_rows(queue, given.span(), options);
    plain = plain_rows(queue, space, given.span());
  }
  return FmFit(context, std::move(report), std::move(space), std::move(plain), labels).run();
}

Fitted<FmModel, FmOptions> fit_fm(Context& context, const RatingsView& log,
                                  const FmOptions& options) {
  detail::team_of(context).require_alone("training a factorization machine");
  FitReport<FmOptions> report;
  report.options = settled_options(options, true, report.warnings);
  require(log.size() > 0, "the training log has no rows");
  require(!log.values.empty(), "the training log has no rating or label column");
  Queue& queue = queue_of(context);
  const ResidentRatings resident(context, log);
  const RatingsView rows = resident;
  FmSpace space = space_of_log(rows, options, report.warnings);
  SparseBuffers plain = plain_rows(queue, space, rows);
  FmFit fit(context, std::move(report), std::move(space), std::move(plain), rows.values);
  if (options.keep_seen) {
    const UserItems seen(queue, Resident(queue, rows.users), Resident(queue, rows.items),
                         rows.user_count);
    fit.model().seen_offsets = Array(download(queue, seen.offsets));
    fit.model().seen_items = Array(download(queue, seen.items));
  }
  return fit.run();
}

}  // namespace tare
