// Slice, Pad and Concat: parts of one axis.
#include "ir/graph/ops/rules.h"

namespace nnc::op {
namespace {

template <class Part>
void describe_part(Part& part, Attributes& attributes) {
  attributes.field("axis", &part.axis);
  attributes.field("start", &part.start);
  attributes.field("step", &part.step, 1);
  attributes.field("size", &part.size);
}

/// `count` places from `start`, `step` apart, must lie in an axis of `length`.
void require_within(int64_t start, int64_t step, int64_t count, int64_t length) {
  require_countable({count});
  require_countable({length});
  const double last = static_cast<double>(start) + static_cast<double>(count - 1) * static_cast<double>(step);
  require(step != 0, "its step is 0");
  require(start >= 0 && start < length && last >= 0 && last < static_cast<double>(length),
          "it reaches outside the axis");
}

Index moved(Index index, int axis, int64_t start, int64_t step) {
  index[axis] = start + index[axis] * step;
  return index;
}

void place(Tensor& whole, const Tensor& part, int axis, int64_t start, int64_t step) {
  for_each_index(part.shape, [&](const Index& index) { at(whole, moved(index, axis, start, step)) = at(part, index); });
}

}  // namespace

std::string_view name(const Slice&) { return "slice"; }

void describe(Slice& slice, Attributes& attributes) { describe_part(slice, attributes); }

Type infer(const Slice& slice, const Operands& operands) {
  Type type = operands.only();
  require_axis(slice.axis, type.shape.size());
  require_within(slice.start, slice.step, slice.size, type.shape[slice.axis]);
  type.shape[slice.axis] = slice.size;
  return type;
}

Tensor evaluate(const Slice& slice, const Call& call) {
  return tabulate(call.shape(),
                  [&](const Index& index) { return at(call[0], moved(index, slice.axis, slice.start, slice.step)); });
}

Value derivative(const Slice& slice, const Reverse& reverse) {
  return reverse.add(Pad{slice.axis, slice.start, slice.step, reverse.x().shape()[slice.axis]}, {reverse.g.value});
}

std::string_view name(const Pad&) { return "pad"; }

void describe(Pad& pad, Attributes& attributes) { describe_part(pad, attributes); }

Type infer(const Pad& pad, const Operands& operands) {
  Type type = operands.only();
  require_axis(pad.axis, type.shape.size());
  require_within(pad.start, pad.step, type.shape[pad.axis], pad.size);
  type.shape[pad.axis] = pad.size;
  return type;
}

Tensor evaluate(const Pad& pad, const Call& call) {
  Tensor result = filled(call.shape(), 0);
  place(result, call[0], pad.axis, pad.start, pad.step);
  return result;
}

Value derivative(const Pad& pad, const Reverse& reverse) {
  return slice(reverse.g.value, pad.axis, pad.start, reverse.x().shape()[pad.axis], pad.step);
}

std::string_view name(const Concat&) { return "concat"; }

void describe(Concat& concat, Attributes& attributes) { attributes.field("axis", &concat.axis); }

Type infer(const Concat& concat, const Operands& operands) {
  require(operands.size() > 0, "it needs an operand");
  Type type = operands[0];
  require_axis(concat.axis, type.shape.size());
  for (size_t i = 1; i < operands.size(); ++i) {
    Type part = operands[i];
    require(part.shape.size() == type.shape.size(), "its operands must have one rank");
    type.shape[concat.axis] += part.shape[concat.axis];
    part.shape[concat.axis] = type.shape[concat.axis];
    require(part == type, "its operands may differ only along its axis");
    require_countable(type.shape);
  }
  return type;
}

Tensor evaluate(const Concat& concat, const Call& call) {
  Tensor result = filled(call.shape(), 0);
  int64_t start = 0;
  for (const Tensor* part : call.operands) {
    place(result, *part, concat.axis, start, 1);
    start += part->shape[concat.axis];
  }
  return result;
}

std::vector<int64_t> part_starts(Value concat) {
  std::vector<int64_t> starts{0};
  for (const Value part : concat.operands()) starts.push_back(starts.back() + part.shape()[concat.as<Concat>()->axis]);
  return starts;
}

std::vector<Value> concat_derivative(Value concat, Value g) {
  const std::vector<int64_t> starts = part_starts(concat);
  std::vector<Value> parts;
  for (size_t k = 0; k + 1 < starts.size(); ++k) {
    parts.push_back(slice(g, concat.as<Concat>()->axis, starts[k], starts[k + 1] - starts[k]));
  }
  return parts;
}

}  // namespace nnc::op
