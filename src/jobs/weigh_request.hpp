#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tare/weigh.hpp"

#include "jobs/weigh_settings.hpp"

namespace tare::detail {

/// The rows of a `weigh` or a `validate`, and its settings with what they leave open filled in.
/// Whatever reads the rows here is collective.
struct WeighRequest {
  /// Checks the ranges, and reads the columns of weights.
  WeighRequest(Context& on, Dataset rows, std::optional<Dataset> like, WeighOptions settings);

  /// Decides between tables and logs, and chooses a table's columns.
  void open(bool needs_logs);

  /// Throws `InvalidInput` if there is none.
  const Dataset& needed_target() const;
  /// A column of the source. Throws `InvalidInput` if there is none.
  const Column& column(const std::string& name) const;
  /// The source's columns that say nothing of how the samples differ: weights, the outcome and
  /// `options.leave_out`.
  Words left_out() const;
  /// Whether the log has values, in any share.
  bool is_rated() const;

  /// The bins of the source and the target.
  Coordinates coordinates() const;
  MatchOptions match_options() const;
  RatioOptions ratio_options() const;

  Context& context;
  Dataset source;
  std::optional<Dataset> target;
  std::optional<std::vector<Margin>> margins;
  WeighOptions options;
  /// As the caller gave them.
  GivenSettings given;
  bool on_logs = false;
  /// Its size, as given or as the margins count it.
  std::optional<double> population;
  std::vector<std::string> notes;
};

}  // namespace tare::detail
