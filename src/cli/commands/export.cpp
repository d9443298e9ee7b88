#include "tare/model.hpp"

#include "command.hpp"

namespace tare::cli {
namespace {

class Export final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.input("MODEL", model_path_, "A model that 'tare fit' wrote");
    flags.output("-o,--output", path_, "The folder to write to, which is made if it is missing");
  }

  bool computes() const override { return false; }

  Report run(Job& /*job*/) override {
    const std::vector<std::string> files = load_model(model_path_).export_to(path_);
    return {{"output", path_}, {"files", files}};
  }

 private:
  std::string model_path_;
  std::string path_;
};

}  // namespace

CommandEntry export_command() {
  return {"export", "Write a model's numbers as .npy and its ids as text",
          "tare export movies.tare -o movies", std::make_shared<Export>()};
}

}  // namespace tare::cli
