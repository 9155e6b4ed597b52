#include "runtime/pacer.h"

#include <algorithm>

namespace nnc::runtime {
namespace {

// A trial of the other way ignores its first steps, which wake threads and move data.
constexpr int64_t warming_steps = 2;
constexpr int64_t trial_steps = 4;
constexpr Pacer::Seconds trial_time{200e-6};

// The preferred way runs this many times as long as a trial, so trials cost under a percent.
constexpr double between_trials = 100;

}  // namespace

void Pacer::restart(bool is_trial) {
  is_trial_ = is_trial;
  steps_ = is_trial ? -warming_steps : 0;
  elapsed_ = {};
}

void Pacer::record(Seconds step) {
  if (++steps_ <= 0) return;
  elapsed_ += step;
  const Seconds mean = elapsed_ / steps_;
  if (!is_trial_) {
    usual_step_ = mean;
    if (elapsed_ >= between_trials * std::max(trial_time, (warming_steps + trial_steps) * mean)) restart(true);
  } else if (steps_ >= trial_steps && elapsed_ >= trial_time) {
    if (mean < usual_step_) prefers_together_ = !prefers_together_;
    restart(false);
  }
}

}  // namespace nnc::runtime
