#pragma once

#include <algorithm>
#include <chrono>
#include <string>

#include <fmt/core.h>
#include <unistd.h>

#include "tare/context.hpp"

namespace tare::cli {

/// One line on standard error that redraws itself. It stays silent unless that is a terminal.
class ProgressBar {
 public:
  void show(const Progress& progress) {
    const auto now = std::chrono::steady_clock::now();
    if (!on_terminal_ || (visible_ && now - drawn_ < kRedrawInterval)) return;
    drawn_ = now;
    visible_ = true;
    if (progress.total <= 0) {
      return fmt::print(stderr, "{}{}: step {}", kEraseLine, progress.task, progress.done);
    }
    const std::string filled(
        std::clamp<std::int64_t>(kWidth * progress.done / progress.total, 0, kWidth), '#');
    fmt::print(stderr, "{}{} [{:.<{}}] {}/{}", kEraseLine, progress.task, filled, kWidth,
               progress.done, progress.total);
  }

  void clear() {
    if (visible_) fmt::print(stderr, "{}", kEraseLine);
    visible_ = false;
  }

 private:
  static constexpr std::chrono::milliseconds kRedrawInterval{80};
  static constexpr std::int64_t kWidth = 30;
  static constexpr const char* kEraseLine = "\r\x1b[K";

  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool visible_ = false;
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace tare::cli
