// Input, Constant and Iota: the primitives with no operands.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ir/graph/ops/rules.h"

namespace nnc::op {

std::string_view name(const Input&) { return "input"; }

void describe(Input& input, Attributes& attributes) {
  static constexpr std::array<std::string_view, 6> roles{"data",     "weight",  "position",
                                                         "variable", "counter", "argument"};
  attributes.choice(input.role, roles);
  attributes.field("", &input.name);
  attributes.field("", &input.type);
}

Type infer(const Input& input, const Operands& operands) {
  operands.expect(0);
  if (input.role == Role::Weight) require(input.type == Type{DType::Float}, "the weight is a float scalar");
  if (input.role == Role::Position || input.role == Role::Counter) {
    require(input.type == Type{DType::Int}, "a position or a counter is an int scalar");
  }
  return input.type;
}

/// The evaluator passes the given tensor as an operand.
Tensor evaluate(const Input& input, const Call& call) {
  if (call[0].shape != call.shape() || call[0].values.size() != element_count(call.shape())) {
    fail("`{}` is {}, but was given {}", input.name, to_string(call.shape()), to_string(call[0].shape));
  }
  return call[0];
}

bool Constant::operator==(const Constant& other) const {
  const auto bits = [](double value) { return std::bit_cast<uint64_t>(value); };
  return type == other.type && std::ranges::equal(values, other.values, {}, bits, bits);
}

std::string_view name(const Constant&) { return "constant"; }

void describe(Constant& constant, Attributes& attributes) {
  attributes.field("", &constant.values);
  attributes.field("", &constant.type);
}

Type infer(const Constant& constant, const Operands& operands) {
  operands.expect(0);
  const auto& [type, values] = constant;
  require_countable(type.shape);
  require(values.size() == 1 || values.size() == element_count(type.shape),
          "it needs one value, or one for each element");
  for (const double value : values) {
    const bool is_int = value == std::floor(value) && value >= INT32_MIN && value <= INT32_MAX;
    if (type.dtype == DType::Int && !is_int) fail("{} is not a 32-bit int", value);
    if (type.dtype == DType::Bool && value != 0 && value != 1) fail("{} is not a bool", value);
  }
  return type;
}

Tensor evaluate(const Constant& constant, const Call& call) {
  return constant.values.size() == 1 ? filled(call.shape(), constant.values[0]) : Tensor{call.shape(), constant.values};
}

std::string_view name(const Iota&) { return "iota"; }

void describe(Iota& iota, Attributes& attributes) { attributes.field("", &iota.size); }

Type infer(const Iota& iota, const Operands& operands) {
  operands.expect(0);
  return {DType::Int, {iota.size}};
}

Tensor evaluate(const Iota&, const Call& call) {
  return tabulate(call.shape(), [](const Index& index) { return static_cast<double>(index[0]); });
}

}  // namespace nnc::op
