#include <algorithm>

#include "command.hpp"
#include "serving.hpp"

namespace tare::cli {
namespace {

class Recommend final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare_model(flags);
    flags.option("--user", user_, "Recommend to this user");
    flags.option("--users", users_, "Recommend to each of these");
    flags.flag("--all", all_, "Recommend to every user");
    flags.option("--history", history_,
                 "The latest items of --user, or of a new user, in order: A,B or A:5,B:2");
    flags.output("-o,--output", output_, "Write user,rank,item,score as CSV", Need::optional);
    flags.add(fields(options_), {{"count", "-k,--count"}});
    filter_.declare(flags);
    model_.declare_new_rows(flags);
    model_.declare_features(flags);
  }

  bool distributed() const override { return true; }

  Report run(Job& job) override {
    const bool one = job.given_any({"--user", "--history"});
    if (std::ranges::count(std::array{one, job.given("--users"), all_}, true) != 1) {
      throw InvalidInput("give exactly one of --users, --all, and --user or --history");
    }
    options_.filter = filter_.read(job, model_.inputs);
    const FactorModel model = model_.with_history(job, user_, history_);
    if (one) users_ = {user_};
    if (!output_.empty()) {
      const auto chosen = all_ ? std::nullopt : std::optional(users_);
      return written_report(job, "users",
                            write_recommendations(job.context(), output_, model, chosen, options_),
                            output_);
    }
    if (!job.leads()) return {};
    for (std::int32_t user = 0; all_ && user < model.user_ids().size(); ++user) {
      users_.emplace_back(model.user_ids().name(user));
    }
    const Rankings lists = recommend_to(job.context(), model, users_, options_);
    job.warn(lists.warnings);
    const bool any_popular = std::ranges::count(lists.popular, true) > 0;
    Report items = Report::array();
    for (std::int64_t row = 0; row < std::ssize(users_); ++row) {
      Report lead = Report::object();
      if (!one) lead["user"] = users_[row];
      if (any_popular) lead["popular"] = bool{lists.popular[row]};
      append_scored(items, lists.row(row, model.item_ids()), lead);
    }
    return {{"items", items}};
  }

 private:
  ModelFlags model_;
  FilterFlags filter_;
  RecommendOptions options_;
  std::string user_;
  std::vector<std::string> users_;
  bool all_ = false;
  std::vector<std::string> history_;
  std::string output_;
};

}  // namespace

CommandEntry recommend_command() {
  return {"recommend", "List the best unseen items for one user, some or all",
          "tare recommend movies.tare --user 196 -k 10", std::make_shared<Recommend>()};
}

}  // namespace tare::cli
