#include "data/features/encoder_file.hpp"

#include "core/model_sections.hpp"
#include "data/columns.hpp"

namespace tare::detail {
namespace {

void put_encoded_column(ModelWriter& file, const std::string& name, const EncodedColumn& column) {
  file.put(name + ".column", column.name);
  put_flag(file, name + ".has_missing", column.marks_missing);
  if (!column.separator.empty()) file.put(name + ".separator", column.separator);
  if (column.categorical) return file.put_ids(name + ".levels", column.levels);
  file.put_value(name + ".mean", column.mean);
  file.put_value(name + ".deviation", column.deviation);
  file.put_value(name + ".fill", column.fill);
}

EncodedColumn get_encoded_column(const ModelReader& file, const std::string& name) {
  EncodedColumn column{.name = file.get_text(name + ".column"),
                       .categorical = !file.has(name + ".mean"),
                       .marks_missing = get_flag(file, name + ".has_missing")};
  if (column.categorical) {
    column.levels = respelled(file.get_ids(name + ".levels"));
    if (file.has(name + ".separator")) column.separator = file.get_text(name + ".separator");
  } else {
    column.mean = get_number<double>(file, name + ".mean");
    column.deviation = get_positive<double>(file, name + ".deviation");
    column.fill = get_number<double>(file, name + ".fill");
  }
  return column;
}

}  // namespace

void put_encoder(ModelWriter& file, const std::string& name, const FeatureEncoder& encoder) {
  if (encoder.columns.empty()) return;
  file.put_value(name + ".count", static_cast<std::int32_t>(encoder.columns.size()));
  for (int index = 0; const EncodedColumn& column : encoder.columns) {
    put_encoded_column(file, name + "." + std::to_string(index++), column);
  }
}

FeatureEncoder get_encoder(const ModelReader& file, const std::string& name) {
  FeatureEncoder encoder;
  if (!file.has(name + ".count")) return encoder;
  const auto count = get_positive<std::int32_t>(file, name + ".count");
  for (int index = 0; index < count; ++index) {
    encoder.columns.push_back(get_encoded_column(file, name + "." + std::to_string(index)));
  }
  return encoder;
}

}  // namespace tare::detail
