#include <algorithm>

#include "command.hpp"
#include "serving.hpp"

namespace tare::cli {
namespace {

class Recommend final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare_model(flags);
    history_.declare(flags);
    flags.option("--users", &users_, "Recommend to each of these");
    flags.flag("--all", all_, "Recommend to every user");
    flags.output("-o,--output", output_, "Write user,rank,item,score as CSV", Need::optional);
    flags.add(fields(options_));
    filter_.declare(flags);
    model_.declare_new_rows(flags);
    model_.declare_features(flags);
  }

  bool distributed() const override { return true; }

  Report run(Job& job) override {
    const bool one = history_.given();
    if (std::ranges::count(std::array{one, job.given("--users"), all_}, true) != 1) {
      throw InvalidInput("give exactly one of --users, --all, and --user or --history");
    }
    options_.filter = filter_.read(job, model_.inputs);
    FactorModel model = model_.with_new_rows(job, model_.load(job));
    if (one) {
      const UserHistory history = history_.read(model);
      const FoldedIn folded = fold_in_user(job.context(), model, history);
      job.warn(folded.warnings);
      model = folded.model;
      users_ = {history.user};
    }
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
  HistoryFlags history_;
  std::vector<std::string> users_;
  bool all_ = false;
  std::string output_;
};

}  // namespace

CommandEntry recommend_command() {
  return {"recommend", "List the best unseen items for one user, some or all",
          "tare recommend movies.tare --user 196 -k 10", std::make_shared<Recommend>()};
}

}  // namespace tare::cli
