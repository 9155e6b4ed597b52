// A run's history as curves.
#pragma once

#include <string>

#include "tools/train/plot/curves.h"
#include "tools/train/run.h"

namespace nnc::train {

/// The names of a history's two curves in each panel. One with no name is left out.
struct Curves {
  std::string training;
  std::string validation;
  bool exploded = false;
};

/// Adds the loss and each metric to a panel of its name, with the stages end to end, and marks them if several.
void add_curves(plot::Chart& chart, const Model& model, const History& history, const Curves& curves, bool by_epoch);

/// Whether every stage has epochs, as opposed to mere groups of steps.
bool has_epochs(const std::vector<Schedule>& schedules);

}  // namespace nnc::train
