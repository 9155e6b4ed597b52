#include "compiler/onnx/export.h"

#include "compiler/onnx/export/writer.h"
#include "compiler/transforms/programs.h"

namespace nnc::onnx {
namespace {

/// The first with bitwise operators, which random numbers need.
constexpr int64_t opset = 18;

/// Other tools expect 64-bit integers.
proto::Port outer_port(const Wire& wire) {
  proto::Port port = port_of(wire);
  if (wire.type.dtype == DType::Int) port.element = proto::Element::Int64;
  return port;
}

}  // namespace

proto::Model export_graph(const Graph& graph, const Weights& variables, const Weights& counters) {
  proto::Model model{{"nnc"}, opset, "nnc", NNC_VERSION};
  Writer writer(model.graph, variables, counters);
  std::map<ValueId, Wire> fields;
  for (const ValueId id : graph.inputs()) {
    const auto& input = std::get<op::Input>(graph[id].op);
    if (input.role != op::Role::Data) continue;
    Wire& field = fields[id] = {input.name, input.type, true};
    model.graph.inputs.push_back(outer_port(field));
    if (writer.batch_size.empty()) writer.batch_size = writer.node("Shape", {field.name}, {{"end", 1}});
    if (input.type.dtype == DType::Int) field.name = writer.cast(field.name, proto::Element::Int32);
  }
  const Wires results = write_graph(writer, graph, fields);
  writer.layer.clear();
  for (size_t i = 0; i < results.size(); ++i) {
    const Wire result = writer.batched(results[i]);
    if (result.type.dtype == DType::Int) {
      writer.cast(result.name, proto::Element::Int64);
    } else {
      writer.node("Identity", {result.name});
    }
    model.graph.nodes.back().outputs = {graph.outputs[i].name};
    model.graph.outputs.push_back(outer_port({graph.outputs[i].name, result.type, result.batched}));
  }
  return model;
}

Graph exported_graph(const Model& model, const std::vector<NamedValue>& outputs) {
  Graph graph = transforms::prediction(model, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) graph.outputs[i].name = outputs[i].name;
  return graph;
}

}  // namespace nnc::onnx
