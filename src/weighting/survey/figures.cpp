#include "weighting/survey/figures.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <set>
#include <utility>

#include "core/checks.hpp"
#include "data/column_index.hpp"
#include "weighting/survey/linearization.hpp"
#include "weighting/survey/replicates.hpp"

namespace tare::detail {
namespace {

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t kMostLevels = 1000;

RankedLevels few_levels(const Team& team, const Column& column, std::string_view field) {
  RankedLevels levels = ranked_levels(team, column);
  require(levels.names.size() <= kMostLevels, "'{}' has {} levels, and `{}` takes at most {}",
          column.name, levels.names.size(), field, kMostLevels);
  return levels;
}

// A number column, or the indicator of one level of a text.
struct Outcome {
  const Column* column = nullptr;
  std::optional<std::string> level;
  std::shared_ptr<const RankedLevels> levels;
  std::int32_t code = kUnknown;
  bool binary = true;
  double largest = 1;  // In size.

  double operator[](Index i) const {
    if (!level) return column->numbers[i];
    return levels->codes[i] == kUnknown ? kMissing : levels->codes[i] == code ? 1 : 0;
  }
};

void add_outcomes(const Team& team, const Column& column, bool categorical,
                  std::vector<Outcome>& outcomes) {
  if (categorical || column.type == ColumnType::text) {
    const auto levels = std::make_shared<RankedLevels>(few_levels(team, column, "outcomes"));
    require(!levels->names.empty(), "no row has the outcome '{}'", column.name);
    for (std::int32_t code = 0; code < std::ssize(levels->names); ++code) {
      outcomes.push_back({&column, levels->names[code], levels, code});
    }
    return;
  }
  kernels::Extent sizes;
  bool others = false;
  for (const double y : column.numbers) {
    require(!std::isinf(y), "the outcome '{}' has an infinite cell", column.name);
    if (std::isnan(y) || y == 0) continue;
    sizes = sizes + kernels::Extent{0, std::abs(y)};
    others = others || y != 1;
  }
  const double largest = team.sum(sizes).high;
  outcomes.push_back(
      {.column = &column, .binary = !team.any(others), .largest = largest > 0 ? largest : 1});
}

// One outcome in one group. Its figure is the mean of the only arm, or the second's less the
// first's.
struct Cell {
  const Outcome* outcome = nullptr;
  Quantity quantity;
  std::array<double, 2> weights{};  // Of the rows that have the outcome, in each arm.
  std::array<double, 2> means{};
  std::array<double, 2> means_before{};
  double variance = 0;
  double total = 0;
  double total_variance = 0;
};

// Each outcome in all rows, then each in the first group, and so on.
class Cells {
 public:
  Cells(const Table& table, const SampleDesign& design, const WeighedSample& sample,
        const EstimateOptions& options)
      : sample_(sample),
        arms_(sample.arms.size()),
        groups_(groups_by(sample.team, table, options.by)) {
    const ColumnIndex index(table);
    std::set<const Column*> categorical;
    for (const std::string& name : options.weighing.categorical)
      categorical.insert(index.find(name));
    for (const std::string& name : options.outcomes) {
      const Column& column = index.at(name);
      add_outcomes(sample.team, column, categorical.contains(&column), outcomes_);
    }
    std::optional<Linearization> linearization;
    if (!options.replicates) linearization.emplace(design, sample);
    for (int group = -1; group < std::ssize(groups_.names); ++group) {
      for (const Outcome& outcome : outcomes_) {
        const std::vector<double> values = values_in(group, outcome);
        Cell& cell = all.emplace_back(measure(outcome, values));
        if (group >= 0) cell.quantity.group = groups_.names[group];
        cell.quantity.degrees_of_freedom = design.degrees_of_freedom(values);
        if (linearization) linearize(*linearization, values, cell);
      }
    }
  }

  /// Sets the variances, and returns each arm's total weight in each replicate.
  std::vector<std::vector<double>> replicate(const ReplicateSolver& solver) {
    const Replicates scales = solver.scales();
    std::vector<std::vector<double>> sums = solver.changes(summands());
    for (int r = 0; r < solver.count(); ++r) {
      for (std::size_t a = 0; a < arms_; ++a) sums[r][a] += sample_.arms[a].total;
      for (std::size_t c = 0; c < all.size(); ++c) {
        add_replicate(c, sums[r], solver.population(r), scales.scale * scales.rscales[r]);
      }
    }
    return sums;
  }

  std::vector<Cell> all;

 private:
  double sign(std::size_t arm) const { return arm + 1 == arms_ ? 1 : -1; }
  bool counts(Index i) const { return sample_.row_arms[i] != kNoArm && sample_.base[i] > 0; }

  std::vector<double> values_in(int group, const Outcome& outcome) const {
    std::vector<double> values(sample_.size(), kMissing);
    for (Index i = 0; i < sample_.size(); ++i) {
      if (counts(i) && (group < 0 || groups_.codes[i] == group)) values[i] = outcome[i];
    }
    return values;
  }

  Cell measure(const Outcome& outcome, const std::vector<double>& values) const {
    std::vector<kernels::Sums<5>> sums(2);
    for (Index i = 0; i < sample_.size(); ++i) {
      if (std::isnan(values[i])) continue;
      const double weight = sample_.rows[i].weight();
      const double base = sample_.base[i];
      kernels::Sums<5>& own = sums[sample_.row_arms[i]];
      own = own + kernels::Sums<5>{{1, weight, weight * values[i], base, base * values[i]}};
    }
    sample_.team.sum_each(sums);
    Cell cell{&outcome, {outcome.column->name, outcome.level}};
    for (std::size_t a = 0; a < arms_; ++a) {
      cell.quantity.rows += std::llround(sums[a][0]);
      cell.weights[a] = sums[a][1];
      cell.means[a] = sums[a][2] / sums[a][1];
      cell.means_before[a] = sums[a][4] / sums[a][3];
    }
    cell.total = sample_.population / sample_.arms.front().total * sums[0][2];
    return cell;
  }

  void linearize(const Linearization& linearization, const std::vector<double>& values,
                 Cell& cell) const {
    std::vector<double> slopes(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::size_t a = sample_.row_arms[i];
      if (!std::isnan(values[i]))
        slopes[i] = sign(a) * (values[i] - cell.means[a]) / cell.weights[a];
    }
    cell.variance = linearization.variance(slopes);
    if (arms_ > 1) return;

    // A total is the population's size times the mean of the outcome, taken as 0 outside the cell.
    const double mean = cell.total / sample_.population;
    const double scale = sample_.population / sample_.arms.front().total;
    for (std::size_t i = 0; i < values.size(); ++i) {
      slopes[i] = scale * ((std::isnan(values[i]) ? 0 : values[i]) - mean);
    }
    cell.total_variance = linearization.variance(slopes, sample_.population_known ? 0 : mean);
  }

  // The summands are each arm's rows, then for each cell and arm its rows and their deviations.
  int column_of(std::size_t cell, std::size_t arm) const {
    return static_cast<int>(arms_ + 2 * (cell * arms_ + arm));
  }

  SparseMatrix summands() const {
    return sparse_by_rows(sample_.size(), column_of(all.size(), 0), [&](Index i, const auto& add) {
      if (!counts(i)) return;
      const std::uint8_t arm = sample_.row_arms[i];
      add(arm, 1);
      const auto add_cells = [&](std::size_t first) {
        for (std::size_t c = first; c < first + outcomes_.size(); ++c) {
          const Outcome& outcome = *all[c].outcome;
          const double deviation = (outcome[i] - all[c].means[arm]) / outcome.largest;
          if (std::isnan(deviation)) continue;
          add(column_of(c, arm), 1);
          add(column_of(c, arm) + 1, deviation);
        }
      };
      add_cells(0);
      if (!groups_.names.empty()) add_cells((groups_.codes[i] + 1) * outcomes_.size());
    });
  }

  // A replicate that leaves a cell no weight says nothing of its mean.
  void add_replicate(std::size_t c, const std::vector<double>& sums, double population,
                     double factor) {
    Cell& cell = all[c];
    double shift = 0;
    double total = 0;
    for (std::size_t a = 0; a < arms_; ++a) {
      const double weight = cell.weights[a] + sums[column_of(c, a)];
      const double surplus = sums[column_of(c, a) + 1] * cell.outcome->largest;
      const bool empty = weight <= 1e-5 * cell.weights[a];
      shift += empty ? kMissing : sign(a) * surplus / weight;
      total = empty ? 0 : population / sums[a] * (weight * cell.means[a] + surplus);
    }
    if (!std::isnan(shift)) cell.variance += factor * shift * shift;
    cell.total_variance += factor * std::pow(total - cell.total, 2);
  }

  const WeighedSample& sample_;
  std::size_t arms_;
  RankedLevels groups_;
  std::vector<Outcome> outcomes_;
};

double standard_error(const Cell& cell, double value, double variance) {
  return cell.quantity.degrees_of_freedom > 0 && !std::isnan(value) ? std::sqrt(variance)
                                                                    : kMissing;
}

Estimate estimate_of(const Cell& cell, double t, double confidence) {
  Estimate result{cell.quantity};
  const double mean = result.mean = cell.means[0];
  result.standard_error = standard_error(cell, mean, cell.variance);
  const auto end = [&](double move) {
    if (!cell.outcome->binary || mean <= 0 || mean >= 1) return mean + move;
    return 1 / (1 + (1 - mean) / mean * std::exp(-move / (mean * (1 - mean))));
  };
  result.lower = end(-t * result.standard_error);
  result.upper = end(t * result.standard_error);
  // A share of 0 or 1 has no spread to go by: Clopper and Pearson's bound, with a trial a cluster.
  if (cell.outcome->binary && !std::isnan(t) && (mean <= 0 || mean >= 1)) {
    const auto trials = static_cast<double>(cell.quantity.degrees_of_freedom + 1);
    const double least = std::pow((1 - confidence) / 2, 1 / trials);
    result.lower = mean <= 0 ? 0 : least;
    result.upper = mean <= 0 ? 1 - least : 1;
  }
  result.mean_before = cell.means_before[0];
  result.total = cell.total;
  result.total_standard_error = standard_error(cell, cell.total, cell.total_variance);
  result.total_lower = cell.total - t * result.total_standard_error;
  result.total_upper = cell.total + t * result.total_standard_error;
  return result;
}

Effect effect_of(const Cell& cell, double t) {
  const double effect = cell.means[1] - cell.means[0];
  const double error = standard_error(cell, effect, cell.variance);
  return {cell.quantity,
          effect,
          error,
          effect - t * error,
          effect + t * error,
          cell.means[1],
          cell.means[0],
          cell.means_before[1] - cell.means_before[0]};
}

void review_cells(const std::vector<Cell>& cells, const WeighedSample& sample,
                  std::vector<std::string>& warnings) {
  Index rows = 0;
  for (Index i = 0; i < sample.size(); ++i) {
    rows += sample.row_arms[i] != kNoArm && sample.base[i] > 0 ? 1 : 0;
  }
  rows = sample.team.sum(rows);
  if (sample.calibrated && sample.feature_count() > std::max<Index>(rows / 2, 20)) {
    warnings.push_back(fmt::format(
        "the weighting has {} bins and means for {} rows, so the standard errors are likely too "
        "small; weigh by fewer `columns`",
        sample.feature_count(), rows));
  }
  Index lone = 0;
  const Column* last = nullptr;
  for (const Cell& cell : cells) {
    const Quantity& quantity = cell.quantity;
    lone += quantity.degrees_of_freedom == 0 ? 1 : 0;
    if (quantity.group || std::exchange(last, cell.outcome->column) == cell.outcome->column)
      continue;
    require(cell.weights[0] > 0 && cell.weights[sample.arms.size() - 1] > 0,
            "no row that has weight{} has the outcome '{}'",
            sample.arms.size() > 1 ? " in one arm of the `treatment`" : "", quantity.column);
    if (quantity.rows == rows) continue;
    warnings.push_back(fmt::format(
        "{} rows have no '{}'; they stay in the design, and are left out of its mean and total",
        rows - quantity.rows, quantity.column));
  }
  if (lone == 0) return;
  warnings.push_back(
      fmt::format("{} of {} figures rest on a single row or cluster, and have no standard error",
                  lone, cells.size()));
}

void add_replicates(const ReplicateSolver& solver, bool with_weights, Cells& cells,
                    Estimates& result) {
  const std::vector<std::vector<double>> totals = cells.replicate(solver);
  result.replicates = solver.scales();
  if (with_weights) result.replicates->weights = solver.weights(totals);
  if (solver.unsolved() > 0) {
    result.status = Status::max_passes;
    result.warnings.push_back(fmt::format(
        "{} of {} replicates could not be calibrated, even near the full sample, and keep its "
        "multipliers; widen the bounds, or join rare levels",
        solver.unsolved(), solver.count()));
  } else if (solver.shrunk() > 0) {
    result.notes.push_back(fmt::format(
        "{} of {} replicates could be calibrated only nearer to the full sample; their rscales "
        "make up for that",
        solver.shrunk(), solver.count()));
  }
}

}  // namespace

RankedLevels groups_by(const Team& team, const Table& table, const std::string& name) {
  if (name.empty()) return {};
  RankedLevels groups = few_levels(team, table.at(name), "by");
  if (team.any(std::ranges::count(groups.codes, kUnknown) > 0)) {
    std::ranges::replace(groups.codes, kUnknown, static_cast<std::int32_t>(groups.names.size()));
    groups.names.emplace_back("NA");
  }
  return groups;
}

Estimates estimate_figures(Context& context, const Table& table, const SampleDesign& design,
                           const WeighedSample& sample, const EstimateOptions& options) {
  std::vector<float> weights(sample.size());
  for (Index i = 0; i < sample.size(); ++i) {
    if (sample.row_arms[i] == kNoArm) continue;
    const double scale = sample.population / sample.arms[sample.row_arms[i]].total;
    weights[i] = static_cast<float>(scale * sample.rows[i].weight());
  }
  Estimates result{.weights = Array(std::move(weights)),
                   .population = sample.population,
                   .rows = design.team.sum(design.rows()),
                   .clusters = design.cluster_count(),
                   .strata = std::ssize(design.strata),
                   .calibrated = sample.calibrated,
                   .warnings = sample.warnings};
  Cells cells(table, design, sample, options);
  review_cells(cells.all, sample, result.warnings);
  if (options.replicates) {
    add_replicates({context, design, sample, options}, options.replicate_weights, cells, result);
  }
  for (const Cell& cell : cells.all) {
    const double t = student_bound(options.confidence, cell.quantity.degrees_of_freedom);
    if (sample.arms.size() == 1) {
      result.estimates.push_back(estimate_of(cell, t, options.confidence));
    } else {
      result.effects.push_back(effect_of(cell, t));
    }
  }
  return result;
}

}  // namespace tare::detail
