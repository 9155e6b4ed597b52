// How a product's tiles pass over its factors. It changes no result, so it may depend on the number of pieces.
#pragma once

#include "compiler/schedule/plan.h"

namespace nnc::schedule {

/// For each tile of the outer axis, the tiles of the inner one sweep a factor. If that is too large for the cache, the
/// inner axis is cut into bands, and all of the outer axis passes over one band before the next.
struct Sweep {
  const Axis* outer = nullptr;
  const Axis* inner = nullptr;
  int64_t bands = 1;

  // In one band of one piece.
  int64_t outer_tiles = 1;
  int64_t inner_tiles = 1;

  // The swept factor, if each band of it is first copied to the plan's workspace, and the room that takes.
  std::optional<ExprId> packed;
  int64_t packed_bytes = 0;
};

/// Nothing unless the kernel is a product with two parallel axes or more.
std::optional<Sweep> sweep_of(const Plan& plan, const Kernel& kernel);

}  // namespace nnc::schedule
