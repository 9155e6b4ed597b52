// Trains many runs that have nothing to do with each other, spread over threads and ranks.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tools/train/run.h"

namespace nnc::train {

struct Trial {
  std::string name;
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

/// Any fault that `work` meets says which run it is of.
template <class Work>
auto in_run(const std::string& name, Work work) {
  try {
    return work();
  } catch (Error& error) {
    if (!name.empty()) error.notes.push_back({{}, "in the run with " + name});
    throw;
  }
}

/// Is told of each trial of this rank's as it ends, on any thread.
using TrialEnded = std::function<void(size_t trial, const Outcome&, size_t share)>;

/// Every rank gets every outcome.
std::vector<Outcome> sweep(std::vector<Trial>& trials, const Plan& plan, runtime::Ranks& ranks,
                           const TrialEnded& ended);

}  // namespace nnc::train
