// Examples for commands that need some, but no particular ones.
#pragma once

#include "tools/train/problem/problem.h"

namespace nnc::train {

/// Every field without a draw of its own: floats in (0, 1), classes in range, and ints from 1 to 4.
data::Dataset random_data(const Model& model, int32_t examples, uint64_t seed);

}  // namespace nnc::train
