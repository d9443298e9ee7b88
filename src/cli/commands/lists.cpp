// The commands that list items.

#include <algorithm>
#include <array>

#include "commands.hpp"
#include "flag_groups.hpp"

namespace tare::cli {
namespace {

// --user and --history.
auto declare_history(Job& job) {
  const auto& user = job.option<std::optional<std::string>>("--user", "One user");
  const auto& entries = job.option<Words>(
      "--history", "The latest items of --user, or of a new user, in order: A,B or A:5,B:2");
  return [&](const FactorModel& model) {
    UserHistory history = parse_history(model, entries);
    history.user = user.value_or("new user");
    return history;
  };
}

// A log of one side to fold in, and its weights.
auto declare_new_rows(Job& job, ModelSide side, const std::string& help) {
  const std::string stem = "--new-" + side_name(side);
  const auto& path = job.input(stem + "s", help);
  const auto& weights = job.input(stem + "-weights", "One weight for each of its rows");
  return [&, side, stem](const FactorModel& model) {
    if (path.empty()) {
      job.refuse({stem + "-weights"}, "needs " + stem + "s");
      return model;
    }
    const RatingLog log = read_log(job, path);
    const auto fold_in = side == ModelSide::users ? fold_in_users : fold_in_items;
    const FoldedIn folded =
        fold_in(job.context(), model, log,
                {.weights = read_row_weights(job, weights, log.size(), path).weights});
    job.warn(folded.warnings);
    return folded.model;
  };
}

// The flags that come last. A model gets the features, then the new items, and then, if there are
// any, only the new users.
auto declare_additions(Job& job) {
  job.heading("Without retraining");
  const auto add_items =
      declare_new_rows(job, ModelSide::items, "A log whose new items join the model's");
  const auto add_users =
      declare_new_rows(job, ModelSide::users, "A log whose users replace the model's");
  return [&job, add_items, add_users, features = declare_features(job)](const Model& model) {
    return add_users(add_items(with_features(job, model, features).factors(job.context())));
  };
}

Report scored_rows(const std::vector<Scored>& entries, const char* score_key) {
  Report rows = Report::array();
  for (const Scored& entry : entries) {
    rows.push_back({{"id", entry.id}, {score_key, shortest(entry.score)}});
  }
  return rows;
}

// Prints lists as the job's `items`, with their owners under `owner_key` unless that is null.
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

}  // namespace

void recommend_command(Job& job) {
  const auto& path = job.input("MODEL", kModelHelp);
  const auto read_history = declare_history(job);
  Words& users = job.option<Words>("--users", "Recommend to each of these");
  const bool& all = job.flag("--all", "Recommend to every user");
  const auto& output = job.output("-o,--output", "Write user,rank,item,score as CSV");
  RecommendOptions options;
  job.add(fields(options));
  const auto read_filter = declare_filter(job);
  const auto extend = declare_additions(job);
  job.run(Runs::distributed, [&] {
    const bool one = job.given_any({"--user", "--history"});
    if (std::ranges::count(std::array{one, job.given("--users"), all}, true) != 1) {
      throw InvalidInput("give exactly one of --users, --all, and --user or --history");
    }
    options.filter = read_filter();
    // Each process then lists the users that it has read.
    FactorModel model =
        extend(all && !output.empty() ? load_model(job.context(), path) : load_model(path));
    if (one) {
      const UserHistory history = read_history(model);
      const FoldedIn folded = fold_in_user(job.context(), model, history);
      job.warn(folded.warnings);
      model = folded.model;
      users = {history.user};
    }
    const auto chosen = all ? std::nullopt : std::optional(users);
    if (!output.empty()) {
      const auto written = write_recommendations(job.context(), output, model, chosen, options);
      return written_report(job, "users", written, output);
    }
    if (!job.leads()) return Report();
    const ListTaker print = list_printer(job, one ? nullptr : "user");
    job.warn(for_each_recommendation(job.context(), model, print, chosen, options).warnings);
    return Report::object();
  });
}

void explain_command(Job& job) {
  const auto& path = job.input("MODEL", kModelHelp);
  const auto& item =
      job.option<std::string>("--item", "The item whose score to explain", "", Need::required);
  const auto read_history = declare_history(job);
  const auto extend = declare_additions(job);
  job.run(Runs::alone, [&]() -> Report {
    if (!job.given_any({"--user", "--history"}))
      throw InvalidInput("give --user, --history or both");
    const FactorModel model = extend(load_model(path));
    const Explanation found = explain(job.context(), model, read_history(model), item);
    job.warn(found.warnings);
    return {{"score", shortest(found.score)},
            {"base", shortest(found.base)},
            {"history", scored_rows(found.parts, "part")}};
  });
}

void similar_command(Job& job) {
  const auto& path = job.input("MODEL", kModelOrWordsHelp);
  const auto& id = job.option<std::optional<std::string>>(
      "ID", "An item, with --users a user, or a word if MODEL is word vectors", {}, Need::optional);
  const bool& all = job.flag("--all", "List the neighbours of each one, in place of ID");
  const bool& of_users = job.flag("--users", "Compare users in place of items");
  const auto& output = job.output("-o,--output", "Write id,rank,similar,score as CSV");
  SimilarOptions options;
  job.add(fields(options));
  const auto read_filter = declare_filter(job, /*for_each_user=*/false);
  job.heading("For word vectors");
  Words& plus = job.option<Words>("--plus", "Words to add, as in king --plus woman --minus man");
  const auto& minus = job.option<Words>("--minus", "Words to take away");
  const auto extend = declare_additions(job);
  job.run(Runs::alone, [&]() -> Report {
    if (all == id.has_value()) throw InvalidInput("give exactly one of ID and --all");
    const auto loaded = load_model_or_words(path, whole_file(job, path));
    if (const auto* vectors = std::get_if<WordVectors>(&loaded)) {
      job.refuse(
          {"--all", "--output", "--users", "--allow", "--allow-file", "--deny", "--deny-file",
           "--new-items", "--new-item-weights", "--new-users", "--new-user-weights"},
          "does not apply to " + path + ", which is not a model");
      plus.push_back(id.value_or(""));
      const auto nearest = nearest_words(job.context(), *vectors, plus, minus, options.count);
      return {{"items", scored_rows(nearest, "score")}};
    }
    job.refuse({"--plus", "--minus"}, "does not apply to a model");
    options.filter = read_filter();
    const FactorModel model = extend(std::get<Model>(loaded));
    const ModelSide side = of_users ? ModelSide::users : ModelSide::items;
    if (!output.empty()) {
      const auto written = write_similar(job.context(), output, model, id, options, side);
      return written_report(job, "lists", written, output);
    }
    if (id) {
      const Ranking nearest = Model(model).similar(job.context(), *id, options, side);
      job.warn(nearest.warnings);
      return {{"items", scored_rows(nearest.items, "score")}};
    }
    const ListTaker print = list_printer(job, "to");
    job.warn(for_each_similar(job.context(), model, print, options, side).warnings);
    return Report::object();
  });
}

}  // namespace tare::cli
