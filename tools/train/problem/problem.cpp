#include "tools/train/problem/problem.h"

#include <algorithm>
#include <iterator>

#include "ir/graph/dependence.h"
#include "ir/overloaded.h"

namespace nnc::train {

Model Problem::for_inference() const { return frontend::elaborate(source, settings, frontend::Mode::Inference); }

data::Set Problem::examples_for(const std::vector<ValueId>& values, int64_t count) const {
  for (const Field& field : fields_read(model, values)) {
    if (data && data->main.fields.contains(field.name)) return data->main;
  }
  return drawn_set(count);
}

data::Set drawn_set(int64_t count) {
  constexpr int64_t most = int64_t{1} << 24U;
  if (count > most) fail("at most {} examples are drawn at once, not {}", most, count);
  return {.rows = std::vector<int32_t>(count)};
}

const std::string& name_of(const Model& model, ValueId input) {
  return std::get<op::Input>(model.graph[input].op).name;
}

std::vector<NamedValue> scores_of(const Stage& stage) {
  std::vector<NamedValue> scores{{"loss", stage.loss}};
  scores.insert(scores.end(), stage.metrics.begin(), stage.metrics.end());
  return scores;
}

std::vector<ValueId> values_of(const Stage& stage) {
  std::vector<ValueId> values = values_of(scores_of(stage));
  for (const Update& update : stage.updates) values.push_back(update.next);
  return values;
}

std::vector<ValueId> values_of(const std::vector<NamedValue>& named) {
  std::vector<ValueId> values;
  for (const NamedValue& each : named) values.push_back(each.value);
  return values;
}

std::vector<std::string> trained_names(const Model& model, const Stage& stage) {
  std::vector<std::string> names;
  for (const Trained& trained : stage.trained) names.push_back(name_of(model, trained.parameter));
  return names;
}

Stage with_every_parameter(const Model& model, Stage stage) {
  stage.trained.clear();
  stage.updates.clear();
  for (const Variable& variable : model.variables) {
    if (variable.kind == Variable::Kind::Parameter) stage.trained.push_back({variable.value, variable.value});
  }
  return stage;
}

std::vector<Field> fields_read(const Model& model, const std::vector<ValueId>& values) {
  Marks used = upstream(model.graph, values);
  std::vector<ValueId> roots = values;
  for (auto field = model.fields.rbegin(); field != model.fields.rend(); ++field) {
    if (!field->draw || !used[index_of(field->value)]) continue;
    roots.push_back(*field->draw);
    used = upstream(model.graph, roots);
  }
  std::vector<Field> fields;
  std::copy_if(model.fields.begin(), model.fields.end(), std::back_inserter(fields),
               [&](const Field& field) { return used[index_of(field.value)]; });
  return fields;
}

transforms::Drawn drawn_without(const Model& model, const data::Set& set) {
  transforms::Drawn drawn;
  for (const Field& field : model.fields) {
    if (field.draw && !set.fields.contains(field.name)) drawn.insert(field.name);
  }
  return drawn;
}

double flops(const Graph& graph, const Node& node) {
  if (const op::Body* body = body_of(node.op)) {
    double total = 0;
    for (const Node& inner : body->graph->nodes()) total += flops(*body->graph, inner);
    return total * static_cast<double>(body->passes);
  }
  const auto size = [](const Node& of) { return static_cast<double>(element_count(of.type.shape)); };
  const auto operand = [&]() -> const Node& { return graph[node.operands.front()]; };
  return std::visit(Overloaded{
                        [&](op::Elementwise) { return node.type.dtype == DType::Float ? size(node) : 0; },
                        [&](const op::Reduce&) { return size(operand()); },
                        [&](const op::Contract& letters) {
                          double total = 2 * size(node);
                          for (size_t axis = 0; axis < letters.left.size(); ++axis) {
                            if (letters.result.find(letters.left[axis]) != std::string::npos) continue;
                            total *= static_cast<double>(operand().type.shape[axis]);
                          }
                          return total;
                        },
                        [](const auto&) { return 0.0; },
                    },
                    node.op);
}

double flops_per_example(const Graph& graph) {
  double total = 0;
  for (const Node& node : graph.nodes()) total += node.per_example ? flops(graph, node) : 0;
  return total;
}

int64_t parameter_count(const Model& model) {
  int64_t count = 0;
  for (const Variable& variable : model.variables) {
    if (variable.kind == Variable::Kind::Parameter) count += element_count(model.graph[variable.value].type.shape);
  }
  return count;
}

int64_t trained_count(const Model& model, const Stage& stage) {
  int64_t count = 0;
  for (const Trained& trained : stage.trained) count += element_count(model.graph[trained.parameter].type.shape);
  return count;
}

}  // namespace nnc::train
