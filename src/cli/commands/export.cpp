#include <array>
#include <filesystem>

#include "tare/factor_model.hpp"
#include "tare/fm_model.hpp"
#include "tare/imc.hpp"
#include "tare/io.hpp"
#include "tare/model_file.hpp"
#include "tare/pu_linear.hpp"

#include "command.hpp"

namespace tare::cli {
namespace {

namespace fs = std::filesystem;

// A folder whose files all appear together, so that new ids never lie beside old factors. Until
// `commit` they are in a hidden folder inside it.
class StagedFolder {
 public:
  explicit StagedFolder(const fs::path& path) : path_(path), stage_(path / ".tare-export") {
    std::error_code error;
    is_new_ = fs::create_directory(path_, error);
    if (!error) fs::create_directory(stage_, error);
    if (!error) return;
    throw InvalidInput(
        fmt::format("cannot make the folder {}: {}", path.string(), error.message()));
  }
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;

  ~StagedFolder() {
    std::error_code ignored;
    fs::remove_all(stage_, ignored);
    if (is_new_) fs::remove(path_, ignored);  // Only if it stayed empty.
  }

  fs::path add(const std::string& name) { return stage_ / names_.emplace_back(name); }

  /// Returns the files' names.
  const std::vector<std::string>& commit() {
    for (const std::string& name : names_) fs::rename(stage_ / name, path_ / name);
    return names_;
  }

 private:
  fs::path path_;
  fs::path stage_;
  bool is_new_ = false;
  std::vector<std::string> names_;
};

void write_columns(StagedFolder& folder, const std::string& name, View<std::int32_t> numbers) {
  Ids columns;
  for (const std::int32_t column : numbers.to_vector()) columns.add(std::to_string(column));
  write_ids(folder.add(name), columns);
}

void export_to(StagedFolder& folder, const std::string& side, const FeatureProjection& projection,
               int rank) {
  const auto& [factors, biases] = projection.weights;
  write_npy(folder.add(side + "_weights.npy"), MatrixView{factors, factors.size() / rank, rank});
  if (!biases.empty()) write_npy(folder.add(side + "_bias_weights.npy"), biases);
  if (!projection.columns.empty()) write_columns(folder, side + "_columns.txt", projection.columns);
}

// A model without biases gets zeros, so that one formula serves every export.
void export_to(StagedFolder& folder, const FactorModel& model) {
  write_ids(folder.add("user_ids.txt"), model.user_ids());
  write_ids(folder.add("item_ids.txt"), model.item_ids());
  const auto write_side = [&](const std::string& side, MatrixView factors, View<float> biases) {
    write_npy(folder.add(side + "_factors.npy"), factors);
    const std::vector<float> zeros(biases.empty() ? factors.rows : 0);
    write_npy(folder.add(side + "_biases.npy"), biases.empty() ? View<float>(zeros) : biases);
  };
  write_side("user", model.user_factors(), model.user_biases());
  write_side("item", model.item_factors(), model.item_biases());
  write_npy(folder.add("mean.npy"), std::array{model.mean()});
  if (const auto* users = user_projection(model)) export_to(folder, "user", *users, model.rank());
  if (const auto* items = item_projection(model)) export_to(folder, "item", *items, model.rank());
}

void export_to(StagedFolder& folder, const LinearModel& model) {
  write_columns(folder, "columns.txt", model.columns());
  const std::vector<double> coefficients = model.coefficients().to_vector();
  write_npy(folder.add("coefficients.npy"),
            std::vector<float>(coefficients.begin(), coefficients.end()));
  write_npy(folder.add("intercept.npy"), std::array{static_cast<float>(model.intercept())});
}

// Each array has the samples one after another.
void export_to(StagedFolder& folder, const FmModel& model) {
  Ids names;
  for (const std::string& name : model.feature_names()) names.add(name);
  if (names.size() != model.feature_count()) throw InvalidInput("two features have one name");
  std::vector<float> biases;
  std::vector<float> linear;
  std::vector<float> factors;
  for (int sample = 0; sample < model.samples(); ++sample) {
    const FmParameters parameters = model.parameters(sample);
    biases.push_back(static_cast<float>(parameters.bias));
    linear.insert(linear.end(), parameters.linear.begin(), parameters.linear.end());
    factors.insert(factors.end(), parameters.factors.begin(), parameters.factors.end());
  }
  write_ids(folder.add("features.txt"), names);
  write_npy(folder.add("bias.npy"), biases);
  write_npy(folder.add("linear.npy"), MatrixView{linear, model.samples(), names.size()});
  if (model.rank() == 0) return;
  write_npy(folder.add("factors.npy"), MatrixView{factors, std::ssize(linear), model.rank()});
}

class Export final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.input("MODEL", model_path_, "A model that 'tare fit' wrote");
    flags.output("-o,--output", path_, "The folder to write to, which is made if it is missing");
  }

  bool computes() const override { return false; }

  Report run(Job& /*job*/) override {
    const std::string kind = model_kind(model_path_);
    StagedFolder folder(path_);
    if (kind == "pu-linear") {
      export_to(folder, LinearModel::load(model_path_));
    } else if (kind == "fm") {
      export_to(folder, FmModel::load(model_path_));
    } else {
      export_to(folder, FactorModel::load(model_path_));
    }
    return {{"output", path_}, {"files", folder.commit()}};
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
