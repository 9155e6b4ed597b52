// Common subexpressions, and twin scans: those with the same operands and carries, which differ only in their stacks.
#include <algorithm>
#include <map>
#include <optional>

#include "compiler/transforms/numbering.h"
#include "compiler/transforms/simplify.h"

namespace nnc::transforms {
namespace {

/// Builds one graph out of several, with each distinct node once.
class Union {
 public:
  Graph graph;

  /// `change` may edit a node's primitive, or answer with a value that stands for the node.
  template <class Change>
  std::vector<Output> add(const Graph& from, Change change) {
    std::vector<ValueId> copies;
    for (const Node& node : from.nodes()) {
      Op op = node.op;
      std::vector<ValueId> operands = node.operands;
      for (ValueId& id : operands) id = copies[index_of(id)];
      const std::optional<ValueId> known = change(id_at(copies.size()), op);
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
    return add(from, [&](ValueId, const Op& op) -> std::optional<ValueId> {
      if (!std::holds_alternative<op::Input>(op) || shared.empty()) return std::nullopt;
      return shared[inputs++];
    });
  }

 private:
  Numbering numbering_{graph};
};

/// One body with the stacks of both, if the scans are twins.
std::optional<Graph> joint_body(const op::Scan& a, const op::Scan& b) {
  op::Scan like_a = b;
  like_a.body = a.body;
  if (like_a != a) return std::nullopt;

  Union both;
  both.graph.outputs = both.add(*a.body);
  const std::vector<Output> more = both.add(*b.body);
  for (int i = 0; i < a.carries; ++i) {
    if (both.graph.outputs[i].value != more[i].value) return std::nullopt;
  }
  both.graph.outputs.insert(both.graph.outputs.end(), more.begin() + a.carries, more.end());
  return std::move(both.graph);
}

Graph merge_twins(const Graph& graph) {
  struct Twin {
    ValueId first{};
    int earlier_stacks = 0;
  };
  std::map<ValueId, op::Scan> merged;
  std::map<ValueId, Twin> twins;
  std::map<std::vector<ValueId>, std::vector<ValueId>> by_operands;

  for (size_t i = 0; i < graph.size(); ++i) {
    const Node& node = graph[id_at(i)];
    const auto* scan = std::get_if<op::Scan>(&node.op);
    if (scan == nullptr) continue;
    for (const ValueId first : by_operands[node.operands]) {
      std::optional<Graph> body = joint_body(merged[first], *scan);
      if (!body) continue;
      twins[id_at(i)] = {first, static_cast<int>(merged[first].body->outputs.size()) - scan->carries};
      merged[first].body = std::make_shared<Graph>(std::move(*body));
      break;
    }
    if (twins.contains(id_at(i))) continue;
    twins[id_at(i)] = {id_at(i), 0};
    merged[id_at(i)] = *scan;
    by_operands[node.operands].push_back(id_at(i));
  }
  if (merged.empty()) return graph;
  for (auto& [id, scan] : merged) scan.body = std::make_shared<Graph>(merge(*scan.body));

  // Twins become the same node, which the numbering then adds once.
  Union result;
  result.graph.outputs = result.add(graph, [&](ValueId id, Op& op) -> std::optional<ValueId> {
    if (twins.contains(id)) op = merged[twins[id].first];
    if (auto* picked = std::get_if<op::Result>(&op)) {
      const Twin& twin = twins[graph[id].operands[0]];
      if (picked->index >= merged[twin.first].carries) picked->index += twin.earlier_stacks;
    }
    return std::nullopt;
  });
  return std::move(result.graph);
}

}  // namespace

Graph merge(const Graph& graph) {
  Union distinct;
  distinct.graph.outputs = distinct.add(graph);
  return merge_twins(distinct.graph);
}

}  // namespace nnc::transforms
