// `train` blocks: the loss, what it trains, and how a step changes each variable.
#include <cmath>

#include <fmt/format.h>

#include "compiler/frontend/builtins/builtins.h"
#include "compiler/frontend/elaborate/interpreter.h"
#include "compiler/frontend/elaborate/prune.h"
#include "compiler/frontend/syntax/suggest.h"
#include "ir/graph/dependence.h"

namespace nnc::frontend {
namespace {

using S = Statement::Kind;

ValueId scalar(Context& context, const Object& object, std::string_view what) {
  const Value value = to_floats(context, object);
  if (element_count(value.shape()) != 1) {
    fail("{} is one number for each example, but {} has the shape {}; take its `mean` or `sum`", what, describe(object),
         to_string(value.shape()));
  }
  return reshape(value, {}).id;
}

/// Refuses a key that is unknown or repeated, and a metric that reports would confuse with something else.
void check_keys(const Statement& stage) {
  const std::vector<std::string_view> options{"loss",  "optimizer", "batch",     "epochs",
                                              "steps", "freeze",    "clip_norm", "patience"};
  const std::set<std::string_view> reported{"loss", "stage", "epoch", "step", "seconds", "examples"};
  std::set<std::pair<S, std::string_view>> seen;
  for (const Statement& s : stage.body) {
    const auto& [key, span] = s.name;
    if (s.kind != S::Option && s.kind != S::Metric) continue;
    if (s.kind == S::Option && std::ranges::count(options, key) == 0) {
      const std::string advice = did_you_mean(key, options);
      fail(span, "a stage has no `{}`{}", key,
           advice.empty() ? fmt::format("; its keys are {}", fmt::join(options, ", ")) : advice);
    }
    if (s.kind == S::Metric && (reported.contains(key) || key.starts_with("valid_"))) {
      fail(span, "reports already use the name `{}`, so a metric needs another", key);
    }
    if (!seen.emplace(s.kind, key).second) fail(span, "this stage already has `{}`", key);
    if (seen.contains({S::Option, "epochs"}) && seen.contains({S::Option, "steps"})) {
      fail(span, "a stage has `epochs` or `steps`, but not both");
    }
  }
  if (!seen.contains({S::Option, "loss"})) fail("this stage needs a loss: `loss = ...`");
}

/// A count may be written `1e4`.
int64_t to_count(Object value, std::string_view key) {
  const auto* number = value.as<double>();
  if (number != nullptr && std::abs(*number) <= max_elements && *number == std::floor(*number)) {
    value = static_cast<int64_t>(*number);
  }
  const bool none_at_all = value.is<int64_t>() && *value.as<int64_t>() == 0;
  return none_at_all && (key == "steps" || key == "epochs") ? 0 : to_size(value, fmt::format("`{}`", key));
}

}  // namespace

void Interpreter::define_stage(const Statement& s, const Scope& outer) {
  Stage stage{std::string(s.name.text), s.name.span};
  for (const Stage& earlier : model_.stages) {
    if (earlier.name != stage.name && earlier.name != "train" && stage.name != "train") continue;
    throw Error("with several stages, each needs a name of its own: `train name { ... }`", stage.span,
                {{earlier.span, "an earlier stage is here"}});
  }
  context_.spend(model_.stages.size());
  check_keys(s);

  const auto scope = std::make_shared<Scope>(&outer, outer.size(), false);
  const Scoped inside(at_file_level_, false);
  const size_t shared_nexts = nexts_.size();
  const Expression* optimizer = nullptr;
  Object rule = prelude_->find("adam")->object;
  std::set<ValueId> frozen;
  context_.draws.owner.insert(0, "train ");
  for (const Statement& line : s.body) {
    if (line.kind != S::Option && line.kind != S::Metric) {
      execute(line, *scope);
    } else if (line.name.text == "optimizer" && line.kind == S::Option) {
      const Scoped shared(context_.draws.kind, Draws::Kind::PerStep);
      const Scoped part(context_.builder.origin.part, Part::Update);
      rule = evaluate(*(optimizer = &*line.value), *scope);
    } else {
      const Scoped named(context_.builder.origin.name, std::string(line.name.text));
      const Object value = evaluate(*line.value, *scope);
      at(line.value->span, *scope, [&] { set_option(line, value, stage, frozen); });
      if (line.name.text == "loss" && scope->find_here("loss") == nullptr) scope->define(line.name, value);
    }
  }
  if (!stage.epochs && !stage.steps) stage.epochs = 10;

  if (context_.mode == Mode::Training) {
    const std::vector<Variable> parameters = trainable(stage, frozen);
    update_state(stage, frozen);
    at(optimizer != nullptr ? optimizer->span : stage.span, *scope, [&] {
      if (rule.is<Closure>()) rule = call(rule, {});
      if (!rule.is<const Rule*>()) fail("expected an optimizer, such as `adam(1e-3)`, but got {}", describe(rule));
      optimize(stage, **rule.as<const Rule*>(), parameters);
    });
  }
  check_reported(stage);
  nexts_.resize(shared_nexts);
  model_.stages.push_back(std::move(stage));
}

/// A loss or a metric must not depend on the batch outside training, or `eval` would depend on its size.
void Interpreter::check_reported(const Stage& stage) {
  if (context_.mode == Mode::Training) return;
  check_dependence(stage.loss, "the loss", false);
  for (const NamedValue& metric : stage.metrics)
    check_dependence(metric.value, fmt::format("`{}`", metric.name), false);
}

void Interpreter::check_dependence(ValueId value, const std::string& what, bool is_output) {
  context_.spend_on_graph_pass();
  const Marks used = upstream(context_.graph, {value});
  for (const Field& field : model_.fields) {
    if (!is_output || !field.is_target || !used[index_of(field.value)]) continue;
    throw Error(
        fmt::format("the output {} depends on the target `{}`, which prediction does not have", what, field.name), {},
        {{context_.graph[field.value].origin.span, "if prediction has it, make it an `input`"}});
  }
  for (size_t i = 0; i < used.size() && context_.mode == Mode::Inference; ++i) {
    const Node& node = context_.graph[id_at(i)];
    if (!used[i] || !std::holds_alternative<op::BatchSum>(node.op)) continue;
    fail(node.origin.span, "`batch_mean` exists only in training, but {} needs it outside; choose with `if training`",
         what);
  }
}

void Interpreter::set_option(const Statement& s, const Object& value, Stage& stage, std::set<ValueId>& frozen) {
  const std::string_view key = s.name.text;
  if (s.kind == S::Metric) {
    stage.metrics.push_back({std::string(key), scalar(context_, value, "a metric")});
  } else if (key == "loss") {
    stage.loss = scalar(context_, value, "a loss");
  } else if (key == "freeze") {
    freeze(value, frozen);
  } else if (key == "batch") {
    stage.batch = to_count(value, key);
  } else if (value.is<None>()) {
    return;
  } else if (key == "clip_norm") {
    stage.clip_norm = to_number(value, "`clip_norm`");
    if (!std::isfinite(*stage.clip_norm) || *stage.clip_norm <= 0) fail("`clip_norm` must be a number above 0");
  } else {
    (key == "epochs" ? stage.epochs : key == "steps" ? stage.steps : stage.patience) = to_count(value, key);
  }
}

void Interpreter::freeze(const Object& what, std::set<ValueId>& frozen) {
  context_.spend(1);
  const auto* array = what.as<Array>();
  const auto* input = array != nullptr ? array->value.as<op::Input>() : nullptr;
  if (const auto* sequence = what.as<Sequence>()) {
    for (const Object& item : sequence->items()) freeze(item, frozen);
  } else if (const auto* layer = what.as<const Instance*>()) {
    const std::string prefix = (*layer)->name + ".";
    context_.spend(context_.variables.size() / 8);
    for (const Variable& variable : context_.variables) {
      if (variable.name.starts_with(prefix)) frozen.insert(variable.value);
    }
  } else if (input != nullptr && input->role == op::Role::Variable) {
    frozen.insert(array->value.id);
  } else {
    fail("`freeze` takes layers and parameters, but {} is neither", describe(what));
  }
}

std::vector<Variable> Interpreter::trainable(const Stage& stage, const std::set<ValueId>& frozen) {
  context_.spend_on_graph_pass();
  const Marks learns = upstream(context_.graph, {stage.loss}, Path::Derivative);
  const Marks used = upstream(context_.graph, {stage.loss}, Path::Unstopped);
  std::vector<Variable> parameters;
  for (const Variable& variable : context_.variables) {
    const size_t index = index_of(variable.value);
    if (variable.kind != Variable::Kind::Parameter || frozen.contains(variable.value) || !used[index]) continue;
    if (learns[index]) {
      parameters.push_back(variable);
      continue;
    }
    const Node* step = blocking_step(context_.graph, stage.loss, variable.value);
    throw Error(
        fmt::format("`{}` reaches the loss only through this step function, whose derivative is 0, so it could "
                    "never learn",
                    variable.name),
        step != nullptr ? step->origin.span : stage.span,
        {{stage.span, "train on a smooth function such as `sigmoid`, or `freeze` the parameter in this stage"}});
  }
  return parameters;
}

void Interpreter::update_state(Stage& stage, const std::set<ValueId>& frozen) {
  const Marks used = upstream(context_.graph, {stage.loss});
  std::map<ValueId, ValueId> last;
  for (const auto& [update, results] : nexts_) {
    const bool counts = results.empty() || std::ranges::any_of(results, [&](ValueId id) { return used[index_of(id)]; });
    if (counts && !frozen.contains(update.variable)) last[update.variable] = update.next;
  }
  for (const auto& [variable, next] : last) stage.updates.push_back({variable, next});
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
