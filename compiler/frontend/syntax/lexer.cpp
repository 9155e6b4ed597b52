#include "compiler/frontend/syntax/lexer.h"

#include <algorithm>
#include <array>

#include "compiler/frontend/syntax/syntax.h"

namespace nnc::frontend {
namespace {

using Kind = Token::Kind;

constexpr std::string_view openers = "([{";
constexpr std::string_view closers = ")]}";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

class Lexer {
 public:
  explicit Lexer(const std::shared_ptr<const Source>& source) : source_(source), text_(source->text) {}

  std::vector<Token> run() {
    if (text_.find('\0') != std::string_view::npos) fail("{} is not a text file in UTF-8", source_->path);
    skip("\xEF\xBB\xBF");
    while (at_ < text_.size()) next();
    if (!open_.empty()) fail(Span{source_, open_.back(), open_.back() + 1}, "this `{}` is never closed", innermost());
    begin_ = at_;
    add(Kind::End);
    return std::move(tokens_);
  }

 private:
  [[nodiscard]] char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  [[nodiscard]] bool at_line_end() const { return peek() == '\n' || peek() == '\r' || peek() == '\0'; }
  [[nodiscard]] char innermost() const { return open_.empty() ? '{' : text_[open_.back()]; }
  [[nodiscard]] Span span() const { return {source_, begin_, at_}; }
  void add(Kind kind) { tokens_.push_back({kind, begin_, at_}); }

  bool skip(std::string_view text) {
    if (!text_.substr(at_).starts_with(text)) return false;
    at_ += text.size();
    return true;
  }

  void next() {
    begin_ = at_;
    const char c = text_[at_++];
    if (c == ' ' || c == '\t') return;
    if (c == '#') {
      while (!at_line_end()) ++at_;
    } else if (c == '\n' || c == '\r' || c == ';') {
      if (innermost() == '{' && !tokens_.empty() && tokens_.back().kind != Kind::LineEnd) add(Kind::LineEnd);
    } else if (is_letter(c)) {
      while (is_letter(peek()) || is_digit(peek())) ++at_;
      add(Kind::Name);
    } else if (is_digit(c) || (c == '.' && is_digit(peek()))) {
      number();
    } else if (c == '"' || c == '\'') {
      string(c);
    } else {
      --at_;
      // Web pages indent with no-break spaces.
      if (!skip("\xC2\xA0")) symbol();
    }
  }

  /// Takes all that could belong to a number; the parser says whether it is one.
  void number() {
    const auto exponent_sign = [&] { return (peek() == '-' || peek() == '+') && (text_[at_ - 1] | ' ') == 'e'; };
    while (is_digit(peek()) || is_letter(peek()) || peek() == '.' || exponent_sign()) ++at_;
    add(Kind::Number);
  }

  void string(char quote) {
    while (peek() != quote && !at_line_end()) ++at_;
    if (peek() != quote) fail(span(), "this string is never closed");
    ++at_;
    add(Kind::String);
  }

  void symbol() {
    constexpr std::array long_symbols{"...", "**", "//", "==", "!=", "<=", ">="};
    constexpr std::string_view short_symbols = "()[]{}+-*/%@<>=,.:";
    const char c = peek();
    if (std::none_of(long_symbols.begin(), long_symbols.end(), [&](const char* text) { return skip(text); })) {
      ++at_;
      if (short_symbols.find(c) == std::string_view::npos) refuse(c);
      match_bracket(c);
    }
    add(Kind::Symbol);
  }

  [[noreturn]] void refuse(char c) const {
    if (c == '^') fail(span(), "`^` is not an operator; a power is written `**`");
    if (c == '&' || c == '|' || c == '!') fail(span(), "`{}` is not an operator; use `and`, `or` or `not`", c);
    if (c > ' ' && c <= '~') fail(span(), "unexpected `{}`", c);
    fail(span(), "unexpected character; only comments and strings may hold more than plain ASCII");
  }

  void match_bracket(char c) {
    if (openers.find(c) != std::string_view::npos) {
      open_.push_back(begin_);
      if (open_.size() > max_nesting) fail(span(), "this is nested more than {} deep", max_nesting);
    }
    const size_t pair = closers.find(c);
    if (pair == std::string_view::npos) return;
    if (open_.empty()) fail(span(), "this `{}` closes nothing", c);
    if (innermost() != openers[pair]) {
      throw Error(fmt::format("this `{}` is never closed", innermost()), {source_, open_.back(), open_.back() + 1},
                  {{span(), fmt::format("`{}` comes first", c)}});
    }
    open_.pop_back();
  }

  const std::shared_ptr<const Source>& source_;
  std::string_view text_;
  uint32_t begin_ = 0;
  uint32_t at_ = 0;
  std::vector<uint32_t> open_;  // where each open bracket stands
  std::vector<Token> tokens_;
};

}  // namespace

void check_size(const Source& source) {
  if (source.text.size() > max_source_bytes) {
    fail("{} is larger than the limit of {} MiB", source.path, max_source_bytes >> 20U);
  }
}

std::vector<Token> tokenize(const std::shared_ptr<const Source>& source) {
  check_size(*source);
  return Lexer(source).run();
}

}  // namespace nnc::frontend
