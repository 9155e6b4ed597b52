// Which factor of a product to copy into the order that its tiles read it in. It changes no result.
#pragma once

#include "compiler/schedule/plan.h"

namespace nnc::schedule {

/// A tile that broadcasts a few neighbouring columns of a factor takes a whole line from L2 for each of its terms, and
/// uses little of it. Gives such a factor, if it is worth packing when the tiles of `inner` pass over it `sweeps`
/// times.
std::optional<ExprId> factor_to_pack(const Plan& plan, const Kernel& kernel, const Axis& outer, const Axis& inner,
                                     int64_t sweeps);

/// The room that a packed tile has, in terms. The last is spare, for the one before it to spill over.
inline int64_t packed_terms(const Kernel& kernel) { return kernel.terms() + 1; }

}  // namespace nnc::schedule
