// Seeded random graphs that cover every primitive, for comparing any two ways of computing them.
#pragma once

#include <cstdint>

#include "ir/graph/evaluate.h"

namespace nnc::testing {

struct RandomOptions {
  int moves = 8;          // each adds a few nodes, or a whole scan or derivative
  int64_t largest = 600;  // elements in one example's value, roughly
  bool markers = false;   // whether `StopGradient` and `WithDerivative` appear, which a back end never sees
  bool smooth = false;    // no kinks, so that finite differences by the variables are sound
};

/// Its values are of order 1, and step functions see only numbers that float32 holds exactly. So float32 agrees with
/// the evaluator to about 1e-4. Every `BatchSum` is weighted. The outputs are results, and most graphs also have a
/// `:loss` and a step of gradient descent on each variable. The graph is not simplified, and may have unused nodes.
Graph random_graph(uint32_t seed, const RandomOptions& options = {});

/// A tensor for each shared input, and one for each example of a `Data` input. Float32 holds them exactly.
Batch random_inputs(const Graph& graph, size_t examples, uint32_t seed);

}  // namespace nnc::testing
