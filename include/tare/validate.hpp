#pragma once

// Does the weighting help? docs/verdict.md explains the method.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tare/adapt.hpp"
#include "tare/context.hpp"
#include "tare/coordinates.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/learner.hpp"
#include "tare/view.hpp"
#include "tare/weights.hpp"

namespace TARE_API tare {

/// What a candidate is, in the terms of `tare weigh`.
struct CandidateLabel {
  std::string method;
  /// The coordinates or columns that it weighs by.
  std::vector<std::string> coordinates;
  /// Its options by name, such as "lambda" with one value for each coordinate.
  std::vector<std::pair<std::string, std::vector<double>>> settings;

  friend bool operator==(const CandidateLabel&, const CandidateLabel&) = default;
};

/// One weighting to try.
struct Candidate {
  CandidateLabel label;
  /// Computes one weight for each source row. It may be called more than once. If it throws
  /// `Infeasible`, the candidate is left out with a warning. It may be null if there is a
  /// `weighting`, and the rows then keep their base weights.
  std::function<Weighting()> weigh;
  /// Optional: a rule that the learner applies on top, such as decays for its sides.
  LogWeighting weighting;
  /// For weights that are fitted to the target's labels: `weigh` under these weights of the
  /// target's rows. Each half of the target is then scored under weights that were fitted to the
  /// other.
  std::function<Weighting(View<float>)> weigh_toward;
};

/// The weightings that `validate` tries.
struct Candidates {
  std::vector<Candidate> list;
  /// Optional. Given the best candidate of each coordinate that helped alone, makes one that
  /// matches them together, or one with no weights to try nothing.
  std::function<Candidate(const std::vector<CandidateLabel>&)> combine;
};

/// Options of `validate`.
struct ValidateOptions {
  int repeats = 3;
  int folds = 5;
  bool ignore_target_labels = false;
  /// The source's own weights, which the baseline trains with; empty counts each row once.
  View<float> base_weights;
  /// A weight for each target row, when the target is scored.
  View<float> target_weights;
  std::uint64_t seed = 0;
};

namespace detail {
/// The settings that `ValidateOptions` and `VerdictOptions` share.
template <class Options>
Fields trial_fields(Options& options) {
  return {
      Field("repeats", &options.repeats, "Seeds to train with, if the learner has one").at_least(1),
      Field("folds", &options.folds,
            "Folds of the source, if the target has no labels and the learner holds out no rows "
            "itself")
          .at_least(2),
      Field("ignore_target_labels", &options.ignore_target_labels,
            "Score held-out source rows even if the target has labels"),
      Field("seed", &options.seed, "Seeds the folds and the two halves")};
}
}  // namespace detail

inline Fields fields(ValidateOptions& options) { return detail::trial_fields(options); }

/// Gains are in basis points (1e-4) of the unweighted error, and positive when weighting helps.
struct CandidateResult {
  CandidateLabel label;
  double error = 0;
  double gain = 0;
  double standard_error = 0;
  double effective_size = 0;  ///< Of its weights.
};

/// What `validate` returns.
struct Verdict {
  /// `helps` if the gain is over two standard errors, `hurts` if every candidate loses by that
  /// much.
  Finding finding = Finding::cannot_tell;
  /// The gain of the best candidate. It is picked on each half of the rows and measured on the
  /// other, so it is free of the luck in the top row of `candidates`.
  double gain = 0;
  double standard_error = 0;
  double unweighted_error = 0;
  /// Best first, by the gain less one standard error.
  std::vector<CandidateResult> candidates;
  /// The first candidate's weights if its gain is over one standard error; otherwise empty, which
  /// every trainer takes as unweighted.
  Array<float> weights;
  /// Likewise, that candidate's rule. A fit takes both, and `log_weights` turns them into columns.
  LogWeighting weighting;
  /// Whether the target's labels were scored, as opposed to held-out source rows.
  bool scored_target = false;
  std::int64_t scored_rows = 0;
  std::vector<std::string> warnings;
};

/// One SVG page: each candidate's gain, with two standard errors to each side.
std::string candidates_svg(const Verdict& verdict, const std::string& title);

/// Writes that page to a file. Throws `InvalidInput` for a bad path, and `IoError` if a write
/// fails.
void plot_candidates(const std::filesystem::path& path, const Verdict& verdict,
                     const std::string& title);

/// Trains unweighted and under each candidate, and compares their losses row by row. `shift` bins
/// the source and the target by whatever differs between them; if the target is not scored, it
/// gives the one ratio that all candidates are scored under. The cost is (candidates + 1) x repeats
/// x folds trainings, and 4 bytes for each scored row, candidate and repeat. Throws `InvalidInput`,
/// `Infeasible` if no candidate is feasible, and whatever the learner throws.
Verdict validate(Context& context, const Coordinates& shift, const Learner& learner,
                 const Candidates& candidates, const ValidateOptions& options = {});

}  // namespace tare
