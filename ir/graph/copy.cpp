#include "ir/graph/copy.h"

#include "ir/graph/dependence.h"

namespace nnc {
namespace {

bool is_alias(const Graph& graph, const Node& node) {
  return std::holds_alternative<op::Reshape>(node.op) && node.type == graph[node.operands[0]].type;
}

}  // namespace

ValueId unaliased(const Graph& graph, ValueId value) {
  while (is_alias(graph, graph[value])) value = graph[value].operands[0];
  return value;
}

std::vector<ValueId> Copier::operator()(const std::vector<ValueId>& values) {
  const std::vector<ValueId> missing =
      used_by(from_, values, Path::Computation, [&](ValueId id) { return copies_.contains(id); });
  const auto copies = [&](std::vector<ValueId> ids) {
    for (ValueId& id : ids) id = copies_.at(id);
    return ids;
  };
  for (const ValueId id : missing) {
    const Node& node = from_[id];
    bind(id,
         is_alias(from_, node) ? copies_.at(node.operands[0]) : to_.add(node.op, copies(node.operands), node.origin));
  }
  return copies(values);
}

std::shared_ptr<const Graph> cut(const Graph& graph, const std::vector<ValueId>& arguments,
                                 const std::vector<ValueId>& outputs) {
  auto body = std::make_shared<Graph>();
  Copier copy(graph, *body);
  for (const ValueId id : arguments) {
    const Node& node = graph[id];
    const auto* input = std::get_if<op::Input>(&node.op);
    copy.bind(
        id, body->add(op::Input{input != nullptr ? input->name : "", op::Role::Argument, node.type}, {}, node.origin));
  }
  for (const ValueId id : copy(outputs)) body->outputs.push_back({"", id});
  return body;
}

}  // namespace nnc
