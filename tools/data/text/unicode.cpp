#include "tools/data/text/unicode.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>

#include "ir/diagnostic.h"

namespace nnc::data {
namespace {

bool is_ascii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](unsigned char c) { return c < 0x80; });
}

const utf8proc_uint8_t* unsigned_bytes(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::string normalised(std::string_view text, int options) {
  utf8proc_uint8_t* result = nullptr;
  auto size = utf8proc_map(unsigned_bytes(text), text.size(), &result, utf8proc_option_t(options | UTF8PROC_COMPOSE));
  std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(result, std::free);
  return size <= 0 ? std::string(text) : std::string(result, result + size);
}

Bytes from_utf16(std::string_view text, const std::string& name) {
  Buffer buffer = allocate(1.5 * text.size(), name);
  char* from = const_cast<char*>(text.data());
  char* to = buffer.data.get();
  size_t unread = text.size();
  size_t room = buffer.size;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) fail("{} is not valid UTF-16 at byte {}", name, text.size() - unread);
  return buffer.bytes().slice(0, buffer.size - room);
}

std::string from_latin1(std::string_view text) {
  std::string result;
  for (const unsigned char byte : text) {
    utf8proc_uint8_t bytes[4];
    result.append(bytes, bytes + utf8proc_encode_char(byte, bytes));
  }
  return result;
}

}  // namespace

Bytes decode_text(const Bytes& bytes, const std::string& name) {
  if (bytes.view.starts_with("\xff\xfe") || bytes.view.starts_with("\xfe\xff")) return from_utf16(bytes.view, name);
  return bytes.slice(bytes.view.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

Character first_character(std::string_view text) {
  int32_t code = -1;
  auto size = utf8proc_iterate(unsigned_bytes(text), text.size(), &code);
  return {text.substr(0, size > 0 ? size : 1), code};
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    Character character = first_character(text);
    if (character.code < 0) return false;
    text.remove_prefix(character.bytes.size());
  }
  return true;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const Character character = first_character(text);
    width += character.code < 0 ? 1 : utf8proc_charwidth(character.code);
    text.remove_prefix(character.bytes.size());
  }
  return width;
}

std::string composed(std::string_view text) { return is_ascii(text) ? std::string(text) : normalised(text, 0); }

std::string folded(std::string_view text) {
  if (!is_utf8(text)) return folded(from_latin1(text));
  std::string result = normalised(text, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
  std::erase_if(result, [](char c) { return c == ' ' || c == '_'; });
  if (result.size() > 1 && result.ends_with('.')) result.pop_back();
  return result;
}

std::vector<std::string> words_of(std::string_view name) {
  const auto is_upper = [](char c) { return c >= 'A' && c <= 'Z'; };
  const auto is_lower = [](unsigned char c) { return (c >= 'a' && c <= 'z') || c >= 0x80; };
  std::vector<std::string> words;
  char previous = ' ';
  for (const char c : name) {
    const bool continues = is_upper(previous) || (is_lower(previous) && is_lower(c));
    previous = c;
    if (!is_upper(c) && !is_lower(c)) continue;
    if (!continues) words.emplace_back();
    words.back() += is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return words;
}

}  // namespace nnc::data
