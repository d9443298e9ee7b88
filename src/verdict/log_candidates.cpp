// The candidates that only a rating log has.

#include <algorithm>
#include <utility>

#include "tare/candidates.hpp"

#include "core/checks.hpp"
#include "core/numbers.hpp"
#include "models/factorization/row_decay.hpp"

namespace tare {
namespace {

using namespace detail;

constexpr std::string_view kDecayMethod = "decay";

void add_decay_settings(const LogWeighting& decays, CandidateLabel& label) {
  if (decays.users.any()) {
    label.settings.push_back({"user_half_life", {decays.users.half_life}});
    label.settings.push_back({"user_floor", {decays.users.floor}});
  }
  if (decays.items.any()) {
    label.settings.push_back({"item_half_life", {decays.items.half_life}});
    label.settings.push_back({"item_floor", {decays.items.floor}});
  }
}

double typical_days(Context& context, View<std::int64_t> times) {
  Queue& queue = queue_of(context);
  const Resident<std::int64_t> resident(queue, times);
  const AgeScale scale(queue, Team(), resident);
  return typical_age(queue, {.ages = scale.ages(queue, resident), .scale = scale});
}

}  // namespace

Candidate decay_candidate(const LogWeighting& weighting) {
  check_weighting(weighting);
  require(weighting.any(), "the weighting to try leaves every row as it is");
  Candidate candidate{.label = {std::string(kDecayMethod)}, .weighting = weighting};
  if (weighting.users.any()) candidate.label.coordinates.emplace_back("place");
  if (weighting.items.any()) candidate.label.coordinates.emplace_back("age");
  add_decay_settings(weighting, candidate.label);
  if (!weighting.value_weights.empty()) {
    const auto widened = [](const std::vector<float>& values) {
      std::vector<double> wide;
      wide.reserve(values.size());
      for (const float value : values) wide.push_back(std::stod(fmt::format("{}", value)));
      return wide;
    };
    candidate.label.settings.emplace_back("value_weights", widened(weighting.value_weights));
    candidate.label.settings.emplace_back("value_edges", widened(weighting.value_edges));
  }
  return candidate;
}

Candidates decay_candidates(Context& context, View<std::int64_t> times, Candidates others) {
  require(!times.empty(), "decay by place and by age needs a log with times");
  const double days = typical_days(context, times);
  if (days == 0) return others;
  std::vector<Candidate> decays;
  for (const double half_life : {1, 4, 16}) {
    for (const double floor : {0.03, 0.3}) {
      decays.push_back(decay_candidate({.users = {half_life, floor}}));
    }
  }
  for (const double share : {1.0 / 2, 1.0 / 8, 1.0 / 32}) {
    decays.push_back(decay_candidate({.items = {three_digits(share * days)}}));
  }
  others.list.insert(others.list.end(), decays.begin(), decays.end());
  others.combine = [decays, rest = std::move(others.combine)](std::vector<CandidateLabel> parts) {
    LogWeighting both;
    for (const Candidate& decay : decays) {
      if (std::erase(parts, decay.label) == 0) continue;
      if (decay.weighting.users.any()) both.users = decay.weighting.users;
      if (decay.weighting.items.any()) both.items = decay.weighting.items;
    }
    Candidate together;
    if (rest && !parts.empty()) together = rest(parts);
    if (!together.weigh) return both.any() ? decay_candidate(both) : together;
    together.weighting = both;
    add_decay_settings(both, together.label);
    return together;
  };
  return others;
}

std::vector<Candidate> value_candidates(Context& context, const RatingsView& log,
                                        const RatingsView& recent, const MatchingSearch& search,
                                        const CoordinateOptions& binning) {
  const auto toward = [&context, log, recent, search, binning](View<float> target_weights) {
    CoordinateOptions options = binning;
    options.target_weights = target_weights;
    return matching_candidates(context,
                               rating_coordinates(context, log, recent, {"value"}, options), search)
        .list;
  };
  std::vector<Candidate> candidates = toward(binning.target_weights);
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    candidates[i].weigh_toward = [toward, i](View<float> target_weights) {
      return toward(target_weights)[i].weigh();
    };
  }
  return candidates;
}

}  // namespace tare
