// Common subexpressions, and twins: nodes with bodies, which differ only in the results that they do not carry.
#include <map>
#include <optional>
#include <tuple>

#include "compiler/transforms/numbering.h"
#include "compiler/transforms/simplify.h"
#include "ir/graph/copy.h"
#include "ir/graph/text.h"

namespace nnc::transforms {
namespace {

/// Builds one graph out of several, with each distinct node once.
class Union {
 public:
  Graph graph;

  /// `change` sees the copies of the nodes before each one. It may edit the node's primitive, or answer with its copy.
  template <class Change>
  std::vector<Output> add(const Graph& from, Change change) {
    std::vector<ValueId> copies;
    for (const Node& node : from.nodes()) {
      Op op = node.op;
      std::vector<ValueId> operands = node.operands;
      for (ValueId& id : operands) id = copies[index_of(id)];
      const std::optional<ValueId> known = change(copies, op);
      copies.push_back(known ? *known : numbering_.add(std::move(op), std::move(operands), node.origin));
      inherit_name(graph, copies.back(), node.origin);
    }
    std::vector<Output> outputs = from.outputs;
    for (Output& output : outputs) output.value = copies[index_of(output.value)];
    return outputs;
  }

  /// Every body after the first reads the first one's inputs.
  std::vector<Output> add(const Graph& from) {
    size_t inputs = 0;
    const std::vector<ValueId> shared = graph.inputs();
    return add(from, [&](const std::vector<ValueId>&, const Op& op) -> std::optional<ValueId> {
      if (!std::holds_alternative<op::Input>(op) || shared.empty()) return std::nullopt;
      return shared[inputs++];
    });
  }

 private:
  Numbering numbering_{graph};
};

/// Nodes that will run as one.
struct Twins {
  ValueId first{};
  const Graph* bodies = nullptr;
  std::vector<ValueId> outputs;  // in `bodies`: the carries, then the other outputs of each twin in turn
};

/// The nodes with the same operands and attributes. In the union of their bodies, twins have the same next carries.
struct Family {
  Union bodies;
  std::map<std::vector<ValueId>, Twins> by_carries;
};

/// A node's place among its twins.
struct Member {
  const Twins* twins = nullptr;
  int carries = 0;
  int earlier_outputs = 0;
};

Member join(Family& family, ValueId id, const op::Body& body) {
  std::vector<ValueId> outputs;
  for (const Output& output : family.bodies.add(*body.graph)) outputs.push_back(output.value);
  const auto others = outputs.begin() + body.carries;
  const std::vector carries(outputs.begin(), others);
  Twins& twins = family.by_carries.try_emplace(carries, Twins{id, &family.bodies.graph, carries}).first->second;
  const Member member{&twins, body.carries, static_cast<int>(twins.outputs.size()) - body.carries};
  twins.outputs.insert(twins.outputs.end(), others, outputs.end());
  return member;
}

Graph merge_twins(Graph graph) {
  std::map<std::tuple<std::vector<ValueId>, std::string_view, std::string>, Family> families;
  std::map<ValueId, Member> members;
  for (size_t i = 0; i < graph.size(); ++i) {
    const Node& node = graph[id_at(i)];
    if (const op::Body* body = body_of(node.op)) {
      Family& family = families[{node.operands, name_of(node.op), attributes_text(node.op)}];
      members[id_at(i)] = join(family, id_at(i), *body);
    }
  }
  if (members.empty()) return graph;

  Union result;
  result.graph.outputs = result.add(graph, [&](const std::vector<ValueId>& copies, Op& op) -> std::optional<ValueId> {
    const ValueId id = id_at(copies.size());
    if (op::Body* body = body_of(op)) {
      const auto& [first, bodies, outputs] = *members[id].twins;
      if (id != first) return copies[index_of(first)];
      body->graph = std::make_shared<Graph>(merge(*cut(*bodies, bodies->inputs(), outputs)));
    } else if (auto* picked = std::get_if<op::Result>(&op)) {
      const Member& member = members[graph[id].operands[0]];
      if (picked->index >= member.carries) picked->index += member.earlier_outputs;
    }
    return std::nullopt;
  });
  return std::move(result.graph);
}

}  // namespace

Graph merge(const Graph& graph) {
  Union distinct;
  distinct.graph.outputs = distinct.add(graph);
  return merge_twins(std::move(distinct.graph));
}

}  // namespace nnc::transforms
