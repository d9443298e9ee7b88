#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include <fmt/format.h>

#include "jobs/weigh_steps.hpp"

namespace tare::detail {
namespace {

// The usual bound on a standardised difference, and as much on a share of the weight.
constexpr double kImbalanced = 0.1;

std::string advice(const WeighRequest& request, const Weighed& weighed,
                   const ColumnBalance& worst) {
  const auto rows = static_cast<double>(weighed.diagnostics.weights.rows);
  const bool lacks_rows = worst.unreachable > worst.distance_after / 2;
  if (!lacks_rows) {
    for (const char* bound :
         {"max_weight", "min_weight", "max_ratio", "min_ratio", "clip_quantile", "flatten"}) {
      if (request.given.any({bound})) return fmt::format("Loosen `{}` to come nearer", bound);
    }
    if (request.given.any({"bins", "binning", "edges"}) && worst.ordered) {
      return "Finer `bins` or `edges` come nearer";
    }
    if (request.options.means) return "Without `means`, whole distributions are matched";
    if (request.given.any({"method", "lambda"})) {
      return "With no `method` and no `lambda`, the weights come as near as the rows allow";
    }
    if (worst.ordered && weighed.effective_size > rows / 2) return "More `bins` come nearer";
  }
  return "The source has too few rows like the target's, so an estimate keeps some bias: add such "
         "rows, or narrow the target to what the source covers";
}

}  // namespace

std::optional<std::string> imbalance_warning(const WeighRequest& request, const Weighed& weighed) {
  constexpr std::size_t kMostNamed = 3;
  if (request.on_logs) return std::nullopt;
  // Two samples of one distribution differ too, and exact margins have no such excuse.
  const bool exact = request.margins && request.options.target_size == 0;
  const double noise = exact ? 0 : 2 / std::sqrt(weighed.diagnostics.weights.rows);
  const double bound = std::clamp(noise, kImbalanced, 0.5);
  std::vector<const ColumnBalance*> far;
  for (const ColumnBalance& column : weighed.diagnostics.balance) {
    // One rare level can have a large standardised difference, and it moves no estimate.
    const bool shifted = std::abs(column.smd_after) > bound && column.distance_after > bound / 5;
    // The shape of a number column counts unless only its mean was asked for.
    const double shape = column.ordered ? 2 * bound : bound;
    if (shifted || (column.distance_after > shape && !request.options.means))
      far.push_back(&column);
  }
  if (far.empty()) return std::nullopt;

  std::ranges::stable_sort(far, std::greater(), &ColumnBalance::distance_after);
  std::vector<std::string> parts;
  for (const ColumnBalance* column : std::span(far).first(std::min(far.size(), kMostNamed))) {
    parts.push_back(fmt::format("'{}' (distance {:.2f}, standardised difference {:.2f})",
                                column->name, column->distance_after, column->smd_after));
  }
  if (far.size() > kMostNamed) parts.push_back(fmt::format("and {} more", far.size() - kMostNamed));
  return fmt::format("imbalance remains in {}. {}", fmt::join(parts, ", "),
                     advice(request, weighed, *far.front()));
}

}  // namespace tare::detail
