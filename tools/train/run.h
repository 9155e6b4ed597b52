// A training run as plain data: what it is to do, and how far it has come.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "compiler/executable.h"
#include "tools/train/problem/problem.h"
#include "tools/train/problem/weights.h"

namespace nnc::train {

/// What the user chose, beyond the model's own stages.
struct Plan {
  std::string stage;  // empty for all
  std::optional<int64_t> epochs;
  std::optional<int64_t> steps;
  std::optional<int64_t> batch;
  uint64_t seed = 0;
  bool shuffle = true;
};

/// A stage with the plan and the data applied.
struct Schedule {
  size_t stage = 0;  // in the model
  bool reads_data = false;
  int64_t batch = 0;
  int64_t steps = 0;
  int64_t steps_per_epoch = 1;
  int64_t examples_per_epoch = 0;

  [[nodiscard]] int64_t epoch_of(int64_t step) const { return (step + steps_per_epoch - 1) / steps_per_epoch; }
  [[nodiscard]] Counters counters(uint64_t seed, int64_t step) const;
};

/// The index of the stage with this name. Throws `Error` if there is none.
size_t find_stage(const Model& model, const std::string& name);

/// The indices of the stages that the plan runs.
std::vector<size_t> planned_stages(const Model& model, const Plan& plan);

std::vector<Schedule> schedules(const Problem& problem, const Plan& plan);

struct Epoch {
  size_t stage = 0;    // in the model
  int64_t number = 0;  // in its stage, from 1
  int64_t step = 0;    // its last
  Vector scores;       // the loss, then the metrics
  Vector valid;        // the same, or empty
};

/// The epochs so far. A long stage keeps an even sample of them, and always its last.
struct History {
  std::vector<Epoch> epochs;

  void add(const Epoch& epoch);
};

struct Position {
  size_t schedule = 0;  // how many stages lie behind
  int64_t step = 0;     // steps taken in this stage
  bool ended_early = false;

  Vector sums;  // of the scores, over this epoch's examples
  double examples = 0;

  Epoch best;  // by validation loss, in a stage with patience; its number is 0 until there is one
};

struct State {
  Weights weights;
  Weights optimizer;
  Weights best;  // the weights after `Position::best`
  Position position;
  History history;

  /// What training has to show so far.
  [[nodiscard]] const Weights& result() const { return position.best.number > 0 ? best : weights; }
  [[nodiscard]] const Epoch* result_epoch() const;
};

}  // namespace nnc::train
