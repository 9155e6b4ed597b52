// The operators, and the functions that prelude/primitives.nn declares.
//
// They throw `Error` with no span, and the interpreter points it at the user's expression.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "compiler/frontend/values/context.h"

namespace nnc::frontend {

/// One for each argument of the declaration, defaults filled in.
using Arguments = std::vector<Object>;
using Builtin = Object (*)(Context&, const Arguments&);
using Builtins = std::unordered_map<std::string_view, Builtin>;

/// The builtin of this name, from whichever of the families below has it.
Builtin builtin(std::string_view name);

Builtins elementwise_builtins();
Builtins shape_builtins();
Builtins reduction_builtins();
Builtins product_builtins();
Builtins loop_builtins();
Builtins derivative_builtins();
Builtins random_builtins();
Builtins statistic_builtins();
Builtins reflection_builtins();

// arrays.cpp

/// Numbers and lists become tensors.
Array to_array(Context& context, const Object& object);
Value to_value(Context& context, const Object& object, DType dtype);
inline Value to_floats(Context& context, const Object& object) { return to_value(context, object, DType::Float); }

/// The kind of element that holds both: bools fit ints, and ints fit floats.
inline DType promoted(DType a, DType b) { return std::min(a, b); }
static_assert(DType::Float < DType::Int && DType::Int < DType::Bool);

/// Joins tensors along an axis that they have, or else along a new one.
Array join(Context& context, const std::vector<Object>& parts, int64_t axis, bool new_axis);

/// `axis` counted from the front.
int to_axis(int64_t axis, size_t rank);

/// Distinct and ascending, from one axis, a list of them, or none for all.
std::vector<int> to_axes(const Object& axes, size_t rank);

/// NumPy's broadcast of two shapes, if they have one.
std::optional<Shape> joint_shape(const Shape& a, const Shape& b);

// elementwise.cpp

Object unary_operator(Context& context, std::string_view symbol, const Object& x);
Object binary_operator(Context& context, std::string_view symbol, const Object& a, const Object& b);

/// An element-wise primitive with the language's conversions and broadcasting. Constants fold.
Object apply(Context& context, op::Elementwise kind, const std::vector<Object>& operands);

// products.cpp

Value matrix_product(Context& context, const Object& a, const Object& b);

// indexing.cpp

struct Subscript {
  enum class Kind : uint8_t { Index, Range, Ellipsis };

  Kind kind = Kind::Index;
  Object index;  // an integer, a tensor of them, or none for a new axis
  std::optional<int64_t> start, stop, step;
};

Object index(Context& context, const Object& indexed, const std::vector<Subscript>& subscripts);

}  // namespace nnc::frontend
