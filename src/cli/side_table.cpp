#include "side_table.hpp"

#include <vector>

namespace tare::cli {
namespace {

// The library's messages name a column and a row, but not the file.
template <class Make>
SideFeatures naming_file(Job& job, const std::string& path, const Make& make) {
  try {
    SideFeatures features = make();
    for (const std::string& warning : features.matrix.warnings) {
      job.warn(fmt::format("{}: {}", path, warning));
    }
    return features;
  } catch (const InvalidInput& error) {
    throw InvalidInput(fmt::format("{}: {}", path, error.what()));
  }
}

}  // namespace

void SideTable::declare(Flags& flags) {
  flags.input("--" + side_ + "-features", path_,
              "A table with a row for each " + side_ + ": an id, numbers and categories",
              Need::optional);
  flags.option("--" + side_ + "-id-column", options_.id_column,
               "That table's column of ids, by name or number");
}

void SideTable::declare_for_training(Flags& flags) {
  declare(flags);
  FeatureOptions& features = options_.features;
  flags.option("--" + side_ + "-columns", features.columns, "Its columns to use; by default, all");
  flags.option("--" + side_ + "-categorical", features.categorical,
               "Its number columns whose values are levels");
  flags.option("--" + side_ + "-max-levels", features.max_levels,
               "The most levels that one of its columns may have");
  flags.flag("--" + side_ + "-no-standardize", features.standardize, "Use its numbers as they are",
             false);
}

void SideTable::refuse_unused_flags(const Job& job) const {
  if (given()) return;
  for (const char* name : {"id-column", "columns", "categorical", "max-levels", "no-standardize"}) {
    job.refuse({fmt::format("--{}-{}", side_, name)}, fmt::format("needs --{}-features", side_));
  }
}

DataFile SideTable::open(Job& job, const Inputs& inputs) const {
  std::vector<std::string> text_columns = options_.features.categorical;
  text_columns.push_back(options_.id_column);
  return inputs.open(job, path_, text_columns);
}

SideFeatures SideTable::fit(Job& job, const DataFile& file) const {
  const Table table = file.table();
  return naming_file(job, path_, [&] { return fit_side_features(table, options_); });
}

std::optional<SideFeatures> SideTable::fit(Job& job, const Inputs& inputs) const {
  if (!given()) return std::nullopt;
  return fit(job, open(job, inputs));
}

std::optional<SideFeatures> SideTable::encode(Job& job, const Inputs& inputs,
                                              const FeatureEncoder& encoder) const {
  if (!given()) return std::nullopt;
  std::vector<std::string> text_columns = {options_.id_column};
  for (const EncodedColumn& column : encoder.columns) {
    if (column.categorical) text_columns.push_back(column.name);
  }
  const Table table = inputs.table(job, path_, text_columns);
  return naming_file(job, path_,
                     [&] { return encode_side_features(encoder, table, options_.id_column); });
}

}  // namespace tare::cli
