// What a partitioned plan loses to the cache.
#pragma once

#include "compiler/schedule/plan.h"

namespace nnc::schedule {

/// For reading buffers again after so much else that they have left L2, for one piece.
double spill_cycles(const Plan& plan);

}  // namespace nnc::schedule
