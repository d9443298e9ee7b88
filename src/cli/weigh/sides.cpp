#include "weigh/sides.hpp"

#include "tare/diagnostics.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"

#include "verdict_report.hpp"

namespace tare::cli {
namespace {

template <class Options>
Adaptation choose_for(const WeighRequest& request, std::optional<Serve> serve) {
  Samples& samples = request.samples;
  Options options{.weights = samples.base_weights, .seed = request.job.seed(), .adapt = serve};
  if (samples.has_target()) options.target = samples.target().log();
  return choose_weighting(request.job.context(), samples.source().log(), options);
}

}  // namespace

Weighed weigh_by_rule(const WeighRequest& request, const std::optional<LogWeighting>& rule,
                      std::optional<Serve> serve, bool positive_only) {
  Samples& samples = request.samples;
  Context& context = request.job.context();
  Weighed weighed;
  LogWeighting used = rule.value_or(LogWeighting());
  if (!rule) {
    const bool rated = !positive_only;
    const Adaptation choice =
        rated ? choose_for<MfOptions>(request, serve) : choose_for<PuOptions>(request, serve);
    request.job.warn(choice.warnings);
    used = choice.weighting;
    weighed.details = {{"learner", rated ? "mf" : "pu"}};
    weighed.details.update(adaptation_report(choice, rated, request.job.json()));
  }
  const LogWeighting by_value{.value_weights = used.value_weights, .value_edges = used.value_edges};
  weighed.weighting = adjust_weights(
      context,
      log_weights(context, samples.source().log(), by_value, {.base_weights = samples.base_weights})
          .weights,
      {});
  weighed.sides = {used.users, used.items};
  if (used.users.any() || used.items.any()) {
    request.job.note("The effective size and the balance are those of the column 'weight' alone");
  }
  if (samples.has_target()) weighed.coordinates = log_coordinates(request);
  return weighed;
}

void write_with_sides(Job& job, Samples& samples, const std::string& path, View<float> weights,
                      const LogWeighting& rule, bool positive_only) {
  samples.write_weights(
      path, log_weights(job.context(), samples.source().log(), rule, {weights, positive_only}));
}

}  // namespace tare::cli
