#include "compiler/onnx/import/script.h"

#include <algorithm>
#include <cmath>

#include "compiler/frontend/prelude/prelude.h"
#include "compiler/onnx/import/definitions.h"
#include "ir/diagnostic.h"

namespace nnc::onnx {
namespace {

bool is_word(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; }

/// The definitions that `text` uses, and that those use.
std::string definitions_for(const std::string& text) {
  std::set<std::string> used;
  const auto note = [&](std::string name) { return *used.insert(std::move(name)).first; };
  with_names(text, note);
  std::string needed;
  for (size_t i = definitions().size(); i-- > 0;) {
    if (used.contains(definitions()[i].name)) needed.insert(0, with_names(definitions()[i].text, note) + "\n\n");
  }
  return needed;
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

bool is_keyword(const std::string& name) {
  static const std::set<std::string> keywords{"and",  "or",    "not",  "if",        "then", "else",
                                              "true", "false", "self", "primitive", "class"};
  return keywords.contains(name);
}

bool is_reserved(const std::string& name) {
  static const std::set<std::string> reserved = [] {
    std::set<std::string> names;
    for (const frontend::Statement& statement : frontend::prelude()) names.emplace(statement.name.text);
    for (const Definition& definition : definitions()) names.insert(definition.name);
    return names;
  }();
  return is_keyword(name) || reserved.contains(name);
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

std::string Script::function(const std::string& body) {
  std::string& name = functions_[body];
  if (name.empty()) name = claim("", "activation");
  return name;
}

std::string Script::layer(const std::string& identity, std::string_view wanted, const std::string& fallback,
                          const std::string& constructor, const Weights& parts) {
  ++weight_uses;
  std::string& name = layers_[identity + constructor];
  const auto is_saved = [&](const auto& part) {
    return *weights[name + "." + part.first].values == *part.second.values;
  };
  if (!name.empty() && std::ranges::all_of(parts, is_saved)) return name;
  name = claim(wanted, fallback);
  holders_.push_back({Holder::Kind::Layer, name, std::string(wanted), constructor});
  for (const auto& [part, weight] : parts) weights[fmt::format("{}.{}", name, part)] = weight;
  return name;
}

std::string Script::tensor(std::string_view wanted, const Weight& weight, bool trained, const Shape& shape) {
  weight_uses += trained ? 1 : 0;
  auto& [name, declared] = tensors_[{weight.values, trained}];
  if (name.empty()) {
    name = claim(wanted.starts_with("onnx::") ? "" : wanted, trained ? "w" : "table");
    holders_.push_back(
        {trained ? Holder::Kind::Parameter : Holder::Kind::Fixed, name, std::string(wanted), sizes(weight.shape)});
    declared = weight.shape;
    weights[name] = weight;
  }
  return reshaped(name, declared, shape);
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

std::string Script::finish(const std::string& elsewhere) {
  std::string preamble;
  for (const std::string& length : assumed_) {
    preamble += fmt::format(
        "assert {0} > 1, \"the ONNX model takes another path if `{0}` is 1; import it again with `--set`\"\n\n",
        length);
  }
  for (const auto& [body, name] : functions_) preamble += fmt::format("fn {}(x) = {}\n\n", name, body);

  // A layer may hide a name of the prelude that the lines do not use, but not one of the file's own.
  std::string visible = elsewhere + preamble + body_;
  for (const Definition& definition : definitions()) visible += fmt::format(" {}", definition.name);
  const Layout layout = lay_out(holders_, visible, [&](const std::string& name) { return claim(name, "Parts"); });

  Weights renamed;
  for (auto& [name, weight] : weights) {
    const size_t dot = std::min(name.find('.'), name.size());
    renamed[layout.places.at(name.substr(0, dot)).saved + name.substr(dot)] = std::move(weight);
  }
  weights = std::move(renamed);
  const std::string lines = preamble + layout.modules + layout.declarations + (holders_.empty() ? "" : "\n") +
                            with_names(body_, [&](const std::string& name) {
                              return layout.places.contains(name) ? layout.places.at(name).expression : name;
                            });
  return definitions_for(lines) + lines;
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
