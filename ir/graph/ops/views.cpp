// Broadcast, Reshape and Transpose: the same elements, indexed another way.
#include <algorithm>

#include "ir/graph/ops/rules.h"

namespace nnc::op {
namespace {

std::vector<int> inverse(const std::vector<int>& order) { return places(all_axes(order.size()), order); }

}  // namespace

std::string_view name(const Broadcast&) { return "broadcast"; }

void describe(Broadcast& broadcast, Attributes& attributes) {
  attributes.field("", &broadcast.shape);
  attributes.field("axes", &broadcast.axes);
}

Type infer(const Broadcast& broadcast, const Operands& operands) {
  const Type& x = operands.only();
  require_ascending(broadcast.axes, broadcast.shape.size());
  require(pick(broadcast.shape, broadcast.axes) == x.shape, "the operand's axes must keep their sizes");
  return {x.dtype, broadcast.shape};
}

Tensor evaluate(const Broadcast& broadcast, const Call& call) {
  return tabulate(call.shape(), [&](const Index& index) { return at(call[0], pick(index, broadcast.axes)); });
}

Value derivative(const Broadcast& broadcast, const Reverse& reverse) {
  return sum(reverse.g.value, all_axes(broadcast.shape.size(), broadcast.axes));
}

std::string_view name(const Reshape&) { return "reshape"; }

void describe(Reshape& reshape, Attributes& attributes) { attributes.field("", &reshape.shape); }

Type infer(const Reshape& reshape, const Operands& operands) {
  const Type& x = operands.only();
  require_countable(reshape.shape);
  if (element_count(reshape.shape) != element_count(x.shape)) {
    fail("{} has another number of elements", to_string(reshape.shape));
  }
  return {x.dtype, reshape.shape};
}

Tensor evaluate(const Reshape&, const Call& call) { return {call.shape(), call[0].values}; }

Value derivative(const Reshape&, const Reverse& reverse) { return reshape(reverse.g.value, reverse.x().shape()); }

std::string_view name(const Transpose&) { return "transpose"; }

void describe(Transpose& transpose, Attributes& attributes) { attributes.field("", &transpose.order); }

Type infer(const Transpose& transpose, const Operands& operands) {
  const Type& x = operands.only();
  require(std::ranges::is_permutation(all_axes(x.shape.size()), transpose.order), "its order must name each axis once");
  return {x.dtype, pick(x.shape, transpose.order)};
}

Tensor evaluate(const Transpose& transpose, const Call& call) {
  const std::vector<int> back = inverse(transpose.order);
  return tabulate(call.shape(), [&](const Index& index) { return at(call[0], pick(index, back)); });
}

Value derivative(const Transpose& forward, const Reverse& reverse) {
  return transpose(reverse.g.value, inverse(forward.order));
}

}  // namespace nnc::op
