// fit mf, fit svdpp and fit pu, which differ only in their options.

#include "tare/shares.hpp"

#include "command.hpp"
#include "factor_options.hpp"
#include "fit_report.hpp"
#include "graph_flags.hpp"
#include "inputs.hpp"
#include "target_flags.hpp"
#include "training_files.hpp"

namespace tare::cli {
namespace {

template <class Options, auto Fit>
class FitFactors final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.input(
        "TRAIN", train_path_,
        kRated ? "A log of user, item and rating" : "A log of user, item and perhaps a count");
    flags.output("-o,--output", output_, "Where to write the model");
    flags.input("--weights", weights_path_, "One weight for each row of TRAIN", Need::optional);
    flags.flag("--tune", options_.tune,
               "Pick the options that are not given on a split of TRAIN, then train on all of it");
    declare_options(flags, options_);
    training_.declare(flags, options_.training);
    if constexpr (kTakesGraphs) graphs_.declare(flags, options_.graph);
    target_.declare(flags);
    inputs_.declare(flags);
  }

  bool distributed() const override { return kDistributed; }

  Report run(Job& job) override {
    if (!training_.warm_start.empty())
      options_.training.warm_start = FactorModel::load(training_.warm_start);
    const RatingLog log = read(job, train_path_);
    std::vector<float> given = inputs_.weights(job, weights_path_, log.size(), train_path_);
    const RatingLog validation =
        training_.validation.empty() ? RatingLog() : read(job, training_.validation);
    const std::vector<float> validation_weights =
        inputs_.weights(job, training_.validation_weights, validation.size(), "--validation");
    if constexpr (kTakesGraphs) graphs_.read(job, inputs_, options_.graph);
    Context& context = job.context();
    Report report{{"rows", locate_share(context, log.size()).total},
                  {"users", log.user_ids.size()},
                  {"items", log.item_ids.size()}};
    // Matching and training share one upload, unless they may have to stream or to deal the rows.
    const bool limited = context.memory_limit() != 0;
    std::optional<ResidentRatings> resident;
    if (!limited && context.process_count() == 1) resident.emplace(context, log);
    const RatingsView rows = resident ? RatingsView(*resident) : RatingsView(log);
    Array<float> weights = target_.weights(job, inputs_, rows, std::move(given), report);
    if (limited) weights = Array(weights.to_vector());  // Leaves all the room to the model.
    options_.weights = weights;
    options_.seed = job.seed();
    if (!training_.validation.empty()) options_.training.validation = validation;
    options_.training.validation_weights = validation_weights;
    options_.training.checkpoint = training_.checkpoint;

    const auto [model, fit] = Fit(context, rows, options_);
    job.warn(fit.warnings);
    model.save(context, output_);
    Report used = options_report(fit.options);
    if constexpr (kTakesGraphs) GraphFlags::describe(fit.options.graph, used);
    add_fit(report, fit, used, job.json());
    report["output"] = output_;
    return report;
  }

 private:
  static constexpr bool kTakesGraphs = !std::is_same_v<Options, SvdppOptions>;
  static constexpr bool kDistributed = !std::is_same_v<Options, SvdppOptions>;
  static constexpr bool kRated = !std::is_same_v<Options, PuOptions>;

  RatingLog read(Job& job, const std::string& path) const {
    return kRated ? inputs_.rated(job, path) : inputs_.ratings(job, path);
  }

  std::string train_path_;
  std::string weights_path_;
  std::string output_;
  Options options_;
  TrainingFiles training_;
  GraphFlags graphs_;
  TargetFlags target_;
  Inputs inputs_;
};

}  // namespace

CommandEntry fit_mf_command() {
  return {"fit mf", "Biased matrix factorization of ratings",
          "tare fit mf train.csv --weights weights.csv --rank 64 -o movies.tare",
          std::make_shared<FitFactors<MfOptions, fit_mf>>()};
}

CommandEntry fit_svdpp_command() {
  return {"fit svdpp", "SVD++: ratings, and which items each user has rated",
          "tare fit svdpp train.csv --rank 50 --tune -o movies.tare",
          std::make_shared<FitFactors<SvdppOptions, fit_svdpp>>()};
}

CommandEntry fit_pu_command() {
  return {"fit pu", "Matrix completion from clicks, plays or purchases",
          "tare fit pu plays.csv --rank 128 --tune -o music.tare",
          std::make_shared<FitFactors<PuOptions, fit_pu>>()};
}

}  // namespace tare::cli
