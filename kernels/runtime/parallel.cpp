#include "runtime/parallel.hpp"

#include <atomic>
#include <cstring>
#include <exception>
#include <mutex>
#include <utility>

#include <omp.h>

#include "tare/error.hpp"
#include "tare/interrupt.hpp"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace tare::kernels {
namespace {

// ThreadSanitizer cannot see into OpenMP's runtime, so it is told of each fork and join.
#ifdef __SANITIZE_THREAD__
void announce(char& event) { __tsan_release(&event); }
void observe(char& event) { __tsan_acquire(&event); }
#else
void announce(char& /*event*/) {}
void observe(char& /*event*/) {}
#endif

thread_local const std::function<bool()>* stop_of_thread = nullptr;

void stop_if_interrupted() {
  if (stop_of_thread != nullptr && (*stop_of_thread)()) throw Cancelled("the call was interrupted");
}

// Not instrumented, as OpenMP hands the workers these variables before they can observe the fork.
template <class Work>
[[gnu::no_sanitize("thread")]] void on_workers(int threads, const Work& work) {
  char forked = 0, joined = 0;
  announce(forked);
#pragma omp parallel num_threads(threads)
  {
    observe(forked);
    work(omp_get_thread_num());
    announce(joined);
  }
  observe(joined);
}

}  // namespace

int resolve_threads(int requested) { return requested > 0 ? requested : omp_get_max_threads(); }

void parallel_tasks(int threads, Index tasks, const std::function<void(Index, int)>& body) {
  if (threads <= 1 || tasks <= 1) {
    for (Index task = 0; task < tasks; ++task) {
      stop_if_interrupted();
      body(task, 0);
    }
    return;
  }
  std::atomic<Index> next = 0;
  std::mutex failure_lock;
  std::exception_ptr failure;
  Index failed_task = tasks;
  const auto take_task = [&] { return next.fetch_add(1, std::memory_order_relaxed); };
  on_workers(threads, [&](int worker) {
    for (Index task = take_task(); task < tasks; task = take_task()) {
      try {
        stop_if_interrupted();
        body(task, worker);
      } catch (...) {
        next = tasks;  // Every earlier task has been handed out already.
        const std::scoped_lock lock(failure_lock);
        if (task < failed_task) {
          failed_task = task;
          failure = std::current_exception();
        }
      }
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void parallel_copy(int threads, void* to, const void* from, std::size_t bytes) {
  constexpr Index kBytesPerTask = 1 << 20;
  parallel_ranges(threads, static_cast<Index>(bytes), kBytesPerTask, [&](Index begin, Index end) {
    std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin,
                end - begin);
  });
}

}  // namespace tare::kernels

tare::InterruptScope::InterruptScope(std::function<bool()> stop)
    : stop_(std::move(stop)), outer_(std::exchange(kernels::stop_of_thread, &stop_)) {}

tare::InterruptScope::~InterruptScope() { kernels::stop_of_thread = outer_; }
