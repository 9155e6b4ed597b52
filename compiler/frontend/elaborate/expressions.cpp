// Evaluates expressions.
#include "compiler/frontend/builtins/builtins.h"
#include "compiler/frontend/elaborate/interpreter.h"
#include "compiler/frontend/syntax/suggest.h"

namespace nnc::frontend {
namespace {

using E = Expression::Kind;

/// Expressions within calls within expressions. This many fit the stack with room to spare.
constexpr size_t max_depth = 3 * max_nesting;

/// In steps. Splicing can double a list with each line, so its memory must meet the limit early.
constexpr size_t cost_of_a_spliced_item = 4;

bool is_comparison(std::string_view symbol) { return symbol.find_first_of("<>=") != std::string_view::npos; }

const Object& known(const Object& object) {
  const auto* unknown = object.as<Unknown>();
  if (unknown != nullptr) throw Error(*unknown->error);
  return object;
}

/// Whether a layer is one of these, or inside one.
bool lies_within(std::string_view layer, const LayerNames& layers) {
  for (size_t end = layer.size(); end != std::string_view::npos; end = layer.rfind('.', end - 1)) {
    if (layers.contains(layer.substr(0, end))) return true;
  }
  return false;
}

}  // namespace

Object Interpreter::evaluate(const Expression& e, const Scope& scope) {
  const Scoped deeper(depth_, depth_ + 1);
  Object result = at(e.span, scope, [&] {
    context_.spend(1);
    if (depth_ > max_depth) fail("calls and expressions are nested too deeply here; there is no recursion");
    return compute(e, scope);
  });
  if (!scope.in_prelude()) result.label = text_of(e.span);
  return result;
}

Object Interpreter::compute(const Expression& e, const Scope& scope) {
  switch (e.kind) {
    case E::Integer: return e.integer;
    case E::Float: return e.number;
    case E::Bool: return e.text == "true";
    case E::String: return e.text;
    case E::Name: return look_up(e, scope);
    case E::List:
    case E::Tuple: return sequence(e, scope);
    case E::Unary: {
      const Object operand = evaluate(e.parts[0], scope);
      const size_t first_node = context_.graph.size();
      return renewed(unary_operator(context_, e.text, operand), first_node, scope);
    }
    case E::Chain: return chain(e, scope);
    case E::Call: return call(e, scope);
    case E::Member: return member(evaluate(e.parts[0], scope), e.text);
    case E::Index: return subscripted(e, scope);
    case E::If: {
      const Object condition = evaluate(e.parts[0], scope);
      if (condition.is<Array>()) {
        fail("`if` chooses at compile time, but {} is computed at run time; use `where(condition, a, b)`",
             describe(condition));
      }
      return evaluate(e.parts[to_bool(condition, "a condition") ? 1 : 2], scope);
    }
    default: throw std::logic_error("this syntax is only a part of an expression");
  }
}

Object Interpreter::look_up(const Expression& e, const Scope& scope) {
  if (const Binding* binding = scope.find(e.text)) {
    const auto* name = binding->object.as<Ambient>();
    return name != nullptr ? ambient(name->name) : known(binding->object);
  }
  for (const Statement& s : program_.files[0]) {
    if (s.name.text != e.text || s.name.span.source != e.span.source || s.kind == Statement::Kind::Train) continue;
    const bool within = s.name.span.begin < e.span.begin;
    throw Error(fmt::format("`{}` is used {} its definition", e.text, within ? "within" : "before"), e.span,
                {{s.name.span, within ? "it is defined here, and there is no recursion" : "it is defined here"}});
  }
  std::vector<std::string_view> names = scope.visible_names();
  names.insert(names.end(), {"true", "false"});
  fail("`{}` is not defined{}", e.text, did_you_mean(e.text, names));
}

Object Interpreter::ambient(std::string_view name) {
  if (name == "none") return {};
  if (name != "training") return context_.counter(std::string(name));
  context_.mode_matters = true;
  if (within_ != nullptr) training_readers_.insert(within_->name);
  return context_.mode == Mode::Training && (within_ == nullptr || !lies_within(within_->name, frozen_));
}

bool Interpreter::reads_training(const LayerNames& layers) const {
  return std::ranges::any_of(training_readers_, [&](const std::string& layer) { return lies_within(layer, layers); });
}

/// The result of an operation that the user wrote is a new variable for `grad`, even if it is its operand unchanged.
Object Interpreter::renewed(Object result, size_t first_node, const Scope& scope) {
  if (scope.in_prelude() || first_node == 0) return result;
  if (result.is_tuple()) {
    std::vector<Object> parts = result.as<Sequence>()->items();
    context_.spend(parts.size());
    for (Object& part : parts) part = renewed(std::move(part), first_node, scope);
    return tuple(std::move(parts));
  }
  auto* array = std::get_if<Array>(&result.content);
  if (array != nullptr && array->value.dtype() == DType::Float && index_of(array->value.id) < first_node) {
    array->value = context_.builder.add(op::Reshape{array->value.shape()}, {array->value});
  }
  return result;
}

Object Interpreter::sequence(const Expression& e, const Scope& scope) {
  std::vector<Object> items;
  for (const Expression& part : e.parts) {
    if (part.kind != E::Spread) {
      items.push_back(evaluate(part, scope));
      continue;
    }
    const Object spread = evaluate(part.parts[0], scope);
    if (!spread.is<Sequence>()) fail("expected a list or a tuple, but got {}", describe(spread));
    const auto& more = spread.as<Sequence>()->items();
    context_.spend(cost_of_a_spliced_item * more.size());
    items.insert(items.end(), more.begin(), more.end());
  }
  return e.kind == E::List ? list(std::move(items)) : tuple(std::move(items));
}

Object Interpreter::chain(const Expression& e, const Scope& scope) {
  Object result = evaluate(e.parts[0], scope);
  Object previous = result;
  for (size_t i = 1; i < e.parts.size(); i += 2) {
    const std::string_view symbol = e.parts[i].text;
    const bool logical = symbol == "and" || symbol == "or";
    if (logical && result.is<bool>() && *result.as<bool>() == (symbol == "or")) break;

    Object operand = evaluate(e.parts[i + 1], scope);
    const Span so_far = i + 2 == e.parts.size() ? e.span : Span{e.span.source, e.span.begin, e.parts[i + 1].span.end};
    const size_t first_node = context_.graph.size();
    result = at(so_far, scope, [&] {
      if (i == 1 || !is_comparison(symbol)) {
        return renewed(binary_operator(context_, symbol, result, operand), first_node, scope);
      }
      return binary_operator(context_, "and", result, binary_operator(context_, symbol, previous, operand));
    });
    if (!scope.in_prelude()) result.label = text_of(so_far);
    previous = std::move(operand);
  }
  return result;
}

Object Interpreter::member(const Object& owner, std::string_view name) {
  if (const auto* layer = owner.as<const Instance*>()) {
    const Scope& members = *(*layer)->members;
    for (const Scope* scope : {&members, members.parent()}) {
      if (const Binding* binding = scope->find_here(name)) return known(binding->object);
    }
    std::vector<std::string_view> names;
    for (const Binding& binding : members.bindings()) names.push_back(binding.name->text);
    // A parameter whose name was computed is in no scope.
    const std::string path = (*layer)->name + ".";
    for (const ValueId id : context_.inputs_under(path)) {
      const std::string_view own = std::string_view(context_.builder[id].as<op::Input>()->name).substr(path.size());
      if (own == name) return context_.builder[id];
      if (own.find('.') == std::string_view::npos) names.push_back(own);
    }
    fail("{} has no `{}`{}", describe(owner), name, did_you_mean(name, names));
  }
  const Array array = to_array(context_, owner);
  const Shape& shape = array.value.shape();
  if (name == "shape") return list_of(shape);
  if (name == "ndim") return static_cast<int64_t>(shape.size());
  if (name == "size") return element_count(shape);
  if (name == "dtype") return kind_of(array);
  if (name == "classes") return array.classes;
  if (name == "T" || prelude_->find(name) != nullptr) {
    fail("a tensor has no `.{}`; write `{}(x)`", name, name == "T" ? "transpose" : name);
  }
  fail("a tensor has no `.{}`, only `.shape`, `.ndim`, `.size`, `.dtype` and `.classes`", name);
}

Object Interpreter::subscripted(const Expression& e, const Scope& scope) {
  const Object indexed = evaluate(e.parts[0], scope);
  const auto bound = [&](const Expression& part) -> std::optional<int64_t> {
    if (part.kind == E::Omitted) return std::nullopt;
    return to_integer(evaluate(part, scope), "a range's bound");
  };
  std::vector<Subscript> subscripts;
  for (size_t i = 1; i < e.parts.size(); ++i) {
    const Expression& part = e.parts[i];
    if (part.kind == E::Range) {
      subscripts.push_back(
          {Subscript::Kind::Range, {}, bound(part.parts[0]), bound(part.parts[1]), bound(part.parts[2])});
    } else if (part.kind == E::Ellipsis) {
      subscripts.push_back({Subscript::Kind::Ellipsis});
    } else {
      subscripts.push_back({Subscript::Kind::Index, evaluate(part, scope)});
    }
  }
  const size_t first_node = indexed.is<Array>() ? context_.graph.size() : 0;  // an item of a list stays itself
  return renewed(index(context_, indexed, subscripts), first_node, scope);
}

}  // namespace nnc::frontend
