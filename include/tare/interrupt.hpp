#pragma once

#include <functional>

#include "tare/export.hpp"

namespace TARE_API tare {

/// While it lives, this thread's calls ask `stop` between small pieces of work on the host, and
/// throw `Cancelled` if it returns true. A context's monitor is asked only between sweeps, which on
/// a large log are seconds apart. `stop` is called on this thread and often, so it must be quick.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<bool()> stop);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  std::function<bool()> stop_;
  const std::function<bool()>* outer_;
};

}  // namespace tare
