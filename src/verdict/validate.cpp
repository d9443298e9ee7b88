#include "tare/validate.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "core/checks.hpp"
#include "core/distinct.hpp"
#include "parallel/team.hpp"
#include "verdict/experiment.hpp"
#include "verdict/labels.hpp"
#include "weighting/binning/coordinate.hpp"
#include "weighting/binning/logs.hpp"
#include "weights/weights.hpp"

namespace tare {
namespace {

using namespace detail;

struct Tried : Comparison {
  Candidate candidate;
  double effective_size = 0;
  std::vector<std::string> warnings;
  /// A combination that was chosen on some rows may only be picked on those.
  std::array<bool, 3> eligible{true, true, true};
};

class Search {
 public:
  Search(Context& context, const Experiment& experiment, std::vector<std::string>& warnings)
      : context_(context), experiment_(experiment), warnings_(warnings) {}

  /// Null if the candidate is infeasible.
  Tried* add(const Candidate& candidate) {
    try {
      require(candidate.weigh || candidate.weighting.any(), "the candidate '{}' has no weights",
              label_text(candidate.label));
      const Weighting weighting =
          candidate.weigh ? candidate.weigh() : Weighting{Array(experiment_.base())};
      require(!weighting.weights.empty(), "the candidate '{}' gave no weights",
              label_text(candidate.label));
      Queue& queue = queue_of(context_);
      const Index rows = std::ssize(experiment_.base());
      const Resident<float> checked = checked_weights(queue, weighting.weights, rows);
      const kernels::WeightTotals totals = reduce(queue, rows, kernels::SumWeights{checked});
      if (weighting.status != Status::converged) {
        warnings_.push_back(fmt::format("{} did not converge", label_text(candidate.label)));
      }
      return &tried.emplace_back(Tried{{experiment_.rows(), differences_of(candidate, weighting)},
                                       candidate,
                                       totals.effective_size(),
                                       weighting.warnings});
    } catch (const Infeasible& error) {
      warnings_.push_back(
          fmt::format("left out {}: {}", label_text(candidate.label), error.what()));
      return nullptr;
    }
  }

  /// Adds, for each half and for all rows, the coordinates that helped there, matched together.
  void add_combinations(const Candidates& candidates) {
    for (const Half half : kHalves) {
      const std::vector<CandidateLabel> parts = helpful_alone(half);
      if (parts.size() < 2) continue;
      const Candidate together = candidates.combine(parts);
      if (!together.weigh && !together.weighting.any()) continue;
      const auto known = std::ranges::find(tried, together.label,
                                           [](const Tried& t) { return t.candidate.label; });
      const bool is_new = known == tried.end();
      Tried* result = is_new ? add(together) : &*known;
      if (result == nullptr) continue;
      if (is_new) result->eligible = {false, false, true};
      result->eligible[static_cast<int>(half)] = true;
    }
  }

  const Tried& best_on(Half half) const {
    return *std::ranges::min_element(tried, {}, [half](const Tried& t) {
      return t.eligible[static_cast<int>(half)] ? t.on(half).pessimistic() : HUGE_VAL;
    });
  }

  std::vector<Tried> tried;

 private:
  Differences differences_of(const Candidate& candidate, const Weighting& whole) const {
    const auto compare = [&](const Weighting& weighting) {
      return experiment_.compare(weighting.weights.to_vector(), candidate.weighting);
    };
    if (!candidate.weigh_toward || !experiment_.scores_target()) return compare(whole);
    const auto fitted_on = [&](Half half) {
      return compare(candidate.weigh_toward(experiment_.target_half(half)));
    };
    return splice(experiment_.rows(), fitted_on(Half::second), fitted_on(Half::first));
  }

  std::vector<CandidateLabel> helpful_alone(Half half) const {
    std::map<std::string, const Tried*> best;
    for (const Tried& t : tried) {
      if (t.candidate.label.coordinates.size() != 1 || t.on(half).mean >= 0) continue;
      const Tried*& leader = best[t.candidate.label.coordinates.front()];
      if (leader == nullptr || t.on(half).pessimistic() < leader->on(half).pessimistic())
        leader = &t;
    }
    std::vector<CandidateLabel> labels;
    labels.reserve(best.size());
    for (const auto& [name, leader] : best) labels.push_back(leader->candidate.label);
    return labels;
  }

  Context& context_;
  const Experiment& experiment_;
  std::vector<std::string>& warnings_;
};

// Whether a candidate is fitted to the very labels that score it.
bool sees_labels(const Coordinates& shift, const Learner& learner, const Candidates& candidates) {
  const bool of_logs = shift.front().state().kind == RowKind::log;
  const std::string label(of_logs ? kValueCoordinate : learner.label);
  const auto holds_label = [&](const std::string& name) {
    return name == label || std::ranges::count(split_crossed(name), label) > 0;
  };
  return std::ranges::any_of(candidates.list, [&](const Candidate& candidate) {
    return !candidate.weigh_toward && std::ranges::any_of(candidate.label.coordinates, holds_label);
  });
}

}  // namespace

Verdict validate(Context& context, const Coordinates& shift, const Learner& learner,
                 const Candidates& candidates, const ValidateOptions& options) {
  detail::team_of(context).require_alone("the verdict");
  require(!shift.empty(), "validate needs at least one coordinate");
  require(!candidates.list.empty(), "validate needs at least one candidate");
  require(learner.losses != nullptr, "the learner has no losses function");
  check_fields(options);

  Verdict verdict;
  for (const Coordinate& coordinate : shift) {
    verdict.warnings.insert(verdict.warnings.end(), coordinate.warnings().begin(),
                            coordinate.warnings().end());
  }
  const Experiment experiment(context, shift, learner, options);
  if (experiment.scores_target() && sees_labels(shift, learner, candidates)) {
    verdict.warnings.emplace_back(
        "the weights see the target's labels that score them, so the gain is too high");
  }
  Search search(context, experiment, verdict.warnings);
  for (Index done = 0; const Candidate& candidate : candidates.list) {
    search.add(candidate);
    report(context, {"validating", ++done, std::ssize(candidates.list)});
  }
  if (search.tried.empty())
    throw Infeasible("no candidate is feasible; " + verdict.warnings.back());
  if (candidates.combine) search.add_combinations(candidates);

  const ScoredRows& rows = experiment.rows();
  const MeanDifference picked =
      estimate(rows, splice(rows, search.best_on(Half::second).differences,
                            search.best_on(Half::first).differences));
  std::vector<MeanDifference> estimates;
  estimates.reserve(search.tried.size());
  for (const Tried& t : search.tried) estimates.push_back(t.on(Half::both));
  if (enough_clusters(rows, verdict.warnings)) verdict.finding = decide(picked, estimates);

  const GainScale scale{experiment.baseline_loss(), learner.squared};
  verdict.gain = scale.gain(picked);
  verdict.standard_error = scale.standard_error(picked);
  verdict.unweighted_error = scale.error(0);
  verdict.scored_target = experiment.scores_target();
  verdict.scored_rows = std::ssize(rows.ratios);
  std::ranges::stable_sort(search.tried, {},
                           [](const Tried& t) { return t.on(Half::both).pessimistic(); });
  for (const Tried& t : search.tried) {
    const MeanDifference& e = t.on(Half::both);
    verdict.candidates.push_back({t.candidate.label, scale.error(e.mean), scale.gain(e),
                                  scale.standard_error(e), t.effective_size});
  }
  const Tried& best = search.tried.front();
  if (best.on(Half::both).pessimistic() < 0) {
    if (best.candidate.weigh) verdict.weights = best.candidate.weigh().weights;
    verdict.weighting = best.candidate.weighting;
  }
  append_distinct(best.warnings, verdict.warnings);
  return verdict;
}

}  // namespace tare
