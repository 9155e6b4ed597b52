#include "tools/data/model/predicted.h"

#include <algorithm>
#include <functional>

#include "ir/graph/dependence.h"

namespace nnc::data {
namespace {

using Values = std::vector<ValueId>;
using Passes = std::function<bool(const Node&, size_t operand)>;
using enum op::Elementwise;

/// The values that `roots` are made of, back to the weights of the last layer, along the operands that `passes`.
Marks last_layer(const Graph& graph, const Values& roots, const Passes& passes) {
  Marks marks = only(graph, roots);
  for (size_t i = graph.size(); i-- > 0;) {
    if (!marks[i]) continue;
    const Node& node = graph[id_at(i)];
    const bool has_weights = std::ranges::any_of(node.operands, [&](ValueId id) { return !graph[id].per_example; });
    const bool is_layer = has_weights && (std::holds_alternative<op::Contract>(node.op) ||
                                          std::holds_alternative<op::Gather>(node.op) || node.has_results());
    for (size_t k = 0; k < node.operands.size(); ++k) {
      if ((!is_layer || !graph[node.operands[k]].per_example) && passes(node, k))
        marks[index_of(node.operands[k])] = true;
    }
  }
  return marks;
}

bool always(const Node&, size_t) { return true; }

bool keeps_elements(const Node& node, size_t) {
  return !std::holds_alternative<op::Reduce>(node.op) || element_count(node.type.shape) > 1;
}

/// Whether a larger operand can only bring the node nearer to "yes", the later of two classes.
bool rises_with(const Graph& graph, const Node& node, size_t operand) {
  if (!node.per_example) return true;
  if (const auto* reduce = std::get_if<op::Reduce>(&node.op)) return reduce->kind == op::Reduction::Sum;
  if (const auto* slice = std::get_if<op::Slice>(&node.op))
    return slice->start + slice->size == graph[node.operands[0]].type.shape[slice->axis];
  const auto* kind = std::get_if<op::Elementwise>(&node.op);
  if (kind == nullptr) return true;
  if (*kind == Less || *kind == LessEqual) return operand == 1;
  if (*kind == Sub || *kind == Div) return operand == 0;
  if (*kind == Mul) return !graph[node.operands[0]].per_example || !graph[node.operands[1]].per_example;
  return *kind == Add || *kind == Exp || *kind == Log || *kind == Sigmoid || *kind == Tanh;
}

/// The learned values that the target first meets on its way to a loss.
Values compared_with(const Model& model, ValueId target, const Marks& is_learned) {
  const Graph& graph = model.graph;
  const Marks from_target = downstream(graph, {target}, Path::Any);
  const auto is_plain_target = [&](ValueId id) { return from_target[index_of(id)] && !is_learned[index_of(id)]; };
  Values losses;
  for (const Stage& stage : model.stages) losses.push_back(stage.loss);
  Values compared;
  for (const ValueId id : used_by(graph, losses)) {
    if (std::ranges::none_of(graph[id].operands, is_plain_target)) continue;
    for (const ValueId operand : graph[id].operands) {
      if (is_learned[index_of(operand)] && graph[operand].per_example) compared.push_back(operand);
    }
  }
  return compared;
}

/// With no loss to go by, the outputs that are classes, or else all of them.
Values likely_predictions(const Model& model) {
  const bool has_classes = std::ranges::any_of(model.outputs, [](const NamedValue& each) { return each.classes > 0; });
  Values values;
  for (const NamedValue& output : model.outputs) {
    if (!has_classes || output.classes > 0) values.push_back(output.value);
  }
  return values;
}

/// The input, and the tables that it picks rows of.
Values picked_by(const Graph& graph, ValueId input) {
  const Marks from_input = downstream(graph, {input}, Path::Any);
  Values values = {input};
  for (const Node& node : graph.nodes()) {
    if (std::holds_alternative<op::Gather>(node.op) && from_input[index_of(node.operands[1])] &&
        !graph[node.operands[0]].per_example)
      values.push_back(node.operands[0]);
  }
  return values;
}

}  // namespace

bool predicts(const Model& model, const NamedValue& output, const std::string& field) {
  const auto declared = std::ranges::find(model.fields, field, &Field::name);
  const bool is_input = declared != model.fields.end() && !declared->is_target;
  if (is_input && output.classes == 0) return false;
  const Graph& graph = model.graph;
  Values parameters;
  for (const Variable& variable : model.variables) {
    if (variable.kind == Variable::Kind::Parameter) parameters.push_back(variable.value);
  }
  const Marks is_learned = downstream(graph, parameters, Path::Any);
  const DType dtype = graph[output.value].type.dtype;
  const Passes rises = [&](const Node& node, size_t operand) { return rises_with(graph, node, operand); };
  const Marks own = last_layer(graph, {output.value},
                               dtype == DType::Bool ? rises : Passes(output.classes > 0 ? always : keeps_elements));

  Values scores;
  if (declared != model.fields.end())
    scores = is_input ? picked_by(graph, declared->value) : compared_with(model, declared->value, is_learned);
  const Marks theirs = last_layer(graph, scores.empty() ? likely_predictions(model) : scores, always);
  for (size_t i = 0; i < graph.size(); ++i) {
    const bool tells = is_learned[i] || (graph[id_at(i)].per_example && (parameters.empty() || is_input));
    if (own[i] && theirs[i] && tells) return true;
  }
  return false;
}

}  // namespace nnc::data
