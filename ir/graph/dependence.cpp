#include "ir/graph/dependence.h"

#include <algorithm>
#include <map>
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
bool add_carries(const op::Scan& scan, Marks& marks, const Marks& found) {
  bool grew = false;
  for (int i = 0; i < scan.carries; ++i) {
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

Marks spread_forward(const op::Scan& scan, Marks& inputs, Path path);

/// The sources, and those of the values `among` that use them. `among` is in the graph's order.
Marks downstream(const Graph& graph, const std::vector<ValueId>& sources, const std::vector<ValueId>& among,
                 Path path) {
  Marks marks = only(graph, sources);
  std::map<ValueId, Marks> results;
  for (const ValueId id : among) {
    const size_t i = index_of(id);
    if (marks[i]) continue;
    const Node& node = graph[id];
    if (const auto* scan = std::get_if<op::Scan>(&node.op)) {
      Marks inputs = marks_of(node.operands, marks);
      marks[i] = any(inputs);
      if (marks[i]) results[id] = spread_forward(*scan, inputs, path);
    } else if (const auto* result = std::get_if<op::Result>(&node.op)) {
      marks[i] = results.contains(node.operands[0]) && results[node.operands[0]][result->index];
    } else {
      marks[i] = uses_any(graph, node, marks, path);
    }
  }
  return marks;
}

Marks downstream(const Graph& graph, const std::vector<ValueId>& sources, Path path) {
  std::vector<ValueId> all(graph.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = id_at(i);
  return downstream(graph, sources, all, path);
}

/// Follows the marked inputs round the loop, marking the carries that they reach. Returns the results that they reach.
Marks spread_forward(const op::Scan& scan, Marks& inputs, Path path) {
  const Graph& body = *scan.body;
  while (true) {
    Marks results = marks_of(output_values(body), downstream(body, marked(body.inputs(), inputs), path));
    if (!add_carries(scan, inputs, results)) return results;
  }
}

/// The first node on the way from `sources` to `roots` that their derivative does not pass.
const Node* first_step(const Graph& graph, const std::vector<ValueId>& sources, const std::vector<ValueId>& roots) {
  const Marks flows = downstream(graph, sources, Path::Derivative);
  const Marks needed = upstream(graph, roots, Path::Unstopped);
  for (size_t i = 0; i < graph.size(); ++i) {
    const Node& node = graph[id_at(i)];
    if (!needed[i] || std::holds_alternative<op::Scan>(node.op)) continue;
    if (const auto* result = std::get_if<op::Result>(&node.op)) {
      const Node& loop = graph[node.operands[0]];
      const auto& scan = std::get<op::Scan>(loop.op);
      Marks results(scan.body->outputs.size());
      results[result->index] = true;
      add_carries(scan, results, operands_used(scan, results, Path::Unstopped));
      const Marks inputs = inputs_using(scan, marks_of(loop.operands, flows), Path::Derivative);
      const Node* step =
          first_step(*scan.body, marked(scan.body->inputs(), inputs), marked(output_values(*scan.body), results));
      if (step != nullptr) return step;
    } else if (!flows[i] && uses_any(graph, node, flows, Path::Unstopped)) {
      return &node;
    }
  }
  return nullptr;
}

}  // namespace

bool leads(const Graph& graph, const Node& node, size_t operand, Path path) {
  if (path == Path::Any) return true;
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

std::vector<ValueId> used_by(const Graph& graph, const std::vector<ValueId>& roots, Path path, ValueId first) {
  // The latest value comes first, so all the wanted results of a scan are known by its turn.
  std::priority_queue<ValueId> pending(roots.begin(), roots.end());
  std::map<ValueId, Marks> results;
  std::vector<ValueId> found;
  while (!pending.empty() && pending.top() >= first) {
    const ValueId id = found.emplace_back(pending.top());
    while (!pending.empty() && pending.top() == id) pending.pop();
    const Node& node = graph[id];
    if (const auto* scan = std::get_if<op::Scan>(&node.op)) {
      Marks& wanted = results[id];
      wanted.resize(scan->body->outputs.size());
      for (const ValueId operand : marked(node.operands, operands_used(*scan, wanted, path))) pending.push(operand);
    } else if (const auto* result = std::get_if<op::Result>(&node.op)) {
      Marks& wanted = results[node.operands[0]];
      wanted.resize(std::max<size_t>(wanted.size(), result->index + 1));
      wanted[result->index] = true;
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
  const std::vector<ValueId> used = used_by(graph, roots, path, std::ranges::min(sources));
  return marked(used, marks_of(used, downstream(graph, sources, used, path)));
}

Marks computed_from(const Graph& graph, const std::vector<ValueId>& sources) {
  Marks marks = only(graph, sources);
  for (size_t i = 0; i < graph.size(); ++i) marks[i] = marks[i] || uses_any(graph, graph[id_at(i)], marks, Path::Any);
  return marks;
}

Marks operands_used(const op::Scan& scan, const Marks& results, Path path) {
  const Graph& body = *scan.body;
  for (Marks wanted = results;;) {
    Marks operands = marks_of(body.inputs(), upstream(body, marked(output_values(body), wanted), path));
    if (add_carries(scan, wanted, operands)) continue;
    add_carries(scan, operands, wanted);
    return operands;
  }
}

Marks inputs_using(const op::Scan& scan, const Marks& operands, Path path) {
  Marks inputs = operands;
  spread_forward(scan, inputs, path);
  return inputs;
}

bool depends_on(const Graph& graph, ValueId u, ValueId x, Path path) {
  return std::ranges::binary_search(used_by(graph, {u}, path, x), x);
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
