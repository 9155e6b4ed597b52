// Groups of primitives that ONNX has one operator for, which runtimes compute much faster.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/onnx/export/writer.h"

namespace nnc::onnx {

struct Fused {
  std::vector<ValueId> operands;
  std::function<Wire(Writer&, const Wires&)> write;
};

/// The group that ends in this value, if there is one.
std::optional<Fused> fuse(const Graph& graph, ValueId id, bool repeats_draws);

/// Whether two loops may need the same random numbers, as one and its derivative do.
bool may_repeat_draws(const Graph& graph);

}  // namespace nnc::onnx
