#pragma once

// Where the public API meets the kernels: a context's queue, and arrays going in and out.

#include <memory>
#include <utility>

#include "tare/context.hpp"
#include "tare/view.hpp"

#include "runtime/buffer.hpp"
#include "runtime/dispatch.hpp"

namespace tare::detail {

using kernels::Buffer;
using kernels::Index;
using kernels::MatrixSpan;
using kernels::Queue;
using kernels::Span;

Queue& queue_of(Context& context);
const Monitor& monitor_of(Context& context);

/// Tells the context's monitor, and throws `Cancelled` if it says to stop.
void report(Context& context, const Progress& progress);

inline Memory memory_of(const Queue& queue) {
  return queue.on_gpu() ? Memory::device : Memory::host;
}

template <class T>
View<std::remove_const_t<T>> view_of(const Queue& queue, Span<T> values) {
  return {values.data(), values.size(), memory_of(queue)};
}

/// A caller's array in the queue's memory: borrowed if it is there already, otherwise copied.
/// A borrowed array is aligned only as its type is.
template <class T>
class Resident : public Span<const T> {
 public:
  Resident() = default;

  Resident(Queue& queue, View<T> view) : Span<const T>(view.data(), view.size()) {
    if (view.memory() == memory_of(queue)) return;
    copy_ = Buffer<T>(queue, view.size());
    if (view.memory() == Memory::host) {
      queue.upload(copy_.data(), view.data(), copy_.bytes());
    } else {
      copy_to_host(copy_.data(), view.data(), copy_.bytes(), Memory::device);
    }
    Span<const T>::operator=(copy_);
  }

  /// Takes over an array that was computed in place of the caller's.
  explicit Resident(Buffer<T> computed) : Span<const T>(computed), copy_(std::move(computed)) {}

 private:
  Buffer<T> copy_;
};

/// Shares ownership of `value`, whose buffers belong to `queue`, and keeps the queue alive for it.
template <class Value>
std::shared_ptr<const Value> keep_with(Queue& queue, Value value) {
  struct Kept {
    std::shared_ptr<Queue> queue;  // First, so that it is destroyed last.
    Value value;
  };
  const auto kept = std::make_shared<const Kept>(Kept{queue.shared_from_this(), std::move(value)});
  return {kept, &kept->value};
}

/// Hands a buffer to the caller, once the work that fills it has finished.
template <class T>
Array<T> publish(Queue& queue, Buffer<T> buffer) {
  queue.wait();
  const View<T> view = view_of(queue, buffer);
  return {view, keep_with(queue, std::move(buffer))};
}

}  // namespace tare::detail
