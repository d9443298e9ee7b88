#pragma once

// What the files of the extension share. They convert and call: the package in python/tare gives
// them arrays of the right types, and makes objects of the dictionaries that they return.

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include "tare/context.hpp"
#include "tare/error.hpp"
#include "tare/fields.hpp"
#include "tare/ids.hpp"
#include "tare/sparse.hpp"
#include "tare/table.hpp"
#include "tare/view.hpp"

namespace nb = nanobind;

struct ArrowArrayStream;

namespace TARE_API tare {
struct Adaptation;
struct FitSummary;
struct LogWeighting;
struct Verdict;
}  // namespace tare

// Not inside `tare`, whose names are exported.
namespace bindings {

using namespace tare;
using Path = std::filesystem::path;

void bind_calls(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_data(nb::module_& module);
void bind_weighing(nb::module_& module);
void bind_fit(nb::module_& module);
void bind_model(nb::module_& module);
void bind_factor_arrays(nb::module_& module);
void bind_words(nb::module_& module);

/// Runs `work` without the GIL. What a signal handler or a callback raises meanwhile stops it, and
/// is raised from here.
void run_unlocked(const std::function<void()>& work);

template <class Work>
auto unlocked(const Work& work) {
  std::optional<decltype(work())> result;
  run_unlocked([&] { result.emplace(work()); });
  return std::move(*result);
}

/// From inside `run_unlocked`, runs `callback` with the GIL. False if it, or an earlier one,
/// raised.
bool call_python(const std::function<void()>& callback);

/// Keeps warnings for the package to issue when this thread's call returns. Needs no GIL.
void warn(const std::vector<std::string>& warnings);

/// As `unlocked`, for a result that has `warnings`.
template <class Work>
auto warned(const Work& work) {
  auto result = unlocked(work);
  warn(result.warnings);
  return result;
}

/// Ids and levels are bytes, so those that are not UTF-8 are escaped as in `os.fsdecode`.
nb::object text_object(std::string_view text);

/// An id as the readers spell it.
std::string id_text(nb::handle id);
std::vector<std::string> id_texts(nb::handle ids);
/// Refuses a repeat, and calls it `what`.
Ids distinct_ids(nb::handle ids, const std::string& what);
nb::list text_list(const Ids& ids);

/// Pairs of id and score. An id has the type with this kind in NumPy: 'i', 'f', 'S' or 'U'.
nb::list scored_list(const std::vector<Scored>& ranked, char kind);

/// Sets the fields that `settings` names, each from a text or a list of texts, and checks them.
void set_fields(const Fields& table, nb::handle settings);
nb::dict field_values(const Fields& table);
/// The name, type, default, range and help of each field.
nb::list describe(const Fields& table);

template <class Options>
Options options_from(nb::handle settings) {
  Options options;
  set_fields(fields(options), settings);
  return options;
}

template <class Options>
nb::list describe() {
  Options defaults;
  return describe(fields(defaults));
}

/// Cut points by column, from a dictionary of arrays.
std::map<std::string, std::vector<double>> edges_of(nb::handle edges);

/// A contiguous NumPy array or `GpuArray`, which the view keeps alive. Empty for None.
template <class T>
View<T> view_of(nb::handle array);
MatrixView matrix_of(nb::handle array);
/// From a tuple of offsets, columns, values and the number of columns.
SparseView sparse_of(nb::handle parts);

/// The object of a bound class, or null for None.
template <class T>
const T* pointer_to(nb::handle object) {
  return object.is_none() ? nullptr : nb::cast<const T*>(object);
}

/// A NumPy array that shares `values` if they are on the host.
template <class T>
nb::object array_object(View<T> values, std::optional<std::size_t> columns = {});

/// Any part of a result. An enum is its word, and a vector is a list.
struct Value : nb::object {
  template <class T>
  Value(const T& value) : nb::object(convert(value)) {}

 private:
  template <class T>
  static nb::object convert(const T& value) {
    if constexpr (std::is_base_of_v<nb::handle, T>) {
      return nb::borrow(value);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      return text_object(value);
    } else if constexpr (std::is_enum_v<T>) {
      return text_object(name_of(value));
    } else if constexpr (std::is_base_of_v<View<float>, T>) {
      return array_object<float>(value);
    } else if constexpr (requires { value.has_value(); }) {
      return value ? convert(*value) : nb::none();
    } else if constexpr (requires { value.begin(); }) {
      nb::list list;
      for (const auto& element : value) list.append(convert(element));
      return list;
    } else {
      return nb::cast(value, nb::rv_policy::copy);
    }
  }
};

nb::dict record(std::initializer_list<std::pair<const char*, Value>> entries);

/// The capsule of an Arrow stream, which `fill` fills without the GIL.
nb::object stream_capsule(const std::function<void(ArrowArrayStream*)>& fill);
nb::object table_capsule(const Table& table, const std::vector<std::string>& integer_columns = {});

nb::dict rule_record(LogWeighting rule);
nb::object adaptation_record(const std::optional<Adaptation>& adaptation);
nb::dict verdict_record(const Verdict& verdict);
nb::dict fit_record(const FitSummary& fit, const Fields& used);

}  // namespace bindings
