#include "results.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace tare::cli {
namespace {

std::string change_in_words(double gain, double standard_error) {
  return fmt::format("{} the error by {:.0f} +/- {:.0f} basis points",
                     gain > 0 ? "lowers" : "raises", std::abs(gain), standard_error);
}

Report finding_report(Finding finding, double gain, double standard_error,
                      const std::string& summary) {
  return {{"gain", gain},
          {"standard_error", standard_error},
          {"verdict", name_of(finding)},
          {"summary", summary}};
}

std::string shell_word(const std::string& text) {
  const bool plain = std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == ',' || c == '_' || c == '-' || c == '.';
  });
  if (plain) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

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

// What was set from the data, as flags to give next time. With `json`, the trials of tuning too.
void add_choices(Report& report, const FitSummary& fit, const Fields& used, bool json) {
  const Tuning& tuning = fit.tuning;
  if (!fit.chosen.empty()) {
    report[tuning.names.empty() ? "chosen" : "tuned"] = as_flags(used, fit.chosen);
  }
  if (tuning.names.empty()) return;
  report["held_out_error"] = {{"defaults", tuning.trials.front().error},
                              {"tuned", tuning.best.error}};
  if (!json) return;
  for (const Trial& trial : tuning.trials) {
    Report& row = report["trials"].emplace_back();
    for (std::size_t i = 0; i < tuning.names.size(); ++i)
      row[words_of(tuning.names[i], '_')] = shortest(trial.values[i]);
    row["error"] = trial.error;
    row["dropped"] = trial.dropped;
  }
}

void add_target(Report& report, const FitSummary& fit) {
  if (fit.matching) {
    report["weighting"] = "soft matching";
    report.update(matching_report(*fit.matching));
  } else if (const auto& verdict = fit.verdict) {
    const bool weighted = !verdict->weights.empty();
    report["weighting"] =
        weighted ? as_flags(verdict->candidates.front().label, "--coordinates") : "unweighted";
    report.update(
        choice_report(verdict->finding, verdict->gain, verdict->standard_error, weighted));
  }
}

}  // namespace

Report verdict_report(const Verdict& verdict) {
  const std::string summary = fmt::format(
      "{} {}{}",
      verdict.candidates.size() == 1 ? "Weighting"
                                     : "On rows that did not pick it, the best weighting",
      change_in_words(verdict.gain, verdict.standard_error),
      verdict.finding == Finding::helps   ? ": use it."
      : verdict.finding == Finding::hurts ? ": train without it."
                                          : ", which is not enough to decide by.");
  return finding_report(verdict.finding, verdict.gain, verdict.standard_error, summary);
}

Report choice_report(Finding finding, double gain, double standard_error, bool weighted) {
  const std::string change = change_in_words(gain, standard_error);
  std::string summary = "No weighting helps, so none is used.";
  if (weighted) {
    summary = fmt::format(
        "On rows that did not pick it, the weighting {}{}.", change,
        finding == Finding::helps ? "" : ": too little to be sure, but it scored best and is used");
  } else if (standard_error > 0) {
    summary += fmt::format(" The best {}.", change);
  }
  return finding_report(finding, gain, standard_error, summary);
}

Report adaptation_report(const Adaptation& choice, bool rated, bool json) {
  Report report{{"weighting", as_flags(choice.weighting)}};
  if (choice.scored_rows > 0) {
    report["chosen_on"] = {{"rows", choice.scored_rows},
                           {"from", choice.held_out ? name_of(*choice.held_out) : "target"},
                           {"measure", rated ? "RMSE" : "1 - NDCG at 20"},
                           {"unweighted", choice.unweighted_error}};
    if (choice.weighting.any()) report["chosen_on"]["weighted"] = choice.candidates.front().error;
  }
  report.update(
      choice_report(choice.finding, choice.gain, choice.standard_error, choice.weighting.any()));
  if (!json) return report;
  report["candidates"] = Report::array();
  for (const TriedWeighting& tried : choice.candidates) {
    report["candidates"].push_back({{"weighting", as_flags(tried.weighting)},
                                    {"error", tried.error},
                                    {"gain", tried.gain},
                                    {"standard_error", tried.standard_error}});
  }
  return report;
}

Report matching_report(const Matching& matching) {
  Report rows = Report::array();
  for (const Mismatch& mismatch : matching.balance) {
    rows.push_back({{"column", mismatch.name},
                    {"measure", "total variation"},
                    {"before", mismatch.before},
                    {"after", mismatch.after},
                    {"unreachable", mismatch.unreachable}});
  }
  return {{"effective_size", matching.effective_size}, {"balance", rows}};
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

Report fit_report(const Model& model, const FitSummary& fit, const Fields& used,
                  const Words& changed, bool json) {
  Report report = Report::object();
  add_target(report, fit);
  // People see the settings that are not at their defaults.
  Fields shown;
  for (const std::string& name : fit.settings) {
    Field field = find_field(used, name);
    if (name == "solver") report["solver"] = field.text();
    const bool told_elsewhere =
        name == "solver" || name == "iterations" || name == "tune" || name.starts_with("training.");
    const bool notable =
        std::ranges::count(fit.chosen, name) == 0 &&
        (name == "rank" || name == "seed" || std::ranges::count(changed, name) > 0);
    field.name = words_of(name, '_');
    if (json || (notable && !told_elsewhere)) shown.push_back(field);
  }
  report["iterations"] = fit.iterations;
  if (fit.resumed_iterations > 0) report["resumed_after"] = fit.resumed_iterations;
  report["objective"] = fit.objective;
  if (fit.validation_error) report["validation_error"] = *fit.validation_error;
  report["options"] = report_of(shown);
  add_choices(report, fit, used, json);
  const auto* factors = std::get_if<FactorModel>(&model.held());
  if (factors == nullptr) return report;
  if (fit.adaptation) {
    report.update(adaptation_report(*fit.adaptation, factors->predicts_ratings(), json));
  } else if (factors->weighting().any()) {
    report["weighting"] = as_flags(factors->weighting());
  }
  return report;
}

std::string as_flags(const Fields& table, const Words& names) {
  std::string flags;
  for (const std::string& name : names) {
    flags += fmt::format(" --{} {}", words_of(name), find_field(table, name).text());
  }
  return flags.erase(0, 1);
}

std::string as_flags(LogWeighting rule) {
  Words names;
  if (rule.users.any()) names.insert(names.end(), {"users.half_life", "users.floor"});
  if (rule.items.any()) names.insert(names.end(), {"items.half_life", "items.floor"});
  if (!rule.value_weights.empty()) names.emplace_back("value_weights");
  if (!rule.value_edges.empty()) names.emplace_back("value_edges");
  return names.empty() ? "unweighted" : as_flags(fields(rule), names);
}

std::string as_flags(const CandidateLabel& label, const std::string& names_flag) {
  // A rule's own flags say all that there is to say.
  const bool is_rule = label.method == "decay";
  std::string flags = is_rule ? "" : "--method " + label.method;
  if (!label.coordinates.empty() && !is_rule) {
    flags += fmt::format(" {} {}", names_flag,
                         shell_word(fmt::format("{}", fmt::join(label.coordinates, ","))));
  }
  for (const auto& [name, values] : label.settings) {
    flags += fmt::format(" --{} {}", words_of(name), fmt::join(values, ","));
  }
  return is_rule ? flags.substr(1) : flags;
}

}  // namespace tare::cli
