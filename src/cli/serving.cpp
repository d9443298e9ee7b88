#include "serving.hpp"

#include <algorithm>

#include "scoring.hpp"

namespace tare::cli {
namespace {

/// `ids`, then those of the file, if there is one.
std::vector<std::string> with_file(const Job& job, const Inputs& inputs,
                                   std::vector<std::string> ids, const std::string& path) {
  if (!path.empty()) std::ranges::move(inputs.ids(job, path), std::back_inserter(ids));
  return ids;
}

}  // namespace

void Serving::declare_model(Flags& flags) {
  flags.input("MODEL", model_path_, "A factor model that 'tare fit' wrote");
}

void Serving::declare(Flags& flags) {
  flags.option("--allow", allow_, "Return only these ids");
  flags.input("--allow-file", allow_path_, "The same, with one id a line", Need::optional);
  flags.option("--deny", deny_, "Never return these ids");
  flags.input("--deny-file", deny_path_, "The same, with one id a line", Need::optional);
  flags.heading("Without retraining");
  flags.input("--new-items", new_items_path_, "A log whose new items join the model's",
              Need::optional);
  flags.input("--new-item-weights", item_weights_path_, "One weight for each of its rows",
              Need::optional);
  flags.input("--new-users", new_users_path_, "A log whose users replace the model's",
              Need::optional);
  flags.input("--new-user-weights", user_weights_path_, "One weight for each of its rows",
              Need::optional);
  tables_.declare(flags);
  inputs_.declare(flags);
}

FactorModel Serving::model(Job& job) const {
  if (job.communicator()) {
    job.refuse({"--user-features", "--item-features", "--new-users", "--new-items"},
               "works in one process only");
  }
  const auto factors = scorer_for(model_path_, tables_).factors;
  FactorModel model = factors != nullptr ? factors(job, model_path_, tables_, inputs_)
                                         : FactorModel::load(model_path_);
  const auto fold_in = [&](auto fold, const std::string& path, const std::string& weights_path) {
    if (path.empty()) {
      if (weights_path.empty()) return;
      throw InvalidInput(weights_path + " has no log to weigh; give --new-items or --new-users");
    }
    const RatingLog log = inputs_.ratings(job, path);
    const std::vector<float> weights = inputs_.weights(job, weights_path, log.size(), path);
    const FoldedIn folded = fold(job.context(), model, log, {.weights = weights});
    job.warn(folded.warnings);
    model = folded.model;
  };
  fold_in(fold_in_items, new_items_path_, item_weights_path_);
  fold_in(fold_in_users, new_users_path_, user_weights_path_);
  return model;
}

Filter Serving::filter(const Job& job) const {
  if (job.communicator() && (allow_path_ == "-" || deny_path_ == "-")) {
    throw InvalidInput("several processes cannot all read their ids from standard input");
  }
  Filter filter{.deny = with_file(job, inputs_, deny_, deny_path_)};
  if (job.given("--allow") || !allow_path_.empty())
    filter.allow = with_file(job, inputs_, allow_, allow_path_);
  return filter;
}

Report as_report(const std::vector<Scored>& items) {
  Report list = Report::array();
  for (const Scored& item : items)
    list.push_back({{"id", item.id}, {"score", shortest(item.score)}});
  return list;
}

}  // namespace tare::cli
