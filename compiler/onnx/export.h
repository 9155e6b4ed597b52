// From the graph IR to an ONNX model with a dynamic batch axis.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/onnx/proto.h"
#include "ir/model.h"

namespace nnc::onnx {

struct ExportOptions {
  /// Variables that training does not change. They become constants, so that no reader takes them for weights.
  std::set<std::string> fixed;

  /// Random draws differ from run to run. With a seed, each session of a runtime gives the same series of them.
  std::optional<uint32_t> seed;
};

/// Every `Data` input and every output gets the batch as its first axis. Floats have 32 bits, and ints 64 at the
/// model's edges. A graph that reads no data gets an optional input for the size of its batch, which is 1 without it.
/// The values of its variables and counters go by name.
proto::Model export_graph(const Graph& graph, const Weights& variables, const Weights& counters = {},
                          const ExportOptions& options = {});

/// A model's statistics and states.
std::set<std::string> untrained_variables(const Model& model);

/// The simplified graph of these outputs, under their own names.
Graph exported_graph(const Model& model, const std::vector<NamedValue>& outputs);

}  // namespace nnc::onnx
