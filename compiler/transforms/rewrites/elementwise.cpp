// The algebra of element-wise primitives.
#include <cmath>
#include <set>

#include "compiler/transforms/rewrites/rewrites.h"
#include "ir/graph/power.h"

namespace nnc::transforms {
namespace {

using enum op::Elementwise;

/// A power of two whose inverse is an ordinary float32 too, with room to spare.
bool has_exact_inverse(double number) {
  constexpr int largest_exponent = 99;
  int exponent = 0;
  return std::abs(std::frexp(number, &exponent)) == 0.5 && std::abs(exponent) <= largest_exponent;
}

/// The rules of a commutative primitive, for one order of its operands.
/// Negations drift towards their users, until a subtraction or a constant absorbs them.
Rewritten commuted(op::Elementwise kind, Value a, Value b) {
  const std::optional<double> number = b.splat();
  if (kind == Add && number == 0) return a;
  if (kind == Add && b.is(Neg)) return a - b.operand(0);
  if (kind == Mul && number == 1) return a;
  if (kind == Mul && number == -1) return -a;
  if (kind == Mul && a.is(Neg) && (number || b.is(Neg))) return a.operand(0) * -b;
  if (kind == Mul && a.is(Neg) && a.node().per_example >= b.node().per_example) return -(a.operand(0) * b);
  if (kind == And && number) return *number != 0 ? a : b;
  if (kind == Or && number) return *number != 0 ? b : a;
  return {};
}

Rewritten selection(Value test, Value a, Value b) {
  if (test.splat()) return *test.splat() != 0 ? a : b;
  if (a.id == b.id) return a;
  if (test.is(Not)) return select(test.operand(0), b, a);
  if (a.is(Select) && a.operand(0).id == test.id) return select(test, a.operand(1), b);
  if (b.is(Select) && b.operand(0).id == test.id) return select(test, a, b.operand(2));
  return {};
}

Rewritten algebra(Value y, op::Elementwise kind) {
  const Value a = y.operand(0);
  const Value b = y.operands().back();
  const std::optional<double> number = b.splat();
  switch (kind) {
    case Neg:
    case Not: return a.is(kind) ? a.operand(0) : Rewritten{};
    case ToFloat:
    case ToInt:
    case ToBool: return a.dtype() == y.dtype() ? a : Rewritten{};
    case Add:
    case Mul:
    case And:
    case Or:
      if (const Rewritten result = commuted(kind, a, b)) return result;
      return commuted(kind, b, a);
    case Sub:
      if (number == 0) return a;
      if (a.splat() == 0) return -b;
      if (b.is(Neg)) return a + b.operand(0);
      return a.is(Neg) && !b.splat() ? -(a.operand(0) + b) : Rewritten{};
    case Div: return number && has_exact_inverse(*number) ? a * (1 / *number) : Rewritten{};
    case Pow: return number == 0 ? a.filled(1) : number ? cheap_power(a, *number) : Rewritten{};
    case Scale:
      if (a.splat() == 0) return a;
      return a.splat() || (number && std::isfinite(static_cast<float>(*number))) ? a * b : Rewritten{};
    case Select: return selection(a, y.operand(1), b);
    default: return {};
  }
}

/// Along an axis where no operand varies, the work is done once.
Rewritten before_broadcast(Value y) {
  std::set<int> varying;
  for (const Value x : y.operands()) {
    if (const auto* view = x.as<op::Broadcast>()) {
      varying.insert(view->axes.begin(), view->axes.end());
    } else if (!x.splat()) {
      return {};
    }
  }
  if (varying.size() == y.rank()) return {};

  const std::vector<int> axes(varying.begin(), varying.end());
  const Shape shape = pick(y.shape(), axes);
  std::vector<Value> smaller;
  for (const Value x : y.operands()) {
    smaller.push_back(x.splat() ? y.builder->constant(*x.splat(), {x.dtype(), shape})
                                : broadcast(x.operand(0), shape, places(x.as<op::Broadcast>()->axes, axes)));
  }
  return broadcast(y.builder->add(y.node().op, smaller), y.shape(), axes);
}

/// Reshapes drift towards their users too, where they often cancel.
Rewritten before_reshape(Value y) {
  std::vector<Value> operands = y.operands();
  const auto view = std::ranges::find_if(operands, [](Value x) { return x.as<op::Reshape>() != nullptr; });
  if (view == operands.end()) return {};
  const Shape& shape = view->operand(0).shape();
  const auto follows = [&](Value x) { return x.splat() || (x.as<op::Reshape>() && x.operand(0).shape() == shape); };
  if (!std::ranges::all_of(operands, follows)) return {};
  for (Value& x : operands) x = reshape(x, shape);
  return reshape(y.builder->add(y.node().op, operands), y.shape());
}

}  // namespace

Rewritten rewrite_elementwise(Value y) {
  const auto* kind = y.as<op::Elementwise>();
  if (kind == nullptr) return {};
  if (const Rewritten result = algebra(y, *kind)) return result;
  if (const Rewritten result = before_broadcast(y)) return result;
  return before_reshape(y);
}

}  // namespace nnc::transforms
