#include "ir/graph/evaluate.h"

#include "ir/graph/ops/rules.h"

namespace nnc {
namespace {

using Examples = std::vector<Tensor>;

/// For each example, or once for all, a node's one value or its several.
using Results = std::vector<std::vector<Tensor>>;

template <class T>
const T& example(const std::vector<T>& all, size_t index) {
  return all.at(all.size() == 1 ? 0 : index);
}

Results as_results(const Examples& tensors) {
  Results results;
  for (const Tensor& tensor : tensors) results.push_back({tensor});
  return results;
}

Examples given(const op::Input& input, const Batch& inputs, size_t examples) {
  if (const auto found = inputs.find(input.name); found != inputs.end()) return found->second;
  if (input.role == op::Role::Weight) return {{{}, {1 / static_cast<double>(examples)}}};
  if (input.role != op::Role::Position) fail("the input `{}` was not given", input.name);
  Examples positions;
  for (size_t i = 0; i < examples; ++i) positions.push_back({{}, {static_cast<double>(i)}});
  return positions;
}

/// Starts from the inputs' entries in `values`, and fills in the outputs'. Others last only while they are `needed`.
void run(const Graph& graph, std::vector<Results>& values, const std::vector<ValueId>& needed, size_t examples) {
  std::vector<size_t> uses(graph.size());
  for (const Output& output : graph.outputs) ++uses[index_of(output.value)];
  for (const ValueId id : needed) {
    for (const ValueId operand : graph[id].operands) ++uses[index_of(operand)];
  }
  for (const ValueId id : needed) {
    const Node& node = graph[id];
    Results results;
    for (size_t e = 0; e < (node.per_example ? examples : 1); ++e) {
      op::Call call{graph, node};
      const auto pass = [&](ValueId operand, size_t index) {
        for (const Tensor& tensor : example(values[index_of(operand)], index)) call.operands.push_back(&tensor);
      };
      if (std::holds_alternative<op::Input>(node.op)) {
        pass(id, e);
      } else if (std::holds_alternative<op::BatchSum>(node.op)) {
        for (size_t k = 0; k < examples; ++k) pass(node.operands[0], k);
      } else {
        for (const ValueId operand : node.operands) pass(operand, e);
      }
      results.push_back(op::evaluate(call));
    }
    values[index_of(id)] = std::move(results);
    for (const ValueId operand : node.operands) {
      if (--uses[index_of(operand)] == 0) values[index_of(operand)].clear();
    }
  }
}

}  // namespace

Batch evaluate(const Graph& graph, const Batch& inputs, size_t examples) {
  const std::vector<ValueId> needed = used_by(graph, output_values(graph), Path::Computation);
  std::vector<Results> values(graph.size());
  for (const ValueId id : needed) {
    if (const auto* input = std::get_if<op::Input>(&graph[id].op))
      values[index_of(id)] = as_results(given(*input, inputs, examples));
  }
  run(graph, values, needed, examples);
  Batch outputs;
  for (const auto& [name, value] : graph.outputs) {
    Examples& tensors = outputs[name] = {};
    for (const std::vector<Tensor>& one : values[index_of(value)]) tensors.push_back(one[0]);
  }
  return outputs;
}

std::vector<Tensor> evaluate_in_order(const Graph& graph, const std::vector<Tensor>& inputs) {
  std::vector<Results> values(graph.size());
  for (size_t i = 0; i < graph.inputs().size(); ++i) values[index_of(graph.inputs()[i])] = {{inputs.at(i)}};
  run(graph, values, used_by(graph, output_values(graph), Path::Computation), 1);
  std::vector<Tensor> outputs;
  for (const Output& output : graph.outputs) outputs.push_back(values[index_of(output.value)][0][0]);
  return outputs;
}

}  // namespace nnc
