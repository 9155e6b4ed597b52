#include "compiler/onnx/import/script.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/frontend/prelude/prelude.h"
#include "ir/diagnostic.h"

namespace nnc::onnx {
namespace {

struct Definition {
  const char* name;
  const char* text;
};

/// What ONNX has and the prelude lacks. A file gets those that it uses.
constexpr auto definitions = std::to_array<Definition>({
    {"Fixed",
     "# A tensor that comes from the weights file, and that training leaves alone.\n"
     "module Fixed(shape) {\n  state value = zeros(shape)\n}"},
    {"ResetFirstGRU", R"(# A GRU that resets its state before the product, not after it.
module ResetFirstGRU(input_size, n) {
  layer gates = GRU(input_size, n)

  fn step(h, x) {
    let from_x = linear(x, gates.weight_ih_l0, gates.bias_ih_l0 + gates.bias_hh_l0)
    let (reset, keep) = chunk(sigmoid(from_x[:2 * n] + linear(h, gates.weight_hh_l0[:2 * n])), 2)
    let new = tanh(from_x[2 * n:] + linear(reset * h, gates.weight_hh_l0[2 * n:]))
    let mixed = new + keep * (h - new)
    return (mixed, mixed)
  }

  fn forward(x, initial = zeros(n)) = scan(step, initial, x)[1]
  fn last(x, initial = zeros(n)) = scan(step, initial, x)[0]
})"},
    {"flip_first",
     "# Reverses the first n rows.\n"
     "fn flip_first(x, n) = x[where(iota(len(x)) < n, n - 1 - iota(len(x)), iota(len(x)))]"},
    {"keep_first",
     "# Zeroes all but the first n rows.\n"
     "fn keep_first(x, n) = where(unsqueeze(iota(len(x)) < n, -1), x, 0)"},
    {"normalized",
     "fn normalized(x, axes, eps) =\n"
     "  (x - mean(x, axes, keepdims = true)) * rsqrt(var(x, axes, keepdims = true, correction = 0) + eps)"},
    {"prelu", "fn prelu(x, slope) = where(x < 0, slope * x, x)"},
    {"hard_sigmoid", "fn hard_sigmoid(x, alpha, beta) = clamp(alpha * x + beta, 0, 1)"},
    {"hard_swish", "fn hard_swish(x) = x * clamp(x / 6 + 0.5, 0, 1)"},
    {"softsign", "fn softsign(x) = x / (1 + abs(x))"},
    {"mish", "fn mish(x) = x * tanh(softplus(x))"},
    {"celu", "fn celu(x, alpha) = where(x > 0, x, alpha * expm1(x / alpha))"},
    {"threshold", "fn threshold(x, least) = where(x > least, x, 0)"},
    {"tan", "fn tan(x) = sin(x) / cos(x)"},
    {"sinh", "fn sinh(x) = (expm1(x) - expm1(-x)) / 2"},
    {"cosh", "fn cosh(x) = (exp(x) + exp(-x)) / 2"},
    {"ceil", "fn ceil(x) = -floor(-x)"},
    {"round",
     "# Halves go to the even neighbour.\n"
     "fn round(x) = floor(x) + float(x - floor(x) > 0.5 or (x - floor(x) == 0.5 and floor(x) % 2 == 1))"},
    {"one_if_zero", "fn one_if_zero(x) = where(x == 0, 1, x)"},
    {"sum_so_far", "fn sum_so_far(total, x) = (total + x, total + x)"},
    {"sum_before", "fn sum_before(total, x) = (total + x, total)"},
    {"is_nan", "fn is_nan(x) = x != x"},
    {"quotient", "# Rounds towards zero.\nfn quotient(a, b) = sign(a) * sign(b) * (abs(a) // abs(b))"},
    {"remainder", "# Has the sign of `a`.\nfn remainder(a, b) = sign(a) * (abs(a) % abs(b))"},
});

bool is_word(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; }

bool mentions(const std::string& text, const std::string& name) {
  for (size_t at = text.find(name); at != std::string::npos; at = text.find(name, at + 1)) {
    if ((at == 0 || !is_word(text[at - 1])) && !is_word(text[at + name.size()])) return true;
  }
  return false;
}

enum Binding : uint8_t { Loose, Sum, Product, Power, Atom };

Binding binding_of(std::string_view symbol) {
  if (symbol == "+" || symbol == "-") return Sum;
  if (symbol == "*" || symbol == "/" || symbol == "//" || symbol == "%" || symbol == "@") return Product;
  return symbol == "**" ? Power : Loose;
}

/// That of the loosest operator outside all brackets. Operators are written between spaces.
Binding loosest(std::string_view text) {
  Binding found = text.starts_with("not ") ? Loose : text.starts_with('-') ? Product : Atom;
  int depth = 0;
  for (size_t i = 0; i < text.size() && found != Loose; ++i) {
    depth += text[i] == '(' || text[i] == '[' ? 1 : text[i] == ')' || text[i] == ']' ? -1 : 0;
    if (depth > 0 || text[i] != ' ') continue;
    const size_t end = std::min(text.find(' ', i + 1), text.size());
    found = std::min(found, binding_of(text.substr(i + 1, end - i - 1)));
    i = end;
  }
  return found;
}

}  // namespace

bool is_reserved(const std::string& name) {
  static const std::set<std::string> reserved = [] {
    std::set<std::string> names{"and",  "or",    "not",  "if",        "then", "else",
                                "true", "false", "self", "primitive", "class"};
    for (const frontend::Statement& statement : frontend::prelude()) names.emplace(statement.name.text);
    for (const Definition& definition : definitions) names.insert(definition.name);
    return names;
  }();
  return reserved.contains(name);
}

size_t Script::reserve(int64_t count) {
  if (count > allowance) fail("its constants or its unrolled loops are too large");
  allowance -= count;
  return count;
}

std::string Script::claim(std::string_view wanted, const std::string& fallback) {
  const std::string plain = identifier(wanted);
  if (!plain.empty() && !is_reserved(plain) && taken_.insert(plain).second) return plain;
  const std::string stem = plain.empty() ? fallback : plain + "_";
  while (true) {
    std::string name = stem + std::to_string(++counts_[stem]);
    if (!is_reserved(name) && taken_.insert(name).second) return name;
  }
}

std::string Script::let(const std::string& text, std::string_view wanted) {
  std::string name = claim(wanted, "h");
  write(fmt::format("let {} = {}", name, text));
  return name;
}

std::string Script::layer(const std::string& identity, std::string_view wanted, const std::string& fallback,
                          const std::string& constructor, const Weights& parts) {
  std::string& name = layers_[identity + constructor];
  const auto is_saved = [&](const auto& part) {
    return *weights[name + "." + part.first].values == *part.second.values;
  };
  if (!name.empty() && std::ranges::all_of(parts, is_saved)) return name;
  name = claim(wanted, fallback);
  declare(fmt::format("layer {} = {}", name, constructor));
  for (const auto& [part, weight] : parts) weights[fmt::format("{}.{}", name, part)] = weight;
  return name;
}

std::string Script::tensor(std::string_view wanted, const Weight& weight, bool trained, const Shape& shape) {
  auto& [text, declared] = tensors_[weight.values];
  if (text.empty()) {
    const std::string name = claim(wanted.starts_with("onnx::") ? "" : wanted, trained ? "w" : "table");
    declare(fmt::format(fmt::runtime(trained ? "param {}: float{} = normal(0, 0.02)" : "layer {} = Fixed({})"), name,
                        trained && weight.shape.empty() ? "" : sizes(weight.shape)));
    text = trained ? name : name + ".value";
    declared = weight.shape;
    weights[text] = weight;
  }
  return reshaped(text, declared, shape);
}

std::string Script::size(int64_t size) const {
  std::string factors;
  for (const auto& [stand_in, name] : open_sizes) {
    for (; size != 0 && size % stand_in == 0; size /= stand_in) factors += " * " + name;
  }
  return size == 1 && !factors.empty() ? factors.substr(3) : std::to_string(size) + factors;
}

std::string Script::sizes(const Shape& shape) const {
  std::vector<std::string> parts;
  for (const int64_t length : shape) parts.push_back(size(length));
  return "[" + joined(parts) + "]";
}

std::string Script::reshaped(const std::string& text, const Shape& from, const Shape& to) const {
  if (from == to) return text;
  return to.size() == 1 ? fmt::format("flatten({})", text) : fmt::format("reshape({}, {})", text, sizes(to));
}

std::string Script::number(double value, DType dtype) const {
  if (dtype == DType::Bool) return value != 0 ? "true" : "false";
  if (dtype == DType::Int) {
    if (!(value >= INT32_MIN && value <= INT32_MAX)) fail("the integer {} does not fit in 32 bits", value);
    return size(static_cast<int64_t>(value));
  }
  if (std::isnan(value)) return "nan";
  const std::string text = has_doubles ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

std::string Script::text() const {
  const std::string lines = declarations_ + (declarations_.empty() ? "" : "\n") + body_;
  std::string needed;
  for (const auto& [name, text] : definitions) {
    if (mentions(lines, name)) needed += std::string(text) + "\n\n";
  }
  return needed + lines;
}

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string identifier(std::string_view name) {
  constexpr size_t longest = 60;
  std::string plain;
  for (const char c : name.substr(name.size() - std::min(name.size(), longest))) {
    if (plain.empty() ? is_letter(c) : is_word(c)) {
      plain += c;
    } else if (!plain.empty() && plain.back() != '_') {
      plain += '_';
    }
  }
  while (plain.ends_with('_')) plain.pop_back();
  return plain;
}

bool is_name(std::string_view text) { return std::ranges::all_of(text, is_word); }

std::string tight(const std::string& text) { return loosest(text) == Atom ? text : "(" + text + ")"; }

std::string infix(const std::string& a, std::string_view symbol, const std::string& b) {
  const Binding own = binding_of(symbol);
  const bool chains = own == Sum || (own == Product && symbol != "@");
  return fmt::format("{} {} {}", loosest(a) > own || (chains && loosest(a) == own) ? a : tight(a), symbol,
                     loosest(b) > own ? b : tight(b));
}

std::string joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "" : ", ") + part;
  return text;
}

std::string option(std::string_view name, const std::string& value, std::string_view usual) {
  return value == usual ? "" : fmt::format(", {} = {}", name, value);
}

}  // namespace nnc::onnx
