// Functions that rearrange a tensor's elements.
#include "compiler/frontend/builtins/builtins.h"

namespace nnc::frontend {
namespace {

/// The same elements in another arrangement.
Array viewed(Array array, Value view) {
  array.value = view;
  return array;
}

int axis_of(const Object& axis, Value x) { return to_axis(to_integer(axis, "an axis"), x.rank()); }

Object iota(Context& context, const Arguments& a) { return context.builder.add(op::Iota{to_size(a[0], "the length")}); }

Object reshaped(Context& context, const Arguments& a) {
  const Array x = to_array(context, a[0]);
  const int64_t count = element_count(x.value.shape());
  Shape shape = to_integers(a[1], "a size");
  const auto free = std::ranges::find(shape, -1);
  if (std::ranges::count(shape, -1) > 1) fail("only one size can be -1, but the shape is {}", describe(a[1]));
  if (free != shape.end()) *free = 1;
  check_shape(shape);
  if (free != shape.end()) *free = count / element_count(shape);
  if (element_count(shape) != count) {
    fail("cannot reshape {} from {} to {}", describe(a[0]), to_string(x.value.shape()), describe(a[1]));
  }
  return viewed(x, reshape(x.value, shape));
}

Object squeezed(Context& context, const Arguments& a) {
  const Array x = to_array(context, a[0]);
  Shape shape = x.value.shape();
  for (const int axis : to_axes(a[1], shape.size())) {
    if (shape[axis] == 1) shape[axis] = 0;
  }
  std::erase(shape, 0);
  return viewed(x, reshape(x.value, shape));
}

Object broadcasted(Context& context, const Arguments& a) {
  const Shape shape = to_shape(a[1]);
  const Array x = to_array(context, a[0]);
  if (a[0].is_number()) return context.builder.constant(*x.value.splat(), {x.value.dtype(), shape});
  return viewed(x, broadcast_to(x.value, shape));
}

Object transposed(Context& context, const Arguments& a) {
  if (a[1].is<Sequence>()) fail("`transpose` swaps two axes; to reorder all of them, use `permute`");
  const Array x = to_array(context, a[0]);
  std::vector<int> order = all_axes(x.value.rank());
  std::swap(order[axis_of(a[1], x.value)], order[axis_of(a[2], x.value)]);
  return viewed(x, transpose(x.value, order));
}

Object permuted(Context& context, const Arguments& a) {
  const Array x = to_array(context, a[0]);
  std::vector<int> order;
  for (const int64_t axis : to_integers(a[1], "an axis")) order.push_back(to_axis(axis, x.value.rank()));
  if (!std::ranges::is_permutation(order, all_axes(x.value.rank()))) {
    fail("{} must name each axis of {} once", describe(a[1]), to_string(x.value.shape()));
  }
  return viewed(x, transpose(x.value, order));
}

Object flipped(Context& context, const Arguments& a) {
  Array x = to_array(context, a[0]);
  for (const int axis : to_axes(a[1], x.value.rank())) {
    const int64_t size = x.value.shape()[axis];
    x.value = slice(x.value, axis, size - 1, size, -1);
  }
  return x;
}

template <bool NewAxis>
Object joined(Context& context, const Arguments& a) {
  if (!a[0].is<Sequence>()) fail("expected a list of tensors, as in `[a, b]`, but got {}", describe(a[0]));
  return join(context, a[0].as<Sequence>()->items(), to_integer(a[1], "the axis"), NewAxis);
}

Object split(Context& context, const Arguments& a) {
  const Array x = to_array(context, a[0]);
  const int axis = axis_of(a[2], x.value);
  const int64_t length = x.value.shape()[axis];
  std::vector<Object> parts;
  int64_t start = 0;
  const auto cut = [&](int64_t size) {
    if (start + size <= length) parts.emplace_back(viewed(x, slice(x.value, axis, start, size)));
    start += size;
  };
  if (const auto* sizes = a[1].as<Sequence>()) {
    for (const Object& size : sizes->items()) cut(to_size(size, "a part's size"));
    if (start != length) fail("the sizes {} add up to {}, but the axis has {}", describe(a[1]), start, length);
  } else {
    const int64_t size = to_size(a[1], "a part's size");
    context.spend(length / size);
    while (start < length) cut(std::min(size, length - start));
  }
  return tuple(std::move(parts));
}

/// What `pad` adds to one axis. A negative width takes away.
struct Margins {
  int axis = 0;
  int64_t before = 0;
  int64_t after = 0;
};

std::vector<Margins> margins_of(const Object& written, const Shape& shape) {
  const std::vector<int64_t> widths = to_integers(written, "a width");
  if (widths.size() % 2 != 0 || widths.size() > 2 * shape.size()) {
    fail("the widths are pairs (before, after) from the last axis back, but {} does not suit the shape {}",
         describe(written), to_string(shape));
  }
  std::vector<Margins> all;
  for (size_t i = 0; i < widths.size(); i += 2) {
    const auto [axis, before, after] =
        all.emplace_back(Margins{static_cast<int>(shape.size() - 1 - i / 2), widths[i], widths[i + 1]});
    if (shape[axis] + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0) < 1) {
      fail("the widths {} leave nothing of the shape {}", describe(written), to_string(shape));
    }
  }
  return all;
}

Value with_zeros(Value x, const std::vector<Margins>& margins) {
  for (const auto [axis, before, after] : margins) {
    const int64_t size = x.shape()[axis] + before + after;
    const int64_t start = std::max<int64_t>(before, 0);
    const int64_t kept = size - start - std::max<int64_t>(after, 0);
    x = slice(x, axis, start - before, kept);
    if (size != kept) x = x.builder->add(op::Pad{axis, start, 1, size}, {x});
  }
  return x;
}

/// Each margin mirrors the elements next to the edge, or else repeats the edge.
Value with_edges(Value x, const std::vector<Margins>& margins, bool reflects) {
  for (const auto [axis, before, after] : margins) {
    const int64_t length = x.shape()[axis];
    if (reflects && std::max(before, after) >= length) {
      fail("an axis of {} can be reflected by at most {}, not {}", length, length - 1, std::max(before, after));
    }
    const auto repeated = [x, along = axis](int64_t edge, int64_t width) {
      Shape shape = x.shape();
      shape[along] = width;
      return broadcast_to(slice(x, along, edge, 1), shape);
    };
    std::vector<Value> parts;
    if (before > 0) parts.push_back(reflects ? slice(x, axis, before, before, -1) : repeated(0, before));
    parts.push_back(x);
    if (after > 0) parts.push_back(reflects ? slice(x, axis, length - 2, after, -1) : repeated(length - 1, after));
    x = slice(concat(parts, axis), axis, std::max<int64_t>(-before, 0), length + before + after);
  }
  return x;
}

Object padded(Context& context, const Arguments& a) {
  const Array x = to_array(context, a[0]);
  const std::vector<Margins> margins = margins_of(a[1], x.value.shape());
  if (a[2].is<std::string_view>())
    fail("the third argument is the padding's value; write `mode = {}`", describe_quoted(a[2]));
  const std::string_view mode = a[3].is<std::string_view>() ? *a[3].as<std::string_view>() : "";
  if (mode == "reflect" || mode == "replicate") {
    if (to_number(a[2], "the padding's value") != 0) fail("only the mode \"constant\" takes a `value`");
    return viewed(x, with_edges(x.value, margins, mode == "reflect"));
  }
  if (mode != "constant") fail("`mode` is \"constant\", \"reflect\" or \"replicate\", not {}", describe_quoted(a[3]));

  const Value result = with_zeros(x.value, margins);
  if (result.id == x.value.id || to_number(a[2], "the padding's value") == 0) return result;
  const Value is_inside = with_zeros(convert(x.value, DType::Float).filled(1), margins) > 0;
  return apply(context, op::Elementwise::Select, {is_inside, result, a[2]});
}

Object windows(Context& context, const Arguments& a) {
  const Array x = to_array(context, a[0]);
  const op::Windows cut{axis_of(a[1], x.value), to_size(a[2], "the window's size"), to_size(a[3], "the stride"),
                        to_size(a[4], "the dilation")};
  const int64_t reach = (cut.size - 1) * cut.dilation + 1;
  if (reach > x.value.shape()[cut.axis]) {
    fail("a window that spans {} does not fit an axis of {}", reach, x.value.shape()[cut.axis]);
  }
  return viewed(x, context.builder.add(cut, {x.value}));
}

}  // namespace

Builtins shape_builtins() {
  return {{"iota", iota},
          {"reshape", reshaped},
          {"squeeze", squeezed},
          {"broadcast", broadcasted},
          {"transpose", transposed},
          {"permute", permuted},
          {"flip", flipped},
          {"concat", joined<false>},
          {"stack", joined<true>},
          {"split", split},
          {"pad", padded},
          {"windows", windows}};
}

}  // namespace nnc::frontend
