#include "compiler/frontend/values/context.h"

#include <algorithm>

namespace nnc::frontend {
namespace {

/// A node of the graph takes a handful of steps, so ordinary models meet the graph's limit first.
constexpr size_t max_steps = 6 * max_nodes;

/// A node of a search takes a few comparisons, where a step allocates.
constexpr size_t items_in_a_step = 8;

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

const Variable* Context::variable_at(ValueId value) const {
  const auto found = std::ranges::lower_bound(variables, value, {}, &Variable::value);
  return found != variables.end() && found->value == value ? &*found : nullptr;
}

std::vector<ValueId> Context::inputs_under(const std::string& prefix) const {
  std::vector<ValueId> found;
  for (auto input = inputs_.lower_bound(prefix); input != inputs_.end() && input->first.starts_with(prefix); ++input) {
    found.push_back(input->second);
  }
  return found;
}

void Context::spend(size_t steps) {
  steps_ += steps;
  if (steps_ > max_steps) {
    fail("the model takes more than {} steps to unfold, which is past the limit; `scan` keeps a loop small", max_steps);
  }
}

void Context::spend_on_items(size_t count) { spend(count / items_in_a_step); }

}  // namespace nnc::frontend
