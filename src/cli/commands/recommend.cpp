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
    // Each process then lists the users that it has read.
    const Model loaded =
        all_ && !output_.empty() ? load_model(job.context(), model_.path) : load_model(model_.path);
    FactorModel model = model_.with_new_rows(job, model_.with_features(job, loaded));
    if (one) {
      const UserHistory history = history_.read(model);
      const FoldedIn folded = fold_in_user(job.context(), model, history);
      job.warn(folded.warnings);
      model = folded.model;
      users_ = {history.user};
    }
    const auto chosen = all_ ? std::nullopt : std::optional(users_);
    if (!output_.empty()) {
      return written_report(job, "users",
                            write_recommendations(job.context(), output_, model, chosen, options_),
                            output_);
    }
    if (!job.leads()) return {};
    job.warn(for_each_recommendation(job.context(), model,
                                     list_printer(job, one ? nullptr : "user"), chosen, options_)
                 .warnings);
    return Report::object();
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
