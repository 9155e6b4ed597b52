#include "ir/graph/dependence.h"

#include <algorithm>
#include <map>
#include <optional>
#include <queue>

namespace nnc {
namespace {

std::vector<ValueId> marked(const std::vector<ValueId>& ids, const Marks& marks) {
  std::vector<ValueId> result;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (marks[i]) result.push_back(ids[i]);
  }
  return result;
}

Marks marks_of(const std::vector<ValueId>& ids, const Marks& marks) {
  Marks result;
  for (const ValueId id : ids) result.push_back(marks[index_of(id)]);
  return result;
}

bool any(const Marks& marks) { return std::find(marks.begin(), marks.end(), true) != marks.end(); }

/// Adds the carries that `found` marks. Returns whether any was new.
bool add_carries(const op::Body& body, Marks& marks, const Marks& found) {
  bool grew = false;
  for (int i = 0; i < body.carries; ++i) {
    if (found[i] && !marks[i]) marks[i] = grew = true;
  }
  return grew;
}

bool uses_any(const Graph& graph, const Node& node, const Marks& marks, Path path) {
  for (size_t k = 0; k < node.operands.size(); ++k) {
    if (marks[index_of(node.operands[k])] && leads(graph, node, k, path)) return true;
  }
  return false;
}

const op::Body* followed_body(const Node& node, Path path) {
  return node.has_results() && path != Path::Computation ? body_of(node.op) : nullptr;
}

/// The index of the result that a node picks, if it comes out of a body that is followed.
std::optional<int> followed_result(const Graph& graph, const Node& node, Path path) {
  const auto* result = std::get_if<op::Result>(&node.op);
  return result && followed_body(graph[node.operands[0]], path) ? std::optional(result->index) : std::nullopt;
}

Marks spread_forward(const op::Body& body, Marks& inputs, Path path);

/// The sources, and those of the values `among` that use them. `among` is in the graph's order.
Marks downstream_among(const Graph& graph, const std::vector<ValueId>& sources, const std::vector<ValueId>& among,
                       Path path) {
  Marks marks = only(graph, sources);
  std::map<ValueId, Marks> results;
  for (const ValueId id : among) {
    const size_t i = index_of(id);
    if (marks[i]) continue;
    const Node& node = graph[id];
    if (const op::Body* body = followed_body(node, path)) {
      Marks inputs = marks_of(node.operands, marks);
      marks[i] = any(inputs);
      if (marks[i]) results[id] = spread_forward(*body, inputs, path);
    } else if (const auto result = followed_result(graph, node, path)) {
      marks[i] = results.contains(node.operands[0]) && results[node.operands[0]][*result];
    } else {
      marks[i] = uses_any(graph, node, marks, path);
    }
  }
  return marks;
}

/// Follows the marked inputs round the loop, marking the carries that they reach. Returns the results that they reach.
Marks spread_forward(const op::Body& body, Marks& inputs, Path path) {
  const Graph& graph = *body.graph;
  while (true) {
    Marks results = marks_of(output_values(graph), downstream(graph, marked(graph.inputs(), inputs), path));
    if (!add_carries(body, inputs, results)) return results;
  }
}

/// The first node on the way from `sources` to `roots` that their derivative does not pass.
const Node* first_step(const Graph& graph, const std::vector<ValueId>& sources, const std::vector<ValueId>& roots) {
  const Marks flows = downstream(graph, sources, Path::Derivative);
  const Marks needed = upstream(graph, roots, Path::Unstopped);
  for (size_t i = 0; i < graph.size(); ++i) {
    const Node& node = graph[id_at(i)];
    if (!needed[i] || followed_body(node, Path::Derivative)) continue;
    if (const auto result = followed_result(graph, node, Path::Derivative)) {
      const Node& owner = graph[node.operands[0]];
      const op::Body& body = *body_of(owner.op);
      const Graph& inner = *body.graph;
      Marks results(owner.results.size());
      results[*result] = true;
      add_carries(body, results, operands_used(body, results, Path::Unstopped));
      const Marks inputs = inputs_using(body, marks_of(owner.operands, flows), Path::Derivative);
      const Node* step = first_step(inner, marked(inner.inputs(), inputs), marked(output_values(inner), results));
      if (step != nullptr) return step;
    } else if (!flows[i] && uses_any(graph, node, flows, Path::Unstopped)) {
      return &node;
    }
  }
  return nullptr;
}

}  // namespace

bool leads(const Graph& graph, const Node& node, size_t operand, Path path) {
  if (path == Path::Computation || path == Path::Any) return true;
  if (std::holds_alternative<op::StopGradient>(node.op)) return false;
  if (std::holds_alternative<op::WithDerivative>(node.op)) return operand < 2;
  if (path == Path::Unstopped) return true;
  const auto* kind = std::get_if<op::Elementwise>(&node.op);
  if (kind != nullptr && (*kind == op::Elementwise::Sign || *kind == op::Elementwise::Floor)) return false;
  return node.type.dtype == DType::Float && graph[node.operands[operand]].type.dtype == DType::Float;
}

Marks only(const Graph& graph, const std::vector<ValueId>& ids) {
  Marks marks(graph.size());
  for (const ValueId id : ids) marks[index_of(id)] = true;
  return marks;
}

std::vector<ValueId> used_by(const Graph& graph, const std::vector<ValueId>& roots, Path path,
                             const std::function<bool(ValueId)>& stops_at) {
  // The latest value comes first, so all the wanted results of a node are known by its turn.
  std::priority_queue<ValueId> pending(roots.begin(), roots.end());
  std::map<ValueId, Marks> results;
  std::vector<ValueId> found;
  while (!pending.empty()) {
    const ValueId id = pending.top();
    while (!pending.empty() && pending.top() == id) pending.pop();
    if (stops_at && stops_at(id)) continue;
    const Node& node = graph[found.emplace_back(id)];
    const auto wanted = [&](ValueId of) -> Marks& {
      return results.try_emplace(of, graph[of].results.size()).first->second;
    };
    if (const op::Body* body = followed_body(node, path)) {
      for (const ValueId operand : marked(node.operands, operands_used(*body, wanted(id), path))) pending.push(operand);
    } else if (const auto result = followed_result(graph, node, path)) {
      wanted(node.operands[0])[*result] = true;
      pending.push(node.operands[0]);
    } else {
      for (size_t k = 0; k < node.operands.size(); ++k) {
        if (leads(graph, node, k, path)) pending.push(node.operands[k]);
      }
    }
  }
  std::ranges::reverse(found);
  return found;
}

Marks upstream(const Graph& graph, const std::vector<ValueId>& roots, Path path) {
  return only(graph, used_by(graph, roots, path));
}

std::vector<ValueId> between(const Graph& graph, const std::vector<ValueId>& sources, const std::vector<ValueId>& roots,
                             Path path) {
  if (sources.empty()) return {};
  const std::vector<ValueId> used = used_by(graph, roots, path, before(std::ranges::min(sources)));
  return marked(used, marks_of(used, downstream_among(graph, sources, used, path)));
}

Marks downstream(const Graph& graph, const std::vector<ValueId>& sources, Path path) {
  std::vector<ValueId> all(graph.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = id_at(i);
  return downstream_among(graph, sources, all, path);
}

Marks operands_used(const op::Body& body, const Marks& results, Path path) {
  const Graph& graph = *body.graph;
  for (Marks wanted = results;;) {
    Marks operands = marks_of(graph.inputs(), upstream(graph, marked(output_values(graph), wanted), path));
    if (add_carries(body, wanted, operands)) continue;
    add_carries(body, operands, wanted);
    return operands;
  }
}

Marks inputs_using(const op::Body& body, const Marks& operands, Path path) {
  Marks inputs = operands;
  spread_forward(body, inputs, path);
  return inputs;
}

bool depends_on(const Graph& graph, ValueId u, ValueId x, Path path) {
  return std::ranges::binary_search(used_by(graph, {u}, path, before(x)), x);
}

std::vector<ValueId> inputs_reached(const Graph& graph, ValueId value, Path path) {
  return marked(graph.inputs(), marks_of(graph.inputs(), upstream(graph, {value}, path)));
}

const Node* blocking_step(const Graph& graph, ValueId loss, ValueId parameter) {
  return depends_on(graph, loss, parameter, Path::Derivative) ? nullptr : first_step(graph, {parameter}, {loss});
}

std::vector<ValueId> output_values(const Graph& graph) {
  std::vector<ValueId> values;
  for (const Output& output : graph.outputs) values.push_back(output.value);
  return values;
}

}  // namespace nnc
