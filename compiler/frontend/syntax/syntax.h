// The syntax tree of a model file, and the parser that builds it. Its texts are views of the source.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/diagnostic.h"

namespace nnc::frontend {

inline constexpr size_t max_source_bytes = size_t{16} << 20U;
inline constexpr size_t max_nesting = 256;

inline std::string_view text_of(const Span& span) {
  return std::string_view(span.source->text).substr(span.begin, span.end - span.begin);
}

struct Expression {
  enum class Kind : uint8_t {
    Integer,
    Float,
    Bool,
    String,
    Name,
    List,
    Tuple,
    Spread,    // `*part` in a list
    Unary,     // `text` is the operator
    Chain,     // operands of one precedence with an `Operator` between each two, so that a long sum is not deep
    Operator,  //
    If,        // condition, then, else
    Call,      // the callee, then the arguments
    Keyword,   // the argument `text = part`
    Member,    // `part.text`
    Index,     // the indexed value, then a subscript for each axis
    Range,     // start, stop and step, each of which may be `Omitted`
    Omitted,
    Ellipsis,
  };

  Kind kind = Kind::Omitted;
  Span span;
  std::string_view text;
  std::vector<Expression> parts;
  int64_t integer = 0;
  double number = 0;
};

struct Name {
  std::string_view text;
  Span span;
};

/// A name, or a tuple of patterns, whose `name` is then its first.
struct Pattern {
  Name name;
  std::vector<Pattern> parts;
};

struct TypeSyntax {
  Name element;  // float, int, bool or class
  std::optional<Expression> classes;
  std::vector<Expression> shape;
};

struct Parameter {
  Name name;
  std::optional<Expression> fallback;
};

struct Statement {
  enum class Kind : uint8_t {
    Const,
    Input,
    Target,
    Param,
    Layer,
    Let,
    Output,
    Function,
    Module,
    Optimizer,
    State,
    Next,
    Train,
    Import,
    Assert,
    Return,
    Metric,
    Option,  // `key = value` in a stage
  };

  Kind kind = Kind::Let;
  Name name;        // what it defines, or else its keyword
  Pattern pattern;  // of `let` and `output`
  std::optional<TypeSyntax> type;
  std::optional<Expression> value;
  std::optional<Expression> detail;  // the count of a repeated layer, or the message of an assertion
  std::vector<Parameter> parameters;
  std::vector<Statement> body;
};

/// Both throw `Error` at the first fault.
std::vector<Statement> parse_file(const std::shared_ptr<const Source>& source);
Expression parse_expression(const std::shared_ptr<const Source>& source);

}  // namespace nnc::frontend
