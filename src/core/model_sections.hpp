#pragma once

// The kinds of section that models' files share. Each getter refuses the file unless the section
// is there and valid.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "tare/view.hpp"

#include "core/model_file.hpp"

namespace tare::detail {

/// An array on the host or the device.
template <class T>
void put_array(ModelWriter& file, std::string_view name, const Array<T>& array) {
  if (array.memory() == Memory::device) return file.put(name, array.to_vector());
  file.put(name, std::span(array.data(), array.size()));
}

/// The elements of a section of `total` that a reader wants: `size` of them, from `first` on.
struct SectionPart {
  std::int64_t first = 0;
  std::int64_t size = 0;
  std::int64_t total = 0;

  static SectionPart all(std::int64_t count) { return {0, count, count}; }
  /// If each element were so many.
  SectionPart operator*(std::int64_t width) const {
    return {first * width, size * width, total * width};
  }
};

template <class T>
std::vector<T> get_part(const ModelReader& file, std::string_view name, const SectionPart& part) {
  file.verify(file.count<T>(name) == part.total, name);
  return file.get_part<T>(name, part.first, part.size);
}

template <class T>
std::vector<T> get_finite(const ModelReader& file, std::string_view name, const SectionPart& part) {
  std::vector<T> values = get_part<T>(file, name, part);
  file.verify(std::ranges::all_of(values, [](T value) { return std::isfinite(value); }), name);
  return values;
}

template <class T>
std::vector<T> get_finite(const ModelReader& file, std::string_view name, std::int64_t count) {
  return get_finite<T>(file, name, SectionPart::all(count));
}

/// However many there are.
template <class T>
std::vector<T> get_finite(const ModelReader& file, std::string_view name) {
  return get_finite<T>(file, name, file.count<T>(name));
}

template <class T>
T get_number(const ModelReader& file, std::string_view name) {
  return get_finite<T>(file, name, 1).front();
}

template <class T>
T get_not_negative(const ModelReader& file, std::string_view name) {
  const T value = get_number<T>(file, name);
  file.verify(value >= 0, name);
  return value;
}

template <class T>
T get_positive(const ModelReader& file, std::string_view name) {
  const T value = get_number<T>(file, name);
  file.verify(value > 0, name);
  return value;
}

/// Whether each value is greater than the one before.
template <class T>
bool ascends_strictly(const std::vector<T>& values) {
  return std::ranges::adjacent_find(values, std::not_fn(std::less())) == values.end();
}

/// Indices from 0 that ascend strictly.
inline std::vector<std::int32_t> get_indices(const ModelReader& file, std::string_view name) {
  std::vector<std::int32_t> indices = file.get<std::int32_t>(name);
  file.verify(indices.empty() || (indices.front() >= 0 && ascends_strictly(indices)), name);
  return indices;
}

inline void put_flag(ModelWriter& file, std::string_view name, bool value) {
  file.put_value<std::int32_t>(name, value ? 1 : 0);
}

inline bool get_flag(const ModelReader& file, std::string_view name) {
  return file.get_value<std::int32_t>(name) != 0;
}

/// An enumerator is stored by a name, so that its enum may be reordered or grow. A name that a
/// release has written never changes.
template <class Enum>
struct StoredName {
  Enum value;
  std::string_view name;
};

template <class Enum, class Names>
void put_choice(ModelWriter& file, std::string_view name, Enum value, const Names& names) {
  file.put(name, std::ranges::find(names, value, &StoredName<Enum>::value)->name);
}

template <class Names>
auto get_choice(const ModelReader& file, std::string_view name, const Names& names) {
  const auto found =
      std::ranges::find(names, file.get_text(name), [](const auto& entry) { return entry.name; });
  file.verify(found != std::end(names), name);
  return found->value;
}

}  // namespace tare::detail
