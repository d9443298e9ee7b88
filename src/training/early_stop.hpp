#pragma once

#include <chrono>
#include <optional>

#include "tare/context.hpp"

namespace tare::detail {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// What ends a fit early, but with a model: a time limit, or the monitor of a fit that tunes.
class EarlyStop {
 public:
  /// The clock starts now. Collective, as are the calls that read it.
  explicit EarlyStop(Context& context, std::optional<double> time_limit = {});
  EarlyStop(const EarlyStop&) = delete;
  EarlyStop& operator=(const EarlyStop&) = delete;
  ~EarlyStop();

  /// From now on, a monitor that returns false sets `asked` on every process, and cancels nothing.
  void take_over_monitor();
  bool asked() const { return asked_; }
  /// Whether work of so many seconds would end past the limit.
  bool late(double seconds = 0) const;
  bool due(double seconds = 0) const { return asked() || late(seconds); }

  /// While this is set, reporting progress throws `Cancelled` if `due` for these seconds.
  std::optional<double> cancels_within;

 private:
  Context& context_;
  Stopwatch clock_;
  std::optional<double> time_limit_;
  bool limited_;
  std::optional<Monitor> callers_monitor_;
  bool asked_ = false;
};

}  // namespace tare::detail
