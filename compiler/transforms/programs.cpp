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
  void output_means(const Stage& stage, Pooling pooling) {
    bind_pools(stage, pooling);
    copy_all(stage.metrics, {stage.loss});
    const auto output_mean = [&](std::string name, ValueId value) {
      const Value x = scalar(value);
      const Value mean = is_pooled(x) ? x : batch_sum(elementwise(op::Elementwise::Scale, {weight, x}));
      graph.outputs.push_back({std::move(name), mean.id});
    };
    output_mean(loss_result, stage.loss);
    for (const NamedValue& metric : stage.metrics) output_mean(metric_result(metric.name), metric.value);
    for (size_t i = 0; i < stage.pools.size(); ++i) {
      output_mean(numerator_result(i), stage.pools[i].numerator);
      output_mean(denominator_result(i), stage.pools[i].denominator);
    }
  }

  /// A mean over the batch that is cheap to differentiate.
  Value mean(ValueId value) {
    const Value x = scalar(value);
    return is_pooled(x) ? x : batch_sum(weight * x);
  }

  /// What the gradient is taken of. A pool over the set is an input, so the way through its parts is a term of its own.
  Value objective(const Stage& stage, Pooling pooling) {
    Value total = mean(stage.loss);
    for (size_t i = 0; i < pools.size() && pooling == Pooling::Set; ++i) {
      const Value numerator = mean(stage.pools[i].numerator);
      const Value denominator = mean(stage.pools[i].denominator);
      const Value excess = numerator - stop_gradient(pools[i]) * denominator;
      total = total + builder.input(pool_slope(i), op::Role::Variable, {}) * excess;
    }
    return total;
  }

  /// A variable's next value.
  Value next(const Update& update, int64_t full_batch) {
    const Value old = builder[copy(update.variable)];
    const Value whole_way = builder[copy(update.next)];
    if (!update.is_running_average) return whole_way;
    builder.origin = whole_way.node().origin;
    const Value examples = batch_sum(convert(weight > 0, DType::Float));
    const auto full = static_cast<double>(full_batch);
    const Value change = whole_way - old;
    const Value part_way = old + change * (examples / full);
    // With over a third of its examples, a batch says nearly as much as a full one, and counts as it does in PyTorch.
    return select(examples * 3 <= full, part_way, whole_way);
  }

  Graph graph;
  Builder builder{graph};
  Value weight = builder.input(":weight", op::Role::Weight, {});
  Copier copy;
  std::vector<Value> pools;

 private:
  void bind_pools(const Stage& stage, Pooling pooling) {
    for (const Pool& pool : stage.pools) {
      const Value value = pooling == Pooling::Set ? builder.input(pool_value(pools.size()), op::Role::Variable, {})
                                                  : over_the_batch(pool);
      copy.bind(pool.value, pools.emplace_back(value).id);
    }
  }

  Value over_the_batch(const Pool& pool) {
    const Value numerator = mean(pool.numerator);
    const Value denominator = mean(pool.denominator);
    const Value ratio = numerator / denominator;
    return select(equal(denominator, 0), 0, ratio);
  }

  /// Then it is its own mean, which spares a further pass over the examples.
  [[nodiscard]] bool is_pooled(Value x) const { return !pools.empty() && !x.node().per_example; }
};

/// Scales the gradients so that their joint norm is at most `limit`, as PyTorch does.
void clip(std::vector<Value>& gradients, double limit) {
  if (gradients.empty()) return;
  // The norm is taken in a unit in which no square overflows. For all but huge gradients, that is 1.
  constexpr double largest_in_units = 0x1p32;
  Value largest = gradients.front().builder->constant(largest_in_units);
  for (const Value g : gradients) {
    largest = maximum(largest, reduce(op::Reduction::Max, elementwise(op::Elementwise::Abs, {g}), all_axes(g.rank())));
  }
  const Value shrink = largest_in_units / largest;

  std::vector<Value> squares;
  for (Value& g : gradients) {
    g = g * shrink;
    squares.push_back(sum(g * g));
  }
  const Value to_limit = limit / (math::sqrt(*total(squares)) + 1e-6);
  const Value factor = minimum(largest / largest_in_units, to_limit);
  for (Value& g : gradients) g = g * factor;
}

/// A stage's forward and backward passes, and its updates still to be added.
class Step {
 public:
  Step(const Model& model, const Stage& stage, const Drawn& drawn, Pooling pooling)
      : source_(simplified(model, stage, drawn, pooling)) {
    // The order of `simplified`'s outputs.
    std::span<const Output> rest = source_.outputs;
    const auto take = [&](size_t count) { return std::exchange(rest, rest.subspan(count)).first(count); };
    const auto means = take(1 + stage.metrics.size() + 2 * stage.pools.size());
    const ValueId objective = take(1)[0].value;
    const auto parameters = take(stage.trained.size() + (pooling == Pooling::Set ? stage.pools.size() : 0));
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
  std::vector<Value> gradients;  // by the trained parameters, then by any pools that are inputs

 private:
  /// Simplifying first means that equal values are differentiated once, and weights in their own layout.
  static Graph simplified(const Model& model, const Stage& stage, const Drawn& drawn, Pooling pooling) {
    Program program(model, drawn);
    program.output_means(stage, pooling);
    program.graph.outputs.push_back({"", program.objective(stage, pooling).id});
    for (const Trained& trained : stage.trained) program.output("", trained.parameter);
    if (pooling == Pooling::Set) {
      for (const Pool& pool : stage.pools) program.output("", pool.value);
    }
    for (const Trained& trained : stage.trained) program.output("", trained.gradient);
    for (const Update& update : stage.updates) {
      program.graph.outputs.push_back({input_name(model.graph, update.variable), program.next(update, stage.batch).id});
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

Stage with_batch(Stage stage, int64_t batch) {
  if (batch == 1 && stage.compares_examples) {
    throw Error("with a batch of 1, this would take its statistics over a single value", *stage.compares_examples,
                {{stage.span,
                  "train this stage on 2 or more rows at a time, with `batch` or --batch; or `freeze` the "
                  "layer"}});
  }
  stage.batch = batch;
  return stage;
}

Graph training_step(const Model& model, const Stage& stage, const Drawn& drawn) {
  Step step(model, stage, drawn, Pooling::Batch);
  if (stage.clip_norm) clip(step.gradients, *stage.clip_norm);
  step.add_updates();
  return finished(step.graph);
}

Graph gradients(const Model& model, const Stage& stage, const Drawn& drawn, Pooling pooling) {
  Step step(model, stage, drawn, pooling);
  const size_t parameters = stage.trained.size();
  for (size_t i = 0; i < step.gradients.size(); ++i) {
    const std::string name =
        i < parameters ? input_name(model.graph, stage.trained[i].parameter) : pool_value(i - parameters);
    step.graph.outputs.push_back({gradient_result(name), step.gradients[i].id});
  }
  return finished(step.graph);
}

Graph evaluation(const Model& model, const Stage& stage, const Drawn& drawn, Pooling pooling) {
  Program program(model, drawn);
  program.output_means(stage, pooling);
  return finished(program.graph);
}

Graph literal_evaluation(const Model& model, const Stage& stage, const Drawn& drawn) {
  Program program(model, drawn);
  program.output_means(stage, Pooling::Batch);
  return std::move(program.graph);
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
