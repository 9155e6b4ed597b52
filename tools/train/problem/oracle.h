// A stage's loss from the naive evaluator, on the graph as the model states it: no simplifier or back end takes part.
#pragma once

#include "ir/graph/evaluate.h"
#include "tools/train/problem/program.h"

namespace nnc::train {

class Oracle {
 public:
  /// The whole set is one batch.
  Oracle(const Problem& problem, const Stage& stage, const data::Set& set, const Counters& counters);

  /// Changes the values of these variables.
  void load(const Weights& some);
  [[nodiscard]] double loss() const;

  /// The work of one `loss`, in multiply-adds or what takes as long.
  [[nodiscard]] double cost() const;

 private:
  Graph graph_;
  size_t examples_;
  Batch inputs_;
};

/// The counters as the evaluator takes them.
Batch as_inputs(const Counters& counters);

}  // namespace nnc::train
