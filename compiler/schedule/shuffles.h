// The two things that move numbers between lanes: transposing a block, and reducing vectors across their lanes.
#pragma once

#include <vector>

#include "ir/loop/builder.h"

namespace nnc::schedule {

/// Lane j of result i is lane i of row j. There are as many results as lanes; rows may be fewer.
std::vector<loop::Reg> transpose_block(loop::Builder& builder, std::vector<loop::Reg> rows);

/// Lane i of the result is the lanes of vector i combined, always by the same tree. Its width is a power of two.
loop::Reg reduce_lanes(loop::Builder& builder, std::vector<loop::Reg> vectors, op::Elementwise combine);

}  // namespace nnc::schedule
