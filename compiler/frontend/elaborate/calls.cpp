// Calls of functions, modules, layers and optimizers.
#include <span>

#include <fmt/format.h>

#include "compiler/frontend/builtins/builtins.h"
#include "compiler/frontend/elaborate/interpreter.h"
#include "compiler/frontend/syntax/suggest.h"

namespace nnc::frontend {
namespace {

using S = Statement::Kind;

/// An error lists no more of the calls that led to it.
constexpr size_t max_notes = 4;

bool is_primitive(const Closure& function) {
  return function.scope->in_prelude() && function.definition->body.back().value->text == "primitive";
}

/// Whether calling it runs the user's own code, which may hand back a tensor that it was given.
bool is_users(const Object& callee) {
  if (const auto* layer = callee.as<const Instance*>()) return !(*layer)->members->in_prelude();
  return callee.is<Closure>() && !callee.as<Closure>()->scope->in_prelude();
}

/// The layer whose module defines a function, if any.
const Instance* owner_of(const Closure& function) {
  const Scope* module = function.scope->parent();
  const Binding* self = module != nullptr ? module->find_here("self") : nullptr;
  return self != nullptr && self->object.is<const Instance*>() ? *self->object.as<const Instance*>() : nullptr;
}

std::string shape_text(Context& context, const Object& object) {
  context.spend(1);
  if (const auto* array = object.as<Array>()) return to_string(array->value.shape());
  const auto* sequence = object.as<Sequence>();
  if (sequence == nullptr) return object.is_number() ? to_string(Shape{}) : std::string(kind_of(object));
  std::vector<std::string> parts;
  for (const Object& item : sequence->items()) parts.push_back(shape_text(context, item));
  return fmt::format("({})", fmt::join(parts, ", "));
}

void collect_values(Context& context, const Object& object, std::vector<ValueId>& values) {
  context.spend(1);
  if (const auto* array = object.as<Array>()) values.push_back(array->value.id);
  if (const auto* sequence = object.as<Sequence>()) {
    for (const Object& item : sequence->items()) collect_values(context, item, values);
  }
}

}  // namespace

Object Interpreter::call(const Expression& e, const Scope& scope) {
  Object callee;
  std::vector<Argument> arguments;
  {
    const Scoped no_layer(new_layer_, std::nullopt);
    callee = evaluate(e.parts[0], scope);
    for (size_t i = 1; i < e.parts.size(); ++i) {
      const Expression& part = e.parts[i];
      const bool named = part.kind == Expression::Kind::Keyword;
      arguments.push_back({named ? part.text : "", evaluate(named ? part.parts[0] : part, scope)});
    }
  }
  if (new_layer_ && new_layer_->depth == calls_) {
    std::vector<std::string> texts;
    for (const auto& [name, value] : arguments) {
      const std::string text = describe_quoted(value);
      texts.push_back(name.empty() ? text : fmt::format("{} = {}", name, text));
      std::erase(texts.back(), '`');
    }
    new_layer_->instance.description = fmt::format("{}({})", text_of(e.parts[0].span), fmt::join(texts, ", "));
  }
  if (scope.in_prelude()) return call(callee, std::move(arguments));
  try {
    const size_t first_node = is_users(callee) ? 0 : context_.graph.size();
    return renewed(call(callee, std::move(arguments)), first_node, scope);
  } catch (Error& error) {
    explain(error, callee, e.span);
    throw;
  }
}

/// Tells how a call in the user's file led to a fault.
void Interpreter::explain(Error& error, const Object& callee, const Span& call) const {
  const auto* layer = callee.as<const Instance*>();
  const bool elsewhere = error.span.source && (error.span.source != call.source || error.span.begin != call.begin);
  const std::string name = callee.is_list() ? fmt::format("`{}`", callee.label) : describe(callee);
  if (elsewhere) {
    if (error.notes.size() < max_notes) error.notes.push_back({call, fmt::format("in this call of {}", name)});
    return;
  }
  if ((layer != nullptr || callee.is<Closure>()) && std::string_view(error.what()).find(name) == std::string::npos) {
    error = Error(fmt::format("in {}: {}", name, error.what()), call, error.notes);
  }
  if (layer != nullptr) {
    error.notes.push_back({(*layer)->span, fmt::format("{} is declared here as {}", name, (*layer)->description)});
  }
}

Object Interpreter::call(const Object& callee, std::vector<Argument> arguments) {
  const Scoped deeper(calls_, calls_ + 1);
  const Scoped inside(at_file_level_, false);
  context_.spend(2 + arguments.size());
  if (calls_ > max_nesting) fail("calls are nested more than {} deep; there is no recursion", max_nesting);

  if (const auto* closure = callee.as<Closure>()) {
    const S kind = closure->definition->kind;
    std::vector<Object> values = match(*closure, std::move(arguments), kind == S::Optimizer ? 2 : 0);
    if (kind == S::Optimizer) return static_cast<const Rule*>(&rules_.emplace_back(Rule{*closure, std::move(values)}));
    return kind == S::Module ? instantiate(*closure, std::move(values)) : call_function(*closure, std::move(values));
  }
  if (const auto* layer = callee.as<const Instance*>()) return call_layer(**layer, std::move(arguments));
  if (const auto* rule = callee.as<const Rule*>()) return apply_rule(**rule, std::move(arguments));
  if (!callee.is_list()) fail("{} cannot be called, since it is of kind {}", describe(callee), kind_of(callee));

  // Each layer of a list takes the result of the one before, and the same further arguments.
  if (arguments.empty()) fail("a list of layers needs a value to pass through them");
  for (const Object& layer : callee.as<Sequence>()->items()) {
    if (!layer.is<None>()) arguments[0].value = call(layer, arguments);
  }
  return arguments[0].value;
}

Object Interpreter::call_layer(const Instance& layer, std::vector<Argument> arguments) {
  const Binding* forward = layer.members->find_here("forward");
  if (forward == nullptr) fail("`{}` cannot be called, since its module has no `fn forward`", layer.name);
  return call(forward->object, std::move(arguments));
}

Object Interpreter::call_function(const Closure& function, std::vector<Object> values) {
  const Scoped start(call_, Start{context_.graph.size(), nexts_.size()});
  Object result;
  if (is_primitive(function)) {
    result = builtin(function.definition->name.text)(context_, values);
  } else {
    // A function that a module defines works on behalf of its layer.
    const Instance* layer = owner_of(function);
    const bool enters = layer != nullptr && layer != within_;
    const Scoped within(within_, enters ? layer : function.place != nullptr ? function.place : within_);
    std::optional<Scoped<std::string>> attributed;
    if (layer != nullptr) attributed.emplace(context_.builder.origin.layer, layer->name);
    const auto outer = argument_scope(function, std::move(values));
    const auto body = std::make_shared<Scope>(outer.get(), outer->size(), outer->in_prelude());
    result = execute(function.definition->body, *body);
    if (enters) note_result(*layer, function, result);
  }
  for (size_t i = call_.nexts; i < nexts_.size(); ++i) {
    if (nexts_[i].results.empty()) collect_values(context_, result, nexts_[i].results);
  }
  const auto* array = result.as<Array>();
  if (array != nullptr && function.scope->in_prelude() && index_of(array->value.id) >= call_.nodes) {
    context_.makers[array->value.id] = function.definition->name.text;
  }
  return result;
}

/// A layer is shown with the result of its first `forward`, or else of the first call of any of its functions.
void Interpreter::note_result(const Instance& layer, const Closure& function, const Object& result) {
  std::string& shown = model_.layers[layer.index].result;
  const bool is_first_forward = function.definition->name.text == "forward" && forwarded_.insert(&layer).second;
  if (is_first_forward || shown.empty()) shown = shape_text(context_, result);
}

Object Interpreter::instantiate(const Closure& module, std::vector<Object> values) {
  if (!new_layer_) fail("a module makes a layer only in a statement of its own: `layer name = Module(...)`");
  Instance& layer = instances_.emplace_back(std::move(new_layer_->instance));
  new_layer_.reset();
  layer.index = model_.layers.size();
  model_.layers.push_back({layer.name, layer.description});
  context_.spend_on_items(layer.name.size());

  static const Name self{"self"};
  const auto outer = argument_scope(module, std::move(values));
  if (outer->find_here(self.text) == nullptr) outer->define(self, static_cast<const Instance*>(&layer));
  const auto body = std::make_shared<Scope>(outer.get(), outer->size(), outer->in_prelude());
  layer.members = keep(*body);
  const Scoped path(path_, layer.name + ".");
  const Scoped start(call_, Start{context_.graph.size(), nexts_.size()});
  const Scoped within(within_, &layer);
  const Scoped attributed(context_.builder.origin.layer, layer.name);
  execute(module.definition->body, *body);
  return static_cast<const Instance*>(&layer);
}

Object Interpreter::apply_rule(const Rule& rule, std::vector<Argument> arguments) {
  if (!updating_ || rule.optimizer.definition == nullptr || arguments.size() != 2) {
    fail("only an optimizer can apply another, to a parameter and a gradient, and not `lbfgs`");
  }
  std::vector<Object> values{std::move(arguments[0].value), std::move(arguments[1].value)};
  values.insert(values.end(), rule.options.begin(), rule.options.end());
  return call_function(rule.optimizer, std::move(values));
}

/// A value for each of the callee's arguments, but for the first few if they are `skipped`.
std::vector<Object> Interpreter::match(const Closure& callee, std::vector<Argument> arguments, size_t skipped) {
  const auto parameters = std::span(callee.definition->parameters).subspan(skipped);
  const auto names = [&] {
    std::vector<std::string_view> all;
    for (const Parameter& parameter : parameters) all.push_back(parameter.name.text);
    return all;
  };
  const auto takes = [&] { return fmt::format("; it takes ({})", fmt::join(names(), ", ")); };
  const std::string_view name = callee.definition->name.text;

  std::vector<std::optional<Object>> given(parameters.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view key = arguments[i].name;
    const auto named = [&](const Parameter& parameter) { return parameter.name.text == key; };
    const size_t place = key.empty() ? i : std::ranges::find_if(parameters, named) - parameters.begin();
    if (place >= parameters.size()) {
      if (key.empty()) fail("`{}` got too many arguments{}", name, takes());
      const std::string advice = did_you_mean(key, names());
      fail("`{}` has no argument `{}`{}", name, key, advice.empty() ? takes() : advice);
    }
    if (given[place]) fail("`{}` got `{}` twice", name, key);
    given[place] = std::move(arguments[i].value);
  }

  // A default sees the definition's scope and the arguments before it.
  std::vector<Object> values;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (given[i]) {
      values.push_back(std::move(*given[i]));
      continue;
    }
    if (!parameters[i].fallback) fail("`{}` needs a value for `{}`{}", name, parameters[i].name.text, takes());
    Scope earlier(callee.scope, callee.visible, callee.scope->in_prelude());
    for (size_t k = 0; k < i && !earlier.in_prelude(); ++k) earlier.define(parameters[k].name, values[k]);
    context_.spend(i);
    values.push_back(evaluate(*parameters[i].fallback, earlier));
  }
  return values;
}

std::shared_ptr<Scope> Interpreter::argument_scope(const Closure& callee, std::vector<Object> values) {
  auto scope = std::make_shared<Scope>(callee.scope, callee.visible, callee.scope->in_prelude());
  for (size_t i = 0; i < values.size(); ++i) scope->define(callee.definition->parameters[i].name, std::move(values[i]));
  return scope;
}

const Scope* Interpreter::keep(const Scope& scope) {
  for (const Scope* outer = &scope; outer != nullptr && kept_.insert(outer->shared_from_this()).second;) {
    context_.spend(cost_of_a_scope);
    outer = outer->parent();
  }
  return &scope;
}

}  // namespace nnc::frontend
