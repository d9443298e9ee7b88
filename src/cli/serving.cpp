#include "serving.hpp"

#include <algorithm>
#include <iterator>

namespace tare::cli {

void ModelFlags::declare_model(Flags& flags, const std::string& help) {
  flags.input("MODEL", path, help);
}

void ModelFlags::declare_new_rows(Flags& flags) {
  flags.heading("Without retraining");
  for (SideFiles& files : sides_) {
    flags.input("--new-" + files.name + "s", files.log,
                files.side == ModelSide::items ? "A log whose new items join the model's"
                                               : "A log whose users replace the model's",
                Need::optional);
    flags.input("--new-" + files.name + "-weights", files.weights,
                "One weight for each of its rows", Need::optional);
  }
}

void ModelFlags::declare_features(Flags& flags) {
  flags.heading("For a model that was trained on feature tables: new or changed rows");
  for (SideFiles& files : sides_) {
    flags.input("--" + files.name + "-features", files.features,
                "A table with a row for each " + files.name + ": an id, numbers and categories",
                Need::optional);
    flags.option("--" + files.name + "-id-column", &files.id_column,
                 "That table's column of ids, by name or number");
  }
  inputs.declare(flags);
}

Model ModelFlags::with_features(Job& job, Model model, bool optional) const {
  for (const SideFiles& files : sides_) {
    if (files.features.empty() || (optional && !model.takes_features(files.side))) continue;
    const SideFeatures features = model.read_features(files.side, files.features, files.id_column,
                                                      inputs.whole(job, files.features));
    const ModelWithFeatures extended = model.with_features(job.context(), files.side, features);
    job.warn(extended.warnings);
    model = extended.model;
  }
  return model;
}

FactorModel ModelFlags::with_new_rows(Job& job, const Model& model) const {
  FactorModel factors = model.factors(job.context());
  for (const SideFiles& files : sides_) {
    if (files.log.empty()) {
      job.refuse({"--new-" + files.name + "-weights"}, "needs --new-" + files.name + "s");
      continue;
    }
    const RatingLog log = inputs.ratings(job, files.log);
    const auto fold_in = files.side == ModelSide::users ? fold_in_users : fold_in_items;
    const FoldedIn folded =
        fold_in(job.context(), factors, log,
                {.weights = inputs.weights(job, files.weights, log.size(), files.log)});
    job.warn(folded.warnings);
    factors = folded.model;
  }
  return factors;
}

void HistoryFlags::declare(Flags& flags) {
  flags.option("--user", &user_, "One user");
  flags.option("--history", &entries_,
               "The latest items of --user, or of a new user, in order: A,B or A:5,B:2");
}

UserHistory HistoryFlags::read(const FactorModel& model) const {
  UserHistory history = parse_history(model, entries_);
  history.user = user_.value_or("new user");
  return history;
}

void FilterFlags::declare(Flags& flags, bool for_each_user) {
  flags.option("--allow", &allow_, "List only these ids");
  flags.input("--allow-file", allow_path_, "The same, with one id a line", Need::optional);
  flags.option("--deny", &deny_, "Never list these ids");
  flags.input("--deny-file", deny_path_, "The same, with one id a line", Need::optional);
  if (!for_each_user) return;
  flags.input("--deny-pairs", pairs_path_, "A log of users, and items that they must not get",
              Need::optional);
}

Filter FilterFlags::read(Job& job, const Inputs& inputs) const {
  const auto with_lines = [&](std::vector<std::string> ids, const std::string& path) {
    if (!path.empty()) std::ranges::move(inputs.ids(job, path), std::back_inserter(ids));
    return ids;
  };
  if (job.communicator() && (allow_path_ == "-" || deny_path_ == "-")) {
    throw InvalidInput("several processes cannot all read their ids from standard input");
  }
  Filter filter{.deny = with_lines(deny_, deny_path_)};
  if (job.given_any({"--allow", "--allow-file"})) filter.allow = with_lines(allow_, allow_path_);
  if (pairs_path_.empty()) return filter;
  ReadOptions options = inputs.whole(job, pairs_path_);
  options.ignore_values = true;
  filter.deny_pairs = read_ratings(pairs_path_, options);
  return filter;
}

void append_scored(Report& list, const std::vector<Scored>& entries) {
  for (const Scored& entry : entries) {
    list.push_back({{"id", entry.id}, {"score", shortest(entry.score)}});
  }
}

ListTaker list_printer(Job& job, const char* owner_key) {
  return [&items = job.items.emplace(job.json()), owner_key](const OwnedList& list) {
    Report row = Report::object();
    if (owner_key != nullptr) row[owner_key] = list.owner;
    if (list.popular) row["popular"] = *list.popular;
    for (const Scored& entry : list.items) {
      row["id"] = entry.id;
      row["score"] = shortest(entry.score);
      items.add(row);
    }
  };
}

Report written_report(Job& job, const char* owners, const WrittenLists& written,
                      const std::string& path) {
  job.warn(written.warnings);
  return {{owners, written.lists}, {"rows", written.rows}, {"output", path}};
}

}  // namespace tare::cli
