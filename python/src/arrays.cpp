// Arrays and Arrow streams, to and from Python.

#include <array>
#include <limits>

#include "tare/arrow.hpp"
#include "tare/arrow_abi.hpp"

#include "bindings.hpp"

namespace bindings {
namespace {

// What a DLPack capsule held. The package looks at its type and strides before it passes it on.
struct GpuArray {
  nb::ndarray<nb::ro> array;
};

template <class T>
using HostArray = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;

template <class T, class Borrowed>
View<T> shared_view(const Borrowed& array, Memory memory) {
  View<T> elements(static_cast<const T*>(array.data()), static_cast<std::int64_t>(array.size()),
                   memory);
  return {std::move(elements), std::make_shared<const Borrowed>(array)};
}

nb::dict layout_record(const GpuArray& on_gpu) {
  const auto& array = on_gpu.array;
  return record({{"shape", std::span(array.shape_ptr(), array.ndim())},
                 {"strides", std::span(array.stride_ptr(), array.ndim())},
                 {"code", int{array.dtype().code}},
                 {"bits", int{array.dtype().bits}}});
}

// `first` counts from the array's first element, and is negative if a stride is.
nb::object download(const GpuArray& on_gpu, std::int64_t first, std::int64_t count) {
  const auto* start = static_cast<const std::uint8_t*>(on_gpu.array.data()) + first;
  return array_object(View<std::uint8_t>(start, count, Memory::device));
}

}  // namespace

template <class T>
View<T> view_of(nb::handle array) {
  if (array.is_none()) return {};
  if (!nb::isinstance<GpuArray>(array)) {
    return shared_view<T>(nb::cast<HostArray<T>>(array, false), Memory::host);
  }
  return shared_view<T>(nb::cast<const GpuArray&>(array).array, Memory::device);
}

MatrixView matrix_of(nb::handle array) {
  const nb::object shape = array.attr("shape");
  const auto columns = nb::cast<std::int64_t>(shape[1]);
  if (columns > std::numeric_limits<std::int32_t>::max()) {
    throw InvalidInput("a matrix must have fewer than 2^31 columns");
  }
  return {view_of<float>(array), nb::cast<std::int64_t>(shape[0]),
          static_cast<std::int32_t>(columns)};
}

SparseView sparse_of(nb::handle parts) {
  return {view_of<std::int64_t>(parts[0]), view_of<std::int32_t>(parts[1]),
          view_of<float>(parts[2]), nb::cast<std::int32_t>(parts[3])};
}

template <class T>
nb::object array_object(View<T> values, std::optional<std::size_t> columns) {
  const auto size = static_cast<std::size_t>(values.size());
  if (values.memory() == Memory::device) values = unlocked([&] { return values.to_vector(); });
  if (size == 0) values = std::vector<T>(1);  // NumPy takes no null pointer.
  auto* kept = new View<T>(std::move(values));
  const nb::capsule owner(kept, [](void* view) noexcept { delete static_cast<View<T>*>(view); });
  const std::array shape{size / std::max<std::size_t>(columns.value_or(1), 1), columns.value_or(1)};
  // The package makes the arrays that a model shares read-only.
  return nb::cast(nb::ndarray<nb::numpy, T>(const_cast<T*>(kept->data()), columns ? 2 : 1,
                                            shape.data(), owner));
}

template View<std::uint8_t> view_of(nb::handle);
template View<std::int32_t> view_of(nb::handle);
template View<std::int64_t> view_of(nb::handle);
template View<float> view_of(nb::handle);
template View<double> view_of(nb::handle);
template nb::object array_object(View<std::uint8_t>, std::optional<std::size_t>);
template nb::object array_object(View<std::int32_t>, std::optional<std::size_t>);
template nb::object array_object(View<std::int64_t>, std::optional<std::size_t>);
template nb::object array_object(View<float>, std::optional<std::size_t>);
template nb::object array_object(View<double>, std::optional<std::size_t>);

nb::object stream_capsule(const std::function<void(ArrowArrayStream*)>& fill) {
  auto* stream = new ArrowArrayStream{};
  nb::capsule owner(stream, "arrow_array_stream", [](void* held) noexcept {
    const std::unique_ptr<ArrowArrayStream> unread(static_cast<ArrowArrayStream*>(held));
    if (unread->release != nullptr) unread->release(unread.get());
  });
  run_unlocked([&] { fill(stream); });
  return owner;
}

nb::object table_capsule(const Table& table, const std::vector<std::string>& integer_columns) {
  return stream_capsule([&](ArrowArrayStream* out) { to_arrow(table, out, integer_columns); });
}

void bind_arrays(nb::module_& module) {
  nb::class_<GpuArray>(module, "GpuArray")
      .def(nb::init<nb::ndarray<nb::ro>>())
      .def_prop_ro(
          "shape",
          [](const GpuArray& array) -> nb::object { return layout_record(array)["shape"]; })
      .def("layout", layout_record)
      .def("download", download);
}

}  // namespace bindings
