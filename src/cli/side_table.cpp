#include "side_table.hpp"

#include <vector>

namespace tare::cli {

SideFeatures read_side_features(Job& job, const Inputs& inputs, const std::string& path,
                                const SideFeatureOptions& options, const FeatureEncoder* encoder) {
  std::vector<std::string> text_columns = options.features.categorical;
  if (!options.id_column.empty()) text_columns.push_back(options.id_column);
  for (const EncodedColumn& column : encoder ? encoder->columns : std::vector<EncodedColumn>()) {
    if (column.categorical) text_columns.push_back(column.name);
  }
  const DataFile file = inputs.open(job, path, text_columns);
  const bool sparse = file.is_libsvm();
  MultilabelRows rows = sparse ? file.multilabel() : MultilabelRows();
  const Table table = sparse ? Table() : file.table();
  // The library's messages name a column and a row, but not the file.
  try {
    if (sparse && options.id_column.empty()) {
      return {.ids = Ids::numbered(static_cast<std::int32_t>(rows.features.rows())),
              .sparse = std::move(rows.features)};
    }
    SideFeatures features = sparse    ? sparse_side_features(std::move(rows))
                            : encoder ? encode_side_features(*encoder, table, options.id_column)
                                      : fit_side_features(table, options);
    for (const std::string& warning : features.matrix.warnings) {
      job.warn(fmt::format("{}: {}", path, warning));
    }
    return features;
  } catch (const InvalidInput& error) {
    throw InvalidInput(fmt::format("{}: {}", path, error.what()));
  }
}

void SideTable::declare(Flags& flags) {
  flags.input("--" + side_ + "-features", path_,
              "A table with a row for each " + side_ + ": an id, numbers and categories",
              Need::optional);
  flags.add(nested(side_, {find_field(fields(options_), "id_column")}));
}

void SideTable::declare_for_training(Flags& flags) {
  declare(flags);
  flags.add(nested(side_, fields(options_.features) +
                              Fields{find_field(fields(options_), "value_separator")}),
            {{side_ + ".standardize", "--" + side_ + "-no-standardize"}});
}

std::vector<std::string> SideTable::encoding_flags() const {
  std::vector<std::string> names = {"columns",        "categorical",     "max-levels",
                                    "no-standardize", "value-separator", "leave-out"};
  for (std::string& name : names) name = fmt::format("--{}-{}", side_, name);
  return names;
}

void SideTable::refuse_unused_flags(const Job& job) const {
  if (given()) return;
  std::vector<std::string> names = encoding_flags();
  names.push_back("--" + side_ + "-id-column");
  job.refuse(names, "needs --" + side_ + "-features");
}

std::optional<SideFeatures> SideTable::fit(Job& job, const Inputs& inputs,
                                           const FeatureEncoder& inherited) const {
  if (!given()) return std::nullopt;
  const bool follows = !inherited.columns.empty() && !job.given_any(encoding_flags());
  try {
    return read_side_features(job, inputs, path_, options_, follows ? &inherited : nullptr);
  } catch (const InvalidInput& error) {
    std::string message = error.what();  // Each side has its own flag.
    if (const auto at = message.find("`max_levels`"); at != std::string::npos) {
      message.insert(at + 1, side_ + ".");
    }
    throw InvalidInput(message);
  }
}

std::optional<SideFeatures> SideTable::encode(Job& job, const Inputs& inputs,
                                              const FeatureEncoder& encoder) const {
  if (!given()) return std::nullopt;
  return read_side_features(job, inputs, path_, options_, &encoder);
}

}  // namespace tare::cli
