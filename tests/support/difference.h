// Compares the outputs of two runs of a graph.
#pragma once

#include <string>

#include "ir/graph/evaluate.h"

namespace nnc::testing {

/// Empty if each of `expected`'s outputs is in `actual`, within `tolerance` times its own largest finite magnitude in
/// any example. Else it describes the first difference. A single tensor stands for every example.
/// Only an output whose terms may cancel needs `noise`, a difference that is allowed at any size.
std::string difference(const Batch& expected, const Batch& actual, double tolerance, double noise = 0);

}  // namespace nnc::testing
