// Terms rearranged.
#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "compiler/onnx/import/term.h"

namespace nnc::onnx {
namespace {

Shape strides_of(const Shape& shape) {
  Shape strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) strides.push_back(product(shape, axis + 1));
  return strides;
}

Term with_values(Term x, Shape shape, Numbers values) {
  x.shape = std::move(shape);
  x.values = std::move(values);
  return x;
}

/// The elements of a constant at `offset + index . strides`.
Term strided(const Term& x, const Shape& shape, const Shape& strides, int64_t offset = 0) {
  Numbers& made = x.script->views[{x.values, shape, strides, offset}];
  if (made) return with_values(x, shape, made);
  std::vector<double> values(x.script->reserve(product(shape)));
  Shape index(shape.size());
  for (double& value : values) {
    value = (*x.values)[offset];
    for (size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  made = share(std::move(values));
  return with_values(x, shape, made);
}

/// Elements of `x` in another arrangement.
Term view(const Term& x, Shape shape, std::string text) {
  Term result = computed(x, std::move(shape), std::move(text));
  result.fill = x.fill;
  result.narrow = x.narrow;
  return result;
}

std::string subscripted(const Term& x, int axis, const std::string& subscript) {
  std::string skipped;
  for (int i = 0; i < x.local(axis); ++i) skipped += ":, ";
  return fmt::format("{}[{}{}]", tight(code(x)), skipped, subscript);
}

Term gather_constant(const Term& x, const Term& indices, int axis, const Shape& shape) {
  const int64_t length = x.shape[axis];
  const int64_t run = product(x.shape, axis + 1);
  std::vector<double> values;
  values.reserve(x.script->reserve(product(shape)));
  for (int64_t block = 0; values.size() < product(shape); ++block) {
    for (const double index : *indices.values) {
      const auto first = x.values->begin() + (block * length + (static_cast<int64_t>(index) + length) % length) * run;
      values.insert(values.end(), first, first + run);
    }
  }
  Term result = with_values(x, shape, share(std::move(values)));
  result.derived |= std::set(indices.values->begin(), indices.values->end()).size() < indices.values->size();
  return result;
}

Term concat_constants(const Terms& parts, int axis, const Shape& shape) {
  std::vector<double> values;
  values.reserve(parts[0].script->reserve(product(shape)));
  for (int64_t block = 0; values.size() < product(shape); ++block) {
    for (const Term& part : parts) {
      const int64_t run = product(part.shape, axis);
      values.insert(values.end(), part.values->begin() + block * run, part.values->begin() + (block + 1) * run);
    }
  }
  Term result = inheriting(with_values(parts[0], shape, share(std::move(values))), parts);
  std::set<Numbers> weights;
  for (const Term& part : parts) result.derived |= !part.learned || !weights.insert(part.values).second;
  return result;
}

}  // namespace

Term reshape(Term x, const Shape& shape) {
  if (product(shape) != product(x.shape)) fail("cannot reshape {} to {}", to_string(x.shape), to_string(shape));
  const Shape old = std::exchange(x.shape, shape);
  if (x.batch < 0) return x;

  // The examples stay the same distance apart, and must all fall within one axis.
  const int64_t examples = x.script->batch;
  const int64_t distance = x.inner * product(old, x.batch + 1);
  for (x.batch = 0; x.batch < x.rank(); ++x.batch) {
    const int64_t stride = product(shape, x.batch + 1);
    x.inner = distance / stride;
    const bool holds = distance % stride == 0 && stride * shape[x.batch] % (distance * examples) == 0;
    if (holds && (examples > 1 || shape[x.batch] == 1)) return x;
  }
  if (examples > 1) refuse_mixing();
  x.batch = -1;
  x.inner = 1;
  return x;
}

Term unsqueeze(const Term& x, int axis) {
  Term result = x;
  result.shape.insert(result.shape.begin() + axis, 1);
  if (x.batch >= axis) ++result.batch;
  return result;
}

Term squeeze(const Term& x, int axis) {
  Term result = along(x, axis);
  if (x.shape[axis] != 1) fail("axis {} has the size {}, not 1", axis, x.shape[axis]);
  result.shape.erase(result.shape.begin() + axis);
  if (result.batch > axis) --result.batch;
  return result;
}

Term transpose(const Term& x, const std::vector<int>& order) {
  const Shape old_strides = strides_of(x.shape);
  Term result = x;
  Shape strides;
  Shape local_order;
  std::vector<int> long_axes;
  for (int i = 0; i < x.rank(); ++i) {
    const int axis = order[i];
    result.shape[i] = x.shape[axis];
    strides.push_back(old_strides[axis]);
    if (axis == x.batch) result.batch = i;
    if (axis == x.batch && x.drops_axis()) continue;
    local_order.push_back(x.local(axis));
    if (x.shape[axis] > 1) long_axes.push_back(axis);
  }
  if (std::ranges::is_sorted(long_axes)) return result;
  if (x.known()) return strided(x, result.shape, strides);

  Shape moved;
  for (int64_t i = 0; i < std::ssize(local_order); ++i) {
    if (local_order[i] != i) moved.push_back(i);
  }
  if (moved.size() > 2)
    return view(result, result.shape, fmt::format("permute({}, {})", code(x), to_string(local_order)));
  const std::string axes = moved[0] + 2 == local_order.size() ? "" : fmt::format(", {}, {}", moved[0], moved[1]);
  return view(result, result.shape, fmt::format("transpose({}{})", code(x), axes));
}

Term move_axis(const Term& x, int from, int to) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Term expand_constant(const Term& x, const Shape& shape) {
  if (x.shape == shape) return x;
  Shape strides(shape.size() - x.shape.size());
  for (int axis = 0; axis < x.rank(); ++axis) strides.push_back(x.shape[axis] == 1 ? 0 : product(x.shape, axis + 1));
  Term result = strided(x, shape, strides);
  result.derived = true;
  return result;
}

Term expand(const Term& x, const Shape& shape) {
  const Shape joint = joint_shape(x.shape, shape);
  Term source = x;
  while (source.rank() < joint.size()) source = unsqueeze(source, 0);
  if (source.shape == joint) return source;

  Term result = source;
  result.shape = joint;
  Shape from = source.shape;
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (source.shape[axis] == joint[axis]) continue;
    result = along(result, axis);
    if (!x.script->dynamic_batch || joint[axis] != x.script->batch) continue;
    if (result.batch >= 0) refuse_mixing();
    result.batch = axis;
    result.inner = 1;
    from[axis] = joint[axis];
  }
  if (x.known() && result.batch < 0) return expand_constant(x, joint);
  if (!x.learned) result.fill = x.uniform();
  if (result.fill) return view(result, joint, "");

  Term before = result;
  before.shape = from;
  const std::string text = code(source, before.local());
  return view(result, joint,
              from == joint ? text : fmt::format("broadcast({}, {})", text, x.script->sizes(result.local())));
}

Term slice(const Term& x, int axis, int64_t start, int64_t end, int64_t step) {
  if (step == 0) fail("a step of 0 is not allowed");
  step = std::clamp(step, -endless, endless);
  const int64_t length = x.shape[axis];
  const int64_t last = step > 0 ? length : length - 1;
  const int64_t first = std::max<int64_t>(std::min(start < 0 ? start + length : start, last), 0);
  const int64_t stop = std::clamp<int64_t>(end < 0 ? end + length : end, step > 0 ? 0 : -1, last);
  const int64_t span = length == 0 ? 0 : step > 0 ? stop - first : first - stop;
  Shape shape = x.shape;
  shape[axis] = span > 0 ? (span - 1) / std::abs(step) + 1 : 0;
  const bool to_end = end >= endless || end <= -endless;
  if (shape == x.shape && step > 0 && (to_end || end == length || x.script->open_sizes.empty())) return x;
  if (x.known()) {
    Shape strides = strides_of(x.shape);
    const int64_t offset = first * strides[axis];
    strides[axis] *= shape[axis] > 1 ? step : 1;
    return strided(x, shape, strides, offset);
  }
  if (shape[axis] > 1 && x.script->is_open(length)) x.script->cut_sizes.insert(static_cast<double>(shape[axis]));
  const Term source = along(x, axis);
  const bool from_start = step > 0 ? start == 0 || start <= -endless : start == -1 || start >= endless;
  const std::string range =
      fmt::format("{}:{}{}", from_start ? "" : x.script->size(step > 0 ? start : std::max(start, -length)),
                  to_end ? "" : x.script->size(end), step == 1 ? "" : fmt::format(":{}", step));
  return view(source, shape, subscripted(source, axis, range));
}

Term flip(const Term& x, int axis) { return slice(x, axis, -1, -endless, -1); }

Term concat(Terms parts, int axis) {
  Term whole = parts[0];
  whole.shape[axis] = 0;
  for (Term& part : parts) {
    Shape others = part.shape;
    if (part.rank() == whole.rank()) others[axis] = whole.shape[axis];
    if (others != whole.shape || part.dtype != whole.dtype) fail("its inputs do not match");
    whole.shape[axis] += part.shape[axis];
    part = along(part, axis);
  }
  if (std::ranges::all_of(parts, &Term::known)) return concat_constants(parts, axis, whole.shape);
  std::erase_if(parts, [&](const Term& part) { return part.shape[axis] == 0; });
  if (parts.size() == 1) return parts[0];

  const bool stacks = std::ranges::all_of(parts, [&](const Term& part) {
    return part.shape[axis] == 1 && !part.known() && part.held.size() < part.local().size();
  });
  std::vector<std::string> texts;
  for (Fitted& part : align(parts, whole)) {
    if (stacks) part.shape.erase(part.shape.begin() + whole.local(axis));
    texts.push_back(code(part.term, part.shape));
  }
  return computed(whole, whole.shape,
                  fmt::format("{}([{}]{})", stacks ? "stack" : "concat", joined(texts),
                              option("axis", std::to_string(whole.local(axis)), "0")));
}

Term gather(const Term& x, const Term& indices, int axis) {
  if (indices.dtype != DType::Int) fail("its indices are not integers");
  Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  const auto length = static_cast<double>(x.shape[axis]);
  if (indices.known() && std::ranges::any_of(*indices.values, [&](double i) { return i < -length || i >= length; })) {
    fail("an index is out of range");
  }
  if (x.known() && indices.known()) return gather_constant(x, indices, axis, shape);
  // The language indexes bools only by plain numbers.
  if (x.dtype == DType::Bool && (!indices.known() || indices.rank() > 0))
    return cast(gather(cast(x, DType::Int), indices, axis), DType::Bool);

  Term table = along(x, axis);
  if (indices.batch >= 0 && table.batch >= 0) table = along(table, table.batch);
  Term result = table;
  if (table.batch > axis) result.batch += indices.rank() - 1;
  if (indices.batch >= 0) {
    result.batch = axis + indices.batch;
    result.inner = indices.inner;
  }
  return view(result, shape, subscripted(table, axis, code(indices)));
}

Term row_of(const Term& x, int64_t place, int axis) {
  if (x.shape[x.axis(axis)] == 1 && place == 0) return squeeze(x, axis);
  return gather(x, scalar(*x.script, static_cast<double>(place), DType::Int), axis);
}

Term pad(Term x, const Shape& before, const Shape& after, double value) {
  const int skipped = x.rank() - static_cast<int>(before.size());
  Shape shape = x.shape;
  for (int axis = skipped; axis < x.rank(); ++axis) {
    const int64_t front = std::clamp(before[axis - skipped], -endless, endless);
    const int64_t back = std::clamp(after[axis - skipped], -endless, endless);
    if (front != 0 || back != 0) x = along(x, axis);
    shape[axis] += front + back;
  }
  Shape widths;
  for (int axis = x.rank() - 1; axis >= skipped; --axis) {
    if (axis != x.batch || !x.drops_axis())
      widths.insert(widths.end(), {before[axis - skipped], after[axis - skipped]});
  }
  while (!widths.empty() && widths.back() == 0 && widths[widths.size() - 2] == 0) widths.resize(widths.size() - 2);
  if (widths.empty()) return x;
  return computed(x, shape,
                  fmt::format("pad({}, {}{})", code(x), to_string(widths),
                              value == 0 ? "" : ", " + x.script->number(value, x.dtype)));
}

}  // namespace nnc::onnx
