// The commands that weigh a sample.

#include <cmath>

#include "tare/shares.hpp"

#include "commands.hpp"
#include "flag_groups.hpp"
#include "results.hpp"

namespace tare::cli {
namespace {

// What is left of a distance that is 0 is rounding, and would only clutter a table.
double rounded(double distance) { return std::round(distance * 1e7) / 1e7 + 0.0; }

Report balance_rows(const Weighed& weighed) {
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
  for (const Mismatch& mean : weighed.mean_balance) {
    rows.push_back({{"column", mean.name},
                    {"measure", "mean"},
                    {"before", rounded(mean.before)},
                    {"after", rounded(mean.after)},
                    {"unreachable", mean.unreachable}});
  }
  return rows;
}

Report weighed_report(Job& job, const Weighed& weighed, const std::string& output) {
  Report report{{"status", name_of(weighed.status)},
                {"rows", locate_share(job.context(), weighed.weights.size()).total},
                {"effective_size", weighed.effective_size},
                {"max_weight", shortest(static_cast<float>(weighed.max_weight))}};
  if (weighed.method != Method::automatic) report["method"] = name_of(weighed.method);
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
    report.update(
        adaptation_report(*weighed.adaptation, weighed.learner == LearnerKind::mf, job.json()));
  }
  report["output"] = output;
  for (const auto& [level, weight] : weighed.diagnostics.weights.quantiles) {
    report["quantiles"][fmt::format("{:g}%", 100 * level)] = shortest(static_cast<float>(weight));
  }
  return report;
}

// Has figures only if `options` name outcomes. A `saved` model's history stands as the target.
Estimates weigh_files(Context& context, const WeighFiles& files,
                      const std::optional<WeightingModel>& saved, const EstimateOptions& options) {
  const WeighOptions& weighing = options.weighing;
  const Dataset& source = files.source;
  const bool has_outcomes = !options.outcomes.empty();
  // The variance can allow only for the calibration of a table that the estimate itself makes.
  if (has_outcomes && !saved &&
      (files.margins || (files.target && (!weighing.columns.empty() || !source.is_log())))) {
    return files.toward(
        [&](const auto&... aim) { return estimate(context, source, aim..., options); });
  }
  const auto weigh_to = [&](const auto&... aim) {
    return weigh(context, source, aim..., weighing);
  };
  const Weighed weighed = !saved         ? files.toward(weigh_to)
                          : files.target ? saved->apply(context, *files.target, source, weighing)
                                         : saved->apply(context, source, weighing);
  if (has_outcomes) return estimate(context, source, weighed, options);
  return {.weighed = weighed,
          .status = weighed.status,
          .notes = weighed.notes,
          .warnings = weighed.warnings};
}

std::string plot_title(const std::string& source, const std::string& target,
                       const std::string& model, Method method) {
  const auto name = [](const std::filesystem::path& path) { return path.filename().string(); };
  if (!model.empty()) return name(source) + " weighted by " + name(model);
  return fmt::format("{} weighted{}{} ({})", name(source), target.empty() ? "" : " to ",
                     name(target), name_of(method));
}

}  // namespace

void weigh_command(Job& job) {
  const auto& source = job.input("SOURCE", "The rows to weigh: a table or a rating log");
  const auto& target = job.input("TARGET", "The rows that they should resemble", Need::optional);
  const auto& margins = declare_margins(job);
  const auto& output = job.main_output("Where to write one weight for each row of SOURCE");
  const auto& plot =
      job.output("--plot", "Draw the balance, the histograms and the weights as SVG");
  const auto& save = job.output("--save", "Also write a model that can weigh new rows");
  const auto& load = job.input("--load", "Weigh SOURCE by a saved model");
  const auto& history = job.input("--history", "With --load, the rating log that it was fitted on");
  job.stands_for("for_new_rows", "--save");
  EstimateOptions options{.replicate_weights = false};
  job.needs(declare_estimates(job, options, {{"treatment", ""}, {"treated", ""}, {"effect", ""}}),
            "--outcome");
  const auto open = declare_weighing(job, options.weighing);
  job.run(Runs::distributed, [&] {
    std::optional<WeightingModel> saved;
    if (load.empty()) {
      job.refuse({"--history"}, "applies to --load only");
    } else {
      job.refuse({"TARGET", "--margins", "--save"}, "does not apply to --load");
      saved = WeightingModel::load(load);
    }
    options.weighing.for_new_rows = !save.empty();
    const WeighFiles files = saved ? open(source, history, "", saved->categorical_columns())
                                   : open(source, target, margins, {options.cluster});
    const Estimates found = weigh_files(job.context(), files, saved, options);
    const Weighed& weighed = found.weighed.value();
    job.note(found.notes);
    job.warn(found.warnings);
    if (found.status != Status::converged) job.status = unsolved;
    files.write(job, output, weighed.sides.value_or(LogWeights{weighed.weights}),
                weighed.sides.has_value());
    if (job.leads() && !plot.empty()) {
      write_diagnostics_svg(plot, weighed.diagnostics,
                            plot_title(source, target, load, weighed.method));
    }
    if (job.leads() && !save.empty()) weighed.model.value().save(save);

    Report report = weighed_report(job, weighed, output);
    if (!options.outcomes.empty()) {
      report.update(estimates_report(found, options, job.json()));
      if (job.json()) report["outcome"] = report["estimates"].front();
    }
    if (const Report rows = balance_rows(weighed); !rows.empty()) report["balance"] = rows;
    return report;
  });
}

void estimate_command(Job& job) {
  const auto& sample = job.input("SAMPLE", "The table to estimate from");
  const auto& target = job.input("TARGET", "The rows that it should resemble", Need::optional);
  const auto& margins = declare_margins(job);
  const auto& output = job.output("-o,--output", "Write the weights, and each replicate's");
  const auto& scales = job.output("--scales", "Write the replicates' scale and rscales, for R");
  job.needs({"--scales"}, "--replicates");
  EstimateOptions options;
  declare_estimates(job, options);
  const auto open =
      declare_weighing(job, options.weighing, {{"raw", ""}, {"adapt", ""}, {"learner", ""}});
  job.run(Runs::distributed, [&] {
    options.replicate_weights = !output.empty();
    const WeighFiles files = open(sample, target, margins, {options.cluster});
    const Estimates found = files.toward(
        [&](const auto&... aim) { return estimate(job.context(), files.source, aim..., options); });
    job.note(found.notes);
    job.warn(found.warnings);
    if (found.status != Status::converged) job.status = unsolved;
    if (!output.empty()) write_replicates(job.context(), output, found, files.ids);
    if (!scales.empty()) write_replicate_scales(scales, found.replicates.value());

    Report report{{"status", name_of(found.status)}, {"rows", found.rows}};
    if (const auto& weighed = found.weighed) {
      report.update(
          {{"method", name_of(weighed->method)}, {"effective_size", weighed->effective_size}});
    }
    if (const auto& treated = found.treated_weighed)
      report["treated_effective_size"] = treated->effective_size;
    report.update(estimates_report(found, options, job.json()));
    return report;
  });
}

}  // namespace tare::cli
