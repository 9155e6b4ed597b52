// Compares the outputs of two runs of a graph.
#pragma once

#include <string>

#include "ir/graph/evaluate.h"

namespace nnc::testing {

/// Empty if each of `expected`'s tensors is in `actual`, within `tolerance` times 1 plus its largest finite magnitude.
/// Else it describes the first difference. A single tensor stands for every example.
std::string difference(const Batch& expected, const Batch& actual, double tolerance);

}  // namespace nnc::testing
