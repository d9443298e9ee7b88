// The candidates of `validate`.

#include <algorithm>
#include <iterator>

#include "core/checks.hpp"
#include "jobs/weigh_steps.hpp"

namespace tare::detail {
namespace {

template <class T>
void append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

class CandidateSearch {
 public:
  CandidateSearch(const WeighRequest& request, const VerdictOptions& options,
                  const Coordinates& shift)
      : request_(request), options_(options), shift_(shift), given_(options.weigh) {
    if (!options.strengths.empty()) given_.add("strengths");
    given_.excuse({"columns", "target_column"});
  }

  // A rule alone is the one candidate. Beside a method's settings, it applies to each of its own.
  Candidates under_rule(const LogWeighting& rule) const {
    const Candidate ruled = decay_candidate(rule);
    if (given_.all_among(settings_of(Method::rule)) && !given_.any({"method"})) return {{ruled}};
    Candidates all{of_method().list};
    for (Candidate& candidate : all.list) {
      candidate.weighting = rule;
      append(candidate.label.settings, ruled.label.settings);
    }
    return all;
  }

  Candidates for_learner(const Learner& learner) const {
    Candidates all = of_method();
    if (!learner.takes_weighting || !is_open()) return all;
    if (learner.squared && learner.scores_target && !options_.ignore_target_labels) {
      append(all.list, by_value());
    }
    return times().empty() ? all : decay_candidates(request_.context, times(), all);
  }

 private:
  View<std::int64_t> times() const { return request_.source.log().times; }

  // Whether the settings leave it open what to weigh a log by.
  bool is_open() const {
    return request_.on_logs &&
           !given_.any({"method", "lambda", "coordinates", "means", "half_life"});
  }

  // Whether `weigh` would pick the bins and the strength of a table's matching itself.
  bool is_default() const { return !request_.on_logs && !given_.any({"method", "lambda"}); }

  MatchingSearch soft_search() const {
    MatchingSearch search{.match = request_.match_options()};
    if (!options_.strengths.empty()) search.strengths = options_.strengths;
    return search;
  }

  Candidates of_method() const {
    const WeighOptions& weigh = request_.options;
    if (is_ratio(weigh.method)) return ratios();
    if (weigh.method == Method::recency) return {decays()};
    if (weigh.method != Method::soft || weigh.means) return {{one_matching()}};
    const bool values_alone = request_.on_logs && weigh.coordinates == Words{"value"};
    Candidates all = values_alone ? Candidates{by_value()}
                                  : matching_candidates(request_.context, shift_, soft_search());
    if (weigh.half_life || (is_open() && !times().empty())) append(all.list, decays());
    if (is_default() && !given_.any({"strengths"})) all.list.push_back(one_matching());
    return all;
  }

  Candidate one_matching() const {
    const WeighOptions& weigh = request_.options;
    CandidateLabel label{.method = name_of(is_default() ? Method::automatic : weigh.method)};
    std::ranges::transform(shift_, std::back_inserter(label.coordinates), &Coordinate::name);
    if (!weigh.lambda.empty()) label.settings = {{"lambda", weigh.lambda}};
    // With means, the bins are only those that held-out rows are scored under.
    WeighRequest request = request_;
    if (!weigh.means) request.given = given_;
    return {label, [request] { return Weighting(by_matching(request).weighed); }};
  }

  std::vector<Candidate> by_value() const {
    auto binning = step_options<CoordinateOptions>(request_.options);
    std::erase_if(binning.edges, [](const auto& edges) { return edges.first != "value"; });
    return value_candidates(request_.context, request_.source.log(), request_.target->log(),
                            soft_search(), binning);
  }

  // Under the cap and the floor, as `weigh` would give them.
  std::vector<Candidate> decays() const {
    Context& context = request_.context;
    const auto recency = step_options<RecencyOptions>(request_.options);
    std::vector<Candidate> all = recency_candidates(context, times(), recency);
    if (!given_.any({"max_weight", "min_weight"})) return all;
    const auto bounds = step_options<AdjustOptions>(request_.options);
    for (Candidate& decay : all) {
      decay.weigh = [&context, bounds, unbounded = decay.weigh] {
        return adjust_weights(context, unbounded().weights, bounds);
      };
    }
    return all;
  }

  Candidates ratios() const {
    const WeighOptions& weigh = request_.options;
    require(!request_.on_logs, "`method={}` on a rating log needs `columns`",
            name_of(weigh.method));
    RatioSearch search{.ratio = request_.ratio_options(),
                       .max_weight = weigh.max_weight,
                       .min_weight = weigh.min_weight};
    if (!options_.powers.empty()) search.powers = options_.powers;
    return ratio_candidates(request_.context, request_.source.table(), request_.target->table(),
                            search);
  }

  const WeighRequest& request_;
  const VerdictOptions& options_;
  const Coordinates& shift_;
  GivenSettings given_;
};

}  // namespace

Candidates candidates_for(const WeighRequest& request, const VerdictOptions& options,
                          const Coordinates& shift, const Learner& learner) {
  const CandidateSearch search(request, options, shift);
  return options.weigh.weighting ? search.under_rule(*options.weigh.weighting)
                                 : search.for_learner(learner);
}

}  // namespace tare::detail
