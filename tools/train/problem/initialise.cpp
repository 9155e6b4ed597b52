#include "tools/train/problem/initialise.h"

#include <algorithm>
#include <utility>

#include "compiler/pipeline.h"
#include "ir/graph/dependence.h"
#include "ir/graph/evaluate.h"
#include "tools/data/model/missing.h"
#include "tools/train/problem/moments.h"
#include "tools/train/problem/oracle.h"
#include "tools/train/problem/program.h"

namespace nnc::train {
namespace {

/// Up to this many elements, the evaluator is done before a compilation would be.
constexpr int64_t most_evaluated = 100'000;

/// How many draws stand for the data in the statistics of a drawn field.
constexpr int64_t drawn_examples = 1 << 16;

/// Points a fault of `action` at a value of the model.
template <class Action>
void at(const Node& node, Action action) try {
  action();
} catch (Error& error) {
  error.span = node.origin.span;
  throw;
}

bool can_measure(const Statistic& statistic, const Problem& problem, const Weights& known) {
  const Model& model = problem.model;
  for (const Field& field : fields_read(model, {statistic.of})) {
    if (!field.draw && !(problem.data && problem.data->main.fields.contains(field.name))) return false;
  }
  const Marks used = upstream(model.graph, {statistic.of});
  return std::all_of(model.variables.begin(), model.variables.end(), [&](const Variable& variable) {
    return !used[index_of(variable.value)] || known.contains(variable.name);
  });
}

/// The values that a field's missing values can reach.
Marks values_with_gaps(const Model& model) {
  const std::set<std::string> names = data::fields_tested_for_nan(model);
  std::vector<ValueId> fields;
  for (const Field& field : model.fields) {
    if (names.contains(field.name)) fields.push_back(field.value);
  }
  return downstream(model.graph, fields, Path::Any);
}

/// Measures, in one pass over the data, the missing statistics that need no other missing one. False if none is left.
bool measure_statistics(Weights& weights, const Problem& problem, const Counters& counters) {
  const Model& model = problem.model;
  std::vector<Statistic> ready;
  std::vector<NamedValue> values;
  std::map<ValueId, Moments> moments;
  const Marks has_gaps = values_with_gaps(model);
  for (const Statistic& statistic : model.statistics) {
    if (weights.contains(statistic.variable) || !can_measure(statistic, problem, weights)) continue;
    ready.push_back(statistic);
    const int64_t elements = element_count(model.graph[statistic.of].type.shape) / (statistic.weighted ? 2 : 1);
    if (moments.try_emplace(statistic.of, elements, statistic.weighted, has_gaps[index_of(statistic.of)]).second) {
      values.push_back({statistic.variable, statistic.of});
    }
  }
  if (ready.empty()) return false;

  const data::Set set = problem.examples_for(values_of(values), drawn_examples);
  const Graph graph = transforms::prediction(model, values, drawn_without(model, set));
  Program program(graph, set, inference_batch(graph), problem.options);
  program.load(weights);
  Vector batch;
  program.run_all(counters, [&](size_t examples) {
    for (const NamedValue& value : values) {
      program.read(transforms::value_result(value.name), examples, batch);
      at(model.graph[value.value], [&] { moments.at(value.value).add(batch); });
    }
  });

  for (const Statistic& statistic : ready) {
    const ValueId variable = std::ranges::find(model.variables, statistic.variable, &Variable::name)->value;
    Array& array = weights[statistic.variable] = filled(model.graph[variable].type, problem.options.precision);
    at(model.graph[statistic.of], [&] {
      array.assign(moments.at(statistic.of).measure(statistic.kind));
      if (!array.is_finite()) fail("this value's mean or deviation over the data is not finite");
    });
  }
  return true;
}

void evaluate_into(Weights& values, const Graph& graph, const Weights& known, const Counters& counters) {
  Batch inputs = as_inputs(counters);
  for (const ValueId id : graph.inputs()) {
    const auto& input = std::get<op::Input>(graph[id].op);
    if (input.role == op::Role::Variable)
      inputs[input.name] = {Tensor{input.type.shape, known.at(input.name).doubles()}};
  }
  for (const auto& [result, tensors] : evaluate(graph, inputs)) values.at(result).assign(tensors.front().values);
}

void run_into(Weights& values, const Graph& graph, const Weights& known, const Counters& counters,
              const Options& options) {
  Program program(graph, {.rows = {0}}, 1, options);
  program.load(known);
  program.run_all(counters, [&](size_t) { program.store(values); });
}

}  // namespace

int64_t bytes_of(const Problem& problem, const std::vector<Variable>& variables) {
  int64_t elements = 0;
  for (const Variable& variable : variables) elements += element_count(problem.model.graph[variable.value].type.shape);
  return elements * byte_size(storage_for(DType::Float, problem.options.precision));
}

Weights initial_values(const Problem& problem, const std::vector<Variable>& variables, const Weights& known,
                       const Counters& counters) {
  Graph graph = transforms::initial_values(problem.model, variables);
  require_variables(graph, known);
  require_memory(bytes_of(problem, variables));

  // One number fills most of them, an optimizer's state above all.
  Weights results;
  int64_t computed = 0;
  std::erase_if(graph.outputs, [&](const Output& output) {
    const Node& node = graph[output.value];
    const auto* constant = std::get_if<op::Constant>(&node.op);
    const bool uniform = constant != nullptr && constant->values.size() == 1;
    results[output.name] = filled(node.type, problem.options.precision, uniform ? constant->values.front() : 0);
    if (!uniform) computed += element_count(node.type.shape);
    return uniform;
  });
  if (computed > most_evaluated) {
    run_into(results, graph, known, counters, problem.options);
  } else {
    evaluate_into(results, graph, known, counters);
  }

  Weights values;
  for (const Variable& variable : variables) {
    values[variable.name] = std::move(results.at(transforms::value_result(variable.name)));
  }
  return values;
}

void complete(Weights& weights, const Problem& problem, uint64_t seed) {
  while (!problem.model.statistics.empty() && measure_statistics(weights, problem, {.seed = seed_counter(seed)})) {
  }
  std::vector<Variable> missing = problem.model.variables;
  std::erase_if(missing, [&](const Variable& variable) {
    return variable.kind == Variable::Kind::Statistic || weights.contains(variable.name);
  });
  weights.merge(initial_values(problem, missing, weights, {.seed = seed_counter(seed)}));
}

}  // namespace nnc::train
