// One tiled kernel as a function of the loop IR.
#pragma once

#include "compiler/schedule/loops/operands.h"

namespace nnc::schedule {

/// Where one of `parts` even parts of `count` things starts. The next one's start is its end.
Affine share_start(loop::Builder& builder, const Affine& part, int64_t parts, int64_t count);

loop::Function to_function(const Plan& plan, const ScheduledKernel& kernel, const Split& split,
                           const Parameters& parameters);

}  // namespace nnc::schedule
