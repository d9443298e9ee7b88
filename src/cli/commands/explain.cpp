#include "command.hpp"
#include "serving.hpp"

namespace tare::cli {
namespace {

class Explain final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare_model(flags);
    flags.option("--item", &item_, "The item whose score to explain", Need::required);
    history_.declare(flags);
    model_.declare_new_rows(flags);
    model_.declare_features(flags);
  }

  Report run(Job& job) override {
    if (!history_.given()) throw InvalidInput("give --user, --history or both");
    const FactorModel model = model_.with_new_rows(job, model_.load(job));
    const Explanation found = explain(job.context(), model, history_.read(model), item_);
    job.warn(found.warnings);
    Report parts = Report::array();
    for (const Scored& own : found.parts)
      parts.push_back({{"id", own.id}, {"part", shortest(own.score)}});
    return {{"score", shortest(found.score)}, {"base", shortest(found.base)}, {"history", parts}};
  }

 private:
  ModelFlags model_;
  HistoryFlags history_;
  std::string item_;
};

}  // namespace

CommandEntry explain_command() {
  return {"explain", "List the items of a user's history behind a score",
          "tare explain movies.tare --user 196 --item 50", std::make_shared<Explain>()};
}

}  // namespace tare::cli
