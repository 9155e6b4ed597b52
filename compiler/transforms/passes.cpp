#include "compiler/transforms/passes.h"

#include <algorithm>
#include <array>
#include <set>

#include "compiler/transforms/programs.h"
#include "compiler/transforms/simplify.h"
#include "ir/graph/differentiate.h"
#include "ir/graph/verify.h"

namespace nnc::transforms {
namespace {

Value weight_of(Builder& builder) {
  for (const ValueId id : builder.graph.inputs()) {
    if (builder[id].as<op::Input>()->role == op::Role::Weight) return builder[id];
  }
  return builder.input(":weight", op::Role::Weight, {});
}

Graph differentiate(const Graph& graph) {
  if (graph.outputs.empty()) fail("there is no output to differentiate");
  const auto named = std::ranges::find(graph.outputs, loss_result, &Output::name);
  const Output& output = named != graph.outputs.end() ? *named : graph.outputs[0];

  Graph result = graph;
  Builder builder{result, {graph[output.value].origin.span}};
  Value loss = builder[output.value];
  if (loss.type() != Type{})
    fail(builder.origin.span, "`{}` is {}, not a float scalar", output.name, to_string(loss.type()));
  if (loss.node().per_example) loss = batch_sum(loss * weight_of(builder));

  std::vector<Value> variables;
  for (const ValueId id : graph.inputs()) {
    const Value x = builder[id];
    if (x.as<op::Input>()->role == op::Role::Variable && x.dtype() == DType::Float) variables.push_back(x);
  }
  const std::vector<Value> gradients = batch_gradients(loss, variables);
  std::set<std::string_view> taken;
  for (const Output& known : graph.outputs) taken.insert(known.name);
  for (size_t i = 0; i < variables.size(); ++i) {
    const std::string name = gradient_result(variables[i].as<op::Input>()->name);
    if (taken.contains(name)) fail("there is already an output `{}`", name);
    result.outputs.push_back({name, gradients[i].id});
  }
  return result;
}

constexpr std::array<Pass, 5> table{{
    {"prune", "drop the nodes that no output needs", prune},
    {"merge", "compute equal values once, and run twin scans as one", merge},
    {"simplify", "remove needless work, and keep every derivative",
     [](const Graph& graph) { return simplify(graph, Goal::Differentiate); }},
    {"differentiate", "add each variable's gradient of `:loss`, or else of the first output", differentiate},
    {"finish", "simplify for running, which drops stop_gradient and with_derivative",
     [](const Graph& graph) { return simplify(graph, Goal::Run); }},
}};

const Pass& find_pass(const std::string& name) {
  std::string known;
  for (const Pass& pass : table) {
    if (pass.name == name) return pass;
    known += (known.empty() ? "" : ", ") + std::string(pass.name);
  }
  fail("there is no pass `{}`; the passes are {}", name, known);
}

}  // namespace

std::span<const Pass> passes() { return table; }

Graph run_passes(Graph graph, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    graph = find_pass(name).run(graph);
    try {
      verify(graph);
    } catch (const Error& error) {
      throw std::logic_error(fmt::format("the pass `{}` broke the graph: {}", name, error.what()));
    }
  }
  return graph;
}

}  // namespace nnc::transforms
