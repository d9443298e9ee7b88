#include "models/factorization/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "core/arrays.hpp"
#include "core/host_memory.hpp"
#include "models/factorization/user_shares.hpp"

namespace tare::detail {
namespace {

// Undoes float rounding, so that whole counts stay few distinct values.
float snapped(double value) {
  const double whole = std::round(value);
  const double kept = std::abs(value - whole) < 1e-5 * whole ? whole : value;
  return static_cast<float>(std::clamp<double>(kept, std::numeric_limits<float>::min(),
                                               std::numeric_limits<float>::max()));
}

// The count that gives a confidence; under the binary form, the weight.
float count_behind(const kernels::ConfidenceRule& rule, double confidence) {
  const double shaped = (confidence - rule.base) / rule.scale;
  if (rule.form == Confidence::binary) return snapped(shaped);
  return snapped(rule.unit * (rule.form == Confidence::linear ? shaped : std::exp2(shaped) - 1));
}

// Takes from `rows.weights` what training has multiplied in.
void undo_training_weights(const FactorData& model, HostRows& rows) {
  if (model.objective.biased) {
    const LogWeighting& rule = model.weighting;
    for (Index i = 0; i < std::ssize(rows.weights) && !rule.value_weights.empty(); ++i) {
      const float factor =
          rule.value_weights[std::ranges::upper_bound(rule.value_edges, rows.values[i]) -
                             rule.value_edges.begin()];
      rows.weights[i] = factor > 0 ? rows.weights[i] / factor : 1;
    }
    return;
  }
  rows.weights.resize(rows.items.size(), 1);
  for (std::size_t i = 0; i < rows.items.size(); ++i) {
    const double scale = model.item_power.scale(rows.items[i]);
    rows.weights[i] = count_behind(model.objective.confidence, rows.weights[i] / scale);
  }
  if (model.objective.confidence.form != Confidence::binary) std::swap(rows.values, rows.weights);
}

// Estimates the values of a model that stored none. A trained row is stationary: its errors balance
// its penalty. That tells by how much the scores fall short of the values behind them.
class ValueEstimates {
 public:
  ValueEstimates(const FactorData& model, const UserRange& users)
      : model_(model),
        terms_(model.objective),
        first_(users.first - held_users(model).first),
        users_(part_of(model.users.factors, first_ * model.rank,
                       (users.end - users.first) * model.rank)
                   .to_vector()),
        user_biases_(part_of(model.users.biases, first_, users.end - users.first).to_vector()),
        items_(host_view(model.items.factors)),
        item_biases_(host_view(model.items.biases)),
        stationary_(model.implicit_factors.empty() && !model.users.projection) {}

  // With errors e and products s: sum e s = lambda |p|^2, and sum e = bias_l2 b.
  void fill_ratings(HostRows& rows, const std::vector<Index>& offsets) const {
    rows.values.resize(rows.items.size());
    for (Index user = 0; user + 1 < std::ssize(offsets); ++user) {
      const auto count = static_cast<double>(offsets[user + 1] - offsets[user]);
      double squares = 0;
      for (Index e = offsets[user]; e < offsets[user + 1]; ++e) {
        rows.values[e] = product(user, rows.items[e]);
        squares += std::pow(rows.values[e], 2);
      }
      const bool inflated = stationary_ && squares > 0;
      const double scale = 1 + (inflated ? penalty(count) * square_length(user) / squares : 0);
      const double bias = user_biases_[user] * (1 + (inflated ? terms_.bias_l2 / count : 0));
      for (Index e = offsets[user]; e < offsets[user + 1]; ++e) {
        const double rating =
            terms_.mean + bias + item_biases_.data()[rows.items[e]] + scale * rows.values[e];
        rows.values[e] = on_grid(rating);
      }
    }
  }

  // One confidence c for all pairs, from a few users' scores s:
  // c sum over seen s (1 - s) = alpha sum over unseen s^2 + lambda |p|^2.
  void fill_counts(HostRows& rows, const std::vector<Index>& offsets) const {
    constexpr Index kSampledUsers = 64;
    constexpr double kTolerance = 1.2;
    const Index users = std::ssize(offsets) - 1;
    const Index items = model_.items.ids->size();
    std::vector<std::pair<double, double>> sampled;  // Each user's pairs and |p|^2.
    double seen = 0;
    double unseen = 0;
    for (Index user = 0; user < users && stationary_; user += (users - 1) / kSampledUsers + 1) {
      for (Index item = 0; item < items; ++item) unseen += std::pow(product(user, item), 2);
      for (Index e = offsets[user]; e < offsets[user + 1]; ++e) {
        const double score = product(user, rows.items[e]);
        seen += score * (1 - score);
        unseen -= score * score;
      }
      sampled.emplace_back(offsets[user + 1] - offsets[user], square_length(user));
    }
    const double single = terms_.confidence(1, 1);
    double confidence = single;
    for (int round = 0; round < 20 && seen > 0; ++round) {
      double balance = terms_.alpha * unseen;
      for (const auto& [pairs, length] : sampled) {
        balance += penalty(confidence * pairs + terms_.alpha * static_cast<double>(items)) * length;
      }
      confidence = balance / seen;
    }
    if (!(confidence > kTolerance * single) || !std::isfinite(confidence)) return;
    (terms_.confidence.form == Confidence::binary ? rows.weights : rows.values)
        .assign(rows.items.size(), count_behind(terms_.confidence, confidence));
  }

 private:
  // One of so few values that each takes a byte in a file.
  float on_grid(double rating) const {
    constexpr double kSteps = 200;
    const double step = (double{model_.high} - model_.low) / kSteps;
    if (step > 0 && std::isfinite(step)) {
      rating = model_.low + step * std::round((rating - model_.low) / step);
    }
    return std::clamp(static_cast<float>(rating), model_.low, model_.high);
  }

  float with_user(Index user, const float* other) const {
    const float* factor = users_.data() + user * model_.rank;
    return std::inner_product(factor, factor + model_.rank, other, 0.0F);
  }
  float product(Index user, Index item) const {
    return with_user(user, items_.data() + item * model_.rank);
  }
  float square_length(Index user) const {
    return with_user(user, users_.data() + user * model_.rank);
  }
  double penalty(double weight) const {
    return terms_.l2 * std::pow(std::max(weight, 1.0), terms_.l2_exponent);
  }

  const FactorData& model_;
  const Objective& terms_;
  Index first_;
  std::vector<float> users_;
  std::vector<float> user_biases_;
  View<float> items_;
  View<float> item_biases_;
  bool stationary_;
};

}  // namespace

void HostRows::append(const HostRows& more) {
  const auto join = [](auto& column, const auto& rest) {
    column.insert(column.end(), rest.begin(), rest.end());
  };
  const Index total = size() + more.size();
  for (const auto column : {&HostRows::values, &HostRows::weights}) {
    if ((this->*column).empty() && (more.*column).empty()) continue;
    (this->*column).resize(size(), 1);
    join(this->*column, more.*column);
    (this->*column).resize(total, 1);
  }
  join(times, more.times);
  if (std::ssize(times) != total) times.clear();
  join(users, more.users);
  join(items, more.items);
}

void HostRows::keep(const std::vector<bool>& marks) {
  const auto compact = [&](auto& column) {
    std::size_t size = 0;
    for (std::size_t i = 0; i < column.size(); ++i) {
      if (marks[i]) column[size++] = column[i];
    }
    column.resize(size);
  };
  compact(users);
  compact(items);
  compact(values);
  compact(weights);
  compact(times);
}

Evidence download_evidence(Queue& queue, const Orientation& by_user) {
  const auto column = [&](Span<const float> resident, const kernels::Pinned<float>& streamed) {
    if (!streamed.empty()) return Array(std::vector<float>(streamed.begin(), streamed.end()));
    if (resident.empty()) return Array<float>();
    return filled_array<float>(queue.threads(), resident.size(), [&](float* host) {
      queue.download(host, resident.data(), resident.bytes());
    });
  };
  return {.known = true,
          .as_trained = true,
          .values = column(by_user.values, by_user.streamed.values),
          .weights = column(by_user.weights, by_user.streamed.weights)};
}

void store_rows(Queue& queue, HostRows rows, FactorData& model, const Team& team) {
  if (!model.objective.biased) {
    std::vector<bool> events(rows.size());
    for (Index i = 0; i < rows.size(); ++i) {
      events[i] = (rows.values.empty() || rows.values[i] > 0) &&
                  (rows.weights.empty() || rows.weights[i] > 0);
    }
    rows.keep(events);
  }
  Evidence& evidence = model.evidence = {.known = true};
  std::vector<float> ages(rows.times.size());
  if (team.any(!ages.empty())) {
    evidence.latest =
        std::ranges::max(team.gather_each(ages.empty() ? INT64_MIN : std::ranges::max(rows.times)));
  }
  std::ranges::transform(rows.times, ages.begin(), [&](std::int64_t time) {
    return static_cast<float>(static_cast<double>(evidence.latest) - static_cast<double>(time));
  });

  const Buffer<std::int32_t> items = upload(queue, rows.items);
  const kernels::Groups groups = group_by_user(
      queue,
      {upload(queue, rows.users), items, {}, {}, model.users.ids->size(), model.items.ids->size()});
  const std::vector<kernels::Position> order = download(queue, groups.order);
  const auto sorted = [&]<class T>(const std::vector<T>& column) {
    std::vector<T> result(column.size());
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = column[order[i]];
    return Array(std::move(result));
  };
  model.seen_offsets = Array(download(queue, groups.offsets));
  model.seen_items = sorted(rows.items);
  evidence.values = sorted(rows.values);
  evidence.weights = sorted(rows.weights);
  evidence.ages = sorted(ages);
}

HostRows stored_rows(const FactorData& model, const UserRange& users) {
  if (model.seen_offsets.empty()) return {};
  std::vector<Index> offsets =
      part_of(model.seen_offsets, users.first, users.end - users.first + 1).to_vector();
  const Index start = offsets.front();
  for (Index& offset : offsets) offset -= start;
  const Evidence& evidence = model.evidence;
  const auto slice = [&](const auto& column) {
    return part_of(column, start, offsets.back()).to_vector();
  };
  HostRows rows{.items = slice(model.seen_items),
                .values = slice(evidence.values),
                .weights = slice(evidence.weights)};
  for (Index user = users.first; user < users.end; ++user) {
    rows.users.resize(offsets[user - users.first + 1], static_cast<std::int32_t>(user));
  }
  for (const float age : slice(evidence.ages)) {
    rows.times.push_back(evidence.latest - std::llround(age));
  }
  if (evidence.as_trained) undo_training_weights(model, rows);
  if (evidence.known || rows.items.empty()) return rows;
  const ValueEstimates estimates(model, users);
  model.objective.biased ? estimates.fill_ratings(rows, offsets)
                         : estimates.fill_counts(rows, offsets);
  return rows;
}

}  // namespace tare::detail
