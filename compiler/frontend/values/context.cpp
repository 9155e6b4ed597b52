#include "compiler/frontend/values/context.h"

#include <algorithm>
#include <unordered_set>

namespace nnc::frontend {
namespace {

/// A node of the graph takes a handful of steps, so ordinary models meet the graph's limit first.
constexpr size_t max_steps = 6 * max_nodes;

}  // namespace

Value Context::input(const std::string& name, op::Role role, const Type& type) {
  const auto found = inputs_.find(name);
  if (found == inputs_.end()) return builder[inputs_[name] = builder.input(name, role, type).id];

  const Value known = builder[found->second];
  if (known.as<op::Input>()->role != role) {
    throw Error(fmt::format("training has a counter named `{}`, so data or a parameter needs another name", name),
                role == op::Role::Counter ? known.node().origin.span : builder.origin.span);
  }
  if (known.type() != type) fail("the type of `{}` cannot depend on `training`", name);
  return known;
}

Value Context::placeholder(const Type& type) {
  return builder.input(fmt::format(":{}", graph.size()), op::Role::Argument, type);
}

Value Context::variable(const std::string& name, Variable::Kind kind, Value initial) {
  const bool is_new = !inputs_.contains(name);
  const Value value = input(name, op::Role::Variable, initial.type());
  if (is_new) variables.push_back({name, kind, value.id, initial.id});
  return value;
}

bool Context::is_fixed(Value value) {
  while (fixed_.size() <= index_of(value.id)) {
    const Node& node = graph[id_at(fixed_.size())];
    fixed_.push_back(!std::holds_alternative<op::Input>(node.op) &&
                     std::ranges::all_of(node.operands, [&](ValueId id) -> bool { return fixed_[index_of(id)]; }));
  }
  return fixed_[index_of(value.id)];
}

std::vector<const op::Input*> Context::inputs_of(Value value) {
  // A search from the value costs what it finds, where a pass over the graph for each parameter would be quadratic.
  std::vector<const op::Input*> inputs;
  std::unordered_set<ValueId> seen{value.id};
  for (std::vector pending{value.id}; !pending.empty(); spend(1)) {
    const Node& node = graph[pending.back()];
    pending.pop_back();
    if (const auto* input = std::get_if<op::Input>(&node.op)) inputs.push_back(input);
    for (const ValueId id : node.operands) {
      if (seen.insert(id).second) pending.push_back(id);
    }
  }
  return inputs;
}

void Context::spend(size_t steps) {
  steps_ += steps;
  if (steps_ > max_steps) {
    fail("the model takes more than {} steps to unfold, which is past the limit; `scan` keeps a loop small", max_steps);
  }
}

}  // namespace nnc::frontend
