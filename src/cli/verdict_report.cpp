#include "verdict_report.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "rule_flags.hpp"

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

std::string as_flags(const CandidateLabel& label, const std::string& names_flag) {
  // A rule's own flags say all that there is to say.
  const bool is_rule = label.method == "decay";
  std::string flags = is_rule ? "" : "--method " + label.method;
  if (!label.coordinates.empty() && !is_rule) {
    flags += fmt::format(" {} {}", names_flag,
                         shell_word(fmt::format("{}", fmt::join(label.coordinates, ","))));
  }
  for (const auto& [name, values] : label.settings) {
    flags += fmt::format(" --{} {}", Flags::words_of(name), fmt::join(values, ","));
  }
  return is_rule ? flags.substr(1) : flags;
}

}  // namespace tare::cli
