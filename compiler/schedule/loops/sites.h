// The part of a kernel that one pass of its loops works on.
#pragma once

#include <algorithm>
#include <vector>

#include "compiler/schedule/loops/operands.h"

namespace nnc::schedule {

/// The stretch of one axis that a tile covers: `count` steps from `first`, the last with `valid` real lanes.
struct Stretch {
  Var var = 0;
  Affine first;
  int count = 1;
  int step = 1;
  int valid = 1;
};

using Tile = std::vector<Stretch>;

/// The tile, const or not, must have this axis.
auto& stretch_of(auto& tile, Var var) { return *std::ranges::find(tile, var, &Stretch::var); }

/// Every point of a tile, its last axis changing fastest.
std::vector<Site> sites_of(const Plan& plan, const Tile& tile, std::optional<Var> lane);

}  // namespace nnc::schedule
