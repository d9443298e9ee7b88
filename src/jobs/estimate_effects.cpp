// A treatment's effect is the difference of its arms' means, once both resemble one population.

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "core/checks.hpp"
#include "data/columns.hpp"
#include "jobs/estimate_request.hpp"
#include "jobs/weigh_request.hpp"
#include "weighting/survey/figures.hpp"

namespace tare::detail {
namespace {

using ArmNumbers = std::vector<std::uint8_t>;

bool means_treated(std::string level) {
  for (char& letter : level)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::ranges::count(Words{"1", "t", "true", "y", "yes", "treat", "treated", "treatment"},
                            level) > 0;
}

// 0 for a control and 1 for the treated.
ArmNumbers arms_of_rows(const EstimateRequest& request) {
  const Column& column = request.table.at(request.options.treatment);
  const std::string& wanted = request.options.treated;
  const auto [names, codes] = ranked_levels(request.design.team, column);
  require(names.size() == 2, "a `treatment` has two levels, and '{}' has {}", column.name,
          names.size());
  const auto is_treated = [&](const std::string& level) {
    return wanted.empty() ? means_treated(level) : plain_level(level) == plain_level(wanted);
  };
  const bool by_size = wanted.empty() && column.type == ColumnType::number;
  require(by_size || std::ranges::count_if(names, is_treated) == 1,
          "the levels of '{}' are '{}' and '{}'; name one of them as `treated`", column.name,
          names[0], names[1]);
  const int treated = by_size || is_treated(names[1]) ? 1 : 0;
  ArmNumbers arms(codes.size());
  for (std::size_t i = 0; i < arms.size(); ++i) {
    arms[i] = codes[i] == kUnknown ? kNoArm : codes[i] == treated ? 1 : 0;
  }
  return arms;
}

// The rows of the arms from `first` to `last`, with the columns to weigh by.
struct ArmRows {
  ArmRows(const EstimateRequest& request, const ArmNumbers& arms, int first, int last) {
    const auto pick = [&]<class T>(const std::vector<T>& cells) {
      std::vector<T> picked;
      for (std::size_t i = 0; i < cells.size(); ++i) {
        if (arms[i] >= first && arms[i] <= last) picked.push_back(cells[i]);
      }
      return picked;
    };
    for (const Column& column : request.table.columns) {
      table.columns.push_back(
          {column.name, column.type, pick(column.numbers), pick(column.codes), column.levels});
    }
    base = pick(request.base);
    require(request.design.team.sum(std::accumulate(base.begin(), base.end(), 0.0)) > 0,
            "there are no {} rows", first == 0 ? "control" : "treated");
  }

  Table table;
  std::vector<float> base;
};

Estimates effects_among(const EstimateRequest& request, const ArmNumbers& arms) {
  const bool on_treated = request.options.effect == Estimand::att;
  const ArmRows controls(request, arms, 0, 0);
  const ArmRows treated(request, arms, 1, 1);
  const ArmRows population = on_treated ? treated : ArmRows(request, arms, 0, 1);
  const auto weigh_arm = [&](const ArmRows& arm) {
    WeighOptions options = request.options.weighing;
    if (request.has_base) {
      options.base_weights = arm.base;
      options.target_weights = population.base;
    }
    return weigh(request.context, arm.table, population.table, options);
  };
  std::optional<Weighed> of_controls = weigh_arm(controls);
  std::optional<Weighed> of_treated;
  if (!on_treated) of_treated = weigh_arm(treated);
  Estimates result =
      request.figures({request.context,
                       request.table,
                       request.base,
                       arms,
                       {calibration_of(*of_controls),
                        of_treated ? calibration_of(*of_treated) : ArmWeighting{treated.base}},
                       on_treated ? 1 : 0});
  add_remarks(*of_controls, result);
  if (of_treated) add_remarks(*of_treated, result);
  result.weighed = std::move(of_controls);
  result.treated_weighed = std::move(of_treated);
  return result;
}

// Weights that balance all rows need not balance a group, so each group gets its own.
void add_group(const EstimateRequest& request, const ArmNumbers& arms, const std::string& group,
               Estimates& result) {
  const auto warn = [&](std::string_view what) {
    result.warnings.push_back(fmt::format("in the group '{}': {}", group, what));
  };
  try {
    Estimates own = request.design.team.together([&] { return effects_among(request, arms); });
    for (Effect& effect : own.effects) {
      effect.group = group;
      result.effects.push_back(std::move(effect));
    }
    for (const std::string& warning : own.warnings) {
      if (std::ranges::count(result.warnings, warning) == 0) warn(warning);
    }
    if (own.status != Status::converged) result.status = own.status;
  } catch (const Infeasible& error) {
    warn(fmt::format("no effect is estimated, as {}", error.what()));
  } catch (const InvalidInput& error) {
    warn(fmt::format("no effect is estimated, as {}", error.what()));
  }
}

}  // namespace

Estimates estimate_effects(EstimateRequest request) {
  EstimateOptions& options = request.options;
  const Team& team = request.design.team;
  GivenSettings(options.weighing)
      .refuse({"population", "target_column"}, "does not apply to a `treatment`");
  // Row ids show in the whole table, and not in its arms.
  WeighRequest whole(request.context, request.table, request.table, options.weighing);
  whole.open(/*needs_logs=*/false);
  options.weighing.columns = whole.options.columns;
  request.notes.insert(request.notes.end(), whole.notes.begin(), whole.notes.end());
  const RankedLevels groups = groups_by(team, request.table, std::exchange(options.by, ""));

  const ArmNumbers arms = arms_of_rows(request);
  Estimates result = effects_among(request, arms);
  if (const Index unknown = team.sum<Index>(std::ranges::count(arms, kNoArm)); unknown > 0) {
    result.warnings.push_back(
        fmt::format("{} rows have no '{}', and get no weight", unknown, options.treatment));
  }
  options.replicate_weights = false;
  for (int group = 0; group < std::ssize(groups.names); ++group) {
    ArmNumbers own = arms;
    for (std::size_t i = 0; i < own.size(); ++i)
      own[i] = groups.codes[i] == group ? own[i] : kNoArm;
    add_group(request, own, groups.names[group], result);
  }
  return result;
}

}  // namespace tare::detail
