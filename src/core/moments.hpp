#pragma once

namespace tare::detail {

/// The mean and the variance of weighted values, by West's update, which keeps the variance of
/// values that lie far from 0. Two can be joined, so `Team::sum` takes them.
class RunningMoments {
 public:
  RunningMoments() = default;

  void add(double value, double weight = 1) { *this = *this + RunningMoments(value, weight); }
  bool empty() const { return total_ == 0; }
  double mean() const { return mean_; }
  /// 0 if there are no values.
  double variance() const { return empty() ? 0 : squares_ / total_; }

  friend RunningMoments operator+(RunningMoments a, const RunningMoments& b) {
    if (b.empty()) return a;
    a.total_ += b.total_;
    const double step = b.mean_ - a.mean_;
    a.mean_ += step * (b.total_ / a.total_);
    a.squares_ += b.squares_ + b.total_ * step * (b.mean_ - a.mean_);
    return a;
  }

 private:
  RunningMoments(double value, double weight) : total_(weight), mean_(value) {}

  double total_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

}  // namespace tare::detail
