#include "ir/graph/value.h"

#include <algorithm>

namespace nnc {

using op::Elementwise;

Value Builder::operator[](ValueId id) { return {this, id}; }

Value Builder::add(Op op, const std::vector<Value>& operands) {
  std::vector<ValueId> ids;
  ids.reserve(operands.size());
  for (const Value operand : operands) ids.push_back(operand.id);
  if (rewrite) return {this, rewrite(std::move(op), std::move(ids))};
  return {this, graph.add(std::move(op), std::move(ids), origin)};
}

Value Builder::add(Op op) { return add(std::move(op), {}); }

std::vector<Value> Builder::add_several(Op op, const std::vector<Value>& operands) {
  const Value node = add(std::move(op), operands);
  std::vector<Value> results;
  for (int index = 0; index < node.node().results.size(); ++index) results.push_back(add(op::Result{index}, {node}));
  return results;
}

Value Builder::input(std::string name, op::Role role, Type type) {
  return add(op::Input{std::move(name), role, std::move(type)});
}

Value Builder::constant(double value, Type type) { return add(op::Constant{std::move(type), {value}}); }

std::vector<Value> Value::operands() const {
  std::vector<Value> values;
  values.reserve(node().operands.size());
  for (const ValueId operand : node().operands) values.push_back({builder, operand});
  return values;
}

bool Value::is(Elementwise kind) const {
  const auto* own = as<Elementwise>();
  return own != nullptr && *own == kind;
}

std::optional<double> Value::splat() const {
  const auto* constant = as<op::Constant>();
  if (constant == nullptr || constant->values.size() != 1) return std::nullopt;
  return constant->values[0];
}

Value elementwise(Elementwise kind, const std::vector<Operand>& operands) {
  Builder* builder = nullptr;
  Type type;
  for (const Operand& operand : operands) {
    if (!operand.value) continue;
    builder = operand.value->builder;
    const bool is_test = kind == Elementwise::Select && &operand == operands.data();
    if (!is_test) type.dtype = operand.value->dtype();
    if (operand.value->rank() > 0) type.shape = operand.value->shape();
  }
  if (builder == nullptr) throw std::logic_error("an element-wise primitive needs a value");

  std::vector<Value> values;
  for (const auto& [value, number] : operands) {
    if (!value) {
      values.push_back(builder->constant(number, type));
    } else {
      values.push_back(value->rank() == 0 ? broadcast(*value, type.shape, {}) : *value);
    }
  }
  return builder->add(kind, values);
}

Value convert(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (dtype == DType::Float) return elementwise(Elementwise::ToFloat, {x});
  return elementwise(dtype == DType::Int ? Elementwise::ToInt : Elementwise::ToBool, {x});
}

std::vector<int> all_axes(size_t rank, const std::vector<int>& except) {
  std::vector<int> axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(except, axis) == 0) axes.push_back(axis);
  }
  return axes;
}

Value broadcast(Value x, const Shape& shape, const std::vector<int>& axes) {
  return x.shape() == shape ? x : x.builder->add(op::Broadcast{shape, axes}, {x});
}

Value reshape(Value x, const Shape& shape) { return x.shape() == shape ? x : x.builder->add(op::Reshape{shape}, {x}); }

Value transpose(Value x, const std::vector<int>& order) {
  return order == all_axes(x.rank()) ? x : x.builder->add(op::Transpose{order}, {x});
}

Value slice(Value x, int axis, int64_t start, int64_t size, int64_t step) {
  const bool whole = axis >= 0 && axis < x.rank() && start == 0 && step == 1 && size == x.shape()[axis];
  return whole ? x : x.builder->add(op::Slice{axis, start, step, size}, {x});
}

Value reduce(op::Reduction kind, Value x, const std::vector<int>& axes) {
  return axes.empty() ? x : x.builder->add(op::Reduce{kind, axes}, {x});
}

Value sum(Value x, const std::vector<int>& axes) { return reduce(op::Reduction::Sum, x, axes); }

Value sum(Value x) { return sum(x, all_axes(x.rank())); }

Value broadcast_to(Value x, const Shape& shape) {
  const int missing = static_cast<int>(shape.size()) - x.rank();
  Shape kept;
  std::vector<int> axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.shape()[axis];
    if (missing < 0 || (size != 1 && size != shape[axis + missing])) {
      fail(x.builder->origin.span, "cannot broadcast {} to {}", to_string(x.shape()), to_string(shape));
    }
    if (size != shape[axis + missing]) continue;
    kept.push_back(size);
    axes.push_back(axis + missing);
  }
  return broadcast(reshape(x, kept), shape, axes);
}

Value concat(const std::vector<Value>& parts, int axis) {
  return parts.size() == 1 ? parts[0] : parts.at(0).builder->add(op::Concat{axis}, parts);
}

Value contract(Value left, Value right, op::Contract letters) {
  return left.builder->add(std::move(letters), {left, right});
}

Value batch_sum(Value x) { return x.builder->add(op::BatchSum{}, {x}); }

Value stop_gradient(Value x) { return x.builder->add(op::StopGradient{}, {x}); }

}  // namespace nnc
