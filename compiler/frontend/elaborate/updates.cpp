// What a stage trains, and how one of its steps changes each variable.
#include "compiler/frontend/builtins/builtins.h"
#include "compiler/frontend/elaborate/interpreter.h"
#include "compiler/frontend/elaborate/prune.h"
#include "ir/graph/dependence.h"

namespace nnc::frontend {
namespace {

/// `value` once more, where the nodes from `first` on read `replaced(id)` in place of each earlier value.
template <class Replace>
ValueId recomputed(Context& context, ValueId value, size_t first, Replace replaced) {
  Graph& graph = context.graph;
  std::map<ValueId, ValueId> copies;
  const auto current = [&](ValueId id) { return index_of(id) < first ? replaced(id) : copies.at(id); };
  for (const ValueId id : used_by(graph, {value}, Path::Computation, before(id_at(first)))) {
    context.spend(1);
    const Node& node = graph[id];
    std::vector<ValueId> operands;
    for (const ValueId operand : node.operands) operands.push_back(current(operand));
    copies[id] = operands == node.operands ? id : graph.add(node.op, operands, node.origin);
  }
  return current(value);
}

}  // namespace

void Interpreter::freeze(const Object& what, std::set<ValueId>& frozen) {
  context_.spend(1);
  const auto* array = what.as<Array>();
  const auto* input = array != nullptr ? array->value.as<op::Input>() : nullptr;
  if (const auto* sequence = what.as<Sequence>()) {
    for (const Object& item : sequence->items()) freeze(item, frozen);
  } else if (const auto* layer = what.as<const Instance*>()) {
    const std::vector<ValueId> own = context_.inputs_under((*layer)->name + ".");
    context_.spend_on_items(own.size());
    frozen.insert(own.begin(), own.end());
    frozen_by_stage_.back().insert((*layer)->name);
  } else if (const auto* function = what.as<Closure>(); function != nullptr && function->place != nullptr) {
    frozen_by_stage_.back().insert(function->place->name);
  } else if (input != nullptr && input->role == op::Role::Variable) {
    frozen.insert(array->value.id);
  } else if (!what.is<None>()) {
    fail("`freeze` takes layers and parameters, but {} is neither", describe(what));
  }
}

std::vector<Variable> Interpreter::trainable(const Stage& stage, const std::set<ValueId>& frozen) {
  const std::vector<ValueId> used = used_by(context_.graph, {stage.loss}, Path::Unstopped);
  const Marks learns = upstream(context_.graph, {stage.loss}, Path::Derivative);
  context_.spend_on_items(used.size());
  std::vector<Variable> parameters;
  for (const ValueId id : used) {
    const Variable* variable = context_.variable_at(id);
    if (variable == nullptr || variable->kind != Variable::Kind::Parameter || frozen.contains(id)) continue;
    if (learns[index_of(id)]) {
      parameters.push_back(*variable);
      continue;
    }
    const Node* step = blocking_step(context_.graph, stage.loss, id);
    throw Error(
        fmt::format("`{}` reaches the loss only through this step function, whose derivative is 0, so it could "
                    "never learn",
                    variable->name),
        step != nullptr ? step->origin.span : stage.span,
        {{stage.span, "train on a smooth function such as `sigmoid`, or `freeze` the parameter in this stage"}});
  }
  return parameters;
}

/// Calls change the state in turn: the `next`s of each see it as those before the call left it.
void Interpreter::update_state(Stage& stage, const std::set<ValueId>& frozen) {
  const Marks used = upstream(context_.graph, {stage.loss});
  std::map<ValueId, std::map<size_t, Update>> history;  // by variable, then by place among the `next`s
  for (size_t place = 0; place < nexts_.size(); ++place) {
    const Next& next = nexts_[place];
    const auto is_used = [&](ValueId id) { return used[index_of(id)]; };
    const bool counts = next.results.empty() || std::ranges::any_of(next.results, is_used);
    if (!counts || frozen.contains(next.update.variable)) continue;
    const auto before_the_call = [&](ValueId id) {
      const auto changes = history.find(id);
      if (changes == history.end()) return id;
      const auto later = changes->second.lower_bound(next.call.nexts);
      return later == changes->second.begin() ? id : std::prev(later)->second.next;
    };
    Update update = next.update;
    update.next = recomputed(context_, update.next, next.call.nodes, before_the_call);
    history[update.variable][place] = update;
  }
  for (const auto& [variable, changes] : history) stage.updates.push_back(changes.rbegin()->second);
}

void Interpreter::optimize(Stage& stage, const Rule& rule, const std::vector<Variable>& parameters) {
  const Scoped part(context_.builder.origin.part, Part::Update);
  stage.lbfgs = rule.optimizer.definition == nullptr;
  for (const Variable& parameter : parameters) {
    const Value w = context_.builder[parameter.value];
    const Scoped layer(context_.builder.origin.layer, w.node().origin.layer);
    const Scoped named(context_.builder.origin.name, parameter.name);
    const std::string prefix = fmt::format("{}/{}/", stage.name, parameter.name);
    const Value g = context_.input(prefix + ":gradient", op::Role::Argument, w.type());
    stage.trained.push_back({w.id, g.id});
    if (stage.lbfgs) continue;

    const Scoped updating(updating_, Updating{prefix, w});
    const Scoped draws(context_.draws, Draws{Draws::Kind::PerStep, prefix, w.shape()});
    const Scoped nexts(nexts_, {});
    const Value next = to_floats(context_, call(&rule, {{"", w}, {"", g}}));
    if (next.type() != w.type()) {
      fail("the optimizer turns `{}` from {} into {}", parameter.name, to_string(w.type()), to_string(next.type()));
    }
    if (next.node().per_example) fail("an update is shared by all examples, but this optimizer's depends on the data");
    stage.updates.push_back({w.id, next.id});

    // Only state that the new weight uses is kept, directly or through other state.
    Needs needs;
    std::map<ValueId, ValueId> last;
    for (const Next& change : nexts_) last[change.update.variable] = change.update.next;
    needs.insert(last.begin(), last.end());
    for (const Variable& state : updating_->state) needs.emplace(state.value, state.initial);
    const std::vector<bool> live = reached(context_.graph, {next.id}, needs, index_of(g.id));
    for (const Variable& state : updating_->state) {
      if (!live[index_of(state.value) - index_of(g.id)]) continue;
      stage.optimizer_state.push_back(state);
      if (last.contains(state.value)) stage.updates.push_back({state.value, last[state.value]});
    }
  }
}

}  // namespace nnc::frontend
