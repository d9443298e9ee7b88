#include "models/linear/linear_model.hpp"

#include <utility>

#include "core/checks.hpp"
#include "core/model_sections.hpp"
#include "data/device_matrix.hpp"
#include "dense/dense.hpp"
#include "models/unknown_rows.hpp"
#include "sparse/entries.hpp"

namespace tare {
namespace {

using namespace detail;

constexpr std::string_view kLinearKind = "pu-linear";

Predictions linear_predictions(Array<float> scores, Index unknown, Index entries) {
  Predictions predictions{.values = std::move(scores)};
  note_unknown_features(unknown, entries, std::nullopt, predictions);
  return predictions;
}

void write_linear(const ModelTarget& target, const LinearData& model) {
  ModelWriter file(target, kLinearKind);
  file.put_value("column_count", model.column_count);
  file.put("columns", model.columns);
  file.put("coefficients", model.parameters);
  if (!model.column_names.empty()) file.put_ids("column_names", model.column_names);
  if (!model.note.empty()) file.put("note", model.note);
  file.commit();
}

}  // namespace

Buffer<float> detail::float_scores(Queue& queue, const DesignMatrix& design,
                                   const std::vector<double>& parameters) {
  Buffer<float> scores(queue, design.rows());
  for_each(queue, scores.size(),
           kernels::Rescale<double, float>{design.scores(parameters), scores});
  require_finite(queue, scores, "score");
  return scores;
}

LinearModel::LinearModel(LinearData data)
    : data_(std::make_shared<const LinearData>(std::move(data))) {}

LinearModel LinearModel::load(const ModelSource& source) {
  const ModelReader file(source);
  file.require_kind(kLinearKind);
  LinearData data{get_not_negative<std::int32_t>(file, "column_count"),
                  get_indices(file, "columns")};
  file.verify(data.columns.empty() || data.columns.back() < data.column_count, "columns");
  data.parameters = get_finite<double>(file, "coefficients", std::ssize(data.columns) + 1);
  if (file.has("column_names.ends")) data.column_names = file.get_ids("column_names");
  if (file.has("note")) data.note = file.get_text("note");
  return LinearModel(std::move(data));
}

void LinearModel::save(const std::filesystem::path& path) const { write_linear(path, *data_); }

std::vector<std::byte> LinearModel::bytes() const {
  std::vector<std::byte> bytes;
  write_linear(&bytes, *data_);
  return bytes;
}

Predictions LinearModel::predict(Context& context, const SparseView& rows) const {
  Queue& queue = queue_of(context);
  const DeviceSparse matrix(queue, rows);
  const Buffer<std::int32_t> places(queue, matrix.columns.size());
  const Index unknown =
      reduce(queue, places.size(),
             kernels::LocateColumns{matrix.columns, upload(queue, data_->columns), places});
  // Unknown columns share one more place, whose coefficient is 0.
  std::vector<double> parameters = data_->parameters;
  parameters.insert(parameters.end() - 1, 0);
  const DesignMatrix design(queue, {matrix.offsets, places, matrix.values},
                            static_cast<std::int32_t>(parameters.size() - 1));
  return linear_predictions(publish(queue, float_scores(queue, design, parameters)), unknown,
                            places.size());
}

Predictions LinearModel::predict(Context& context, const MatrixView& rows) const {
  require(rows.columns == column_count(),
          "the rows have {} columns, but the model was trained on {}", rows.columns,
          column_count());
  Queue& queue = queue_of(context);
  const DeviceDense matrix(queue, rows);
  std::vector<double> parameters(Index{rows.columns} + 1);
  for (std::size_t i = 0; i < data_->columns.size(); ++i) {
    parameters[data_->columns[i]] = data_->parameters[i];
  }
  parameters.back() = intercept();
  return linear_predictions(
      publish(queue, float_scores(queue, DesignMatrix(queue, matrix.span), parameters)),
      rows.rows * (rows.columns - columns().size()), rows.values.size());
}

const Ids& LinearModel::column_names() const { return data_->column_names; }
std::int32_t LinearModel::column_count() const { return data_->column_count; }
View<std::int32_t> LinearModel::columns() const { return {data_->columns, data_}; }
View<double> LinearModel::coefficients() const {
  return {{data_->parameters.data(), columns().size()}, data_};
}
double LinearModel::intercept() const { return data_->parameters.back(); }

}  // namespace tare
