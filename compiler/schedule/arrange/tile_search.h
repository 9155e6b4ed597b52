// The best tile for a kernel: how many points of each axis its innermost loop works on at once, and what that costs.
#pragma once

#include <limits>

#include "compiler/schedule/stages.h"

namespace nnc::schedule {

struct TileShape {
  /// The unrolling of one parallel axis.
  struct Side {
    const Axis* axis = nullptr;
    int unroll = 1;
  };

  Side rows, columns;
  double cycles = std::numeric_limits<double>::infinity();  // of the whole kernel
  double body_cycles = 0;                                   // of the innermost loop, for each point in it
};

/// Both assume that every buffer's layout suits the lanes. The second is for one call of the kernel.
TileShape best_tile(const Setting& plan, const Kernel& kernel, const Lanes& lanes);
double cycles_with(const Setting& plan, const Kernel& kernel, const Lanes& lanes);

/// Whether an axis is walked a vector at a time.
bool steps_by_vectors(const Kernel& kernel, const Lanes& lanes, Var var);

/// How many vectors or points lie along an axis.
int64_t steps_along(const Setting& plan, const Kernel& kernel, const Lanes& lanes, const Axis& axis);

/// How many tiles do, the last of them perhaps partial.
int64_t tile_count(const Setting& plan, const TiledKernel& kernel, const Axis& axis);

}  // namespace nnc::schedule
