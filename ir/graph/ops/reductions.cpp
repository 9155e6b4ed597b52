// Reduce, over axes of one example, and BatchSum, over the examples.
#include <array>
#include <cmath>

#include "ir/graph/ops/rules.h"

namespace nnc::op {

std::string_view name(const Reduce&) { return "reduce"; }

void describe(Reduce& reduce, Attributes& attributes) {
  static constexpr std::array<std::string_view, 3> kinds{"sum", "max", "min"};
  attributes.choice(reduce.kind, kinds);
  attributes.field("axes", &reduce.axes);
}

Type infer(const Reduce& reduce, const Operands& operands) {
  const Type& x = operands.only();
  require(x.dtype != DType::Bool, "it takes floats or ints");
  require_ascending(reduce.axes, x.shape.size());
  return {x.dtype, pick(x.shape, all_axes(x.shape.size(), reduce.axes))};
}

Tensor evaluate(const Reduce& reduce, const Call& call) {
  constexpr std::array steps{Elementwise::Add, Elementwise::Max, Elementwise::Min};
  constexpr std::array<double, 3> starts{0, -INFINITY, INFINITY};
  const auto kind = static_cast<size_t>(reduce.kind);
  const std::vector<int> kept = all_axes(call[0].shape.size(), reduce.axes);
  Tensor result = filled(call.shape(), starts[kind]);
  for_each_index(call[0].shape, [&](const Index& index) {
    double& element = at(result, pick(index, kept));
    element = apply(steps[kind], call.node.type.dtype, element, at(call[0], index));
  });
  return result;
}

Value derivative(const Reduce& reduce, const Reverse& reverse) {
  const Value x = reverse.x();
  const auto spread = [&](Value value) { return broadcast(value, x.shape(), all_axes(x.rank(), reduce.axes)); };
  if (reduce.kind == Reduction::Sum) return spread(reverse.g.value);
  const Value chosen = equal(x, spread(reverse.y));
  const Value ties = sum(convert(chosen, DType::Float), reduce.axes);
  return select(chosen, spread(reverse.g.value / ties), 0);
}

std::string_view name(const BatchSum&) { return "batch_sum"; }

void describe(BatchSum&, Attributes&) {}

Type infer(const BatchSum&, const Operands& operands) {
  require(operands.only().dtype == DType::Float, "it takes floats");
  return operands[0];
}

/// The evaluator passes each example as an operand.
Tensor evaluate(const BatchSum&, const Call& call) {
  Tensor result = filled(call.shape(), 0);
  for (const Tensor* example : call.operands) {
    for (size_t i = 0; i < result.values.size(); ++i) result.values[i] += example->values[i];
  }
  return result;
}

Value derivative(const BatchSum&, const Reverse& reverse) { return reverse.g.value; }

}  // namespace nnc::op
