// Two kernels as one.
#pragma once

#include "compiler/schedule/plan.h"

namespace nnc::schedule {

/// One kernel that does the work of both, if `reader` loads what `producer` stores, they have the same parallel axes,
/// and at most one of them reduces.
std::optional<Kernel> join(const Plan& plan, const Kernel& producer, const Kernel& reader);

}  // namespace nnc::schedule
