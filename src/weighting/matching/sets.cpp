#include "weighting/matching/sets.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "optim/roots.hpp"

namespace tare::detail {
namespace {

constexpr double kShareRounding = 1e-12;  // In a sum of shares.

// Both balls have the projections at(eta) for a multiplier eta >= 0, along which the misfit falls
// from that of the point to that of the target, less its empty bins.
template <class At, class Misfit>
Projected project_by_multiplier(const Projection& projection, const At& at, const Misfit& misfit,
                                double limit) {
  std::vector<double> nearest(projection.target.begin(), projection.target.end());
  for (std::size_t t = 0; t < nearest.size(); ++t) nearest[t] *= projection.metric[t] > 0 ? 1 : 0;
  const double least = misfit(nearest);
  if (least > limit) return std::nullopt;
  if (least == limit) return nearest;
  if (std::vector<double> free = at(0); misfit(free) <= limit) return free;
  const auto eta = find_positive_root([&](double x) { return limit - misfit(at(x)); });
  return eta ? at(*eta) : nearest;
}

// A string must pass x between two heights.
struct Gate {
  double x;
  double low;
  double high;
};

// The heights at the gates of the shortest string through them. The first and the last are points.
std::vector<double> taut_string(const std::vector<Gate>& gates) {
  std::vector<double> heights(gates.size(), gates.front().low);
  for (std::size_t knot = 0; knot + 1 < gates.size();) {
    // Narrow the cone of straight lines from the knot. When a gate lies outside it, the string
    // bends at the gate that set that side of the cone.
    double least = -kInfinity;
    double most = kInfinity;
    std::size_t least_at = knot;
    std::size_t most_at = knot;
    bool bends_up = false;
    for (std::size_t k = knot + 1; k < gates.size(); ++k) {
      const double run = gates[k].x - gates[knot].x;
      const double low = (gates[k].low - heights[knot]) / run;
      const double high = (gates[k].high - heights[knot]) / run;
      bends_up = low > most;
      if (bends_up || high < least) break;
      if (low >= least) least_at = k;
      if (high <= most) most_at = k;
      least = std::max(least, low);
      most = std::min(most, high);
    }
    const std::size_t next = bends_up ? most_at : least_at;
    for (std::size_t k = knot + 1; k <= next; ++k) {
      heights[k] = heights[knot] + (bends_up ? most : least) * (gates[k].x - gates[knot].x);
    }
    knot = next;
  }
  return heights;
}

}  // namespace

Projected project_to_ball(const Projection& projection, double limit) {
  const auto at = [&](double eta) {
    std::vector<double> m(projection.point.begin(), projection.point.end());
    for (std::size_t t = 0; t < m.size(); ++t) {
      const double target = projection.target[t];
      m[t] = target + (m[t] - target) / (1 + eta * projection.metric[t]);
    }
    return m;
  };
  const auto misfit = [&](const std::vector<double>& m) {
    double sum = 0;
    for (std::size_t t = 0; t < m.size(); ++t) sum += std::pow(m[t] - projection.target[t], 2);
    return sum / 2;
  };
  return project_by_multiplier(projection, at, misfit, limit);
}

Projected project_to_box(const Projection& projection, double limit) {
  std::vector<double> m(projection.point.size());
  for (std::size_t t = 0; t < m.size(); ++t) {
    const double target = projection.target[t];
    if (projection.metric[t] > 0) {
      m[t] = std::clamp(projection.point[t], target - limit, target + limit);
    } else if (target > limit + kShareRounding) {
      return std::nullopt;
    }
  }
  return m;
}

// Plot the running sum of m - point against that of the metric. The cost is then the energy of the
// path, which the taut string minimises, and the limit is a gate after each bin.
Projected project_to_band(const Projection& projection, double limit) {
  const std::size_t count = projection.point.size();
  std::vector<Gate> gates{{0, 0, 0}};
  std::vector<std::size_t> gate_after(count);
  double centre = 0;
  for (std::size_t t = 0; t < count; ++t) {
    centre += projection.target[t] - projection.point[t];
    const double width = t + 1 == count ? 0 : limit;
    const double x = gates.back().x + projection.metric[t];
    if (x > gates.back().x) gates.push_back({x, -kInfinity, kInfinity});
    // An empty bin has no width, so its gate narrows the one before.
    Gate& gate = gates.back();
    if (centre - width > gate.high + kShareRounding || centre + width < gate.low - kShareRounding) {
      return std::nullopt;
    }
    gate = {x, std::clamp(centre - width, gate.low, gate.high),
            std::clamp(centre + width, gate.low, gate.high)};
    gate_after[t] = gates.size() - 1;
  }
  const std::vector<double> heights = taut_string(gates);
  std::vector<double> m(count);
  for (std::size_t t = 0; t < count; ++t) {
    m[t] = projection.point[t] + heights[gate_after[t]] - heights[t == 0 ? 0 : gate_after[t - 1]];
  }
  return m;
}

Projected project_to_g_ball(const Projection& projection, double source_size, double target_size,
                            double limit) {
  // ln(a / pooled), where b's sample is `share` of both. It stays exact as a nears b.
  const auto log_ratio = [](double a, double b, double share) {
    return -std::log1p(share * (b - a) / a);
  };
  const double target_part = target_size / (source_size + target_size);
  const double source_part = source_size / (source_size + target_size);
  const auto at = [&](double eta) {
    std::vector<double> m(projection.point.size());
    for (std::size_t t = 0; t < m.size(); ++t) {
      const double point = projection.point[t];
      const double target = projection.target[t];
      const double pull = eta * projection.metric[t];
      const auto slope = [&](double x) {
        return x - point + pull * log_ratio(x, target, target_part);
      };
      m[t] = pull == 0 ? std::max(point, 0.0)
                       : find_root(slope, std::clamp(point, 0.0, target), std::max(point, target));
    }
    return m;
  };
  const auto statistic = [&](const std::vector<double>& m) {
    double sum = 0;
    for (std::size_t t = 0; t < m.size(); ++t) {
      const double target = projection.target[t];
      if (m[t] > 1e-200) sum += source_size * m[t] * log_ratio(m[t], target, target_part);
      if (target > 0) sum += target_size * target * log_ratio(target, m[t], source_part);
    }
    return 2 * sum;
  };
  return project_by_multiplier(projection, at, statistic, limit);
}

}  // namespace tare::detail
