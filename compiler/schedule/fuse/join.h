// Two kernels as one.
#pragma once

#include "compiler/schedule/stages.h"

namespace nnc::schedule {

/// One kernel that does the work of both, if `reader` loads what `producer` stores, they have the same parallel axes,
/// at most one of them reduces, and it pays.
std::optional<Kernel> join(const Buffers& buffers, const Machine& machine, const Kernel& producer,
                           const Kernel& reader);

}  // namespace nnc::schedule
