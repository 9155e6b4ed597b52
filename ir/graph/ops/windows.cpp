// Windows and OverlapAdd, from which convolution and pooling are built.
#include "ir/graph/ops/rules.h"

namespace nnc::op {
namespace {

int64_t window_count(const Windows& windows, int64_t length) {
  const auto& [axis, size, stride, dilation] = windows;
  require(length >= 1 && size >= 1 && stride >= 1 && dilation >= 1, "its sizes, stride and dilation must be positive");
  require(size - 1 <= (length - 1) / dilation, "the window is longer than the axis");
  return (length - 1 - (size - 1) * dilation) / stride + 1;
}

/// From an element of a window to its place in the whole.
Index source(Index index, int axis, int64_t stride, int64_t dilation) {
  index[axis] = index[axis] * stride + index.back() * dilation;
  index.pop_back();
  return index;
}

}  // namespace

std::string_view name(const Windows&) { return "windows"; }

void describe(Windows& windows, Attributes& attributes) {
  attributes.field("axis", &windows.axis);
  attributes.field("size", &windows.size);
  attributes.field("stride", &windows.stride, 1);
  attributes.field("dilation", &windows.dilation, 1);
}

Type infer(const Windows& windows, const Operands& operands) {
  Type type = operands.only();
  require_axis(windows.axis, type.shape.size());
  type.shape[windows.axis] = window_count(windows, type.shape[windows.axis]);
  type.shape.push_back(windows.size);
  return type;
}

Tensor evaluate(const Windows& windows, const Call& call) {
  return tabulate(call.shape(), [&](const Index& index) {
    return at(call[0], source(index, windows.axis, windows.stride, windows.dilation));
  });
}

Value derivative(const Windows& windows, const Reverse& reverse) {
  const int64_t length = reverse.x().shape()[windows.axis];
  return reverse.add(OverlapAdd{windows.axis, length, windows.stride, windows.dilation}, {reverse.g.value});
}

std::string_view name(const OverlapAdd&) { return "overlap_add"; }

void describe(OverlapAdd& overlap, Attributes& attributes) {
  attributes.field("axis", &overlap.axis);
  attributes.field("length", &overlap.length);
  attributes.field("stride", &overlap.stride, 1);
  attributes.field("dilation", &overlap.dilation, 1);
}

Type infer(const OverlapAdd& overlap, const Operands& operands) {
  Type type = operands.only();
  require(type.dtype == DType::Float && !type.shape.empty(), "it takes windows of floats");
  const Windows windows{overlap.axis, type.shape.back(), overlap.stride, overlap.dilation};
  type.shape.pop_back();
  require_axis(overlap.axis, type.shape.size());
  require(type.shape[overlap.axis] == window_count(windows, overlap.length),
          "its length has another number of windows");
  type.shape[overlap.axis] = overlap.length;
  return type;
}

Tensor evaluate(const OverlapAdd& overlap, const Call& call) {
  Tensor result = filled(call.shape(), 0);
  for_each_index(call[0].shape, [&](const Index& index) {
    at(result, source(index, overlap.axis, overlap.stride, overlap.dilation)) += at(call[0], index);
  });
  return result;
}

Value derivative(const OverlapAdd& overlap, const Reverse& reverse) {
  const int64_t size = reverse.x().shape().back();
  return reverse.add(Windows{overlap.axis, size, overlap.stride, overlap.dilation}, {reverse.g.value});
}

}  // namespace nnc::op
