// What a graph means, computed naively in float64. It is the oracle for generated code, never a way to run models.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace nnc {

/// By name: a tensor for each example, or a single one that all examples share.
using Batch = std::map<std::string, std::vector<Tensor>>;

/// The outputs. Only inputs that they use are needed, and the `Weight` and the `Position` may be left out.
Batch evaluate(const Graph& graph, const Batch& inputs, size_t examples = 1);

/// The outputs of a scan's body, or of any graph on one example, from all of its inputs in order.
std::vector<Tensor> evaluate_in_order(const Graph& graph, const std::vector<Tensor>& inputs);

}  // namespace nnc
