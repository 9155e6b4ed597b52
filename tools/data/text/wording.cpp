#include "tools/data/text/wording.h"

#include <utf8proc.h>

#include <algorithm>

#include <fmt/format.h>

#include "tools/data/text/unicode.h"

namespace nnc::data {
namespace {

constexpr size_t longest_shown_text = 80;
constexpr size_t longest_list = 30;

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty() && result.size() < longest_shown_text) {
    const Character character = first_character(text);
    if (character.code < 0 || utf8proc_category(character.code) == UTF8PROC_CATEGORY_CC) {
      for (unsigned char byte : character.bytes) result += byte == '\n' ? "\\n" : fmt::format("\\x{:02x}", byte);
    } else {
      result += character.bytes;
    }
    text.remove_prefix(character.bytes.size());
  }
  return text.empty() ? result : result + "...";
}

std::string shown(std::string_view text) { return fmt::format("`{}`", printable(text)); }

std::vector<std::string> shown(const std::vector<std::string>& texts) {
  std::vector<std::string> result;
  for (const std::string& text : texts) result.push_back(shown(text));
  return result;
}

std::string listed(const std::vector<std::string>& items) {
  std::string result;
  for (size_t i = 0; i < std::min(items.size(), longest_list); ++i) result += (i > 0 ? ", " : "") + items[i];
  if (items.size() > longest_list) result += fmt::format(" and {} more", items.size() - longest_list);
  return items.empty() ? "none" : result;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

}  // namespace nnc::data
