#include <cmath>

#include "tare/shares.hpp"

#include "command.hpp"
#include "estimate_flags.hpp"
#include "verdict_report.hpp"

namespace tare::cli {
namespace {

// What is left of a distance that is 0 is rounding, and would only clutter a table.
double rounded(double distance) { return std::round(distance * 1e7) / 1e7 + 0.0; }

Report balance_rows(const Weighed& weighed, bool to_margins) {
  Report rows = Report::array();
  for (const ColumnBalance& column : weighed.diagnostics.balance) {
    rows.push_back({{"column", column.name},
                    {"measure", column.ordered ? "KS" : "total variation"},
                    {"before", rounded(column.distance_before)},
                    {"after", rounded(column.distance_after)},
                    {"smd_before", rounded(column.smd_before)},
                    {"smd_after", rounded(column.smd_after)},
                    {"unreachable", rounded(column.unreachable)}});
  }
  if (!to_margins || !weighed.matching || weighed.adjusted) return rows;
  for (const Mismatch& mean : weighed.matching->balance) {
    if (!mean.source_shares.empty()) continue;
    rows.push_back({{"column", mean.name},
                    {"measure", "mean"},
                    {"before", rounded(mean.before)},
                    {"after", rounded(mean.after)},
                    {"unreachable", mean.unreachable}});
  }
  return rows;
}

Report method_report(const Weighed& weighed, bool json) {
  Report report = Report::object();
  if (weighed.method != tare::Method::automatic) report["method"] = name_of(weighed.method);
  if (weighed.matching) report["solver"] = name_of(weighed.matching->solver);
  if (weighed.matching && !weighed.matching->pooled.empty()) {
    report["pooled"] = weighed.matching->pooled;
  }
  if (weighed.recency) report["half_life"] = weighed.recency->half_life;
  if (const auto& ratio = weighed.ratio) {
    if (ratio->sigma > 0) report["sigma"] = ratio->sigma;
    if (ratio->lambda > 0) report["lambda"] = ratio->lambda;
    if (ratio->objective != 0) report["objective"] = ratio->objective;
  }
  if (weighed.matching || weighed.passes > 0) {
    report.update({{"passes", weighed.passes}, {"residual", weighed.residual}});
  }
  if (weighed.adaptation) {
    report["learner"] = name_of(weighed.learner);
    report.update(adaptation_report(*weighed.adaptation, weighed.learner == LearnerKind::mf, json));
  }
  return report;
}

class Weigh final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.input("SOURCE", source_path_, "The rows to weigh: a table or a rating log");
    flags.input("TARGET", target_path_, "The rows that they should resemble", Need::optional);
    files_.declare_margins(flags);
    flags.output("-o,--output", output_, "Where to write one weight for each row of SOURCE");
    flags.output("--plot", plot_path_, "Draw the balance, the histograms and the weights as SVG",
                 Need::optional);
    flags.output("--save", save_path_, "Also write a model that can weigh new rows",
                 Need::optional);
    flags.input("--load", load_path_, "Weigh SOURCE by a saved model", Need::optional);
    flags.input("--history", history_path_, "With --load, the rating log that it was fitted on",
                Need::optional);
    flags.stands_for("history", "--history");
    flags.stands_for("for_new_rows", "--save");
    declare_estimates(flags, options_, {{"treatment", ""}, {"treated", ""}, {"effect", ""}});
    files_.declare(flags, options_.weighing, {});
  }

  bool distributed() const override { return true; }

  Report run(Job& job) override {
    if (options_.outcomes.empty()) {
      job.refuse({"--by", "--confidence", "--cluster", "--strata", "--fpc", "--target-kind",
                  "--replicates", "--replicate-count"},
                 "needs --outcome");
    }
    const Weighed weighed = load_path_.empty() ? fit(job) : apply_saved(job);
    if (!options_.outcomes.empty() && !estimates_) {
      estimates_ = estimate(job.context(), *files_.source, weighed, options_);
    }
    for (const std::string& note : estimates_ ? estimates_->notes : weighed.notes) job.note(note);
    job.warn(estimates_ ? estimates_->warnings : weighed.warnings);
    if ((estimates_ ? estimates_->status : weighed.status) != Status::converged)
      job.status = unsolved;
    files_.write(job, output_, weighed.sides.value_or(LogWeights{weighed.weights}),
                 weighed.sides.has_value());
    if (job.leads() && !plot_path_.empty()) {
      write_diagnostics_svg(plot_path_, weighed.diagnostics, title(weighed));
    }
    if (job.leads() && !save_path_.empty()) weighed.model.value().save(save_path_);
    return report(job, weighed);
  }

 private:
  Weighed fit(Job& job) {
    job.refuse({"--history"}, "applies to --load only");
    options_.weighing.for_new_rows = !save_path_.empty();
    files_.open(job, source_path_, target_path_, {options_.cluster});
    Context& context = job.context();
    const Dataset& source = *files_.source;
    const bool log = !files_.margins && options_.weighing.columns.empty() && source.is_log();
    if (options_.outcomes.empty() || log || (!files_.target && !files_.margins)) {
      return files_.toward([&](const auto&... target) {
        return weigh(context, source, target..., options_.weighing);
      });
    }
    estimates_ = files_.toward(
        [&](const auto&... target) { return estimate(context, source, target..., options_); });
    return estimates_->weighed.value();
  }

  Weighed apply_saved(Job& job) {
    job.refuse({"TARGET", "--margins", "--save"}, "does not apply to --load");
    const WeightingModel model = WeightingModel::load(load_path_);
    files_.open(job, source_path_, history_path_, model.categorical_columns());
    return files_.target
               ? model.apply(job.context(), *files_.target, *files_.source, options_.weighing)
               : model.apply(job.context(), *files_.source, options_.weighing);
  }

  std::string title(const Weighed& weighed) const {
    const auto name = [](const std::filesystem::path& path) { return path.filename().string(); };
    if (!load_path_.empty()) return name(source_path_) + " weighted by " + name(load_path_);
    return fmt::format("{} weighted{}{} ({})", name(source_path_),
                       target_path_.empty() ? "" : " to ", name(target_path_),
                       name_of(weighed.method));
  }

  Report report(Job& job, const Weighed& weighed) const {
    Report report{{"status", name_of(weighed.status)},
                  {"rows", locate_share(job.context(), weighed.weights.size()).total},
                  {"effective_size", weighed.effective_size},
                  {"max_weight", shortest(static_cast<float>(weighed.max_weight))}};
    report.update(method_report(weighed, job.json()));
    report["output"] = output_;
    for (const auto& [level, weight] : weighed.diagnostics.weights.quantiles) {
      report["quantiles"][fmt::format("{:g}%", 100 * level)] = shortest(static_cast<float>(weight));
    }
    if (estimates_) report.update(estimates_report(*estimates_, options_, job.json()));
    if (estimates_ && job.json()) report["outcome"] = report["estimates"].front();
    if (const Report rows = balance_rows(weighed, files_.margins.has_value()); !rows.empty())
      report["balance"] = rows;
    return report;
  }

  std::string source_path_;
  std::string target_path_;
  std::string output_;
  std::string plot_path_;
  std::string save_path_;
  std::string load_path_;
  std::string history_path_;
  EstimateOptions options_{.replicate_weights = false};
  std::optional<Estimates> estimates_;
  WeighFlags files_;
};

}  // namespace

CommandEntry weigh_command() {
  return {"weigh", "Weigh rows so that they resemble a target sample or given margins",
          "tare weigh survey.csv census.csv --columns age,region --max-weight 5 -o weights.csv",
          std::make_shared<Weigh>()};
}

}  // namespace tare::cli
