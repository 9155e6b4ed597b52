#include "ir/graph/evaluate.h"

#include "ir/graph/ops/rules.h"

namespace nnc {
namespace {

using Examples = std::vector<Tensor>;

const Tensor& example(const Examples& tensors, size_t index) { return tensors.at(tensors.size() == 1 ? 0 : index); }

Tensor evaluate(const op::Call& call) {
  return std::visit([&](const auto& primitive) { return op::evaluate(primitive, call); }, call.node.op);
}

Examples given(const op::Input& input, const Batch& inputs, size_t examples) {
  if (const auto found = inputs.find(input.name); found != inputs.end()) return found->second;
  if (input.role == op::Role::Weight) return {{{}, {1 / static_cast<double>(examples)}}};
  if (input.role != op::Role::Position) fail("the input `{}` was not given", input.name);
  Examples positions;
  for (size_t i = 0; i < examples; ++i) positions.push_back({{}, {static_cast<double>(i)}});
  return positions;
}

/// Starts from the inputs' entries in `values`, and fills in every other that is `needed`.
void run(const Graph& graph, std::vector<Examples>& values, const Marks& needed, size_t examples) {
  for (size_t i = 0; i < graph.size(); ++i) {
    if (!needed[i]) continue;
    const Node& node = graph[id_at(i)];
    Examples results;
    for (size_t e = 0; e < (node.per_example ? examples : 1); ++e) {
      op::Call call{graph, node};
      if (std::holds_alternative<op::Input>(node.op)) {
        call.operands = {&example(values[i], e)};
      } else if (std::holds_alternative<op::BatchSum>(node.op)) {
        for (size_t k = 0; k < examples; ++k) call.operands.push_back(&example(values[index_of(node.operands[0])], k));
      } else {
        for (const ValueId id : node.operands) call.operands.push_back(&example(values[index_of(id)], e));
      }
      results.push_back(evaluate(call));
    }
    values[i] = std::move(results);
  }
}

/// A scan is evaluated whole, so this follows every operand.
Marks needed_by_outputs(const Graph& graph) {
  Marks needed(graph.size());
  for (const Output& output : graph.outputs) needed[index_of(output.value)] = true;
  for (size_t i = graph.size(); i-- > 0;) {
    if (!needed[i]) continue;
    for (const ValueId id : graph[id_at(i)].operands) needed[index_of(id)] = true;
  }
  return needed;
}

}  // namespace

Batch evaluate(const Graph& graph, const Batch& inputs, size_t examples) {
  const Marks needed = needed_by_outputs(graph);
  std::vector<Examples> values(graph.size());
  for (const ValueId id : graph.inputs()) {
    if (needed[index_of(id)]) values[index_of(id)] = given(std::get<op::Input>(graph[id].op), inputs, examples);
  }
  run(graph, values, needed, examples);
  Batch outputs;
  for (const auto& [name, value] : graph.outputs) outputs[name] = values[index_of(value)];
  return outputs;
}

std::vector<Tensor> evaluate_in_order(const Graph& graph, const std::vector<Tensor>& inputs) {
  std::vector<Examples> values(graph.size());
  for (size_t i = 0; i < graph.inputs().size(); ++i) values[index_of(graph.inputs()[i])] = {inputs.at(i)};
  run(graph, values, needed_by_outputs(graph), 1);
  std::vector<Tensor> outputs;
  for (const Output& output : graph.outputs) outputs.push_back(values[index_of(output.value)][0]);
  return outputs;
}

}  // namespace nnc
