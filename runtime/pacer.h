// Decides whether a team's threads are worth using just now. They are not when the cores are busy with other work,
// or when a short step's data must cross between cores that are far apart, and both can change at any time.
// Either way the same pieces run, so no result depends on it.
#pragma once

#include <chrono>
#include <cstdint>

namespace nnc::runtime {

class Pacer {
 public:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  [[nodiscard]] bool together() const { return prefers_together_ != is_trial_; }

  /// Takes the time of the step that just ran as `together` said.
  void record(Seconds step);

 private:
  void restart(bool is_trial);

  bool prefers_together_ = true;
  bool is_trial_ = false;
  int64_t steps_ = 0;
  Seconds elapsed_{};
  Seconds usual_step_{};  // of the preferred way, lately
};

}  // namespace nnc::runtime
