// Appends ONNX nodes, and keeps track of where each tensor has its batch.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "compiler/onnx/export.h"

namespace nnc::onnx {

/// A value of the graph IR as an ONNX tensor.
struct Wire {
  std::string name;
  Type type;               // of one example
  bool batched = false;    // the tensor has the batch in front
  bool stretched = false;  // the tensor only broadcasts to that shape

  /// An axis of one example, in the tensor.
  [[nodiscard]] int64_t axis(int64_t own) const { return own + (batched ? 1 : 0); }
  [[nodiscard]] int rank() const { return static_cast<int>(type.shape.size()); }
};

using Wires = std::vector<Wire>;

proto::Element element_of(DType dtype);
proto::Port port_of(const Wire& wire);

class Writer {
 public:
  Writer(proto::Graph& model, const Weights& variables, const Weights& counters, const ExportOptions& options)
      : graph(&model), model_(model), variables_(variables), counters_(counters), options_(options) {}

  proto::Graph* graph;         // where nodes go: the model's graph, or a scan's body
  std::string batch_size;      // a tensor of one element
  std::string layer;           // that new nodes are named after
  bool draws = false;          // random numbers
  bool repeats_draws = false;  // then they are hashes of random keys, and not random numbers each

  /// A name that nothing else has. Those of the model's inputs, outputs and weights have no `/`.
  std::string fresh(const std::string& op);

  std::string node(const std::string& op, std::vector<std::string> inputs, proto::Attributes attributes = {});
  std::string cast(const std::string& x, proto::Element to);

  std::string constant(proto::Element element, const Shape& shape, std::vector<double> numbers);
  std::string scalar(double value, proto::Element element) { return constant(element, {}, {value}); }
  std::string list(const Shape& integers);

  /// Whole numbers below 2^24, as floats with the shape of `like`, that differ from run to run.
  std::string random_like(const std::string& like);

  /// A variable under its own name, or a counter.
  std::string shared_input(const op::Input& input);

  /// `x` with all of its elements.
  Wire full(Wire x);

  /// The same with a batch.
  Wire batched(const Wire& x);

  Wire reshape(const Wire& x, const Shape& shape);
  Wire transpose(const Wire& x, const std::vector<int>& order);

 private:
  proto::Graph& model_;
  const Weights& variables_;
  const Weights& counters_;
  const ExportOptions& options_;
  size_t names_ = 0;
  std::map<std::string, std::string> constants_;  // by their type and bytes
};

/// `reduce` of floats, but NaN wherever it takes one in, which ONNX leaves to the runtime. `maximum` is the same
/// reduction to the largest.
using Reducer = std::function<std::string(const std::string&)>;
std::string keeping_nan(Writer& writer, const std::string& x, const Reducer& reduce, const Reducer& maximum);

/// Writes the nodes that the outputs need. `inputs` has a wire for each `Data` and `Argument` input.
Wires write_graph(Writer& writer, const Graph& graph, const std::map<ValueId, Wire>& inputs);

Wire write_elementwise(Writer& writer, op::Elementwise kind, const Wires& operands, const Type& type);

}  // namespace nnc::onnx
