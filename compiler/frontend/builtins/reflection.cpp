// Compile-time questions about values, and the lists and names that generic code needs.
#include "compiler/frontend/builtins/builtins.h"

namespace nnc::frontend {
namespace {

Object length(Context& context, const Arguments& a) {
  if (const auto* sequence = a[0].as<Sequence>()) return static_cast<int64_t>(sequence->items().size());
  const Value x = to_array(context, a[0]).value;
  if (x.rank() == 0) fail("{} is a scalar, which has no length", describe(a[0]));
  return x.shape()[0];
}

Object range(Context& context, const Arguments& a) {
  Shape values;
  for (int64_t i = to_integer(a[0], "the start"); i < to_integer(a[1], "the end"); ++i) {
    context.spend(1);
    values.push_back(i);
  }
  return list_of(values);
}

Object ones(Context&, const Arguments& a) {
  return list_of(Shape(std::clamp<int64_t>(to_integer(a[0], "a count"), 0, max_nesting), 1));
}

Object mapped(Context& context, const Arguments& a) {
  std::vector<Object> results;
  for (const Object& item : a[1].as<Sequence>()->items()) results.push_back(context.call(a[0], {item}));
  return list(std::move(results));
}

Object parameter(Context& context, const Arguments& a) {
  std::string name = context.builder.origin.layer + ".";
  for (const Object& part : a[0].as<Sequence>()->items()) name += describe(part);
  context.spend_on_items(name.size());
  const Scoped draws(context.draws, Draws{Draws::Kind::Initial, name, to_shape(a[1])});
  return context.variable(name, Variable::Kind::Parameter, to_floats(context, context.call(a[2], {})));
}

Object as_class(Context& context, const Arguments& a) {
  return Array{to_value(context, a[0], DType::Int), to_size(a[1], "the number of classes")};
}

Object made_by(Context& context, const Arguments& a) {
  Value x = to_array(context, a[0]).value;
  for (; x.as<op::Reshape>() != nullptr || x.as<op::Slice>() != nullptr || x.as<op::Transpose>() != nullptr;
       context.spend(1)) {
    x = x.operand(0);
  }
  const auto found = context.makers.find(x.id);
  return found == context.makers.end() ? "" : found->second;
}

Object lbfgs(Context&, const Arguments&) {
  static const Rule rule;
  return &rule;
}

}  // namespace

Builtins reflection_builtins() {
  return {{"len", length},
          {"kind", [](Context&, const Arguments& a) -> Object { return kind_of(a[0]); }},
          {"is_constant", [](Context&, const Arguments& a) -> Object { return is_constant(a[0]); }},
          {"lbfgs", lbfgs},
          {"_range", range},
          {"_ones", ones},
          {"_map", mapped},
          {"_param", parameter},
          {"_as_class", as_class},
          {"_made_by", made_by}};
}

}  // namespace nnc::frontend
