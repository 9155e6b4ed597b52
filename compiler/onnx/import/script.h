// The model file that an import is writing: its names, its lines and its weights.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "compiler/onnx/import/bounds.h"
#include "compiler/onnx/import/layout.h"
#include "compiler/onnx/proto.h"

namespace nnc::onnx {

/// The smallest of the numbers that stand in for dynamic sizes.
constexpr int64_t least_stand_in = 211;

/// Exporters write "to the end" as a huge number.
constexpr int64_t endless = 1'000'000'000;

/// What a translation learns about initializers only after it has used them, so that the next must be told.
struct Findings {
  std::set<std::string> fixed;
  std::set<std::string> whole;  // saved as they are, with all work on them left to the model

  bool operator==(const Findings&) const = default;
};

/// What arithmetic on shapes rounded or compared away. If it depends on a stand-in, another size would give other
/// results, even though two stand-ins give the same.
struct Discarded {
  double value = 0;
  bool is_harmless = false;  // as when a size is compared with 0

  bool operator==(const Discarded& other) const { return value == other.value || (is_harmless && other.is_harmless); }
};

class Script {
 public:
  /// Shapes are worked out for this many examples. For a dynamic batch it is a prime that no layer is likely to use.
  int64_t batch = 1;
  bool dynamic_batch = false;
  bool has_doubles = false;

  /// Consts that stay open, by the size that stands in for each.
  std::map<int64_t, std::string> open_sizes;

  Weights weights;

  /// Whether the file tells weights from other constants, as those that nnc exports do.
  bool declares_weights = false;

  Findings told;
  Findings found;

  // By an initializer's name: its values, and what it is saved as.
  std::map<std::string, Numbers> initializers;
  std::map<std::string, std::string> homes;

  /// How often a line has used something that is trained.
  size_t weight_uses = 0;

  /// The initializers that are not taken for weights, unless a layer does so, and those that are trained.
  std::set<std::string> doubted;
  std::set<std::string> trained;

  Bounds bounds;

  /// Constants that were rearranged, by their source, shape, strides and offset, so that each is made once.
  std::map<std::tuple<Numbers, Shape, Shape, int64_t>, Numbers> views;

  std::vector<Discarded> discarded;

  /// The sizes of slices of open axes. A shorter axis would give shorter slices.
  std::set<double> cut_sizes;

  /// How many more elements of constants may be worked out, so that a small file cannot ask for all memory.
  int64_t allowance = int64_t{1} << 27U;

  /// Takes `count` from the allowance, and gives it back as a size. Throws `Error` if it is not there.
  size_t reserve(int64_t count);

  /// An unused name: `wanted` as an identifier or, if nothing is left of it, `fallback` and a number.
  std::string claim(std::string_view wanted, const std::string& fallback);

  /// Names the function of `x` that `body` computes.
  std::string function(const std::string& body);

  /// Has the model file refuse data for which this open size is 1.
  void assume_several(int64_t length) { assumed_.insert(size(length)); }

  void write(const std::string& line) { body_ += (line.empty() ? "" : std::string(2 * depth, ' ')) + line + "\n"; }
  size_t depth = 0;

  /// Writes a `let`, and gives its name.
  std::string let(const std::string& text, std::string_view wanted = {});

  /// Declares a layer, and gives its name. `parts` has the names that its module gives them.
  /// Nodes with the same `identity` and weights share one.
  std::string layer(const std::string& identity, std::string_view wanted, const std::string& fallback,
                    const std::string& constructor, const Weights& parts);

  /// Declares a tensor of the weights file, trained or not, and gives an expression for it.
  std::string tensor(std::string_view wanted, const Weight& weight, bool trained, const Shape& shape);

  [[nodiscard]] bool is_open(int64_t length) const { return size(length) != std::to_string(length); }
  [[nodiscard]] std::string size(int64_t size) const;
  [[nodiscard]] std::string sizes(const Shape& shape) const;

  /// `text`, whose shape is `from`, with the shape `to`.
  [[nodiscard]] std::string reshaped(const std::string& text, const Shape& from, const Shape& to) const;

  /// A literal that reads back as the same number.
  [[nodiscard]] std::string number(double value, DType dtype = DType::Float) const;

  /// The declarations that the lines need, then the lines. It gives the weights their last names, which hide none in
  /// `elsewhere`, the rest of the file.
  [[nodiscard]] std::string finish(const std::string& elsewhere);

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> counts_;
  std::map<std::string, std::string> layers_;
  std::map<std::pair<Numbers, bool>, std::pair<std::string, Shape>> tensors_;
  std::map<std::string, std::string> functions_;  // by their bodies
  std::set<std::string> assumed_;
  std::vector<Holder> holders_;
  std::string body_;
};

/// Whether the language, the prelude or one of the definitions above the lines has this name.
bool is_reserved(const std::string& name);

bool is_keyword(const std::string& name);
bool is_letter(char c);

/// `name` with only what the language allows. It may be empty.
std::string identifier(std::string_view name);

/// Whether an expression is only a name.
bool is_name(std::string_view text);

/// An expression, in brackets unless it can stand before `[`.
std::string tight(const std::string& text);

/// `a symbol b`, with only the brackets that it needs.
std::string infix(const std::string& a, std::string_view symbol, const std::string& b);

std::string joined(const std::vector<std::string>& parts);

/// `, name = value`, or nothing if that is the `usual` value.
std::string option(std::string_view name, const std::string& value, std::string_view usual);

}  // namespace nnc::onnx
