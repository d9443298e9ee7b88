// A model's numbers as .npy, and its ids as text.

#include <array>

#include "tare/imc.hpp"
#include "tare/model.hpp"
#include "tare/output_group.hpp"

#include "core/checks.hpp"

namespace tare {
namespace {

struct ExportFolder {
  std::filesystem::path add(const std::string& name) { return path / names.emplace_back(name); }

  std::filesystem::path path;
  std::vector<std::string> names;
};

void write_column_numbers(ExportFolder& folder, const std::string& name,
                          View<std::int32_t> numbers) {
  Ids columns;
  for (const std::int32_t column : numbers.to_vector()) columns.add(std::to_string(column));
  write_ids(folder.add(name), columns);
}

void write_arrays(ExportFolder& folder, const std::string& side,
                  const FeatureProjection& projection, int rank) {
  const auto& [factors, biases] = projection.weights;
  write_npy(folder.add(side + "_weights.npy"), MatrixView{factors, factors.size() / rank, rank});
  if (!biases.empty()) write_npy(folder.add(side + "_bias_weights.npy"), biases);
  if (!projection.columns.empty())
    write_column_numbers(folder, side + "_columns.txt", projection.columns);
}

// A model without biases gets zeros, so that one formula serves every export.
void write_arrays(ExportFolder& folder, const FactorModel& model) {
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
  if (const auto* users = user_projection(model))
    write_arrays(folder, "user", *users, model.rank());
  if (const auto* items = item_projection(model))
    write_arrays(folder, "item", *items, model.rank());
}

void write_arrays(ExportFolder& folder, const LinearModel& model) {
  write_column_numbers(folder, "columns.txt", model.columns());
  const std::vector<double> coefficients = model.coefficients().to_vector();
  write_npy(folder.add("coefficients.npy"),
            std::vector<float>(coefficients.begin(), coefficients.end()));
  write_npy(folder.add("intercept.npy"), std::array{static_cast<float>(model.intercept())});
}

// Each array has the samples one after another.
void write_arrays(ExportFolder& folder, const FmModel& model) {
  Ids names;
  for (const std::string& name : model.feature_names()) names.add(name);
  detail::require(names.size() == model.feature_count(), "two features have one name");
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

}  // namespace

std::vector<std::string> Model::export_to(const std::filesystem::path& folder) const {
  OutputGroup group;
  group.add_folder(folder);
  ExportFolder files{folder};
  std::visit([&](const auto& model) { write_arrays(files, model); }, held());
  group.commit();
  return files.names;
}

}  // namespace tare
