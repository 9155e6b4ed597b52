// Runs a graph as compiled code, with the evaluator's kind of inputs and outputs.
#pragma once

#include <string>
#include <vector>

#include "ir/graph/evaluate.h"
#include "ir/model.h"
#include "ir/options.h"
#include "runtime/ranks.h"

namespace nnc::testing {

Model model_of(const std::string& text);

Batch run_compiled(const Graph& graph, const Batch& inputs, size_t examples, const Options& options,
                   runtime::Ranks& ranks = runtime::alone);

/// This machine's CPU, then ones with narrower vectors that it can stand in for.
std::vector<std::string> runnable_cpus();

}  // namespace nnc::testing
