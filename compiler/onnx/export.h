// From the graph IR to an ONNX model with a dynamic batch axis.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/onnx/proto.h"
#include "ir/model.h"

namespace nnc::onnx {

/// The values of the variables, or of the counters, that a graph reads, by name.
using Values = std::map<std::string, Tensor>;

/// Every `Data` input and every output gets the batch as its first axis. Floats have 32 bits, and ints 64 at the
/// model's edges. A graph that reads no data has no batch.
proto::Model export_graph(const Graph& graph, const Values& variables, const Values& counters = {});

/// The simplified graph of these outputs, under their own names.
Graph exported_graph(const Model& model, const std::vector<NamedValue>& outputs);

}  // namespace nnc::onnx
