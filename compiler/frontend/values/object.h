// What an expression evaluates to while a model is elaborated: a compile-time value, or a value of the graph.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/frontend/syntax/syntax.h"
#include "ir/graph/value.h"

namespace nnc::frontend {

class Scope;
struct Object;
struct Instance;
struct Rule;

struct None {};

/// A value of the graph.
struct Array {
  Value value;
  int64_t classes = 0;  // n if every element is known to lie from 0 to n - 1
  bool drawn = false;   // random noise, which must not be broadcast implicitly
};

/// A list or a tuple.
struct Sequence {
  std::shared_ptr<const std::vector<Object>> shared_items;
  bool is_tuple = false;
  uint32_t depth = 1;

  [[nodiscard]] const std::vector<Object>& items() const { return *shared_items; }
};

/// A function, module or optimizer, and the first `visible` names of the scope where it was defined.
struct Closure {
  const Statement* definition = nullptr;
  const Scope* scope = nullptr;
  size_t visible = 0;
  const Instance* place = nullptr;  // in a list of layers, which it is frozen with; it has only a name
};

/// Stands for a value that cannot be known yet. Using it raises the error.
struct Unknown {
  std::shared_ptr<const Error> error;
  std::string_view open;  // the const, if it is a size left open
};

/// A name of the prelude whose value depends on the pass, such as `training` or `step`.
struct Ambient {
  std::string_view name;
};

struct Object {
  using Variant = std::variant<None, bool, int64_t, double, std::string_view, Array, Sequence, Closure, const Instance*,
                               const Rule*, Unknown, Ambient>;

  Object() = default;
  Object(Value value) : content(Array{value}) {}

  template <class T>
    requires std::is_constructible_v<Variant, T>
  Object(T content) : content(std::move(content)) {}

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&content);
  }

  template <class T>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<T>(content);
  }

  [[nodiscard]] bool is_number() const { return is<int64_t>() || is<double>() || is<bool>(); }
  [[nodiscard]] bool is_list() const { return is<Sequence>() && !as<Sequence>()->is_tuple; }
  [[nodiscard]] bool is_tuple() const { return is<Sequence>() && as<Sequence>()->is_tuple; }

  Variant content;
  std::string_view label;  // how the user last wrote it, for messages
};

/// A layer.
struct Instance {
  std::string name;  // `blocks.0.q`
  std::string description;
  Span span;
  const Scope* members = nullptr;
  size_t index = 0;  // in the model's layers
};

/// An optimizer with its options, still to be given a parameter and a gradient. That of `lbfgs` has no definition.
struct Rule {
  Closure optimizer;
  std::vector<Object> options;
};

Object list(std::vector<Object> items);
Object tuple(std::vector<Object> items);
Object list_of(const Shape& shape);

/// For messages: a constant as it would be typed, and a tensor or a layer by its name.
std::string describe(const Object& object);

/// The same, but a string is in quotes.
std::string describe_quoted(const Object& object);

/// One word, as the language's `kind` gives it.
std::string_view kind_of(const Object& object);

/// Whether all of it is known at compile time.
bool is_constant(const Object& object);

// Each of these throws `Error` if the object is something else. `what` names it in the message.
bool to_bool(const Object& object, std::string_view what);
int64_t to_integer(const Object& object, std::string_view what);
int64_t to_size(const Object& object, std::string_view what);
double to_number(const Object& object, std::string_view what);
std::vector<int64_t> to_integers(const Object& object, std::string_view what);  // from one, or from a sequence
Shape to_shape(const Object& object);

/// Refuses a shape that is empty or past the limits.
void check_shape(const Shape& shape);

}  // namespace nnc::frontend
