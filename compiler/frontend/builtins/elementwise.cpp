// Operators and element-wise functions: conversion, broadcasting, and folding of compile-time numbers.
#include <cmath>

#include "compiler/frontend/builtins/builtins.h"
#include "ir/graph/ops/rules.h"
#include "ir/graph/power.h"

namespace nnc::frontend {
namespace {

using op::Elementwise;
using enum op::Elementwise;

bool is_comparison(Elementwise kind) { return kind == Less || kind == LessEqual || kind == Equal || kind == NotEqual; }
bool is_logical(Elementwise kind) { return kind == And || kind == Or || kind == Not; }

DType dtype_of(const Object& x) {
  if (const auto* array = x.as<Array>()) return array->value.dtype();
  return x.is<bool>() ? DType::Bool : x.is<int64_t>() ? DType::Int : DType::Float;
}

const Shape& shape_of(const Object& x) {
  static const Shape scalar;
  return x.is<Array>() ? x.as<Array>()->value.shape() : scalar;
}

/// A compile-time number stays one. Anything else becomes a tensor.
Object operand(Context& context, const Object& x) {
  Object result = x;
  if (!x.is_number()) result.content = to_array(context, x);
  return result;
}

void require_bool(const Object& x) {
  if (dtype_of(x) != DType::Bool) {
    fail("expected true or false, but {} is of kind {}; compare it with something", describe(x), kind_of(x));
  }
}

/// The kind of element that a primitive takes, given the widest of its operands.
DType working_dtype(Elementwise kind, DType widest) {
  switch (kind) {
    case Neg:
    case Abs:
    case Sign:
    case Add:
    case Sub:
    case Mul:
    case Max:
    case Min:
    case FloorDiv:
    case Mod:
    case Less:
    case LessEqual: return promoted(widest, DType::Int);
    case Equal:
    case NotEqual:
    case Select:
    case And:
    case Or:
    case Not:
    case ToFloat:
    case ToInt:
    case ToBool: return widest;
    default: return DType::Float;
  }
}

/// The shape of the operand that all others stretch to. Stretching two is nearly always a mistake.
Shape common_shape(const std::vector<Object>& operands) {
  const auto refuse = [](const Object& a, const Object& b, std::string_view advice) {
    fail("{} has the shape {} and {} has {}, {}", describe(a), to_string(shape_of(a)), describe(b),
         to_string(shape_of(b)), advice);
  };
  const auto count = [](const Object& x) { return element_count(shape_of(x)); };
  const Object& largest = *std::ranges::max_element(operands, {}, count);
  Shape shape = shape_of(largest);
  for (const Object& other : operands) {
    const Object& first = *std::min(&largest, &other);
    const Object& second = *std::max(&largest, &other);
    const auto joint = joint_shape(shape, shape_of(other));
    if (!joint) refuse(first, second, "which do not match");
    if (!std::equal(shape.rbegin(), shape.rend(), joint->rbegin()) ||
        std::any_of(joint->rbegin() + std::ssize(shape), joint->rend(), [](int64_t size) { return size != 1; })) {
      refuse(first, second,
             fmt::format("so both would be stretched; `reshape` one, or `broadcast` one to {}", to_string(*joint)));
    }
    if (other.is<Array>() && other.as<Array>()->drawn && count(other) != count(largest)) {
      fail(
          "{} is a random draw of shape {}, and stretching it to {} would repeat its numbers; draw it with "
          "`shape = {}`, or `broadcast` it",
          describe(other), to_string(shape_of(other)), to_string(*joint), to_string(*joint));
    }
    shape = *joint;
  }
  return shape;
}

/// Compile-time integers have 64 bits, and never wrap.
int64_t fold_integers(Elementwise kind, int64_t a, int64_t b) {
  int64_t result = 0;
  const auto checked = [&](bool overflow) {
    if (overflow || result == INT64_MIN) fail("this integer is too large");
    return result;
  };
  switch (kind) {
    case Neg: return -a;
    case Abs: return std::abs(a);
    case Sign: return a > 0 ? 1 : a < 0 ? -1 : 0;
    case Add: return checked(__builtin_add_overflow(a, b, &result));
    case Sub: return checked(__builtin_sub_overflow(a, b, &result));
    case Mul: return checked(__builtin_mul_overflow(a, b, &result));
    case Max: return std::max(a, b);
    case Min: return std::min(a, b);
    default: break;
  }
  if (b == 0) fail("this divides by zero");
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return kind == FloorDiv ? a / b - (rounded_up ? 1 : 0) : a % b + (rounded_up ? b : 0);
}

Object fold(Elementwise kind, DType dtype, const std::vector<Object>& operands) {
  const auto number = [&](size_t i) { return i < operands.size() ? to_number(operands[i], "an operand") : 0; };
  const auto integer = [&](size_t i) {
    const bool exact = i < operands.size() && operands[i].is<int64_t>();
    return exact ? *operands[i].as<int64_t>() : static_cast<int64_t>(number(i));
  };
  if (kind == Select) {
    const size_t chosen = number(0) != 0 ? 1 : 2;
    return dtype == DType::Float ? number(chosen) : dtype == DType::Int ? integer(chosen) : operands[chosen];
  }
  if (kind == ToInt) {
    if (dtype == DType::Float && !(std::abs(number(0)) < 0x1p63))
      fail("{} does not fit an integer", describe(operands[0]));
    return integer(0);
  }
  if (dtype == DType::Int && is_comparison(kind)) {
    // Doubles cannot tell large integers apart, so only their order is passed on.
    const double order = integer(0) < integer(1) ? -1 : integer(0) > integer(1) ? 1 : 0;
    return op::apply(kind, dtype, order, 0) != 0;
  }
  const bool gives_bool = is_comparison(kind) || is_logical(kind) || kind == ToBool;
  if (dtype == DType::Int && !gives_bool && kind != ToFloat) return fold_integers(kind, integer(0), integer(1));
  const double result = op::apply(kind, DType::Float, number(0), number(1));
  return gives_bool ? Object(result != 0) : Object(result);
}

/// A choice among classes, or between classes and a number within them, is a class.
int64_t selected_classes(const Object& a, const Object& b) {
  const auto classes = [](const Object& x) { return x.is<Array>() ? x.as<Array>()->classes : 0; };
  const int64_t n = std::max(classes(a), classes(b));
  const auto fits = [&](const Object& x) {
    return classes(x) > 0 || (x.is<int64_t>() && *x.as<int64_t>() >= 0 && *x.as<int64_t>() < n);
  };
  return fits(a) && fits(b) ? n : 0;
}

Object power(Context& context, const Object& base, const Object& exponent) {
  const Object x = operand(context, base);
  if (!exponent.is_number()) return apply(context, Pow, {x, exponent});
  const double p = to_number(exponent, "the exponent");
  const bool stays_whole = dtype_of(x) == DType::Int && exponent.is<int64_t>() && p >= 0;
  if (stays_whole && p == 0) return x.is_number() ? Object(int64_t{1}) : x.as<Array>()->value.filled(1);
  const auto multiply = [&](const Object& a, const Object& b) { return apply(context, Mul, {a, b}); };
  if (stays_whole) return whole_power(x, *exponent.as<int64_t>(), multiply);
  if (x.is_number()) return apply(context, Pow, {x, exponent});
  const Value floats = to_floats(context, x);
  const std::optional<Value> cheap = cheap_power(floats, p);
  return cheap ? *cheap : apply(context, Pow, {floats, exponent});
}

Object division(Context& context, Elementwise kind, const Object& a, const Object& b) {
  const Object x = operand(context, a);
  const Object y = operand(context, b);
  if (kind == Mod || promoted(dtype_of(x), dtype_of(y)) != DType::Float) return apply(context, kind, {x, y});
  // A quotient can round up to a whole number. Without the remainder, it is within rounding of the right one.
  const Object rounded = apply(context, Floor, {apply(context, Div, {x, y})});
  const Object exact = apply(context, Div, {apply(context, Sub, {x, apply(context, Mod, {x, y})}), y});
  const Object is_over = apply(context, Less, {0.5, apply(context, Sub, {rounded, exact})});
  return apply(context, Sub, {rounded, apply(context, ToFloat, {is_over})});
}

/// Equality of whole compile-time values, such as shapes and options. Numbers and tensors have none.
std::optional<bool> same_value(Context& context, const Object& a, const Object& b) {
  context.spend(1);
  const auto is_word = [](const Object& x) { return x.is<None>() || x.is<std::string_view>(); };
  if (is_word(a) || is_word(b)) {
    return a.content.index() == b.content.index() &&
           (a.is<None>() || *a.as<std::string_view>() == *b.as<std::string_view>());
  }
  if (!a.is<Sequence>() || !b.is<Sequence>() || !is_constant(a) || !is_constant(b)) return std::nullopt;
  return std::ranges::equal(a.as<Sequence>()->items(), b.as<Sequence>()->items(), [&](auto& x, auto& y) {
    return to_bool(binary_operator(context, "==", x, y), "a comparison");
  });
}

/// Chooses between tuples part by part, so that it can hold a recurrent state.
Object where(Context& context, const Arguments& arguments) {
  if (!arguments[1].is_tuple() || !arguments[2].is_tuple()) return apply(context, Select, arguments);
  const auto& a = arguments[1].as<Sequence>()->items();
  const auto& b = arguments[2].as<Sequence>()->items();
  if (a.size() != b.size()) fail("cannot choose between tuples of {} and {} values", a.size(), b.size());
  context.spend(a.size());
  std::vector<Object> chosen;
  for (size_t i = 0; i < a.size(); ++i) chosen.push_back(where(context, {arguments[0], a[i], b[i]}));
  return tuple(std::move(chosen));
}

template <Elementwise Kind>
Object applied(Context& context, const Arguments& arguments) {
  return apply(context, Kind, arguments);
}

}  // namespace

Object apply(Context& context, Elementwise kind, const std::vector<Object>& given) {
  std::vector<Object> operands;
  DType widest = DType::Bool;
  for (const Object& x : given) {
    operands.push_back(operand(context, x));
    if (is_logical(kind) || (kind == Select && operands.size() == 1)) require_bool(operands.back());
    widest = promoted(widest, dtype_of(operands.back()));
  }
  const DType dtype = working_dtype(kind, widest);
  if (std::ranges::all_of(operands, &Object::is_number)) return fold(kind, dtype, operands);

  const bool drawn =
      std::ranges::all_of(operands, [](auto& x) { return x.is_number() || x.template as<Array>()->drawn; });
  if (kind == ToFloat || kind == ToInt || kind == ToBool) {
    const DType wanted = kind == ToFloat ? DType::Float : kind == ToInt ? DType::Int : DType::Bool;
    return Array{to_value(context, operands[0], wanted), 0, drawn};
  }
  const Shape shape = common_shape(operands);
  std::vector<Value> values;
  for (const Object& x : operands) {
    const DType wanted = kind == Select && values.empty() ? DType::Bool : dtype;
    const double number = x.is_number() ? to_number(x, "an operand") : 0;
    const bool is_splat = x.is_number() && (wanted != DType::Int || std::abs(number) <= INT32_MAX);
    values.push_back(is_splat ? context.builder.constant(number, {wanted, shape})
                              : broadcast_to(to_value(context, x, wanted), shape));
  }
  const int64_t classes = kind == Select ? selected_classes(operands[1], operands[2]) : 0;
  return Array{context.builder.add(kind, values), classes, drawn};
}

Object unary_operator(Context& context, std::string_view symbol, const Object& x) {
  return symbol == "+" ? operand(context, x) : apply(context, symbol == "-" ? Neg : Not, {x});
}

Object binary_operator(Context& context, std::string_view symbol, const Object& a, const Object& b) {
  static const std::unordered_map<std::string_view, Elementwise> kinds{
      {"+", Add},    {"-", Sub},       {"*", Mul},        {"/", Div},  {"//", FloorDiv},
      {"%", Mod},    {"<", Less},      {"<=", LessEqual}, {">", Less}, {">=", LessEqual},
      {"==", Equal}, {"!=", NotEqual}, {"and", And},      {"or", Or},  {"**", Pow}};
  if (symbol == "@") return matrix_product(context, a, b);
  const Elementwise kind = kinds.at(symbol);
  if (kind == Pow) return power(context, a, b);
  if (kind == FloorDiv || kind == Mod) return division(context, kind, a, b);
  if (kind == Equal || kind == NotEqual) {
    if (const auto same = same_value(context, a, b)) return *same == (kind == Equal);
  }
  if (kind == Add && a.is_list() && b.is_list() && is_constant(a) && is_constant(b)) {
    fail("`+` between two lists is unclear; join them with `[*a, *b]`, or add them with `float(a) + b`");
  }
  return symbol[0] == '>' ? apply(context, kind, {b, a}) : apply(context, kind, {a, b});
}

Builtins elementwise_builtins() {
  return {
      {"exp", applied<Exp>},     {"expm1", applied<Expm1>},   {"log", applied<Log>},   {"log1p", applied<Log1p>},
      {"sqrt", applied<Sqrt>},   {"abs", applied<Abs>},       {"sign", applied<Sign>}, {"floor", applied<Floor>},
      {"sin", applied<Sin>},     {"cos", applied<Cos>},       {"tanh", applied<Tanh>}, {"sigmoid", applied<Sigmoid>},
      {"erf", applied<Erf>},     {"float", applied<ToFloat>}, {"int", applied<ToInt>}, {"bool", applied<ToBool>},
      {"minimum", applied<Min>}, {"maximum", applied<Max>},   {"where", where}};
}

}  // namespace nnc::frontend
