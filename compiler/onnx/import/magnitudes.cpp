#include "compiler/onnx/import/magnitudes.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>

namespace nnc::onnx {
namespace {

using proto::Element;
using Operands = std::vector<std::optional<Term>>;

constexpr double largest_state = INT32_MAX / 2;

/// For an integer made from a float of unknown size. Floats hold every integer only up to this.
constexpr double largest_whole_float = 0x1p24;

/// How many times its stand-in an open size may be.
constexpr double room_of_open_size = 512;

Magnitude magnitude(const Term& x) {
  if (x.dtype == DType::Bool) return at_most(1);
  if (x.fill) return at_most(std::abs(*x.fill));
  if (!x.known()) return x.magnitude ? *x.magnitude : at_most(INFINITY);
  double most = 0;
  for (const double value : *x.values) most = std::max(most, std::abs(value));
  return at_most(most);
}

Magnitude over(const Operands& operands, const Combine& combine) {
  std::optional<Magnitude> all;
  for (const std::optional<Term>& x : operands) {
    if (x) all = all ? combined(*all, magnitude(*x), combine) : magnitude(*x);
  }
  return all.value_or(at_most(0));
}

double larger(double a, double b) { return std::max(a, b); }
double smaller(double a, double b) { return std::min(a, b); }

Magnitude times(const Magnitude& m, double factor) { return combined(m, at_most(factor), std::multiplies()); }

double real_count(const Script& script, int64_t count) {
  return static_cast<double>(count) * (script.is_open(count) ? room_of_open_size : 1);
}

double elements(const Term& x) { return real_count(*x.script, product(x.local())); }

/// How many elements of `x` make up one of `y`.
double merged(const Term& x, const Term& y) {
  return real_count(*x.script, product(x.shape) / std::max<int64_t>(product(y.shape), 1));
}

Magnitude quotient(const Operands& x, const Term& y) {
  if (y.dtype == DType::Int) return magnitude(*x[0]);
  if (!x[1]->known()) return at_most(INFINITY);
  double least = INFINITY;
  for (const double value : *x[1]->values) least = std::min(least, std::abs(value));
  return times(magnitude(*x[0]), 1 / least);
}

Magnitude clipped(const Operands& x, const Term&) {
  return x.size() == 3 && x[1] && x[2] ? over({x[1], x[2]}, larger) : over(x, larger);
}

struct Growth {
  Magnitude (*of)(const Operands& x, const Term& y);
  bool may_wrap = false;
};

const std::map<std::string, Growth>& growths() {
  static const auto all = [] {
    std::map<std::string, Growth> table;
    const auto add = [&](std::initializer_list<const char*> operators, Growth growth) {
      for (const char* name : operators) table[name] = growth;
    };
    using X = const Operands&;
    using Y = const Term&;
    const auto same = [](X x, Y) { return magnitude(*x[0]); };
    add({"Identity",       "Reshape",
         "Flatten",        "Squeeze",
         "Unsqueeze",      "Transpose",
         "Tile",           "Expand",
         "Slice",          "Split",
         "Gather",         "GatherND",
         "GatherElements", "DepthToSpace",
         "SpaceToDepth",   "Trilu",
         "Relu",           "ReduceMax",
         "ReduceMin",      "ReduceMean",
         "TopK",           "ai.onnx.ml.ArrayFeatureExtractor"},
        {same});
    add({"Cast", "CastLike", "Neg", "Abs"}, {same, true});
    add({"Where", "Max", "Min", "Concat", "Pad", "OneHot", "Scatter", "ScatterElements", "ScatterND"},
        {[](X x, Y) { return over(x, larger); }});
    add({"Add", "Sub", "Sum", "Mean"}, {[](X x, Y) { return over(x, std::plus()); }, true});
    add({"BitwiseAnd", "BitwiseOr", "BitwiseXor"}, {[](X x, Y) { return times(over(x, larger), 2); }});
    add({"Mul"}, {[](X x, Y) { return over(x, std::multiplies()); }, true});
    add({"Div"}, {quotient});
    add({"Mod"}, {[](X x, Y) { return magnitude(*x[1]); }});
    add({"Clip"}, {clipped});
    add({"Floor", "Ceil", "Round"}, {[](X x, Y) { return combined(magnitude(*x[0]), at_most(1), std::plus()); }});
    add({"Sign", "Sigmoid", "Softmax", "Tanh", "Sin", "Cos"}, {[](X, Y) { return at_most(1); }});
    add({"ArgMax", "ArgMin"}, {[](X x, Y y) { return at_most(merged(*x[0], y)); }});
    add({"CumSum"}, {[](X x, Y) { return times(magnitude(*x[0]), elements(*x[0])); }, true});
    add({"ReduceSum", "ReduceL1"}, {[](X x, Y y) { return times(magnitude(*x[0]), merged(*x[0], y)); }, true});
    add({"ReduceSumSquare"},
        {[](X x, Y y) { return times(over({x[0], x[0]}, std::multiplies()), merged(*x[0], y)); }, true});
    add({"ReduceProd"}, {[](X x, Y y) {
                           return combined(magnitude(*x[0]), at_most(merged(*x[0], y)),
                                           [](double m, double n) { return std::min(std::pow(m, n), DBL_MAX); });
                         },
                         true});
    return table;
  }();
  return all;
}

Term with(Term x, Magnitude m) {
  if (x.dtype == DType::Int && !std::isfinite(m.for_smallest)) m = at_most(largest_whole_float);
  x.magnitude = x.dtype == DType::Int && x.wraps ? combined(m, at_most(INT32_MAX), smaller) : m;
  return x;
}

/// Whether a node's integers have 32 bits in ONNX too.
bool wraps(const proto::Node& node, const Operands& operands, size_t output) {
  if (node.op == "Cast") return std::get<int64_t>(node.attributes.at("to")) == static_cast<int64_t>(Element::Int32);
  if (node.op == "CastLike") return operands[1]->wraps;
  if (node.op == "ArgMax" || node.op == "ArgMin" || (node.op == "TopK" && output == 1)) return false;
  const std::optional<Term>& typed = operands[node.op == "Where" ? 1 : node.op == "OneHot" ? 2 : 0];
  return typed->wraps;
}

}  // namespace

Term bounded_input(Term x, const std::string& name, Element element) {
  static const std::map<Element, double> ranges{{Element::Int8, 128},        {Element::UInt8, UINT8_MAX},
                                                {Element::Int16, 32768},     {Element::UInt16, UINT16_MAX},
                                                {Element::Int32, INT32_MAX}, {Element::Int64, 0x1p31}};
  const double range = ranges.contains(element) ? ranges.at(element) : x.dtype == DType::Int ? INT32_MAX : FLT_MAX;
  x.wraps = element == Element::Int32;
  const bool is_mask = name.find("mask") != std::string::npos || name.find("Mask") != std::string::npos;
  return with(x, x.script->bounds.input(name, range, is_mask));
}

Term bounded_by(Term x, const Terms& sources) {
  x.wraps = sources[0].wraps;
  return with(std::move(x), over({sources.begin(), sources.end()}, larger));
}

bool may_overflow(const proto::Node& node, const Operands& operands, const Term& y) {
  static const std::set<std::string> exact_modulo{"Add", "Sub", "Mul", "ReduceSum", "CumSum"};
  return exact_modulo.contains(node.op) && y.dtype == DType::Int && !y.known() && !y.fill &&
         !wraps(node, operands, 0) && growths().at(node.op).of(operands, y).for_any > INT32_MAX;
}

void bound_results(const proto::Node& node, const Operands& operands, Terms& results) {
  const auto growth = growths().find(node.op);
  for (size_t i = 0; i < results.size(); ++i) {
    Term& y = results[i];
    if (growth != growths().end()) y.wraps = y.dtype == DType::Int && wraps(node, operands, i);
    if (y.known() || y.fill) continue;
    const bool is_place = node.op == "TopK" && i == 1;
    y = with(y, is_place                    ? at_most(elements(*operands[0]))
                : growth == growths().end() ? at_most(INFINITY)
                                            : growth->second.of(operands, y));
    const bool converts_integers = node.op.starts_with("Cast") && operands[0]->dtype != DType::Float;
    if (y.dtype == DType::Int && growth != growths().end() && growth->second.may_wrap && !converts_integers)
      Bounds::require_fit(*y.magnitude);
  }
}

Term bounded_state(Term state, const Term& first) {
  state.wraps = first.wraps;
  return with(state, at_most(state.dtype != DType::Int ? INFINITY : state.wraps ? INT32_MAX : largest_state));
}

void bound_growth(const Term& first, const Term& next, int64_t passes) {
  if (first.dtype != DType::Int || first.wraps) return;
  // A pass adds no more to a smaller state than to the largest.
  const auto last = [count = real_count(*first.script, passes)](double start, double after) {
    return start + count * std::max(after - largest_state, 0.0);
  };
  Bounds::require_fit(times(combined(magnitude(first), magnitude(next), last), INT32_MAX / largest_state));
}

}  // namespace nnc::onnx
