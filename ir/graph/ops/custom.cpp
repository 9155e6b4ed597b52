// StopGradient and WithDerivative: identities that change only what differentiation sees.
#include "ir/graph/ops/rules.h"

namespace nnc::op {

std::string_view name(const StopGradient&) { return "stop_gradient"; }

void describe(StopGradient&, Attributes&) {}

Type infer(const StopGradient&, const Operands& operands) { return operands.only(); }

Tensor evaluate(const StopGradient&, const Call& call) { return call[0]; }

std::string_view name(const WithDerivative&) { return "with_derivative"; }

void describe(WithDerivative&, Attributes&) {}

Type infer(const WithDerivative&, const Operands& operands) {
  operands.expect(3);
  const Shape& slope = operands[2].shape;
  for (size_t i = 0; i < 3; ++i) {
    const auto& [dtype, shape] = operands[i];
    require(dtype == DType::Float && shape.size() == slope.size(), "it takes floats of one rank");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      require(shape[axis] == slope[axis] || shape[axis] == 1, "each axis has the slope's size, or size 1");
    }
  }
  return operands[0];
}

Tensor evaluate(const WithDerivative&, const Call& call) { return call[0]; }

Value derivative(const WithDerivative&, const Reverse& reverse) {
  if (reverse.operand == 0) return reverse.g.value;
  const Value slope = reverse.y.operand(2);
  const Shape& shape = reverse.x().shape();
  std::vector<int> stretched;
  for (int axis = 0; axis < slope.rank(); ++axis) {
    if (shape[axis] != slope.shape()[axis]) stretched.push_back(axis);
  }
  const Cotangent g{broadcast_to(reverse.g.value, slope.shape()), reverse.g.guarded};
  return reshape(sum(g * slope, stretched), shape);
}

}  // namespace nnc::op
