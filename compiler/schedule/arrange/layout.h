// How a buffer's elements lie in memory.
#pragma once

#include "compiler/schedule/stages.h"

namespace nnc::schedule {

/// Row-major, except that `lane_dim` is innermost.
Layout lay_out(const Setting& plan, const Buffer& buffer, std::optional<int> lane_dim, Shape kept);

/// How far an access moves in memory with each step of an axis.
int64_t bytes_along(const LaidOut& plan, const Access& access, Var var);

}  // namespace nnc::schedule
