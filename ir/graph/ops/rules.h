// The rules that every primitive has. Each file beside this one defines them for one family.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/graph/dependence.h"
#include "ir/graph/differentiate.h"
#include "ir/graph/value.h"

namespace nnc::op {

/// What a shape rule sees.
struct Operands {
  const Graph& graph;
  const std::vector<ValueId>& ids;

  [[nodiscard]] size_t size() const { return ids.size(); }
  const Type& operator[](size_t index) const { return graph[ids[index]].type; }
  void expect(size_t count) const;
  [[nodiscard]] const Type& only() const;
};

/// These throw `Error`, and `Graph::add` says which primitive and operands it was about.
void require(bool holds, const char* rule);
void require_axis(int axis, size_t rank);
void require_ascending(const std::vector<int>& axes, size_t rank);
void require_countable(const Shape& shape);

/// What the reference semantics see: one example's operands.
struct Call {
  const Graph& graph;
  const Node& node;
  std::vector<const Tensor*> operands;

  const Tensor& operator[](size_t index) const { return *operands[index]; }
  [[nodiscard]] const Shape& shape() const { return node.type.shape; }
};

/// The node's one value, or its several.
std::vector<Tensor> evaluate(const Call& call);

using Index = std::vector<int64_t>;

/// Visits every index in row-major order.
void for_each_index(const Shape& shape, const std::function<void(const Index&)>& visit);
Tensor tabulate(const Shape& shape, const std::function<double(const Index&)>& element);
Tensor filled(const Shape& shape, double value);
int64_t offset(const Shape& shape, const Index& index);
inline double at(const Tensor& tensor, const Index& index) { return tensor.values[offset(tensor.shape, index)]; }
inline double& at(Tensor& tensor, const Index& index) { return tensor.values[offset(tensor.shape, index)]; }

/// The entries at these axes of an index, a shape, or any other list with one for each axis.
template <class List>
List pick(const List& list, const std::vector<int>& axes) {
  List result(axes.size(), {});
  for (size_t i = 0; i < axes.size(); ++i) result[i] = list[axes[i]];
  return result;
}

/// Where each of `items` stands in `among`. One that is not there gets the size of `among`.
template <class List>
std::vector<int> places(const List& items, const List& among) {
  std::vector<int> result;
  for (const auto& item : items) result.push_back(static_cast<int>(std::ranges::find(among, item) - among.begin()));
  return result;
}

/// Whether each element of the result is an element of the one operand, at a place known at compile time.
bool is_view(const Op& op);

/// Where each operand of a `Concat` starts along its axis, and then where the last one ends.
std::vector<int64_t> part_starts(Value concat);

/// One element of an element-wise primitive, whose last operand is of kind `dtype`.
double apply(Elementwise kind, DType dtype, double a, double b = 0, double c = 0);

/// A cotangent. One that is `guarded` came through a `Select`, so its zeros must silence a factor that is not finite.
struct Cotangent {
  Value value;
  bool guarded = false;
};

Value operator*(Cotangent g, Operand factor);
Value operator/(Cotangent g, Value divisor);

/// What a derivative sees: it sends `g`, the cotangent of `y`, back to operand number `operand`.
/// It is asked only where `Path::Derivative` leads.
struct Reverse {
  Value y;
  Cotangent g;
  size_t operand = 0;

  [[nodiscard]] Value x() const { return y.operand(operand); }
  [[nodiscard]] Value add(Op op, const std::vector<Value>& operands) const;
};

/// A node with several results is differentiated all at once: from their cotangents, to terms for each operand.
struct ReverseOfSeveral {
  Value node;
  std::vector<std::optional<Value>> cotangents;
  Marks active;  // the operands whose terms are wanted
};

/// Reads or writes a primitive's attributes in the text form.
class Attributes {
 public:
  using Field =
      std::variant<int*, int64_t*, bool*, std::string*, std::vector<int>*, Shape*, std::vector<double>*, Type*>;

  virtual ~Attributes() = default;

  /// An attribute with no key is written bare. One with a `usual` value is left out when it has it.
  virtual void field(std::string_view key, Field field, std::optional<int64_t> usual = {}) = 0;

  template <class Enum>
  void choice(Enum& value, std::span<const std::string_view> words) {
    value = static_cast<Enum>(word(static_cast<size_t>(value), words));
  }

 private:
  virtual size_t word(size_t current, std::span<const std::string_view> words) = 0;
};

std::span<const std::string_view> elementwise_names();

// The visitors over `Op` do not compile unless a primitive is listed here, nor link unless its rules are defined.
#define NNC_RULES(Primitive)                     \
  std::string_view name(const Primitive&);       \
  void describe(Primitive&, Attributes&);        \
  Type infer(const Primitive&, const Operands&); \
  Tensor evaluate(const Primitive&, const Call&)
#define NNC_DIFFERENTIABLE_RULES(Primitive) \
  NNC_RULES(Primitive);                     \
  Value derivative(const Primitive&, const Reverse&)
#define NNC_RULES_OF_SEVERAL(Primitive)                        \
  std::string_view name(const Primitive&);                     \
  void describe(Primitive&, Attributes&);                      \
  std::vector<Type> infer(const Primitive&, const Operands&);  \
  std::vector<Tensor> evaluate(const Primitive&, const Call&); \
  std::vector<Received> derivative(const Primitive&, const ReverseOfSeveral&)

NNC_RULES(Input);
NNC_RULES(Constant);
NNC_RULES(Iota);
NNC_RULES(StopGradient);
NNC_DIFFERENTIABLE_RULES(Elementwise);
NNC_DIFFERENTIABLE_RULES(WithDerivative);
NNC_DIFFERENTIABLE_RULES(Broadcast);
NNC_DIFFERENTIABLE_RULES(Reshape);
NNC_DIFFERENTIABLE_RULES(Transpose);
NNC_DIFFERENTIABLE_RULES(Slice);
NNC_DIFFERENTIABLE_RULES(Pad);
NNC_DIFFERENTIABLE_RULES(Reduce);
NNC_DIFFERENTIABLE_RULES(BatchSum);
NNC_DIFFERENTIABLE_RULES(Contract);
NNC_DIFFERENTIABLE_RULES(Windows);
NNC_DIFFERENTIABLE_RULES(OverlapAdd);
NNC_DIFFERENTIABLE_RULES(Gather);
NNC_DIFFERENTIABLE_RULES(ScatterAdd);
NNC_RULES(Concat);
NNC_RULES(Result);
NNC_RULES_OF_SEVERAL(Scan);

#undef NNC_RULES_OF_SEVERAL
#undef NNC_DIFFERENTIABLE_RULES
#undef NNC_RULES

/// The cotangents of all the parts at once, since each starts where the one before ends.
std::vector<Value> concat_derivative(Value concat, Value g);

}  // namespace nnc::op
