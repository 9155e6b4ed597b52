#include "ir/diagnostic.h"

#include <algorithm>
#include <string_view>

namespace nnc {
namespace {

/// A longer line is shown only around the fault.
constexpr size_t context_bytes = 100;

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; }

size_t characters(std::string_view text) { return text.size() - std::ranges::count_if(text, continues_character); }

/// Control characters would move the caret, or command the terminal.
std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  return result;
}

std::string painted(std::string_view text, std::string_view style, bool colour) {
  return colour ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
}

std::string render(const Span& span, const std::string& label, std::string_view message, bool colour) {
  if (!span.source) return fmt::format("{} {}\n", label, message);

  const std::string_view text = span.source->text;
  const size_t begin = std::min<size_t>(span.begin, text.size());
  const size_t line_begin = text.substr(0, begin).find_last_of("\r\n") + 1;
  const size_t line_end = std::min(text.find_first_of("\r\n", begin), text.size());
  const size_t column = characters(text.substr(line_begin, begin - line_begin)) + 1;

  size_t from = begin - std::min(begin - line_begin, context_bytes);
  size_t to = std::min(line_end, begin + 2 * context_bytes);
  while (from < begin && continues_character(text[from])) ++from;
  while (to > begin && to < line_end && continues_character(text[to])) --to;
  const size_t indent = characters(text.substr(from, begin - from));
  const size_t width = characters(text.substr(begin, std::clamp<size_t>(span.end, begin, to) - begin));

  const std::string place = fmt::format("{}:{}:{}:", span.source->path, span.line(), column);
  const std::string number = fmt::format("{:5}", span.line());
  const std::string caret = "^" + std::string(std::max<size_t>(width, 1) - 1, '~');
  return fmt::format("{} {} {}\n{} | {}\n{} | {}{}\n", painted(place, "1", colour), label, message, number,
                     printable(text.substr(from, to - from)), std::string(number.size(), ' '), std::string(indent, ' '),
                     painted(caret, "1;32", colour));
}

}  // namespace

int Span::line() const {
  if (!source) return 0;
  const std::string& text = source->text;
  int line = 1;
  for (size_t i = 0; i < std::min<size_t>(begin, text.size()); ++i) {
    if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n')) ++line;
  }
  return line;
}

std::string render(const Error& error, bool colour) {
  std::string text = render(error.span, painted("error:", "1;31", colour), error.what(), colour);
  for (const Remark& note : error.notes)
    text += render(note.span, painted("note:", "1;36", colour), note.message, colour);
  return text;
}

}  // namespace nnc
