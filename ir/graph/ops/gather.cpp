// Gather and ScatterAdd: rows of a table, chosen at run time.
#include <algorithm>

#include "ir/graph/ops/rules.h"

namespace nnc::op {
namespace {

/// Where element `i` of the chosen rows lies in a table.
size_t in_table(const Tensor& table, const Tensor& indices, size_t i) {
  const size_t width = table.values.size() / table.shape[0];
  const auto row = std::clamp<int64_t>(static_cast<int64_t>(indices.values[i / width]), 0, table.shape[0] - 1);
  return row * width + i % width;
}

}  // namespace

std::string_view name(const Gather&) { return "gather"; }

void describe(Gather&, Attributes&) {}

Type infer(const Gather&, const Operands& operands) {
  operands.expect(2);
  const Type& table = operands[0];
  require(!table.shape.empty() && operands[1].dtype == DType::Int, "it takes a table and ints");
  Shape shape = operands[1].shape;
  shape.insert(shape.end(), table.shape.begin() + 1, table.shape.end());
  return {table.dtype, shape};
}

Tensor evaluate(const Gather&, const Call& call) {
  Tensor result = filled(call.shape(), 0);
  for (size_t i = 0; i < result.values.size(); ++i) result.values[i] = call[0].values[in_table(call[0], call[1], i)];
  return result;
}

Value derivative(const Gather&, const Reverse& reverse) {
  return reverse.add(ScatterAdd{reverse.x().shape()[0]}, {reverse.g.value, reverse.y.operand(1)});
}

std::string_view name(const ScatterAdd&) { return "scatter_add"; }

void describe(ScatterAdd& scatter, Attributes& attributes) { attributes.field("rows", &scatter.rows); }

Type infer(const ScatterAdd& scatter, const Operands& operands) {
  operands.expect(2);
  require(operands[0].dtype == DType::Float && operands[1].dtype == DType::Int, "it takes floats and ints");
  const Shape& updates = operands[0].shape;
  const auto [row, unmatched] = std::ranges::mismatch(updates, operands[1].shape);
  require(unmatched == operands[1].shape.end(), "it needs an update for each index");
  Shape shape(row, updates.end());
  shape.insert(shape.begin(), scatter.rows);
  return {DType::Float, shape};
}

Tensor evaluate(const ScatterAdd&, const Call& call) {
  Tensor table = filled(call.shape(), 0);
  for (size_t i = 0; i < call[0].values.size(); ++i) table.values[in_table(table, call[1], i)] += call[0].values[i];
  return table;
}

Value derivative(const ScatterAdd&, const Reverse& reverse) {
  return reverse.add(Gather{}, {reverse.g.value, reverse.y.operand(1)});
}

}  // namespace nnc::op
