#include <utility>

#include "tare/arrow.hpp"

#include "data/column_index.hpp"
#include "io/readers.hpp"

namespace tare {

SideFeatures read_side_features(const std::filesystem::path& path,
                                const SideFeatureOptions& options, const ReadOptions& reading,
                                const FeatureEncoder* encoder) {
  return read_side_features(DataFile(path, reading), options, encoder);
}

SideFeatures read_side_features(const DataFile& file, const SideFeatureOptions& options,
                                const FeatureEncoder* encoder) {
  const ReadOptions& reading = file.options();
  ReadOptions with_text = reading;
  std::vector<std::string>& text = with_text.text_columns;
  text.insert(text.end(), options.features.categorical.begin(), options.features.categorical.end());
  if (!options.id_column.empty()) text.push_back(options.id_column);
  for (const EncodedColumn& column : encoder ? encoder->columns : std::vector<EncodedColumn>()) {
    if (column.categorical) text.push_back(column.name);
  }
  const DataFile typed = file.with(std::move(with_text));
  const bool sparse = typed.is_libsvm();
  MultilabelRows rows = sparse ? typed.multilabel() : MultilabelRows();
  const Table table = sparse ? Table() : typed.table();
  SideFeatures features;
  // The encoder's messages name a column and a row, but not the file.
  try {
    if (sparse && options.id_column.empty()) {
      return {.ids = Ids::numbered(static_cast<std::int32_t>(rows.features.rows())),
              .sparse = std::move(rows.features)};
    }
    features = sparse    ? sparse_side_features(std::move(rows))
               : encoder ? encode_side_features(*encoder, table, options.id_column)
                         : fit_side_features(table, options);
  } catch (const InvalidInput& error) {
    detail::refuse("{}: {}", typed.name(), error.what());
  }
  for (const std::string& warning : features.matrix.warnings) {
    if (reading.on_warning) reading.on_warning(fmt::format("{}: {}", typed.name(), warning));
  }
  const detail::ColumnIndex index(table);
  const auto names_ids = [&](const std::string& name) {
    return index.find(name) == index.find(options.id_column);
  };
  if (std::ranges::none_of(reading.text_columns, names_ids)) {
    features.ids =
        detail::with_whole_numbers(std::move(features.ids), typed.name(), options.id_column);
  }
  return features;
}

}  // namespace tare
