#include <utility>

#include "core/checks.hpp"
#include "jobs/weigh_steps.hpp"
#include "weighting/matching/model.hpp"
#include "weighting/ratios/model.hpp"

namespace tare {
namespace detail {
namespace {

Weighed apply_model(Context& context, const WeightingModel::Function& function,
                    const Dataset* history, const Dataset& rows, const WeighOptions& options) {
  WeighRequest request(context, rows, std::nullopt, options);
  request.given.refuse({"raw", "population"}, "does not apply to a saved model");
  request.given.refuse_all_but(settings_of(Method::automatic), "a saved model");
  require(!options.weighting, "`weighting` does not apply to a saved model");
  const auto* matching = std::get_if<MatchingModel>(&function);
  const bool of_logs = matching != nullptr && matching->weighs_logs();
  require(history != nullptr || !of_logs,
          "this matching needs `history`, the log that it was fitted on");
  require(history == nullptr || of_logs, "`history` applies to a matching of rating logs only");

  const auto used =
      std::visit([](const auto& model) { return model.state().adjustment; }, function);
  if (used && options.flatten == used->flatten) request.options.flatten = 1;
  if (used && options.clip_quantile == used->clip_quantile) request.options.clip_quantile.reset();
  request.options.raw = true;

  const View<float> base = request.options.base_weights;
  const auto of_table = [&](const auto& model) { return model.apply(context, rows.table(), base); };
  return review(request,
                {.weighed = {of_logs ? matching->apply(context, history->log(), rows.log(), base)
                                     : std::visit(of_table, function)}});
}

}  // namespace
}  // namespace detail

WeightingModel WeightingModel::load(const ModelSource& source) {
  return WeightingModel(model_kind(source) == "ratio" ? Function(DensityRatio::load(source))
                                                      : Function(MatchingModel::load(source)));
}

void WeightingModel::save(const std::filesystem::path& path) const {
  std::visit([&](const auto& model) { model.save(path); }, function_);
}

std::vector<std::string> WeightingModel::categorical_columns() const {
  if (const auto* matching = std::get_if<MatchingModel>(&function_)) {
    return matching->categorical_columns();
  }
  std::vector<std::string> names;
  for (const EncodedColumn& column : std::get<DensityRatio>(function_).encoder().columns) {
    if (column.categorical) names.push_back(column.name);
  }
  return names;
}

Weighed WeightingModel::apply(Context& context, const Dataset& rows,
                              const WeighOptions& options) const {
  return detail::team_of(context).together(
      [&] { return detail::apply_model(context, function_, nullptr, rows, options); });
}

Weighed WeightingModel::apply(Context& context, const Dataset& history, const Dataset& rows,
                              const WeighOptions& options) const {
  return detail::team_of(context).together(
      [&] { return detail::apply_model(context, function_, &history, rows, options); });
}

}  // namespace tare
