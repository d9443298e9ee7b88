#pragma once

// Each method takes checked options and prepared samples.

#include <optional>
#include <vector>

#include "tare/ratios.hpp"

#include "weighting/ratios/model.hpp"
#include "weighting/ratios/samples.hpp"

namespace tare::detail {

struct RatioProblem {
  Context& context;
  Queue& queue;
  Team team;
  const Samples& samples;
  const RatioOptions& options;
  double median_distance;
  /// Rows without copies, to choose settings on. Null if `samples` are such.
  const Samples* pilot = nullptr;
  /// Whether the kernel was learned. The options then have its `sigma` and `lambda`.
  bool learned = false;

  /// The same problem on the pilot, which every process solves alone.
  RatioProblem on_pilot() const {
    if (pilot == nullptr) return *this;
    return {context, queue, Team(), *pilot, options, median_distance, nullptr, learned};
  }

  /// The caller's bandwidth, or else the median distance.
  double bandwidth() const;
  /// The caller's bandwidth, or else those to cross-validate, in ascending order.
  std::vector<double> bandwidths() const;
};

struct RatioFit {
  RatioWeighting report;  ///< All but the weights.
  /// A method gives either a model, or the ratio at each source row that this process holds.
  std::optional<RatioModel> model;
  Buffer<double> ratios;
  /// The source rows that a cap on the model's ratios is set by; 0 for no cap.
  double rows_for_cap = 0;
};

RatioFit fit_kde(const RatioProblem& problem);
RatioFit fit_logistic(const RatioProblem& problem);
RatioFit fit_kmm(const RatioProblem& problem);
RatioFit fit_kliep(const RatioProblem& problem);
RatioFit fit_lsif(const RatioProblem& problem);
/// uLSIF and RuLSIF.
RatioFit fit_ulsif(const RatioProblem& problem);
RatioFit fit_discrepancy(const RatioProblem& problem);

}  // namespace tare::detail
