// fit mf, fit svdpp and fit pu, which differ only in their options.

#include "tare/shares.hpp"

#include "command.hpp"
#include "factor_options.hpp"
#include "fit_flags.hpp"
#include "graph_flags.hpp"

namespace tare::cli {
namespace {

template <class Options, auto Fit>
class FitFactors final : public Command {
 public:
  void declare(Flags& flags) override {
    fit_.declare_files(flags, kRated ? "A log of user, item and rating"
                                     : "A log of user, item and perhaps a count");
    declare_options(flags, options_);
    if constexpr (kTakesGraphs) graphs_.declare(flags, options_.graph);
    fit_.declare_training(flags);
  }

  bool distributed() const override { return kDistributed; }

  Report run(Job& job) override {
    fit_.start(job);
    const RatingLog log = read(job, fit_.train_path);
    RatingLog validation;
    if (!fit_.validation_path.empty()) {
      validation = read(job, fit_.validation_path);
      options_.training.validation = validation;
    }
    if constexpr (kTakesGraphs) graphs_.read(job, fit_.inputs, options_.graph);
    Context& context = job.context();
    Report report{{"rows", locate_share(context, log.size()).total},
                  {"users", log.user_ids.size()},
                  {"items", log.item_ids.size()}};
    // Matching and training share one upload, unless they may have to stream or to distribute the
    // rows.
    std::optional<ResidentRatings> resident;
    if (job.given_any(MatchingFlags::soft_flags()) && context.memory_limit() == 0 &&
        context.process_count() == 1) {
      resident.emplace(context, log);
    }
    const RatingsView rows = resident ? RatingsView(*resident) : RatingsView(log);
    fit_.weigh(job, rows, log.size(), validation.size(), report);

    const auto fitted = Fit(context, rows, options_);
    const Solver solver = fitted.report.options.solver;
    const std::string reason = "under the solver " + name_of(solver_names(), solver);
    if (solver != Solver::sgd) job.warn_if_given({"--rate"}, reason);
    // SVD++ always takes such steps, for its implicit factors.
    if (!std::is_same_v<Options, SvdppOptions> &&
        (solver == Solver::als || solver == Solver::sgd)) {
      job.warn_if_given({"--cg-steps"}, reason);
    }
    Report used = options_report(fitted.report.options);
    if constexpr (kTakesGraphs) GraphFlags::describe(fitted.report.options.graph, used);
    fit_.finish(job, fitted, used, report);
    return report;
  }

 private:
  static constexpr bool kTakesGraphs = !std::is_same_v<Options, SvdppOptions>;
  static constexpr bool kDistributed = !std::is_same_v<Options, SvdppOptions>;
  static constexpr bool kRated = !std::is_same_v<Options, PuOptions>;

  RatingLog read(Job& job, const std::string& path) const {
    return kRated ? fit_.inputs.rated(job, path) : fit_.inputs.ratings(job, path);
  }

  Options options_;
  FitFlags<FactorModel, Options> fit_{options_};
  GraphFlags graphs_;
};

}  // namespace

CommandEntry fit_mf_command() {
  return {"fit mf", "Biased matrix factorization of ratings",
          "tare fit mf train.csv --adapt next --rank 64 -o movies.tare",
          std::make_shared<FitFactors<MfOptions, fit_mf>>()};
}

CommandEntry fit_svdpp_command() {
  return {"fit svdpp", "SVD++: ratings, and which items each user has rated",
          "tare fit svdpp train.csv --rank 50 --tune -o movies.tare",
          std::make_shared<FitFactors<SvdppOptions, fit_svdpp>>()};
}

CommandEntry fit_pu_command() {
  return {"fit pu", "Matrix completion from clicks, plays or purchases",
          "tare fit pu plays.csv --rank 128 --adapt future -o music.tare",
          std::make_shared<FitFactors<PuOptions, fit_pu>>()};
}

}  // namespace tare::cli
