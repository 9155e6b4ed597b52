// An ONNX tensor as an expression for one example, and the operations that operators are built from.
// Each of them folds constants, follows the batch axis, and refuses to mix examples.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/onnx/import/script.h"
#include "ir/diagnostic.h"

namespace nnc::onnx {

constexpr int64_t most_axes = 32;

/// An initializer that a learned constant is made from.
struct Initializer {
  std::string name;
  Weight weight;
};

/// What each class is called.
using Labels = std::shared_ptr<const std::vector<std::string>>;

struct Term {
  Script* script = nullptr;
  DType dtype = DType::Float;
  Shape shape;  // as ONNX sees it, with `Script::batch` examples

  int batch = -1;     // the axis that holds the examples, alone or merged with others
  int64_t inner = 1;  // how many neighbours along that axis belong to one example

  std::string text;
  Shape held;  // the shape of `text`, which is reshaped only when it is used

  Numbers values;              // of a constant, which has no batch axis and no text
  std::optional<double> fill;  // of a tensor with a batch axis and one value throughout
  std::string source;          // the name of the initializer that a constant comes from
  bool learned = false;        // a constant that training should change

  /// A type such as uint8 or float16, whose arithmetic the language does not have.
  std::optional<proto::Element> narrow;

  std::vector<Initializer> origins;
  bool derived = false;     // from them by more than moving elements, so a copy would not train as they do
  bool fixed = false;       // a constant that training must leave alone, even in a layer's place
  bool from_input = false;  // no weight has gone into it

  bool wraps = false;  // its integers have 32 bits in ONNX too
  std::optional<Magnitude> magnitude;

  Labels labels;  // that it lists, is one of, or has a probability for

  /// Of indices that are only ever taken apart again: what they join along their last axis. Then there is no text.
  std::shared_ptr<const std::vector<Term>> parts;

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] bool known() const { return values != nullptr; }

  /// Whether a layer should train it. A lone number is `learned` only in such a place.
  [[nodiscard]] bool is_weight() const { return learned || (known() && !origins.empty() && values->size() == 1); }

  /// Whether a layer may take it for one of its tensors.
  [[nodiscard]] bool suits_layer() const { return known() && !fixed; }

  /// The value of every element, if they are known to be equal.
  [[nodiscard]] std::optional<double> uniform() const;

  /// Whether the batch has an axis to itself, which one example therefore lacks.
  [[nodiscard]] bool drops_axis() const { return batch >= 0 && shape[batch] == script->batch; }

  /// The shape of one example, and the place of an axis in it.
  [[nodiscard]] Shape local() const;
  [[nodiscard]] int local(int axis) const { return drops_axis() && axis > batch ? axis - 1 : axis; }

  /// An axis as operators give it, counted from the front.
  int axis(int64_t given) const;

  /// The same for several, in ascending order.
  [[nodiscard]] std::vector<int> axes(const Shape& given) const;
  [[nodiscard]] std::vector<int> axes_from(int first) const;
};

using Terms = std::vector<Term>;

/// The product of sizes `begin` to `end`. Throws `Error` if it is absurd.
int64_t product(const Shape& shape, size_t begin = 0, size_t end = SIZE_MAX);

[[noreturn]] void refuse_mixing();

Term constant(Script& script, DType dtype, Shape shape, std::vector<double> values);
Term scalar(Script& script, double value, DType dtype = DType::Float);
Term count_to(Script& script, int64_t count);

/// Whether all of a constant's elements are finite, as those of a weight must be.
bool is_finite(const Term& x);

/// A constant that was worked out from `operands`. It is learned if one of them is, and it can be.
Term inheriting(Term result, const Terms& operands);

/// A new value, whose batch lies where that of `like` does.
Term computed(const Term& like, Shape shape, std::string text, std::optional<DType> dtype = {});

/// The expression for one example. A constant becomes a literal or a weight.
std::string code(const Term& x);
std::string code(const Term& x, const Shape& shape);

/// `x` under a name, so that using it twice repeats no text.
Term named(Term x, std::string_view wanted = {});

/// `x`, ready for work along `axis`.
Term along(Term x, int axis);

/// `x`, if one example has a single place along `axis`, and its batch lies nowhere else.
std::optional<Term> single(Term x, int axis);

/// A part of `x` as an expression for one example, without the batch's axis if `whole` drops it.
struct Fitted {
  Term term;
  Shape shape;
};

/// Gives `whole` the batch axis that `parts` agree on. Their axes line up with its last ones.
std::vector<Fitted> align(Terms parts, Term& whole);

// views.cpp

Term reshape(Term x, const Shape& shape);
Term unsqueeze(const Term& x, int axis);
Term squeeze(const Term& x, int axis);
Term transpose(const Term& x, const std::vector<int>& order);
Term move_axis(const Term& x, int from, int to);
Term expand(const Term& x, const Shape& shape);
Term expand_constant(const Term& x, const Shape& shape);  // never makes a batch axis
Term slice(const Term& x, int axis, int64_t start, int64_t end, int64_t step = 1);
Term flip(const Term& x, int axis);
Term concat(Terms parts, int axis);
Term gather(const Term& x, const Term& indices, int axis);

/// What `x` has at one place of an axis, without that axis.
Term row_of(const Term& x, int64_t place, int axis = 0);

/// With a width before and after each of the last axes. A negative one crops.
Term pad(Term x, const Shape& before, const Shape& after, double value = 0);

// arithmetic.cpp

/// How an element-wise function is written, and how it is computed on constants.
struct Formula {
  std::string pattern;  // a binary operator, or text with a `{}` for each operand
  double (*fold)(double, double, double) = nullptr;
  std::optional<DType> dtype;                            // else that of the last operand
  double (*discards)(double, double, double) = nullptr;  // what `fold` loses, for `Script::discarded`
};

/// What a comparison discards: how far apart the two are.
double margin(double a, double b, double = 0);

Shape joint_shape(const Shape& a, const Shape& b);
Term pointwise(const Formula& formula, const Terms& operands);
Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term equal(const Term& a, const Term& b);
Term is_nan(const Term& x);
Term where(const Term& test, const Term& a, const Term& b);
Term divided_unless_zero(const Term& x, const Term& divisor);
Term cast(const Term& x, DType dtype);

/// `function(x, axes, ...)`, where `options` are its further arguments.
Term reduce(const std::string& function, Term x, const std::vector<int>& axes, bool keep,
            const std::string& options = "");

/// With a letter for each axis of each operand, and of the result.
Term einsum(Terms operands, std::vector<std::string> letters, std::string result);
Term matmul(const Term& a, const Term& b);

}  // namespace nnc::onnx
