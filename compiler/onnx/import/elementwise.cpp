// Element-wise operators.
#include <algorithm>
#include <cmath>

#include "compiler/onnx/import/translate.h"
#include "compiler/onnx/import/weights.h"

namespace nnc::onnx {
namespace {

using D = double;

D truth(bool holds) { return holds ? 1 : 0; }
D larger(D a, D b, D) { return std::isnan(a) || a > b ? a : b; }
D smaller(D a, D b, D) { return std::isnan(a) || a < b ? a : b; }
D fraction(D x, D, D) { return x - std::floor(x); }
D truncated_remainder(D a, D b, D) { return std::fmod(a, b); }

const std::map<std::string, Formula>& unary_formulas() {
  static const std::map<std::string, Formula> formulas{
      {"Abs", {"abs({})", [](D x, D, D) { return std::abs(x); }}},
      {"Acos", {"acos({})"}},
      {"Asin", {"asin({})"}},
      {"Atan", {"atan2({}, 1)"}},
      {"Ceil", {"ceil({})", [](D x, D, D) { return std::ceil(x); }, {}, fraction}},
      {"Cos", {"cos({})"}},
      {"Cosh", {"cosh({})"}},
      {"Erf", {"erf({})"}},
      {"Exp", {"exp({})"}},
      {"Floor", {"floor({})", [](D x, D, D) { return std::floor(x); }, {}, fraction}},
      {"HardSwish", {"hard_swish({})"}},
      {"Log", {"log({})"}},
      {"Mish", {"mish({})"}},
      {"Neg", {"-{}", [](D x, D, D) { return -x; }}},
      {"Not", {"not {}", [](D x, D, D) { return truth(x == 0); }}},
      {"Round", {"round({})"}},
      {"Sigmoid", {"sigmoid({})"}},
      {"Sign", {"sign({})"}},
      {"Sin", {"sin({})"}},
      {"Sinh", {"sinh({})"}},
      {"Softplus", {"softplus({})"}},
      {"Softsign", {"softsign({})"}},
      {"Sqrt", {"sqrt({})", [](D x, D, D) { return std::sqrt(x); }}},
      {"Tan", {"tan({})"}},
      {"Tanh", {"tanh({})"}},
  };
  return formulas;
}

const std::map<std::string, Formula>& binary_formulas() {
  static const std::map<std::string, Formula> formulas{
      {"And", {"and", [](D a, D b, D) { return truth(a != 0 && b != 0); }}},
      {"Or", {"or", [](D a, D b, D) { return truth(a != 0 || b != 0); }}},
      {"Xor", {"!=", [](D a, D b, D) { return truth(a != b); }}},
      {"BitwiseAnd", {"bitwise(both, {}, {})"}},
      {"BitwiseOr", {"bitwise(either, {}, {})"}},
      {"BitwiseXor", {"bitwise(differ, {}, {})"}},
      {"Less", {"<", [](D a, D b, D) { return truth(a < b); }, DType::Bool, margin}},
      {"LessOrEqual", {"<=", [](D a, D b, D) { return truth(a <= b); }, DType::Bool, margin}},
      {"Greater", {">", [](D a, D b, D) { return truth(a > b); }, DType::Bool, margin}},
      {"GreaterOrEqual", {">=", [](D a, D b, D) { return truth(a >= b); }, DType::Bool, margin}},
  };
  return formulas;
}

/// Before opset 7, the second operand could line up with any `axis` of the first.
Terms pair(Call& c) {
  const Term a = c.input(0);
  Term b = c.input(1);
  if (c.opset < 7) {
    c.ignore("broadcast");
    const std::optional<int64_t> axis = c.attribute<int64_t>("axis");
    while (axis && a.axis(*axis) + b.rank() < a.rank()) b = unsqueeze(b, b.rank());
  }
  return {a, b};
}

template <Term (*Operator)(const Term&, const Term&)>
Terms arithmetic(Call& c) {
  const Terms operands = pair(c);
  // PyTorch adds indices up only to find the shape that they stretch to.
  if (c.is_only_measured()) return {{.script = &c.script, .shape = joint_shape(operands[0].shape, operands[1].shape)}};
  const bool removes = c.node.op == "Sub" || c.node.op == "Div";
  return {Operator(fixed_if_statistic(operands[0], operands[1], false),
                   fixed_if_statistic(operands[1], operands[0], removes))};
}

Term maximum(const Term& a, const Term& b) { return pointwise({"maximum({}, {})", larger, {}, margin}, {a, b}); }
Term minimum(const Term& a, const Term& b) { return pointwise({"minimum({}, {})", smaller, {}, margin}, {a, b}); }

template <Term (*Operator)(const Term&, const Term&)>
Terms variadic(Call& c) {
  const Terms operands = c.inputs();
  Term result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = Operator(result, operands[i]);
  return {result};
}

Terms mean(Call& c) { return {variadic<operator+ >(c)[0] / scalar(c.script, static_cast<D>(c.node.inputs.size()))}; }

Terms power(Call& c) {
  const Terms operands = pair(c);
  if (!operands[0].known() || !operands[1].known()) c.floats(0);
  return {pointwise({"**", [](D a, D b, D) { return std::pow(a, b); }, operands[0].dtype}, operands)};
}

Terms modulo(Call& c) {
  // Constants are held as doubles, which lose the last digits of these.
  const Term x = c.input(0);
  if (x.known() && x.dtype == DType::Int && std::ranges::any_of(*x.values, [](D v) { return std::abs(v) > 0x1p53; }))
    fail("its 64-bit integers are too large");
  if (c.flag("fmod")) return {pointwise({"remainder({}, {})", truncated_remainder, {}, truncated_remainder}, pair(c))};
  if (x.dtype == DType::Float) fail("floats need `fmod = 1`");
  return {pointwise({"%", [](D a, D b, D) { return a - std::floor(a / b) * b; }, {}, truncated_remainder}, pair(c))};
}

Terms activation(Call& c, const std::string& function, const std::string& options) {
  return {pointwise({fmt::format("{}({{}}{})", function, options)}, {c.floats(0)})};
}

std::string setting(Call& c, const std::string& name, D usual) { return ", " + c.script.number(c.real(name, usual)); }

Terms relu(Call& c) {
  const Term x = c.input(0);
  return x.dtype == DType::Float ? activation(c, "relu", "") : Terms{maximum(x, scalar(c.script, 0, x.dtype))};
}

Terms selu(Call& c) {
  constexpr float usual_alpha = 1.6732632423543772F;
  constexpr float usual_gamma = 1.0507009873554805F;
  const D alpha = c.real("alpha", c.opset < 6 ? 1.6732 : usual_alpha);
  const D gamma = c.real("gamma", c.opset < 6 ? 1.0507 : usual_gamma);
  if (alpha == usual_alpha && gamma == usual_gamma) return activation(c, "selu", "");
  return {scalar(c.script, gamma) * activation(c, "elu", ", " + c.script.number(alpha))[0]};
}

Terms prelu(Call& c) {
  const Term x = c.floats(0);
  Term slope = c.floats(1);
  slope.learned = slope.is_weight();
  // The first versions had a slope for each channel.
  const bool by_channel = c.opset < 7 && slope.rank() == 1;
  while (by_channel && slope.rank() + 1 < x.rank()) slope = unsqueeze(slope, 1);
  return {pointwise({"prelu({}, {})"}, {x, slope})};
}

Terms clip(Call& c) {
  const Term x = c.input(0);
  const auto bound = [&](const std::string& name, size_t index) {
    const std::optional<D> value = c.attribute<D>(name);
    return value ? scalar(c.script, *value) : c.optional(index);
  };
  const std::optional<Term> low = bound("min", 1);
  const std::optional<Term> high = bound("max", 2);
  if (low && high && x.known()) return {minimum(maximum(x, *low), *high)};
  if (low && high) return {pointwise({"clamp({}, {}, {})"}, {x, *low, *high})};
  if (low) return {pointwise({"clamp({}, {})", larger, {}, margin}, {x, *low})};
  return {high ? pointwise({"clamp({}, max = {})", smaller, {}, margin}, {x, *high}) : x};
}

Terms is_infinite(Call& c) {
  const bool positive = c.flag("detect_positive", true);
  const bool negative = c.flag("detect_negative", true);
  const Term x = positive && negative ? pointwise({"abs({})"}, {c.floats(0)}) : c.floats(0);
  const D sought = positive ? INFINITY : negative ? -INFINITY : NAN;
  return {equal(x, scalar(c.script, sought))};
}

/// These attributes are only for floats of 8 bits.
Terms converted(Call& c, DType dtype) {
  c.ignore("saturate");
  c.ignore("round_mode");
  return {cast(c.any(0), dtype)};
}

Terms convert(Call& c) {
  const auto element = static_cast<proto::Element>(c.required<int64_t>("to"));
  const DType dtype = dtype_of(element);
  if (narrow(element)) fail("arithmetic in {} is not supported", to_string(element));
  return converted(c, dtype);
}

Terms dropout(Call& c) {
  c.ignore("seed");
  const bool trains = c.opset < 7 ? !c.flag("is_test") : c.optional(2) && c.known(2).uniform() != 0;
  if (trains) fail("training mode is not supported; export the model for inference");
  const D ratio = c.optional(1) ? c.known(1).uniform().value_or(0) : c.real("ratio", 0.5);
  return activation(c, "dropout", ", " + c.script.number(ratio));
}

}  // namespace

Rules elementwise_rules() {
  Rules rules{
      {"Add", arithmetic<operator+ >},
      {"Sub", arithmetic<operator- >},
      {"Mul", arithmetic<operator*>},
      {"Div", arithmetic<operator/ >},
      {"Equal",
       [](Call& c) {
         const auto x = pair(c);
         return Terms{equal(x[0], x[1])};
       }},
      {"Sum", variadic<operator+ >},
      {"Max", variadic<maximum>},
      {"Min", variadic<minimum>},
      {"Mean", mean},
      {"Pow", power},
      {"Mod", modulo},
      {"Relu", relu},
      {"Selu", selu},
      {"PRelu", prelu},
      {"Clip", clip},
      {"IsInf", is_infinite},
      {"Cast", convert},
      {"Dropout", dropout},
      {"CastLike", [](Call& c) { return converted(c, c.input(1).dtype); }},
      {"IsNaN", [](Call& c) { return Terms{is_nan(c.input(0))}; }},
      {"Reciprocal", [](Call& c) { return Terms{scalar(c.script, 1) / c.floats(0)}; }},
      {"LeakyRelu", [](Call& c) { return activation(c, "leaky_relu", setting(c, "alpha", 0.01)); }},
      {"Elu", [](Call& c) { return activation(c, "elu", setting(c, "alpha", 1)); }},
      {"Celu", [](Call& c) { return activation(c, "celu", setting(c, "alpha", 1)); }},
      {"ThresholdedRelu", [](Call& c) { return activation(c, "threshold", setting(c, "alpha", 1)); }},
      {"HardSigmoid",
       [](Call& c) { return activation(c, "hard_sigmoid", setting(c, "alpha", 0.2) + setting(c, "beta", 0.5)); }},
      {"Gelu",
       [](Call& c) {
         return activation(c, "gelu", c.choice("approximate", {"none", "tanh"}) == "tanh" ? ", \"tanh\"" : "");
       }},
      {"Where", [](Call& c) { return Terms{where(c.input(0), c.input(1), c.input(2))}; }},
  };
  for (const auto& [name, formula] : unary_formulas()) {
    rules[name] = [](Call& c) { return Terms{pointwise(unary_formulas().at(c.node.op), {c.input(0)})}; };
  }
  for (const auto& [name, formula] : binary_formulas()) {
    rules[name] = [](Call& c) { return Terms{pointwise(binary_formulas().at(c.node.op), pair(c))}; };
  }
  return rules;
}

}  // namespace nnc::onnx
