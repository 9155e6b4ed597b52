#include "compiler/transforms/programs.h"

#include <span>
#include <utility>

#include "compiler/transforms/simplify.h"
#include "ir/graph/copy.h"
#include "ir/graph/dependence.h"
#include "ir/graph/differentiate.h"
#include "ir/graph/verify.h"

namespace nnc::transforms {
namespace {

const std::string& input_name(const Graph& graph, ValueId id) { return std::get<op::Input>(graph[id].op).name; }

Graph finished(const Graph& graph) {
  Graph result = simplify(graph, Goal::Run);
  verify(result);
  return result;
}

/// A new graph made of a model's values.
struct Program {
  Program(const Model& model, const Drawn& drawn) : copy(model.graph, graph) {
    for (const ValueId id : model.graph.inputs()) {
      if (std::get<op::Input>(model.graph[id].op).role == op::Role::Weight) copy.bind(id, weight.id);
    }
    for (const Field& field : model.fields) {
      if (field.draw && drawn.contains(field.name)) copy.bind(field.value, copy(*field.draw));
    }
  }

  void output(std::string name, ValueId value) { graph.outputs.push_back({std::move(name), copy(value)}); }

  /// Copying in one go keeps the nodes in the model's order.
  void copy_all(const std::vector<NamedValue>& values, std::vector<ValueId> ids = {}) {
    for (const NamedValue& value : values) ids.push_back(value.value);
    copy(ids);
  }

  Value scalar(ValueId value) {
    const Value x = builder[copy(value)];
    builder.origin = {x.node().origin.span};
    return reshape(convert(x, DType::Float), {});
  }

  /// With `Scale`, padding adds 0 even to a mean that is infinite.
  void output_means(const Stage& stage) {
    copy_all(stage.metrics, {stage.loss});
    const auto mean = [&](ValueId value) {
      return batch_sum(elementwise(op::Elementwise::Scale, {weight, scalar(value)})).id;
    };
    graph.outputs.push_back({loss_result, mean(stage.loss)});
    for (const NamedValue& metric : stage.metrics)
      graph.outputs.push_back({metric_result(metric.name), mean(metric.value)});
  }

  Graph graph;
  Builder builder{graph};
  Value weight = builder.input(":weight", op::Role::Weight, {});
  Copier copy;
};

/// Scales the gradients so that their joint norm is at most `limit`, as PyTorch does.
void clip(std::vector<Value>& gradients, double limit) {
  std::vector<Value> squares;
  for (const Value g : gradients) squares.push_back(sum(g * g));
  if (squares.empty()) return;
  const Value factor = minimum(1, limit / (math::sqrt(*total(squares)) + 1e-6));
  for (Value& g : gradients) g = g * factor;
}

/// A stage's forward and backward passes, and its updates still to be added.
class Step {
 public:
  Step(const Model& model, const Stage& stage, const Drawn& drawn) : source_(simplified(model, stage, drawn)) {
    // The order of `simplified`'s outputs.
    std::span<const Output> rest = source_.outputs;
    const auto take = [&](size_t count) { return std::exchange(rest, rest.subspan(count)).first(count); };
    const auto means = take(1 + stage.metrics.size());
    const ValueId objective = take(1)[0].value;
    const auto parameters = take(stage.trained.size());
    placeholders_ = take(stage.trained.size());
    updates_ = rest;

    add_outputs(means);
    std::vector<Value> values;
    for (const Output& parameter : parameters) values.push_back(builder[copy_(parameter.value)]);
    builder.origin = {stage.span, "", "", Part::Update};
    gradients = batch_gradients(builder[copy_(objective)], values);
  }

  void add_updates() {
    for (size_t i = 0; i < gradients.size(); ++i) copy_.bind(placeholders_[i].value, gradients[i].id);
    const size_t first = graph.size();
    add_outputs(updates_);
    for (const ValueId id : roots(source_)) {
      if (std::holds_alternative<op::Input>(source_[id].op)) copy_(id);  // A variable may be updated but never read.
    }
    for (size_t i = first; i < graph.size(); ++i) graph.origin(id_at(i)).part = Part::Update;
  }

  Graph graph;
  Builder builder{graph};
  std::vector<Value> gradients;

 private:
  /// Simplifying first means that equal values are differentiated once, and weights in their own layout.
  static Graph simplified(const Model& model, const Stage& stage, const Drawn& drawn) {
    Program program(model, drawn);
    program.output_means(stage);
    program.graph.outputs.push_back({"", batch_sum(program.weight * program.scalar(stage.loss)).id});
    for (const Trained& trained : stage.trained) program.output("", trained.parameter);
    for (const Trained& trained : stage.trained) program.output("", trained.gradient);
    for (const auto& [variable, next] : stage.updates) {
      program.copy(variable);
      program.output(input_name(model.graph, variable), next);
    }
    return simplify(program.graph, Goal::Differentiate);
  }

  void add_outputs(std::span<const Output> outputs) {
    std::vector<ValueId> values;
    for (const Output& output : outputs) values.push_back(output.value);
    values = copy_(values);
    for (size_t i = 0; i < values.size(); ++i) graph.outputs.push_back({outputs[i].name, values[i]});
  }

  Graph source_;
  Copier copy_{source_, graph};
  std::span<const Output> placeholders_;
  std::span<const Output> updates_;
};

}  // namespace

Graph training_step(const Model& model, const Stage& stage, const Drawn& drawn) {
  Step step(model, stage, drawn);
  if (stage.clip_norm) clip(step.gradients, *stage.clip_norm);
  step.add_updates();
  return finished(step.graph);
}

Graph gradients(const Model& model, const Stage& stage, const Drawn& drawn) {
  Step step(model, stage, drawn);
  for (size_t i = 0; i < stage.trained.size(); ++i) {
    step.graph.outputs.push_back(
        {gradient_result(input_name(model.graph, stage.trained[i].parameter)), step.gradients[i].id});
  }
  return finished(step.graph);
}

Graph evaluation(const Model& model, const Stage& stage, const Drawn& drawn) {
  Program program(model, drawn);
  program.output_means(stage);
  return finished(program.graph);
}

Graph forward(const Model& model, const Stage* stage, const Drawn& drawn) {
  std::vector<NamedValue> values;
  for (const NamedValue& output : model.outputs) values.push_back({value_result(output.name), output.value});
  if (stage != nullptr) {
    values.push_back({loss_result, stage->loss});
    for (const NamedValue& metric : stage->metrics) values.push_back({metric_result(metric.name), metric.value});
  }
  Program program(model, drawn);
  program.copy_all(values);
  for (const NamedValue& value : values) program.output(value.name, value.value);
  return simplify(program.graph, Goal::Differentiate);
}

Graph prediction(const Model& model, const std::vector<NamedValue>& values, const Drawn& drawn) {
  Program program(model, drawn);
  program.copy_all(values);
  for (const NamedValue& value : values) program.output(value_result(value.name), value.value);
  return finished(program.graph);
}

Graph initial_values(const Model& model, const std::vector<Variable>& variables) {
  Program program(model, {});
  for (const Variable& variable : variables) {
    program.output(value_result(variable.name), variable.initial);
    program.copy.bind(variable.value, program.graph.outputs.back().value);
  }
  return finished(program.graph);
}

}  // namespace nnc::transforms
