// Declarations of what the graph takes in: data, parameters and state.
#include "compiler/frontend/builtins/builtins.h"
#include "compiler/frontend/elaborate/interpreter.h"

namespace nnc::frontend {
namespace {

DType dtype_of(const TypeSyntax& syntax) {
  return syntax.element.text == "float" ? DType::Float : syntax.element.text == "bool" ? DType::Bool : DType::Int;
}

/// `object` as a value of a declared type. Anything that fits is converted and stretched, except a draw.
Value conform(Context& context, const Object& object, const Type& type, std::string_view name) {
  const Array array = to_array(context, object);
  const Value value = array.value;
  const bool stretches = element_count(value.shape()) != element_count(type.shape);
  if (promoted(value.dtype(), type.dtype) != type.dtype || joint_shape(value.shape(), type.shape) != type.shape ||
      (stretches && (array.drawn || value.rank() > 0))) {
    fail("`{}` is {}, but is given {}", name, to_string(type), to_string(value.type()));
  }
  return broadcast_to(convert(value, type.dtype), type.shape);
}

}  // namespace

Declaration Interpreter::declaration(const Statement& s, const Scope& scope) {
  const auto size = [&](const Expression& e) -> Size {
    const Binding* binding = e.kind == Expression::Kind::Name ? scope.find(e.text) : nullptr;
    const auto* unknown = binding != nullptr ? binding->object.as<Unknown>() : nullptr;
    if (unknown != nullptr && !unknown->open.empty()) return {0, std::string(unknown->open)};
    return {declared_size(e, scope)};
  };
  Declaration field{std::string(s.name.text), s.name.span, s.kind == Statement::Kind::Target, dtype_of(*s.type)};
  field.has_draw = s.value.has_value();
  if (s.type->classes) field.classes = size(*s.type->classes);
  Shape least;
  for (const Expression& e : s.type->shape) {
    field.shape.push_back(size(e));
    least.push_back(std::max<int64_t>(field.shape.back().value, 1));
  }
  at(s.name.span, scope, [&] { check_shape(least); });
  return field;
}

int64_t Interpreter::declared_size(const Expression& e, const Scope& scope) {
  return at(e.span, scope, [&] { return to_size(evaluate(e, scope), "a size"); });
}

Type Interpreter::declared_type(const TypeSyntax& syntax, const Scope& scope) {
  Type type{dtype_of(syntax)};
  for (const Expression& e : syntax.shape) type.shape.push_back(declared_size(e, scope));
  check_shape(type.shape);
  return type;
}

void Interpreter::define_field(const Statement& s, Scope& scope) {
  Field field{std::string(s.name.text), s.kind == Statement::Kind::Target};
  const Type type = declared_type(*s.type, scope);
  if (s.type->classes) field.classes = to_size(evaluate(*s.type->classes, scope), "the number of classes");
  if (s.value) {
    const Scoped declared(context_.draws.shape, type.shape);
    const Object given = evaluate(*s.value, scope);
    Value draw = conform(context_, given, type, field.name);
    // Whatever uses a class relies on its range.
    if (const int64_t known = to_array(context_, given).classes; field.classes > 0 && known > field.classes) {
      fail("`{}` has {} classes, but is given {}", field.name, field.classes, known);
    } else if (field.classes > 0 && known == 0) {
      draw = minimum(maximum(draw, 0), static_cast<double>(field.classes - 1));
    }
    field.draw = draw.id;
  }
  scope.check_unused(s.name);
  const Value value = context_.input(field.name, op::Role::Data, type);
  field.value = value.id;
  if (field.is_target) context_.ingredients.declare(value.id, Ingredients::Target);
  scope.define(s.name, Array{value, field.classes});
  model_.fields.push_back(std::move(field));
}

void Interpreter::define_variable(const Statement& s, Scope& scope) {
  const bool is_state = s.kind == Statement::Kind::State;
  const bool of_optimizer = is_state && updating_ && path_.empty();
  std::string name = (of_optimizer ? updating_->prefix : path_) + std::string(s.name.text);
  if (of_optimizer) {
    // One optimizer may apply another that has a state of the same name.
    if (const size_t earlier = updating_->names.count(s.name.text)) name += fmt::format(".{}", earlier);
    updating_->names.insert(s.name.text);
  }
  if (!context_.loops.empty()) fail("`{}` cannot be declared inside `scan`", s.name.text);
  if (s.name.text == "_") fail("this needs a name to be saved under");
  context_.spend_on_items(name.size());

  std::optional<Type> type;
  if (s.type) type = declared_type(*s.type, scope);
  if (type && type->dtype != DType::Float) fail("`{}` must hold floats", s.name.text);
  Draws draws{Draws::Kind::Initial, name};
  if (type || of_optimizer) draws.shape = type ? type->shape : updating_->parameter.shape();
  const Scoped initial_draws(context_.draws, std::move(draws));
  const Object given = evaluate(*s.value, scope);
  if (!type) type = of_optimizer && given.is_number() ? updating_->parameter.type() : to_floats(context_, given).type();
  const Value initial = conform(context_, given, *type, s.name.text);
  if (context_.ingredients.has(initial.id, ~(Ingredients::Variable | Ingredients::Statistic | Ingredients::Seed))) {
    fail("`{}` gets its initial value before training, so that cannot use data, a gradient or the step", s.name.text);
  }

  scope.check_unused(s.name);
  const auto kind = is_state ? Variable::Kind::State : Variable::Kind::Parameter;
  const Value value =
      of_optimizer ? context_.input(name, op::Role::Variable, *type) : context_.variable(name, kind, initial);
  if (of_optimizer) updating_->state.push_back({name, kind, value.id, initial.id});
  if (is_state) states_.insert(value.id);
  if (is_state && !of_optimizer) model_.layers[within_->index].state.push_back(name);
  scope.define(s.name, value);
}

void Interpreter::record_next(const Statement& s, const Scope& scope) {
  const Binding* binding = scope.find(s.name.text);
  const auto* state = binding != nullptr ? binding->object.as<Array>() : nullptr;
  if (state == nullptr || !states_.contains(state->value.id)) fail("`{}` is not a `state`", s.name.text);
  if (!context_.loops.empty()) fail("`next` cannot be used inside `scan`");
  const Value variable = state->value;

  const Value next = conform(context_, evaluate(*s.value, scope), variable.type(), s.name.text);
  if (next.node().per_example) {
    fail("`{}` is shared by all examples, but this value differs between them; take its `batch_mean`", s.name.text);
  }
  nexts_.push_back({{variable.id, next.id, context_.running_averages.contains(next.id)}, call_});
}

}  // namespace nnc::frontend
