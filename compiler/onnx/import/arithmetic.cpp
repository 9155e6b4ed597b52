// Terms computed from others.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "compiler/onnx/import/term.h"

namespace nnc::onnx {
namespace {

/// A constant with more elements than this is no list of sizes.
constexpr size_t longest_shape = 32;

/// As 32-bit integers wrap.
double wrapped(int64_t value) { return static_cast<int32_t>(value); }

/// Whether a comparison has the same result for every size that one of its operands may stand in for.
bool holds_for_all_sizes(Script& script, const Formula& formula, double a, double b) {
  const auto [low, high] = std::minmax(a, b);
  if (high >= endless) return true;
  if (low > 0 && (script.cut_sizes.contains(a) || script.cut_sizes.contains(b)))
    fail("it compares the size of a slice of a dynamic axis");
  if (!(low <= 1 && high > 1) || high != std::trunc(high)) return false;
  auto size = static_cast<int64_t>(high);
  const bool counts_examples = script.dynamic_batch && size % script.batch == 0;
  if (counts_examples) size /= script.batch;
  if (!counts_examples && !script.is_open(size)) return false;
  if (low < 1 || formula.dtype != DType::Bool || formula.fold(1, 1, 0) == formula.fold(a, b, 0)) return true;
  if (script.is_open(size)) script.assume_several(size);
  return size > 1;
}

Term fold(const Formula& formula, const Terms& operands, const Term& whole) {
  Script& script = *whole.script;
  Terms full;
  for (const Term& operand : operands) full.push_back(expand_constant(operand, whole.shape));
  std::vector<double> values(script.reserve(product(whole.shape)));
  const auto discard = [&](double lost, bool is_harmless = false) {
    if (values.size() <= longest_shape && std::isfinite(lost)) script.discarded.push_back({lost, is_harmless});
  };
  for (size_t i = 0; i < values.size(); ++i) {
    const auto at = [&](size_t k) { return k < full.size() ? (*full[k].values)[i] : 0; };
    double& value = values[i] = formula.fold(at(0), at(1), at(2));
    if (formula.discards != nullptr && values.size() <= longest_shape) {
      discard(formula.discards(at(0), at(1), at(2)),
              formula.discards == margin && holds_for_all_sizes(script, formula, at(0), at(1)));
    }
    if (whole.dtype == DType::Int && !std::isfinite(value)) fail("its result is not a number");
    if (whole.dtype == DType::Int) discard(std::modf(value, &value));
    if (whole.dtype == DType::Int && operands[0].wraps && std::abs(value) < 0x1p53)
      value = wrapped(std::llround(value));
    if (whole.dtype == DType::Float && !script.has_doubles) value = static_cast<float>(value);
  }
  Term result = inheriting(constant(script, whole.dtype, whole.shape, std::move(values)), operands);
  result.derived = true;
  return result;
}

/// Broadcasting supplies axes of size 1 in front.
Shape without_leading_ones(Shape shape) {
  while (!shape.empty() && shape[0] == 1) shape.erase(shape.begin());
  return shape;
}

/// The shortest expression that broadcasts as `part` does, to at most `rank` axes.
std::string stretchable(const Fitted& part, size_t rank) {
  const Term& x = part.term;
  if (const auto value = x.uniform(); value && !x.learned) return x.script->number(*value, x.dtype);
  const Shape least = without_leading_ones(part.shape);
  const bool suits = !x.known() && x.held.size() <= rank && without_leading_ones(x.held) == least;
  return code(x, suits ? x.held : least);
}

/// Whether `b` is a fixed `number` that would not stretch `a`.
bool is_neutral(const Term& b, double number, const Term& a) {
  return b.known() && !b.learned && b.uniform() == number && joint_shape(a.shape, b.shape) == a.shape;
}

bool has(const std::string& letters, char letter) { return letters.find(letter) != std::string::npos; }

}  // namespace

double margin(double a, double b, double) { return a - b; }

Shape joint_shape(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return joint_shape(b, a);
  Shape joint = a;
  for (size_t i = 0; i < b.size(); ++i) {
    int64_t& size = joint[a.size() - b.size() + i];
    if (size != b[i] && size != 1 && b[i] != 1) fail("the shapes {} and {} do not match", to_string(a), to_string(b));
    if (size == 1) size = b[i];
  }
  return joint;
}

Term pointwise(const Formula& formula, const Terms& operands) {
  Term whole{operands[0].script, formula.dtype.value_or(operands.back().dtype)};
  for (const Term& operand : operands) whole.shape = joint_shape(whole.shape, operand.shape);
  if (formula.fold != nullptr && std::ranges::all_of(operands, &Term::known)) return fold(formula, operands, whole);

  // The language stretches only some operands, so one must have the result's shape.
  const std::vector<Fitted> parts = align(operands, whole);
  const Shape shape = whole.local();
  const Fitted* anchor = &*std::ranges::max_element(
      parts, {}, [&](const Fitted& part) { return (part.shape == shape ? 2 : 0) + (part.term.known() ? 0 : 1); });
  std::array<std::string, 3> texts;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Fitted& part = parts[i];
    if (&part != anchor) {
      texts[i] = stretchable(part, shape.size());
    } else if (product(part.shape) == product(shape)) {
      texts[i] = code(part.term, shape);
    } else {
      texts[i] = fmt::format("broadcast({}, {})", code(part.term, part.shape), whole.script->sizes(shape));
    }
  }
  const std::string& pattern = formula.pattern;
  if (!has(pattern, '{')) return computed(whole, whole.shape, infix(texts[0], pattern, texts[1]));
  if (!pattern.ends_with(')')) texts[0] = tight(texts[0]);
  return computed(whole, whole.shape, fmt::format(fmt::runtime(pattern), texts[0], texts[1], texts[2]));
}

Term operator+(const Term& a, const Term& b) {
  if (is_neutral(b, 0, a)) return a;
  return pointwise({"+", [](double x, double y, double) { return x + y; }}, {a, b});
}

Term operator-(const Term& a, const Term& b) {
  return pointwise({"-", [](double x, double y, double) { return x - y; }}, {a, b});
}

Term operator*(const Term& a, const Term& b) {
  if (is_neutral(b, 1, a)) return a;
  // A double would lose the low bits, which are all that is kept.
  const auto low_bits = [](double x, double y, double) {
    return wrapped(static_cast<uint32_t>(std::llround(x)) * int64_t{static_cast<int32_t>(std::llround(y))});
  };
  if (a.wraps) return pointwise({"*", low_bits}, {a, b});
  return pointwise({"*", [](double x, double y, double) { return x * y; }}, {a, b});
}

Term operator/(const Term& a, const Term& b) {
  return pointwise({a.dtype == DType::Int ? "quotient({}, {})" : "/", [](double x, double y, double) { return x / y; }},
                   {a, b});
}

Term equal(const Term& a, const Term& b) {
  return pointwise({"==", [](double x, double y, double) { return x == y ? 1.0 : 0; }, DType::Bool, margin}, {a, b});
}

/// It must fold, since the language compares two lists as wholes.
Term is_nan(const Term& x) {
  return pointwise({"isnan({})", [](double v, double, double) { return std::isnan(v) ? 1.0 : 0; }, DType::Bool}, {x});
}

Term where(const Term& test, const Term& a, const Term& b) {
  return pointwise({"where({}, {}, {})", [](double t, double x, double y) { return t != 0 ? x : y; }}, {test, a, b});
}

Term divided_unless_zero(const Term& x, const Term& divisor) { return x / pointwise({"one_if_zero({})"}, {divisor}); }

Term cast(const Term& x, DType dtype) {
  if (x.narrow == proto::Element::String) fail("arithmetic on strings is not supported");
  Term result = x;
  result.narrow.reset();
  if (x.dtype == dtype) return result;
  // In a shape, a wrong size fails to compile. As a number, it would go unnoticed.
  if (x.dtype == DType::Int && x.known() && x.values->size() == 1 && x.script->cut_sizes.contains(x.values->front()))
    fail("it computes with the size of a slice of a dynamic axis");
  if (dtype == DType::Bool)
    return pointwise({"bool({})", [](double v, double, double) { return v != 0 ? 1.0 : 0; }, dtype, margin}, {x});
  return pointwise({to_string(dtype) + "({})", [](double v, double, double) { return v; }, dtype}, {x});
}

Term reduce(const std::string& function, Term x, const std::vector<int>& axes, bool keep, const std::string& options) {
  for (const int axis : axes) x = along(x, axis);
  Shape shape = x.shape;
  Shape places;
  for (const int axis : axes) {
    shape[axis] = 1;
    places.push_back(x.local(axis));
  }
  const std::string where = places.size() == 1 ? std::to_string(places[0]) : to_string(places);
  Term result = computed(
      x, shape, fmt::format("{}({}, {}{}{})", function, code(x), where, options, keep ? ", keepdims = true" : ""));
  if (keep) return result;
  for (size_t i = axes.size(); i-- > 0;) result = squeeze(result, axes[i]);
  result.held = result.local();
  return result;
}

Term einsum(Terms operands, std::vector<std::string> letters, std::string result) {
  std::map<char, int64_t> sizes;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (letters[i].size() != operands[i].rank()) fail("its equation does not suit its inputs");
    for (int axis = 0; axis < operands[i].rank(); ++axis) {
      int64_t& size = sizes.try_emplace(letters[i][axis], 1).first->second;
      size = joint_shape({size}, {operands[i].shape[axis]})[0];
    }
  }
  Term whole{operands[0].script};
  for (const char letter : result) whole.shape.push_back(sizes[letter]);
  for (size_t i = 0; i < operands.size(); ++i) {
    Term& x = operands[i];
    if (x.dtype != DType::Float) fail("products of integers are not supported");
    if (whole.script->batch == 1 && whole.batch >= 0) x.batch = -1;
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
      if (x.shape[axis] == sizes[letters[i][axis]]) continue;
      x = squeeze(x, axis);
      letters[i].erase(axis, 1);
    }
    if (x.batch < 0) continue;
    const char letter = letters[i][x.batch];
    const bool differs = whole.batch >= 0 && (result[whole.batch] != letter || whole.inner != x.inner);
    if (!has(result, letter) || differs || std::ranges::count(letters[i], letter) > 1) x = along(x, x.batch);
    if (x.batch < 0) continue;
    whole.batch = static_cast<int>(result.find(letter));
    whole.inner = x.inner;
  }
  std::string equation;
  std::vector<std::string> texts;
  for (size_t i = 0; i < operands.size(); ++i) {
    Term& x = operands[i];
    const size_t axis = whole.batch < 0 ? std::string::npos : letters[i].find(result[whole.batch]);
    if (axis != std::string::npos && x.batch < 0) {
      if (whole.script->batch > 1) refuse_mixing();
      x.batch = static_cast<int>(axis);
    }
    if (x.drops_axis()) letters[i].erase(axis, 1);
    equation += (i > 0 ? "," : "") + letters[i];
    texts.push_back(code(x));
  }
  if (whole.drops_axis()) result.erase(whole.batch, 1);
  return computed(whole, whole.shape, fmt::format("einsum(\"{}->{}\", {})", equation, result, joined(texts)));
}

Term matmul(const Term& a, const Term& b) {
  if (a.rank() == 0 || b.rank() == 0 || a.shape.back() != b.shape[std::max(b.rank() - 2, 0)]) {
    fail("cannot multiply {} by {}", to_string(a.shape), to_string(b.shape));
  }
  const auto stack_of = [](const Term& x) { return Shape(x.shape.begin(), x.shape.end() - std::min(x.rank(), 2)); };
  Term whole{a.script, DType::Float, joint_shape(stack_of(a), stack_of(b))};
  const auto is_stack = [](const Term& x) {
    return x.dtype == DType::Float && x.rank() >= 2 && x.batch < x.rank() - 2;
  };
  if (!is_stack(a) || !is_stack(b)) {
    const auto lead = [](size_t count) {
      const std::string letters = "abcdefgh";
      if (count > letters.size()) fail("it has too many axes");
      return letters.substr(letters.size() - count);
    };
    const std::string i = a.rank() > 1 ? "i" : "";
    const std::string j = b.rank() > 1 ? "j" : "";
    return einsum({a, b}, {lead(stack_of(a).size()) + i + "k", lead(stack_of(b).size()) + "k" + j},
                  lead(whole.rank()) + i + j);
  }
  whole.shape.insert(whole.shape.end(), {a.shape[a.rank() - 2], b.shape.back()});
  const std::vector<Fitted> parts = align({a, b}, whole);
  return computed(whole, whole.shape,
                  infix(code(parts[0].term, parts[0].shape), "@", code(parts[1].term, parts[1].shape)));
}

}  // namespace nnc::onnx
