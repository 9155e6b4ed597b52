// Decides how many steps to take between looks at the clock.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace nnc::train {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  /// The seconds so far, after which it starts again.
  double lap() {
    const Clock::time_point before = start_;
    start_ = Clock::now();
    return std::chrono::duration<double>(start_ - before).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Gives runs of steps that last long enough to hide what happens between them, yet seem instant to a person.
class Pace {
 public:
  [[nodiscard]] int64_t steps() const { return steps_; }

  void took(double seconds) {
    constexpr double aim = 0.02;
    if (seconds < aim / 2) steps_ *= 2;
    if (seconds > aim * 2) steps_ = std::max<int64_t>(steps_ / 2, 1);
  }

 private:
  int64_t steps_ = 1;
};

}  // namespace nnc::train
