// The job `update`: a short warm start on the rows that a model stores and the new ones.

#include "tare/update.hpp"

#include <utility>

#include "tare/fm.hpp"
#include "tare/imc.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/svdpp.hpp"

#include "core/checks.hpp"
#include "models/factorization/row_owners.hpp"
#include "models/factorization/warm_start.hpp"
#include "models/fm/fm_data.hpp"

namespace tare {
namespace {

using namespace detail;

constexpr int kUpdateSweeps = 3;

/// One update of a model, whose stored rows are those of `old`.
class UpdateJob {
 public:
  UpdateJob(Context& context, const FactorData& old, const RatingsView& rows,
            const UpdateOptions& options)
      : context_(context), old_(old), rows_(rows), options_(options), all_(checked_log()) {}

  template <class Options, class Trained>
  Options options_from(const Trained& start) const {
    Options options;
    options.weights = all_.weights();
    options.training.warm_start = start;
    options.iterations = options_.iterations;
    const auto stored = old_.settings.find("solver");
    const std::string solver = stored != old_.settings.end() ? stored->second : "";
    if (solver != "mcmc") options.iterations = options_.iterations.value_or(kUpdateSweeps);
    // SGD would start again with its longest steps. The other solvers have the same objective.
    if (solver == "sgd") options.training.given = {"solver"};
    if constexpr (requires { options.user_features; }) {
      if (solver == "sgd") options.solver = Solver::als;
      options.user_features = options_.user_features;
      options.item_features = options_.item_features;
    }
    if constexpr (requires { options.graph; }) {
      options.graph.users = options_.user_graph;
      options.graph.items = options_.item_graph;
    }
    return options;
  }

  const RatingsView& log() const { return all_.log(); }

  /// Whether there are neither rows, features nor graphs to take in. Collective.
  bool is_idle() const {
    return !team_of(context_).any(rows_.size() > 0) && options_.user_features == nullptr &&
           options_.item_features == nullptr && options_.user_graph == nullptr &&
           options_.item_graph == nullptr;
  }

  /// The few sweeps and their solver are no settings of the model.
  template <class Data>
  UpdateReport finish(const FitSummary& fit, const Ids& users, const Ids& items,
                      Data& model) const {
    model.settings.erase("iterations");
    if (!old_.settings.empty()) {
      const StoredSettings used = std::exchange(model.settings, old_.settings);
      for (const std::string& name : ruled_settings(used)) model.settings[name] = used.at(name);
    }
    // The stored rows have no times, but the old counts knew them.
    if (!old_.popularity.counts.empty() && !old_.popularity.guessed) {
      model.popularity = count_popularity(context_, rows_, options_.weights, space_of(items),
                                          old_popularity(items));
    }
    UpdateReport report{users.size() - old_.users.ids->size(),
                        items.size() - old_.items.ids->size(), fit.iterations, fit.objective,
                        all_.warnings()};
    if ((old_.weighting.users.any() || old_.weighting.items.any()) && old_.evidence.ages.empty()) {
      report.warnings.emplace_back(
          "the model weighs recent rows more, but holds no times, so all of its old rows count as "
          "one moment; a warm start on the whole history weighs them rightly");
    }
    report.warnings.insert(report.warnings.end(), fit.warnings.begin(), fit.warnings.end());
    return report;
  }

 private:
  ExtendedLog checked_log() const {
    check_fields(options_);
    require(!old_.seen_offsets.empty(),
            "the model holds none of its rows, so new ones would erase the past. Train it with its "
            "seen items, or warm-start it on the whole history");
    const Team team = team_of(context_);
    const WholeLog whole(team, rows_);
    require(whole.rows == 0 || whole.has_values || !old_.objective.biased,
            "the new rows have no rating column");
    checked_weights(queue_of(context_), team, options_.weights, rows_.size());
    require((options_.user_features == nullptr || old_.users.features || old_.users.projection) &&
                (options_.item_features == nullptr || old_.items.features || old_.items.projection),
            "there are features for a side that the model was trained without");
    require(old_.kind == "mf" || old_.kind == "pu" ||
                (options_.user_graph == nullptr && options_.item_graph == nullptr),
            "a model of kind '{}' takes no graph", old_.kind);
    return {team, is_idle() ? nullptr : &old_, rows_, options_.weights, ExtendedLog::Rows::all};
  }

  Popularity old_popularity(const Ids& items) const {
    const Popularity& old = old_.popularity;
    const std::vector<float> before = old.counts.to_vector();
    const std::vector<std::int32_t> places = old_.items.ids->indices_in(items);
    std::vector<float> counts(items.size());
    for (std::size_t item = 0; item < before.size(); ++item) {
      const Index place = rows_.item_ids != nullptr ? places[item] : static_cast<Index>(item);
      if (place >= 0 && place < items.size()) counts[place] = before[item];
    }
    Popularity moved = old;
    moved.counts = Array(std::move(counts));
    return moved;
  }

  Context& context_;
  const FactorData& old_;
  const RatingsView& rows_;
  const UpdateOptions& options_;
  ExtendedLog all_;
};

UpdateReport idle_report() {
  return {.warnings = {"there are no new rows, so the model is as it was"}};
}

template <class Options>
Updated<FactorModel> updated(const UpdateJob& job, const Fitted<FactorModel, Options>& fitted) {
  FactorData data = fitted.model.data();
  UpdateReport report = job.finish(fitted.report, *data.users.ids, *data.items.ids, data);
  return {FactorModel(std::move(data)), std::move(report)};
}

}  // namespace

Updated<FactorModel> update(Context& context, const FactorModel& model, const RatingsView& rows,
                            const UpdateOptions& options) {
  return team_of(context).together([&] {
    const FactorData& old = model.data();
    require(old.kind != "multilabel",
            "a multi-label model holds no rows; warm-start it on all of the examples");
    for (const auto& [side, given] : {std::pair(&old.users, options.user_features),
                                      std::pair(&old.items, options.item_features)}) {
      require(!side->projection || side->features || given != nullptr || old.seen_offsets.empty(),
              "the model is from a version that stored no features; give its whole tables again");
    }
    const UpdateJob job(context, old, rows, options);
    if (job.is_idle()) return Updated<FactorModel>{model, idle_report()};
    const RatingsView& log = job.log();
    if (old.kind == "imc") {
      const auto view = [](const SideFeatures* table) {
        return table != nullptr ? FeaturesView(*table) : FeaturesView();
      };
      return updated(
          job, fit_imc(context, log, {view(options.user_features), view(options.item_features)},
                       job.options_from<ImcOptions>(model)));
    }
    if (old.kind == "svdpp") {
      return updated(job, fit_svdpp(context, log, job.options_from<SvdppOptions>(model)));
    }
    if (old.kind == "pu") {
      return updated(job, fit_pu(context, log, job.options_from<PuOptions>(model)));
    }
    return updated(job, fit_mf(context, log, job.options_from<MfOptions>(model)));
  });
}

Updated<FmModel> update(Context& context, const FmModel& model, const RatingsView& rows,
                        const UpdateOptions& options) {
  team_of(context).require_alone("updating a factorization machine");
  require(
      model.trained_on_log(),
      "a machine that was trained on sparse rows holds none of them; warm-start it on all rows");
  require(model.data().evidence.known || model.data().seen_offsets.empty(),
          "the machine is from a version that stored no labels; warm-start it on the whole history "
          "once");
  const FactorData old = stored_log(context, model);
  const UpdateJob job(context, old, rows, options);
  if (job.is_idle()) return {model, idle_report()};
  const auto fitted = fit_fm(context, job.log(), job.options_from<FmOptions>(model));
  FmData data = fitted.model.data();
  const std::vector<FmSide>& sides = data.space->sides;
  UpdateReport report = job.finish(fitted.report, sides[0].ids, sides[1].ids, data);
  return {FmModel(std::move(data)), std::move(report)};
}

Updated<Model> update(Context& context, const Model& model, const RatingsView& rows,
                      const UpdateOptions& options) {
  return std::visit(
      [&]<class Held>(const Held& held) -> Updated<Model> {
        if constexpr (std::is_same_v<Held, LinearModel>) {
          refuse("a linear classifier holds no rows; fit it again on all of them");
        } else {
          auto [today, report] = update(context, held, rows, options);
          return {today, std::move(report)};
        }
      },
      model.held());
}

}  // namespace tare
