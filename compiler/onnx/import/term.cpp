#include "compiler/onnx/import/term.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/onnx/import/weights.h"

namespace nnc::onnx {
namespace {

/// A longer list of numbers goes into the weights file.
constexpr size_t most_literal_floats = 8;
constexpr size_t most_literal_integers = 64;

/// Every integer up to this is a float.
constexpr double largest_stored_integer = 1 << 24;

std::string filled(const Term& x, double value, const Shape& shape) {
  const std::string number = x.script->number(value, x.dtype);
  if (shape.empty()) return number;
  const std::string sizes = x.script->sizes(shape);
  if (number == "0.0" || number == "1.0") return fmt::format("{}({})", value == 0 ? "zeros" : "ones", sizes);
  return fmt::format("broadcast({}, {})", number, sizes);
}

bool counts_up(const std::vector<double>& values) {
  double next = 0;
  return std::ranges::all_of(values, [&](double value) { return value == next++; });
}

/// Weights must be finite, so a mask's infinities are put back by a second tensor.
std::string fixed_floats(const Term& x, const Shape& shape) {
  std::vector<double> values = *x.values;
  const auto odd = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
  if (odd == values.end()) return x.script->tensor(x.source, {shape, x.values}, false, shape);
  const double special = *odd;
  std::vector<double> places;
  for (double& value : values) {
    places.push_back(value == special || (std::isnan(value) && std::isnan(special)) ? 1 : 0);
    if (places.back() != 0) value = 0;
  }
  const std::string mask = code(constant(*x.script, DType::Bool, shape, std::move(places)));
  const Term rest = constant(*x.script, DType::Float, shape, std::move(values));
  return fmt::format("where({}, {}, {})", mask, x.script->number(special),
                     code(rest, rest.uniform() ? Shape{} : shape));
}

std::string constant_code(const Term& x, const Shape& shape) {
  Script& script = *x.script;
  const std::vector<double>& values = *x.values;
  if (values.empty()) fail("empty tensors are not supported");
  if (x.learned) return parameter_code(x, shape);
  if (const auto value = x.uniform()) return filled(x, *value, shape);
  const Shape flat{std::ssize(values)};
  if (x.dtype == DType::Int && counts_up(values)) {
    return script.reshaped(fmt::format("iota({})", script.size(flat[0])), flat, shape);
  }
  if (values.size() <= (x.dtype == DType::Int ? most_literal_integers : most_literal_floats)) {
    std::vector<std::string> numbers;
    for (const double value : values) numbers.push_back(script.number(value, x.dtype));
    return script.reshaped("[" + joined(numbers) + "]", flat, shape);
  }
  if (x.dtype == DType::Float) return fixed_floats(x, shape);
  if (std::ranges::any_of(values, [](double value) { return std::abs(value) > largest_stored_integer; })) {
    fail("a table of integers beyond {} is not supported", largest_stored_integer);
  }
  return fmt::format("{}({})", to_string(x.dtype), script.tensor(x.source, {shape, x.values}, false, shape));
}

/// One example's share of a constant that repeats itself for each.
Term first_example(Term x, int axis, int64_t inner) {
  if (!x.known()) refuse_mixing();
  const int64_t examples = x.script->batch;
  const int64_t run = inner * product(x.shape, axis + 1);
  std::vector<double> kept;
  for (int64_t i = 0; i < std::ssize(*x.values); ++i) {
    const int64_t example = i / run % examples;
    if (example == 0) kept.push_back((*x.values)[i]);
    if (example > 0 && (*x.values)[i] != (*x.values)[i - example * run]) refuse_mixing();
  }
  x.shape[axis] /= examples;
  x.values = share(std::move(kept));
  if (x.origins.size() == 1) {
    x.origins[0].weight = {x.shape, x.values};
    x.derived = false;
  }
  return x;
}

}  // namespace

std::optional<double> Term::uniform() const {
  if (!known()) return fill;
  const auto is_first = [&](double value) { return value == values->front(); };
  if (values->empty() || !std::all_of(values->begin() + 1, values->end(), is_first)) return std::nullopt;
  return values->front();
}

Shape Term::local() const {
  Shape one = shape;
  if (batch >= 0) one[batch] /= script->batch;
  if (drops_axis()) one.erase(one.begin() + batch);
  return one;
}

int Term::axis(int64_t given) const {
  if (given < -rank() || given >= rank()) fail("a tensor of rank {} has no axis {}", rank(), given);
  return static_cast<int>(given < 0 ? given + rank() : given);
}

std::vector<int> Term::axes(const Shape& given) const {
  std::set<int> distinct;
  for (const int64_t each : given) distinct.insert(axis(each));
  if (distinct.size() != given.size()) fail("an axis is named twice");
  return {distinct.begin(), distinct.end()};
}

std::vector<int> Term::axes_from(int first) const {
  std::vector<int> rest;
  for (int each = first; each < rank(); ++each) rest.push_back(each);
  return rest;
}

int64_t product(const Shape& shape, size_t begin, size_t end) {
  if (std::ssize(shape) > most_axes) fail("a tensor has more than {} axes", most_axes);
  double count = 1;
  double bound = 1;  // an empty axis must not hide the size of the others
  for (size_t i = begin; i < std::min(end, shape.size()); ++i) {
    count *= static_cast<double>(shape[i]);
    bound *= std::max(static_cast<double>(shape[i]), 1.0);
    if (shape[i] < 0 || bound > 0x1p48) fail("a tensor has a negative size, or is too large");
  }
  return static_cast<int64_t>(count);
}

void refuse_mixing() {
  fail("it works across the axis that was taken for the batch; with `--no-batch`, whole tensors are one example");
}

Term constant(Script& script, DType dtype, Shape shape, std::vector<double> values) {
  if (product(shape) != std::ssize(values)) fail("{} values do not suit the shape {}", values.size(), to_string(shape));
  return {.script = &script, .dtype = dtype, .shape = std::move(shape), .values = share(std::move(values))};
}

Term scalar(Script& script, double value, DType dtype) { return constant(script, dtype, {}, {value}); }

Term count_to(Script& script, int64_t count) {
  std::vector<double> places(script.reserve(product({count})));
  std::iota(places.begin(), places.end(), 0);
  return constant(script, DType::Int, {count}, std::move(places));
}

bool is_finite(const Term& x) {
  return std::ranges::all_of(*x.values, [](double value) { return std::isfinite(value); });
}

Term inheriting(Term result, const Terms& operands) {
  const auto weight = std::ranges::find_if(operands, &Term::learned);
  result.learned = weight != operands.end() && result.dtype == DType::Float && is_finite(result);
  result.fixed = !result.learned && std::ranges::any_of(operands, &Term::fixed);
  result.origins.clear();
  // Weights are finite, so one that meets a mask of infinities is saved apart from it.
  for (const Term& operand : operands) {
    if (operand.learned && !result.learned && result.dtype == DType::Float) keep_whole(operand);
  }
  if (!result.learned) return result;
  result.source = weight->source;
  for (const Term& operand : operands) {
    result.derived |= operand.derived;
    for (const Initializer& origin : operand.origins) {
      if (operand.learned && std::ranges::count(result.origins, origin.name, &Initializer::name) == 0)
        result.origins.push_back(origin);
    }
  }
  return result;
}

Term computed(const Term& like, Shape shape, std::string text, std::optional<DType> dtype) {
  if (product(shape) == 0) fail("empty tensors are not supported");
  Term result{like.script, dtype.value_or(like.dtype), std::move(shape), like.batch, like.inner, std::move(text)};
  result.held = result.local();
  return result;
}

std::string code(const Term& x) { return code(x, x.local()); }

std::string code(const Term& x, const Shape& shape) {
  if (x.known()) return constant_code(x, shape);
  return x.fill ? filled(x, *x.fill, shape) : x.script->reshaped(x.text, x.held, shape);
}

Term named(Term x, std::string_view wanted) {
  if (x.known() || x.fill || x.parts) return x;
  x.text = code(x);
  x.held = x.local();
  if (!is_name(x.text)) x.text = x.script->let(x.text, wanted);
  return x;
}

Term along(Term x, int axis) {
  if (x.batch != axis) return x;
  if (x.script->batch > 1) refuse_mixing();
  x.batch = -1;
  return x;
}

std::optional<Term> single(Term x, int axis) {
  if (x.script->batch == 1 && x.shape[axis] == 1 && x.batch >= 0) x.batch = axis;
  if (x.batch < 0 ? x.shape[axis] == 1 : x.batch == axis && x.drops_axis()) return x;
  return std::nullopt;
}

std::vector<Fitted> align(Terms parts, Term& whole) {
  whole.batch = -1;
  bool agree = true;
  for (const Term& part : parts) {
    if (part.batch < 0) continue;
    const int axis = part.batch + whole.rank() - part.rank();
    agree &= whole.shape[axis] == part.shape[part.batch] &&
             (whole.batch < 0 || (whole.batch == axis && whole.inner == part.inner));
    whole.batch = axis;
    whole.inner = part.inner;
  }
  if (!agree && whole.script->batch > 1) refuse_mixing();
  if (!agree) whole.batch = -1;

  std::vector<Fitted> fitted;
  for (Term& part : parts) {
    if (!agree) part.batch = -1;
    const int axis = whole.batch - whole.rank() + part.rank();
    const bool meets_batch = part.batch < 0 && whole.batch >= 0 && axis >= 0;
    if (meets_batch && part.shape[axis] > 1) part = first_example(part, axis, whole.inner);
    Shape shape = part.local();
    if (meets_batch && whole.drops_axis()) shape.erase(shape.begin() + axis);
    fitted.push_back({std::move(part), std::move(shape)});
  }
  return fitted;
}

}  // namespace nnc::onnx
