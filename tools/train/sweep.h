// Trains many runs that have nothing to do with each other, spread over threads and ranks.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "tools/train/run.h"

namespace nnc::train {

struct Trial {
  Problem problem;
  std::shared_ptr<const Weights> weights;  // to start from
};

struct Outcome {
  History history;
  Epoch result;
  int64_t diverged_at = 0;  // the step, if it did
  double seconds = 0;
  bool by_epoch = true;
};

/// Is told of each trial of this rank's as it ends, on any thread.
using TrialEnded = std::function<void(size_t trial, const Outcome&, size_t share)>;

/// Every rank gets every outcome.
std::vector<Outcome> sweep(std::vector<Trial>& trials, const Plan& plan, runtime::Ranks& ranks,
                           const TrialEnded& ended);

}  // namespace nnc::train
