// Handles that build a graph out of ordinary expressions, such as `g * (1 - y * y)`.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace nnc {

struct Value;

/// Appends nodes to a graph, each with the current `origin`.
struct Builder {
  Graph& graph;
  Origin origin;

  /// If set, it adds each node instead, and may answer with another of the same value.
  std::function<ValueId(Op, std::vector<ValueId>)> rewrite;

  Value operator[](ValueId id);
  Value add(Op op, const std::vector<Value>& operands);
  Value add(Op op);
  /// Adds a node with several results, and gives them.
  std::vector<Value> add_several(Op op, const std::vector<Value>& operands);
  Value input(std::string name, op::Role role, Type type);
  Value constant(double value, Type type = {});
};

/// A value of a graph under construction. It is valid while its builder is.
struct Value {
  Builder* builder = nullptr;
  ValueId id{};

  [[nodiscard]] const Node& node() const { return builder->graph[id]; }
  [[nodiscard]] const Type& type() const { return node().type; }
  [[nodiscard]] DType dtype() const { return type().dtype; }
  [[nodiscard]] const Shape& shape() const { return type().shape; }
  [[nodiscard]] int rank() const { return static_cast<int>(shape().size()); }
  [[nodiscard]] Value operand(size_t index) const { return {builder, node().operands[index]}; }
  [[nodiscard]] std::vector<Value> operands() const;

  /// The primitive that computes it, if it is of this kind.
  template <class Primitive>
  [[nodiscard]] const Primitive* as() const {
    return std::get_if<Primitive>(&node().op);
  }
  [[nodiscard]] bool is(op::Elementwise kind) const;

  /// The number in every element, if it is such a constant.
  [[nodiscard]] std::optional<double> splat() const;

  /// A constant of the same type.
  [[nodiscard]] Value filled(double value) const { return builder->constant(value, type()); }
};

/// A value, or a number that takes the type of the value beside it.
struct Operand {
  Operand(Value value) : value(value) {}
  Operand(double number) : number(number) {}

  std::optional<Value> value;
  double number = 0;
};

/// Scalars are broadcast to the other operands' shape. At least one operand is a value.
Value elementwise(op::Elementwise kind, const std::vector<Operand>& operands);

inline Value operator-(Value x) { return elementwise(op::Elementwise::Neg, {x}); }
inline Value operator+(Operand a, Operand b) { return elementwise(op::Elementwise::Add, {a, b}); }
inline Value operator-(Operand a, Operand b) { return elementwise(op::Elementwise::Sub, {a, b}); }
inline Value operator*(Operand a, Operand b) { return elementwise(op::Elementwise::Mul, {a, b}); }
inline Value operator/(Operand a, Operand b) { return elementwise(op::Elementwise::Div, {a, b}); }
inline Value operator<(Operand a, Operand b) { return elementwise(op::Elementwise::Less, {a, b}); }
inline Value operator<=(Operand a, Operand b) { return elementwise(op::Elementwise::LessEqual, {a, b}); }
inline Value operator>(Operand a, Operand b) { return b < a; }
inline Value operator>=(Operand a, Operand b) { return b <= a; }
inline Value operator&(Value a, Value b) { return elementwise(op::Elementwise::And, {a, b}); }
inline Value operator|(Value a, Value b) { return elementwise(op::Elementwise::Or, {a, b}); }

inline Value equal(Operand a, Operand b) { return elementwise(op::Elementwise::Equal, {a, b}); }
inline Value maximum(Operand a, Operand b) { return elementwise(op::Elementwise::Max, {a, b}); }
inline Value minimum(Operand a, Operand b) { return elementwise(op::Elementwise::Min, {a, b}); }
inline Value select(Value test, Operand a, Operand b) { return elementwise(op::Elementwise::Select, {test, a, b}); }

/// `x` as another kind of element.
Value convert(Value x, DType dtype);

/// The axes 0 to `rank` - 1, less those in `except`.
std::vector<int> all_axes(size_t rank, const std::vector<int>& except = {});

/// Each of these returns `x` itself where it would change nothing.
Value broadcast(Value x, const Shape& shape, const std::vector<int>& axes);
Value reshape(Value x, const Shape& shape);
Value transpose(Value x, const std::vector<int>& order);
Value slice(Value x, int axis, int64_t start, int64_t size, int64_t step = 1);
Value reduce(op::Reduction kind, Value x, const std::vector<int>& axes);
Value sum(Value x, const std::vector<int>& axes);
Value sum(Value x);

/// NumPy's broadcasting: missing axes come first, and axes of size 1 stretch.
Value broadcast_to(Value x, const Shape& shape);

Value concat(const std::vector<Value>& parts, int axis);
Value contract(Value left, Value right, op::Contract letters);
Value batch_sum(Value x);
Value stop_gradient(Value x);

/// Functions whose names <cmath> has too. Bring them in with `using namespace math`.
namespace math {
inline Value sign(Value x) { return elementwise(op::Elementwise::Sign, {x}); }
inline Value sqrt(Value x) { return elementwise(op::Elementwise::Sqrt, {x}); }
inline Value exp(Value x) { return elementwise(op::Elementwise::Exp, {x}); }
inline Value log(Value x) { return elementwise(op::Elementwise::Log, {x}); }
inline Value sin(Value x) { return elementwise(op::Elementwise::Sin, {x}); }
inline Value cos(Value x) { return elementwise(op::Elementwise::Cos, {x}); }
inline Value tanh(Value x) { return elementwise(op::Elementwise::Tanh, {x}); }
inline Value pow(Value x, Operand power) { return elementwise(op::Elementwise::Pow, {x, power}); }
}  // namespace math

}  // namespace nnc
