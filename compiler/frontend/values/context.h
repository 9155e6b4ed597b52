// What the interpreter and the builtins share: the model being built, and where in it they are.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/frontend/frontend.h"
#include "compiler/frontend/values/ingredients.h"
#include "compiler/frontend/values/object.h"

namespace nnc::frontend {

/// Gives a variable another value until the end of a block.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, std::type_identity_t<T> value)
      : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { variable_ = std::move(saved_); }

 private:
  T& variable_;
  T saved_;
};

/// What tells one random draw from another.
struct Draws {
  enum class Kind : uint8_t { PerExample, PerStep, Initial };

  Kind kind = Kind::PerExample;
  std::string owner;           // the declaration being evaluated
  std::optional<Shape> shape;  // its declared shape
  uint32_t count = 0;          // of its draws so far
};

/// A `grad` that was taken inside a scan.
struct Derivative {
  std::vector<ValueId> of;  // the scalar, and what inner scans pass to it
  ValueId by{};
  std::string by_name;
  Span span;
};

/// A scan whose body is being evaluated.
struct Loop {
  std::optional<Value> iteration;  // made when a draw first needs it
  std::vector<Derivative> derivatives;
};

/// What `data_mean` and `data_std` have asked to be measured.
struct Statistics {
  std::vector<Statistic> all;
  std::map<std::set<std::string>, std::vector<size_t>> by_primitives;  // only these can measure the same expression
  std::map<std::string, int> namesakes;                                // how many have each name before its number
};

/// The passes over a program build one graph, and share its inputs.
class Context {
 public:
  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  Graph graph;
  Builder builder{graph};
  Ingredients ingredients{graph};
  std::vector<Variable> variables;  // in the graph's order
  Statistics statistics;

  // Values that a stage treats specially.
  std::map<ValueId, Pool> pools;
  std::set<ValueId> means_of_all_rows;
  std::set<ValueId> running_averages;
  std::set<ValueId> comparisons_of_examples;

  Mode mode = Mode::Training;
  bool mode_matters = false;
  Draws draws;
  std::vector<Loop> loops;
  std::unordered_map<ValueId, std::string_view> makers;  // the prelude function that returned a value
  std::function<Object(const Object& callee, std::vector<Object> arguments)> call;

  /// The input of this name, added on first use.
  Value input(const std::string& name, op::Role role, const Type& type);
  Value counter(const std::string& name) { return input(name, op::Role::Counter, {DType::Int}); }
  Value placeholder(const Type& type);
  Value variable(const std::string& name, Variable::Kind kind, Value initial);

  /// The variable that this value is, or null.
  [[nodiscard]] const Variable* variable_at(ValueId value) const;

  /// The inputs whose names start with `prefix`.
  [[nodiscard]] std::vector<ValueId> inputs_under(const std::string& prefix) const;

  /// Counts work, and throws `Error` once a program has done more than any that fits the graph's limit would.
  /// A step is about as dear as evaluating a name, in time or in the memory that it keeps.
  void spend(size_t steps);

  /// The same for work on items that are much cheaper than a step, such as the bytes of a name or the nodes of a
  /// search.
  void spend_on_items(size_t count);

 private:
  std::map<std::string, ValueId> inputs_;
  size_t steps_ = 0;
};

}  // namespace nnc::frontend
