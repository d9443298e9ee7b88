// The fits on the rows of a file, whose columns may have names.

#include "tare/fm.hpp"
#include "tare/io.hpp"
#include "tare/pu_linear.hpp"

#include "core/checks.hpp"

namespace tare {
namespace {

void require_row_labels(const LibsvmRows& rows, std::string_view what) {
  detail::require(!rows.labels.empty(), "{} has no labels", what);
}

// A copy with the columns of `names` first, unless they can stay as they are.
std::optional<LibsvmRows> reordered_rows(const LibsvmRows& rows, const Ids& names,
                                         std::string_view what) {
  require_row_labels(rows, what);
  if (names.empty() || rows.column_names.empty() || names == rows.column_names) return std::nullopt;
  LibsvmRows copy = rows;
  copy.order_columns(names, what);
  return copy;
}

}  // namespace

Fitted<FmModel, FmOptions> fit(Context& context, const LibsvmRows& rows, FmOptions options,
                               const LibsvmRows* validation_rows) {
  FmTraining& training = options.training;
  const Ids known = training.warm_start ? training.warm_start->column_names() : Ids();
  const auto train_copy = reordered_rows(rows, known, "`rows`");
  const LibsvmRows& train = train_copy ? *train_copy : rows;
  if (!train.column_names.empty()) options.column_names = train.column_names;
  std::optional<LibsvmRows> held_copy;
  if (validation_rows != nullptr) {
    held_copy = reordered_rows(*validation_rows, options.column_names, "`validation_rows`");
    const LibsvmRows& held = held_copy ? *held_copy : *validation_rows;
    training.validation_rows = held.features;
    training.validation_labels = held.labels;
  }
  return fit_fm(context, train.features, train.labels, options);
}

Fitted<LinearModel, PuLinearOptions> fit(Context& context, const LibsvmRows& rows,
                                         PuLinearOptions options) {
  require_row_labels(rows, "`rows`");
  if (!rows.column_names.empty()) options.column_names = rows.column_names;
  return fit_pu_linear(context, rows.features, rows.labels, options);
}

}  // namespace tare
