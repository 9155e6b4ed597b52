// From compile-time values to tensors.
#include "compiler/frontend/builtins/builtins.h"

namespace nnc::frontend {
namespace {

DType dtype_of_number(const Object& number) {
  if (number.is<bool>()) return DType::Bool;
  const auto* integer = number.as<int64_t>();
  return integer != nullptr && *integer == static_cast<int32_t>(*integer) ? DType::Int : DType::Float;
}

/// Appends a nested list of numbers to a constant whose shape is already set. False if it is anything else.
bool collect(Context& context, const Object& object, size_t axis, op::Constant& constant) {
  context.spend(1);
  if (axis == constant.type.shape.size()) {
    if (!object.is_number()) return false;
    constant.type.dtype = promoted(constant.type.dtype, dtype_of_number(object));
    constant.values.push_back(to_number(object, "an element"));
    return true;
  }
  if (!object.is_list() || object.as<Sequence>()->items().size() != constant.type.shape[axis]) return false;
  return std::ranges::all_of(object.as<Sequence>()->items(),
                             [&](const Object& item) { return collect(context, item, axis + 1, constant); });
}

}  // namespace

Array to_array(Context& context, const Object& object) {
  if (const auto* array = object.as<Array>()) return *array;
  if (!object.is_number() && !object.is_list()) {
    if (object.is<None>()) fail("expected a number or a tensor, but got none");
    fail("expected a number or a tensor, but got the {} {}", kind_of(object), describe_quoted(object));
  }
  op::Constant constant{{DType::Bool}};
  for (const Object* first = &object; first->is_list(); first = first->as<Sequence>()->items().data()) {
    constant.type.shape.push_back(std::ssize(first->as<Sequence>()->items()));
    check_shape(constant.type.shape);
  }
  if (collect(context, object, 0, constant)) return {context.builder.add(std::move(constant))};
  return join(context, object.as<Sequence>()->items(), 0, true);
}

Value to_value(Context& context, const Object& object, DType dtype) {
  if (object.is_number() && dtype == DType::Float) return context.builder.constant(to_number(object, "a value"));
  if (object.is<int64_t>() && dtype == DType::Int && dtype_of_number(object) != DType::Int) {
    fail("{} does not fit an int's 32 bits; write it as a float", describe(object));
  }
  return convert(to_array(context, object).value, dtype);
}

Array join(Context& context, const std::vector<Object>& parts, int64_t axis, bool new_axis) {
  if (parts.empty()) fail("there is nothing to join");
  context.spend(parts.size());
  std::vector<Array> arrays;
  for (const Object& part : parts) arrays.push_back(to_array(context, part));
  const Shape& first = arrays[0].value.shape();
  const int along = to_axis(axis, first.size() + (new_axis ? 1 : 0));

  DType dtype = DType::Bool;
  int64_t classes = arrays[0].classes;
  for (const Array& array : arrays) {
    Shape shape = array.value.shape();
    if (!new_axis && shape.size() == first.size()) shape[along] = first[along];
    if (shape != first) {
      fail("cannot join the shapes {} and {} along {} axis {}", to_string(first), to_string(array.value.shape()),
           new_axis ? "a new" : "their", along);
    }
    dtype = promoted(dtype, array.value.dtype());
    if (array.classes != classes) classes = 0;
  }
  std::vector<Value> values;
  for (const Array& array : arrays) {
    Shape shape = array.value.shape();
    if (new_axis) shape.insert(shape.begin() + along, 1);
    values.push_back(reshape(convert(array.value, dtype), shape));
  }
  return {concat(values, along), classes};
}

int to_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    fail("a value with {} {} has no axis {}; shapes describe one example, without the batch", rank,
         rank == 1 ? "axis" : "axes", axis);
  }
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

std::vector<int> to_axes(const Object& axes, size_t rank) {
  if (axes.is<None>()) return all_axes(rank);
  std::vector<int> result;
  for (const int64_t axis : to_integers(axes, "an axis")) result.push_back(to_axis(axis, rank));
  std::ranges::sort(result);
  if (std::ranges::adjacent_find(result) != result.end()) fail("{} names an axis twice", describe(axes));
  return result;
}

std::optional<Shape> joint_shape(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return joint_shape(b, a);
  Shape joint = a;
  for (size_t i = 0; i < b.size(); ++i) {
    int64_t& size = joint[a.size() - b.size() + i];
    if (size != b[i] && size != 1 && b[i] != 1) return std::nullopt;
    size = std::max(size, b[i]);
  }
  return joint;
}

}  // namespace nnc::frontend
