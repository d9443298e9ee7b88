#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include "tare/export.hpp"

namespace TARE_API tare {

/// Where an array lies.
enum class Memory { host, device };

namespace detail {
void copy_to_host(void* to, const void* from, std::size_t bytes, Memory memory);
}  // namespace detail

/// A read-only array in host or GPU memory. Every call takes either kind, and copies only if the
/// array is not yet where its context computes. GPU work that writes the array must have finished
/// before the call, or be queued on a `ContextOptions::stream`.
///
/// It borrows a pointer or a named container, which must outlive it. It takes over a temporary
/// container, and shares an `Array`, so a view of either can be kept.
template <class T>
class View {
 public:
  View() = default;

  View(const T* data, std::int64_t size, Memory memory = Memory::host)
      : data_(data), size_(size), memory_(memory) {}

  /// Views a `std::vector`, `std::array` or `std::span` on the host.
  template <std::ranges::contiguous_range Range>
    requires std::same_as<std::ranges::range_value_t<Range>, T>
  View(const Range& range) : View(std::ranges::data(range), std::ranges::ssize(range)) {}

  /// Takes over a temporary container.
  template <std::ranges::contiguous_range Range>
    requires std::same_as<std::ranges::range_value_t<Range>, T> &&
             (!std::ranges::borrowed_range<Range>)
  View(Range&& range) {
    auto kept = std::make_shared<const std::remove_cv_t<Range>>(std::forward<Range>(range));
    *this = View(View(*kept), kept);
  }

  /// Keeps `owner` alive for as long as the elements are in use.
  View(const View& elements, std::shared_ptr<const void> owner) : View(elements) {
    owner_ = std::move(owner);
  }

  const T* data() const { return data_; }
  std::int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Memory memory() const { return memory_; }

  /// Copies the elements to the host. Waits for each `ContextOptions::stream` on their GPU.
  std::vector<T> to_vector() const {
    std::vector<T> copy(size_);
    detail::copy_to_host(copy.data(), data_, copy.size() * sizeof(T), memory_);
    return copy;
  }

 private:
  const T* data_ = nullptr;
  std::int64_t size_ = 0;
  Memory memory_ = Memory::host;
  std::shared_ptr<const void> owner_;
};

/// A result that stays on the device that computed it, so that the next call reads it in place.
/// It is immutable and complete when returned. Copies share it, and it may outlive its context.
template <class T>
class Array : public View<T> {
 public:
  Array() = default;

  /// Keeps `owner` alive for as long as the elements are in use.
  Array(const View<T>& elements, std::shared_ptr<const void> owner)
      : View<T>(elements, std::move(owner)) {}

  /// Takes over a host vector.
  explicit Array(std::vector<T> elements) : View<T>(std::move(elements)) {}
};

/// A dense matrix, one row after another with no gaps: `values` has rows x columns elements.
struct MatrixView {
  View<float> values;
  std::int64_t rows = 0;
  std::int32_t columns = 0;
};

}  // namespace tare
