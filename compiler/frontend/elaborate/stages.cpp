// `train` blocks: their loss, metrics and options.
#include <cmath>

#include <fmt/format.h>

#include "compiler/frontend/builtins/builtins.h"
#include "compiler/frontend/elaborate/interpreter.h"
#include "compiler/frontend/syntax/suggest.h"
#include "ir/graph/dependence.h"

namespace nnc::frontend {
namespace {

using S = Statement::Kind;

constexpr int64_t default_epochs = 10;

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

/// A row's weight or mask on a mean over all rows would only scale it, and every row would still count.
void refuse_weighted_means(const Context& context, const std::vector<ValueId>& used) {
  using enum op::Elementwise;
  std::set<ValueId> means;  // and what is computed from them with no row's own value
  for (const ValueId id : used) {
    const Node& node = context.graph[id];
    const auto is_mean = [&](ValueId operand) { return means.contains(operand); };
    const auto is_own = [&](ValueId operand) { return context.graph[operand].per_example && !is_mean(operand); };
    if (context.means_of_all_rows.contains(id)) means.insert(id);
    if (std::ranges::none_of(node.operands, is_mean)) continue;
    if (std::ranges::none_of(node.operands, is_own)) {
      means.insert(id);
    } else if (node.op == Op(Mul) || node.op == Op(Div) || node.op == Op(Select) ||
               std::holds_alternative<op::Contract>(node.op)) {
      throw Error("this weighs each row, but a mean with `weight` or `ignore_index` is over all the rows",
                  node.origin.span,
                  {{{}, "weigh the rows' own losses: `pooled(w * cross_entropy(..., reduction = \"sum\"), w)`"}});
    }
  }
}

/// Notes what the stage does with the batch as a whole.
void find_uses_of_the_batch(Context& context, Stage& stage) {
  if (context.pools.empty() && context.comparisons_of_examples.empty()) return;
  std::vector<ValueId> values{stage.loss};
  for (const ValueId id : used_by(context.graph, values)) {
    if (context.comparisons_of_examples.contains(id)) stage.compares_examples = context.graph[id].origin.span;
  }
  for (const NamedValue& metric : stage.metrics) values.push_back(metric.value);
  for (const Update& update : stage.updates) values.push_back(update.next);
  const std::vector<ValueId> used = used_by(context.graph, values);
  context.spend_on_items(used.size());
  refuse_weighted_means(context, used);
  for (const ValueId id : used) {
    if (const auto pool = context.pools.find(id); pool != context.pools.end()) stage.pools.push_back(pool->second);
  }
}

}  // namespace

/// A stage with no name is called `train`, and must be the only one.
void Interpreter::claim_stage_name(const Name& name) {
  const bool has_unnamed = name.text == "train" || stage_names_.contains("train");
  const auto earlier = has_unnamed ? stage_names_.begin() : stage_names_.find(name.text);
  if (earlier != stage_names_.end()) {
    throw Error("with several stages, each needs a name of its own: `train name { ... }`", name.span,
                {{earlier->second, "an earlier stage is here"}});
  }
  stage_names_.emplace(name.text, name.span);
}

void Interpreter::define_stage(const Statement& s, const Scope& outer) {
  Stage stage{std::string(s.name.text), s.name.span};
  claim_stage_name(s.name);
  check_keys(s);
  frozen_by_stage_.emplace_back();
  if (!skipped_.empty() && skipped_[model_.stages.size()]) return model_.stages.push_back(std::move(stage));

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
      optimizer = &*line.value;
      rule = evaluate(*optimizer, *scope);
    } else {
      const Scoped named(context_.builder.origin.name, std::string(line.name.text));
      const Object value = evaluate(*line.value, *scope);
      at(line.value->span, *scope, [&] { set_option(line, value, stage, frozen); });
      if (line.name.text == "loss" && scope->find_here("loss") == nullptr) scope->define(line.name, value);
    }
  }
  if (!stage.epochs && !stage.steps) stage.epochs = default_epochs;

  if (context_.mode == Mode::Training) {
    const std::vector<Variable> parameters = trainable(stage, frozen);
    update_state(stage, frozen);
    at(optimizer != nullptr ? optimizer->span : stage.span, *scope, [&] {
      if (rule.is<Closure>()) rule = call(rule, {});
      if (!rule.is<const Rule*>()) fail("expected an optimizer, such as `adam(1e-3)`, but got {}", describe(rule));
      optimize(stage, **rule.as<const Rule*>(), parameters);
    });
  }
  find_uses_of_the_batch(context_, stage);
  check_needs_no_batch(stage.loss, "the loss");
  for (const NamedValue& metric : stage.metrics) check_needs_no_batch(metric.value, fmt::format("`{}`", metric.name));
  nexts_.resize(shared_nexts);
  model_.stages.push_back(std::move(stage));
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

}  // namespace nnc::frontend
