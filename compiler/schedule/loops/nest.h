// One tiled kernel as a function of the loop IR.
#pragma once

#include "compiler/schedule/loops/operands.h"

namespace nnc::schedule {

loop::Function to_function(const Plan& plan, const Kernel& kernel, const Parameters& parameters);

}  // namespace nnc::schedule
