// From the graph IR to an ONNX model with a dynamic batch axis.
#pragma once

#include <string>
#include <vector>

#include "compiler/onnx/proto.h"
#include "ir/model.h"

namespace nnc::onnx {

/// Every `Data` input and every output gets the batch as its first axis. Floats have 32 bits, and ints 64 at the
/// model's edges. A graph that reads no data has no batch. The values of its variables and counters go by name.
proto::Model export_graph(const Graph& graph, const Weights& variables, const Weights& counters = {});

/// The simplified graph of these outputs, under their own names.
Graph exported_graph(const Model& model, const std::vector<NamedValue>& outputs);

}  // namespace nnc::onnx
