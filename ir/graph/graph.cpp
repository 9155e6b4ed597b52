#include "ir/graph/graph.h"

#include <algorithm>

#include "ir/graph/ops/rules.h"
#include "ir/overloaded.h"

namespace nnc {
namespace {

/// Windows and stacks add axes to values that are within `max_rank`.
constexpr size_t max_internal_rank = 24;

constexpr const char* only_by_result = "only `result` can use a node with several results";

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

int depth(const op::Body& body) {
  int inner = 0;
  for (const Node& node : body.graph->nodes()) {
    if (const op::Body* nested = body_of(node.op)) inner = std::max(inner, depth(*nested));
  }
  return inner + 1;
}

void check_body(const op::Body& body, const op::Operands& operands) {
  const Graph& graph = *body.graph;
  operands.expect(graph.inputs().size());
  op::require(!graph.outputs.empty(), "its body must have an output");
  op::require(body.carries >= 0 && body.carries <= operands.size(), "it needs an operand for each carry");
  op::require(body.carries <= graph.outputs.size(), "its body must give each carry's next value");
  if (depth(body) > max_body_depth) fail("scans nest at most {} deep", max_body_depth);
  for (const Node& node : graph.nodes()) {
    op::require(!std::holds_alternative<op::BatchSum>(node.op), "its body cannot look across the batch");
    const auto* input = std::get_if<op::Input>(&node.op);
    op::require(input == nullptr || input->role == op::Role::Argument, "its body's inputs must be arguments");
  }
  for (const Output& output : graph.outputs) op::require(!graph[output.value].has_results(), only_by_result);
  for (int i = 0; i < body.carries; ++i) {
    const Type& before = graph[graph.inputs()[i]].type;
    const Type& after = graph[graph.outputs[i].value].type;
    if (before != after) fail("a carry of {} becomes {}", to_string(before), to_string(after));
  }
}

void infer(const Graph& graph, Node& node) {
  const op::Operands operands{graph, node.operands};
  const Overloaded keep{[&](Type type) { node.type = std::move(type); },
                        [&](std::vector<Type> types) { node.results = std::move(types); }};
  try {
    for (const ValueId id : node.operands)
      op::require(std::holds_alternative<op::Result>(node.op) || !graph[id].has_results(), only_by_result);
    if (const op::Body* body = body_of(node.op)) check_body(*body, operands);
    std::visit([&](const auto& primitive) { keep(op::infer(primitive, operands)); }, node.op);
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
    infer(*this, node);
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

bool op::Body::operator==(const Body& other) const {
  return carries == other.carries && passes == other.passes &&
         (graph == other.graph || same_computation(*graph, *other.graph));
}

std::string_view name_of(const Op& op) {
  return std::visit([](const auto& primitive) { return op::name(primitive); }, op);
}

}  // namespace nnc
