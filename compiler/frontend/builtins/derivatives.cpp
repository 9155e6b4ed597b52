// Taking derivatives, and saying what they are.
#include "compiler/frontend/builtins/builtins.h"
#include "ir/graph/dependence.h"
#include "ir/graph/differentiate.h"

namespace nnc::frontend {
namespace {

Object derivative(Context& context, const Arguments& a) {
  const Value u = to_floats(context, a[0]);
  if (element_count(u.shape()) != 1) {
    fail("`grad` takes a scalar, but {} has the shape {}; pick one element, or `sum` them", describe(a[0]),
         to_string(u.shape()));
  }
  const auto* x = a[1].as<Array>();
  if (a[1].is_number() || a[1].is_list()) {
    fail("`grad` is taken with respect to a tensor, but {} is a {}; define it with `{}`", describe(a[1]),
         a[1].is_list() ? "list" : "compile-time number", a[1].is_list() ? "float([...])" : "broadcast(number, [])");
  }
  if (x == nullptr || x->value.dtype() != DType::Float) {
    fail("`grad` is taken with respect to a tensor of floats, but {} is not one", describe(a[1]));
  }
  const std::vector<ValueId> used = used_by(context.graph, {u.id}, Path::Any, before(x->value.id));
  context.spend_on_items(used.size());
  if (!std::ranges::binary_search(used, x->value.id)) {
    fail("{} does not use {}, so there is no `grad`{}", describe(a[0]), describe(a[1]),
         x->value.id > u.id ? "; name the value before using it, or write `grad(u, x)[0]` for `grad(u, x[0])`" : "");
  }
  if (!context.loops.empty()) {
    context.loops.back().derivatives.push_back({{u.id}, x->value.id, describe(a[1]), context.builder.origin.span});
  }
  return grad(reshape(u, {}), x->value);
}

Object stopped(Context& context, const Arguments& a) {
  if (a[0].is_tuple()) {
    std::vector<Object> parts;
    for (const Object& part : a[0].as<Sequence>()->items()) parts.push_back(stopped(context, {part}));
    context.spend(parts.size());
    return tuple(std::move(parts));
  }
  if (a[0].is_number()) return a[0];
  Array x = to_array(context, a[0]);
  x.value = stop_gradient(x.value);
  return x;
}

Value attach(Context& context, Value y, const Object& given_x, const Object& given_slope) {
  const Value x = to_floats(context, given_x);
  const Value slope = to_floats(context, given_slope);
  auto shape = joint_shape(y.shape(), x.shape());
  if (shape) shape = joint_shape(*shape, slope.shape());
  if (!shape) {
    fail("a value of shape {}, an argument of {} and a slope of {} do not match", to_string(y.shape()),
         to_string(x.shape()), to_string(slope.shape()));
  }
  const auto at_rank = [&](Value value) {
    Shape padded = value.shape();
    padded.insert(padded.begin(), shape->size() - padded.size(), 1);
    return reshape(value, padded);
  };
  const Value joined = context.builder.add(op::WithDerivative{}, {at_rank(y), at_rank(x), broadcast_to(slope, *shape)});
  return reshape(joined, y.shape());
}

Object with_derivative(Context& context, const Arguments& a) {
  if (a[0].is_number() && a[1].is_number() && !a[3].is<Array>()) return a[0];
  const Value y = attach(context, stop_gradient(to_floats(context, a[0])), a[1], a[2]);
  return a[3].is<None>() ? y : attach(context, y, a[3], a[4]);
}

}  // namespace

Builtins derivative_builtins() {
  return {{"grad", derivative}, {"stop_gradient", stopped}, {"with_derivative", with_derivative}};
}

}  // namespace nnc::frontend
