#include <algorithm>
#include <array>
#include <numeric>

#include "tare/shares.hpp"

#include "command.hpp"
#include "serving.hpp"

namespace tare::cli {
namespace {

constexpr std::string_view kNewUser = "new user";

/// The number after the last colon, if there is one.
std::optional<float> value_in(std::string_view entry) {
  const std::size_t colon = entry.rfind(':');
  if (colon == std::string_view::npos) return {};
  float value = 0;
  const char* end = entry.data() + entry.size();
  const auto [stop, error] = std::from_chars(&entry[colon] + 1, end, value);
  if (error != std::errc() || stop != end) return {};
  return value;
}

/// One user's log, from entries of ITEM or ITEM:VALUE. Ids may hold colons, so the model decides
/// which of the two an entry is.
RatingLog parse_history(Job& job, const std::vector<std::string>& entries, const Ids& known) {
  RatingLog log;
  for (const std::string& entry : entries) {
    const auto value = known.find(entry) == kUnknown ? value_in(entry) : std::nullopt;
    const std::string item = value ? entry.substr(0, entry.rfind(':')) : entry;
    if (known.find(item) == kUnknown) {
      job.warn(fmt::format("--history: the model has no item '{}', so it is left out", item));
      continue;
    }
    log.users.push_back(log.user_ids.add(kNewUser));
    log.items.push_back(log.item_ids.add(item));
    log.times.push_back(log.size());  // Only their order matters.
    if (value) log.values.push_back(*value);
  }
  if (!log.values.empty() && std::ssize(log.values) != log.size()) {
    throw InvalidInput("--history: give a value for every item or for none");
  }
  return log;
}

Column text_column(std::string name, const Ids& levels) {
  return {.name = std::move(name), .type = ColumnType::text, .levels = levels};
}

/// A row of user, rank, item and score for each recommendation.
Table as_table(const FactorModel& model, const std::vector<std::int32_t>& users,
               const Rankings& rankings) {
  Table table{{text_column("user", model.user_ids()),
               {"rank"},
               text_column("item", model.item_ids()),
               {"score"}}};
  const std::vector<std::int32_t> items = rankings.items.to_vector();
  const std::vector<float> scores = rankings.scores.to_vector();
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i] == kUnknown) continue;
    table.columns[0].codes.push_back(users[i / rankings.count]);
    table.columns[1].numbers.push_back(static_cast<double>(i % rankings.count + 1));
    table.columns[2].codes.push_back(items[i]);
    table.columns[3].numbers.push_back(shortest(scores[i]));
  }
  return table;
}

Report listed(const Table& table, bool with_users) {
  const auto text = [&](int column, std::int64_t row) {
    return table.columns[column].levels.name(table.columns[column].codes[row]);
  };
  Report list = Report::array();
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    Report& entry = list.emplace_back();
    if (with_users) entry["user"] = text(0, row);
    entry["id"] = text(2, row);
    entry["score"] = table.columns[3].numbers[row];
  }
  return list;
}

class Recommend final : public Command {
 public:
  void declare(Flags& flags) override {
    serving_.declare_model(flags);
    flags.option("--user", user_, "Recommend to this user");
    flags.option("--users", users_, "Recommend to each of these");
    flags.flag("--all", all_, "Recommend to every user");
    flags.option("--history", history_,
                 "Recommend to a new user with these items, the latest last, as A,B or A:5,B:2");
    flags.option("-k,--count", options_.count, "Items for each user");
    flags.output("-o,--output", output_, "Write user,rank,item,score as CSV", Need::optional);
    flags.flag("--include-seen", options_.include_seen, "Keep a user's own items");
    serving_.declare(flags);
  }

  bool distributed() const override { return true; }

  Report run(Job& job) override {
    const std::array audiences{"--user", "--users", "--all", "--history"};
    if (std::ranges::count_if(audiences, [&](const char* flag) { return job.given(flag); }) != 1) {
      throw InvalidInput("give exactly one of --user, --users, --all and --history");
    }
    options_.filter = serving_.filter(job);
    FactorModel model = serving_.model(job);
    if (model.user_ids().empty()) {
      throw InvalidInput("the model has no users of its own; give examples with --user-features");
    }
    if (!history_.empty()) {
      const FoldedIn folded =
          fold_in_users(job.context(), model, parse_history(job, history_, model.item_ids()));
      job.warn(folded.warnings);
      model = folded.model;
    }
    if (all_ && !output_.empty()) return write_all(job, model);
    // A list to print or a few users are not worth splitting.
    if (!job.leads()) return {};
    const std::vector<std::int32_t> users = audience(job, model.user_ids());
    const Rankings rankings = recommend_many(job.context(), model, users, options_);
    job.warn(rankings.warnings);

    const Table table = as_table(model, users, rankings);
    if (output_.empty()) return {{"items", listed(table, all_ || !users_.empty())}};
    write_table(output_, table);
    return {{"users", users.size()}, {"rows", table.rows()}, {"output", output_}};
  }

 private:
  // Each process ranks a part of the users.
  Report write_all(Job& job, const FactorModel& model) const {
    Context& context = job.context();
    const Rankings rankings = recommend_all(context, model, options_);
    job.warn(rankings.warnings);
    std::vector<std::int32_t> users(rankings.items.size() / std::max(rankings.count, 1));
    std::iota(users.begin(), users.end(), rankings.first_user);
    const Table table = as_table(model, users, rankings);
    write_table(context, output_, table);
    return {{"users", model.user_ids().size()},
            {"rows", locate_share(context, table.rows()).total},
            {"output", output_}};
  }

  std::vector<std::int32_t> audience(const Job& job, const Ids& known) const {
    std::vector<std::int32_t> indices;
    for (const std::string& user : job.given("--user") ? std::vector{user_} : users_) {
      indices.push_back(known.find(user));
      if (indices.back() != kUnknown) continue;
      throw InvalidInput(
          fmt::format("the model has no user '{}'; for a new user, give their items with "
                      "--history, or to a model of features their row with --user-features",
                      user));
    }
    if (indices.empty()) {
      indices.resize(known.size());
      std::iota(indices.begin(), indices.end(), 0);
    }
    return indices;
  }

  Serving serving_;
  std::string user_;
  std::vector<std::string> users_;
  bool all_ = false;
  std::vector<std::string> history_;
  std::string output_;
  RecommendOptions options_;
};

}  // namespace

CommandEntry recommend_command() {
  return {"recommend", "List the best unseen items for one user, some or all",
          "tare recommend movies.tare --user 196 -k 10", std::make_shared<Recommend>()};
}

}  // namespace tare::cli
