// Recursive descent. Words such as `input` and `state` are keywords only where a statement starts.
#include <algorithm>
#include <array>
#include <charconv>

#include "compiler/frontend/syntax/lexer.h"
#include "compiler/frontend/syntax/suggest.h"
#include "compiler/frontend/syntax/syntax.h"

namespace nnc::frontend {
namespace {

using E = Expression::Kind;
using S = Statement::Kind;
using T = Token::Kind;

/// Matching a call to its definition is quadratic in their number.
constexpr size_t max_arguments = 256;

/// Where statements stand, as bits.
enum Place : uint8_t { File = 1, Function = 2, Module = 4, Optimizer = 8, Stage = 16, Anywhere = 31 };

struct Keyword {
  std::string_view text;
  S kind;
  int places;
  std::string_view home;  // the places in words
};

constexpr auto keywords = std::to_array<Keyword>({
    {"let", S::Let, Anywhere},
    {"const", S::Const, Anywhere},
    {"fn", S::Function, Anywhere},
    {"assert", S::Assert, Anywhere},
    {"input", S::Input, File, "at the top level"},
    {"target", S::Target, File, "at the top level"},
    {"output", S::Output, File, "at the top level"},
    {"train", S::Train, File, "at the top level"},
    {"import", S::Import, File, "at the top level"},
    {"optimizer", S::Optimizer, File, "at the top level"},
    {"param", S::Param, File | Module, "at the top level or in a module"},
    {"layer", S::Layer, File | Module, "at the top level or in a module"},
    {"module", S::Module, File | Module, "at the top level or in a module"},
    {"state", S::State, Module | Optimizer, "in a module or an optimizer"},
    {"next", S::Next, Module | Optimizer | Function, "in a module or an optimizer"},
    {"return", S::Return, Function | Optimizer, "in a function or an optimizer"},
    {"metric", S::Metric, Stage, "in a `train` block"},
});

constexpr std::array<std::string_view, 8> reserved{"and", "or", "not", "if", "then", "else", "true", "false"};

/// Python's, from the loosest.
enum Precedence : uint8_t { None, Or, And, Not, Comparison, Sum, Product, Sign };

Precedence precedence_of(std::string_view text) {
  if (text == "+" || text == "-") return Sum;
  if (text == "*" || text == "/" || text == "@" || text == "//" || text == "%") return Product;
  if (text == "<" || text == ">" || text == "<=" || text == ">=" || text == "==" || text == "!=") return Comparison;
  return text == "and" ? And : text == "or" ? Or : None;
}

class Parser {
 public:
  explicit Parser(const std::shared_ptr<const Source>& source) : source_(source), tokens_(tokenize(source)) { seek(0); }

  std::vector<Statement> file() { return statements(File); }

  Expression lone_expression() {
    Expression result = expression();
    if (kind() != T::End) expected("the end");
    return result;
  }

 private:
  // Tokens

  [[nodiscard]] T kind() const { return tokens_[at_].kind; }
  [[nodiscard]] Span here() const { return {source_, tokens_[at_].begin, tokens_[at_].end}; }
  [[nodiscard]] Span since(uint32_t begin) const { return {source_, begin, tokens_[at_ - 1].end}; }

  [[nodiscard]] std::string_view text(size_t index) const {
    const Token& token = tokens_[std::min(index, tokens_.size() - 1)];
    return {source_->text.data() + token.begin, token.end - token.begin};
  }

  void seek(size_t index) { text_ = text(at_ = index); }

  Name take() {
    Name taken{text_, here()};
    seek(at_ + 1);
    return taken;
  }

  bool accept(std::string_view text) {
    if (text_ != text) return false;
    seek(at_ + 1);
    return true;
  }

  void skip_line_end() {
    if (kind() == T::LineEnd) seek(at_ + 1);
  }

  void expect(std::string_view text) {
    if (!accept(text)) expected(fmt::format("`{}`", text));
  }

  [[noreturn]] void expected(std::string_view what) const {
    if (kind() == T::End || kind() == T::LineEnd) {
      const size_t after = at_ > 0 && tokens_[at_ - 1].kind == T::LineEnd ? at_ - 1 : at_;
      const uint32_t end = after == 0 ? 0 : tokens_[after - 1].end;
      fail(Span{source_, end, end}, "expected {} before the end of the line", what);
    }
    fail(here(), "expected {}, but found `{}`", what, text_);
  }

  [[nodiscard]] bool at_name() const { return kind() == T::Name && std::ranges::count(reserved, text_) == 0; }

  Name name() {
    if (!at_name()) expected("a name");
    return take();
  }

  /// Items with commas between them, up to the closer. Says whether there was a comma.
  template <class Item>
  bool items(std::string_view closer, Item item) {
    bool comma = false;
    while (!accept(closer)) {
      item();
      if (text_ == closer) continue;
      if (!accept(",")) expected(fmt::format("`,` or `{}`", closer));
      comma = true;
    }
    return comma;
  }

  // Expressions

  void deepen() {
    if (++depth_ > max_nesting) fail(here(), "this is nested more than {} deep", max_nesting);
  }

  Pattern pattern() {
    if (text(at_ + 1) == ")" || !accept("(")) return {name()};
    deepen();
    std::vector<Pattern> parts;
    items(")", [&] { parts.push_back(pattern()); });
    --depth_;
    return {parts[0].name, std::move(parts)};
  }

  Expression nested(Precedence loosest) {
    skip_line_end();
    deepen();
    Expression result = loosest == None ? expression() : binary(loosest);
    --depth_;
    return result;
  }

  template <class... Parts>
  Expression node(E kind, uint32_t begin, std::string_view text, Parts... parts) {
    Expression result{kind, since(begin), text};
    result.parts.reserve(sizeof...(parts));
    (result.parts.push_back(std::move(parts)), ...);
    return result;
  }

  Expression expression() {
    const uint32_t begin = tokens_[at_].begin;
    if (!accept("if")) return binary(Or);
    const auto branch = [&](std::string_view word) {
      if (text(at_ + 1) == word) skip_line_end();
      expect(word);
      return nested(None);
    };
    Expression condition = nested(None);
    Expression chosen = branch("then");
    Expression other = branch("else");
    return node(E::If, begin, "", std::move(condition), std::move(chosen), std::move(other));
  }

  Expression binary(int loosest) {
    const uint32_t begin = tokens_[at_].begin;
    Expression left = unary();
    for (Precedence level; (level = precedence_of(text_)) >= loosest;) {
      left = node(E::Chain, begin, text_, std::move(left));
      while (precedence_of(text_) == level) {
        left.parts.push_back(leaf(E::Operator));
        skip_line_end();
        left.parts.push_back(binary(level + 1));
      }
      left.span = since(begin);
    }
    return left;
  }

  Expression unary() {
    const uint32_t begin = tokens_[at_].begin;
    if (text_ == "-" || text_ == "+" || text_ == "not") {
      const std::string_view symbol = take().text;
      Expression operand = nested(symbol == "not" ? Not : Sign);
      return node(E::Unary, begin, symbol, std::move(operand));
    }
    Expression base = postfix();
    if (text_ != "**") return base;
    Expression symbol = leaf(E::Operator);
    Expression exponent = nested(Sign);
    return node(E::Chain, begin, "**", std::move(base), std::move(symbol), std::move(exponent));
  }

  Expression postfix() {
    const uint32_t begin = tokens_[at_].begin;
    const size_t depth = depth_;
    Expression result = primary();
    while (text_ == "(" || text_ == "[" || text_ == ".") {
      deepen();
      if (accept("(")) {
        result = node(E::Call, begin, "", std::move(result));
        items(")", [&] { result.parts.push_back(argument(result.parts.back())); });
      } else if (accept("[")) {
        result = node(E::Index, begin, "", std::move(result));
        if (text_ == "]") expected("an index");
        items("]", [&] { result.parts.push_back(subscript()); });
      } else {
        take();
        const std::string_view member = name().text;
        result = node(E::Member, begin, member, std::move(result));
      }
      result.span = since(begin);
    }
    depth_ = depth;
    return result;
  }

  Expression argument(const Expression& previous) {
    if (text(at_ + 1) != "=") {
      if (previous.kind == E::Keyword) fail(here(), "an argument without a name cannot follow one with a name");
      return expression();
    }
    const Name key = name();
    take();
    Expression value = expression();
    return node(E::Keyword, key.span.begin, key.text, std::move(value));
  }

  Expression subscript() {
    const uint32_t begin = tokens_[at_].begin;
    if (text_ == "...") return leaf(E::Ellipsis);
    const auto bound = [&] { return text_ == ":" || text_ == "," || text_ == "]" ? Expression{} : expression(); };
    Expression start = text_ == ":" ? Expression{} : expression();
    if (!accept(":")) return start;
    Expression stop = bound();
    Expression step = accept(":") ? bound() : Expression{};
    return node(E::Range, begin, "", std::move(start), std::move(stop), std::move(step));
  }

  Expression leaf(E kind) {
    const Name token = take();
    return {kind, token.span, token.text};
  }

  Expression primary() {
    if (kind() == T::Number) return number();
    if (kind() == T::String) return string();
    if (text_ == "true" || text_ == "false") return leaf(E::Bool);
    if (text_ == "(" || text_ == "[") return bracketed();
    if (text_ == "if") fail(here(), "an `if` inside a larger expression needs parentheses");
    if (!at_name()) expected("a value");
    return leaf(E::Name);
  }

  Expression bracketed() {
    deepen();
    const bool list = text_ == "[";
    Expression result = leaf(list ? E::List : E::Tuple);
    const bool comma = items(list ? "]" : ")", [&] {
      const uint32_t begin = tokens_[at_].begin;
      const bool spread = list && accept("*");
      Expression item = expression();
      result.parts.push_back(spread ? node(E::Spread, begin, "", std::move(item)) : std::move(item));
    });
    --depth_;
    if (!list && !comma && result.parts.size() == 1) return std::move(result.parts[0]);
    result.span = since(result.span.begin);
    return result;
  }

  Expression string() {
    if (kind() != T::String) expected("a string in quotes");
    Expression result = leaf(E::String);
    result.text = result.text.substr(1, result.text.size() - 2);
    return result;
  }

  Expression number() {
    Expression result = leaf(text_.find_first_of(".eE") == std::string_view::npos ? E::Integer : E::Float);
    std::string digits(result.text);
    std::erase(digits, '_');
    const char* end = digits.data() + digits.size();
    const auto read = result.kind == E::Integer ? std::from_chars(digits.data(), end, result.integer)
                                                : std::from_chars(digits.data(), end, result.number);
    if (read.ptr != end) fail(result.span, "`{}` is not a number", result.text);
    if (read.ec != std::errc{}) fail(result.span, "this number is out of range");
    return result;
  }

  // Statements

  std::vector<Statement> statements(Place place) {
    std::vector<Statement> result;
    for (skip_line_end(); kind() != T::End && text_ != "}"; skip_line_end()) {
      if (!result.empty() && result.back().kind == S::Return) fail(here(), "nothing can follow `return`");
      result.push_back(statement(place));
      if (text_ == "if") fail(here(), "a choice is written `if condition then a else b`");
      if (kind() != T::LineEnd && kind() != T::End && text_ != "}") expected("the end of the line");
    }
    return result;
  }

  std::vector<Statement> block(Place place) {
    if (text(at_ + 1) == "{") skip_line_end();
    expect("{");
    deepen();
    std::vector<Statement> result = statements(place);
    --depth_;
    expect("}");
    return result;
  }

  S keyword(Place place) {
    const auto* found = std::find_if(keywords.begin(), keywords.end(), [&](auto& k) { return k.text == text_; });
    if (found != keywords.end()) {
      if ((found->places & place) == 0) fail(here(), "`{}` belongs {}", text_, found->home);
      return found->kind;
    }
    if (precedence_of(text_) != None) fail(here(), "a line cannot start with `{}`; end the one before with it", text_);
    if (kind() != T::Name) expected("a statement");
    if (text(at_ + 1) == "=") fail(here(), "a value is named with `let`: `let {} = ...`", text_);
    std::vector<std::string_view> words;
    for (const Keyword& known : keywords) words.push_back(known.text);
    fail(here(), "a statement cannot start with `{}`{}", text_, did_you_mean(text_, words));
  }

  Statement statement(Place place) {
    Statement s;
    s.kind = place == Stage && text(at_ + 1) == "=" ? S::Option : keyword(place);
    s.name = take();
    switch (s.kind) {
      case S::Const:
        s.name = name();
        if (text_ == "=" || place != File) s.value = assigned();
        break;
      case S::Input:
      case S::Target:
        s.name = name();
        s.type = type();
        if (text_ == "=") s.value = assigned();
        break;
      case S::Param:
      case S::State:
        s.name = name();
        if (text_ == ":") s.type = type();
        if (text_ != "=") expected("`=` and an initial value");
        s.value = assigned();
        break;
      case S::Layer:
        s.name = name();
        if (accept("[")) {
          s.detail = expression();
          expect("]");
        }
        s.value = assigned();
        break;
      case S::Let:
      case S::Output:
        s.pattern = pattern();
        s.name = s.pattern.name;
        s.value = assigned();
        break;
      case S::Next:
      case S::Metric: s.name = name(); [[fallthrough]];
      case S::Option: s.value = assigned(); break;
      case S::Function: definition(s, Function); break;
      case S::Optimizer: definition(s, Optimizer); break;
      case S::Module: definition(s, Module); break;
      case S::Train:
        if (kind() == T::Name) s.name = name();
        s.body = block(Stage);
        break;
      case S::Import: s.value = string(); break;
      case S::Assert:
        s.value = expression();
        if (accept(",")) {
          skip_line_end();
          s.detail = string();
        }
        break;
      case S::Return: s.value = expression(); break;
    }
    return s;
  }

  Expression assigned() {
    expect("=");
    skip_line_end();
    return expression();
  }

  TypeSyntax type() {
    if (!accept(":")) expected("`:` and a type, such as `float[3]`,");
    TypeSyntax result{name()};
    constexpr std::array<std::string_view, 4> elements{"float", "int", "bool", "class"};
    if (std::ranges::count(elements, result.element.text) == 0) {
      fail(result.element.span, "`{}` is not a type; the types are `float`, `int`, `bool` and `class(n)`",
           result.element.text);
    }
    if (result.element.text == "class") {
      if (!accept("(")) expected("the number of classes, as in `class(10)`,");
      result.classes = expression();
      expect(")");
    }
    if (accept("[")) items("]", [&] { result.shape.push_back(expression()); });
    return result;
  }

  void definition(Statement& s, Place place) {
    s.name = name();
    if (place != Module || text_ == "(") {
      expect("(");
      items(")", [&] {
        if (s.parameters.size() == max_arguments) fail(here(), "more than {} arguments", max_arguments);
        s.parameters.push_back({name()});
        if (text_ == "=") s.parameters.back().fallback = assigned();
      });
    }
    if (place == Optimizer && s.parameters.size() < 2) {
      fail(s.name.span, "an optimizer's first two arguments are a parameter and its gradient");
    }
    if (place != Module && text_ == "=") {
      s.body.push_back({.kind = S::Return, .name = s.name, .value = assigned()});
      return;
    }
    s.body = block(place);
    if (place != Module && (s.body.empty() || s.body.back().kind != S::Return)) {
      fail(s.name.span, "`{}` must end with `return`", s.name.text);
    }
  }

  const std::shared_ptr<const Source>& source_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  std::string_view text_;  // of the token `at_`
  size_t depth_ = 0;
};

}  // namespace

std::vector<Statement> parse_file(const std::shared_ptr<const Source>& source) { return Parser(source).file(); }

Expression parse_expression(const std::shared_ptr<const Source>& source) { return Parser(source).lone_expression(); }

}  // namespace nnc::frontend
