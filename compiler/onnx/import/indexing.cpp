// Operators that read or write elements at places that a tensor gives.
#include <algorithm>

#include "compiler/onnx/import/translate.h"

namespace nnc::onnx {
namespace {

/// A batch of one needs no following, and places may then count along its axis like any other.
Term operand(Term x) {
  if (x.script->batch == 1) x.batch = -1;
  return x;
}

Term indices_of(Call& c) {
  const Term indices = operand(c.input(1));
  if (indices.dtype != DType::Int || indices.rank() == 0) fail("its indices must be a tensor of integers");
  return indices;
}

/// The language indexes no bools by ints.
template <class Move>
Term moved(const Term& x, Move move) {
  Term y = x.dtype == DType::Bool ? cast(move(cast(x, DType::Int)), DType::Bool) : move(x);
  y.narrow = x.narrow;
  return y;
}

/// Tensors of one rank, each with the batch axis that any of them has.
Terms with_one_batch(Terms parts) {
  const auto batched = std::ranges::find_if(parts, [](const Term& part) { return part.batch >= 0; });
  if (batched == parts.end()) return parts;
  Term whole = *batched;
  const std::vector<Fitted> fitted = align(parts, whole);
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].shape[whole.batch] != whole.shape[whole.batch]) refuse_mixing();
    parts[i] = computed(whole, parts[i].shape, code(fitted[i].term, fitted[i].shape), parts[i].dtype);
  }
  return parts;
}

Term take_elements(Term x, const Term& indices, int axis) {
  if (indices.rank() != x.rank()) fail("its indices must have as many axes as its data");
  for (int other = 0; other < x.rank(); ++other) {
    if (other != axis && indices.shape[other] > x.shape[other]) fail("its indices reach beyond its data");
    if (other != axis && indices.shape[other] < x.shape[other]) x = slice(x, other, 0, indices.shape[other]);
  }
  const Terms both = with_one_batch({x, indices});
  const Term table = along(both[0], axis);
  return computed(table, indices.shape,
                  fmt::format("take_along_axis({}, {}, {})", code(table), code(both[1]), table.local(axis)));
}

/// The axis along which a constant numbers the examples.
int numbering_axis(const Term& x) {
  for (int axis = 0; x.known() && axis < x.rank(); ++axis) {
    const int64_t run = product(x.shape, axis + 1);
    int64_t i = 0;
    const auto is_own = [&](double value) { return value == static_cast<double>(i++ / run % x.shape[axis]); };
    if (x.shape[axis] == x.script->batch && std::ranges::all_of(*x.values, is_own)) return axis;
  }
  refuse_mixing();
}

/// `x[coordinates[0], coordinates[1], ...]`, where the coordinates have the rank of `shape`, and stretch to it.
Term take_rows(const Term& x, Terms coordinates, const Shape& shape) {
  const int count = static_cast<int>(coordinates.size());
  if (count == 0 || count > x.rank()) fail("its indices do not suit its data");
  Term places{.script = x.script, .shape = shape};
  const bool picks_examples = x.batch >= 0 && x.batch < count;
  if (picks_examples) {
    if (!x.drops_axis()) refuse_mixing();
    places.batch = numbering_axis(coordinates[x.batch]);
    coordinates[x.batch] = places;
  }
  std::vector<Fitted> fitted = align(coordinates, places);
  if (picks_examples) fitted.erase(fitted.begin() + x.batch);
  if (x.batch >= count && places.batch >= 0) refuse_mixing();

  std::vector<std::string> texts;
  for (const Fitted& coordinate : fitted) texts.push_back(code(coordinate.term, coordinate.shape));
  Shape whole = shape;
  whole.insert(whole.end(), x.shape.begin() + count, x.shape.end());
  if (x.batch >= count) {
    places.batch = x.batch - count + places.rank();
    places.inner = x.inner;
  }
  Term y = computed(places, whole, "", x.dtype);
  y.text = texts.empty() ? fmt::format("broadcast({}, {})", code(x), x.script->sizes(y.local()))
                         : fmt::format("{}[{}]", tight(code(x)), joined(texts));
  return y;
}

/// What indices have along their last axis, each without it.
Terms coordinates_of(const Term& indices) {
  Terms coordinates;
  for (const Term& part : indices.parts ? *indices.parts : Terms{indices}) {
    const Term columns = part.shape.back() > 1 ? named(operand(part)) : operand(part);
    const int last = columns.rank() - 1;
    if (columns.shape.back() > most_axes) fail("its indices do not suit its data");
    for (int64_t k = 0; k < columns.shape.back(); ++k) coordinates.push_back(row_of(columns, k, last));
  }
  return coordinates;
}

/// The coordinate that counts along one axis of `shape`.
Term counting(Script& script, const Shape& shape, int64_t axis) {
  Shape alone(shape.size(), 1);
  alone[axis] = shape[axis];
  return reshape(count_to(script, shape[axis]), alone);
}

Shape without_last(const Shape& shape) { return {shape.begin(), shape.end() - 1}; }

Terms gather_elements(Call& c) {
  const Term x = operand(c.any(0));
  const int axis = x.axis(c.integer("axis", 0));
  const Term indices = indices_of(c);
  if (x.batch >= 0 || indices.batch != axis)
    return {moved(x, [&](const Term& table) { return take_elements(table, indices, axis); })};
  // Each example picks from a table that they share.
  if (indices.rank() != x.rank()) fail("its indices must have as many axes as its data");
  Terms coordinates;
  for (int i = 0; i < x.rank(); ++i) coordinates.push_back(i == axis ? indices : counting(c.script, indices.shape, i));
  return {moved(x, [&](const Term& table) { return take_rows(table, coordinates, indices.shape); })};
}

/// Each of its `batch_dims` is a coordinate that counts.
Terms gather_rows(Call& c) {
  const Term indices = indices_of(c);
  const Shape shape = without_last(indices.shape);
  const int64_t shared = c.integer("batch_dims", 0);
  if (shared < 0 || shared > std::ssize(shape)) fail("`batch_dims = {}` does not suit its indices", shared);
  Terms coordinates;
  for (int64_t axis = 0; axis < shared; ++axis) coordinates.push_back(counting(c.script, shape, axis));
  for (const Term& coordinate : coordinates_of(indices)) coordinates.push_back(coordinate);
  const Term x = operand(c.any(0));
  if (coordinates.size() == 1 && x.batch != 0) return {gather(x, coordinates[0], x.axis(0))};
  return {moved(x, [&](const Term& table) { return take_rows(table, coordinates, shape); })};
}

/// Numbers what the first `rank` axes of `x` hold of one example.
Term numbered(Term x, int rank) {
  if (x.batch >= rank) x.batch = -1;
  Term places = computed(x, {x.shape.begin(), x.shape.begin() + rank}, "", DType::Int);
  places.held = {product(places.held)};
  places.text = fmt::format("iota({})", x.script->size(places.held[0]));
  return places;
}

std::string reduction_of(Call& c) {
  const std::string reduction = c.choice("reduction", {"none", "add", "max", "min"});
  if (reduction == "add") c.floats(0);
  return reduction;
}

/// `x` with `updates` at `places` of `numbered(x, rank)`.
Term scattered(const std::string& reduction, const Term& x, int rank, const Term& places, const Term& updates) {
  // Where each example's updates lie.
  Term slots = places;
  slots.shape.insert(slots.shape.end(), x.shape.begin() + rank, x.shape.end());
  if (x.batch >= rank) {
    slots.batch = x.batch - rank + places.rank();
    slots.inner = x.inner;
  }
  if (updates.shape != slots.shape) fail("its updates do not suit its indices");
  const Term given = with_one_batch({slots, updates})[1];
  if (x.batch < 0 && given.batch >= 0) refuse_mixing();

  const int64_t rows = numbered(x, rank).held[0];
  const int64_t count = product(places.local());
  const int64_t width = product(x.local()) / rows;
  const auto table = [&](int64_t length) { return width == 1 ? Shape{length} : Shape{length, width}; };
  return moved(x, [&](const Term& old) {
    Term y =
        computed(old, x.shape,
                 fmt::format("put{}({}, {}, {})", reduction == "none" ? "" : "_" + reduction, code(old, table(rows)),
                             code(places, {count}), code(cast(given, old.dtype), table(count))));
    y.held = table(rows);
    return y;
  });
}

Terms scatter_elements(Call& c) {
  const Term data = operand(c.input(0));
  const Term indices = indices_of(c);
  if (indices.rank() != data.rank()) fail("its indices must have as many axes as its data");
  const Term updates = operand(c.input(2));
  if (updates.shape != indices.shape) fail("its updates do not suit its indices");
  const Terms all = with_one_batch({data, indices, updates});
  const Term places = take_elements(numbered(all[0], data.rank()), all[1], data.axis(c.integer("axis", 0)));
  return {scattered(reduction_of(c), all[0], data.rank(), places, all[2])};
}

Terms scatter_rows(Call& c) {
  const Term x = operand(c.input(0));
  const Term indices = indices_of(c);
  const Terms coordinates = coordinates_of(indices);
  const std::string reduction = reduction_of(c);
  if (coordinates.size() > x.shape.size()) fail("its indices do not suit its data");
  // An extreme is chosen for each element, not for each row.
  const int rank = reduction == "max" || reduction == "min" ? x.rank() : static_cast<int>(coordinates.size());
  const Term places = take_rows(numbered(x, rank), coordinates, without_last(indices.shape));
  return {scattered(reduction, x, rank, places, operand(c.input(2)))};
}

Terms top_k(Call& c) {
  c.ignore("sorted");
  const int axis = c.input(0).axis(c.integer("axis", -1));
  const Term x = along(c.input(0), axis);
  const Shape k = c.optional(1) ? c.integers(1) : Shape{c.required<int64_t>("k")};
  if (k.size() != 1 || k[0] > x.shape[axis]) fail("it cannot take {} of {} values", to_string(k), x.shape[axis]);
  Shape shape = x.shape;
  shape[axis] = k[0];
  const Term values = computed(x, shape, c.script.claim("", "top"));
  const Term places = computed(x, shape, c.script.claim("", "places"), DType::Int);
  c.script.write(fmt::format("let ({}, {}) = topk({}, {}, {}{})", values.text, places.text, code(x),
                             c.script.size(k[0]), x.local(axis), c.flag("largest", true) ? "" : ", largest = false"));
  return {values, places};
}

}  // namespace

Rules indexing_rules() {
  return {{"GatherElements", gather_elements},   {"GatherND", gather_rows},   {"Scatter", scatter_elements},
          {"ScatterElements", scatter_elements}, {"ScatterND", scatter_rows}, {"TopK", top_k}};
}

}  // namespace nnc::onnx
