#include "command.hpp"
#include "serving.hpp"

namespace tare::cli {
namespace {

class Similar final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare_model(flags, "A model that 'tare fit' wrote, or word vectors");
    flags.option("ID", &id_, "An item, with --users a user, or a word if MODEL is word vectors");
    flags.flag("--all", all_, "List the neighbours of each one, in place of ID");
    flags.flag("--users", users_, "Compare users in place of items");
    flags.output("-o,--output", output_, "Write id,rank,similar,score as CSV", Need::optional);
    flags.add(fields(options_));
    filter_.declare(flags, /*for_each_user=*/false);
    flags.heading("For word vectors");
    flags.option("--plus", &plus_, "Words to add, as in king --plus woman --minus man");
    flags.option("--minus", &minus_, "Words to take away");
    model_.declare_new_rows(flags);
    model_.declare_features(flags);
  }

  Report run(Job& job) override {
    if (all_ == id_.has_value()) throw InvalidInput("give exactly one of ID and --all");
    const auto loaded = load_model_or_words(model_.path, model_.inputs.whole(job, model_.path));
    Report items = Report::array();
    if (const auto* vectors = std::get_if<WordVectors>(&loaded)) {
      job.refuse(
          {"--all", "--output", "--users", "--allow", "--allow-file", "--deny", "--deny-file",
           "--new-items", "--new-item-weights", "--new-users", "--new-user-weights"},
          "does not apply to " + model_.path + ", which is not a model");
      plus_.push_back(id_.value_or(""));
      append_scored(items, nearest_words(job.context(), *vectors, plus_, minus_, options_.count));
      return {{"items", items}};
    }
    job.refuse({"--plus", "--minus"}, "does not apply to a model");
    options_.filter = filter_.read(job, model_.inputs);
    const FactorModel model =
        model_.with_new_rows(job, model_.with_features(job, std::get<Model>(loaded)));
    const ModelSide side = users_ ? ModelSide::users : ModelSide::items;
    if (!output_.empty()) {
      return written_report(
          job, "lists", write_similar(job.context(), output_, model, id_, options_, side), output_);
    }
    if (id_) {
      const Ranking nearest = Model(model).similar(job.context(), *id_, options_, side);
      job.warn(nearest.warnings);
      append_scored(items, nearest.items);
      return {{"items", items}};
    }
    job.warn(
        for_each_similar(job.context(), model, list_printer(job, "to"), options_, side).warnings);
    return Report::object();
  }

 private:
  ModelFlags model_;
  FilterFlags filter_;
  SimilarOptions options_;
  std::optional<std::string> id_;
  bool all_ = false;
  bool users_ = false;
  std::string output_;
  std::vector<std::string> plus_;
  std::vector<std::string> minus_;
};

}  // namespace

CommandEntry similar_command() {
  return {"similar", "List the items or words nearest to one, or to each, by cosine",
          "tare similar movies.tare 50 -k 5", std::make_shared<Similar>()};
}

}  // namespace tare::cli
