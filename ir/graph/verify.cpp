#include "ir/graph/verify.h"

#include <map>
#include <set>

namespace nnc {

void verify(const Graph& graph) {
  std::map<std::string, const op::Input*> inputs;
  for (const ValueId id : graph.inputs()) {
    const auto& input = std::get<op::Input>(graph[id].op);
    const Span& span = graph[id].origin.span;
    if (!inputs.emplace(input.name, &input).second) fail(span, "two inputs are named `{}`", input.name);
    const bool is_known = input.name == "seed" || input.name == "step" || input.name == "steps" ||
                          input.name == "epoch" || input.name == "stage";
    if (input.role == op::Role::Counter && !is_known) fail(span, "there is no counter `{}`", input.name);
  }

  std::set<std::string> outputs;
  for (const auto& [name, value] : graph.outputs) {
    if (index_of(value) >= graph.size()) fail("the output `{}` is not in the graph", name);
    const Node& node = graph[value];
    const Span& span = node.origin.span;
    if (!outputs.insert(name).second) fail(span, "two outputs are named `{}`", name);
    if (node.has_results()) fail(span, "the output `{}` is a {}, not one of its results", name, name_of(node.op));

    const auto variable = inputs.find(name);
    if (variable == inputs.end() || variable->second->role != op::Role::Variable) continue;
    if (node.type != variable->second->type) {
      fail(span, "`{}` is {}, but its next value is {}", name, to_string(variable->second->type), to_string(node.type));
    }
    if (node.per_example) fail(span, "`{}` is shared by all examples, but its next value differs between them", name);
  }
}

}  // namespace nnc
