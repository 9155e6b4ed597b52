// The rules that every primitive has. Each file beside this one defines them for one family.
#pragma once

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

using Index = std::vector<int64_t>;

/// Visits every index in row-major order.
void for_each_index(const Shape& shape, const std::function<void(const Index&)>& visit);
Tensor tabulate(const Shape& shape, const std::function<double(const Index&)>& element);
Tensor filled(const Shape& shape, double value);
int64_t offset(const Shape& shape, const Index& index);
inline double at(const Tensor& tensor, const Index& index) { return tensor.values[offset(tensor.shape, index)]; }
inline double& at(Tensor& tensor, const Index& index) { return tensor.values[offset(tensor.shape, index)]; }

/// The entries of an index or a shape at these axes.
Index pick(const Index& index, const std::vector<int>& axes);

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
NNC_DIFFERENTIABLE_RULES(Concat);
NNC_DIFFERENTIABLE_RULES(Reduce);
NNC_DIFFERENTIABLE_RULES(BatchSum);
NNC_DIFFERENTIABLE_RULES(Contract);
NNC_DIFFERENTIABLE_RULES(Windows);
NNC_DIFFERENTIABLE_RULES(OverlapAdd);
NNC_DIFFERENTIABLE_RULES(Gather);
NNC_DIFFERENTIABLE_RULES(ScatterAdd);
NNC_RULES(Scan);
NNC_RULES(Result);

#undef NNC_DIFFERENTIABLE_RULES
#undef NNC_RULES

/// A scan is differentiated all at once: from its results' cotangents, to terms for each operand that is `active`.
std::vector<Received> scan_derivative(Value scan, const std::vector<std::optional<Value>>& cotangents,
                                      const Marks& active);

}  // namespace nnc::op
