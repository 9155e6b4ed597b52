// The one scheduler: from a graph to a plan, and from a plan to loops.
#pragma once

#include <string>

#include "compiler/schedule/plan.h"

namespace nnc::schedule {

Plan make_plan(const Graph& graph, const Options& options, const Target& target);

loop::Program to_loops(const Plan& plan);

/// The kernels as formulas, with what was decided for each.
std::string to_string(const Plan& plan);

/// The kernels and the buffers between them, for Graphviz.
std::string to_dot(const Plan& plan);

/// What a profile says of a kernel. They come in the order that `caller::activity` counts.
struct KernelSummary {
  std::string description;
  Origin origin;
  double flops = 0;  // of its product, if it is one, for the real examples of a run
};

std::vector<KernelSummary> summarize(const Plan& plan, int64_t batch);

}  // namespace nnc::schedule
