// Removes needless work from a graph. No rewrite turns NaN or infinity into a finite number.
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace nnc::transforms {

/// What happens to the graph next.
enum class Goal : uint8_t {
  Differentiate,  // so its derivatives must stay as they are
  Run,            // so `StopGradient` and `WithDerivative` go
};

/// The outputs keep their names and order.
Graph simplify(const Graph& graph, Goal goal = Goal::Run);

/// Computes equal values once, and runs scans with the same operands and carries as one. A step of `simplify`.
Graph merge(const Graph& graph);

/// Drops the nodes that no output needs. A step of `simplify`.
Graph prune(const Graph& graph);

/// The values that must stay: the outputs, then the variables that they update.
std::vector<ValueId> roots(const Graph& graph);

}  // namespace nnc::transforms
