// How a product's tiles pass over its factors. It changes no result, so it may depend on the number of pieces.
#pragma once

#include "compiler/schedule/stages.h"

namespace nnc::schedule {

/// Nothing unless the kernel is a product with two parallel axes or more.
std::optional<Panels> choose_panels(const LaidOut& plan, const TiledKernel& kernel, const Split& split, int pieces);

/// A tile that broadcasts a few neighbouring columns of a factor takes a whole line from L2 for each of its terms, and
/// uses little of it. Gives such a factor, if it is worth packing when the tiles of `inner` make `passes` over it.
std::optional<ExprId> factor_to_pack(const LaidOut& plan, const TiledKernel& kernel, const Axis& outer,
                                     const Axis& inner, int64_t passes);

/// The room that a packed tile has, in terms. The last is spare, for the one before it to spill over.
inline int64_t packed_terms(const Kernel& kernel) { return kernel.terms() + 1; }

}  // namespace nnc::schedule
