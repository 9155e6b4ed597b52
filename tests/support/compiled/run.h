// Runs a graph as compiled code, with the evaluator's kind of inputs and outputs.
#pragma once

#include <string>
#include <vector>

#include "compiler/executable.h"
#include "ir/graph/evaluate.h"
#include "ir/model.h"
#include "ir/options.h"
#include "runtime/ranks.h"

namespace nnc::testing {

Model model_of(const std::string& text);

Batch run_compiled(const Graph& graph, const Batch& inputs, size_t examples, const Options& options,
                   runtime::Ranks& ranks = runtime::alone);

/// The two halves of that: options for fields of doubles, and a run of code that was compiled with them.
Options with_double_fields(const Graph& graph, Options options);
Batch run(Executable& executable, const Graph& graph, const Batch& inputs, size_t examples);

/// This machine's CPU, then ones with narrower vectors that it can stand in for.
std::vector<std::string> runnable_cpus();

}  // namespace nnc::testing
