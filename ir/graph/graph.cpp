#include "ir/graph/graph.h"

#include <algorithm>

#include "ir/graph/ops/rules.h"

namespace nnc {
namespace {

/// Windows and stacks add axes to values that are within `max_rank`.
constexpr size_t max_internal_rank = 24;

bool within_limits(const Shape& shape) { return shape.size() <= max_rank && element_count(shape) <= max_elements; }

/// The limits are for the user's values. Windows, views of them and a derivative's stacked products are never stored.
bool is_internal(const Graph& graph, const Node& node) {
  if (node.origin.part == Part::Backward || std::holds_alternative<op::Windows>(node.op)) return true;
  return std::ranges::any_of(node.operands, [&](ValueId id) { return !within_limits(graph[id].type.shape); });
}

void check_limits(const Graph& graph, const Node& node) {
  const Shape& shape = node.type.shape;
  op::require_countable(shape);
  if (within_limits(shape) || (shape.size() <= max_internal_rank && is_internal(graph, node))) return;
  if (shape.size() > max_rank) fail("a value of rank {} is past the limit of {} axes", shape.size(), max_rank);
  fail("the shape {} has more elements than the limit of {}", to_string(shape), max_elements);
}

Type infer(const Graph& graph, const Node& node) {
  try {
    for (const ValueId id : node.operands) {
      op::require(std::holds_alternative<op::Result>(node.op) || !std::holds_alternative<op::Scan>(graph[id].op),
                  "only `result` can use a scan");
    }
    return std::visit([&](const auto& primitive) { return op::infer(primitive, {graph, node.operands}); }, node.op);
  } catch (const Error& error) {
    if (node.operands.empty()) throw;
    std::string types;
    for (const ValueId id : node.operands) types += (types.empty() ? "" : ", ") + to_string(graph[id].type);
    fail("`{}` cannot take {}: {}", name_of(node.op), types, error.what());
  }
}

bool is_per_example(const Graph& graph, const Node& node) {
  if (const auto* input = std::get_if<op::Input>(&node.op)) {
    return input->role == op::Role::Data || input->role == op::Role::Weight || input->role == op::Role::Position;
  }
  return !std::holds_alternative<op::BatchSum>(node.op) &&
         std::ranges::any_of(node.operands, [&](ValueId id) { return graph[id].per_example; });
}

}  // namespace

ValueId Graph::add(Op op, std::vector<ValueId> operands, Origin origin) {
  for (const ValueId id : operands) {
    if (index_of(id) >= size()) throw std::logic_error("an operand is not in this graph");
  }
  Node node{std::move(op), std::move(operands), {}, false, std::move(origin)};
  try {
    if (size() >= max_nodes)
      fail("the graph has more nodes than the limit of {}; `scan` keeps a loop small", max_nodes);
    node.type = infer(*this, node);
    check_limits(*this, node);
  } catch (Error& error) {
    error.span = node.origin.span;
    throw;
  }
  node.per_example = is_per_example(*this, node);

  const ValueId id = id_at(size());
  if (std::holds_alternative<op::Input>(node.op)) inputs_.push_back(id);
  nodes_.push_back(std::move(node));
  return id;
}

bool same_computation(const Graph& a, const Graph& b) {
  const auto alike = [](const Node& x, const Node& y) { return x.operands == y.operands && x.op == y.op; };
  return output_values(a) == output_values(b) && std::ranges::equal(a.nodes(), b.nodes(), alike);
}

std::string_view name_of(const Op& op) {
  return std::visit([](const auto& primitive) { return op::name(primitive); }, op);
}

}  // namespace nnc
