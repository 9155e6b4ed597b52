// Where the barriers go, once each step has its split.
#pragma once

#include "compiler/schedule/kernels/footprint.h"
#include "compiler/schedule/stages.h"

namespace nnc::schedule {

/// The earliest phase that each step can go in. Messages start and end between phases.
std::vector<size_t> assign_phases(const Ordered& plan, const std::vector<Footprint>& footprints,
                                  const std::vector<Split>& splits, int pieces);

/// Within a phase, the steps that go by groups join one loop, so a group runs them all while it is in the cache.
Partitioned into_phases(Ordered plan, const std::vector<Split>& splits, const std::vector<size_t>& phases, int pieces);

}  // namespace nnc::schedule
