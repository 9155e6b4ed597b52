// Operators that make constants, read shapes or rearrange elements.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/onnx/import/translate.h"
#include "compiler/onnx/import/weights.h"

namespace nnc::onnx {
namespace {

Term integers(Script& script, const Shape& list) {
  return constant(script, DType::Int, {std::ssize(list)}, {list.begin(), list.end()});
}

Terms literal(Call& c) {
  if (const auto value = c.attribute<double>("value_float")) return {scalar(c.script, *value)};
  if (const auto value = c.attribute<int64_t>("value_int"))
    return {scalar(c.script, static_cast<double>(*value), DType::Int)};
  if (const auto list = c.attribute<Shape>("value_ints")) return {integers(c.script, *list)};
  if (const auto list = c.attribute<std::vector<double>>("value_floats")) {
    return {constant(c.script, DType::Float, {std::ssize(*list)}, *list)};
  }
  Term x = to_term(c.script, c.required<proto::Array>("value"));
  x.fixed = c.script.declares_weights || is_mask(x);
  if (c.script.declares_weights) x.source = c.node.outputs[0];
  return {x};
}

/// PyTorch stores equal weights once, and copies them. The copy is a weight of its own.
Terms identity(Call& c) {
  Term x = c.any(0);
  if (!x.is_weight() || x.origins[0].weight.values != x.values || c.script.declares_weights) return {x};
  c.script.reserve(product(x.shape));
  x.values = share(*x.values);
  return {stored(x, c.node.outputs[0])};
}

Terms constant_of_shape(Call& c) {
  const auto value = c.attribute<proto::Array>("value");
  return {expand(value ? reshape(to_term(c.script, *value), {}) : scalar(c.script, 0), c.integers(0))};
}

Terms shape_of(Call& c) {
  return {slice(integers(c.script, c.any(0).shape), 0, c.integer("start", 0), c.integer("end", INT32_MAX))};
}

Terms range(Call& c) {
  const auto number = [&](size_t index) { return reshape(c.known(index), {}).values->front(); };
  const double count = std::ceil((number(1) - number(0)) / number(2));
  if (!(count < INT32_MAX)) fail("the range is endless");
  const Term places = cast(count_to(c.script, static_cast<int64_t>(std::max(count, 0.0))), c.input(0).dtype);
  return {places * scalar(c.script, number(2), places.dtype) + scalar(c.script, number(0), places.dtype)};
}

Terms reshaped(Call& c) {
  const Term x = c.any(0);
  Shape shape = c.integers("shape", 1).value_or(Shape{});
  const bool copies = !c.flag("allowzero");
  for (size_t i = 0; i < std::min(shape.size(), x.shape.size()); ++i) {
    if (shape[i] == 0 && copies) shape[i] = x.shape[i];
  }
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    *free = product(x.shape) / std::max<int64_t>(product(shape), 1);
  }
  if (product(shape) != product(x.shape) && x.batch >= 0) refuse_mixing();
  return {reshape(x, shape)};
}

Terms flatten(Call& c) {
  const Term x = c.any(0);
  const int64_t given = c.integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : x.axis(given);
  return {reshape(x, {product(x.shape, 0, axis), product(x.shape, axis)})};
}

Terms squeezed(Call& c) {
  Term x = c.any(0);
  const Shape given = c.integers("axes", 1).value_or(Shape{});
  const std::vector<int> axes = x.axes(given);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (given.empty() ? x.shape[axis] == 1 : std::ranges::count(axes, axis) > 0) x = squeeze(x, axis);
  }
  return {x};
}

Terms unsqueezed(Call& c) {
  Term x = c.any(0);
  const Shape given = c.integers("axes", 1).value_or(Shape{});
  for (const int axis : Term{.shape = Shape(x.rank() + given.size())}.axes(given)) x = unsqueeze(x, axis);
  return {x};
}

Terms transposed(Call& c) {
  const Term x = c.any(0);
  std::vector<int> order(x.rank());
  std::iota(order.rbegin(), order.rend(), 0);
  if (const auto given = c.attribute<Shape>("perm")) {
    if (!std::ranges::is_permutation(*given, order)) fail("`perm` does not name each axis once");
    order.assign(given->begin(), given->end());
  }
  return {transpose(x, order)};
}

Terms tile(Call& c) {
  Term x = c.any(0);
  const Shape repeats = c.integers(1);
  if (repeats.size() != x.rank()) fail("it needs a number of repeats for each axis");
  for (int axis = 0; axis < x.rank(); ++axis) {
    Shape copies = unsqueeze(x, axis).shape;
    copies[axis] = repeats[axis];
    Shape shape = x.shape;
    shape[axis] = product(copies, axis, axis + 2);
    if (repeats[axis] != 1) x = reshape(expand(unsqueeze(x, axis), copies), shape);
  }
  return {x};
}

Terms sliced(Call& c) {
  Term x = c.any(0);
  const Shape starts = c.integers("starts", 1).value_or(Shape{});
  const Shape ends = c.integers("ends", 2).value_or(Shape{});
  const std::optional<Shape> axes = c.integers("axes", 3);
  const Shape steps = c.integers("steps", 4).value_or(Shape(starts.size(), 1));
  if (ends.size() != starts.size() || steps.size() != starts.size() || (axes && axes->size() != starts.size())) {
    fail("its starts, ends, axes and steps differ in number");
  }
  for (int i = 0; i < starts.size(); ++i) x = slice(x, x.axis(axes ? (*axes)[i] : i), starts[i], ends[i], steps[i]);
  return {x};
}

Terms split(Call& c) {
  const Term x = named(c.any(0));
  const int axis = x.axis(c.integer("axis", 0));
  const auto count = std::ssize(c.node.outputs);
  c.only("num_outputs", count);
  const Shape sizes = c.integers("split", 1).value_or(Shape(count, (x.shape[axis] + count - 1) / count));
  if (std::ssize(sizes) != count) fail("it has {} sizes for {} outputs", sizes.size(), count);
  Terms parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    const int64_t end = start + std::clamp<int64_t>(size, 0, x.shape[axis] - start);
    parts.push_back(slice(x, axis, start, end));
    start = end;
  }
  return parts;
}

Terms gathered(Call& c) {
  const Term x = c.any(0);
  const Term indices = c.input(1);
  const int axis = x.axis(c.integer("axis", 0));
  if (!x.learned || x.narrow || x.rank() != 2 || axis != 0 || indices.known()) return {look_up(x, indices, axis)};
  const std::string layer = c.layer("embed", fmt::format("Embedding({}, {})", x.shape[0], x.shape[1]), {{"weight", x}});
  Shape shape = indices.shape;
  shape.push_back(x.shape[1]);
  return {computed(indices, shape, fmt::format("{}({})", layer, code(indices)), DType::Float)};
}

/// Coordinates are kept apart, since one of them may number the examples, which no tensor of the language can.
Terms concatenated(Call& c) {
  Terms parts = c.inputs();
  const int axis = parts[0].axis(c.integer("axis", 1));
  if (axis + 1 < parts[0].rank() || !c.gives_coordinates()) return {concat(parts, axis)};
  Term whole{.script = &c.script, .dtype = parts[0].dtype, .shape = parts[0].shape};
  whole.shape.back() = 0;
  for (const Term& part : parts) {
    if (part.rank() != whole.rank() || !std::equal(part.shape.begin(), part.shape.end() - 1, whole.shape.begin()))
      fail("its inputs do not match");
    whole.shape.back() += part.shape.back();
  }
  whole.parts = std::make_shared<const Terms>(std::move(parts));
  return {whole};
}

/// The place that `mode` copies to `place`, which may lie outside an axis of `length`.
int64_t copied_place(const std::string& mode, int64_t place, int64_t length) {
  if (mode == "edge" || length == 1) return std::clamp<int64_t>(place, 0, length - 1);
  const int64_t period = mode == "wrap" ? length : 2 * (length - 1);
  const int64_t phase = (place % period + period) % period;
  return phase < length ? phase : period - phase;
}

Terms padded(Call& c) {
  Term x = c.input(0);
  const std::string mode = c.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Shape widths = c.integers(c.opset < 2 ? "paddings" : "pads", 1).value_or(Shape{});
  const double value = c.optional(2) ? c.known(2).uniform().value_or(0) : c.real("value", 0);
  const std::optional<Shape> axes = c.integers("axes", 3);
  const size_t count = axes ? axes->size() : x.rank();
  if (widths.size() != 2 * count) fail("it needs two widths for each axis");
  Shape before(x.rank());
  Shape after(x.rank());
  for (int i = 0; i < count; ++i) {
    const int axis = x.axis(axes ? (*axes)[i] : i);
    before[axis] = widths[i];
    after[axis] = widths[count + i];
  }
  if (mode == "constant") return {pad(x, before, after, value)};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    if (before[axis] < 0 || after[axis] < 0 || x.shape[axis] == 0) fail("cropping is supported only in constant mode");
    if (mode == "reflect" && std::max(before[axis], after[axis]) >= x.shape[axis])
      fail("it reflects more than an axis has");
    Shape places(c.script.reserve(product({before[axis]}) + x.shape[axis] + product({after[axis]})));
    for (int64_t i = 0; i < std::ssize(places); ++i) places[i] = copied_place(mode, i - before[axis], x.shape[axis]);
    x = gather(x, integers(c.script, places), axis);
  }
  return {x};
}

Terms blocks(Call& c) {
  const Term x = c.any(0);
  const int64_t b = c.required<int64_t>("blocksize");
  if (x.rank() != 4 || product({b, b}) == 0) fail("it needs images, and a positive `blocksize`");
  const auto [n, channels, h, w] = std::tuple(x.shape[0], x.shape[1], x.shape[2], x.shape[3]);
  if (c.node.op == "SpaceToDepth") {
    return {reshape(transpose(reshape(x, {n, channels, h / b, b, w / b, b}), {0, 3, 5, 1, 2, 4}),
                    {n, channels * b * b, h / b, w / b})};
  }
  const int64_t fewer = channels / (b * b);
  const Term moved = c.choice("mode", {"DCR", "CRD"}) == "DCR"
                         ? transpose(reshape(x, {n, b, b, fewer, h, w}), {0, 3, 4, 1, 5, 2})
                         : transpose(reshape(x, {n, fewer, b, b, h, w}), {0, 1, 4, 2, 5, 3});
  return {reshape(moved, {n, fewer, h * b, w * b})};
}

Terms triangle(Call& c) {
  const Term x = c.input(0);
  const Term diagonal = c.optional(1).value_or(scalar(c.script, 0, DType::Int));
  const auto places = [&](int64_t axis) {
    const int64_t size = x.shape[x.axis(axis)];
    return computed({&c.script, DType::Int}, {size}, fmt::format("iota({})", c.script.size(size)));
  };
  const Term kept = pointwise({c.flag("upper", true) ? ">=" : "<=", nullptr, DType::Bool},
                              {places(-1) - unsqueeze(places(-2), 1), diagonal});
  return {where(kept, x, scalar(c.script, 0, x.dtype))};
}

Terms one_hot(Call& c) {
  const Term indices = named(cast(c.input(0), DType::Int));
  const Term depth = reshape(cast(c.known(1), DType::Int), {});
  Term values = reshape(c.input(2), {2});
  values.learned = false;
  const Term places = count_to(c.script, static_cast<int64_t>(std::min(depth.values->front(), 0x1p40)));
  const Term column = unsqueeze(indices, indices.rank());
  Term hit = equal(column, places);
  // Negative indices count from the end only since opset 11.
  if (c.opset >= 11) hit = pointwise({"or"}, {hit, equal(column + depth, places)});
  const auto value = [&](double index) { return gather(values, scalar(c.script, index, DType::Int), 0); };
  return {move_axis(where(hit, value(1), value(0)), indices.rank(), hit.axis(c.integer("axis", -1)))};
}

}  // namespace

Rules shape_rules() {
  return {
      {"Constant", literal},
      {"ConstantOfShape", constant_of_shape},
      {"Shape", shape_of},
      {"Range", range},
      {"Reshape", reshaped},
      {"Flatten", flatten},
      {"Squeeze", squeezed},
      {"Unsqueeze", unsqueezed},
      {"Transpose", transposed},
      {"Tile", tile},
      {"Slice", sliced},
      {"Split", split},
      {"Gather", gathered},
      {"Concat", concatenated},
      {"Pad", padded},
      {"DepthToSpace", blocks},
      {"SpaceToDepth", blocks},
      {"Trilu", triangle},
      {"OneHot", one_hot},
      {"Identity", identity},
      {"Size",
       [](Call& c) { return Terms{scalar(c.script, static_cast<double>(product(c.any(0).shape)), DType::Int)}; }},
      {"Expand", [](Call& c) { return Terms{expand(c.any(0), c.integers(1))}; }},
  };
}

}  // namespace nnc::onnx
