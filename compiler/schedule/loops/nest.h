// One tiled kernel as a function of the loop IR.
#pragma once

#include "compiler/schedule/loops/operands.h"

namespace nnc::schedule {

/// Where a piece's share of `count` things starts. The next piece's start is its end.
Affine share_start(loop::Builder& builder, const Plan& plan, const Affine& piece, int64_t count);

loop::Function to_function(const Plan& plan, const Kernel& kernel, const Parameters& parameters);

}  // namespace nnc::schedule
