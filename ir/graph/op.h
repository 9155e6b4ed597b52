// The primitives of the graph IR, as plain data. `ops/` holds each family's rules.
//
// Shapes describe one example; no primitive names the batch. Only `BatchSum` looks across examples.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/type.h"

namespace nnc {

class Graph;

namespace op {

/// Where an input's value comes from.
enum class Role : uint8_t {
  Data,      // per example: a field of the data set
  Weight,    // per example, float: 1/n for the n real examples of a batch, and 0 for its padding
  Position,  // per example, int: its place in the batch, from 0
  Variable,  // shared, and kept between runs: an output of the same name is its next value
  Counter,   // shared, int: `seed`, `step`, `steps`, `epoch` or `stage`, given with each run
  Argument,  // of a scan's body, or a placeholder that a pass replaces
};

struct Input {
  std::string name;
  Role role = Role::Argument;
  Type type;
  bool operator==(const Input&) const = default;
};

/// One value for every element, or a single value that fills the shape.
struct Constant {
  Type type;
  std::vector<double> values;
  bool operator==(const Constant& other) const;  // by bits, so NaN equals itself and -0 is not 0
};

/// The ints 0, 1, ..., size - 1.
struct Iota {
  int64_t size = 0;
  bool operator==(const Iota&) const = default;
};

/// Element-wise primitives. Their operands have one shape: broadcasting is explicit.
enum class Elementwise : uint8_t {
  // One operand. Neg, Abs and Sign take floats or ints, Not takes bools, the rest floats.
  Neg,
  Abs,
  Sign,
  Floor,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Sin,
  Cos,
  Tanh,
  Sigmoid,
  Erf,
  Not,
  // Any kind to another. ToInt truncates and saturates, and gives 0 for NaN.
  ToFloat,
  ToInt,
  ToBool,
  // Two floats or two ints, which wrap. Max and Min propagate NaN.
  Add,
  Sub,
  Mul,
  Max,
  Min,
  // Two floats. Scale is Mul, except that it is 0 wherever its first operand is.
  Div,
  Pow,
  Scale,
  // Two ints, or for Mod floats. FloorDiv and Mod round as Python does; an int divisor of 0 gives 0. Hash is below.
  FloorDiv,
  Mod,
  Hash,
  // Two operands of one kind to a bool; And and Or take bools.
  Less,
  LessEqual,
  Equal,
  NotEqual,
  And,
  Or,
  // A bool, then the values for true and for false.
  Select,
};

/// The source of all random numbers: 32 well-mixed bits from a key and a counter.
constexpr uint32_t hash(uint32_t key, uint32_t counter) {
  uint32_t bits = key ^ (counter * 0x9e3779b9U + 0x7f4a7c15U);
  bits = (bits ^ (bits >> 16U)) * 0x85ebca6bU;
  bits = ((bits ^ (bits >> 13U)) + key) * 0xc2b2ae35U;
  return bits ^ (bits >> 16U);
}

/// Its operand, with derivative 0.
struct StopGradient {
  bool operator==(const StopGradient&) const = default;
};

/// Of operands (y, x, slope): `y`, whose cotangent also reaches `x`, multiplied by `slope`.
/// `y` and `x` have the rank of `slope`, and each of their axes has its size or size 1.
struct WithDerivative {
  bool operator==(const WithDerivative&) const = default;
};

/// Axis i of the operand becomes axis `axes[i]` of the result, at the same size. `axes` ascends.
struct Broadcast {
  Shape shape;
  std::vector<int> axes;
  bool operator==(const Broadcast&) const = default;
};

struct Reshape {
  Shape shape;
  bool operator==(const Reshape&) const = default;
};

/// Axis i of the result is axis `order[i]` of the operand.
struct Transpose {
  std::vector<int> order;
  bool operator==(const Transpose&) const = default;
};

/// result[i] = operand[start + i * step] along `axis`, for i < size. A negative step flips.
struct Slice {
  int axis = 0;
  int64_t start = 0;
  int64_t step = 1;
  int64_t size = 0;
  bool operator==(const Slice&) const = default;
};

/// The transpose of Slice: result[start + i * step] = operand[i] along an `axis` of `size`, and 0 elsewhere.
struct Pad {
  int axis = 0;
  int64_t start = 0;
  int64_t step = 1;
  int64_t size = 0;
  bool operator==(const Pad&) const = default;
};

struct Concat {
  int axis = 0;
  bool operator==(const Concat&) const = default;
};

enum class Reduction : uint8_t { Sum, Max, Min };

/// Of floats or ints. `axes` ascends, and the result lacks them. Max and Min propagate NaN.
struct Reduce {
  Reduction kind = Reduction::Sum;
  std::vector<int> axes;
  bool operator==(const Reduce&) const = default;
};

/// The sum of a float over the batch, padding included: multiply by the `Weight` first. The result is shared.
struct BatchSum {
  bool operator==(const BatchSum&) const = default;
};

/// A sum of products of two floats, with a letter for each axis as in einsum.
/// A letter stands at most once in a string, and in at least two of the three.
struct Contract {
  std::string left;
  std::string right;
  std::string result;
  bool operator==(const Contract&) const = default;
};

/// result[.., i, .., k] = operand[.., i * stride + k * dilation, ..] for k < size.
/// Window i takes the place of `axis`, and k is a new last axis.
struct Windows {
  int axis = 0;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  bool operator==(const Windows&) const = default;
};

/// The transpose of Windows: adds the windows up along an `axis` of `length`. The last axis goes.
struct OverlapAdd {
  int axis = 0;
  int64_t length = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  bool operator==(const OverlapAdd&) const = default;
};

/// Of (table, indices): result[i.., j..] = table[indices[i..], j..]. Indices are clamped to the table.
struct Gather {
  bool operator==(const Gather&) const = default;
};

/// The transpose of Gather. Of (updates, indices): a table of `rows` rows, where each update is added to its row.
struct ScatterAdd {
  int64_t rows = 0;
  bool operator==(const ScatterAdd&) const = default;
};

/// A graph inside a node. Its inputs stand for the node's operands and its outputs for the node's results, in order.
/// It runs `passes` times, and the first `carries` outputs of each pass are the first inputs of the next.
/// It holds no `BatchSum`.
struct Body {
  std::shared_ptr<const Graph> graph;
  int carries = 0;
  int64_t passes = 1;
  bool operator==(const Body& other) const;  // by what it computes
};

/// A loop. Its operands are the first carries, `sequences` tensors with a row for each pass, then invariants.
/// Its results are the last carries, then each other output of the body with its rows stacked.
/// In `reverse`, rows are read and written from the end.
struct Scan {
  Body body;
  int sequences = 0;
  bool reverse = false;
  bool operator==(const Scan&) const = default;
};

/// One of the several results of its operand.
struct Result {
  int index = 0;
  bool operator==(const Result&) const = default;
};

}  // namespace op

using Op =
    std::variant<op::Input, op::Constant, op::Iota, op::Elementwise, op::StopGradient, op::WithDerivative,
                 op::Broadcast, op::Reshape, op::Transpose, op::Slice, op::Pad, op::Concat, op::Reduce, op::BatchSum,
                 op::Contract, op::Windows, op::OverlapAdd, op::Gather, op::ScatterAdd, op::Scan, op::Result>;

/// The body of a primitive, const or not, if it has one.
template <class AnyOp>
auto* body_of(AnyOp& op) {
  using Pointer = std::conditional_t<std::is_const_v<AnyOp>, const op::Body*, op::Body*>;
  return std::visit(
      [](auto& primitive) -> Pointer {
        if constexpr (requires { primitive.body; }) return &primitive.body;
        return nullptr;
      },
      op);
}

}  // namespace nnc
