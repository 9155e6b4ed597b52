#include "tools/train/problem/oracle.h"

#include "compiler/transforms/simplify.h"

namespace nnc::train {
namespace {

// In multiply-adds: the evaluator works out an index for each element, and allocates for each node.
constexpr double cost_of_an_element = 20;
constexpr double cost_of_a_node = 400;

double cost_of(const Graph& graph, double examples) {
  double total = 0;
  for (const Node& node : graph.nodes()) {
    const op::Body* body = body_of(node.op);
    const double once = body != nullptr ? static_cast<double>(body->passes) * cost_of(*body->graph, 1)
                                        : flops(graph, node) / 2 + cost_of_a_node +
                                              cost_of_an_element * static_cast<double>(element_count(node.type.shape));
    total += once * (node.per_example ? examples : 1);
  }
  return total;
}

/// The set's rows, as compiled code is given them.
Batch rows_of(const Problem& problem, const Graph& reader, const data::Set& set) {
  const Model& model = problem.model;
  std::set<std::string> read;
  for (const ValueId id : reader.inputs()) read.insert(std::get<op::Input>(reader[id].op).name);
  std::vector<NamedValue> fields;
  for (const Field& field : model.fields) {
    if (read.contains(field.name)) fields.push_back({field.name, field.value});
  }
  Batch rows;
  if (fields.empty()) return rows;

  Program program(transforms::prediction(model, fields), set, std::ssize(set.rows), problem.options);
  program.run_all({}, [&](size_t examples) {
    for (const NamedValue& field : fields) {
      const Shape& shape = model.graph[field.value].type.shape;
      Vector values;
      program.read(transforms::value_result(field.name), examples, values);
      for (auto row = values.begin(); row != values.end(); row += element_count(shape)) {
        rows[field.name].push_back({shape, {row, row + element_count(shape)}});
      }
    }
  });
  return rows;
}

}  // namespace

Oracle::Oracle(const Problem& problem, const Stage& stage, const data::Set& set, const Counters& counters)
    : graph_(transforms::literal_evaluation(problem.model, stage, drawn_without(problem.model, set))),
      examples_(set.rows.size()),
      inputs_(as_inputs(counters)) {
  std::erase_if(graph_.outputs, [](const Output& output) { return output.name != transforms::loss_result; });
  graph_ = transforms::prune(graph_);
  inputs_.merge(rows_of(problem, graph_, set));
}

void Oracle::load(const Weights& some) {
  for (const auto& [name, array] : some) inputs_[name] = {Tensor{array.shape, array.doubles()}};
}

double Oracle::loss() const {
  return evaluate(graph_, inputs_, examples_).at(transforms::loss_result).front().values.front();
}

double Oracle::cost() const { return cost_of(graph_, static_cast<double>(examples_)); }

Batch as_inputs(const Counters& counters) {
  Batch inputs;
  for (const auto& [name, member] : counter_members)
    inputs[name] = {Tensor{{}, {static_cast<double>(counters.*member)}}};
  return inputs;
}

}  // namespace nnc::train
