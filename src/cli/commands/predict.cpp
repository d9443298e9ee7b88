#include "command.hpp"
#include "serving.hpp"

namespace tare::cli {
namespace {

class Predict final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare_model(flags);
    flags.input("DATA", data_path_, "The rows to predict; labels are optional");
    flags.output("-o,--output", output_, "Where to write one prediction for each row");
    model_.declare_features(flags);
  }

  Report run(Job& job) override {
    const Model model = model_.load(job);
    const ModelInput rows =
        model.read(model_.inputs.open(job, data_path_, {}, /*ignore_values=*/true));
    const Predictions predictions = model.predict(job.context(), rows);
    job.warn(predictions.warnings);
    write_column(output_, "prediction", predictions.values);
    return {{"rows", rows.size()}, {"output", output_}};
  }

 private:
  ModelFlags model_;
  std::string data_path_;
  std::string output_;
};

}  // namespace

CommandEntry predict_command() {
  return {"predict", "Write a model's prediction for each row",
          "tare predict movies.tare pairs.csv -o predictions.csv", std::make_shared<Predict>()};
}

}  // namespace tare::cli
