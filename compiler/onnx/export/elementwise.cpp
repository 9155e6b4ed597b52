// The element-wise primitives in ONNX's operators.
#include <algorithm>

#include "compiler/onnx/export/writer.h"

namespace nnc::onnx {
namespace {

using proto::Element;
using Name = std::string;

Name not_equal(Writer& w, const Name& a, const Name& b) { return w.node("Not", {w.node("Equal", {a, b})}); }

/// Keeps its digits near 0, where `exp(x) - 1` loses them.
Name expm1(Writer& w, const Name& x) {
  const Name half = w.node("Mul", {x, w.scalar(0.5, Element::Float)});
  return w.node("Mul", {w.node("Tanh", {half}), w.node("Add", {w.node("Exp", {x}), w.scalar(1, Element::Float)})});
}

/// The quotient undoes the rounding of 1 + x.
Name log1p(Writer& w, const Name& x) {
  const Name one = w.scalar(1, Element::Float);
  const Name sum = w.node("Add", {x, one});
  const Name kept = w.node("Sub", {sum, one});
  const Name factor = w.node("Where", {w.node("Equal", {kept, x}), one, w.node("Div", {x, kept})});
  return w.node("Where", {w.node("Equal", {sum, one}), x, w.node("Mul", {w.node("Log", {sum}), factor})});
}

/// ONNX Runtime's own Sigmoid is right only to within 1e-7, which is all of a small value.
Name sigmoid(Writer& w, const Name& x) {
  constexpr double all_but_one = 20;
  const Name odds = w.node("Exp", {w.node("Clip", {x, "", w.scalar(all_but_one, Element::Float)})});
  return w.node("Div", {odds, w.node("Add", {odds, w.scalar(1, Element::Float)})});
}

Name saturated(Writer& w, const Name& x) {
  const Name number = w.node("Where", {w.node("IsNaN", {x}), w.scalar(0, Element::Float), x});
  const auto bound = [&](double value) { return w.cast(w.scalar(value, Element::Int32), Element::Double); };
  return w.cast(w.node("Clip", {w.cast(number, Element::Double), bound(INT32_MIN), bound(INT32_MAX)}), Element::Int32);
}

/// ONNX's remainder of floats has the sign of the dividend.
Name modulo(Writer& w, const Name& a, const Name& b) {
  const Name rest = w.node("Mod", {a, b}, {{"fmod", int64_t{1}}});
  const Name differs =
      w.node("Less", {w.node("Mul", {w.node("Sign", {rest}), w.node("Sign", {b})}), w.scalar(0, Element::Float)});
  return w.node("Where", {differs, w.node("Add", {rest, b}), rest});
}

/// In 64 bits, where nothing overflows.
Name divided(Writer& w, const Name& a, const Name& b, bool wants_quotient) {
  const Name zero = w.scalar(0, Element::Int32);
  const Name by_zero = w.node("Equal", {b, zero});
  const Name dividend = w.cast(a, Element::Int64);
  const Name divisor = w.cast(w.node("Where", {by_zero, w.scalar(1, Element::Int32), b}), Element::Int64);
  const Name rest = w.cast(w.node("Mod", {dividend, divisor}), Element::Int32);
  if (!wants_quotient) return rest;
  // ONNX rounds towards zero.
  const Name signs_differ = w.node("Xor", {w.node("Less", {a, zero}), w.node("Less", {b, zero})});
  const Name excess = w.cast(w.node("And", {signs_differ, not_equal(w, rest, zero)}), Element::Int32);
  const Name quotient = w.node("Sub", {w.cast(w.node("Div", {dividend, divisor}), Element::Int32), excess});
  return w.node("Where", {by_zero, zero, quotient});
}

/// `op::hash` in signed integers, since runtimes lack unsigned arithmetic.
Name hashed(Writer& w, const Name& key, const Name& counter) {
  const auto with = [&](const char* op, const Name& x, uint32_t number) {
    return w.node(op, {x, w.scalar(static_cast<int32_t>(number), Element::Int32)});
  };
  const auto mixed = [&](const Name& x, uint32_t shift) {
    const Name high = with("Div", with("BitwiseAnd", x, UINT32_MAX << shift), 1U << shift);
    return w.node("BitwiseXor", {x, with("BitwiseAnd", high, UINT32_MAX >> shift)});
  };
  const Name start = with("Add", with("Mul", counter, 0x9e3779b9U), 0x7f4a7c15U);
  const Name bits = with("Mul", mixed(w.node("BitwiseXor", {key, start}), 16), 0x85ebca6bU);
  return mixed(with("Mul", w.node("Add", {mixed(bits, 13), key}), 0xc2b2ae35U), 16);
}

Name compute(Writer& w, op::Elementwise kind, DType dtype, std::vector<Name> x) {
  using enum op::Elementwise;
  static const std::map<op::Elementwise, const char*> same{{Neg, "Neg"},     {Abs, "Abs"},   {Sign, "Sign"},
                                                           {Floor, "Floor"}, {Sqrt, "Sqrt"}, {Exp, "Exp"},
                                                           {Log, "Log"},     {Sin, "Sin"},   {Cos, "Cos"},
                                                           {Tanh, "Tanh"},   {Erf, "Erf"},   {Not, "Not"},
                                                           {Add, "Add"},     {Sub, "Sub"},   {Mul, "Mul"},
                                                           {Max, "Max"},     {Min, "Min"},   {Div, "Div"},
                                                           {Pow, "Pow"},     {Less, "Less"}, {LessEqual, "LessOrEqual"},
                                                           {Equal, "Equal"}, {And, "And"},   {Or, "Or"},
                                                           {Select, "Where"}};
  if (dtype == DType::Bool && kind == Select) {
    return w.node("Or", {w.node("And", {x[0], x[1]}), w.node("And", {w.node("Not", {x[0]}), x[2]})});
  }
  if (dtype == DType::Bool && (kind == Less || kind == LessEqual)) {
    for (Name& operand : x) operand = w.cast(operand, Element::Int32);
  }
  switch (kind) {
    case Expm1: return expm1(w, x[0]);
    case Sigmoid: return sigmoid(w, x[0]);
    case Log1p: return log1p(w, x[0]);
    case ToFloat: return w.cast(x[0], Element::Float);
    case ToBool: return w.cast(x[0], Element::Bool);
    case ToInt: return dtype == DType::Float ? saturated(w, x[0]) : w.cast(x[0], Element::Int32);
    case FloorDiv:
    case Mod: return dtype == DType::Float ? modulo(w, x[0], x[1]) : divided(w, x[0], x[1], kind == FloorDiv);
    case Hash: return hashed(w, x[0], x[1]);
    case NotEqual: return not_equal(w, x[0], x[1]);
    case Scale: {
      const Name zero = w.scalar(0, Element::Float);
      return w.node("Where", {w.node("Equal", {x[0], zero}), zero, w.node("Mul", x)});
    }
    default: return w.node(same.at(kind), x);
  }
}

}  // namespace

Wire write_elementwise(Writer& writer, op::Elementwise kind, const Wires& operands, const Type& type) {
  std::vector<Name> names;
  for (const Wire& operand : operands) names.push_back(operand.name);
  return {compute(writer, kind, operands.back().type.dtype, names), type, std::ranges::any_of(operands, &Wire::batched),
          std::ranges::all_of(operands, &Wire::stretched)};
}

}  // namespace nnc::onnx
