#include "tools/data/model/missing.h"

#include <utility>

#include "ir/graph/dependence.h"

namespace nnc::data {
namespace {

bool compares_with_itself(const Node& node) {
  const auto* kind = std::get_if<op::Elementwise>(&node.op);
  return kind != nullptr && (*kind == op::Elementwise::NotEqual || *kind == op::Elementwise::Equal) &&
         node.operands[0] == node.operands[1];
}

/// Marks what the tests look at. A test of a value that `learned` reaches guards against overflow instead.
Marks tested_values(const Graph& graph, const std::vector<ValueId>& learned) {
  const Marks is_learned = downstream(graph, learned, Path::Any);
  std::vector<ValueId> tested;
  for (const Node& node : graph.nodes()) {
    if (compares_with_itself(node) && !is_learned[index_of(node.operands[0])]) tested.push_back(node.operands[0]);
    const op::Body* body = body_of(node.op);
    if (body == nullptr) continue;
    const std::vector<ValueId>& arguments = body->graph->inputs();
    std::vector<ValueId> learned_arguments;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (std::cmp_less(i, body->carries) || is_learned[index_of(node.operands[i])])
        learned_arguments.push_back(arguments[i]);
    }
    const Marks inside = tested_values(*body->graph, learned_arguments);
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (inside[index_of(arguments[i])]) tested.push_back(node.operands[i]);
    }
  }
  return upstream(graph, tested);
}

}  // namespace

std::set<std::string> fields_tested_for_nan(const Model& model) {
  std::vector<ValueId> parameters;
  for (const Variable& variable : model.variables) {
    if (variable.kind == Variable::Kind::Parameter) parameters.push_back(variable.value);
  }
  const Marks tested = tested_values(model.graph, parameters);
  std::set<std::string> names;
  for (const Field& field : model.fields) {
    if (tested[index_of(field.value)] && model.graph[field.value].type.dtype == DType::Float) names.insert(field.name);
  }
  return names;
}

}  // namespace nnc::data
