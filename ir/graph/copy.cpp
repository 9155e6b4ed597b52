#include "ir/graph/copy.h"

#include "ir/graph/dependence.h"

namespace nnc {

std::vector<ValueId> Copier::operator()(const std::vector<ValueId>& values) {
  const std::vector<ValueId> missing =
      used_by(from_, values, Path::Computation, [&](ValueId id) { return copies_.contains(id); });
  const auto copies = [&](std::vector<ValueId> ids) {
    for (ValueId& id : ids) id = copies_.at(id);
    return ids;
  };
  for (const ValueId id : missing) bind(id, to_.add(from_[id].op, copies(from_[id].operands), from_[id].origin));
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
