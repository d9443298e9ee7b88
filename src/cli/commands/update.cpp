#include "tare/update.hpp"

#include "tare/shares.hpp"

#include "command.hpp"
#include "graph_flags.hpp"

namespace tare::cli {
namespace {

class Update final : public Command {
 public:
  void declare(Flags& flags) override {
    // Not declared as an input: it is read first, so the output may replace it.
    flags.option("MODEL", &model_path_, "A model that was trained on a log", Need::required);
    flags.input("NEW_ROWS", rows_path_, "A log of the rows that the model has not had");
    flags.output("-o,--output", output_, "Where to write the model; it may be MODEL");
    flags.input("--weights", weights_path_, "One weight for each new row", Need::optional);
    flags.add(fields(options_));
    flags.heading("For a model with features: those of new or changed ids");
    for (auto [side, file] : {std::pair("user", &users_), std::pair("item", &items_)}) {
      flags.input(fmt::format("--{}-features", side), file->path, "A file like that of training",
                  Need::optional);
      flags.option(fmt::format("--{}-id-column", side), &file->id_column,
                   "Its column of ids, by name or number");
    }
    graphs_.declare_files(flags);
    inputs_.declare(flags);
  }

  bool distributed() const override { return true; }

  Report run(Job& job) override {
    const Model model = load_model(job.context(), model_path_);
    ReadOptions reading = inputs_.whole(job, rows_path_);
    reading.communicator = job.communicator();
    reading.may_be_empty = true;
    const RatingLog rows = read_ratings(rows_path_, reading);
    const std::int64_t total = locate_share(job.context(), rows.size()).total;
    if (total > 0) options_.weights = inputs_.weights(job, weights_path_, rows.size(), rows_path_);
    const auto read = [&](FeatureFile& file, ModelSide side) -> const SideFeatures* {
      if (file.path.empty()) return nullptr;
      file.rows =
          model.read_features(side, file.path, file.id_column, inputs_.whole(job, file.path));
      return &file.rows;
    };
    options_.user_features = read(users_, ModelSide::users);
    options_.item_features = read(items_, ModelSide::items);
    GraphRegularization graphs;
    graphs_.read(job, inputs_, graphs);
    options_.user_graph = graphs.users;
    options_.item_graph = graphs.items;

    const auto [today, report] = update(job.context(), model, rows, options_);
    job.warn(report.warnings);
    if (const auto* factors = std::get_if<FactorModel>(&today.held())) {
      factors->save(job.context(), output_);
    } else {
      today.save(output_);
    }
    return {{"rows", total},
            {"new_users", report.new_users},
            {"new_items", report.new_items},
            {"iterations", report.iterations},
            {"objective", report.objective},
            {"output", output_}};
  }

 private:
  struct FeatureFile {
    std::string path;
    std::string id_column = "1";
    SideFeatures rows;
  };

  std::string model_path_;
  std::string rows_path_;
  std::string weights_path_;
  std::string output_;
  UpdateOptions options_;
  FeatureFile users_;
  FeatureFile items_;
  GraphFlags graphs_;
  Inputs inputs_;
};

}  // namespace

CommandEntry update_command() {
  return {"update", "Add new rows, with their new users and items, to a model",
          "tare update music.tare today.csv -o music.tare", std::make_shared<Update>()};
}

}  // namespace tare::cli
