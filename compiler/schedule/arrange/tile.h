// Tiling: how many points of each axis a kernel's innermost loop works on at once.
#pragma once

#include "compiler/schedule/plan.h"

namespace nnc::schedule {

/// The cycles of one call of the kernel with these lanes and its best tile, if every buffer's layout suits it.
double cycles_with(const Plan& plan, const Kernel& kernel, const Lanes& lanes);

/// Of the operations and stores at one point, after any reduction.
double epilogue_cycles(const Kernel& kernel);

/// How many points of the epilogue to compute at once: several if it is mostly one long chain, as a transcendental is.
int points_side_by_side(const Kernel& kernel);

/// Whether an axis is walked a vector at a time.
bool steps_by_vectors(const Kernel& kernel, const Lanes& lanes, Var var);

/// How many tiles lie along an axis, the last of them perhaps partial.
int64_t tile_count(const Plan& plan, const Kernel& kernel, const Axis& axis);

}  // namespace nnc::schedule
