// Random draws, as hashes of everything that must make them differ.
#include <numbers>

#include "compiler/frontend/builtins/builtins.h"

namespace nnc::frontend {
namespace {

using enum op::Elementwise;

/// As many evenly spaced numbers below 1 as a float32 can hold.
constexpr double resolution = 1 << 24;

Value mix(Value key, Operand counter) { return elementwise(Hash, {key, counter}); }

/// The key of a new draw, hashed from what changes least to what changes most.
Value next_key(Context& context) {
  Draws& draws = context.draws;
  uint32_t identity = draws.count++;
  for (const char letter : draws.owner) identity = op::hash(identity, static_cast<unsigned char>(letter));

  Value key = mix(context.counter("seed"), static_cast<int32_t>(identity));
  if (draws.kind != Draws::Kind::Initial) {
    // Two statements, since compilers evaluate arguments in different orders, and a checkpoint knows the nodes' order.
    key = mix(key, context.counter("stage"));
    key = mix(key, context.counter("step"));
  }
  if (draws.kind == Draws::Kind::PerExample) {
    key = mix(key, context.input(":position", op::Role::Position, {DType::Int}));
  }
  for (Loop& loop : context.loops) {
    if (!loop.iteration) loop.iteration = context.placeholder({DType::Int});
    key = mix(key, *loop.iteration);
  }
  return key;
}

/// From 0 up to 1, but never 1.
Value unit_draw(Context& context, const Shape& shape) {
  const Value places = reshape(context.builder.add(op::Iota{element_count(shape)}), shape);
  return convert(elementwise(Mod, {mix(next_key(context), places), resolution}), DType::Float) * (1 / resolution);
}

/// From `shape`, else the declared type, else the arguments.
Shape shape_of_draw(Context& context, const Arguments& a) {
  if (!a[2].is<None>()) return to_shape(a[2]);
  if (context.draws.shape) return *context.draws.shape;
  const Shape first = to_array(context, a[0]).value.shape();
  const Shape second = to_array(context, a[1]).value.shape();
  const auto joint = joint_shape(first, second);
  if (!joint) fail("the shapes {} and {} do not match", to_string(first), to_string(second));
  return *joint;
}

Object scaled(Context& context, Value noise, const Object& scale, const Object& shift) {
  const auto is = [](const Object& x, double number) { return x.is_number() && to_number(x, "") == number; };
  Object result = Array{noise, 0, true};
  if (!is(scale, 1)) result = apply(context, Mul, {result, scale});
  if (!is(shift, 0)) result = apply(context, Add, {result, shift});
  return Array{result.as<Array>()->value, 0, true};
}

Object uniform(Context& context, const Arguments& a) {
  const Value noise = unit_draw(context, shape_of_draw(context, a));
  return scaled(context, noise, apply(context, Sub, {a[1], apply(context, ToFloat, {a[0]})}), a[0]);
}

/// The Box-Muller transform.
Object normal(Context& context, const Arguments& a) {
  using namespace math;
  const Shape shape = shape_of_draw(context, a);
  const Value radius = sqrt(-2 * log(1 - unit_draw(context, shape)));
  return scaled(context, radius * cos(2 * std::numbers::pi * unit_draw(context, shape)), a[1], a[0]);
}

}  // namespace

Builtins random_builtins() { return {{"uniform", uniform}, {"normal", normal}}; }

}  // namespace nnc::frontend
