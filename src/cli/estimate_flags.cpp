#include "estimate_flags.hpp"

#include <algorithm>
#include <cmath>

namespace tare::cli {
namespace {

Report figure_keys(const Estimate& one, bool json, bool weighed) {
  Report row{{"mean", one.mean},
             {"standard_error", one.standard_error},
             {"lower", one.lower},
             {"upper", one.upper}};
  if (json || weighed) row["mean_before"] = one.mean_before;
  row.update({{"total", one.total}, {"total_standard_error", one.total_standard_error}});
  if (json) row.update({{"total_lower", one.total_lower}, {"total_upper", one.total_upper}});
  return row;
}

Report figure_keys(const Effect& one, bool /*json*/, bool /*weighed*/) {
  return {{"effect", one.effect},
          {"standard_error", one.standard_error},
          {"lower", one.lower},
          {"upper", one.upper},
          {"treated_mean", one.treated_mean},
          {"control_mean", one.control_mean},
          {"effect_before", one.effect_before}};
}

template <class Figure>
Report figure_rows(const std::vector<Figure>& figures, bool json, bool weighed) {
  Report rows = Report::array();
  for (const Figure& figure : figures) rows.push_back({{"column", figure.column}});
  for (const auto& [key, member] :
       {std::pair{"level", &Quantity::level}, {"group", &Quantity::group}}) {
    const auto has = [at = member](const Quantity& one) { return (one.*at).has_value(); };
    if (std::ranges::none_of(figures, has)) continue;
    for (std::size_t i = 0; i < figures.size(); ++i) {
      rows[i][key] = has(figures[i]) ? Report((figures[i].*member).value_or("")) : Report();
    }
  }
  for (std::size_t i = 0; i < figures.size(); ++i) {
    rows[i].update(figure_keys(figures[i], json, weighed));
    for (Report& cell : rows[i]) {
      if (cell.is_number_float() && std::isnan(cell.get<double>())) cell = nullptr;
    }
    if (!json) continue;
    rows[i].update(
        {{"rows", figures[i].rows}, {"degrees_of_freedom", figures[i].degrees_of_freedom}});
  }
  return rows;
}

}  // namespace

void declare_estimates(Flags& flags, EstimateOptions& options,
                       std::map<std::string, std::string> renamed) {
  renamed.insert({{"outcomes", "--outcome"}, {"replicate_weights", ""}});
  Fields own = fields(options);
  std::erase_if(own, [](const Field& field) { return field.name.starts_with("weighing."); });
  flags.heading("Estimates");
  flags.add(own, renamed);
}

Report estimates_report(const Estimates& found, const EstimateOptions& options, bool json) {
  Report report{{"clusters", found.clusters},
                {"strata", found.strata},
                {"population", found.population},
                {"variance", options.replicates ? name_of(*options.replicates) : "linearised"},
                {"confidence", options.confidence}};
  if (const auto& replicates = found.replicates) {
    report["replicates"] = replicates->rscales.size();
    if (json) report.update({{"scale", replicates->scale}, {"rscales", replicates->rscales}});
  }
  if (!found.effects.empty()) {
    const Effect& first = found.effects.front();
    report["estimand"] = name_of(options.effect);
    if (json) report.update({{"effect", first.effect}, {"standard_error", first.standard_error}});
  }
  report["estimates"] = found.effects.empty()
                            ? figure_rows(found.estimates, json, found.weighed.has_value())
                            : figure_rows(found.effects, json, true);
  return report;
}

}  // namespace tare::cli
