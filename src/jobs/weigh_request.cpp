#include "jobs/weigh_request.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "core/checks.hpp"
#include "data/column_index.hpp"
#include "parallel/team.hpp"

namespace tare::detail {
namespace {

// `role` is "source" or "target".
const Column& column_of(const Dataset& rows, std::string_view role, const std::string& name) {
  const Table& table = rows.table();
  try {
    return table.at(name);
  } catch (const InvalidInput& error) {
    refuse("`{}`: {}", role, error.what());
  }
}

std::vector<float> weights_in(const Team& team, const Dataset& rows, std::string_view role,
                              const std::string& name) {
  const Column& cells = column_of(rows, role, name);
  require(cells.type == ColumnType::number, "`{}`: the column '{}' holds text, not weights", role,
          cells.name);
  const Index first = team.share(cells.size()).first;
  std::vector<float> weights;
  weights.reserve(cells.numbers.size());
  for (const double weight : cells.numbers) {
    if (!(weight >= 0 && weight <= std::numeric_limits<float>::max())) {
      refuse("`{}`: row {} has the weight {} in '{}'; it must be finite and not negative", role,
             first + std::ssize(weights) + 1, std::isnan(weight) ? "NA" : fmt::to_string(weight),
             cells.name);
    }
    weights.push_back(static_cast<float>(weight));
  }
  return weights;
}

// The source's own names for columns that are given by number, or in another case.
Words exact_names(const WeighRequest& request, Words names) {
  if (names.empty()) return names;
  const ColumnIndex index(request.source.table());
  for (std::string& name : names) {
    const Column* column = index.find(name);
    name = (column != nullptr ? *column : request.column(name)).name;
  }
  return names;
}

Words default_columns(WeighRequest& request) {
  const auto [columns, ids, unpaired] = choose_columns(request.context, request.source.table(),
                                                       request.target->table(), request.left_out());
  Words& notes = request.notes;
  notes.push_back(fmt::format("weighing by {}{}{}", fmt::join(columns, ", "),
                              ids.empty() ? "" : "; leaving out the row ids in ",
                              fmt::join(ids, ", ")));
  if (!unpaired.empty()) {
    notes.push_back(fmt::format("`target` has no column {}", fmt::join(unpaired, ", ")));
  }
  if (columns.front() == "1" && (columns.size() == 3 || columns.size() == 4)) {
    notes.emplace_back(
        "the files have no header and are read as tables; for rating logs, give `coordinates`");
  }
  return columns;
}

}  // namespace

WeighRequest::WeighRequest(Context& on, Dataset rows, std::optional<Dataset> like,
                           WeighOptions settings)
    : context(on),
      source(std::move(rows)),
      target(std::move(like)),
      options(std::move(settings)),
      given(options) {
  check_fields(options);
  require(options.columns.empty() || options.coordinates.empty(),
          "`coordinates` is for rating logs and `columns` for tables; give one");
  require(options.base_column.empty() || options.base_weights.empty(),
          "give `base_column` or `base_weights`, not both");
  require(options.target_column.empty() || options.target_weights.empty(),
          "give `target_column` or `target_weights`, not both");
  // Numbers count the source's columns, and the target's may be in another order.
  options.categorical = exact_names(*this, options.categorical);
  const Team team = team_of(context);
  if (team.any(!options.target_weights.empty())) given.add("target_weights");
  if (!options.base_column.empty()) {
    options.base_weights = weights_in(team, source, "source", options.base_column);
  }
  if (!options.target_column.empty()) {
    options.target_weights = weights_in(team, needed_target(), "target", options.target_column);
  }
}

void WeighRequest::open(bool needs_logs) {
  on_logs = !margins && options.columns.empty() &&
            (needs_logs || !options.coordinates.empty() || source.is_log());
  const auto require_rows = [&](const Dataset& rows, std::string_view role) {
    require(team_of(context).sum(on_logs ? rows.log().size() : rows.table().rows()) > 0,
            "`{}` has no rows", role);
  };
  require_rows(source, "source");
  if (target) require_rows(*target, "target");
  if (on_logs || !target) return;
  require(!options.time_unit, "`time_unit` applies to the coordinates of rating logs only");
  if (options.columns.empty()) options.columns = default_columns(*this);
}

const Dataset& WeighRequest::needed_target() const {
  require(target.has_value(), "this needs a `target`, with the rows to resemble");
  return *target;
}

const Column& WeighRequest::column(const std::string& name) const {
  return column_of(source, "source", name);
}

Words WeighRequest::left_out() const {
  Words names = exact_names(*this, options.leave_out);
  if (!options.base_column.empty()) names.push_back(column(options.base_column).name);
  if (!options.target_column.empty()) {
    const std::string& name = target->table().at(options.target_column).name;
    if (ColumnIndex(source.table()).namesake(name) != nullptr) names.push_back(name);
  }
  return names;
}

bool WeighRequest::is_rated() const { return team_of(context).any(!source.log().values.empty()); }

Coordinates WeighRequest::coordinates() const {
  const Dataset& like = needed_target();
  const auto binning = step_options<CoordinateOptions>(options);
  return on_logs
             ? rating_coordinates(context, source.log(), like.log(), options.coordinates, binning)
             : table_coordinates(context, source.table(), like.table(), options.columns, binning);
}

MatchOptions WeighRequest::match_options() const {
  auto step = step_options<MatchOptions>(options);
  step.ratio_total = population;
  return step;
}

RatioOptions WeighRequest::ratio_options() const {
  require(options.lambda.size() <= 1, "{} takes one value of `lambda`", name_of(options.method));
  auto step = step_options<RatioOptions>(options);
  if (step.method != RatioMethod::kmm || options.population) step.max_weight.reset();
  return step;
}

}  // namespace tare::detail
