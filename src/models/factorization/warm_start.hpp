#pragma once

// What a fit takes over from the model that it starts from, and what it leaves for the next one.
// Users and items that today's log lacks are kept by training on the rows that the old model stored
// for them, so their factors move along with all the others.

#include <optional>
#include <string>
#include <vector>

#include "tare/fields.hpp"
#include "tare/fit.hpp"
#include "tare/graph.hpp"

#include "models/factorization/evidence.hpp"

namespace tare::detail {

/// The model's settings. For a file that has none, those that its parts show.
StoredSettings settings_of(const FactorData& model);

/// Those that a rule chose from the log. A later log may be many times as large, so they are chosen
/// again from it, and not inherited.
std::vector<std::string> ruled_settings(const StoredSettings& settings);
/// Marks them, for a fit that was `asked` for with these options.
void mark_ruled_settings(const Fields& asked, const FitSummary& fit, StoredSettings& settings);

/// Sets each field of `table` that is neither among `given` nor chosen by a rule. If `tuned`, it
/// leaves those that tuning picks, and if `validated` the number of sweeps.
void inherit_settings(const Fields& table, const StoredSettings& old,
                      const std::vector<std::string>& given, bool tuned, bool validated);

template <class Options>
void inherit_settings(Options& options, const StoredSettings& old) {
  std::vector<std::string> given = changed_fields(options);
  given.insert(given.end(), options.training.given.begin(), options.training.given.end());
  inherit_settings(fields(options), old, given, options.tune,
                   options.training.validation.has_value());
}

/// The fields of `used` that shaped the model.
StoredSettings settings_to_store(const Fields& used, const FitSummary& fit);

/// A log, after the rows that a model has stored. It is collective, and borrows its arguments.
class ExtendedLog {
 public:
  enum class Rows {
    none,
    absent,  ///< Those whose user or item has no row in the log. The log's ids keep their indices.
    all      ///< The model's ids come first.
  };

  /// A null model has no rows.
  ExtendedLog(const Team& team, const FactorData* model, const RatingsView& log,
              View<float> weights, Rows which);
  ExtendedLog(const ExtendedLog&) = delete;
  ExtendedLog& operator=(const ExtendedLog&) = delete;

  const RatingsView& log() const { return log_; }
  /// Weights of the given log's rows, and those that the others were stored with.
  View<float> extended(const View<float>& weights) const;
  View<float> weights() const { return weights_; }
  /// Says which rows were added, if any.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  RatingsView log_;
  View<float> weights_;
  Index given_rows_;
  std::vector<float> stored_weights_;
  Ids user_ids_;
  Ids item_ids_;
  std::vector<std::string> warnings_;
};

/// The graph that `side` stored, if any; with `only`, among the ids that those have.
std::optional<Graph> stored_graph(const FactorSide& side, const IdSpace* only, int threads);

/// `graph` over the indices of `side`, which has all of its nodes.
void store_graph(const Graph* graph, bool by_index, const GraphRegularization& used, int threads,
                 FactorSide& side);

/// The features for a fit: those `given` for a log's `ids`, and the `stored` rows of other ids.
/// With `drop_absent`, only the log's ids get stored rows. Nothing if the given ones are all there
/// is.
std::optional<SideFeatures> extended_features(const SideFeatures* stored, const FeaturesView& given,
                                              const IdSpace& ids, bool drop_absent);

/// A copy on the host. Rows without ids get those of `ids`, or numbers.
SideFeatures copy_features(const FeaturesView& features, const IdSpace& ids);

/// Adds the ids of `old` that `model` lacks as they were, or with `drop` only counts them.
/// `by_index` joins a model whose log had no ids. The last process of a `team` gets the users.
void keep_missing_ids(const FactorData& old, bool by_index, bool drop, FactorData& model,
                      std::vector<std::string>& warnings, const Team& team = Team());

/// A fit of a factor model of this kind, which `train` does with the log and the options that it
/// gets: those of the caller, completed from the warm start if there is one.
template <class Options, class Train>
Fitted<FactorModel, Options> fit_from_start(Context& context, std::string_view kind,
                                            const RatingsView& log, Options options,
                                            const Train& train) {
  const std::optional<FactorModel> start = options.training.warm_start;
  const FactorData* old = start && start->kind() == kind ? &start->data() : nullptr;
  const bool drop = options.training.drop_absent;
  const int threads = queue_of(context).threads();
  const ExtendedLog rows(team_of(context), old, log, options.weights,
                         drop ? ExtendedLog::Rows::none : ExtendedLog::Rows::absent);
  std::vector<std::string> warnings = rows.warnings();
  options.weights = rows.weights();
  if constexpr (requires { options.user_weights; }) {
    options.user_weights = rows.extended(options.user_weights);
    options.item_weights = rows.extended(options.item_weights);
  }

  StoredSettings settings = old != nullptr ? settings_of(*old) : StoredSettings();
  std::optional<Graph> user_graph;
  std::optional<Graph> item_graph;
  if constexpr (requires { options.graph; }) {
    const auto inherit = [&](const Graph*& graph, std::optional<Graph>& kept,
                             const FactorSide& side, const IdSpace& ids) {
      if (graph == nullptr) kept = stored_graph(side, drop ? &ids : nullptr, threads);
      if (kept) graph = &*kept;
    };
    if (old != nullptr) inherit(options.graph.users, user_graph, old->users, users_of(log));
    if (old != nullptr) inherit(options.graph.items, item_graph, old->items, items_of(log));
    const auto of_graph = [](const auto& setting) { return setting.first.starts_with("graph."); };
    if (!options.graph.any() && std::erase_if(settings, of_graph) > 0) {
      warnings.emplace_back("the warm start had a graph, which it does not hold; give it again");
    }
  }
  if (old != nullptr) inherit_settings(options, settings);

  auto [trained, report] = train(rows.log(), options);
  FactorData model = trained.data();
  model.settings = settings_to_store(fields(report.options), report);
  // The defaults of inductive completion come from a search.
  if (kind != "imc") mark_ruled_settings(fields(options), report, model.settings);
  if (old != nullptr) {
    model.note = old->note;
    keep_missing_ids(*old, log.user_ids == nullptr, drop, model, warnings, team_of(context));
  }
  if constexpr (requires { options.graph; }) {
    if (options.keep_seen) {
      store_graph(options.graph.users, !log.user_ids, report.options.graph, threads, model.users);
      store_graph(options.graph.items, !log.item_ids, report.options.graph, threads, model.items);
    }
  }
  report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
  return {FactorModel(std::move(model)), std::move(report)};
}

}  // namespace tare::detail
