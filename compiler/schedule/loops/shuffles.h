// Moving numbers between lanes: joining vectors, transposing a block, and reducing across lanes.
#pragma once

#include <span>
#include <vector>

#include "ir/loop/builder.h"

namespace nnc::schedule {

/// The vectors end to end. Their number is a power of two.
loop::Reg concatenate(loop::Builder& builder, std::span<const loop::Reg> parts);
loop::Reg part_of(loop::Builder& builder, loop::Reg whole, size_t index, int lanes);

/// Lane j of result i is lane i of row j. There are as many results as lanes; rows may be fewer.
std::vector<loop::Reg> transpose_block(loop::Builder& builder, std::vector<loop::Reg> rows);

/// Lane i of the result is the lanes of vector i combined, always by the same tree. Its width is a power of two.
loop::Reg reduce_lanes(loop::Builder& builder, std::vector<loop::Reg> vectors, op::Elementwise combine);

}  // namespace nnc::schedule
