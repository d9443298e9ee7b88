#include <algorithm>

#include "tare/candidates.hpp"
#include "tare/diagnostics.hpp"

#include "command.hpp"
#include "learner_flags.hpp"
#include "matching_flags.hpp"
#include "ratio_flags.hpp"
#include "verdict_report.hpp"
#include "weigh/sides.hpp"

namespace tare::cli {
namespace {

constexpr const char* kMatchPrefix = "match-";

template <class Enum>
std::optional<Enum> named(const Names<Enum>& names, const std::string& name) {
  const auto found = std::ranges::find(names, name, &Names<Enum>::value_type::first);
  return found == names.end() ? std::nullopt : std::optional(found->second);
}

class Validate final : public Command {
 public:
  void declare(Flags& flags) override {
    Names<std::string> methods;
    for (const auto& [name, method] : match_method_names()) methods.emplace_back(name, name);
    methods.emplace_back("recency", "recency");
    for (const auto& [name, method] : ratio_method_names()) methods.emplace_back(name, name);

    flags.input("TRAIN", train_path_, "The rows to weigh and train on: a rating log or a table");
    flags.input("TARGET", target_path_, "A sample of the rows that the model will serve");
    flags.output("-o,--output", output_,
                 "Write the weights to use: the best, or ones if none gains", Need::optional);
    flags.output("--plot", plot_path_, "Draw each candidate's gain as SVG", Need::optional);
    flags.choice("--method", method_, methods, "The weighting to try");
    flags.flag("--means", means_, "Match the columns' means in place of their histograms");
    flags.option("--strengths", matching_search_.strengths,
                 "The lambdas that soft matching tries; inf is hard");
    flags.option("--powers,--flatten", ratio_search_.powers,
                 "The powers that a ratio is flattened by");
    flags.option("--half-life", recency_.half_life, "The one half-life to try, in days");
    flags.option("--repeats", options_.repeats, "Seeds to train with, if the learner has one");
    flags.option("--folds", options_.folds, "Folds of a table, if the target has no labels");
    flags.flag("--ignore-target-labels", options_.ignore_target_labels,
               "Score held-out rows of TRAIN even so");
    learner_.declare(flags);
    samples_.declare(flags);
    matching_.declare(flags, kMatchPrefix);
    matching_.declare_limits(flags);
    rule_.declare(flags);
    ratio_.declare(flags);
    inputs_.declare(flags);
  }

  Report run(Job& job) override {
    refuse_idle_flags(job);
    samples_.outcome_column = learner_.label;
    samples_.open(job, inputs_, train_path_, target_path_);
    const Learner learner = learner_.learner(job, inputs_, samples_);
    on_logs_ =
        samples_.are_logs(job) || (learner_.trains_on_logs() && samples_.named_columns().empty());
    const Coordinates shift = coordinates(job);
    matching_.options.base_weights = options_.base_weights = recency_.base_weights =
        samples_.base_weights;
    options_.target_weights = samples_.target_weights;
    options_.seed = job.seed();

    const Candidates tried = candidates(job, shift, learner);
    const Verdict verdict = validate(job.context(), shift, learner, tried, options_);
    job.warn(verdict.warnings);
    if (verdict.scored_target && !tried.list.front().weigh_toward && weighs_by_label(shift)) {
      job.warn("the weights see the target's labels that score them, so the gain is too high");
    }
    if (!output_.empty()) write_weights(job, verdict, learner, shift.front().source_bins().size());
    if (!plot_path_.empty()) {
      const std::string name = std::filesystem::path(train_path_).filename().string();
      plot_candidates(plot_path_, verdict,
                      fmt::format("Weightings of {}, for {}", name, learner_.name()));
    }
    return report_of(verdict);
  }

 private:
  void refuse_idle_flags(const Job& job) const {
    const std::string reason = "does not apply to --method " + method_;
    const bool is_ratio = named(ratio_method_names(), method_).has_value();
    if (method_ != "soft") job.refuse({"--strengths"}, reason);
    if (method_ != "soft" && method_ != "recency") job.refuse({"--half-life"}, reason);
    if (method_ != "soft" && !is_ratio) job.refuse({"--lambda"}, reason);
    if (!named(match_method_names(), method_)) job.refuse({"--means"}, reason);
    if (means_) job.refuse({"--strengths", "--half-life"}, "does not apply to --means");
    if (!is_ratio) job.refuse({"--powers"}, reason);
    if (!is_ratio) job.refuse(RatioFlags::names(), reason);
    if (job.given("--strengths") && job.given("--lambda")) {
      throw InvalidInput("give --strengths to search, or --lambda to fix one matching; not both");
    }
  }

  bool weighs_by_label(const Coordinates& shift) {
    if (on_logs_) {
      return std::ranges::any_of(shift, [](const Coordinate& coordinate) {
        return coordinate.name().find("value") != std::string::npos;
      });
    }
    if (learner_.label.empty()) return false;
    const std::string& label = samples_.source().column(learner_.label).name;
    return std::ranges::find(shift, label, &Coordinate::name) != shift.end();
  }

  CoordinateOptions binning_options() const {
    CoordinateOptions binning = matching_.coordinate_options();
    binning.categorical = samples_.categorical;
    binning.target_weights = samples_.target_weights;
    return binning;
  }

  Coordinates coordinates(Job& job) {
    const CoordinateOptions binning = binning_options();
    if (on_logs_) {
      const RatingLog& log = samples_.source().log();
      return rating_coordinates(job.context(), log, samples_.target().log(),
                                matching_.coordinate_names, binning);
    }
    const std::vector<std::string>& columns = samples_.columns(job);
    return table_coordinates(job.context(), samples_.source().table(), samples_.target().table(),
                             columns, binning);
  }

  // A rule's flags alone fix the one candidate. Beside a method's, they apply to each of its own.
  Candidates candidates(Job& job, const Coordinates& shift, const Learner& learner) {
    const std::optional<LogWeighting> rule = rule_.rule(job);
    const bool has_method = job.given_any({"--method", "--means", "--strengths", "--half-life"}) ||
                            job.given_any(MatchingFlags::soft_flags());
    if (rule && !has_method) return {{decay_candidate(*rule)}};
    Candidates all = method_candidates(job, shift);
    if (rule) {
      const CandidateLabel extra = decay_candidate(*rule).label;
      for (Candidate& candidate : all.list) {
        candidate.weighting = *rule;
        std::ranges::copy(extra.settings, std::back_inserter(candidate.label.settings));
      }
      all.combine = nullptr;
    }
    if (rule || !learner.takes_weighting || !is_open_search(job) || !on_logs_) return all;
    const RatingLog& log = samples_.source().log();
    if (learner.squared && learner.scores_target && !options_.ignore_target_labels) {
      std::ranges::copy(by_value(job), std::back_inserter(all.list));
    }
    return log.times.empty() ? all : decay_candidates(job.context(), log.times, all);
  }

  bool is_open_search(const Job& job) const {
    return !job.given_any({"--method", "--lambda", "--coordinates", "--means", "--half-life"});
  }

  std::vector<Candidate> by_value(Job& job) {
    CoordinateOptions binning = binning_options();
    std::erase_if(binning.edges, [](const auto& edges) { return edges.first != "value"; });
    return value_candidates(job.context(), samples_.source().log(), samples_.target().log(),
                            matching_search_, binning);
  }

  Candidates method_candidates(Job& job, const Coordinates& shift) {
    Context& context = job.context();
    if (const auto method = named(ratio_method_names(), method_)) return ratios(job, *method);
    const bool only_half_life =
        job.given("--half-life") &&
        !job.given_any({"--method", "--strengths", "--lambda", "--coordinates"});
    if (method_ == "recency" || only_half_life) return {decays(job)};
    if (means_) return {{means(job, *named(match_method_names(), method_))}};
    matching_search_.match = matching_.match_options(job);
    if (const MatchMethod method = *named(match_method_names(), method_);
        method != MatchMethod::soft) {
      Candidate only{{method_}, [this, method, &context, shift] {
                       return match_by(method, context, shift, matching_search_.match);
                     }};
      for (const Coordinate& coordinate : shift)
        only.label.coordinates.push_back(coordinate.name());
      return {{only}};
    }
    const bool values_alone = on_logs_ && shift.size() == 1 && shift.front().name() == "value";
    Candidates all = values_alone ? Candidates{by_value(job)}
                                  : matching_candidates(context, shift, matching_search_);
    if (job.given("--half-life") ||
        (is_open_search(job) && on_logs_ && !samples_.source().log().times.empty())) {
      for (const Candidate& decay : decays(job)) all.list.push_back(decay);
    }
    return all;
  }

  Candidate means(Job& job, MatchMethod method) {
    if (on_logs_) throw InvalidInput("--means on a rating log needs --columns");
    const MatchOptions options = matching_.means_options(job, method);
    const FeatureOptions features{.columns = samples_.columns(job),
                                  .categorical = samples_.categorical};
    Candidate only{
        {.method = method_, .coordinates = features.columns}, [this, &job, options, features] {
          return match_means(job.context(), samples_.source().table(), samples_.target().table(),
                             options, features, samples_.target_weights);
        }};
    if (!options.lambda.empty()) only.label.settings = {{"lambda", options.lambda}};
    return only;
  }

  // Under the cap and the floor, as `weigh` would give them.
  std::vector<Candidate> decays(Job& job) {
    Context& context = job.context();
    std::vector<Candidate> all =
        recency_candidates(context, samples_.source().log().times, recency_);
    if (!job.given("--max-weight") && !job.given("--min-weight")) return all;
    const AdjustOptions bounds{.max_weight = matching_.options.max_weight,
                               .min_weight = matching_.options.min_weight,
                               .base_weights = samples_.base_weights};
    for (Candidate& decay : all) {
      decay.weigh = [&context, bounds, unbounded = decay.weigh] {
        return adjust_weights(context, unbounded().weights, bounds);
      };
    }
    return all;
  }

  Candidates ratios(Job& job, RatioMethod method) {
    if (on_logs_)
      throw InvalidInput(fmt::format("--method {} on a rating log needs --columns", method_));
    RatioOptions& ratio = ratio_search_.ratio =
        ratio_.options(job, method, matching_, kMatchPrefix);
    ratio.features.columns = samples_.columns(job);
    ratio.features.categorical = samples_.categorical;
    ratio.base_weights = samples_.base_weights;
    ratio.target_weights = samples_.target_weights;
    ratio_search_.max_weight = matching_.options.max_weight;
    ratio_search_.min_weight = matching_.options.min_weight;
    return ratio_candidates(job.context(), samples_.source().table(), samples_.target().table(),
                            ratio_search_);
  }

  void write_weights(Job& job, const Verdict& verdict, const Learner& learner, std::int64_t rows) {
    Array<float> weights = verdict.weights;
    if (weights.empty()) {
      const bool has_base = !samples_.base_weights.empty();
      weights = Array(has_base ? samples_.base_weights : std::vector<float>(rows, 1));
    }
    if (!learner.takes_weighting) return samples_.write_weights(output_, weights);
    write_with_sides(job, samples_, output_, weights, verdict.weighting, !learner.squared);
  }

  Report report_of(const Verdict& verdict) const {
    Report rows = Report::array();
    for (const CandidateResult& result : verdict.candidates) {
      rows.push_back(
          {{"weighting", as_flags(result.label, on_logs_ ? "--coordinates" : "--columns") +
                             (means_ ? " --means" : "")},
           {"error", result.error},
           {"gain", result.gain},
           {"standard_error", result.standard_error},
           {"effective_size", result.effective_size}});
    }
    Report report{
        {"learner", learner_.name()},
        {"measure", learner_.error_name()},
        {"scored", verdict.scored_target ? "target" : "held out"},
        {"scored_rows", verdict.scored_rows},
        {"unweighted_error", verdict.unweighted_error},
        {"candidates", rows},
        {"best", verdict.weights.empty() && !verdict.weighting.any() ? Report("unweighted")
                                                                     : rows[0]["weighting"]}};
    report.update(verdict_report(verdict));
    return report;
  }

  std::string train_path_;
  std::string target_path_;
  std::string output_;
  std::string plot_path_;
  std::string method_ = "soft";
  bool means_ = false;
  bool on_logs_ = false;
  ValidateOptions options_;
  MatchingSearch matching_search_;
  RatioSearch ratio_search_;
  RecencyOptions recency_;
  LearnerFlags learner_;
  Samples samples_;
  MatchingFlags matching_;
  RuleFlags rule_;
  RatioFlags ratio_;
  Inputs inputs_;
};

}  // namespace

CommandEntry validate_command() {
  return {"validate", "Say whether weighting helps a model, and which weighting",
          "tare validate train.csv recent.csv --coordinates t,us --strengths 10,100",
          std::make_shared<Validate>()};
}

}  // namespace tare::cli
