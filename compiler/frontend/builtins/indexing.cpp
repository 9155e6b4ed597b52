// NumPy's indexing, of tensors and of lists.
#include <cmath>

#include "compiler/frontend/builtins/builtins.h"

namespace nnc::frontend {
namespace {

using Kind = Subscript::Kind;

int64_t place(int64_t index, int64_t size) {
  if (index < -size || index >= size) fail("the index {} is out of range for a length of {}", index, size);
  return index < 0 ? index + size : index;
}

op::Slice resolve(const Subscript& range, int64_t length) {
  const int64_t step = std::clamp(range.step.value_or(1), -max_elements, max_elements);
  if (step == 0) fail("a range's step cannot be 0");
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = length + low;
  const auto bound = [&](std::optional<int64_t> given, int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + length : *given, low, high) : otherwise;
  };
  const int64_t start = bound(range.start, step > 0 ? low : high);
  const int64_t span = (bound(range.stop, step > 0 ? high : low) - start) * (step > 0 ? 1 : -1);
  return {0, start, step, span > 0 ? (span - 1) / std::abs(step) + 1 : 0};
}

Object index_sequence(Context& context, const Sequence& sequence, const Subscript& subscript) {
  const auto& items = sequence.items();
  if (subscript.kind == Kind::Index) return items[place(to_integer(subscript.index, "the index"), std::ssize(items))];
  const op::Slice range = resolve(subscript, std::ssize(items));
  context.spend(range.size);
  std::vector<Object> part;
  for (int64_t i = 0; i < range.size; ++i) part.push_back(items[range.start + i * range.step]);
  return sequence.is_tuple ? tuple(std::move(part)) : list(std::move(part));
}

/// Places along one axis, from a tensor.
struct Lookup {
  int axis = 0;
  Value places;
  std::optional<Value> valid;  // unless all are known to be
};

Lookup lookup(Context& context, const Object& index, int axis, int64_t size) {
  const Array array = to_array(context, index);
  const Value places = array.value;
  if (places.dtype() != DType::Int) {
    fail("an index is an int or a class, but {} is a {}; {}", describe(index), to_string(places.dtype()),
         places.dtype() == DType::Bool ? "to mask, use `where`" : "convert it with `int`");
  }
  if (array.classes > size) fail("{} has {} classes, but indexes a length of {}", describe(index), array.classes, size);
  if (array.classes > 0) return {axis, places};
  if (const auto* iota = places.as<op::Iota>()) {
    place(iota->size - 1, size);
    return {axis, places};
  }
  const auto length = static_cast<double>(size);
  if (const auto* constant = places.as<op::Constant>()) {
    op::Constant counted = *constant;
    for (double& value : counted.values) value = static_cast<double>(place(std::llround(value), size));
    return {axis, context.builder.add(std::move(counted))};
  }
  return {axis, select(places < 0, places + length, places), (places >= -length) & (places < length)};
}

/// Several lookups pair their places up. The result has their axes first, then those that they do not index.
Array gather(Context& context, const Array& table, const std::vector<Lookup>& lookups) {
  Shape shape;
  std::vector<int> order;
  for (const Lookup& lookup : lookups) {
    const auto joint = joint_shape(shape, lookup.places.shape());
    if (!joint)
      fail("indices of the shapes {} and {} do not match", to_string(shape), to_string(lookup.places.shape()));
    shape = *joint;
    order.push_back(lookup.axis);
  }
  Shape flat{1};
  std::optional<Value> row;
  std::optional<Value> valid;
  for (const Lookup& lookup : lookups) {
    const int64_t size = table.value.shape()[lookup.axis];
    const Value places = broadcast_to(lookup.places, shape);
    flat[0] *= size;
    row = row ? *row * static_cast<double>(size) + places : places;
    if (lookup.valid) valid = valid ? *valid & broadcast_to(*lookup.valid, shape) : broadcast_to(*lookup.valid, shape);
  }
  for (const int axis : all_axes(table.value.rank(), order)) {
    flat.push_back(table.value.shape()[axis]);
    order.push_back(axis);
  }
  const Value rows = context.builder.add(op::Gather{}, {reshape(transpose(table.value, order), flat), *row});
  if (!valid) return {rows, table.classes};

  // An index that is out of range must not give an ordinary value.
  if (rows.dtype() == DType::Bool) fail("bools cannot show that an int index is out of range; index `float` of them");
  const double poison = rows.dtype() == DType::Float ? NAN : INT32_MIN;
  return {select(broadcast(*valid, rows.shape(), all_axes(shape.size())), rows, poison)};
}

/// One subscript for each axis, and one for each new axis.
std::vector<Subscript> completed(std::vector<Subscript> subscripts, const Object& indexed, const Shape& shape) {
  const auto takes_axis = [](auto& s) { return s.kind == Kind::Range || !s.index.template is<None>(); };
  const auto missing = std::ssize(shape) - std::ranges::count_if(subscripts, takes_axis);
  if (missing < 0) {
    fail("too many indices for {}, whose shape is {}; shapes describe one example, without the batch",
         describe(indexed), to_string(shape));
  }
  if (std::ranges::count(subscripts, Kind::Ellipsis, &Subscript::kind) > 1) fail("an index can have only one `...`");
  auto dots = std::ranges::find(subscripts, Kind::Ellipsis, &Subscript::kind);
  if (dots != subscripts.end()) dots = subscripts.erase(dots);
  subscripts.insert(dots, missing, {Kind::Range});
  return subscripts;
}

Array index_array(Context& context, const Object& indexed, const std::vector<Subscript>& written) {
  Array x = to_array(context, indexed);
  Shape shape;  // after all but the lookups
  std::vector<Lookup> lookups;
  std::vector<size_t> picked;  // for each integer and lookup, how many ranges and new axes come before it
  int axis = 0;
  for (const Subscript& subscript : completed(written, indexed, x.value.shape())) {
    if (subscript.kind == Kind::Index && subscript.index.is<None>()) {
      shape.push_back(1);
      continue;
    }
    const int64_t length = x.value.shape()[axis];
    if (subscript.kind == Kind::Index) picked.push_back(shape.size() - lookups.size());
    if (subscript.kind == Kind::Range) {
      const op::Slice range = resolve(subscript, length);
      if (range.size == 0) fail("this range takes nothing from a length of {}", length);
      x.value = slice(x.value, axis, range.start, range.size, range.size > 1 ? range.step : 1);
      shape.push_back(range.size);
    } else if (const auto* integer = subscript.index.as<int64_t>()) {
      x.value = slice(x.value, axis, place(*integer, length), 1);
    } else {
      lookups.push_back(lookup(context, subscript.index, static_cast<int>(shape.size()), length));
      shape.push_back(length);
    }
    ++axis;
  }
  x.value = reshape(x.value, shape);
  if (lookups.empty()) return x;

  // As in NumPy, the axes of neighbouring indices stay in their place, and those of scattered ones come first.
  x = gather(context, x, lookups);
  const auto before = static_cast<int>(picked.front() == picked.back() ? picked.front() : 0);
  const auto added = x.value.rank() - static_cast<int>(shape.size() - lookups.size());
  std::vector<int> order = all_axes(x.value.rank());
  std::rotate(order.begin(), order.begin() + added, order.begin() + added + before);
  return {transpose(x.value, order), x.classes};
}

}  // namespace

Object index(Context& context, const Object& indexed, const std::vector<Subscript>& subscripts) {
  const Subscript& first = subscripts[0];
  const bool plain = subscripts.size() == 1 && (first.kind == Kind::Range || first.index.is_number());
  if (indexed.is<Sequence>() && plain) return index_sequence(context, *indexed.as<Sequence>(), first);
  return index_array(context, indexed, subscripts);
}

}  // namespace nnc::frontend
