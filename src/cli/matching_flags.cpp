#include "matching_flags.hpp"

#include <sstream>

namespace tare::cli {
namespace {

const Names<Binning> binning_names{{"quantile", Binning::quantile}, {"uniform", Binning::uniform}};
const Names<Distance> distance_names{{"quadratic", Distance::quadratic},
                                     {"entropy", Distance::entropy}};
const Names<MatchSolver> match_solver_names{{"auto", MatchSolver::automatic},
                                            {"lbfgs", MatchSolver::lbfgs},
                                            {"newton", MatchSolver::newton},
                                            {"gauss-seidel", MatchSolver::gauss_seidel},
                                            {"fista", MatchSolver::fista}};

}  // namespace

const Names<MatchMethod>& match_method_names() {
  static const Names<MatchMethod> names{{"soft", MatchMethod::soft},
                                        {"hard", MatchMethod::hard},
                                        {"slack", MatchMethod::slack},
                                        {"ks", MatchMethod::ks},
                                        {"probabilistic", MatchMethod::probabilistic},
                                        {"rake", MatchMethod::rake}};
  return names;
}

void MatchingFlags::declare(Flags& flags, const std::string& prefix) {
  flags.heading("Bins");
  flags.option("--coordinates", coordinate_names,
               "What to match in a rating log, of t, dt, us, ms, ut, un, age, place and value; "
               "us*ms crosses two. By "
               "default t, us and ms");
  flags.option("--bins", binning_.bins, "The most bins for a numeric column or coordinate");
  flags.choice("--binning", binning_.binning, binning_names,
               "Bins of equal counts, or equal widths");
  flags.option("--edges", edges_, "Cut points in place of --bins, as in 'age=18,30,65;hours=40'");
  flags.option("--time-unit", binning_.time_unit, "Seconds in one step of t, dt, ut, un and age");

  flags.heading("Matching");
  flags.option(
      "--lambda", options.lambda,
      "How strongly soft matching matches: one value, or one for each coordinate; 0 leaves "
      "one out and inf is exact. By default 100");
  flags.option("--max-weight", options.max_weight, "A cap on the weights");
  flags.option("--min-weight", options.min_weight, "A floor under the weights");
  flags.flag("--keep-total", options.keep_total, "Keep the total weight while solving");
  flags.flag("--drop-unreachable", options.drop_unreachable,
             "Leave out target bins that hold no source row");
  flags.choice("--distance", options.distance, distance_names, "How to keep weights near 1");
  flags.choice("--" + prefix + "solver", options.solver, match_solver_names,
               "The solver for the weights");
  flags.option("--" + prefix + "tolerance", options.tolerance, "The relative error left in a bin");
  flags.option("--" + prefix + "max-passes", options.max_passes, "The most passes over the rows");
}

void MatchingFlags::declare_limits(Flags& flags) {
  flags.option(
      "--limit", options.limit,
      "The misfit that slack, ks and probabilistic allow; by default from the sample sizes");
  flags.option(
      "--significance", options.significance,
      "The chance that sampling alone exceeds that default; 0.05 for ks and probabilistic");
}

std::vector<std::string> MatchingFlags::bin_flags() {
  return {"--coordinates", "--bins", "--binning", "--edges", "--time-unit"};
}

std::vector<std::string> MatchingFlags::soft_flags() {
  std::vector<std::string> flags = bin_flags();
  flags.insert(flags.end(),
               {"--lambda", "--max-weight", "--min-weight", "--keep-total", "--drop-unreachable",
                "--distance", "--match-solver", "--match-tolerance", "--match-max-passes"});
  return flags;
}

CoordinateOptions MatchingFlags::coordinate_options() const {
  CoordinateOptions result = binning_;
  std::istringstream lists(edges_);
  for (std::string list; std::getline(lists, list, ';');) {
    const std::size_t sign = list.rfind('=');
    try {
      if (sign == std::string::npos) throw InvalidInput("write it as in 'age=18,30,65;hours=40'");
      const auto edges = FlagType<std::vector<double>>::parse(list.substr(sign + 1));
      if (!result.edges.emplace(list.substr(0, sign), edges).second) {
        throw InvalidInput(fmt::format("'{}' is named twice", list.substr(0, sign)));
      }
    } catch (const InvalidInput& error) {
      throw InvalidInput(fmt::format("--edges: {}", error.what()));
    }
  }
  return result;
}

MatchOptions MatchingFlags::match_options(const Job& job) const {
  MatchOptions result = options;
  result.seed = job.seed();
  return result;
}

MatchOptions MatchingFlags::means_options(const Job& job, MatchMethod method) const {
  MatchOptions result = match_options(job);
  if (method == MatchMethod::soft) {
    if (result.lambda.empty()) result.lambda = {kDefaultLambda};
  } else if (method != MatchMethod::hard && method != MatchMethod::rake) {
    throw InvalidInput("--means takes --method soft, hard or rake");
  } else if (!result.lambda.empty()) {
    throw InvalidInput("--lambda applies to soft matching only");
  }
  if (method == MatchMethod::rake) result.distance = Distance::entropy;
  return result;
}

Coordinates MatchingFlags::coordinates(Job& job, const RatingsView& log,
                                       const RatingsView& recent) const {
  return rating_coordinates(job.context(), log, recent, coordinate_names, coordinate_options());
}

Matching MatchingFlags::match(Job& job, const Coordinates& coordinates, MatchMethod method) const {
  Matching matching = match_by(method, job.context(), coordinates, match_options(job));
  job.warn(matching.warnings);
  return matching;
}

Matching match_by(MatchMethod method, Context& context, const Coordinates& coordinates,
                  const MatchOptions& options) {
  switch (method) {
    case MatchMethod::soft:
      break;
    case MatchMethod::hard:
      return hard_match(context, coordinates, options);
    case MatchMethod::slack:
      return slack_match(context, coordinates, options);
    case MatchMethod::ks:
      return ks_match(context, coordinates, options);
    case MatchMethod::probabilistic:
      return probabilistic_match(context, coordinates, options);
    case MatchMethod::rake:
      return rake(context, coordinates, options);
  }
  return soft_match(context, coordinates, options);
}

std::string solver_name(MatchSolver solver) { return name_of(solver); }

Report balance_report(const Matching& matching) {
  Report rows = Report::array();
  for (const Mismatch& mismatch : matching.balance) {
    rows.push_back({{"column", mismatch.name},
                    {"measure", mismatch.source_shares.empty() ? "mean" : "total variation"},
                    {"before", mismatch.before},
                    {"after", mismatch.after},
                    {"unreachable", mismatch.unreachable}});
  }
  return rows;
}

}  // namespace tare::cli
