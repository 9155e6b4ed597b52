// The element-wise primitives.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ir/graph/ops/rules.h"

namespace nnc::op {
namespace {

using enum Elementwise;

enum class Takes : uint8_t { Floats, Ints, Bools, Numbers, Anything };

struct Signature {
  size_t operands = 0;
  Takes takes = Takes::Anything;
  std::optional<DType> gives;  // else the kind that it takes
};

Signature signature(Elementwise kind) {
  // clang-format off
  switch (kind) {
    case Neg: case Abs: case Sign: return {1, Takes::Numbers};
    case Floor: case Sqrt: case Exp: case Expm1: case Log: case Log1p:
    case Sin: case Cos: case Tanh: case Sigmoid: case Erf: return {1, Takes::Floats};
    case Not: return {1, Takes::Bools};
    case ToFloat: return {1, Takes::Anything, DType::Float};
    case ToInt: return {1, Takes::Anything, DType::Int};
    case ToBool: return {1, Takes::Anything, DType::Bool};
    case Add: case Sub: case Mul: case Max: case Min: case Mod: return {2, Takes::Numbers};
    case Div: case Pow: case Scale: return {2, Takes::Floats};
    case FloorDiv: case Hash: return {2, Takes::Ints};
    case Less: case LessEqual: case Equal: case NotEqual: return {2, Takes::Anything, DType::Bool};
    case And: case Or: return {2, Takes::Bools};
    case Select: return {3, Takes::Anything};
  }
  // clang-format on
  throw std::logic_error("unknown element-wise primitive");
}

void require_kind(Takes takes, DType dtype) {
  switch (takes) {
    case Takes::Floats: return require(dtype == DType::Float, "it takes floats");
    case Takes::Ints: return require(dtype == DType::Int, "it takes ints");
    case Takes::Bools: return require(dtype == DType::Bool, "it takes bools");
    case Takes::Numbers: return require(dtype != DType::Bool, "it takes floats or ints");
    case Takes::Anything: return;
  }
}

int64_t whole(double value) { return static_cast<int64_t>(value); }
double wrapped(int64_t value) { return static_cast<int32_t>(value); }
double modulo(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest == 0 ? 0 : (rest < 0) != (b < 0) ? rest + b : rest;
}

double truth(bool value) { return value ? 1 : 0; }

/// The derivative of `Scale` by its second operand. It is 0 where `scale` is, and where a guarded `g` is.
Value scaled(Value scale, Cotangent g) {
  if (g.guarded) scale = select(equal(g.value, 0) & elementwise(NotEqual, {scale - scale, 0}), 0, scale);
  return elementwise(Scale, {scale, g.value});
}

}  // namespace

std::span<const std::string_view> elementwise_names() {
  static constexpr auto names = std::to_array<std::string_view>(
      {"neg", "abs",  "sign", "floor",      "sqrt",  "exp",       "expm1",    "log",    "log1p",
       "sin", "cos",  "tanh", "sigmoid",    "erf",   "not",       "to_float", "to_int", "to_bool",
       "add", "sub",  "mul",  "max",        "min",   "div",       "pow",      "scale",  "floor_div",
       "mod", "hash", "less", "less_equal", "equal", "not_equal", "and",      "or",     "select"});
  static_assert(names.size() == static_cast<size_t>(Select) + 1);
  return names;
}

std::string_view name(const Elementwise& kind) { return elementwise_names()[static_cast<size_t>(kind)]; }

void describe(Elementwise&, Attributes&) {}

Type infer(const Elementwise& kind, const Operands& operands) {
  const auto [count, takes, gives] = signature(kind);
  operands.expect(count);
  const Type& last = operands[count - 1];
  require_kind(takes, last.dtype);
  if (count > 1) require(operands[count - 2] == last, "its operands must have one type");
  if (kind == Select) require(operands[0] == Type{DType::Bool, last.shape}, "it needs a bool for each element");
  return {gives.value_or(last.dtype), last.shape};
}

double apply(Elementwise kind, DType dtype, double a, double b, double c) {
  const bool ints = dtype == DType::Int;
  switch (kind) {
    case Neg: return ints ? wrapped(-whole(a)) : -a;
    case Abs: return ints ? wrapped(std::abs(whole(a))) : std::abs(a);
    case Sign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Floor: return std::floor(a);
    case Sqrt: return std::sqrt(a);
    case Exp: return std::exp(a);
    case Expm1: return std::expm1(a);
    case Log: return std::log(a);
    case Log1p: return std::log1p(a);
    case Sin: return std::sin(a);
    case Cos: return std::cos(a);
    case Tanh: return std::tanh(a);
    case Sigmoid: return 1 / (1 + std::exp(-a));
    case Erf: return std::erf(a);
    case Not: return truth(a == 0);
    case ToFloat: return a;
    case ToInt: return std::isnan(a) ? 0 : wrapped(whole(std::clamp<double>(a, INT32_MIN, INT32_MAX)));
    case ToBool: return truth(a != 0);
    case Add: return ints ? wrapped(whole(a) + whole(b)) : a + b;
    case Sub: return ints ? wrapped(whole(a) - whole(b)) : a - b;
    case Mul: return ints ? wrapped(whole(a) * whole(b)) : a * b;
    case Max: return std::isnan(a) || a > b ? a : b;
    case Min: return std::isnan(a) || a < b ? a : b;
    case Div: return a / b;
    case Pow: return std::pow(a, b);
    case Scale: return a == 0 ? 0 : a * b;
    case FloorDiv: return b == 0 ? 0 : wrapped(whole(std::floor(a / b)));
    case Mod: return ints && b == 0 ? 0 : modulo(a, b);
    case Hash: return wrapped(hash(static_cast<uint32_t>(whole(a)), static_cast<uint32_t>(whole(b))));
    case Less: return truth(a < b);
    case LessEqual: return truth(a <= b);
    case Equal: return truth(a == b);
    case NotEqual: return truth(a != b);
    case And: return truth(a != 0 && b != 0);
    case Or: return truth(a != 0 || b != 0);
    case Select: return a != 0 ? b : c;
  }
  throw std::logic_error("unknown element-wise primitive");
}

Tensor evaluate(const Elementwise& kind, const Call& call) {
  const DType dtype = call.graph[call.node.operands.back()].type.dtype;
  Tensor result = call[0];
  for (size_t i = 0; i < result.values.size(); ++i) {
    const auto operand = [&](size_t k) { return k < call.operands.size() ? call[k].values[i] : 0; };
    result.values[i] = apply(kind, dtype, operand(0), operand(1), operand(2));
  }
  return result;
}

Value derivative(const Elementwise& kind, const Reverse& reverse) {
  using namespace math;
  const Value x = reverse.x();
  const Value y = reverse.y;
  const Cotangent g = reverse.g;
  const bool first = reverse.operand == 0;
  const Value other = y.operand(first ? y.node().operands.size() - 1 : 0);
  const auto shared_at_ties = [&] { return select(equal(x, other), g.value * 0.5, g.value); };

  switch (kind) {
    case Neg: return -g.value;
    case Abs: return g * sign(x);
    case Sqrt: return g / (2 * y);
    case Exp: return g * y;
    case Expm1: return g * (y + 1);
    case Log: return g / x;
    case Log1p: return g / (1 + x);
    case Sin: return g * cos(x);
    case Cos: return g * -sin(x);
    case Tanh: return g * (1 - y * y);
    case Sigmoid: return g * (y * (1 - y));
    case Erf: return g * (2 * std::numbers::inv_sqrtpi * exp(-(x * x)));
    case ToFloat:
    case Add: return g.value;
    case Sub: return first ? g.value : -g.value;
    case Mul: return g * other;
    case Max: return select(x < other, 0, shared_at_ties());
    case Min: return select(x > other, 0, shared_at_ties());
    case Div: return first ? g / other : g * -(y / x);
    case Pow:
      if (first) return g * select(equal(other, 0), 0, other * pow(x, other - 1));
      return g * select(equal(other, 0) & (x >= 0), 0, y * log(other));
    case Mod: return first ? g.value : g * -elementwise(Floor, {(other - y) / x + 0.5});
    case Scale: return first ? g * other : scaled(other, g);
    case Select:
      return reverse.operand == 1 ? select(other, g.value, 0) : select(other, 0, g.value);
      // clang-format off
    case Sign: case Floor: case Not: case ToInt: case ToBool: case FloorDiv: case Hash:
    case Less: case LessEqual: case Equal: case NotEqual: case And: case Or: break;
      // clang-format on
  }
  throw std::logic_error("no derivative flows through a step function");
}

}  // namespace nnc::op
