// What a partitioned plan loses to the cache.
#pragma once

#include "compiler/schedule/stages.h"

namespace nnc::schedule {

/// For reading buffers again after so much else that they have left L2, for one piece.
double spill_cycles(const Partitioned& plan);

}  // namespace nnc::schedule
