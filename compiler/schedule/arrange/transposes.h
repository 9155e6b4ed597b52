// Transposing copies, for kernels whose lanes disagree with a buffer's layout.
#pragma once

#include "compiler/schedule/stages.h"

namespace nnc::schedule {

/// Visits each load with the axis that would lie along its lanes, once for the term and once for the epilogue.
void for_each_load(const Kernel& kernel, const Lanes& lanes,
                   const std::function<void(const Expr&, std::optional<Var>)>& visit);

/// Makes every load that can be contiguous so.
Vectorized insert_transposes(Vectorized plan);

}  // namespace nnc::schedule
