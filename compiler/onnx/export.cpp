#include "compiler/onnx/export.h"

#include <algorithm>

#include "compiler/onnx/export/fused.h"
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

/// An input that is also an initializer need not be given.
std::string optional_batch_size(Writer& writer, const Graph& graph, const Weights& variables) {
  std::string name = "batch_size";
  while (variables.contains(name) || std::ranges::count(graph.outputs, name, &Output::name) > 0) name += '_';
  writer.graph->inputs.push_back({name, proto::Element::Int64, std::vector<proto::Dimension>{}});
  writer.graph->initializers.push_back({name, proto::Element::Int64, {}, share({1})});
  return writer.node("Unsqueeze", {name, writer.list({0})});
}

}  // namespace

proto::Model export_graph(const Graph& graph, const Weights& variables, const Weights& counters,
                          const ExportOptions& options) {
  proto::Model model{{"nnc"}, opset, "nnc", NNC_VERSION};
  Writer writer(model.graph, variables, counters, options);
  writer.repeats_draws = may_repeat_draws(graph);
  std::map<ValueId, Wire> fields;
  for (const ValueId id : graph.inputs()) {
    const auto& input = std::get<op::Input>(graph[id].op);
    writer.draws |= input.role == op::Role::Counter && input.name == "seed";
    if (input.role != op::Role::Data) continue;
    Wire& field = fields[id] = {input.name, input.type, true};
    model.graph.inputs.push_back(outer_port(field));
    if (writer.batch_size.empty()) writer.batch_size = writer.node("Shape", {field.name}, {{"end", 1}});
    if (input.type.dtype == DType::Int) field.name = writer.cast(field.name, proto::Element::Int32);
  }
  if (writer.batch_size.empty()) writer.batch_size = optional_batch_size(writer, graph, variables);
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

std::set<std::string> untrained_variables(const Model& model) {
  std::set<std::string> names;
  for (const Variable& variable : model.variables) {
    if (variable.kind != Variable::Kind::Parameter) names.insert(variable.name);
  }
  return names;
}

Graph exported_graph(const Model& model, const std::vector<NamedValue>& outputs) {
  Graph graph = transforms::prediction(model, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) graph.outputs[i].name = outputs[i].name;
  return graph;
}

}  // namespace nnc::onnx
