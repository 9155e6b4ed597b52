#include "compiler/standalone/missing.h"

#include "ir/graph/copy.h"
#include "ir/graph/dependence.h"
#include "ir/graph/value.h"

namespace nnc {
namespace {

Value or_else(Value x, Value other) { return select(equal(x, x), x, other); }

/// Each pass doubles how far back a row has looked.
Value carried_forward(Value rows) {
  const int64_t count = rows.shape()[0];
  for (int64_t reach = 1; reach < count; reach *= 2)
    rows = or_else(rows, concat({slice(rows, 0, 0, reach), slice(rows, 0, 0, count - reach)}, 0));
  return rows;
}

Value filled(Value field, const Filling& filling) {
  const int64_t width = std::ssize(filling.row);
  Value rows = reshape(field, {element_count(field.shape()) / width, width});
  if (filling.carries) rows = carried_forward(rows);
  const Value row = field.builder->add(op::Constant{{DType::Float, {width}}, filling.row});
  return reshape(or_else(rows, broadcast_to(row, rows.shape())), field.shape());
}

}  // namespace

Graph with_missing_filled(const Graph& graph, const std::map<std::string, Filling>& fields) {
  Graph result;
  Builder builder{result};
  Copier copy(graph, result);
  for (const ValueId id : graph.inputs()) {
    const auto& input = std::get<op::Input>(graph[id].op);
    const Value copied = builder[copy(id)];
    const auto filling = fields.find(input.name);
    if (input.role != op::Role::Data || input.type.dtype != DType::Float || filling == fields.end()) continue;
    // Weights may serve a model whose field has another size.
    if (element_count(input.type.shape) % filling->second.row.size() == 0)
      copy.bind(id, filled(copied, filling->second).id);
  }
  const std::vector<ValueId> outputs = copy(output_values(graph));
  for (size_t i = 0; i < outputs.size(); ++i) result.outputs.push_back({graph.outputs[i].name, outputs[i]});
  return result;
}

}  // namespace nnc
