// The one scheduler: from a graph to a plan, and from a plan to loops.
#pragma once

#include <string>

#include "compiler/schedule/stages.h"
#include "ir/options.h"
#include "ir/profile.h"

namespace nnc::schedule {

/// Both verify what each pass makes, and throw `std::logic_error` if it is unsound.
Fused fuse(const Graph& graph, const Options& options, const Machine& machine);
Plan make_plan(const Graph& graph, const Options& options, const Machine& machine, SharedArena* arena = nullptr);

loop::Program to_loops(const Plan& plan);

/// The kernels as formulas, with what was decided for each.
std::string to_string(const Plan& plan);

/// The kernels and the buffers between them, for Graphviz.
std::string to_dot(const Plan& plan);

/// In the order that `caller::activity` counts them. FLOPs are those of `batch` examples, without padding.
std::vector<KernelSummary> summarize(const Plan& plan, int64_t batch);

}  // namespace nnc::schedule
