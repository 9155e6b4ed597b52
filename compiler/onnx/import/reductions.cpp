// Operators that work along axes.
#include <algorithm>

#include "compiler/onnx/import/translate.h"

namespace nnc::onnx {
namespace {

/// Empty if the operator is to do nothing.
std::vector<int> reduced_axes(Call& c, const Term& x) {
  const std::vector<int> axes = x.axes(c.integers("axes", 1).value_or(Shape{}));
  return c.flag("noop_with_empty_axes") || !axes.empty() ? axes : x.axes_from(0);
}

/// Combines the slices along each axis in turn. That folds shape arithmetic, and the language has no product.
Term slice_by_slice(Term x, const std::vector<int>& axes, bool keep, const Formula& combine) {
  constexpr int64_t most_slices = 64;
  for (size_t i = axes.size(); i-- > 0;) {
    x = named(along(x, axes[i]));
    if (x.shape[axes[i]] > most_slices || x.shape[axes[i]] == 0)
      fail("only axes of 1 to {} are supported", most_slices);
    Term total = slice(x, axes[i], 0, 1);
    for (int64_t k = 1; k < x.shape[axes[i]]; ++k) total = pointwise(combine, {total, slice(x, axes[i], k, k + 1)});
    x = keep ? total : squeeze(total, axes[i]);
  }
  return x;
}

Terms multiplied(Call& c) {
  const Formula times{"*", [](double a, double b, double) { return a * b; }};
  return {slice_by_slice(c.input(0), reduced_axes(c, c.input(0)), c.flag("keepdims", true), times)};
}

Terms reduced(Call& c, const Term& x, const std::string& function, const std::string& options = "") {
  const std::vector<int> axes = reduced_axes(c, x);
  const bool keep = c.flag("keepdims", true);
  if (axes.empty()) return {squeeze(reduce(function, unsqueeze(x, x.rank()), {x.rank()}, true, options), x.rank())};
  Term result = reduce(function, x, axes, keep, options);
  if (x.dtype != DType::Bool) return {result};
  result.dtype = DType::Int;
  return {cast(result, DType::Bool)};
}

Terms arg_extreme(Call& c) {
  const Term x = c.input(0);
  const int axis = x.axis(c.integer("axis", 0));
  const bool last = c.flag("select_last_index");
  Term place =
      reduce(c.node.op == "ArgMax" ? "argmax" : "argmin", last ? flip(x, axis) : x, {axis}, c.flag("keepdims", true));
  place.dtype = DType::Int;
  return {last ? scalar(c.script, static_cast<double>(x.shape[axis] - 1), DType::Int) - place : place};
}

/// Before opset 13, these work on all axes from `axis` on.
Terms softmax(Call& c) {
  const Term given = c.floats(0);
  const int axis = given.axis(c.integer("axis", c.opset < 13 ? 1 : -1));
  Shape shape = given.shape;
  if (c.opset < 13) {
    shape.resize(axis);
    shape.push_back(product(given.shape, axis));
  }
  const Term x = along(reshape(given, shape), axis);
  const std::string place = x.local(axis) + 1 == x.local().size() ? "" : fmt::format(", {}", x.local(axis));
  const std::string text = fmt::format("{}({}{})", c.node.op == "Softmax" ? "softmax" : "log_softmax", code(x), place);
  return {reshape(computed(x, shape, text), given.shape)};
}

Terms cumulative_sum(Call& c) {
  if (c.integers(1).size() != 1) fail("it needs one axis");
  const int axis = c.input(0).axis(c.integers(1)[0]);
  const auto in_order = [&](const Term& t) { return c.flag("reverse") ? flip(t, axis) : t; };
  Term x = in_order(along(c.input(0), axis));
  if (c.flag("exclusive")) {
    Shape before(x.rank() - axis);
    before[0] = 1;
    x = slice(pad(x, before, Shape(before.size())), axis, 0, -1);
  }
  return {in_order(computed(x, x.shape, fmt::format("cumsum({}, {})", code(x), x.local(axis))))};
}

Terms einstein_sum(Call& c) {
  const Terms operands = c.inputs();
  std::string equation = c.required<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string written = equation.substr(0, arrow) + ",";
  if (std::ranges::count(written, ',') != operands.size()) fail("its equation does not suit its inputs");

  std::string spare;
  std::string once;
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (is_letter(letter) && std::ranges::count(equation, letter) == 0) spare += letter;
    if (is_letter(letter) && std::ranges::count(written, letter) == 1) once += letter;
  }
  // `...` becomes spare letters, lined up from the right.
  const auto spelled = [&](std::string letters, size_t dots) {
    if (const size_t at = letters.find("..."); at != std::string::npos && dots <= spare.size()) {
      letters.replace(at, 3, spare.substr(spare.size() - dots));
    }
    if (!std::ranges::all_of(letters, is_letter)) fail("`{}` is not an equation", printable(equation));
    return letters;
  };
  std::vector<std::string> letters;
  size_t most_dots = 0;
  size_t start = 0;
  for (const Term& operand : operands) {
    const std::string own = written.substr(start, written.find(',', start) - start);
    const size_t dots = operand.shape.size() - std::min(operand.shape.size(), spelled(own, 0).size());
    letters.push_back(spelled(own, dots));
    most_dots = std::max(most_dots, dots);
    start += own.size() + 1;
  }
  return {einsum(operands, letters,
                 spelled(arrow == std::string::npos ? "..." + once : equation.substr(arrow + 2), most_dots))};
}

Terms lp_normalization(Call& c) {
  const Term x = named(c.floats(0));
  const int64_t p = c.integer("p", 2);
  if (p != 1) c.only("p", 2);
  return {divided_unless_zero(x, reduce("norm", x, {x.axis(c.integer("axis", -1))}, true, p == 1 ? ", p = 1" : ""))};
}

}  // namespace

Rules reduction_rules() {
  return {
      {"ReduceSum", [](Call& c) { return reduced(c, c.input(0), "sum"); }},
      {"ReduceMax", [](Call& c) { return reduced(c, c.input(0), "max"); }},
      {"ReduceMin", [](Call& c) { return reduced(c, c.input(0), "min"); }},
      {"ReduceMean", [](Call& c) { return reduced(c, c.floats(0), "mean"); }},
      {"ReduceL1", [](Call& c) { return reduced(c, c.input(0), "norm", ", p = 1"); }},
      {"ReduceL2", [](Call& c) { return reduced(c, c.floats(0), "norm"); }},
      {"ReduceLogSumExp", [](Call& c) { return reduced(c, c.floats(0), "logsumexp"); }},
      {"ReduceSumSquare", [](Call& c) { return reduced(c, pointwise({"square({})"}, {c.input(0)}), "sum"); }},
      {"ReduceLogSum", [](Call& c) { return Terms{pointwise({"log({})"}, reduced(c, c.floats(0), "sum"))}; }},
      {"ReduceProd", multiplied},
      {"ArgMax", arg_extreme},
      {"ArgMin", arg_extreme},
      {"Softmax", softmax},
      {"LogSoftmax", softmax},
      {"CumSum", cumulative_sum},
      {"Einsum", einstein_sum},
      {"LpNormalization", lp_normalization},
  };
}

}  // namespace nnc::onnx
