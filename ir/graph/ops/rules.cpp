#include "ir/graph/ops/rules.h"

#include "ir/overloaded.h"

namespace nnc::op {

void Operands::expect(size_t count) const {
  if (size() != count) fail("it takes {} operand{}", count, count == 1 ? "" : "s");
}

const Type& Operands::only() const {
  expect(1);
  return (*this)[0];
}

void require(bool holds, const char* rule) {
  if (!holds) throw Error(rule);
}

void require_axis(int axis, size_t rank) {
  if (axis < 0 || axis >= rank) fail("there is no axis {}", axis);
}

void require_ascending(const std::vector<int>& axes, size_t rank) {
  for (size_t i = 0; i < axes.size(); ++i) {
    require_axis(axes[i], rank);
    require(i == 0 || axes[i - 1] < axes[i], "its axes must ascend");
  }
}

void require_countable(const Shape& shape) {
  // Far beyond any memory, and far enough below 2^63 that arithmetic on sizes cannot overflow.
  constexpr double most = 0x1p52;
  double count = 1;
  for (const int64_t size : shape) {
    if (size < 1) fail("the shape {} has no elements", to_string(shape));
    count *= static_cast<double>(size);
  }
  if (count > most) fail("the shape {} has more elements than the limit of {}", to_string(shape), max_elements);
}

std::vector<Tensor> evaluate(const Call& call) {
  std::vector<Tensor> results;
  const Overloaded keep{[&](Tensor one) { results.push_back(std::move(one)); },
                        [&](std::vector<Tensor> several) { results = std::move(several); }};
  std::visit([&](const auto& primitive) { keep(evaluate(primitive, call)); }, call.node.op);
  return results;
}

void for_each_index(const Shape& shape, const std::function<void(const Index&)>& visit) {
  Index index(shape.size());
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

Tensor tabulate(const Shape& shape, const std::function<double(const Index&)>& element) {
  Tensor result{shape};
  result.values.reserve(element_count(shape));
  for_each_index(shape, [&](const Index& index) { result.values.push_back(element(index)); });
  return result;
}

Tensor filled(const Shape& shape, double value) { return {shape, std::vector<double>(element_count(shape), value)}; }

int64_t offset(const Shape& shape, const Index& index) {
  int64_t result = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) result = result * shape[axis] + index[axis];
  return result;
}

bool is_view(const Op& op) {
  return std::holds_alternative<Broadcast>(op) || std::holds_alternative<Reshape>(op) ||
         std::holds_alternative<Transpose>(op) || std::holds_alternative<Slice>(op) ||
         std::holds_alternative<Windows>(op);
}

Value operator*(Cotangent g, Operand factor) {
  return elementwise(g.guarded ? Elementwise::Scale : Elementwise::Mul, {g.value, factor});
}

Value operator/(Cotangent g, Value divisor) { return g.guarded ? g * (1 / divisor) : g.value / divisor; }

Value Reverse::add(Op op, const std::vector<Value>& operands) const { return y.builder->add(std::move(op), operands); }

}  // namespace nnc::op
